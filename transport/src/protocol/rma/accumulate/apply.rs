//! What an accumulate does to its elements, once it has them to itself.
//!
//! Operands and results are packed, and in the region's byte order. An empty result is not wanted.
//! A put may race with an accumulate. The region is reached only by racing copies and by kernels,
//! which are called indirectly and take any bytes, so that leaves unspecified bytes and nothing worse.

use super::{Accumulate, Action, ELEMENT_MAX};
use crate::memory::cursor::Strided;
use crate::memory::word::{misaligned, word};
use crate::{Raw, Result};
use farside_datatype::racing::Chunk;
use farside_datatype::{Kernel, Op, copy_strided};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::SeqCst;

/// The longest blocks that are worth packing, so that one call of a kernel takes many.
pub(super) const STRIDED_MAX: usize = 128;
/// The bytes of those that are packed at a time.
const PACKED_MAX: usize = 2048;

/// A part of an operand or a result, which may be absent.
#[inline(always)]
pub(crate) fn share(all: Raw, offset: usize, len: usize) -> Raw {
    all.get(offset, len).unwrap_or(Raw::EMPTY)
}

impl Accumulate {
    /// Updates adjacent elements.
    ///
    /// # Safety
    /// All three must be valid, with lengths that suit the accumulate.
    #[inline(always)]
    pub(super) unsafe fn on_block(self, target: Raw, operand: Raw, result: Raw) {
        // SAFETY: the caller keeps the target, the operand and the result valid, with lengths that
        // suit the accumulate. An atomic is only run on exactly one word.
        unsafe {
            if target.len() == 8
                && let Some(atomic) = self.as_atomic(|index| load(operand, index))
            {
                store(result, atomic.on_locked(target.ptr()));
            } else if self.is_padded() {
                self.on_pair(target, operand, result);
            } else {
                if !result.is_empty() {
                    result.copy_from(target);
                }
                self.change(target, operand);
            }
        }
    }

    /// Updates `blocks` of the memory at `base`, which do not overlap and have no padding.
    ///
    /// # Safety
    /// The blocks must be valid, and so must `operand` and `result`, with lengths that suit them.
    #[inline(never)]
    pub(super) unsafe fn on_strided(self, base: *mut u8, all: Strided, operand: Raw, result: Raw) {
        let Strided { stride, len, .. } = all;
        // SAFETY: the caller vouches for the blocks, and each packed side is cut to their size.
        let pack = |it: Strided, packed: Raw| unsafe {
            let (first, packed) = (base.wrapping_add(it.offset), packed.slice(0, it.size()));
            copy_strided::<true>(first, stride, packed.ptr(), len, it.count);
        };
        // SAFETY: the caller vouches for the blocks, and each packed side is cut to their size.
        let unpack = |it: Strided, packed: Raw| unsafe {
            let (first, packed) = (base.wrapping_add(it.offset), packed.slice(0, it.size()));
            copy_strided::<false>(first, stride, packed.ptr(), len, it.count);
        };
        if !result.is_empty() {
            pack(all, result);
        }
        match self.action {
            Action::Keep => {}
            Action::Replace => unpack(all, operand),
            Action::Combine(_) | Action::CompareSwap => {
                let (mut room, each) =
                    (MaybeUninit::<[u8; PACKED_MAX]>::uninit(), PACKED_MAX / len);
                for first in (0..all.count).step_by(each) {
                    let some = Strided { count: each.min(all.count - first), ..all.skip(first) };
                    let packed = Raw::new(room.as_mut_ptr().cast(), some.size());
                    let operand = operand.slice(first * len, self.operand_len(some.size()));
                    pack(some, packed);
                    // SAFETY: packing has filled that much of the room, and the operand is as long.
                    unsafe { self.change(packed, operand) };
                    unpack(some, packed);
                }
            }
        }
    }

