//! Tagged messages, matched in MPI's order: a receive takes the oldest message that it selects, and
//! a message goes to the oldest receive that selects it.
//!
//! A message's *lead* is the part that travels unasked, while its sender has credit for what the
//! receiver may have to keep. An *eager* message is all lead. Any other is a *rendezvous*: it begins
//! with a request to send (`Rts`), and the rest stays where it is until a receive matches that. The
//! receiver then copies the rest from mapped memory or its own, or reads it by RDMA, and answers `Fin`.
//! Failing those, it answers clear to send (`Cts`), and the sender streams the rest in frames. The lead
//! of a rendezvous keeps the wire busy meanwhile.
//!
//! An `Rts` needs no credit, so a receive never waits behind messages that nobody has asked for. Each
//! stands for a live request of its sender, which is what bounds their number.
//!
//! A request's memory must stay valid until it is collected or withdrawn, or the worker closes.

mod describe;
mod envelope;
mod immediate;
mod matching;
mod operations;
mod queue;
mod receive;
mod rendezvous;
mod request;
mod send;
mod watch;

pub use envelope::{Aside, Envelope, Fit, Selector, Status, context_beside};
pub(crate) use immediate::Accept;
pub(super) use matching::Header;
pub use receive::Claimed;
pub use request::Request;

use crate::Result;
use crate::endpoint::{EndpointId, Ticket};
use crate::job::settings::Settings;
use crate::lane::shm::windows::Windows;
use crate::protocol::am::Am;
use crate::protocol::{State, Worker};
use matching::{Pattern, Posted, Unexpected};
use operations::{Operations, Stage};
use std::collections::VecDeque;

/// The least credit that an eager message costs, however short it is. So credit bounds their number too.
const CHARGE_MIN: usize = 8;

/// Tables begin with room for so many, so that a peer which first runs a little ahead costs no allocation.
const FEW: usize = 16;

pub(super) struct Messages {
    operations: Operations,
    posted: Posted,
    unexpected: Unexpected,
    /// By endpoint.
    peers: Vec<Peer>,
    /// The operations that need a lane or the registration cache next, which no poll may use.
    due: Vec<u64>,
    /// The peers that have operations which wait for tickets.
    busy: Vec<EndpointId>,
    windows: Windows,
    eager_max: usize,
    /// The most that one peer may have to keep for this rank.
    credit: usize,
    /// Whether the last open operation has completed, or the `sought` message has come, since this
    /// was last cleared.
    pub is_sated: bool,
    /// What the last probe looked for in vain.
    sought: Option<Pattern>,
    /// Whether a receive from any rank has been waited for since peers were last woken.
    pub wants_anyone: bool,
    /// How many receives have refused a message.
    refusals: u64,
}

/// The messages to and from one peer.
#[derive(Default)]
struct Peer {
    /// Credit that this rank has spent, and has not had back.
    spent: usize,
    /// Credit that the peer has spent on messages which were received, and has not had back.
    earned: usize,
    /// The message whose lead is still coming in. Its frames follow each other with none between.
    lead: Option<Lead>,
    /// Sends and receives that wait for a ticket, each kind in the order in which those are done.
    waiting: [VecDeque<u64>; 2],
}

#[derive(Clone, Copy)]
struct Lead {
    owner: Owner,
    arrived: usize,
    len: usize,
}

/// A place in the table of operations, or among the unexpected messages.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Receive(usize),
    Arrival(usize),
}

impl Messages {
    /// There are `endpoints` to begin with.
    pub fn new(settings: &Settings, endpoints: usize) -> Self {
        Self {
            operations: Operations::default(),
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            peers: (0..endpoints).map(|_| Peer::default()).collect(),
            due: Vec::new(),
            busy: Vec::new(),
            windows: Windows::default(),
            eager_max: settings.eager_max,
            credit: settings.unexpected_max,
            is_sated: false,
            sought: None,
            wants_anyone: false,
            refusals: 0,
        }
    }

    pub fn add_endpoint(&mut self) {
        self.peers.push(Peer::default());
    }

    /// Whether [`Worker::advance_messages`] may have something to do.
    #[inline]
    pub fn is_working(&self) -> bool {
        !self.due.is_empty() || !self.busy.is_empty()
    }

    /// Whether any message that has been matched, or that is eager, is still on its way.
    pub fn is_moving(&self) -> bool {
        let is_received = |lead: Lead| matches!(lead.owner, Owner::Receive(_));
        self.is_working() || self.peers.iter().any(|peer| peer.lead.is_some_and(is_received))
    }

