//! Sending Rust types that have padding or invalid bit patterns, by way of a packed form.
//!
//! Invariant: a peer's bytes only ever land in a `Pod` type. Safe code builds the value from that,
//! so no implementation of [`Record`], however wrong, can make an invalid one.

use bytemuck::Pod;
use half::{bf16, f16};
use num_complex::Complex;

use crate::{Error, Layout};

/// A type with a *packed* form that every call can move. `#[derive(Record)]` implements it.
///
/// | Type | Packed form | [`unpack`](Self::unpack) refuses |
/// |---|---|---|
/// | integers of a fixed width, floats | itself | |
/// | `usize`, `isize` | 64 bits | a value too wide for this machine |
/// | `bool` | `u8` | all but 0 and 1 |
/// | `char` | `u32` | what is no Unicode scalar value |
/// | an enum without fields | its discriminant, as `i32` | what is no variant's |
/// | an array, a complex number, a struct | its parts in order, without gaps | what a part refuses |
#[diagnostic::on_unimplemented(
    note = "a record holds numbers, bools, chars, arrays, and types with `#[derive(Record)]`",
    note = "pointers and handles, such as communicators, mean nothing to another rank"
)]
pub trait Record: Sized {
    /// The type that is sent in its place.
    type Packed: Pod;

    /// The layout of [`Packed`](Self::Packed), with the type of each element.
    fn layout() -> Layout;

    /// Its packed form.
    fn pack(&self) -> Self::Packed;

    /// The value that has this packed form, if there is one.
    fn unpack(packed: &Self::Packed) -> Result<Self, Error>;
}

macro_rules! record {
    ($($type:ty),+ as $packed:ty: |$value:ident| $pack:expr, $unpack:expr) => {$(
        impl Record for $type {
            type Packed = $packed;

            fn layout() -> Layout {
                Layout::of::<$packed>()
            }

            #[inline]
            fn pack(&self) -> $packed {
                let $value = *self;
                $pack
            }

            #[inline]
            fn unpack(&$value: &$packed) -> Result<Self, Error> {
                $unpack
            }
        }
    )+};
}

record!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128 as Self: |it| it, Ok(it));
record!(f16, bf16, f32, f64, Complex<f32>, Complex<f64> as Self: |it| it, Ok(it));
record!(usize as u64: |it| it as u64, it.try_into().or(Err(Error::too_wide::<Self>(it))));
record!(isize as i64: |it| it as i64, it.try_into().or(Err(Error::too_wide::<Self>(it))));
record!(bool as u8: |it| it.into(), (it < 2).then_some(it == 1).ok_or(invalid("bool", it)));
record!(char as u32: |it| it.into(), char::from_u32(it).ok_or(invalid("char", it)));

#[inline]
fn invalid(name: &'static str, value: impl Into<i64>) -> Error {
    Error::Invalid { name, value: value.into() }
}

impl<T: Record, const N: usize> Record for [T; N] {
    type Packed = [T::Packed; N];

    fn layout() -> Layout {
        Layout::contiguous(N, &T::layout()).expect("it is the layout of a type")
    }

    fn pack(&self) -> Self::Packed {
        self.each_ref().map(T::pack)
    }

    fn unpack(packed: &Self::Packed) -> Result<Self, Error> {
        let mut fault = Ok(());
        let values = packed.each_ref().map(|it| T::unpack(it).map_err(|it| fault = Err(it)));
        fault.map(|()| values.map(|value| value.expect("there was no fault")))
    }
}

/// Helpers for the code that `#[derive(Record)]` generates.
#[doc(hidden)]
pub mod fields {
    use super::{Error, Layout, Record};

    /// The layouts side by side, with no gap or padding.
    pub fn layout<const N: usize>(fields: [Layout; N]) -> Layout {
        let mut end = 0;
        let fields = fields.map(|field| {
            let at = end;
            end += field.size() as isize;
            (1, at, field)
        });
        Layout::structure(&fields).and_then(|it| it.resized(0, end)).expect("it is that of a type")
    }

    /// Packs `field` into the start of `rest`, and advances `rest` past it.
    #[inline]
    pub fn put<T: Record>(rest: &mut &mut [u8], field: &T) {
        let place = rest.split_off_mut(..size_of::<T::Packed>()).expect("there is room for each");
        place.copy_from_slice(bytemuck::bytes_of(&field.pack()));
    }

    /// Unpacks a field from the start of `rest`, and advances `rest` past it.
    #[inline]
    pub fn take<T: Record>(rest: &mut &[u8]) -> Result<T, Error> {
        let place = rest.split_off(..size_of::<T::Packed>()).expect("there is room for each");
        T::unpack(&bytemuck::pod_read_unaligned(place))
    }

    /// Converts an enum's discriminant to `i32`. It runs at compile time, so one that does not fit
    /// is a compile error.
    pub const fn narrow(value: i128) -> i32 {
        assert!(value as i32 as i128 == value, "the discriminants of a record must fit an i32");
        value as i32
    }
}
