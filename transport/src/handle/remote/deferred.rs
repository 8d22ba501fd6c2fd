//! Under `FARSIDE_CHAOS` or `FARSIDE_CHECK`, operations are handed to the worker to start later.

use super::Remote;
use crate::check::deferred::RmaOp;
use crate::check::footprint::Footprint;
use crate::lane::network::Rdma;
use crate::protocol::rma::accumulate::operand::Operand;
use crate::{Action, Completion, Data, Journal, Part, Raw, Result, Ticket};

impl Remote {
    /// Returns the accesses to this region since the last call. It is empty without
    /// `FARSIDE_CHECK`.
    pub fn take_journal(&self) -> Journal {
        self.journal.as_ref().map(|it| std::mem::take(&mut *it.lock())).unwrap_or_default()
    }

    /// Defers an operation whose sizes and elements have been checked.
    ///
    /// # Safety
    /// The source and the result must stay valid until the operation is locally complete. The
    /// operands of a compare-and-swap are free on return.
    #[cold]
    pub(super) unsafe fn defer(
        &self,
        op: RmaOp,
        part: &Part<'_>,
        local: (Operand, Option<Data>),
    ) -> Result<Ticket> {
        if self.transport.with(|worker| worker.with_deferred(|it, _| it.is_full())) == Some(true) {
            self.transport.flush_all(Completion::Remote)?;
        }
        let footprint = self.journal.is_some().then(|| Footprint::new(op, part));
        let ticket = self.transport.attempt(|worker| {
            let ticket = worker.with_deferred(|deferred, worker| {
                let to = (&self.attachment, part);
                // SAFETY: the caller keeps the source and the result valid until the operation is
                // locally complete, which is when the ticket is done. The operands of a
                // compare-and-swap are copied below, before this call returns.
                let ticket = unsafe { deferred.defer(worker, op, to, local, footprint.clone()) }?;
                if matches!(op, RmaOp::Accumulate(it) if it.action == Action::CompareSwap) {
                    deferred.read_source(worker, ticket.number())?;
                }
                Result::<_>::Ok(ticket)
            });
            ticket.expect("a worker with checks defers")
        })?;
        if let Some((journal, footprint)) = self.journal.as_ref().zip(footprint) {
            journal.lock().enter(&footprint);
        }
        Ok(ticket)
    }

    /// Defers a put or a get between two sides of one size.
    ///
    /// # Safety
    /// `local` must stay valid until the operation is locally complete.
    #[cold]
    pub(super) unsafe fn defer_copy(
        &self,
        op: Rdma,
        part: &Part<'_>,
        local: Data,
    ) -> Result<Ticket> {
        let (op, local) = match op {
            Rdma::Read => (RmaOp::Get, (Data::from(Raw::EMPTY).into(), Some(local))),
            _ => (RmaOp::Put, (local.into(), None)),
        };
        // SAFETY: the only buffer is `local`, which the caller keeps valid until the operation is
        // locally complete.
        unsafe { self.defer(op, part, local) }
    }
}
