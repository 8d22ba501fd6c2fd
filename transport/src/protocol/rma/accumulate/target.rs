//! Running accumulates on a region that loads and stores reach: which locks make them atomic.
//!
//! An origin that maps the region runs this code itself, and the owner runs it for the others. So
//! each accumulate is written once, and is atomic in the same way for every origin.
//!
//! Operands and results are packed, and in the region's byte order. An empty result is not wanted.

use super::apply::{STRIDED_MAX, share};
use super::{Accumulate, Atomic, Atomicity};
use crate::lane::shm::locks::{Guard, Locks, STRIPE};
use crate::lane::shm::node::Node;
use crate::memory::cursor::Strided;
use crate::memory::word::{misaligned, word};
use crate::protocol::rma::key::Usage;
use crate::{Access, ByteOrder, Raw, Result, error};
use farside_datatype::racing::Chunk;
use std::ops::Range;
use std::sync::atomic::{Ordering::Release, fence};

/// A region, and what makes accumulates on it atomic.
#[derive(Clone, Copy)]
pub(crate) struct TargetMemory<'a> {
    pub bytes: Raw,
    /// The region's address in its owner's process.
    pub address: usize,
    pub access: Access,
    pub order: ByteOrder,
    /// The owner's.
    pub locks: &'a Locks,
    pub node: &'a Node,
}

/// One accumulate on its way through its target, block by block.
pub(crate) struct Accumulator<'a> {
    memory: TargetMemory<'a>,
    accumulate: Accumulate,
    /// The lock of the last block, which the next one is likely to need.
    last: Option<Guard<'a>>,
    _whole: Vec<Guard<'a>>,
}

impl<'a> TargetMemory<'a> {
    /// Runs `atomic` on the word at `offset`, and returns what that held.
    ///
    /// # Safety
    /// The region must be valid, and have the word.
    #[inline(always)]
    pub unsafe fn atomic(self, offset: usize, atomic: Atomic) -> Result<u64> {
        // SAFETY: the caller vouches for the word.
        if let Some(before) = unsafe { self.try_atomic(offset, atomic) } {
            return Ok(before);
        }
        if self.access.is_for_words() {
            return Err(misaligned());
        }
        let _guard = self.locks.of(self.address.wrapping_add(offset)).take(self.node)?;
        // SAFETY: the caller vouches for the word, and its lock is held.
        Ok(unsafe { atomic.on_locked(self.bytes.ptr().wrapping_add(offset)) })
    }

    /// The same, unless its lock is taken, or the processor's atomics must do it and cannot.
    ///
    /// # Safety
    /// The region must be valid, and have the word.
    #[inline(always)]
    pub unsafe fn try_atomic(self, offset: usize, atomic: Atomic) -> Option<u64> {
        let bytes = Raw::new(self.bytes.ptr().wrapping_add(offset), 8);
        if self.access.is_for_words() {
            // SAFETY: the caller vouches for the word, which peers reach only by atomics and copies.
            return atomic.on_atomic(unsafe { word(bytes) }?);
        }
        let _guard = self.locks.of(self.address.wrapping_add(offset)).try_take(self.node)?;
        // SAFETY: the caller vouches for the word, and its lock is held.
        Some(unsafe { atomic.on_locked(bytes.ptr()) })
    }

    /// Adds to the count at `offset` after all earlier stores, atomically with accumulates on it.
    ///
    /// # Safety
    /// The region must be valid, and have the count as an aligned word.
    #[inline]
    pub unsafe fn count(self, offset: usize, amount: u64) -> Result<()> {
        let (count, order) = (self.bytes.ptr().wrapping_add(offset), self.order);
        let _guard = self.locks.of(self.address.wrapping_add(offset)).take(self.node)?;
        // The owner reads with no lock. Under it, the fence also covers the puts of earlier counts.
        fence(Release);
        // SAFETY: the caller vouches for the word, and its lock is held.
        unsafe { order.convert(order.convert(u64::load(count)).wrapping_add(amount)).store(count) };
        Ok(())
    }

    /// Begins an accumulate whose elements all lie in `span`.
    #[inline(always)]
    pub fn begin(self, accumulate: Accumulate, span: Range<usize>) -> Result<Accumulator<'a>> {
        let addresses = self.address + span.start..self.address + span.end;
        let _whole = match accumulate.atomicity {
            Atomicity::Whole => self.locks.take_all(addresses, self.node)?,
            Atomicity::None | Atomicity::Element => Vec::new(),
        };
        Ok(Accumulator { memory: self, accumulate, last: None, _whole })
    }
}

#[cold]
fn misshapen() -> crate::Error {
    error!(Argument, "the target's layout does not consist of the elements of its accumulate")
}

