//! The way that operations take under `FARSIDE_CHAOS` or `FARSIDE_CHECK`: the worker holds them.

use super::Remote;
use crate::check::deferred::RmaOp;
use crate::check::footprint::Footprint;
use crate::lane::network::Rdma;
use crate::protocol::rma::check_sizes;
use crate::protocol::rma::update::operand::Operand;
use crate::{Completion, Data, Journal, Part, Raw, Result, Ticket, Update};

/// The unsafe ones have the contract of [`Remote::start_put`].
impl Remote {
    /// What has been started on it since the last call. It is empty without `FARSIDE_CHECK`.
    pub fn take_journal(&self) -> Journal {
        self.journal.as_ref().map(|it| std::mem::take(&mut *it.lock())).unwrap_or_default()
    }

    #[cold]
    pub(super) unsafe fn hold(
        &self,
        deed: RmaOp,
        part: &Part<'_>,
        local: (Operand, Option<Data>),
    ) -> Result<Ticket> {
        if self.transport.with(|worker| worker.with_deferred(|it, _| it.is_full())) == Some(true) {
            self.transport.flush_all(Completion::Remote)?;
        }
        let footprint = self.journal.is_some().then(|| Footprint::new(deed, part));
        // SAFETY: the same contract, and the attachment is this worker's.
        let ticket = self.transport.with(|worker| unsafe {
            worker
                .with_deferred(|it, worker| {
                    it.defer(worker, deed, (&self.attachment, part), local, footprint.clone())
                })
                .expect("a checked worker defers")
        })?;
        if let Some((journal, footprint)) = self.journal.as_ref().zip(footprint) {
            journal.lock().enter(&footprint);
        }
        Ok(ticket)
    }

    #[cold]
    pub(super) unsafe fn hold_copy(
        &self,
        op: Rdma,
        part: &Part<'_>,
        local: Data,
    ) -> Result<Ticket> {
        check_sizes(part.size(), "origin", local.size())?;
        // SAFETY: the same contract.
        unsafe {
            match op {
                Rdma::Read => {
                    self.hold(RmaOp::Get, part, (Data::from(Raw::EMPTY).into(), Some(local)))
                }
                _ => self.hold(RmaOp::Put, part, (local.into(), None)),
            }
        }
    }

    /// As [`Remote::start_update_one`], whose operand is free on return.
    #[cold]
    pub(super) unsafe fn hold_one(
        &self,
        update: Update,
        offset: usize,
        operand: Raw,
        result: Raw,
    ) -> Result<Ticket> {
        let (target, operand) = (Part::bytes(offset, update.unit()), Data::from(operand).into());
        let into = (!result.is_empty()).then(|| result.into());
        // SAFETY: the same contract, and the operand is read below unless the job has failed.
        let ticket = unsafe { self.start_updates(update, &target, operand, into.as_ref()) }?;
        let read = |worker: &mut crate::Worker| {
            worker.with_deferred(|it, worker| it.read_source(worker, ticket.number()))
        };
        self.transport.with(read).transpose().map(|_| ticket)
    }
}