    /// Leaves the receives that are posted unmatched for good.
    pub fn stop_matching(&mut self) {
        for index in 0..self.operations.places() {
            if let Stage::Posted(pattern @ Some(_), ..) = &mut self.operations[index].stage {
                pattern.take().into_iter().for_each(|pattern| self.posted.remove(index, pattern));
            }
        }
    }

    /// Credit has come back. Returns `None` if it was never spent.
    pub fn refund(&mut self, peer: EndpointId, credit: u64) -> Option<()> {
        let spent = &mut self.peers[peer].spent;
        *spent = spent.checked_sub(credit.try_into().ok()?)?;
        Some(())
    }

    /// Ends an operation's work. The next pump lets go of anything that it holds.
    #[inline(always)]
    fn complete(&mut self, index: usize) {
        let operation = self.operations.complete(index);
        if operation.holds_anything() {
            self.due.push(operation.id);
        }
        self.is_sated = self.operations.open() == 0;
    }

    /// Ends a receive that its message does not fit.
    #[cold]
    fn refuse(&mut self, index: usize) {
        self.refusals += 1;
        self.complete(index);
    }

    /// Has an operation wait for the ticket of its last work on the endpoint. If it is a receive with
    /// a `fin`, that send is then told.
    fn wait_for(&mut self, index: usize, peer: EndpointId, ticket: Ticket, fin: Option<u64>) {
        let (operation, waiting) = (&mut self.operations[index], &mut self.peers[peer].waiting);
        operation.stage = Stage::Moving { ticket, fin };
        if waiting.iter().all(VecDeque::is_empty) {
            self.busy.push(peer);
        }
        waiting[usize::from(fin.is_some())].push_back(operation.id);
    }

    fn awaits_lead(&self, index: usize, peer: EndpointId) -> bool {
        self.peers[peer].lead.is_some_and(|lead| lead.owner == Owner::Receive(index))
    }
}

impl State {
    /// Completes an operation that is moving, if its ticket is done and its lead has come.
    fn settle(&mut self, index: usize, peer: EndpointId) {
        if let Stage::Moving { ticket, fin } = self.messages.operations[index].stage
            && self.endpoints.is_done(ticket)
            && !self.messages.awaits_lead(index, peer)
        {
            fin.into_iter().for_each(|send| self.endpoints.tell(peer, Am::Fin { send }));
            self.messages.complete(index);
        }
    }

    /// Settles the operations whose tickets are done, and returns whether there were any.
    fn settle_waiting(&mut self, peer: EndpointId) -> bool {
        let mut any = false;
        for kind in 0..2 {
            while let Some(&id) = self.messages.peers[peer].waiting[kind].front() {
                if let Some(index) = self.messages.operations.place_of(id)
                    && let Stage::Moving { ticket, .. } = self.messages.operations[index].stage
                {
                    if !self.endpoints.is_done(ticket) {
                        break;
                    }
                    self.settle(index, peer);
                }
                self.messages.peers[peer].waiting[kind].pop_front();
                any = true;
            }
        }
        any
    }
}

impl Worker<'_> {
    /// Does what frames and tickets have left to do. Returns whether that was anything.
    pub(super) fn advance_messages(&mut self) -> Result<bool> {
        let mut moved = false;
        for at in (0..self.state.messages.busy.len()).rev() {
            let peer = self.state.messages.busy[at];
            moved |= self.state.settle_waiting(peer);
            if self.state.messages.peers[peer].waiting.iter().all(VecDeque::is_empty) {
                self.state.messages.busy.swap_remove(at);
            }
        }
        let mut at = 0;
        while let Some(&id) = self.state.messages.due.get(at) {
            (at, moved) = (at + 1, true);
            let Some(index) = self.state.messages.operations.place_of(id) else { continue };
            let operation = &self.state.messages.operations[index];
            match (operation.stage, operation.endpoint) {
                (Stage::Matched { offer, lead }, Some(peer)) => {
                    self.fetch(index, peer, offer, lead)?
                }
                (Stage::Complete, _) if operation.keeper.is_some() => {
                    _ = self.remove_operation(index)
                }
                (Stage::Complete, _) => self.let_go(index),
                _ => {}
            }
        }
        self.state.messages.due.clear();
        Ok(moved)
    }
}
