//! Completing operations: one, all on a region, or all of a worker.

use super::Remote;
use crate::endpoint::EndpointId;
use crate::{Attachment, Completion, Flight, Flush, Rank, Result, Ticket, Transport, Worker};
use std::sync::atomic::{Ordering::SeqCst, fence};

impl Remote {
    /// Waits until all that this rank has started on the region, signals included, has taken effect
    /// there and is complete here.
    #[inline(always)]
    pub fn flush(&self) -> Result<()> {
        if self.try_flush() { Ok(()) } else { self.flush_endpoint(Completion::Remote) }
    }

    /// The fast path of [`Remote::flush`], which cannot fail. It returns true if all operations
    /// were loads and stores, so that a memory fence has completed them.
    #[inline(always)]
    pub fn try_flush(&self) -> bool {
        self.is_stored_to().then(|| fence(SeqCst)).is_some()
    }

    /// Waits until all that this rank has started on the region is locally complete.
    #[inline(always)]
    pub fn flush_local(&self) -> Result<()> {
        if self.is_stored_to() { Ok(()) } else { self.flush_endpoint(Completion::Local) }
    }

    #[inline(never)]
    fn flush_endpoint(&self, completion: Completion) -> Result<()> {
        let may_watch = completion == Completion::Remote && !self.transport.0.crowded;
        self.transport.finish_flush(self.transport.attempt(|worker| {
            worker.release_deferred(completion, |to| to.region() == self.region())?;
            match may_watch && worker.flush_by_watching(self) {
                true => Ok(Flush::DONE),
                false => worker.flush(self, completion),
            }
        })?)
    }

    /// Starts a flush, for [`Transport::finish_flush`] or [`Worker::has_flushed`]. To flush a
    /// group in one round trip, start all its flushes before finishing any.
    #[inline]
    pub fn start_flush(&self, completion: Completion) -> Result<Flush> {
        if self.is_stored_to() {
            return self.flush().map(|()| Flush::DONE);
        }
        self.transport.attempt(|worker| {
            worker.release_deferred(completion, |to| to.region() == self.region())?;
            worker.flush(self, completion)
        })
    }

    /// Flushes all operations before a signal or an atomic on this region. It skips the flush's
    /// round trip for writes that such an operation cannot overtake, so whoever sees its effect
    /// still sees everything. Returns whether it may have skipped any.
    #[inline]
    pub fn flush_all_ahead(&self) -> Result<bool> {
        let completion = |worker: &Worker, id, _| Some(worker.completion_ahead_of(self, id));
        self.transport.flush_each((Completion::Remote, |_| true), completion)?;
        Ok(self.mapped().is_none())
    }

    /// Completes this rank's operations on `earlier`, or else all of them, and then adds to the word
    /// at `offset`. Over one connection, the atomic follows short puts in their own round trip.
    ///
    /// If `earlier` is given and has no puts to flush, a NIC's atomic may still be in flight on
    /// return.
    #[inline(always)]
    pub fn add_after(&self, offset: usize, amount: u64, earlier: Option<&Self>) -> Result<()> {
        if !self.is_direct {
            return self.add_behind(offset, amount, earlier);
        }
        match earlier {
            // On x86-64 the atomic is itself a full fence.
            Some(earlier) if cfg!(target_arch = "x86_64") && earlier.is_stored_to() => {}
            Some(earlier) => earlier.flush()?,
            None => self.transport.flush_all(Completion::Remote)?,
        }
        self.fetch_add(offset, amount).map(drop)
    }

    #[inline(never)]
    fn add_behind(&self, offset: usize, amount: u64, earlier: Option<&Self>) -> Result<()> {
        let shares_a_worker =
            |it: &Self| std::sync::Arc::ptr_eq(&it.transport.0, &self.transport.0);
        match earlier {
            Some(earlier) if shares_a_worker(earlier) && earlier.shares_an_endpoint_with(self) => {
                self.transport.finish_flush(self.transport.attempt(|worker| {
                    worker.release_deferred(Completion::Remote, |to| {
                        to.region() == earlier.region()
                    })?;
                    worker.flush_ahead_of(self)
                })?)?
            }
            Some(earlier) => earlier.flush()?,
            None => drop(self.flush_all_ahead()?),
        }
        if self.order().is_foreign() || self.access() == crate::Access::Read {
            return self.flush().and_then(|()| self.fetch_add(offset, amount)).map(drop);
        }
        // SAFETY: the attachment came from the worker that is entered, and the operation uses no
        // memory of the caller's.
        self.transport.complete(self.transport.attempt(|worker| unsafe {
            worker.add_and_flush((self, offset), amount, earlier.is_none())
        })?)
    }

