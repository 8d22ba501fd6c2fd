//! The Rust types of elements that Rust has no primitive for.
//!
//! Invariant: each is laid out as its C counterpart is on a 64-bit target. What C leaves as padding
//! is a private field, so that any bytes are a value. Kernels ignore it, and write it as zeros.

use std::cmp::Ordering;
use std::fmt;

use bytemuck::{Pod, Zeroable};

/// A `bool` that may hold any byte: all but 0 are true.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    fn from(value: Bool) -> Self {
        value.0 != 0
    }
}

/// The x87's 80-bit float, padded to 16 bytes: C's `long double` on x86-64.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct F80(u128);

impl F80 {
    pub(crate) const SIGN: u128 = 1 << 79;
    const INFINITY: u128 = 0xffff << 63;
    /// The positive quiet NaN with no payload.
    pub const NAN: Self = Self(Self::INFINITY | 1 << 62);

    /// The value with the low 80 of these bits: sign, 15 of exponent and 64 of significand.
    #[inline]
    pub const fn from_bits(bits: u128) -> Self {
        Self(bits & (2 * Self::SIGN - 1))
    }

    /// Its 80 bits.
    #[inline]
    pub const fn to_bits(self) -> u128 {
        Self::from_bits(self.0).0
    }

    /// Whether it is not a number.
    #[inline]
    pub const fn is_nan(self) -> bool {
        self.0 & (Self::SIGN - 1) > Self::INFINITY
    }

    /// An integer that sorts as the float does, unless that is NaN.
    #[inline]
    fn rank(self) -> Option<i128> {
        let size = (self.0 & (Self::SIGN - 1)) as i128;
        (!self.is_nan()).then_some(if self.0 & Self::SIGN == 0 { size } else { -size })
    }
}

impl PartialEq for F80 {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for F80 {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.rank()?.cmp(&other.rank()?))
    }
}

impl fmt::Debug for F80 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "F80({:#022x})", self.to_bits())
    }
}

/// Defines each pair from its fields' types, and the bytes of padding that follow each field.
macro_rules! pairs {
    ($($name:ident($value:ty, $gap:literal, $index:ty, $tail:literal) = $mpi:literal;)*) => {$(
        #[doc = concat!("A value and its index, for `MinLoc` and `MaxLoc`: `", $mpi, "`.")]
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name {
            /// What is compared.
            pub value: $value,
            gap: [u8; $gap],
            /// Where it is from.
            pub index: $index,
            tail: [u8; $tail],
        }

        impl $name {
            /// The pair of the two.
            #[inline]
            pub const fn new(value: $value, index: $index) -> Self {
                Self { value, gap: [0; $gap], index, tail: [0; $tail] }
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.value == other.value && self.index == other.index
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:?} at {:?}", self.value, self.index)
            }
        }
    )*};
}

pairs! {
    I16I32(i16, 2, i32, 0) = "MPI_SHORT_INT";
    I32I32(i32, 0, i32, 0) = "MPI_2INT";
    I64I32(i64, 0, i32, 4) = "MPI_LONG_INT";
    F32I32(f32, 0, i32, 0) = "MPI_FLOAT_INT";
    F64I32(f64, 0, i32, 4) = "MPI_DOUBLE_INT";
    F80I32(F80, 0, i32, 12) = "MPI_LONG_DOUBLE_INT";
    F32F32(f32, 0, f32, 0) = "MPI_2REAL";
    F64F64(f64, 0, f64, 0) = "MPI_2DOUBLE_PRECISION";
}