    #[inline]
    fn kernel(self, op: Op) -> &'static Kernel {
        Kernel::shared(self.element, op).expect("an accumulate's action is defined")
    }

    /// # Safety
    /// Both must be valid, and hold whole elements with their padding.
    #[inline(always)]
    unsafe fn change(self, target: Raw, operand: Raw) {
        let len = target.len();
        // SAFETY: the caller keeps the target and the operand valid, and the operand is cut to the
        // target's length. Copies and kernels take any bytes, so a racing put only mixes them.
        unsafe {
            match self.action {
                Action::Combine(op) if self.swapped => self.change_swapped(op, target, operand),
                Action::Combine(op) => {
                    let operand = operand.slice(0, len);
                    self.kernel(op).apply(target.ptr(), operand.ptr(), target.ptr(), len);
                }
                Action::Replace => target.copy_from(operand),
                Action::CompareSwap if same_bits(target, operand.skip(len)) => {
                    target.copy_from(operand.take(len));
                }
                Action::Keep | Action::CompareSwap => {}
            }
        }
    }

    /// Works on copies in this machine's byte order.
    ///
    /// # Safety
    /// Both must be valid, and hold whole elements with their padding.
    #[inline(never)]
    unsafe fn change_swapped(self, op: Op, target: Raw, operand: Raw) {
        const STEP: usize = 16 * ELEMENT_MAX;
        let (mut left, mut right) = ([0; STEP], [0; STEP]);
        for at in (0..target.len()).step_by(STEP) {
            let target = target.skip(at).take(STEP);
            let (left, right) = (&mut left[..target.len()], &mut right[..target.len()]);
            // SAFETY: the caller keeps the target and the operand valid, and the copies are on this
            // stack.
            unsafe {
                for (copy, from) in [(&mut *left, target), (right, operand.slice(at, target.len()))]
                {
                    Raw::of_mut(copy).copy_from(from);
                    self.element.swap_bytes(copy);
                }
                let total = left.as_mut_ptr();
                self.kernel(op).apply(total, right.as_ptr(), total, target.len());
                self.element.swap_bytes(left);
                target.copy_from(Raw::of(left));
            }
        }
    }

    /// Works on a copy that has its padding, and leaves the target's alone.
    ///
    /// # Safety
    /// All three must be valid, and hold one pair.
    #[inline(never)]
    unsafe fn on_pair(self, target: Raw, operand: Raw, result: Raw) {
        let (size, unit, (value, index)) = (self.element.size(), self.unit(), self.pair());
        let mut room = [0; 3 * ELEMENT_MAX];
        let room = Raw::of_mut(&mut room);
        let (copy, operands) = (room.take(size), room.slice(size, self.operand_len(size)));
        // SAFETY: each side is one of the caller's three, or a part of the room on this stack.
        let carry = |to: Raw, to_index: usize, from: Raw, from_index: usize| unsafe {
            to.copy_from(from.take(value));
            to.skip(to_index).copy_from(from.slice(from_index, 4));
        };
        carry(copy, index, target, index);
        for at in 0..self.operand_len(1) {
            carry(operands.skip(at * size), index, operand.skip(at * unit), value);
        }
        if !result.is_empty() {
            carry(result, value, copy, index);
        }
        if self.action != Action::Keep {
            // SAFETY: both lie in the room.
            unsafe { self.change(copy, operands) };
            carry(target, index, copy, index);
        }
    }

    /// Updates one word by the processor's own atomics, on a region that has no others.
    ///
    /// # Safety
    /// All three must be valid, with lengths that suit one word.
    #[inline]
    pub(super) unsafe fn on_word(self, target: Raw, operand: Raw, result: Raw) -> Result<()> {
        // SAFETY: the caller keeps the target, the operand and the result valid, with lengths that
        // suit one word. `word` checks the target's alignment.
        unsafe {
            let word = word(target).ok_or_else(misaligned)?;
            let atomic = self.as_atomic(|index| load(operand, index));
            let before = atomic.and_then(|atomic| atomic.on_atomic(word)).unwrap_or_else(|| {
                let changed = |before| self.word_after(before, operand);
                word.fetch_update(SeqCst, SeqCst, changed).unwrap_or_else(|same| same)
            });
            store(result, before);
        }
        Ok(())
    }

    /// What a word that holds `before` must hold afterwards, if that is anything else.
    ///
    /// # Safety
    /// `operand` must be valid for reads, and suit one word.
    #[inline]
    pub(crate) unsafe fn word_after(self, before: u64, operand: Raw) -> Option<u64> {
        let mut after = before;
        // SAFETY: the caller vouches for the operand, and the word is on this stack.
        unsafe {
            self.on_block(Raw::of_mut(bytemuck::bytes_of_mut(&mut after)), operand, Raw::EMPTY)
        };
        (after != before).then_some(after)
    }
}

/// The 8-byte word of that `index`.
///
/// # Safety
/// `words` must be valid for reads.
#[inline(always)]
pub(crate) unsafe fn load(words: Raw, index: usize) -> u64 {
    // SAFETY: the caller vouches for the bytes, and slicing checks that they have the word.
    unsafe { u64::load(words.slice(8 * index, 8).ptr()) }
}

/// Stores `word`, unless there are no bytes.
///
/// # Safety
/// `bytes` must be valid for writes.
#[inline(always)]
pub(crate) unsafe fn store(bytes: Raw, word: u64) {
    if !bytes.is_empty() {
        // SAFETY: the caller vouches for the bytes, and slicing checks that they have room.
        unsafe { word.store(bytes.slice(0, 8).ptr()) };
    }
}

/// # Safety
/// Both must be valid for reads, and one element long.
#[inline(always)]
unsafe fn same_bits(one: Raw, other: Raw) -> bool {
    let [mut left, mut right] = [[0u64; ELEMENT_MAX / 8]; 2];
    // SAFETY: the caller keeps both elements readable, and the copies are on this stack.
    unsafe {
        Raw::of_mut(bytemuck::bytes_of_mut(&mut left)).copy_from(one);
        Raw::of_mut(bytemuck::bytes_of_mut(&mut right)).copy_from(other);
    }
    left == right
}
