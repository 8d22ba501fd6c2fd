//! What this crate refuses, and why.

use crate::{Element, Isa, Op};

/// A reduction that cannot be made or applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A bitwise or logical operation was asked of floats.
    #[error("{op} is not defined on {element}: use an integer type, or Sum, Prod, Min or Max")]
    Undefined {
        /// The float type.
        element: Element,
        /// The operation, which needs integers.
        op: Op,
    },
    /// The processor lacks the instructions asked for.
    #[error("this processor cannot run {0} kernels: `Kernel::new` picks one that it can")]
    Unavailable(Isa),
    /// Slices hold another type than the kernel's.
    #[error("a kernel for {kernel} was given {given} values: make it with their element")]
    WrongElement {
        /// What the kernel combines.
        kernel: Element,
        /// What the slices hold.
        given: Element,
    },
    /// Slices differ in length.
    #[error("cannot reduce {operand} values into {out}: give slices of one length")]
    Length {
        /// The number of values in an operand.
        operand: usize,
        /// The number of values in the result.
        out: usize,
    },
    /// A number names no element.
    #[error("no element type has the number {0}: check that all ranks run one version of farside")]
    UnknownElement(u8),
    /// A number names no operation.
    #[error("no reduction has the number {0}: check that all ranks run one version of farside")]
    UnknownOp(u8),
}
