//! Atomic updates of exposed memory: what they do, and what they promise.
//!
//! | File | Its job |
//! |---|---|
//! | `change` | Updates of one word, which need no kernel. |
//! | `locks` | The locks that each rank keeps for its memory, striped by address. |
//! | `site` | Running an update on memory that loads and stores reach, at an origin or at the owner. |
//! | `operand` | The origin's values, as they are handed to a site. |
//! | `wire` | An update as frames, for origins that do not map the region. |

mod change;
pub(crate) mod operand;
pub(crate) mod site;
pub(crate) mod wire;

pub use change::Change;

use crate::protocol::rma::key::Usage;
use crate::{Access, ByteOrder, Result, error};
use farside_datatype::{Element, Kernel, Op};
use std::sync::OnceLock;

/// The size of the largest element.
pub(crate) const ELEMENT_MAX: usize = 32;

/// What an update does to each element `x` of its target, given the operand `y`.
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

/// What other updates may see of one that is under way.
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

/// How one rank's updates of one region follow each other.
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

/// An [`Action`] on one type of element, with its guarantees. Making one costs a table lookup.
///
/// The padding of a pair such as `MPI_DOUBLE_INT` is a gap, as it is in a
/// [`Layout`](farside_datatype::Layout): operands and results are packed without it, and it stays as
/// it is in the target.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    /// Present for [`Action::Combine`].
    kernel: Option<&'static Kernel>,
    pub(crate) element: Element,
    pub(crate) action: Action,
    pub(crate) atomicity: Atomicity,
    pub(crate) ordering: Ordering,
    /// Whether the element has padding, which is neither sent nor touched.
    pub(crate) tight: bool,
    /// Whether the region, the operand and the result have the other byte order.
    swapped: bool,
}

impl Update {
    pub(crate) const PUT: Self = Self::plain(Element::U8, Action::Replace).unguarded();
    pub(crate) const GET: Self = Self::plain(Element::U8, Action::Keep).unguarded();
    pub(crate) const ADD_WORD: Self = Self::plain(Element::U64, Action::Combine(Op::Sum));
    pub(crate) const SWAP_WORD: Self = Self::plain(Element::U64, Action::CompareSwap);

    /// Without a kernel, which a sum of one word does not need.
    const fn plain(element: Element, action: Action) -> Self {
        let (atomicity, ordering) = (Atomicity::Element, Ordering::Program);
        let tight = element.packed_size() < element.size();
        Self { kernel: None, element, action, atomicity, ordering, tight, swapped: false }
    }

    const fn unguarded(self) -> Self {
        self.atomicity(Atomicity::None).ordering(Ordering::None)
    }

    /// An update with MPI's guarantees. Fails if the action is not defined on the element.
    #[inline]
    pub fn new(element: Element, action: impl Into<Action>) -> Result<Self> {
        let action = action.into();
        let kernel = match action {
            Action::Combine(op) => Some(kernel(element, op)?),
            Action::Replace | Action::Keep | Action::CompareSwap => None,
        };
        Ok(Self { kernel, ..Self::plain(element, action) })
    }

    /// The same update with another atomicity.
    #[inline]
    pub const fn atomicity(self, atomicity: Atomicity) -> Self {
        Self { atomicity, ..self }
    }

    /// The same update with another ordering.
    #[inline]
    pub const fn ordering(self, ordering: Ordering) -> Self {
        Self { ordering, ..self }
    }

    /// The packed bytes of one element.
    #[inline]
    pub const fn unit(&self) -> usize {
        self.element.packed_size()
    }

    /// Of a padded pair, the length of its value and the offset of its 4-byte index.
    #[inline]
    pub(crate) const fn pair(&self) -> (usize, usize) {
        (self.unit() - 4, self.element.index_offset())
    }

    /// How much memory a stretch of `len` packed bytes covers. A tight one has just one element.
    #[inline]
    pub(crate) const fn reach(&self, len: usize) -> usize {
        if self.tight { self.pair().1 + 4 } else { len }
    }

    /// The bytes of the whole elements among `len` packed bytes.
    #[inline]
    pub(crate) const fn floor(&self, len: usize) -> usize {
        if self.tight { len - len % self.unit() } else { len & !(self.element.size() - 1) }
    }

    /// The bytes of operand that `len` packed bytes of target take.
    #[inline]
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

    #[inline]
    pub(crate) const fn adds_words(&self) -> bool {
        self.is_on_words() && !self.swapped && matches!(self.action, Action::Combine(Op::Sum))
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
    #[inline]
    pub(crate) fn is_copy(&self) -> bool {
        self.ordering == Ordering::None && self.usage() != Usage::Atomic && !self.tight
    }

    /// The same update, for a region with that byte order.
    #[inline]
    pub(crate) fn in_order(self, order: ByteOrder) -> Self {
        Self { swapped: order.is_foreign(), ..self }
    }

    /// The same update, as a region with `access` runs it.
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
    fn unsuited_to(self, access: Access) -> crate::Error {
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

/// The kernel for `op` on `element`, which is selected once in a process.
#[inline]
fn kernel(element: Element, op: Op) -> Result<&'static Kernel> {
    static KERNELS: [[OnceLock<Kernel>; Op::ALL.len()]; Element::ALL.len()] =
        [const { [const { OnceLock::new() }; Op::ALL.len()] }; Element::ALL.len()];

    #[cold]
    fn select(slot: &OnceLock<Kernel>, element: Element, op: Op) -> Result<&Kernel> {
        let kernel = Kernel::new(element, op)?;
        Ok(slot.get_or_init(|| kernel))
    }

    let slot = &KERNELS[element as usize - 1][op as usize - 1];
    slot.get().map_or_else(|| select(slot, element, op), Ok)
}
