//! Helpers for a region's elements: their type label, their byte order, and ranges of them.

use bytemuck::Pod;
use farside_datatype::{Element, Scalar};
use farside_transport::{ByteOrder, Result, error};
use std::borrow::Cow;
use std::ops::{Bound, Range, RangeBounds};

/// An integer that can be a counter, or be waited on: `u64` or `i64`.
pub trait Word: Scalar + PartialOrd + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

impl sealed::Sealed for u64 {}
impl sealed::Sealed for i64 {}
impl Word for u64 {}
impl Word for i64 {}

/// The label by which ranks check that they agree on `T`: the element's number for a scalar, and
/// otherwise the size of the type.
pub(crate) fn label<T: Pod>() -> u32 {
    const { assert!(0 < size_of::<T>() && size_of::<T>() < 1 << 24, "an element has 1 byte to 16 MiB") };
    Element::of::<T>().map_or((size_of::<T>() as u32) << 8, |element| element as u32)
}

pub(crate) fn describe(label: u32) -> String {
    match Element::try_from(label as u8) {
        Ok(element) => element.to_string(),
        Err(_) => format!("a type of {} bytes", label >> 8),
    }
}

/// The element whose bytes must be swapped, if values of `T` are stored in `order`.
pub(crate) fn foreign<T: Pod>(order: ByteOrder) -> Option<Element> {
    order.is_foreign().then(Element::of::<T>).flatten()
}

/// Converts `values`, which were stored in `order`, to this machine's.
pub(crate) fn make_native<T: Pod>(values: &mut [T], order: ByteOrder) {
    if let Some(element) = foreign::<T>(order) {
        element.swap_bytes(bytemuck::cast_slice_mut(values));
    }
}

/// The bytes of `values` as they are stored in `order`.
pub(crate) fn stored<T: Pod>(values: &[T], order: ByteOrder) -> Cow<'_, [u8]> {
    let mut bytes = Cow::Borrowed(bytemuck::cast_slice(values));
    if let Some(element) = foreign::<T>(order) {
        element.swap_bytes(bytes.to_mut());
    }
    bytes
}

/// The byte offset of `count` elements at `index`, if they lie inside `len` elements.
#[inline]
pub(crate) fn offset<T>(index: usize, count: usize, len: usize) -> Result<usize> {
    #[cold]
    fn outside(index: usize, count: usize, len: usize) -> farside_transport::Error {
        error!(Range, "{count} elements at index {index} do not fit in a region of {len}")
    }
    if index <= len && count <= len - index {
        Ok(index * size_of::<T>())
    } else {
        Err(outside(index, count, len))
    }
}

/// Converts a range of elements to a range of bytes, if it lies inside `len` elements.
pub(crate) fn bytes_in<T>(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start > end || end > len {
        return Err(error!(Range, "elements {start} to {end} are not inside a region of {len}"));
    }
    Ok(start * size_of::<T>()..end * size_of::<T>())
}
