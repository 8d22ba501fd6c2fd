//! Puts and gets, with any layout on either side.

use super::{Remote, in_registers};
use crate::lane::network::Rdma;
use crate::protocol::rma::check_sizes;
use crate::protocol::rma::key::Usage;
use crate::{Data, Part, Raw, Result, Ticket};
use farside_datatype::Element;

/// The right that a write or a read needs.
#[inline(always)]
pub(super) fn usage_of(op: Rdma) -> Usage {
    if op == Rdma::Read { Usage::Get } else { Usage::Put }
}

impl Remote {
    /// Copies `bytes` to `offset`. They are certain to be there only after a flush or a signal.
    #[inline]
    pub fn put(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: `bytes` is borrowed until this call returns, and it first waits for local
        // completion.
        self.transport.complete(unsafe { self.start_bytes::<false>(offset, Raw::of(bytes)) }?)
    }

    /// Fills `bytes` from `offset`.
    #[inline]
    pub fn get(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: `bytes` is borrowed until this call returns, and it first waits for local
        // completion.
        self.transport.complete(unsafe { self.start_bytes::<true>(offset, Raw::of_mut(bytes)) }?)
    }

    /// Starts to copy `from` to a part of the region, which has the same packed size. Puts are
    /// not ordered with anything until a flush.
    ///
    /// # Safety
    /// The memory of `from` must stay valid and unchanged until the put is locally complete.
    #[inline(always)]
    pub unsafe fn start_put(&self, to: &Part<'_>, from: &Data) -> Result<Ticket> {
        // SAFETY: the caller keeps `from` valid until the put is locally complete.
        unsafe {
            match self.plain(to, from) {
                Some(bytes) => self.start_bytes::<false>(to.start, bytes),
                None => in_registers(self.start_typed(Rdma::Write, *to, from.clone())),
            }
        }
    }

    /// Starts to copy a part of the region to `into`, which has the same packed size.
    ///
    /// # Safety
    /// The memory of `into` must stay valid for writes, and must not be used, until the get is
    /// complete.
    #[inline(always)]
    pub unsafe fn start_get(&self, from: &Part<'_>, into: &Data) -> Result<Ticket> {
        // SAFETY: the caller keeps `into` valid until the get is complete.
        unsafe {
            match self.plain(from, into) {
                Some(bytes) => self.start_bytes::<true>(from.start, bytes),
                None => in_registers(self.start_typed(Rdma::Read, *from, into.clone())),
            }
        }
    }

    /// Starts a put, or a get if `READS`, of a contiguous array of `element` on both sides.
    ///
    /// # Safety
    /// `local` must stay valid until the operation is locally complete. Until then a source must
    /// not change, and a result must not be used.
    #[inline(always)]
    pub unsafe fn start_array<const READS: bool>(
        &self,
        offset: usize,
        element: Element,
        local: Raw,
    ) -> Result<Ticket> {
        let op = if READS { Rdma::Read } else { Rdma::Write };
        // SAFETY: the caller keeps `local` valid until the operation is locally complete.
        unsafe {
            if self.order().is_foreign() {
                let part = Part::array(offset, local.len(), element);
                return in_registers(self.start_typed(op, part, local.into()));
            }
            self.start_bytes::<READS>(offset, local)
        }
    }

    /// The fast path of [`Remote::start_array`], which cannot fail or panic. It either does the
    /// whole operation and returns true, or does nothing.
    ///
    /// # Safety
    /// `local` must be valid during the call.
    #[inline(always)]
    pub unsafe fn try_array<const READS: bool>(&self, offset: usize, local: Raw) -> bool {
        // SAFETY: the caller guarantees that `local` is valid during this call, and the copy is
        // over when `try_bytes` returns.
        !self.order().is_foreign() && unsafe { self.try_bytes::<READS>(offset, local) }
    }

    /// The local bytes, if a copy between them and `part` has no gap and no conversion.
    #[inline(always)]
    pub(super) fn plain(&self, part: &Part<'_>, local: &Data) -> Option<Raw> {
        let is_plain = part.gaps().is_none() && !part.converts_to(self.order());
        local.contiguous().filter(|bytes| is_plain && bytes.len() == part.size())
    }

