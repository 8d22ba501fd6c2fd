//! Operations on a region of the other byte order.
//!
//! Values travel in the region's order, so the origin converts them, through a copy. That copy must
//! not outlive the call: what needs one is locally complete on return.

use super::Remote;
use super::copy::usage_of;
use crate::lane::network::Rdma;
use crate::protocol::rma::accumulate::operand::Operand;
use crate::protocol::rma::check_sizes;
use crate::{Accumulate, Data, Part, Raw, Result, Ticket};

/// Each has the contract of [`Remote::start_put`].
impl Remote {
    #[inline(never)]
    pub(super) unsafe fn copy_foreign(
        &self,
        op: Rdma,
        part: &Part<'_>,
        local: &Data,
    ) -> Result<Ticket> {
        check_sizes(part.size(), "origin", local.size())?;
        part.swap(&mut [])?; // fails if the types are not known
        self.admit(usage_of(op), part.start, part.reach).map_err(|cause| self.explain(cause))?;
        let mut copy = vec![0; part.size()];
        // SAFETY: the caller vouches for its own memory, and the copy outlasts the wait.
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

    /// The accumulate has been admitted.
    #[inline(never)]
    pub(super) unsafe fn accumulate_foreign(
        &self,
        accumulate: Accumulate,
        target: &Part<'_>,
        operand: Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let operand = operand.swapped(accumulate.element);
        // SAFETY: the caller vouches for its own memory, and the copy outlasts the wait.
        unsafe {
            let Some(result) = result else {
                return self.start_admitted(accumulate, target, operand, None);
            };
            let mut copy = vec![0; result.size()];
            let into = Raw::of_mut(&mut copy).into();
            self.transport.complete(self.start_admitted(
                accumulate,
                target,
                operand,
                Some(&into),
            )?)?;
            accumulate.element.swap_packed(&mut copy);
            result.unpack(0, Raw::of(&copy));
        }
        Ok(Ticket::DONE)
    }
}
