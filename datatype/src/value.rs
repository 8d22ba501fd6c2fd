//! The Rust types of elements that Rust has no primitive for.
//!
//! Invariant: each is laid out as its C counterpart is on a 64-bit target. What C leaves as padding
//! is a private field, so that any bytes are a value. Kernels ignore it, and write it as zeros.

use std::fmt;

use bytemuck::{Pod, Zeroable};

use crate::{F80, F128};

/// A `bool` that may hold any byte. Every value but 0 is true.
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

/// Defines each pair from its fields' types, and the bytes of padding that follow each field.
macro_rules! pairs {
    ($($name:ident($value:ty, $gap:literal, $index:ty, $tail:literal) = $mpi:literal;)*) => {$(
        #[doc = concat!("A value and its index, for `MinLoc` and `MaxLoc`: `", $mpi, "`.")]
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name {
            /// The value that is compared.
            pub value: $value,
            gap: [u8; $gap],
            /// The index that identifies the value, such as its rank.
            pub index: $index,
            tail: [u8; $tail],
        }

        impl $name {
            /// Makes a pair, with zeroed padding.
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
    F128I32(F128, 0, i32, 12) = "MPI_LONG_DOUBLE_INT";
    F32F32(f32, 0, f32, 0) = "MPI_2REAL";
    F64F64(f64, 0, f64, 0) = "MPI_2DOUBLE_PRECISION";
}
