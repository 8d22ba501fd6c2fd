//! Arrays and views of `ndarray` as buffers. Their strides become a layout, so nothing is copied here.

use crate::buf::sealed::{Read, Write};
use crate::{Buf, BufMut};
use bytemuck::Pod;
use farside_datatype::Layout;
use farside_transport::{Data, Raw, Result, error};
use ndarray::{ArrayBase, ArrayView, ArrayViewMut, DataMut, Dimension, RawArrayViewMut, RawData};
use std::cell::RefCell;
use std::collections::VecDeque;

/// How many layouts a thread keeps. A solver swaps the same few faces in every step, and building a
/// layout takes longer than a short message.
const KEPT: usize = 32;

/// The layout of arrays with elements of one size, and with the same lengths and strides.
struct Known {
    size: usize,
    axes: Vec<(usize, isize)>,
    layout: Layout,
}

impl Known {
    #[cold]
    fn new(size: usize, axes: Vec<(usize, isize)>) -> Result<Self> {
        // Elements are opaque, so that their padding travels as it does in a slice.
        let element = Layout::basic(size, 1)?;
        let layout = axes.iter().rev().try_fold(element, |inner, &(len, stride)| {
            Layout::strided(len, 1, if len > 1 { stride * size as isize } else { 0 }, &inner)
        })?;
        Ok(Self { size, axes, layout })
    }
}

thread_local!(static KNOWN: RefCell<VecDeque<Known>> = const { RefCell::new(VecDeque::new()) });

#[inline(always)]
fn data_of<S: RawData, D: Dimension>(array: &ArrayBase<S, D>) -> Result<Data> {
    let (first, size) = (array.as_ptr().cast_mut().cast(), size_of::<S::Elem>());
    if array.is_standard_layout() {
        return Ok(Raw::new(first, array.len() * size).into());
    }
    let axes = || array.shape().iter().copied().zip(array.strides().iter().copied());
    KNOWN.with_borrow_mut(|known| {
        let found =
            known.iter().position(|it| it.size == size && it.axes.iter().copied().eq(axes()));
        if found.is_none() {
            known.truncate(KEPT - 1);
            known.push_front(Known::new(size, axes().collect())?);
        }
        Data::typed(first, 1, &known[found.unwrap_or(0)].layout)
            .ok_or_else(|| error!(Argument, "the view has more bytes than any memory holds"))
    })
}

macro_rules! read {
    ($([$($generics:tt)*] $array:ty;)+) => {$(
        impl<T: Pod, D: Dimension, $($generics)*> Buf<T> for $array {}

        impl<T: Pod, D: Dimension, $($generics)*> Read<T> for $array {
            #[inline]
            fn data(&self) -> Result<Data> {
                data_of(self)
            }
        }
    )+};
}

macro_rules! write {
    ($([$($generics:tt)*] $array:ty;)+) => {$(
        impl<T: Pod, D: Dimension, $($generics)*> BufMut<T> for $array {
            type View<'a> = ArrayViewMut<'a, T, D>;

            #[inline]
            unsafe fn view<'a>(parts: RawArrayViewMut<T, D>) -> ArrayViewMut<'a, T, D> {
                // SAFETY: the parts are those of a mutable view, whose elements the caller has to
                // itself for `'a`.
                unsafe { parts.deref_into_view_mut() }
            }
        }

        impl<T: Pod, D: Dimension, $($generics)*> Write<T> for $array {
            type Parts = RawArrayViewMut<T, D>;

            #[inline]
            fn parts(&mut self) -> Self::Parts {
                self.view_mut().raw_view_mut()
            }

            #[inline]
            fn data_of(parts: &Self::Parts) -> Result<Data> {
                data_of(parts)
            }
        }
    )+};
}

read! {
    [] ArrayView<'_, T, D>;
    [] ArrayViewMut<'_, T, D>;
    [S: ndarray::Data<Elem = T>] &ArrayBase<S, D>;
    [S: DataMut<Elem = T>] &mut ArrayBase<S, D>;
}

write! {
    [] ArrayViewMut<'_, T, D>;
    [S: DataMut<Elem = T>] &mut ArrayBase<S, D>;
}
