//! What both ends know of a region's elements, and ranges of them.

use bytemuck::Pod;
use farside_datatype::{Element, Scalar};
use farside_transport::{Result, error};

/// An integer that can be a counter, or be waited on: `u64` or `i64`.
pub trait Word: Scalar + PartialOrd + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

impl sealed::Sealed for u64 {}
impl sealed::Sealed for i64 {}
impl Word for u64 {}
impl Word for i64 {}

/// Stands for `T` between ranks: the number of a scalar, or else the size of the type.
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
