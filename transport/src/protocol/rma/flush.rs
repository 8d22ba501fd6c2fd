//! Completing one-sided operations by the peer that they went to.
//!
//! Invariant: an endpoint is in `Endpoints::written` from the start of an operation on it until a flush of
//! all finds nothing left to do there. So that flush costs by the peers that were used.

use crate::endpoint::{EndpointId, Unflushed, Work};
use crate::lane::Route;
use crate::protocol::am::Am;
use crate::protocol::rma::attachment::Path;
use crate::{Attachment, Completion, Data, Rank, Raw, Result, Ticket, Worker};
use std::sync::atomic::{Ordering::SeqCst, fence};

/// See [`Worker::pace`].
const BATCH: usize = 512;
/// How often [`Worker::flush_by_watching`] looks: for about a microsecond.
const WATCHES: usize = 1024;

/// Stands for a flush that was started. Dropping it has no effect.
#[derive(Clone, Copy, Debug)]
pub struct Flush([Ticket; 3]);

impl Flush {
    /// A flush that is complete.
    pub const DONE: Self = Self([Ticket::DONE; 3]);

    /// It is complete once all of these are done.
    #[inline]
    pub fn tickets(self) -> [Ticket; 3] {
        self.0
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
        }
    }

    /// The ticket of a request to the owner that was just `sent`. A reply proves that it has taken
    /// effect, and without one it takes a flush.
    ///
    /// # Safety
    /// As for [`Endpoints::expect_reply`](crate::endpoint::Endpoints::expect_reply).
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
        // SAFETY: the same contract.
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

    /// As [`Worker::flush`], for every owner that is `wanted`.
    pub(crate) fn flush_ranks(
        &mut self,
        completion: Completion,
        wanted: impl Fn(Rank) -> bool,
    ) -> Result<Vec<Flush>> {
        self.check()?;
        fence(SeqCst);
        let mut flushes = Vec::new();
        for index in (0..self.state.endpoints.written.len()).rev() {
            let id = self.state.endpoints.written[index];
            if !self.is_under_way(id) {
                self.state.endpoints[id].listed = false;
                self.state.endpoints.written.swap_remove(index);
            } else if wanted(self.state.endpoints[id].rank) {
                flushes.push(self.flush_endpoint(id, completion)?);
            }
        }
        Ok(flushes)
    }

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
                        self.send(id, Am::Flush, Raw::EMPTY)?;
                        self.state.endpoints.expect_reply(id, Raw::EMPTY.into())
                    }
                }
            };
            self.track(ticket);
        }
        Ok(Flush(self.state.endpoints[id].started))
    }
}
