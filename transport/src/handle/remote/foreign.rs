//! Operations on a region of the other byte order.
//!
//! Values travel in the region's order, so the origin converts them, through a copy. That copy must
//! not outlive the call: what needs one is locally complete on return.

use super::Remote;
use crate::lane::network::Rdma;
use crate::protocol::rma::check_sizes;
use crate::protocol::rma::update::operand::Operand;
use crate::{Data, Part, Raw, Result, Ticket, Update};

/// Each has the contract of [`Remote::start_put`].
impl Remote {
    #[inline(never)]
    pub(super) unsafe fn copy_foreign(
        &self,
        op: Rdma,
        part: &Part<'_>,
        local: &Data,
    ) -> Result<Ticket> {
        let usage = if op == Rdma::Read { Update::GET } else { Update::PUT }.usage();
        check_sizes(part.size(), "origin", local.size())?;
        part.swap(&mut [])?; // fails if the types are not known
        self.transport.with(|worker| worker.admit(self, usage, part.start, part.reach))?;
        let mut copy = vec![0; part.size()];
        // SAFETY: the same contract, and the copy outlasts the wait.
        unsafe {
            if op == Rdma::Write {
                local.pack(0, Raw::of_mut(&mut copy));
                part.swap(&mut copy)?;
            }
            self.transport.complete(self.start_copy(
                op,
                part,
                &Raw::of_mut(&mut copy).into(),
            )?)?;
            if op == Rdma::Read {
                part.swap(&mut copy)?;
                local.unpack(0, Raw::of(&copy));
            }
        }
        Ok(Ticket::DONE)
    }

    /// The lengths have been checked.
    #[inline(never)]
    pub(super) unsafe fn update_one_foreign(
        &self,
        update: Update,
        offset: usize,
        operand: Raw,
        result: Raw,
    ) -> Result<Ticket> {
        let (target, into) =
            (Part::bytes(offset, update.unit()), (!result.is_empty()).then(|| result.into()));
        // SAFETY: the same contract.
        let started = unsafe {
            self.start_updates(update, &target, Data::from(operand).into(), into.as_ref())
        };
        self.transport.complete(started?).map(|()| Ticket::DONE)
    }

    /// The update has been admitted.
    pub(super) unsafe fn update_foreign(
        &self,
        update: Update,
        target: &Part<'_>,
        operand: Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let operand = operand.swapped(update.element);
        // SAFETY: the same contract, and the copy outlasts the wait.
        unsafe {
            let Some(result) = result else {
                return self.start_admitted(update, target, operand, None);
            };
            let mut copy = vec![0; result.size()];
            let into = Raw::of_mut(&mut copy).into();
            self.transport.complete(self.start_admitted(
                update,
                target,
                operand,
                Some(&into),
            )?)?;
            update.element.swap_packed(&mut copy);
            result.unpack(0, Raw::of(&copy));
        }
        Ok(Ticket::DONE)
    }
}
