//! Arrays and views of `ndarray` as buffers. Their strides become a layout, so nothing is copied here.

use crate::buf::sealed::{Read, Write};
use crate::{Buf, BufMut};
use bytemuck::Pod;
use farside_datatype::Layout;
use farside_transport::{Data, Raw, Result, error};
use ndarray::{ArrayBase, ArrayView, ArrayViewMut, DataMut, Dimension, RawArrayViewMut, RawData};
use smallvec::SmallVec;
use std::cell::RefCell;
use std::collections::VecDeque;

/// How many layouts a thread keeps. A solver swaps the same few faces in every step, and building a
/// layout takes longer than a short message.
const KEPT: usize = 32;

/// The size of an element, and each axis as its length and its stride in elements.
type Shape = (usize, SmallVec<[(usize, isize); 4]>);

fn build((size, axes): &Shape) -> Result<Layout> {
    // Elements are opaque, so that their padding travels as it does in a slice.
    let element = Layout::basic(*size, 1)?;
    let repeat = |inner, &(len, stride): &(usize, isize)| {
        Layout::strided(len, 1, if len > 1 { stride * *size as isize } else { 0 }, &inner)
    };
    Ok(axes.iter().rev().try_fold(element, repeat)?)
}

fn gapped(first: *mut u8, shape: Shape) -> Result<Data> {
    thread_local!(static LAYOUTS: RefCell<VecDeque<(Shape, Layout)>> = RefCell::default());
    LAYOUTS.with_borrow_mut(|layouts| {
        let known = layouts.iter().position(|(known, _)| *known == shape);
        if known.is_none() {
            let layout = build(&shape)?;
            layouts.truncate(KEPT - 1);
            layouts.push_front((shape, layout));
        }
        Data::typed(first, 1, &layouts[known.unwrap_or(0)].1)
            .ok_or_else(|| error!(Argument, "the view has more bytes than any memory holds"))
    })
}

#[inline]
fn data_of<S: RawData, D: Dimension>(array: &ArrayBase<S, D>) -> Result<Data> {
    let (first, size) = (array.as_ptr().cast_mut().cast(), size_of::<S::Elem>());
    if array.is_standard_layout() {
        return Ok(Raw::new(first, array.len() * size).into());
    }
    let axes = array.shape().iter().copied().zip(array.strides().iter().copied());
    gapped(first, (size, axes.collect()))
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
