//! Accumulates, which update exposed memory atomically: what they do, and what they promise.
//!
//! | File | Its job |
//! |---|---|
//! | `atomic` | Accumulates of one 8-byte word, which need no kernel. |
//! | `target` | Running one on memory that loads and stores reach, at an origin or at the owner. |
//! | `apply` | What it does to its elements, once it has them to itself. |
//! | `listed` | Many short ones, at any offsets, as one operation. |
//! | `operand` | The origin's values, as the target needs them. |
//! | `wire` | An accumulate as frames, for origins that do not map the region. |

pub(crate) mod apply;
mod atomic;
pub(crate) mod listed;
pub(crate) mod operand;
pub(crate) mod target;
pub(crate) mod wire;

pub(crate) use atomic::Atomic;

use crate::memory::cursor::{Cursor, Strided};
use crate::protocol::rma::key::Usage;
use crate::{Access, ByteOrder, Result, error};
use farside_datatype::{Element, Kernel, Op};

/// The size of the largest element.
pub(crate) const ELEMENT_MAX: usize = 32;

/// What an accumulate does to each element `x` of its target, given the operand `y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// `x = x op y`.
    Combine(Op),
    /// `x = y`.
    Replace,
    /// Nothing. There is no operand: it only fetches.
    Keep,
    /// `x = y`, if `x` has the same bits as a second operand, which follows the first. It works on
    /// one element at a time.
    #[doc(hidden)]
    CompareSwap,
}

impl From<Op> for Action {
    #[inline]
    fn from(op: Op) -> Self {
        Self::Combine(op)
    }
}

/// What other accumulates may see of one that is under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Atomicity {
    /// Anything. Updates of the same element at the same time leave it unspecified, as puts do.
    None,
    /// Each element changes at once. This is MPI's promise.
    #[default]
    Element,
    /// All its elements change at once.
    Whole,
}

/// How one rank's accumulates of one region follow each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ordering {
    /// In any order, until a flush.
    None,
    /// In the order in which they were started. This is MPI's accumulate ordering.
    #[default]
    Program,
}

/// How far an operation must have got to count as complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// Its source may be reused, and what it fetches may be read.
    Local,
    /// It has also taken effect in the owner's memory.
    Remote,
}

/// An [`Action`] on one type of element, with its guarantees.
///
/// The padding of a pair such as `MPI_DOUBLE_INT` is a gap, as it is in a
/// [`Layout`](farside_datatype::Layout): operands and results are packed without it, and it stays as
/// it is in the target.
#[derive(Clone, Copy, Debug)]
pub struct Accumulate {
    pub(crate) element: Element,
    pub(crate) action: Action,
    pub(crate) atomicity: Atomicity,
    pub(crate) ordering: Ordering,
    /// Whether the region, the operand and the result have the other byte order.
    swapped: bool,
}

impl Accumulate {
    pub(crate) const PUT: Self = Self::plain(Element::U8, Action::Replace).unguarded();
    pub(crate) const GET: Self = Self::plain(Element::U8, Action::Keep).unguarded();
    /// The wrapping sum of 64-bit integers.
    pub const ADD_WORD: Self = Self::plain(Element::U64, Action::Combine(Op::Sum));
    /// The compare-and-swap of a 64-bit integer.
    pub const SWAP_WORD: Self = Self::plain(Element::U64, Action::CompareSwap);

    #[inline(always)]
    pub(super) const fn plain(element: Element, action: Action) -> Self {
        let (atomicity, ordering) = (Atomicity::Element, Ordering::Program);
        Self { element, action, atomicity, ordering, swapped: false }
    }

    const fn unguarded(self) -> Self {
        self.atomicity(Atomicity::None).ordering(Ordering::None)
    }

    /// An accumulate with MPI's guarantees. Fails if the action is not defined on the element.
    #[inline(always)]
    pub fn new(element: Element, action: impl Into<Action>) -> Result<Self> {
        let action = action.into();
        if let Action::Combine(op) = action
            && Atomic::new(element, action, |_| 0).is_none()
        {
            Kernel::shared(element, op)?;
        }
        Ok(Self::plain(element, action))
    }

    /// The same accumulate with another atomicity.
    #[inline]
    pub const fn atomicity(self, atomicity: Atomicity) -> Self {
        Self { atomicity, ..self }
    }

    /// The same accumulate with another ordering.
    #[inline]
    pub const fn ordering(self, ordering: Ordering) -> Self {
        Self { ordering, ..self }
    }