impl Accumulator<'_> {
    /// Updates `runs` of evenly spaced blocks, in order.
    ///
    /// # Safety
    /// The region must be valid, and so must `operand` and `result`, with lengths that suit `runs`.
    #[inline(always)]
    pub unsafe fn runs(
        &mut self,
        runs: impl Iterator<Item = Strided>,
        operand: Raw,
        result: Raw,
    ) -> Result<()> {
        let (accumulate, region, mut done) = (self.accumulate, self.memory.bytes, 0);
        let is_copy = accumulate.usage() != Usage::Atomic && !accumulate.is_padded();
        for run in runs {
            let span = run.span(accumulate.reach(run.len));
            if span.is_none_or(|it| it.end > region.len()) || accumulate.floor(run.len) != run.len {
                return Err(misshapen());
            }
            let operand = share(operand, done, accumulate.operand_len(run.size()));
            let result = share(result, done, run.size());
            // SAFETY: the run lies in the region, and the caller vouches for that and the shares.
            unsafe {
                match run.count {
                    1 if is_copy => {
                        let target = region.slice(run.offset, run.len);
                        result.copy_from(target.take(result.len()));
                        target.copy_from(operand);
                        Ok(())
                    }
                    1 => self.block(run.offset, run.len, operand, result),
                    _ => self.blocks(run, operand, result),
                }
            }?;
            done += run.size();
        }
        Ok(())
    }

    /// # Safety
    /// `blocks` must be whole elements within the region, which must be valid. So must `operand` and
    /// `result`, with lengths that suit `blocks`.
    #[inline(never)]
    unsafe fn blocks(&mut self, mut blocks: Strided, operand: Raw, result: Raw) -> Result<()> {
        let (accumulate, len, mut done) = (self.accumulate, blocks.len, 0);
        while blocks.count > 0 {
            let count = self.leading(blocks);
            let operand = share(operand, done, accumulate.operand_len(count * len));
            let result = share(result, done, count * len);
            // SAFETY: the blocks lie in the region, and the caller vouches for it and the shares.
            unsafe {
                if count == 1 {
                    self.block(blocks.offset, len, operand, result)?;
                } else {
                    self.lock(blocks.offset)?;
                    let start = self.memory.bytes.ptr();
                    accumulate.on_strided(start, Strided { count, ..blocks }, operand, result);
                }
            }
            (blocks, done) = (blocks.skip(count), done + count * len);
        }
        Ok(())
    }

    /// How many of the first blocks can be updated together: short ones that do not overlap, and
    /// that share a lock if they need one.
    #[inline]
    fn leading(&self, Strided { offset, stride, len, count }: Strided) -> usize {
        let step = stride.unsigned_abs();
        if count == 1 || len > STRIDED_MAX || step < len || self.accumulate.is_padded() {
            return 1;
        }
        if self.accumulate.atomicity != Atomicity::Element {
            return count;
        }
        let before = self.memory.address.wrapping_add(offset) % STRIPE;
        match STRIPE.checked_sub(before + len).filter(|_| !self.memory.access.is_for_words()) {
            Some(after) => count.min(1 + if stride > 0 { after } else { before } / step),
            None => 1,
        }
    }

    /// Takes the lock of the element at `offset`, if that needs one.
    #[inline(always)]
    fn lock(&mut self, offset: usize) -> Result<()> {
        let TargetMemory { address, locks, node, .. } = self.memory;
        let lock = locks.of(address.wrapping_add(offset));
        if self.accumulate.atomicity == Atomicity::Element
            && !self.last.as_ref().is_some_and(|last| last.holds(lock))
        {
            self.last = None; // before waiting for another
            self.last = Some(lock.take(node)?);
        }
        Ok(())
    }

    /// Updates the adjacent elements at `offset` that pack to `len` bytes.
    ///
    /// # Safety
    /// The region must be valid, and so must `operand` and `result`, with lengths that suit `len`.
    #[inline(always)]
    pub unsafe fn block(
        &mut self,
        offset: usize,
        len: usize,
        operand: Raw,
        result: Raw,
    ) -> Result<()> {
        // SAFETY: the caller keeps the region, `operand` and `result` valid, with lengths that suit
        // `len`.
        unsafe {
            match self.step_at(offset, len) == len {
                true => self.step(offset, len, operand, result),
                false => self.steps(offset, len, operand, result),
            }
        }
    }

    #[inline(always)]
    fn is_by_word(&self) -> bool {
        self.accumulate.atomicity == Atomicity::Element && self.memory.access.is_for_words()
    }

    /// How many of the `len` packed bytes at `offset` can be updated at once.
    #[inline(always)]
    fn step_at(&self, offset: usize, len: usize) -> usize {
        let (accumulate, unit) = (self.accumulate, self.accumulate.unit());
        if self.is_by_word() || accumulate.is_padded() {
            unit
        } else if accumulate.atomicity == Atomicity::Element {
            let in_stripe = STRIPE - self.memory.address.wrapping_add(offset) % STRIPE;
            accumulate.floor(in_stripe + unit - 1).min(len)
        } else {
            len
        }
    }

    /// # Safety
    /// The region must be valid, and so must `operand` and `result`, with lengths that suit `len`.
    #[inline(always)]
    unsafe fn step(&mut self, offset: usize, len: usize, operand: Raw, result: Raw) -> Result<()> {
        let target = self.memory.bytes.slice(offset, self.accumulate.reach(len));
        // SAFETY: the target is a slice of the region. The caller keeps that, `operand` and
        // `result` valid, with lengths that suit `len`.
        unsafe {
            if self.is_by_word() {
                return self.accumulate.on_word(target, operand, result);
            }
            self.lock(offset)?;
            self.accumulate.on_block(target, operand, result);
        }
        Ok(())
    }

    /// # Safety
    /// The region must be valid, and so must `operand` and `result`, with lengths that suit `len`.
    #[inline(never)]
    unsafe fn steps(&mut self, offset: usize, len: usize, operand: Raw, result: Raw) -> Result<()> {
        let mut done = 0;
        while done < len {
            let step = self.step_at(offset + done, len - done);
            let operand = share(operand, done, self.accumulate.operand_len(step));
            // SAFETY: the caller keeps the region, `operand` and `result` valid, and the shares
            // suit the step.
            unsafe { self.step(offset + done, step, operand, share(result, done, step)) }?;
            done += step;
        }
        Ok(())
    }
}
