//! Running updates on a region that loads and stores reach.
//!
//! An origin that maps the region runs this code itself, and the owner runs it for the others. So
//! each update is written once, and is atomic in the same way for every origin.
//!
//! Operands and results are packed, and in the region's byte order. An empty result is not wanted.
//! A put may race with an update. The region is reached only by raw copies and by kernels, which
//! are called indirectly and take any bytes, so that leaves unspecified bytes and nothing worse.

use super::{Action, Atomicity, Change, ELEMENT_MAX, Update, kernel};
use crate::lane::shm::locks::{Guard, Locks, STRIPE};
use crate::lane::shm::node::Node;
use crate::memory::word::word;
use crate::{Access, ByteOrder, Raw, Result, error};
use farside_datatype::Op;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

/// A region, and what makes updates of it atomic.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub bytes: Raw,
    /// The region's address in its owner's process, or at least the low 32 bits.
    pub address: usize,
    pub access: Access,
    pub order: ByteOrder,
    /// The owner's.
    pub locks: &'a Locks,
    pub node: &'a Node,
}

/// One update on its way through a site, stretch by stretch.
pub(crate) struct Pass<'a> {
    site: Site<'a>,
    update: Update,
    /// The lock of the last stretch, which the next one is likely to need.
    last: Option<Guard<'a>>,
    _whole: Vec<Guard<'a>>,
}

impl<'a> Site<'a> {
    /// Updates the one element at `offset`.
    ///
    /// # Safety
    /// The region must be valid, and so must `operand` and `result`, with lengths that suit `update`.
    #[inline(always)]
    pub unsafe fn one(
        self,
        update: &Update,
        offset: usize,
        operand: Raw,
        result: Raw,
    ) -> Result<()> {
        let target = self.part(offset, update.reach(update.unit()))?;
        // SAFETY: the same contract, and the target is in the region.
        unsafe {
            if self.access.is_for_words() && update.atomicity != Atomicity::None {
                return update.on_word(target, operand, result);
            }
            let _guard = match update.atomicity {
                Atomicity::None => None,
                _ => Some(self.locks.of(self.address.wrapping_add(offset)).take(self.node)?),
            };
            update.on_stretch(target, operand, result);
        }
        Ok(())
    }

    /// Runs `change` on the word at `offset` as [`Site::one`] would, and returns what that held. It
    /// does nothing if the word is not aligned, or its lock is taken.
    ///
    /// # Safety
    /// The region must be valid, have the word, and be in this machine's byte order.
    #[inline(always)]
    pub unsafe fn change(self, offset: usize, change: Change) -> Option<u64> {
        // SAFETY: the same contract.
        let word = unsafe { word(Raw::new(self.bytes.ptr().wrapping_add(offset), 8)) }?;
        if self.access.is_for_words() {
            return change.on_atomic(word);
        }
        let _guard = self.locks.of(self.address.wrapping_add(offset)).try_take(self.node)?;
        // SAFETY: the same contract.
        Some(unsafe { change.on_locked(word.as_ptr()) })
    }

    /// Begins an update whose elements all lie in `span`.
    pub fn begin(self, update: Update, span: Range<usize>) -> Result<Pass<'a>> {
        let addresses = self.address + span.start..self.address + span.end;
        let _whole = match update.atomicity {
            Atomicity::Whole => self.locks.take_all(addresses, self.node)?,
            Atomicity::None | Atomicity::Element => Vec::new(),
        };
        Ok(Pass { site: self, update, last: None, _whole })
    }

    #[inline(always)]
    fn part(self, offset: usize, len: usize) -> Result<Raw> {
        self.bytes.get(offset, len).ok_or_else(misshapen)
    }
}

#[cold]
fn misshapen() -> crate::Error {
    error!(Argument, "the target's layout does not consist of the elements of its update")
}

/// A part of an operand or a result, which may be absent.
#[inline(always)]
pub(crate) fn share(all: Raw, offset: usize, len: usize) -> Raw {
    all.get(offset, len).unwrap_or(Raw::EMPTY)
}

impl Pass<'_> {
    /// Updates the adjacent elements at `offset` that pack to `len` bytes.
    ///
    /// # Safety
    /// As for [`Site::one`].
    #[inline]
    pub unsafe fn stretch(
        &mut self,
        (offset, len): (usize, usize),
        operand: Raw,
        result: Raw,
    ) -> Result<()> {
        let (site, update) = (self.site, &self.update);
        let target = site.part(offset, update.reach(len))?;
        if update.floor(len) != len {
            return Err(misshapen());
        }
        if update.atomicity != Atomicity::Element {
            // SAFETY: the same contract, and the target is in the region.
            unsafe { update.on_stretch(target, operand, result) };
            return Ok(());
        }
        let mut done = 0;
        while done < len {
            let address = site.address.wrapping_add(offset + done);
            let step = match site.access.is_for_words() || update.tight {
                true => update.unit(),
                false => {
                    update.floor(STRIPE - address % STRIPE + update.unit() - 1).min(len - done)
                }
            };
            let target = target.slice(done, update.reach(step));
            let operand = share(operand, done, update.operand_len(step));
            let result = share(result, done, step);
            done += step;
            if site.access.is_for_words() {
                // SAFETY: as above.
                unsafe { update.on_word(target, operand, result) }?;
                continue;
            }
            let lock = site.locks.of(address);
            if !self.last.as_ref().is_some_and(|last| last.holds(lock)) {
                self.last = None; // before waiting for another
                self.last = Some(lock.take(site.node)?);
            }
            // SAFETY: as above.
            unsafe { update.on_stretch(target, operand, result) };
        }
        Ok(())
    }
}

