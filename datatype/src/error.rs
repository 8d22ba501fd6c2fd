//! What this crate refuses, and why.

use crate::{Element, Isa, Kernel, Layout, Op, wire};

/// A reduction or a layout that cannot be made or applied, or data that cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An operation was asked of an element that lacks it.
    #[error("{op} is not defined on {element}: use another type{}", alternatives(*.element))]
    Undefined {
        /// The element.
        element: Element,
        /// The operation.
        op: Op,
    },
    /// The processor lacks the instructions asked for.
    #[error("this processor cannot run {0} kernels: `Kernel::new` picks one that it can")]
    #[doc(hidden)]
    Unavailable(Isa),
    /// Slices hold another type than the kernel's.
    #[error("a kernel for {kernel} was given {given} values: make it with their element")]
    #[doc(hidden)]
    WrongElement {
        /// What the kernel combines.
        kernel: Element,
        /// What the slices hold.
        given: Element,
    },
    /// Slices differ in length.
    #[error("cannot reduce {operand} values into {out}: give slices of one length")]
    #[doc(hidden)]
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
    /// A layout's size, bounds or extent, or those of several instances, overflow an `isize`.
    #[error(
        "a layout's size or reach exceeds {} bytes: check its counts, strides and displacements",
        isize::MAX
    )]
    Overflow,
    /// A layout nests deeper than [`Layout::MAX_DEPTH`].
    #[error(
        "a layout nests more than {} levels deep: list its parts side by side in one structure",
        Layout::MAX_DEPTH
    )]
    TooDeep,
    /// An element's size and alignment do not go together.
    #[error(
        "an element of {size} bytes cannot be aligned to {align}: \
         give a power of two that divides its size"
    )]
    Alignment {
        /// The size, in bytes.
        size: usize,
        /// The alignment, in bytes.
        align: usize,
    },
    /// A subarray has no dimensions, or its description disagrees on how many.
    #[error(
        "a subarray has {sizes} sizes, {subsizes} subsizes and {starts} starts: \
         give one of each for every dimension, and at least one dimension"
    )]
    Dimensions {
        /// The number of sizes.
        sizes: usize,
        /// The number of subsizes.
        subsizes: usize,
        /// The number of starts.
        starts: usize,
    },
    /// A subarray reaches outside its array.
    #[error(
        "a subarray of {subsize} from {start} does not fit dimension {dimension}, of size {size}: \
         starts count from 0"
    )]
    Subarray {
        /// The index of the dimension.
        dimension: usize,
        /// The array's size in it.
        size: usize,
        /// The subarray's size in it.
        subsize: usize,
        /// The subarray's start in it.
        start: usize,
    },
    /// A [`Deal`](crate::Deal) has empty blocks, or names an owner that it lacks.
    #[error(
        "dimension {dimension} cannot be dealt out: \
         give a block of at least 1, and an owner below the number of owners"
    )]
    Deal {
        /// The index of the dimension.
        dimension: usize,
    },
    /// A layout reaches outside the slice that it was applied to.
    #[error(
        "a layout reaches bytes {start}..{end} of a slice of {len} bytes: \
         check the count and the displacements"
    )]
    OutOfBounds {
        /// The lowest displacement.
        start: isize,
        /// Just past the highest.
        end: isize,
        /// The slice's size, in bytes.
        len: usize,
    },
    /// A buffer is too short for the packed data.
    #[error(
        "the packed data take {needed} bytes, but their buffer has {len}: \
         give a longer buffer or a lower count"
    )]
    ShortBuffer {
        /// The packed size.
        needed: usize,
        /// The buffer's size.
        len: usize,
    },
    /// A range of packed bytes goes past their end.
    #[error(
        "{len} bytes from offset {offset} go past the end of {size} packed bytes: \
         give a shorter buffer or a higher count"
    )]
    PastEnd {
        /// Where the range starts.
        offset: usize,
        /// Its length.
        len: usize,
        /// The packed size.
        size: usize,
    },
    /// A layout does not say what its elements are.
    #[error(
        "the byte order of an element of {size} bytes is not known: \
         build the layout from number types"
    )]
    Opaque {
        /// The element's size.
        size: usize,
    },
    /// A range of packed bytes divides an element.
    #[error("packed byte {offset} lies inside an element: cut the data between elements")]
    InsideElement {
        /// Where the range begins or ends.
        offset: usize,
    },
    /// Bytes are not a serialized value of the kind asked for.
    #[error(
        "these bytes are not a serialized {name}, because {fault}: pass them as they were made"
    )]
    Malformed {
        /// The kind of value.
        name: &'static str,
        /// What is wrong.
        fault: &'static str,
    },
    /// Bytes are of a format that this version does not read.
    #[error(
        "this {name} is serialized in format {found}, and only format {known} is known: \
         use the version of farside that wrote it"
    )]
    Version {
        /// The kind of value.
        name: &'static str,
        /// The version of the bytes.
        found: u32,
        /// The version that is read.
        known: u32,
    },
    /// A serialized value of this kind would be longer than 256 MiB.
    #[error("a serialized {0} may take {max} bytes at most: divide it", max = wire::MAX_BYTES)]
    TooLong(&'static str),
    /// The packed form of a [`Record`](crate::Record) stands for no value.
    #[error("{value} is not a valid `{name}`: check that the sender sent this type")]
    Invalid {
        /// The type.
        name: &'static str,
        /// The number that it lacks.
        value: i64,
    },
    /// A number does not fit the type that is to hold it.
    #[error("the value {value} does not fit the {bits} bits that are to hold it: use a wider type")]
    TooWide {
        /// The number.
        value: i128,
        /// The width of the type.
        bits: usize,
    },
}

impl Error {
    /// The error for a `value` that a `T` cannot hold.
    pub fn too_wide<T>(value: impl Into<i128>) -> Self {
        Self::TooWide { value: value.into(), bits: 8 * size_of::<T>() }
    }
}

/// The end of the message for [`Error::Undefined`]: the operations that `element` has, if any.
fn alternatives(element: Element) -> String {
    let defined = Op::ALL.iter().filter(|&&op| Kernel::new(element, op).is_ok());
    let names = defined.map(Op::to_string).collect::<Vec<_>>().join(", ");
    if names.is_empty() { names } else { format!(", or one of {names}") }
}
