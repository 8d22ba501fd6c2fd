//! Conversions between the 16-bit floats and `f32`, in a form that vectorizes.
//!
//! Those of the `half` crate branch, or detect processor features, for each value. These give the
//! same results, apart from the payload of a NaN.

use half::{bf16, f16};

pub trait ShortFloat {
    /// The same value, exactly.
    fn widen(self) -> f32;
    /// The nearest value, ties to even.
    fn narrow(value: f32) -> Self;
}

/// The fraction bits that an `f32` has and an `f16` lacks.
const EXTRA: u32 = f32::MANTISSA_DIGITS - f16::MANTISSA_DIGITS;
/// The difference of their exponent biases, in an `f32`'s exponent field.
const REBIAS: u32 = (127 - 15) << 23;
/// The least normal `f16`.
const LEAST_NORMAL: f32 = 1.0 / 16384.0;
/// From here to 1, an `f32` moves in steps of 2^-24, as a subnormal `f16` does. So adding it rounds
/// such a value, and leaves its fraction in the low bits.
const SUBNORMAL_BASE: f32 = 0.5;

impl ShortFloat for f16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        let bits = u32::from(self.to_bits());
        let (sign, magnitude) = (bits & 0x8000, bits & 0x7fff);
        let subnormal = f32::from_bits(SUBNORMAL_BASE.to_bits() | magnitude) - SUBNORMAL_BASE;
        let rebias = if magnitude < 0x7c00 { REBIAS } else { 2 * REBIAS }; // infinity and NaN stay so
        let magnitude =
            if magnitude < 0x0400 { subnormal.to_bits() } else { (magnitude << EXTRA) + rebias };
        f32::from_bits(sign << 16 | magnitude)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.abs());
        let subnormal = (magnitude + SUBNORMAL_BASE).to_bits() & 0x07ff;
        let normal = round_off(magnitude.to_bits().wrapping_sub(REBIAS), EXTRA).min(0x7c00);
        let magnitude = if magnitude < LEAST_NORMAL { subnormal } else { normal };
        Self::from_bits(if value.is_nan() { 0x7e00 } else { sign | magnitude } as u16)
    }
}

impl ShortFloat for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let rounded = round_off(value.to_bits(), 16);
        Self::from_bits(if value.is_nan() { 0x7fc0 } else { rounded } as u16)
    }
}

/// Drops the `low` lowest bits, rounding to nearest, ties to even.
#[inline(always)]
fn round_off(bits: u32, low: u32) -> u32 {
    let (under_half, odd) = ((1 << (low - 1)) - 1, bits >> low & 1);
    bits.wrapping_add(under_half + odd) >> low
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_same(ours: f32, theirs: f32) {
        let same = ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan();
        assert!(same, "{ours:e}, not {theirs:e}");
    }

    #[test]
    fn widening_agrees_with_half_on_every_value() {
        for bits in 0..=u16::MAX {
            assert_same(f16::from_bits(bits).widen(), f16::from_bits(bits).to_f32());
            assert_same(bf16::from_bits(bits).widen(), bf16::from_bits(bits).to_f32());
        }
    }

    #[test]
    fn narrowing_agrees_with_half_at_and_beside_every_tie() {
        for tie in (0..=u32::MAX).step_by(1 << (EXTRA - 1)) {
            for value in [tie.wrapping_sub(1), tie, tie + 1].map(f32::from_bits) {
                assert_same(f16::narrow(value).to_f32(), f16::from_f32(value).to_f32());
                assert_same(bf16::narrow(value).to_f32(), bf16::from_f32(value).to_f32());
            }
        }
    }
}
