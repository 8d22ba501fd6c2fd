//! Completing one-sided operations by the peer that they went to.
//!
//! Invariant: an endpoint is in `Endpoints::written` from the start of an operation on it until a flush of
//! all finds nothing left to do there. So that flush costs by the peers that were used. While no
//! endpoint is there, the worker's [`Outstanding`] flag is clear, and a flush needs only a fence.

use crate::endpoint::{EndpointId, Unflushed, Work};
use crate::lane::Route;
use crate::lane::network::Rdma;
use crate::protocol::am::Am;
use crate::protocol::rma::accumulate::Atomic;
use crate::protocol::rma::attachment::Path;
use crate::{Attachment, Completion, Data, Ordering, Rank, Raw, Result, Ticket, Worker};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, fence};

/// See [`Worker::pace`].
const BATCH: usize = 512;
/// How often [`Worker::flush_by_watching`] looks: for about a microsecond.
const WATCHES: usize = 1024;

/// Stands for a flush that was started. Dropping it has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flush([Ticket; 3]);

impl Flush {
    /// A flush that is complete.
    pub const DONE: Self = Self([Ticket::DONE; 3]);

    /// One of its operations that was not complete at once.
    #[inline]
    pub(crate) fn awaited(self) -> Option<Ticket> {
        self.0.into_iter().find(|ticket| !ticket.was_instant())
    }
}

/// A started operation that a request stands for: its ticket, and any flush that remote completion
/// needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Flight(pub(crate) Ticket, pub(crate) Flush);

impl Flight {
    /// An operation that is complete once `ticket` is done.
    #[inline(always)]
    pub fn of(ticket: Ticket) -> Self {
        Self(ticket, Flush::DONE)
    }

    /// Whether it was complete from the start.
    #[inline(always)]
    pub fn was_instant(self) -> bool {
        self.0.was_instant() && self.1.awaited().is_none()
    }

    /// Once this is done, its local buffers are free.
    #[inline]
    pub fn ticket(self) -> Ticket {
        self.0
    }

    /// Whether it is complete.
    #[inline]
    pub fn is_done(self, worker: &Worker) -> bool {
        worker.is_done(self.0) && worker.has_flushed(self.1)
    }
}

/// Whether a worker may have operations to flush. Threads read it without entering the worker.
#[derive(Clone, Default)]
pub(crate) struct Outstanding(Arc<AtomicBool>);

impl Outstanding {
    /// If it is clear, what the worker's operations have fetched is visible.
    #[inline(always)]
    pub fn is_set(&self) -> bool {
        self.0.load(Acquire)
    }

    #[inline]
    pub fn set(&self, value: bool) {
        self.0.store(value, Release);
    }
}

