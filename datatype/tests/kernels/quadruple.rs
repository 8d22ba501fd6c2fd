//! References for 128-bit floats. Operands are short and close, so that `f64` computes exactly.

use farside_datatype::{Complex, F128, Kernel, Op, Scalar};
use fastrand::Rng;

use crate::{Reference, check_element};

const FRACTION: u128 = (1 << 112) - 1;

/// For zeros, normal numbers, infinities and NaNs.
fn widen(value: f64) -> F128 {
    let bits = u128::from(value.to_bits());
    let exponent = match bits >> 52 & 0x7ff {
        0 => 0,
        0x7ff => 0x7fff,
        biased => biased + 16383 - 1023,
    };
    F128::from_bits(bits >> 63 << 127 | exponent << 112 | bits << 60 & FRACTION)
}

fn narrow(value: F128) -> f64 {
    let bits = value.to_bits();
    let exponent = match bits >> 112 & 0x7fff {
        0 => 0,
        0x7fff => 0x7ff,
        biased => biased + 1023 - 16383,
    };
    f64::from_bits((bits >> 127 << 63 | exponent << 52 | (bits & FRACTION) >> 60) as u64)
}

pub fn negate(value: F128) -> F128 {
    widen(-narrow(value))
}

impl Reference for F128 {
    fn edges() -> Vec<Self> {
        let sizes = [0.0, 0.25, 1.0, 3.0, f64::INFINITY, narrow(F128::NAN)];
        sizes.into_iter().flat_map(|size| [widen(size), widen(-size)]).collect()
    }

    fn expected(op: Op, a: Self, b: Self) -> Option<Self> {
        f64::expected(op, narrow(a), narrow(b)).map(widen)
    }

    fn same_but_for_nan(self, other: Self) -> bool {
        self.to_bits() == other.to_bits() || self.is_nan() && other.is_nan()
    }

    fn random(rng: &mut Rng) -> Self {
        widen(f64::from(rng.i16(..)) / 64.0)
    }
}

#[test]
fn f128_kernels() {
    check_element::<F128>();
}

#[test]
fn f128_keeps_113_bits_and_rounds_ties_to_even() {
    fn reduce<T: Scalar>(op: Op, mut total: [T; 1], value: T) -> T {
        Kernel::new(T::ELEMENT, op).unwrap().accumulate(&mut total, &[value]).unwrap();
        total[0]
    }
    let above_one = |steps| F128::from_bits(widen(1.0).to_bits() + steps);
    let half_step = widen(0.5f64.powi(113));
    assert_eq!(reduce(Op::Sum, [above_one(0)], half_step), above_one(0));
    assert_eq!(reduce(Op::Sum, [above_one(1)], half_step), above_one(2));
    let [a, b] = [3, 4].map(|steps| Complex::new(above_one(steps), widen(0.0)));
    assert_eq!(reduce(Op::Prod, [a], b).re, above_one(7));
}
