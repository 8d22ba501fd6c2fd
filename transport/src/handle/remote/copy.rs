//! Puts and gets, with any layout on either side.

use super::Remote;
use crate::lane::network::Rdma;
use crate::protocol::rma::check_sizes;
use crate::protocol::rma::key::Usage;
use crate::{Data, Part, Raw, Result, Ticket};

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
                None => self.start_typed(Rdma::Write, *to, from.clone()),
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
                None => self.start_typed(Rdma::Read, *from, into.clone()),
            }
        }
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
        if !self.is_direct {
            // SAFETY: the caller vouches for `local`.
            return unsafe { self.submit_bytes::<READS>(offset, local) };
        }
        let op = if READS { Rdma::Read } else { Rdma::Write };
        self.directly(
            (usage_of(op), offset, local.len()),
            #[inline(always)]
            |region, _| {
                // SAFETY: the bytes are admitted and protected, and the caller vouches for `local`.
                unsafe { region.copy_mapped(op, offset, local) };
                Ok(())
            },
        )?;
        Ok(Ticket::DONE)
    }

    /// The same through the worker.
    ///
    /// # Safety
    /// `local` must stay valid until the operation is locally complete.
    #[inline(never)]
    unsafe fn submit_bytes<const READS: bool>(&self, offset: usize, local: Raw) -> Result<Ticket> {
        let op = if READS { Rdma::Read } else { Rdma::Write };
        // SAFETY: the attachment is this worker's, and the caller vouches for `local`.
        unsafe {
            if self.is_deferred {
                return self.start_copy(op, &Part::bytes(offset, local.len()), &local.into());
            }
            self.launch(
                #[inline(always)]
                |worker| worker.copy_bytes(op, (self, offset), local),
            )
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