    /// Starts a put of contiguous bytes, or a get if `READS`.
    ///
    /// # Safety
    /// `local` must stay valid until the operation is locally complete.
    #[inline(always)]
    unsafe fn start_bytes<const READS: bool>(&self, offset: usize, local: Raw) -> Result<Ticket> {
        // SAFETY: the caller keeps `local` valid until the operation is locally complete.
        unsafe {
            match self.try_bytes::<READS>(offset, local) {
                true => Ok(Ticket::DONE),
                false => in_registers(self.submit_bytes::<READS>(offset, local)),
            }
        }
    }

    /// The inlined fast path of [`Remote::start_bytes`]. It either does the whole copy on mapped
    /// memory and returns true, or does nothing.
    ///
    /// # Safety
    /// `local` must be valid during the call.
    #[inline(always)]
    unsafe fn try_bytes<const READS: bool>(&self, offset: usize, local: Raw) -> bool {
        let op = if READS { Rdma::Read } else { Rdma::Write };
        let Some((_hazard, region)) = self.try_directly(usage_of(op), offset, local.len()) else {
            return false;
        };
        // SAFETY: `try_directly` has checked the range and rights, and `_hazard` keeps the region
        // mapped. The caller guarantees that `local` is valid during this call.
        unsafe { region.copy_mapped(op, offset, local) };
        true
    }

    /// The outlined general path of [`Remote::start_bytes`].
    ///
    /// # Safety
    /// `local` must stay valid until the operation is locally complete.
    #[inline(never)]
    unsafe fn submit_bytes<const READS: bool>(&self, offset: usize, local: Raw) -> Result<Ticket> {
        let op = if READS { Rdma::Read } else { Rdma::Write };
        // SAFETY: the caller keeps `local` valid until the operation is locally complete.
        // `directly` checks the range and keeps it mapped, and `launch` enters the worker that the
        // attachment came from.
        unsafe {
            if self.is_direct {
                self.directly((usage_of(op), offset, local.len()), |region, _| {
                    region.copy_mapped(op, offset, local);
                    Ok(Ticket::DONE)
                })
            } else if self.is_deferred {
                self.start_typed(op, Part::bytes(offset, local.len()), local.into())
            } else {
                self.launch(
                    #[inline(always)]
                    |worker| worker.copy_bytes(op, (self, offset), local),
                )
            }
        }
    }

    /// Starts a copy that has gaps or converts its values. It takes its arguments by value, so that
    /// callers need not spill theirs to memory.
    ///
    /// # Safety
    /// `local` must stay valid until the operation is locally complete.
    #[inline(never)]
    unsafe fn start_typed(&self, op: Rdma, part: Part<'_>, local: Data) -> Result<Ticket> {
        // SAFETY: the caller keeps `local` valid until the operation is locally complete.
        unsafe {
            match part.converts_to(self.order()) {
                true => self.copy_foreign(op, &part, &local),
                false => self.start_copy(op, &part, &local),
            }
        }
    }

    /// Starts a copy between any layouts, with no conversion of byte order.
    ///
    /// # Safety
    /// `local` must stay valid until the operation is locally complete.
    #[inline(never)]
    pub(super) unsafe fn start_copy(
        &self,
        op: Rdma,
        part: &Part<'_>,
        local: &Data,
    ) -> Result<Ticket> {
        check_sizes(part.size(), "origin", local.size())?;
        // SAFETY: the caller keeps `local` valid until the operation is locally complete.
        // `directly` checks the range and keeps it mapped, and `launch` enters the worker that the
        // attachment came from.
        unsafe {
            if self.is_direct {
                self.directly((usage_of(op), part.start, part.reach), |region, _| {
                    region.copy_mapped_part(op, part, local);
                    Ok(Ticket::DONE)
                })
            } else if self.is_deferred && part.size() > 0 {
                self.defer_copy(op, part, local.clone())
            } else {
                self.launch(|worker| worker.copy(op, (self, part), local))
            }
        }
    }
}