    /// The packed bytes of one element.
    #[inline(always)]
    pub const fn unit(&self) -> usize {
        self.element.packed_size()
    }

    /// Whether the element has padding, which is neither sent nor touched.
    #[inline(always)]
    pub(crate) const fn is_padded(&self) -> bool {
        self.unit() < self.element.size()
    }

    /// Of a padded pair, the length of its value and the offset of its 4-byte index.
    #[inline]
    pub(crate) const fn pair(&self) -> (usize, usize) {
        (self.unit() - 4, self.element.index_offset())
    }

    /// How much memory a block of `len` packed bytes covers. With padding, it has just one element.
    #[inline(always)]
    pub(crate) const fn reach(&self, len: usize) -> usize {
        if self.is_padded() { self.pair().1 + 4 } else { len }
    }

    /// The bytes of the whole elements among `len` packed bytes.
    #[inline(always)]
    pub(crate) const fn floor(&self, len: usize) -> usize {
        if self.is_padded() { len - len % self.unit() } else { len & !(self.element.size() - 1) }
    }

    /// The bytes of operand that `len` packed bytes of target take.
    #[inline(always)]
    pub(crate) const fn operand_len(&self, len: usize) -> usize {
        match self.action {
            Action::Keep => 0,
            Action::CompareSwap => len.saturating_mul(2),
            Action::Combine(_) | Action::Replace => len,
        }
    }

    #[inline]
    pub(crate) const fn is_on_words(&self) -> bool {
        matches!(self.element, Element::I64 | Element::U64)
    }

    /// Whether it is an atomic on a word when it has one element, and so takes no lock.
    #[inline]
    pub fn is_word_atomic(&self) -> bool {
        self.as_atomic(|_| 0).is_some()
    }

    /// The same operation on one element, if that is a word and needs no kernel. `operand` gives
    /// the bits of the first operand, or the second.
    #[inline(always)]
    pub(crate) fn as_atomic(&self, operand: impl Fn(usize) -> u64) -> Option<Atomic> {
        let computes = matches!(self.action, Action::Combine(_));
        if self.swapped && computes {
            None
        } else {
            Atomic::new(self.element, self.action, operand)
        }
    }

    /// The next blocks of whole elements, cut to `most` bytes, which hold at least one. Pairs
    /// without their padding come one at a time.
    #[inline(always)]
    pub(crate) fn next_blocks(&self, cursor: &mut Cursor<'_>, most: usize) -> Option<Strided> {
        if !self.is_padded() {
            return cursor.strided(self.floor(most));
        }
        let unit = self.unit();
        let (at, mut len) = cursor.bytes(unit)?;
        while len < unit {
            len += cursor.bytes(unit - len)?.1;
        }
        Some(Strided::single((at, len)))
    }

    /// The right that it needs. Without atomicity, a replace is a put and a fetch is a get.
    #[inline]
    pub(crate) const fn usage(&self) -> Usage {
        match (self.atomicity, self.action) {
            (Atomicity::None, Action::Replace) => Usage::Put,
            (Atomicity::None, Action::Keep) => Usage::Get,
            _ => Usage::Atomic,
        }
    }

    /// Whether it promises no more than a put or a get, which a NIC can do alone.
    #[inline(always)]
    pub(crate) fn is_copy(&self) -> bool {
        self.ordering == Ordering::None && self.usage() != Usage::Atomic && !self.is_padded()
    }

    /// The same accumulate, for a region with that byte order.
    #[inline]
    pub(crate) fn in_order(self, order: ByteOrder) -> Self {
        Self { swapped: order.is_foreign(), ..self }
    }

    /// The same accumulate, as a region with `access` runs it.
    #[inline]
    pub(crate) fn suited_to(self, access: Access) -> Result<Self> {
        match (access, self.action) {
            (Access::Read, Action::Keep) => Ok(self.atomicity(Atomicity::None)),
            (Access::Read | Access::Write, _) => Ok(self),
            _ if self.is_on_words() && self.atomicity != Atomicity::Whole => {
                Ok(self.atomicity(Atomicity::Element))
            }
            _ => Err(self.unsuited_to(access)),
        }
    }

    #[cold]
    pub(crate) fn unsuited_to(self, access: Access) -> crate::Error {
        let what = match self.is_on_words() {
            true => "atomicity of a whole operation".into(),
            false => format!("an atomic on {}", self.element),
        };
        error!(
            Access,
            "a region with Access::{access:?} has atomics on single 8-byte integers only, and \
             {what} needs Access::Write"
        )
    }
}
