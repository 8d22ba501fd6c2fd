//! References for integers, floats and booleans.

use farside_datatype::{Bool, Op, bf16, f16};

use crate::{Reference, check_element};

macro_rules! integer {
    ($($name:ident: $type:ty),+) => {$(
        impl Reference for $type {
            fn edges() -> Vec<Self> {
                vec![0, 1, 2, 4, !0, Self::MIN, Self::MAX, Self::MAX / 2 + 1]
            }

            fn expected(op: Op, a: Self, b: Self) -> Option<Self> {
                let (least, most) = if a < b { (a, b) } else { (b, a) };
                let (a, b) = (a as i128, b as i128);
                let true_operands = [a, b].iter().filter(|&&value| value != 0).count();
                Some(match op {
                    Op::Sum => a.wrapping_add(b),
                    Op::Prod => a.wrapping_mul(b),
                    Op::Min => least as i128,
                    Op::Max => most as i128,
                    Op::BitAnd => a & b,
                    Op::BitOr => a | b,
                    Op::BitXor => a ^ b,
                    Op::And => (true_operands == 2).into(),
                    Op::Or => (true_operands >= 1).into(),
                    Op::Xor => (true_operands == 1).into(),
                    _ => return None,
                } as Self)
            }
        }

        #[test]
        fn $name() {
            check_element::<$type>();
        }
    )+};
}

macro_rules! float {
    ($($name:ident: $type:ty, $nan:literal, $round:expr;)+) => {$(
        impl Reference for $type {
            fn edges() -> Vec<Self> {
                let signalling = Self::from_bits(Self::INFINITY.to_bits() + 1);
                let [zero, least, nan] = [0, 1, $nan].map(Self::from_bits);
                let (one, small) = ($round(1.0), Self::MIN_POSITIVE);
                [zero, least, small, Self::EPSILON, one, Self::MAX, Self::INFINITY, nan, signalling]
                    .into_iter()
                    .flat_map(|value| [value, -value])
                    .collect()
            }

            fn expected(op: Op, a: Self, b: Self) -> Option<Self> {
                Some(match op {
                    Op::Sum => $round(f64::from(a) + f64::from(b)),
                    Op::Prod => $round(f64::from(a) * f64::from(b)),
                    Op::Min | Op::Max if a.is_nan() || b.is_nan() => Self::from_bits($nan),
                    Op::Min => std::cmp::min_by(a, b, Self::total_cmp),
                    Op::Max => std::cmp::max_by(a, b, Self::total_cmp),
                    _ => return None,
                })
            }

            fn same_but_for_nan(self, other: Self) -> bool {
                self.to_bits() == other.to_bits() || self.is_nan() && other.is_nan()
            }
        }

        #[test]
        fn $name() {
            check_element::<$type>();
        }
    )+};
}

integer!(i8_kernels: i8, i16_kernels: i16, i32_kernels: i32, i64_kernels: i64, isize_kernels: isize);
integer!(u8_kernels: u8, u16_kernels: u16, u32_kernels: u32, u64_kernels: u64, usize_kernels: usize);
integer!(i128_kernels: i128, u128_kernels: u128);
float! {
    f16_kernels: f16, 0x7e00, |wide: f64| f16::from_f32(wide as f32);
    bf16_kernels: bf16, 0x7fc0, |wide: f64| bf16::from_f32(wide as f32);
    f32_kernels: f32, 0x7fc0_0000, |wide: f64| wide as f32;
    f64_kernels: f64, 0x7ff8_0000_0000_0000, |wide: f64| wide;
}

impl Reference for Bool {
    fn edges() -> Vec<Self> {
        bytemuck::cast_vec(u8::edges())
    }

    fn expected(op: Op, a: Self, b: Self) -> Option<Self> {
        let (a, b) = (bool::from(a), bool::from(b));
        Some(Self::from(match op {
            Op::And => a && b,
            Op::Or => a || b,
            Op::Xor => a != b,
            _ => return None,
        }))
    }
}

#[test]
fn bool_kernels() {
    check_element::<Bool>();
}
