//! A reference for 80-bit floats, in integer arithmetic. It serves where no result is subnormal or
//! overflows, so its operands have moderate exponents.

use farside_datatype::{F80, Op};
use fastrand::Rng;

use crate::{Reference, check_element};

const BIAS: i32 = 16383;
const INFINITY: u128 = 0xffff << 63;

/// Sign, power of two and integer significand.
fn split(value: F80) -> (bool, i32, u128) {
    let bits = value.to_bits();
    (bits >> 79 == 1, (bits >> 64 & 0x7fff) as i32 - BIAS - 63, bits as u64 as u128)
}

/// The inverse of [`split`], rounding to nearest, ties to even.
fn join(negative: bool, power: i32, significand: u128) -> F80 {
    let sign = u128::from(negative) << 79;
    if significand == 0 {
        return F80::from_bits(sign);
    }
    let zeros = significand.leading_zeros();
    let (kept, dropped) = (significand << zeros >> 64, (significand << zeros) as u64);
    let kept = kept + u128::from(dropped > 1 << 63 || dropped == 1 << 63 && kept & 1 == 1);
    let carry = (kept >> 64) as i32;
    let exponent = power + 127 - zeros as i32 + carry + BIAS;
    F80::from_bits(sign | (exponent as u128) << 64 | kept >> carry)
}

pub fn negate(value: F80) -> F80 {
    F80::from_bits(value.to_bits() ^ 1 << 79)
}

/// An `f64` that is on the same side of zero, or is the same zero, infinity or NaN.
fn class(value: F80) -> f64 {
    let size = match value.to_bits() & !(1 << 79) {
        0 => 0.0,
        1..INFINITY => 1.0,
        INFINITY => f64::INFINITY,
        _ => f64::NAN,
    };
    if split(value).0 { -size } else { size }
}

fn special(value: f64) -> F80 {
    let size = F80::from_bits(if value == 0.0 { 0 } else { INFINITY });
    match value {
        _ if value.is_nan() => F80::NAN,
        _ if value.is_sign_negative() => negate(size),
        _ => size,
    }
}

fn sum(a: F80, b: F80) -> F80 {
    let (x, y) = (class(a), class(b));
    if !(x + y).is_finite() || x == 0.0 && y == 0.0 {
        return special(x + y);
    }
    let (mut big, mut small) = (split(a), split(b));
    if (big.1, big.2) < (small.1, small.2) {
        (big, small) = (small, big);
    }
    // The bits that are shifted out matter only as a sticky bit.
    let (gap, wide) = ((big.1 - small.1).min(127), small.2 << 63);
    let aligned = wide >> gap | u128::from(wide >> gap << gap != wide);
    let total = if big.0 == small.0 { (big.2 << 63) + aligned } else { (big.2 << 63) - aligned };
    join(big.0 && total != 0, big.1 - 63, total)
}

fn product(a: F80, b: F80) -> F80 {
    let (rough, a, b) = (class(a) * class(b), split(a), split(b));
    if rough.abs() == 1.0 { join(a.0 != b.0, a.1 + b.1, a.2 * b.2) } else { special(rough) }
}

impl Reference for F80 {
    fn edges() -> Vec<Self> {
        let finite = [(0, 0), (0, 1), (-64, 1), (0, u64::MAX.into()), (4000, 3), (-4000, 3)];
        let finite = finite.map(|(power, significand)| join(false, power, significand));
        let others = [INFINITY, INFINITY + 1, F80::NAN.to_bits()].map(F80::from_bits);
        finite.into_iter().chain(others).flat_map(|value| [value, negate(value)]).collect()
    }

    fn expected(op: Op, a: Self, b: Self) -> Option<Self> {
        let difference = class(sum(a, negate(b)));
        let a_is_less = difference < 0.0 || difference == 0.0 && class(a).is_sign_negative();
        let result = match op {
            Op::Sum | Op::Prod if cfg!(not(target_arch = "x86_64")) => return None,
            Op::Sum => sum(a, b),
            Op::Prod => product(a, b),
            Op::Min | Op::Max if class(a).is_nan() || class(b).is_nan() => F80::NAN,
            Op::Min | Op::Max if a_is_less == (op == Op::Min) => a,
            Op::Min | Op::Max => b,
            _ => return None,
        };
        Some(F80::from_bits(result.to_bits()))
    }

    fn same_but_for_nan(self, other: Self) -> bool {
        bytemuck::bytes_of(&self) == bytemuck::bytes_of(&other) || self.is_nan() && other.is_nan()
    }

    /// Its padding is random too.
    fn random(rng: &mut Rng) -> Self {
        let value = join(rng.bool(), rng.i32(-40..40), rng.u64(..).into());
        bytemuck::cast(value.to_bits() | rng.u128(..) << 80)
    }
}

#[test]
fn f80_kernels() {
    check_element::<F80>();
}
