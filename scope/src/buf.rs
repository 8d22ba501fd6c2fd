//! The borrowed buffers that an operation can use.

use bytemuck::{Pod, cast_slice};
use farside_rma::Buffer;
use farside_transport::{Data, Raw, Result};

/// Borrowed elements of type `T` that an operation reads.
///
/// It is a reference to a slice, an array, a `Vec` or a [`Buffer`]. With the feature `ndarray`, it is
/// also a view of an array or a reference to one. Those may have any strides, and their elements
/// travel in row-major order. The library packs them from where they lie.
pub trait Buf<T>: sealed::Read<T> {}

/// Borrowed elements of type `T` that an operation may write: the mutable forms of [`Buf`].
pub trait BufMut<T>: Buf<T> + sealed::Write<T> {
    /// How a persistent operation lends them between runs: as `&mut [T]` or as an `ArrayViewMut`.
    type View<'a>;

    /// The elements that `parts` describes.
    ///
    /// # Safety
    /// They must be borrowed for `'a`, and nothing else may use them meanwhile.
    #[doc(hidden)]
    unsafe fn view<'a>(parts: Self::Parts) -> Self::View<'a>;
}

pub(crate) mod sealed {
    use super::{Data, Result};

    /// Implementers are borrows. Their elements stay in place while the borrow
    /// lasts, even if the value that holds it moves or is forgotten.
    pub trait Read<T> {
        /// The elements, for reading.
        fn data(&self) -> Result<Data>;
    }

    pub trait Write<T> {
        /// The address and the shape of the elements. Unlike a reference, it claims nothing.
        type Parts: Clone;

        fn parts(&mut self) -> Self::Parts;

        /// The elements, for reading and writing.
        fn data_of(parts: &Self::Parts) -> Result<Data>;
    }
}

macro_rules! contiguous {
    ($([$($generics:tt)*] $elements:ty;)+) => {$(
        contiguous!(@read [$($generics)*] &$elements);
        contiguous!(@read [$($generics)*] &mut $elements);

        impl<T: Pod, $($generics)*> BufMut<T> for &mut $elements {
            type View<'a> = &'a mut [T];

            #[inline]
            unsafe fn view<'a>(parts: *mut [T]) -> &'a mut [T] {
                // SAFETY: the caller has the elements to itself for `'a`.
                unsafe { &mut *parts }
            }
        }

        impl<T: Pod, $($generics)*> sealed::Write<T> for &mut $elements {
            type Parts = *mut [T];

            #[inline]
            fn parts(&mut self) -> *mut [T] {
                &mut self[..]
            }

            #[inline]
            fn data_of(parts: &*mut [T]) -> Result<Data> {
                Ok(Raw::new(parts.cast(), parts.len() * size_of::<T>()).into())
            }
        }
    )+};
    (@read [$($generics:tt)*] $borrow:ty) => {
        impl<T: Pod, $($generics)*> Buf<T> for $borrow {}

        impl<T: Pod, $($generics)*> sealed::Read<T> for $borrow {
            #[inline]
            fn data(&self) -> Result<Data> {
                Ok(Raw::of(cast_slice(&self[..])).into())
            }
        }
    };
}

contiguous! {
    [] [T];
    [const N: usize] [T; N];
    [] Vec<T>;
    [] Buffer<T>;
}