    /// Waits until a started operation has the given completion.
    #[inline(always)]
    pub fn settle(&self, ticket: Ticket, completion: Completion) -> Result<()> {
        if completion == Completion::Remote {
            self.flush()?; // an error means that the job has failed, so no buffer is in use
        }
        self.transport.complete(ticket) // the ticket of a signal may belong to another region
    }

    /// Prepares the wait of [`Remote::settle`], for a request to finish later. It fails only if the
    /// job has failed.
    #[inline(always)]
    pub fn flight(&self, ticket: Ticket, completion: Completion) -> Result<Flight> {
        match completion {
            Completion::Local => Ok(Flight::of(ticket)),
            Completion::Remote => Ok(Flight(ticket, self.start_flush(completion)?)),
        }
    }
}

impl Transport {
    /// Completes all one-sided operations that this rank has started so far. Its cost depends on
    /// the number of ranks that they went to, and it takes no lock if all were loads and stores.
    #[inline]
    pub fn flush_all(&self, completion: Completion) -> Result<()> {
        self.flush_ranks(completion, |_| true)
    }

    /// Completes the operations that went to the `wanted` ranks, all in one round trip.
    #[inline(always)]
    pub fn flush_ranks(&self, completion: Completion, wanted: impl Fn(Rank) -> bool) -> Result<()> {
        let is_released = |to: &Attachment| wanted(to.owner());
        self.flush_each((completion, is_released), |_, _, rank| wanted(rank).then_some(completion))
    }

    /// Releases the deferred operations that `deferred` selects, and then flushes each endpoint
    /// with the completion that `completion` gives for it. `None` skips an endpoint.
    #[inline(always)]
    fn flush_each(
        &self,
        deferred: (Completion, impl Fn(&Attachment) -> bool),
        completion: impl Fn(&Worker, EndpointId, Rank) -> Option<Completion>,
    ) -> Result<()> {
        if !self.0.outstanding.is_set() {
            fence(SeqCst);
            return Ok(());
        }
        self.flush_outstanding(deferred, completion)
    }

    #[inline(never)]
    fn flush_outstanding(
        &self,
        deferred: (Completion, impl Fn(&Attachment) -> bool),
        completion: impl Fn(&Worker, EndpointId, Rank) -> Option<Completion>,
    ) -> Result<()> {
        // Most flushes wait for one endpoint, and so allocate nothing.
        let (mut first, mut others) = (None, Vec::new());
        self.attempt(|worker| {
            worker.release_deferred(deferred.0, deferred.1)?;
            worker.flush_each(
                |worker, id, rank| completion(worker, id, rank),
                |flush| others.extend(first.replace(flush)),
            )
        })?;
        first.into_iter().chain(others).try_for_each(|flush| self.finish_flush(flush))
    }

    /// Waits for a flush that [`Remote::start_flush`] began.
    #[inline]
    pub fn finish_flush(&self, flush: Flush) -> Result<()> {
        flush.awaited().map_or(Ok(()), |ticket| self.wait_for_flush(flush, ticket))
    }

    #[inline(never)]
    fn wait_for_flush(&self, flush: Flush, ticket: Ticket) -> Result<()> {
        self.wait_for(
            |worker| worker.describe_ticket(ticket),
            |worker| Ok(worker.has_flushed(flush).then_some(())),
        )
    }
}

impl Flight {
    /// Whether [`Flight::finish`] would return at once. It makes no progress.
    #[inline]
    pub fn is_over(self, transport: &Transport) -> bool {
        transport.with(|it| self.is_done(it) || it.check().is_err())
    }

    /// Waits until it is complete.
    #[inline]
    pub fn finish(self, transport: &Transport) -> Result<()> {
        transport.complete(self.0).and_then(|()| transport.finish_flush(self.1))
    }
}
