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
        // SAFETY: it completes within the borrow.
        self.transport.complete(unsafe { self.start_bytes::<false>(offset, Raw::of(bytes)) }?)
    }

    /// Fills `bytes` from `offset`.
    #[inline]
    pub fn get(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: it completes within the borrow.
        self.transport.complete(unsafe { self.start_bytes::<true>(offset, Raw::of_mut(bytes)) }?)
    }

    /// Starts to copy `from` to a part of the region, which has the same packed size. Puts are
    /// not ordered with anything until a flush.
    ///
    /// # Safety
    /// See [the contract](Remote#nonblocking-calls).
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
    /// See [the contract](Remote#nonblocking-calls).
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

    /// As [`Remote::start_put`], or if it `READS` as [`Remote::start_get`], for an array of `element`
    /// on both sides.
    ///
    /// # Safety
    /// See [the contract](Remote#nonblocking-calls).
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

    /// The first step of [`Remote::start_array`], which cannot fail or panic. Returns whether it has
    /// done all of the operation, and otherwise does nothing.
    ///
    /// # Safety
    /// `local` must be valid during the call.
    #[inline(always)]
    pub unsafe fn try_array<const READS: bool>(&self, offset: usize, local: Raw) -> bool {
        // SAFETY: the caller vouches for `local`.
        !self.order().is_foreign() && unsafe { self.try_bytes::<READS>(offset, local) }
    }

    /// The local bytes, if a copy between them and `part` has no gap and no conversion.
    #[inline(always)]
    pub(super) fn plain(&self, part: &Part<'_>, local: &Data) -> Option<Raw> {
        let is_plain = part.gaps().is_none() && !part.converts_to(self.order());
        local.contiguous().filter(|bytes| is_plain && bytes.len() == part.size())
    }

    /// Starts a put of adjacent bytes, or if it `READS` a get.
    ///
    /// # Safety
    /// `local` must stay valid until the operation is locally complete.
    #[inline(always)]
    unsafe fn start_bytes<const READS: bool>(&self, offset: usize, local: Raw) -> Result<Ticket> {
        // SAFETY: the caller vouches for `local`.
        unsafe {
            match self.try_bytes::<READS>(offset, local) {
                true => Ok(Ticket::DONE),
                false => in_registers(self.submit_bytes::<READS>(offset, local)),
            }
        }
    }

    /// The part of that which is inlined: all of a copy by loads and stores, or else nothing.
    ///
    /// # Safety
    /// `local` must be valid during the call.
    #[inline(always)]
    unsafe fn try_bytes<const READS: bool>(&self, offset: usize, local: Raw) -> bool {
        let op = if READS { Rdma::Read } else { Rdma::Write };
        let Some((_hazard, region)) = self.try_directly(usage_of(op), offset, local.len()) else {
            return false;
        };
        // SAFETY: the bytes are admitted and protected, and the caller vouches for `local`.
        unsafe { region.copy_mapped(op, offset, local) };
        true
    }

    /// The rest.
    ///
    /// # Safety
    /// `local` must stay valid until the operation is locally complete.
    #[inline(never)]
    unsafe fn submit_bytes<const READS: bool>(&self, offset: usize, local: Raw) -> Result<Ticket> {
        let op = if READS { Rdma::Read } else { Rdma::Write };
        // SAFETY: the attachment is this worker's, `directly` admits and protects the bytes, and
        // the caller vouches for `local`.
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

    /// Starts a copy that has gaps or converts its values. It takes its sides by value, so that
    /// callers need not keep theirs in memory.
    ///
    /// # Safety
    /// `local` must stay valid until the operation is locally complete.
    #[inline(never)]
    unsafe fn start_typed(&self, op: Rdma, part: Part<'_>, local: Data) -> Result<Ticket> {
        // SAFETY: the caller vouches for `local`.
        unsafe {
            match part.converts_to(self.order()) {
                true => self.copy_foreign(op, &part, &local),
                false => self.start_copy(op, &part, &local),
            }
        }
    }

    /// The same with no conversion.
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
        // SAFETY: the attachment is this worker's, `directly` admits and protects the part, and
        // the caller vouches for `local`.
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
