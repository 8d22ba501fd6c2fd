//! The 16-byte floats, which Rust has no primitive for.
//!
//! Invariant: any bytes are a value. Kernels ignore the padding of an [`F80`], and write it as zeros.

use std::cmp::Ordering;
use std::fmt;

use bytemuck::{Pod, Zeroable};
use rustc_apfloat::ieee::{Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

macro_rules! wide_float {
    ($(#[$doc:meta])* $name:ident: $bits:literal bits, $fraction:literal of fraction) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(u128);

        impl $name {
            pub(crate) const SIGN: u128 = 1 << ($bits - 1);
            const INFINITY: u128 = Self::SIGN - (1 << $fraction);
            /// The positive quiet NaN with no payload.
            pub const NAN: Self = Self(Self::INFINITY | 1 << ($fraction - 1));

            #[doc = concat!("The value with the low ", $bits, " of these bits.")]
            #[inline]
            pub const fn from_bits(bits: u128) -> Self {
                Self(bits & (Self::SIGN | (Self::SIGN - 1)))
            }

            /// Its sign, 15 bits of exponent, and its significand.
            #[inline]
            pub const fn to_bits(self) -> u128 {
                Self::from_bits(self.0).0
            }

            /// Whether it is not a number.
            #[inline]
            pub const fn is_nan(self) -> bool {
                self.0 & (Self::SIGN - 1) > Self::INFINITY
            }

            /// An integer that sorts in the same order as the float, or `None` for a NaN.
            #[inline]
            fn rank(self) -> Option<i128> {
                let size = (self.0 & (Self::SIGN - 1)) as i128;
                (!self.is_nan()).then_some(if self.0 & Self::SIGN == 0 { size } else { -size })
            }
        }

        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.partial_cmp(other) == Some(Ordering::Equal)
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.rank()?.cmp(&other.rank()?))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({:#02$x})", stringify!($name), self.to_bits(), 2 + $bits / 4)
            }
        }
    };
}

wide_float! {
    /// The x87's 80-bit float, padded to 16 bytes: C's `long double` on x86-64.
    F80: 80 bits, 63 of fraction
}

wide_float! {
    /// IEEE 754's binary128: Fortran's `REAL*16`, and C's `long double` on 64-bit Arm. Its arithmetic
    /// is done in software.
    F128: 128 bits, 112 of fraction
}

impl F128 {
    pub(crate) fn soft(self) -> Quad {
        Quad::from_bits(self.0)
    }
}

/// This conversion is exact.
impl From<F80> for F128 {
    fn from(value: F80) -> Self {
        let wide: Quad = X87DoubleExtended::from_bits(value.to_bits()).convert(&mut false).value;
        Self(wide.to_bits())
    }
}

impl F80 {
    /// The nearest value, ties to even.
    pub fn nearest(value: F128) -> Self {
        let narrow: X87DoubleExtended = value.soft().convert(&mut false).value;
        Self(narrow.to_bits())
    }
}
