//! What each operation does to two values.
//!
//! Invariant: up to 64 bits, nothing here calls out or needs a branch, so a block of values becomes
//! a few vector instructions. Each `if` only chooses between values that are cheap to compute.

use bytemuck::Pod;
use half::{bf16, f16};
use num_complex::Complex;
use rustc_apfloat::Float;

use super::short_float::ShortFloat;
use super::sweep::value_by_value;
use crate::value::{F32F32, F32I32, F64F64, F64I32, F80I32, F128I32, I16I32, I32I32, I64I32};
use crate::{F80, F128};

/// An operation on values of type `T`.
pub trait Combine<T: Pod>: Sized {
    fn combine(a: T, b: T) -> T;

    /// Combines each value of one block with that of the other.
    ///
    /// # Safety
    ///
    /// The processor has the instructions that the implementing type asks for, if any.
    #[inline(always)]
    unsafe fn block<const BYTES: usize>(left: [u8; BYTES], right: [u8; BYTES]) -> [u8; BYTES] {
        value_by_value::<T, Self, BYTES>(left, right)
    }
}

pub struct Sum;
pub struct Prod;
pub struct Min;
pub struct Max;
pub struct BitAnd;
pub struct BitOr;
pub struct BitXor;
pub struct And;
pub struct Or;
pub struct Xor;
pub struct MinLoc;
pub struct MaxLoc;

/// Implements each listed operation for each listed type, which its body knows as `T`.
macro_rules! define {
    ($($type:ty),+ => $operations:tt) => {$(
        const _: () = {
            type T = $type;
            define!($operations);
        };
    )+};
    ({ $($op:ident($a:ident, $b:ident) = $body:expr;)+ }) => {$(
        impl Combine<T> for $op {
            #[inline(always)]
            fn combine($a: T, $b: T) -> T {
                $body
            }
        }
    )+};
}

/// The bits of `T`'s positive quiet NaN with no payload. `f32::NAN` promises no particular bits.
macro_rules! quiet_nan {
    () => {
        T::INFINITY.to_bits() | 1 << (T::MANTISSA_DIGITS - 2)
    };
}

define!(u8, u16, u32, u64, u128 => {
    Sum(a, b) = a.wrapping_add(b);
    Prod(a, b) = a.wrapping_mul(b);
    BitAnd(a, b) = a & b;
    BitOr(a, b) = a | b;
    BitXor(a, b) = a ^ b;
    And(a, b) = T::from((a != 0) & (b != 0));
    Or(a, b) = T::from((a != 0) | (b != 0));
    Xor(a, b) = T::from((a != 0) ^ (b != 0));
});

define!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128 => {
    Min(a, b) = a.min(b);
    Max(a, b) = a.max(b);
});

// Choosing in both orders gives the same value twice, except for zeros of opposite signs. Merging
// the two choices' bits then settles the sign.
define!(f32, f64 => {
    Sum(a, b) = a + b;
    Prod(a, b) = a * b;
    Min(a, b) = {
        let (x, y) = (if a < b { a } else { b }, if b < a { b } else { a });
        let nan = a.is_nan() | b.is_nan();
        T::from_bits(if nan { quiet_nan!() } else { x.to_bits() | y.to_bits() })
    };
    Max(a, b) = {
        let (x, y) = (if a > b { a } else { b }, if b > a { b } else { a });
        let nan = a.is_nan() | b.is_nan();
        T::from_bits(if nan { quiet_nan!() } else { x.to_bits() & y.to_bits() })
    };
});

// An f32 has more than twice the digits of these, so rounding to it first changes no result.
define!(f16, bf16 => {
    Sum(a, b) = T::narrow(a.widen() + b.widen());
    Prod(a, b) = T::narrow(a.widen() * b.widen());
    Min(a, b) = {
        let least = ordered(ordered(a.to_bits() as i16).min(ordered(b.to_bits() as i16)));
        T::from_bits(if a.is_nan() | b.is_nan() { quiet_nan!() } else { least as u16 })
    };
    Max(a, b) = {
        let most = ordered(ordered(a.to_bits() as i16).max(ordered(b.to_bits() as i16)));
        T::from_bits(if a.is_nan() | b.is_nan() { quiet_nan!() } else { most as u16 })
    };
});

define!(F128 => {
    Sum(a, b) = T::from_bits((a.soft() + b.soft()).value.to_bits());
    Prod(a, b) = T::from_bits((a.soft() * b.soft()).value.to_bits());
});

define!(F80, F128 => {
    Min(a, b) = {
        let (x, y) = (if a < b { a } else { b }, if b < a { b } else { a });
        if a.is_nan() | b.is_nan() { T::NAN } else { T::from_bits(x.to_bits() | y.to_bits()) }
    };
    Max(a, b) = {
        let (x, y) = (if a > b { a } else { b }, if b > a { b } else { a });
        if a.is_nan() | b.is_nan() { T::NAN } else { T::from_bits(x.to_bits() & y.to_bits()) }
    };
});

define!(Complex<f32>, Complex<f64> => {
    Prod(a, b) = a * b;
});

define!(Complex<f16> => {
    Prod(a, b) = complex_product(a, b, |x| -x);
});

define!(Complex<F128> => {
    Prod(a, b) = complex_product(a, b, |x| F128::from_bits(x.to_bits() ^ F128::SIGN));
});

#[cfg(target_arch = "x86_64")]
define!(Complex<F80> => {
    Prod(a, b) = complex_product(a, b, |x| F80::from_bits(x.to_bits() ^ F80::SIGN));
});

// MPI 5.0, section 6.9.4.
define!(I16I32, I32I32, I64I32, F32I32, F64I32, F80I32, F128I32, F32F32, F64F64 => {
    MinLoc(a, b) = {
        let index = winner((a.value, a.index), (b.value, b.index), PartialOrd::lt);
        T::new(Min::combine(a.value, b.value), index)
    };
    MaxLoc(a, b) = {
        let index = winner((a.value, a.index), (b.value, b.index), PartialOrd::gt);
        T::new(Max::combine(a.value, b.value), index)
    };
});

#[inline(always)]
fn complex_product<T: Pod>(a: Complex<T>, b: Complex<T>, minus: impl Fn(T) -> T) -> Complex<T>
where
    Sum: Combine<T>,
    Prod: Combine<T>,
{
    let (plus, times) = (Sum::combine, Prod::combine);
    let re = plus(times(a.re, b.re), minus(times(a.im, b.im)));
    Complex::new(re, plus(times(a.re, b.im), times(a.im, b.re)))
}

/// The index of the value that is NaN or `beats` the other, or the lower index in a tie.
#[inline(always)]
fn winner<V: PartialOrd, I: Pod>(a: (V, I), b: (V, I), beats: impl Fn(&V, &V) -> bool) -> I
where
    Min: Combine<I>,
{
    let is_nan = |value: &V| value.partial_cmp(value).is_none();
    let wins = |x, y| beats(x, y) | (is_nan(x) & !is_nan(y));
    let otherwise = if wins(&b.0, &a.0) { b.1 } else { Min::combine(a.1, b.1) };
    if wins(&a.0, &b.0) { a.1 } else { otherwise }
}

/// Maps a 16-bit float's bits to an integer that sorts as the float does, and back again.
#[inline(always)]
fn ordered(bits: i16) -> i16 {
    bits ^ ((bits >> 15) & i16::MAX)
}
