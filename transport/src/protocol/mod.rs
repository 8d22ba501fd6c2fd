//! One worker's protocols, written once above the lanes. Nothing here waits for a peer's program.

pub(crate) mod am;
mod awaited;
mod companion;
mod ending;
mod pinning;
pub(crate) mod rma;
pub(crate) mod slabs;
pub(crate) mod slots;
pub(crate) mod tag;
#[cfg(test)]
mod tests;
pub(crate) mod wake;

use crate::endpoint::{EndpointId, Endpoints, Ticket, Work};
use crate::job::bootstrap::{Bootstrap, Identity};
use crate::job::settings::Settings;
use crate::lane::Lanes;
use crate::lane::network::{Channel, Network, Transfer};
use crate::lane::shm::ShmLane;
use crate::lane::shm::node::Node;
use crate::protocol::am::Am;
use crate::stats::ByLane;
use crate::{Error, Memory, Rank, Raw, Result, Stats, error};
use pinning::Pinning;
use rma::Wholes;
use rma::attachment::Attachments;
use rma::region::Regions;
use std::marker::PhantomData;
use std::sync::Arc;
use tag::Messages;

/// A poll takes at most this many frames from the mailbox.
const BATCH: usize = 64;

/// A rank's state, as seen by the one thread that is inside the library.
///
/// Its operations start work and return a [`Ticket`]. Once any fault has closed the worker,
/// nothing touches the memory of unfinished operations, and every call gives that fault.
///
/// Callers are only ever lent one, each time under a new `'w`. So safe code cannot swap two.
pub struct Worker<'w> {
    pub(crate) lanes: Lanes,
    pinning: Pinning,
    slots: slots::Slots,
    companion: companion::Companion,
    pub(crate) state: State,
    bootstrap: Box<dyn Bootstrap + Send>,
    /// The counts that no lane keeps.
    pub(crate) stats: Stats,
    /// The name and the counts of a network lane that has closed.
    closed_network: Option<(&'static str, Stats)>,
    /// How often waking peers has found that a peer which is waited for had been heard from.
    answers: u64,
    /// See [`Worker::events`].
    pub(crate) events: u64,
    /// Whether the waiter that polled last looks at memory, which can change with no event.
    pub(crate) is_watching: bool,
    /// See [`Worker::is_in_background`].
    pub(crate) in_background: bool,
    /// The state of the checks that wrap this worker, if there are any. It means nothing here.
    pub(crate) checks: Option<Arc<dyn std::any::Any + Send + Sync>>,
    brand: PhantomData<fn(&'w ()) -> &'w ()>,
}

/// Everything that an arriving frame may change. Answers wait in outboxes until the poll is over.
pub(crate) struct State {
    pub me: Identity,
    pub node: Arc<Node>,
    pub endpoints: Endpoints,
    regions: Regions,
    pub attachments: Attachments,
    messages: Messages,
    wholes: Wholes,
    pub outstanding: rma::Outstanding,
    /// Where a NIC's atomic puts what nobody wants fetched.
    sink: Memory,
    /// Whether the program is over, and only waits for the other ranks.
    leaving: bool,
    /// Whether another thread, if there is one, may yet do what a waiting one needs.
    threaded: bool,
    /// Whether any rank has said that its program is over.
    any_left: bool,
    /// How many in a row are known to have, from the rank after this one.
    departed: usize,
    /// A bit for each round of the last barrier that has arrived.
    farewells: u64,
    /// A fault that was found during a poll.
    fault: Option<Error>,
    closed: Option<Error>,
}

impl Worker<'_> {
    pub(crate) fn new(
        me: Identity,
        node: Arc<Node>,
        lanes: Lanes,
        bootstrap: Box<dyn Bootstrap + Send>,
        settings: &Settings,
    ) -> Self {
        let pinning = Pinning::new(settings, node.shared_file().file());
        let state = State {
            me,
            endpoints: Endpoints::new(node.members().iter().map(|member| member.rank)),
            messages: Messages::new(settings, node.members().len()),
            node,
            regions: Regions::default(),
            attachments: Attachments::default(),
            wholes: Wholes::default(),
            outstanding: Default::default(),
            sink: Memory::from_vec(vec![0u64]),
            leaving: false,
            threaded: true,
            any_left: false,
            departed: 0,
            farewells: 0,
            fault: None,
            closed: None,
        };
        let stats = Stats::default();
        Self {
            lanes,
            pinning,
            slots: Default::default(),
            companion: companion::Companion::of(()),
            state,
            bootstrap,
            stats,
            closed_network: None,
            answers: 0,
            events: 0,
            is_watching: false,
            in_background: false,
            checks: None,
            brand: PhantomData,
        }
    }

    /// Fails if the job has failed or ended.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.state.closed.as_ref().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Whether that would fail.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.state.closed.is_some()
    }

    /// Whether an operation is locally complete: its source may be reused, its result read.
    #[inline]
    pub fn is_done(&self, ticket: Ticket) -> bool {
        self.state.endpoints.is_done(ticket)
    }

    /// A number that changes whenever a round of progress does anything, for tasks too.
    #[inline]
    pub fn events(&self) -> u64 {
        self.events
    }

    /// Whether the library's own thread is making this progress, and not a call of the program.
    ///
    /// A [`Task`](crate::Task) that cannot go on there reports that it did nothing, and the agent
    /// sleeps as usual.
    #[inline]
    pub fn is_in_background(&self) -> bool {
        self.in_background
    }

    /// Counts bytes that a layer above copied through a buffer of its own.
    #[inline]
    pub fn count_staged(&mut self, bytes: usize) {
        self.stats.staged_bytes += bytes as u64;
    }

    pub(crate) fn stats(&self) -> Stats {
        let mut stats = self.stats;
        self.lanes.shm.count(&mut stats);
        self.pinning.cache.count(&mut stats);
        if let Some(network) = &self.lanes.network {
            network.count(&mut stats);
        }
        stats.work_requests -= stats.probes;
        stats.doorbells -= stats.probes;
        stats
    }

    /// Of a worker that has closed.
    pub(crate) fn stats_by_lane(&self) -> ByLane {
        let mut shm = Stats::default();
        self.lanes.shm.count(&mut shm);
        ByLane { shm, network: self.closed_network }
    }

    #[inline]
    pub(crate) fn is_backlogged(&self) -> bool {
        self.state.endpoints.is_backlogged()
    }

    /// Whether what a waiter has just looked for may come with no wake-up.
    pub(crate) fn take_watching(&mut self) -> bool {
        std::mem::take(&mut self.is_watching) || self.state.endpoints.awaits_a_mailbox()
    }

    /// Whether a poll might find something. A network can be asked only by polling it.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.lanes.shm.has_frame() || self.lanes.network.is_some() || self.is_backlogged()
    }

    /// Handles what has arrived and starts what was queued. Returns whether anything happened.
    #[inline(always)]
    pub(crate) fn poll(&mut self) -> bool {
        let mut busy = self.lanes.shm.has_frame() && self.poll_mailbox();
        busy |= self.lanes.network.is_some() && self.poll_network();
        let is_due = || self.state.messages.is_working() || self.is_settling();
        if self.is_backlogged() || busy && is_due() {
            busy |= self.pump();
        }
        busy
    }

    #[inline(never)]
    fn poll_mailbox(&mut self) -> bool {
        let Self { lanes, state, .. } = self;
        if state.closed.is_some() {
            return false;
        }
        state.messages.is_sated = false;
        for earlier in 0..BATCH {
            // A sender may count a taken frame as done, so one that ends in a fault stays in the mailbox.
            let taken = lanes.shm.take(
                #[inline(always)]
                |frame| {
                    // Answers go first, or else two ranks that swap would take turns, and not copy at once.
                    let owes = || state.endpoints.is_backlogged() || state.messages.is_working();
                    if frame.body.len() >= ShmLane::BULKY && earlier > 0 && owes() {
                        return None;
                    }
                    state.receive_near(frame);
                    state.fault.is_none().then_some(())
                },
            );
            // Looking further would cost the waiter a cache miss, and at best find an unexpected message.
            if taken.is_none() || state.messages.is_sated {
                break;
            }
        }
        true
    }

    #[inline(never)]
    fn poll_network(&mut self) -> bool {
        let Self { lanes, state, .. } = self;
        let polled = lanes.network().poll(&mut |event| state.observe(event));
        state.note(polled)
    }

    /// Whether a fault, a pin or a region waits for the next pump.
    #[inline(always)]
    fn is_settling(&self) -> bool {
        self.state.fault.is_some() || self.pinning.holds_any() || self.state.regions.are_settling()
    }

    /// Sends what is queued, and acts on what frames and faults have left to do.
    pub(crate) fn pump(&mut self) -> bool {
        let mut moved = false;
        // Replies that were queued after a fault would vouch for work that was not done.
        while self.state.closed.is_none() && self.state.fault.is_none() {
            if self.is_backlogged() {
                let sent = self.state.endpoints.pump(&mut self.lanes);
                moved |= self.state.note(sent);
            }
            if !self.state.messages.is_working() || self.state.fault.is_some() {
                break;
            }
            let advanced = self.advance_messages();
            if !self.state.note(advanced) {
                break;
            }
            moved = true;
        }
        self.settle_pins();
        self.settle_regions();
        if let Some(fault) = self.state.fault.take() {
            self.fail(fault);
        }
        // Outside a round of progress too, another thread may be waiting for what this has completed.
        self.events += u64::from(moved);
        moved
    }

    /// # Safety
    /// The memory that `work` names must be valid until the ticket is done or this has closed.
    #[inline(always)]
    unsafe fn submit(&mut self, endpoint: EndpointId, work: Work) -> Result<Ticket> {
        // SAFETY: the caller keeps the work's memory valid until the ticket is done or the worker
        // has closed, which clears the endpoints.
        let submitted = unsafe { self.state.endpoints.submit(&mut self.lanes, endpoint, work) };
        submitted.map_err(|fault| self.fail(fault))
    }

    /// Sends the active message that `am` makes. It is compiled for each caller, and so for one kind.
    ///
    /// # Safety
    /// The body must be valid for reads until the ticket is done or this has closed.
    #[inline(never)]
    unsafe fn send(
        &mut self,
        endpoint: EndpointId,
        am: impl FnOnce() -> Am,
        body: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the caller keeps `body` readable until the ticket is done or the worker has
        // closed, which clears the endpoints.
        let sent = unsafe { self.state.endpoints.send(&mut self.lanes, endpoint, &am(), body) };
        sent.map_err(|fault| self.fail(fault))
    }

    /// Starts an operation of the NIC.
    ///
    /// # Safety
    /// Its local memory must be valid until the ticket is done or this has closed.
    #[inline(always)]
    unsafe fn transfer(&mut self, endpoint: EndpointId, transfer: Transfer) -> Result<Ticket> {
        // SAFETY: the caller keeps the local memory valid until the ticket is done or the worker
        // has closed, which clears the endpoints.
        let started = unsafe { self.state.endpoints.transfer(&mut self.lanes, endpoint, transfer) };
        started.map_err(|fault| self.fail(fault))
    }

    /// The endpoint for frames to `rank`. It starts to connect if need be.
    #[inline(always)]
    pub(crate) fn endpoint_to(&mut self, rank: Rank) -> Result<EndpointId> {
        self.check()?;
        self.state.endpoints.of_rank(rank).map_or_else(|| self.network_endpoint_to(rank), Ok)
    }

    #[cold]
    fn network_endpoint_to(&mut self, rank: Rank) -> Result<EndpointId> {
        if let Some(endpoint) = self.state.endpoints.over_network(rank) {
            return Ok(endpoint);
        }
        let size = self.state.me.size;
        let Some(network) = self.lanes.network.as_mut().filter(|_| rank < size) else {
            return Err(error!(Argument, "there is no rank {rank} in a job of {size}"));
        };
        let address = crate::lane::choice::address_of(&mut *self.bootstrap, network, rank);
        match address.and_then(|address| network.connect(rank, &address)) {
            Ok(channel) => Ok(self.state.add_endpoint(rank, channel)),
            Err(fault) => Err(self.fail(fault)),
        }
    }
}

impl State {
    fn add_endpoint(&mut self, rank: Rank, channel: Channel) -> EndpointId {
        let endpoint = self.endpoints.add(rank, channel);
        self.messages.add_endpoint();
        if self.leaving {
            self.endpoints.tell(endpoint, Am::Left);
        }
        endpoint
    }

    /// Keeps a lane's fault for after the poll, and counts it as news.
    #[inline]
    fn note(&mut self, outcome: Result<bool>) -> bool {
        outcome.unwrap_or_else(|fault| {
            self.fault.get_or_insert(fault);
            true
        })
    }
}