impl Worker<'_> {
    /// Notes that something is on its way to the peer's memory, whose ticket will not prove that
    /// it has arrived.
    #[inline]
    pub(super) fn mark_written(&mut self, id: EndpointId, path: Path) {
        let needs = match path {
            Path::Mapped(_) => return,
            Path::Nic(_) => Unflushed::Rdma,
            Path::Served => Unflushed::Served,
        };
        let endpoint = &mut self.state.endpoints[id];
        endpoint.unflushed = endpoint.unflushed.max(needs);
        self.list(id);
    }

    /// Has flushes wait for an operation, which is the last that was started.
    #[inline]
    pub(crate) fn track(&mut self, ticket: Ticket) {
        if !ticket.was_instant() {
            let (id, stage) = ticket.place();
            self.state.endpoints[id].started[stage] = ticket;
            self.list(id);
        }
    }

    /// What must be done before more is started after `ticket`, which is not instant. A program that
    /// only starts operations thus makes progress, and has at most two batches unfinished.
    pub(crate) fn pace(&mut self, ticket: Ticket) -> Ticket {
        let (count, first) = &mut self.state.endpoints[ticket.place().0].batch;
        *count = count.wrapping_add(1);
        if count.is_multiple_of(BATCH) { std::mem::replace(first, ticket) } else { Ticket::DONE }
    }

    #[inline]
    fn list(&mut self, id: EndpointId) {
        if !std::mem::replace(&mut self.state.endpoints[id].listed, true) {
            self.state.endpoints.written.push(id);
            self.state.outstanding.set(true);
        }
    }

    /// The ticket of a request to the owner that was just `sent`. A reply proves that it has taken
    /// effect, and without one it takes a flush.
    ///
    /// # Safety
    /// `reply` must be valid for writes until the ticket is done or the endpoints are cleared.
    #[inline]
    pub(super) unsafe fn conclude(
        &mut self,
        to: &Attachment,
        sent: Ticket,
        reply: Option<Data>,
    ) -> Ticket {
        let Some(into) = reply else {
            self.mark_written(to.endpoint, Path::Served);
            return sent;
        };
        // SAFETY: the caller keeps the reply's memory valid until the ticket is done.
        unsafe { self.state.endpoints.expect_reply(to.endpoint, into) }
    }

    /// Whether a flush of the endpoint would have anything to wait for.
    #[inline]
    pub(super) fn is_under_way(&self, id: EndpointId) -> bool {
        let endpoint = &self.state.endpoints[id];
        endpoint.unflushed != Unflushed::Nothing || !self.has_flushed(Flush(endpoint.started))
    }

    /// Whether a flush is complete.
    #[inline]
    pub fn has_flushed(&self, flush: Flush) -> bool {
        flush.0.into_iter().all(|ticket| self.is_done(ticket))
    }

    /// Starts to complete all that this rank has started so far on the regions of one owner.
    #[inline]
    pub fn flush(&mut self, to: &Attachment, completion: Completion) -> Result<Flush> {
        self.check()?;
        fence(SeqCst);
        self.flush_endpoint(to.endpoint, completion)
    }

    /// The same, as far as is needed before a signal or an atomic on `next`, which has that owner's
    /// endpoint. Writes that it cannot pass need only be complete here.
    #[inline]
    pub(crate) fn flush_ahead_of(&mut self, next: &Attachment) -> Result<Flush> {
        self.flush(next, self.completion_ahead_of(next, next.endpoint))
    }

    /// How far the operations on an endpoint must have got, before a signal or an atomic on `next`.
    #[inline]
    pub(crate) fn completion_ahead_of(&self, next: &Attachment, id: EndpointId) -> Completion {
        let is_followed =
            id == next.endpoint && self.state.endpoints[id].unflushed <= next.follows();
        if is_followed { Completion::Local } else { Completion::Remote }
    }

    /// Starts to add to the word at `offset`, after [`Worker::flush_ahead_of`]. The atomic's answer
    /// does the work of a flush. The ticket is for that answer, unless nothing needs proof, the
    /// atomic has left, and it is not `awaited` in any case.
    ///
    /// # Safety
    /// The attachment must come from this worker.
    pub(crate) unsafe fn add_and_flush(
        &mut self,
        (to, offset): (&Attachment, usize),
        amount: u64,
        awaited: bool,
    ) -> Result<Ticket> {
        let (word, sink) = ((to, offset), self.state.sink.bytes());
        // SAFETY: the caller vouches for the attachment, and the sink outlasts the lanes.
        let ticket = unsafe {
            match to.has_nic_atomics() {
                true => self.nic_atomic((Rdma::FetchAdd(amount), Ordering::Program), word, sink),
                false => self.cpu_atomic(Atomic::Add(amount), word, sink),
            }
        }?;
        self.track(ticket);
        let endpoint = &mut self.state.endpoints[to.endpoint];
        let is_needed = awaited || endpoint.unflushed != Unflushed::Nothing || !endpoint.is_clear();
        if endpoint.unflushed <= to.follows() {
            endpoint.unflushed = Unflushed::Nothing;
        }
        Ok(if is_needed || !to.has_nic_atomics() { ticket } else { Ticket::DONE })
    }

    /// Does all of a remote flush, if an owner on this node soon empties its mailbox of this rank's
    /// frames. That proves as much as a request and its reply. Returns whether it did.
    #[inline]
    pub(crate) fn flush_by_watching(&mut self, to: &Attachment) -> bool {
        let (endpoint, shm) = (&self.state.endpoints[to.endpoint], &self.lanes.shm);
        let Route::Shm(member) = endpoint.route else { return false };
        let is_sent = endpoint.is_clear() && self.has_flushed(Flush(endpoint.started));
        if endpoint.unflushed != Unflushed::Served || !is_sent || self.state.closed.is_some() {
            return false;
        }
        fence(SeqCst);
        // The owner may be waiting for this rank in the same way.
        let is_served =
            (0..WATCHES).take_while(|_| !shm.has_frame()).any(|_| shm.has_served(member));
        if is_served {
            self.state.endpoints[to.endpoint].unflushed = Unflushed::Nothing;
        }
        is_served
    }

    /// Starts a flush of each endpoint that has operations under way, as far as `completion` says for
    /// it and its rank, and gives those to `started`.
    #[inline]
    pub(crate) fn flush_each(
        &mut self,
        completion: impl Fn(&Self, EndpointId, Rank) -> Option<Completion>,
        mut started: impl FnMut(Flush),
    ) -> Result<()> {
        self.check()?;
        fence(SeqCst);
        for index in (0..self.state.endpoints.written.len()).rev() {
            let id = self.state.endpoints.written[index];
            if !self.is_under_way(id) {
                self.state.endpoints[id].listed = false;
                self.state.endpoints.written.swap_remove(index);
            } else if let Some(completion) = completion(self, id, self.state.endpoints[id].rank) {
                started(self.flush_endpoint(id, completion)?);
            }
        }
        if self.state.endpoints.written.is_empty() && self.checks.is_none() {
            self.state.outstanding.set(false);
        }
        Ok(())
    }

    #[inline]
    fn flush_endpoint(&mut self, id: EndpointId, completion: Completion) -> Result<Flush> {
        if completion == Completion::Remote {
            let needs =
                std::mem::replace(&mut self.state.endpoints[id].unflushed, Unflushed::Nothing);
            // SAFETY: none of this names any memory.
            let ticket = unsafe {
                match needs {
                    Unflushed::Nothing => Ticket::DONE,
                    Unflushed::Rdma => self.submit(id, Work::Flush)?,
                    Unflushed::Served => {
                        self.send(id, || Am::Flush, Raw::EMPTY)?;
                        self.state.endpoints.expect_reply(id, Raw::EMPTY.into())
                    }
                }
            };
            self.track(ticket);
        }
        let pending = |ticket| if self.is_done(ticket) { Ticket::DONE } else { ticket };
        Ok(Flush(self.state.endpoints[id].started.map(pending)))
    }
}
