//! The commonest accumulates: those of one 8-byte word, which need no kernel.

use super::Action;
use crate::sync::atomic::{AtomicU64, Ordering::SeqCst};
use farside_datatype::{Element, Op, racing::Chunk};

/// An accumulate of one word, with its operands.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Atomic {
    Add(u64),
    AddFloat(f64),
    Replace(u64),
    Keep,
    CompareSwap { new: u64, expected: u64 },
}

impl Atomic {
    /// What `action` does to an `element`, if that is one of these. `operand` gives the bits of the
    /// first operand, or the second.
    #[inline(always)]
    pub fn new(element: Element, action: Action, operand: impl Fn(usize) -> u64) -> Option<Self> {
        use Element::{F64, I64, U64};
        Some(match (element, action) {
            (I64 | U64, Action::Combine(Op::Sum)) => Self::Add(operand(0)),
            (F64, Action::Combine(Op::Sum)) => Self::AddFloat(f64::from_bits(operand(0))),
            (I64 | U64 | F64, Action::Replace) => Self::Replace(operand(0)),
            (I64 | U64 | F64, Action::Keep) => Self::Keep,
            (I64 | U64, Action::CompareSwap) => {
                Self::CompareSwap { new: operand(0), expected: operand(1) }
            }
            _ => return None,
        })
    }

    /// The reverse of [`Atomic::new`].
    #[inline(always)]
    pub fn parts(self) -> (Element, Action, [u64; 2]) {
        match self {
            Self::Add(amount) => (Element::U64, Action::Combine(Op::Sum), [amount, 0]),
            Self::AddFloat(it) => (Element::F64, Action::Combine(Op::Sum), [it.to_bits(), 0]),
            Self::Replace(new) => (Element::U64, Action::Replace, [new, 0]),
            Self::Keep => (Element::U64, Action::Keep, [0; 2]),
            Self::CompareSwap { new, expected } => {
                (Element::U64, Action::CompareSwap, [new, expected])
            }
        }
    }

    /// Runs it on a word that is locked, and returns what that held.
    ///
    /// # Safety
    /// The 8 bytes at `word` must be valid for reads and writes. A put may race with this.
    #[inline(always)]
    pub unsafe fn on_locked(self, word: *mut u8) -> u64 {
        // SAFETY: the caller vouches for reads of the word.
        let before = unsafe { u64::load(word) };
        let after = match self {
            Self::Add(amount) => before.wrapping_add(amount),
            Self::AddFloat(amount) => {
                farside_datatype::add_floats(f64::from_bits(before), amount).to_bits()
            }
            Self::Replace(new) => new,
            Self::CompareSwap { new, expected } if before == expected => new,
            Self::Keep | Self::CompareSwap { .. } => return before,
        };
        // SAFETY: the caller vouches for writes of the word.
        unsafe { after.store(word) };
        before
    }

    /// Runs it as one of the processor's atomics, if it is on integers.
    #[inline(always)]
    pub fn on_atomic(self, word: &AtomicU64) -> Option<u64> {
        Some(match self {
            Self::Add(amount) => word.fetch_add(amount, SeqCst),
            Self::AddFloat(_) => return None,
            Self::Replace(new) => word.swap(new, SeqCst),
            Self::Keep => word.load(SeqCst),
            Self::CompareSwap { new, expected } => {
                word.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
            }
        })
    }
}
