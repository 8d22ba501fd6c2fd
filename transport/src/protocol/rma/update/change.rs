//! The commonest updates: those of one 8-byte word, which need no kernel.

use super::Action;
use crate::sync::atomic::{AtomicU64, Ordering::SeqCst};
use farside_datatype::{Element, Op, racing::Chunk};

/// An update of one word in this machine's byte order, with its operands.
#[derive(Clone, Copy, Debug)]
pub struct Change(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Add(u64),
    AddFloat(f64),
    Replace(u64),
    Keep,
    CompareSwap { new: u64, expected: u64 },
}

impl Change {
    /// What `action` does to an `element`, if that is such an update. `operand` gives the bits of
    /// the first operand, or the second.
    #[inline(always)]
    pub fn new(element: Element, action: Action, operand: impl Fn(usize) -> u64) -> Option<Self> {
        use Element::{F64, I64, U64};
        Some(Self(match (element, action) {
            (I64 | U64, Action::Combine(Op::Sum)) => Kind::Add(operand(0)),
            (F64, Action::Combine(Op::Sum)) => Kind::AddFloat(f64::from_bits(operand(0))),
            (I64 | U64, Action::Replace) => Kind::Replace(operand(0)),
            (I64 | U64, Action::Keep) => Kind::Keep,
            (I64 | U64, Action::CompareSwap) => {
                Kind::CompareSwap { new: operand(0), expected: operand(1) }
            }
            _ => return None,
        }))
    }

    /// Runs it on a word that is locked, and returns what that held.
    ///
    /// # Safety
    /// The word must be valid for reads and writes. A put may race with this.
    #[inline(always)]
    pub(super) unsafe fn on_locked(self, word: *mut u64) -> u64 {
        // SAFETY: the caller vouches for reads of the word.
        let before = unsafe { u64::load(word.cast()) };
        let after = match self.0 {
            Kind::Add(amount) => before.wrapping_add(amount),
            Kind::AddFloat(amount) => {
                farside_datatype::add_floats(f64::from_bits(before), amount).to_bits()
            }
            Kind::Replace(new) => new,
            Kind::CompareSwap { new, expected } if before == expected => new,
            Kind::Keep | Kind::CompareSwap { .. } => return before,
        };
        // SAFETY: the caller vouches for writes of the word.
        unsafe { after.store(word.cast()) };
        before
    }

    /// Runs it as one of the processor's atomics, if it is on integers.
    #[inline(always)]
    pub(super) fn on_atomic(self, word: &AtomicU64) -> Option<u64> {
        Some(match self.0 {
            Kind::Add(amount) => word.fetch_add(amount, SeqCst),
            Kind::AddFloat(_) => return None,
            Kind::Replace(new) => word.swap(new, SeqCst),
            Kind::Keep => word.load(SeqCst),
            Kind::CompareSwap { new, expected } => {
                word.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
            }
        })
    }
}
