//! The types that reductions work on.
//!
//! Invariant: an element's number goes on the wire, so it never changes and is never reused.
//! Zero is no element, so that zeroed memory does not decode.

use std::any::TypeId;
use std::fmt;

use bytemuck::Pod;
use half::{bf16, f16};
use num_complex::Complex;

use crate::value::{Bool, F32F32, F32I32, F64F64, F64I32, F80I32, F128I32, I16I32, I32I32, I64I32};
use crate::{Error, F80, F128};

/// A Rust type that reductions work on. No other crate can implement it.
pub trait Scalar: Pod + Send + Sync + Sealed {
    /// The element with this type's size and meaning.
    const ELEMENT: Element;
}

/// Seals [`Scalar`]. The crate does not export it, so no other crate can implement it.
pub trait Sealed {}

macro_rules! scalar {
    ($type:ty, $element:expr) => {
        impl Sealed for $type {}
        impl Scalar for $type {
            const ELEMENT: Element = $element;
        }
        const _: () = assert!(<$type>::ELEMENT.size() == size_of::<$type>());
        const _: () = assert!(size_of::<$type>().is_power_of_two() && size_of::<$type>() <= 32);
    };
}

macro_rules! elements {
    ($($name:ident = $number:literal: $type:ty,)*) => {
        /// The type of the values in a buffer. `as u8` gives its stable number, and `try_from`
        /// takes it back.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(u8)]
        pub enum Element {
            $(#[doc = concat!("`", stringify!($type), "`")] $name = $number,)*
        }

        impl Element {
            /// Every element, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The element that `T` is, if it is a [`Scalar`].
            pub fn of<T: 'static>() -> Option<Self> {
                let known = [
                    $((TypeId::of::<$type>(), Self::$name),)*
                    (TypeId::of::<usize>(), usize::ELEMENT),
                    (TypeId::of::<isize>(), isize::ELEMENT),
                ];
                known.into_iter().find_map(|(id, element)| (id == TypeId::of::<T>()).then_some(element))
            }

            /// The size of one value in bytes, padding included: a power of two, at most 32.
            #[inline(always)]
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$name => size_of::<$type>(),)*
                }
            }

            /// The alignment of one value in memory.
            pub const fn align(self) -> usize {
                match self {
                    $(Self::$name => align_of::<$type>(),)*
                }
            }
        }

        impl fmt::Display for Element {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$name => stringify!($type),)*
                })
            }
        }

        $(scalar!($type, Element::$name);)*
    };
}

elements! {
    I8 = 1: i8,
    I16 = 2: i16,
    I32 = 3: i32,
    I64 = 4: i64,
    U8 = 5: u8,
    U16 = 6: u16,
    U32 = 7: u32,
    U64 = 8: u64,
    F16 = 9: f16,
    Bf16 = 10: bf16,
    F32 = 11: f32,
    F64 = 12: f64,
    Bool = 13: Bool,
    ComplexF32 = 14: Complex<f32>,
    ComplexF64 = 15: Complex<f64>,
    I128 = 16: i128,
    U128 = 17: u128,
    I16I32 = 18: I16I32,
    I32I32 = 19: I32I32,
    I64I32 = 20: I64I32,
    F32I32 = 21: F32I32,
    F64I32 = 22: F64I32,
    F32F32 = 23: F32F32,
    F64F64 = 24: F64F64,
    F80 = 25: F80,
    ComplexF80 = 26: Complex<F80>,
    F80I32 = 27: F80I32,
    ComplexF16 = 28: Complex<f16>,
    F128 = 29: F128,
    ComplexF128 = 30: Complex<F128>,
    F128I32 = 31: F128I32,
}

scalar!(isize, if isize::BITS == 64 { Element::I64 } else { Element::I32 });
scalar!(usize, if usize::BITS == 64 { Element::U64 } else { Element::U32 });

impl Element {
    /// The bytes of one value in the packed form of a [`Layout`](crate::Layout): its size, less the
    /// padding of a pair.
    #[inline(always)]
    pub const fn packed_size(self) -> usize {
        // The compiler would make the `match` a computed jump.
        const SIZES: &[u8; 256] = &{
            let (mut sizes, mut at) = ([0; 256], 0);
            while at < Element::ALL.len() {
                let element = Element::ALL[at];
                sizes[element as usize] = match element.pair() {
                    Some((value, index)) => value.size() + index.size(),
                    None => element.size(),
                } as u8;
                at += 1;
            }
            sizes
        };
        SIZES[self as usize] as usize
    }

    /// The types of the value and the index, if it is a pair.
    #[inline]
    pub const fn pair(self) -> Option<(Self, Self)> {
        Some(match self {
            Self::I16I32 => (Self::I16, Self::I32),
            Self::I32I32 => (Self::I32, Self::I32),
            Self::I64I32 => (Self::I64, Self::I32),
            Self::F32I32 => (Self::F32, Self::I32),
            Self::F64I32 => (Self::F64, Self::I32),
            Self::F80I32 => (Self::F80, Self::I32),
            Self::F128I32 => (Self::F128, Self::I32),
            Self::F32F32 => (Self::F32, Self::F32),
            Self::F64F64 => (Self::F64, Self::F64),
            _ => return None,
        })
    }

    /// The type of a complex number's real and imaginary parts. Any other type gives itself.
    #[inline]
    pub const fn real(self) -> Self {
        match self {
            Self::ComplexF16 => Self::F16,
            Self::ComplexF32 => Self::F32,
            Self::ComplexF64 => Self::F64,
            Self::ComplexF80 => Self::F80,
            Self::ComplexF128 => Self::F128,
            _ => self,
        }
    }

    /// The byte offset of a pair's index in memory, or 0 if this is not a pair.
    #[doc(hidden)]
    pub const fn index_offset(self) -> usize {
        match self.pair() {
            Some((value, index)) => value.size().next_multiple_of(index.align()),
            None => 0,
        }
    }
}

impl TryFrom<u8> for Element {
    type Error = Error;

    fn try_from(number: u8) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|&&element| element as u8 == number);
        found.copied().ok_or(Error::UnknownElement(number))
    }
}
