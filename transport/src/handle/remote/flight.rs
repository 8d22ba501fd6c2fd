//! Waiting for one operation to be complete, locally or remotely.

use super::Remote;
use crate::{Completion, Flush, Rank, Result, Ticket, Transport, Worker};

impl Remote {
    /// Waits until a started operation has got that far.
    #[inline(always)]
    pub fn settle(&self, ticket: Ticket, completion: Completion) -> Result<()> {
        if completion == Completion::Remote {
            self.flush()?; // it fails only with the job, and then no buffer is in use
        }
        self.transport.complete(ticket) // a signal's may be for another region
    }

    /// The same wait, for a request to do later. It too fails only with the job.
    #[inline(always)]
    pub fn flight(&self, ticket: Ticket, completion: Completion) -> Result<Flight> {
        match completion {
            Completion::Local => Ok(Flight(ticket, Flush::DONE)),
            Completion::Remote => Ok(Flight(ticket, self.start_flush(completion)?)),
        }
    }
}

impl Transport {
    /// Completes all one-sided operations that this rank has started so far. It costs by the number
    /// of ranks that those went to.
    pub fn flush_all(&self, completion: Completion) -> Result<()> {
        self.flush_ranks(completion, |_| true)
    }

    /// The same for the operations that went to the ranks that are `wanted`, all in one round trip.
    pub fn flush_ranks(&self, completion: Completion, wanted: impl Fn(Rank) -> bool) -> Result<()> {
        let flushes = self.with(|worker| {
            worker.release_deferred(completion, |to| wanted(to.owner()))?;
            worker.flush_ranks(completion, &wanted)
        })?;
        flushes.into_iter().try_for_each(|flush| self.finish_flush(flush))
    }

    /// Waits for a flush that [`Remote::start_flush`] began.
    #[inline]
    pub fn finish_flush(&self, flush: Flush) -> Result<()> {
        flush.tickets().into_iter().try_for_each(|ticket| self.complete(ticket))
    }
}

/// An operation behind a request.
#[derive(Clone, Copy)]
pub struct Flight(Ticket, Flush);

impl Flight {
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