/// What an update does, once it has its target to itself. Each has the contract of [`Site::one`].
///
/// What is not inlined takes it by value, so that the rest can keep a constant one in registers.
impl Update {
    #[inline(always)]
    pub(crate) unsafe fn on_stretch(&self, target: Raw, operand: Raw, result: Raw) {
        // SAFETY: the same contract.
        unsafe {
            if self.adds_words() && target.len() == 8 {
                let before = load(target);
                store(target, before.wrapping_add(load(operand)));
                store(result, before);
            } else if self.tight {
                self.on_pair(target, operand, result);
            } else {
                if !result.is_empty() {
                    result.copy_from(target);
                }
                self.change(target, operand);
            }
        }
    }

    #[inline(always)]
    unsafe fn change(&self, target: Raw, operand: Raw) {
        let len = target.len();
        // SAFETY: the same contract. See the module's documentation for races.
        unsafe {
            match (self.kernel, self.action) {
                (_, Action::Combine(op)) if self.swapped => {
                    self.change_swapped(op, target, operand)
                }
                (Some(kernel), _) => {
                    kernel.apply(target.ptr(), operand.slice(0, len).ptr(), target.ptr(), len);
                }
                (None, Action::Replace) => target.copy_from(operand),
                (None, Action::CompareSwap) if same_bits(target, operand.skip(len)) => {
                    target.copy_from(operand.take(len));
                }
                (None, _) => {}
            }
        }
    }

    /// Works on copies in this machine's byte order.
    #[inline(never)]
    unsafe fn change_swapped(self, op: Op, target: Raw, operand: Raw) {
        const STEP: usize = 16 * ELEMENT_MAX;
        let kernel = kernel(self.element, op).expect("an update's action is defined");
        let (mut left, mut right) = ([0; STEP], [0; STEP]);
        for at in (0..target.len()).step_by(STEP) {
            let target = target.skip(at).take(STEP);
            let (left, right) = (&mut left[..target.len()], &mut right[..target.len()]);
            // SAFETY: the same contract, and the copies are ours.
            unsafe {
                for (copy, from) in [(&mut *left, target), (right, operand.slice(at, target.len()))]
                {
                    Raw::of_mut(copy).copy_from(from);
                    self.element.swap_bytes(copy);
                }
                let total = left.as_mut_ptr();
                kernel.apply(total, right.as_ptr(), total, target.len());
                self.element.swap_bytes(left);
                target.copy_from(Raw::of(left));
            }
        }
    }

    /// Works on a copy that has its padding, and leaves the target's alone.
    #[inline(never)]
    unsafe fn on_pair(self, target: Raw, operand: Raw, result: Raw) {
        let (size, unit, (value, index)) = (self.element.size(), self.unit(), self.pair());
        let mut room = [0; 3 * ELEMENT_MAX];
        let room = Raw::of_mut(&mut room);
        let (copy, operands) = (room.take(size), room.slice(size, self.operand_len(size)));
        // SAFETY: the same contract, and the room is ours.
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
            // SAFETY: both are ours.
            unsafe { self.change(copy, operands) };
            carry(target, index, copy, index);
        }
    }

    /// By the processor's own atomics, on a region that has no others.
    #[inline(always)]
    unsafe fn on_word(&self, target: Raw, operand: Raw, result: Raw) -> Result<()> {
        // SAFETY: the same contract.
        unsafe {
            let word = word(target).ok_or_else(crate::memory::word::misaligned)?;
            let before = match self.adds_words() {
                true => word.fetch_add(load(operand), SeqCst),
                false => {
                    let update = *self;
                    let changed = move |before| update.word_after(before, operand);
                    word.fetch_update(SeqCst, SeqCst, changed).unwrap_or_else(|same| same)
                }
            };
            store(result, before);
        }
        Ok(())
    }

    /// What a word that holds `before` must hold afterwards, if that is anything else.
    #[inline]
    pub(crate) unsafe fn word_after(self, before: u64, operand: Raw) -> Option<u64> {
        let mut after = before;
        // SAFETY: the same contract, and the word is ours.
        unsafe {
            self.on_stretch(Raw::of_mut(bytemuck::bytes_of_mut(&mut after)), operand, Raw::EMPTY)
        };
        (after != before).then_some(after)
    }
}

/// The first 8 bytes.
///
/// # Safety
/// They must be valid for reads.
#[inline(always)]
pub(crate) unsafe fn load(bytes: Raw) -> u64 {
    let mut word = 0;
    // SAFETY: the same contract.
    unsafe { Raw::of_mut(bytemuck::bytes_of_mut(&mut word)).copy_from(bytes.slice(0, 8)) };
    word
}

/// Stores `word`, unless there are no bytes.
///
/// # Safety
/// They must be valid for writes.
#[inline(always)]
pub(crate) unsafe fn store(bytes: Raw, word: u64) {
    if !bytes.is_empty() {
        // SAFETY: the same contract.
        unsafe { bytes.copy_from(Raw::of(bytemuck::bytes_of(&word))) };
    }
}

/// # Safety
/// Both must be valid for reads, and one element long.
#[inline(always)]
unsafe fn same_bits(one: Raw, other: Raw) -> bool {
    let [mut left, mut right] = [[0u64; ELEMENT_MAX / 8]; 2];
    // SAFETY: the same contract, and the copies are ours.
    unsafe {
        Raw::of_mut(bytemuck::bytes_of_mut(&mut left)).copy_from(one);
        Raw::of_mut(bytemuck::bytes_of_mut(&mut right)).copy_from(other);
    }
    left == right
}
