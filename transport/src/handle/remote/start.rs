//! Nonblocking puts and gets, with any layout on either side.

use super::Remote;
use crate::lane::network::Rdma;
use crate::{Data, Part, Raw, Result, Ticket};

impl Remote {
    /// The local bytes, if a copy between them and `part` is one plain copy.
    #[inline(always)]
    pub(super) fn plain(&self, part: &Part<'_>, local: &Data) -> Option<Raw> {
        let is_plain = part.gaps().is_none() && !part.converts_to(self.order());
        local.contiguous().filter(|bytes| is_plain && bytes.len() == part.size())
    }

    /// Starts to copy `from` to a part of the region, which has the same packed size. Puts are
    /// not ordered with anything until a flush.
    ///
    /// # Safety
    /// See [the contract](Remote#nonblocking-calls).
    #[inline(always)]
    pub unsafe fn start_put(&self, to: &Part<'_>, from: &Data) -> Result<Ticket> {
        // SAFETY: the same contract.
        unsafe {
            if let Some(from) = self.plain(to, from)
                && (self.put_at_once(to.start, from) || self.send_put_at_once(to.start, from))
            {
                return Ok(Ticket::DONE);
            }
            self.start_slowly(Rdma::Write, *to, from.clone())
        }
    }

    /// Starts to copy a part of the region to `into`, which has the same packed size.
    ///
    /// # Safety
    /// See [the contract](Remote#nonblocking-calls).
    #[inline(always)]
    pub unsafe fn start_get(&self, from: &Part<'_>, into: &Data) -> Result<Ticket> {
        // SAFETY: the same contract.
        unsafe {
            if self.plain(from, into).is_some_and(|into| self.get_at_once(from.start, into)) {
                return Ok(Ticket::DONE);
            }
            self.start_slowly(Rdma::Read, *from, into.clone())
        }
    }

    /// It takes copies, so that the shortcut need not store its arguments.
    #[inline(never)]
    unsafe fn start_slowly(&self, op: Rdma, part: Part<'_>, local: Data) -> Result<Ticket> {
        // SAFETY: the same contract.
        unsafe {
            match part.converts_to(self.order()) {
                true => self.copy_foreign(op, &part, &local),
                false => self.start_copy(op, &part, &local),
            }
        }
    }

    /// The same with no conversion.
    pub(super) unsafe fn start_copy(
        &self,
        op: Rdma,
        part: &Part<'_>,
        local: &Data,
    ) -> Result<Ticket> {
        if self.is_held && part.size() > 0 {
            // SAFETY: the same contract.
            return unsafe { self.hold_copy(op, part, local.clone()) };
        }
        // SAFETY: the attachment is this worker's, and the caller vouches for `local`.
        self.launch(|worker| unsafe { worker.copy(op, (self, part), local) })
    }
}
