//! Operations on a region of the other byte order.
//!
//! Values travel in the region's byte order, so the origin converts them in a temporary copy. That
//! copy does not outlive the call, so an operation that needs one is locally complete on return.

use super::Remote;
use super::copy::usage_of;
use crate::lane::network::Rdma;
use crate::protocol::rma::accumulate::operand::Operand;
use crate::protocol::rma::check_sizes;
use crate::{Accumulate, Data, Part, Raw, Result, Ticket};

/// These are the slow paths of the calls in `copy` and `accumulate`.
impl Remote {
    /// Does a put or a get through a converted copy, and waits for it.
    ///
    /// # Safety
    /// `local` must be valid during the call: for reads in a put, and for writes in a get.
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
        // SAFETY: the caller guarantees that `local` is valid during this call. `copy` has the same
        // packed size, and outlives the transfer because `complete` waits for it.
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

    /// Starts an accumulate that has been checked, with its values converted.
    ///
    /// # Safety
    /// The operand and the result must stay valid until the operation is locally complete.
    #[inline(never)]
    pub(super) unsafe fn accumulate_foreign(
        &self,
        accumulate: Accumulate,
        target: &Part<'_>,
        operand: Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let operand = operand.swapped(accumulate.element);
        // SAFETY: the caller keeps the operand and the result valid until the operation is locally
        // complete. `copy` has the result's size, and outlives the transfer because `complete`
        // waits for it.
        unsafe {
            let Some(result) = result else {
                return self.start_admitted(accumulate, target, &operand, None);
            };
            let mut copy = vec![0; result.size()];
            let into = Raw::of_mut(&mut copy).into();
            self.transport.complete(self.start_admitted(
                accumulate,
                target,
                &operand,
                Some(&into),
            )?)?;
            accumulate.element.swap_packed(&mut copy);
            result.unpack(0, Raw::of(&copy));
        }
        Ok(Ticket::DONE)
    }
}
