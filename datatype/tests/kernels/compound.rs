//! References for complex numbers and pairs, made from those of their parts.

use std::cmp::Ordering::{Equal, Greater, Less};

use farside_datatype::*;
use fastrand::Rng;

use crate::{Reference, check_element};

macro_rules! complex {
    ($name:ident: $part:ty, $negate:expr) => {
        impl Reference for Complex<$part> {
            fn edges() -> Vec<Self> {
                let parts = <$part>::edges();
                let others = parts.iter().cycle().skip(7);
                parts.iter().zip(others).map(|(&re, &im)| Self::new(re, im)).collect()
            }

            fn expected(op: Op, a: Self, b: Self) -> Option<Self> {
                let add = |x, y| <$part>::expected(Op::Sum, x, y);
                let times = |x, y| <$part>::expected(Op::Prod, x, y);
                Some(match op {
                    Op::Sum => Self::new(add(a.re, b.re)?, add(a.im, b.im)?),
                    Op::Prod => Self::new(
                        add(times(a.re, b.re)?, times($negate(a.im), b.im)?)?,
                        add(times(a.im, b.re)?, times(a.re, b.im)?)?,
                    ),
                    _ => return None,
                })
            }

            fn same_but_for_nan(self, other: Self) -> bool {
                self.re.same_but_for_nan(other.re) && self.im.same_but_for_nan(other.im)
            }

            fn random(rng: &mut Rng) -> Self {
                Self::new(<$part>::random(rng), <$part>::random(rng))
            }
        }

        #[test]
        fn $name() {
            check_element::<Complex<$part>>();
        }
    };
}

complex!(complex_f16_kernels: f16, |x: f16| -x);
complex!(complex_f32_kernels: f32, |x: f32| -x);
complex!(complex_f64_kernels: f64, |x: f64| -x);
complex!(complex_f80_kernels: F80, crate::extended::negate);
complex!(complex_f128_kernels: F128, crate::quadruple::negate);

macro_rules! pair {
    ($($name:ident: $pair:ty, $value:ty;)+) => {$(
        impl Reference for $pair {
            fn edges() -> Vec<Self> {
                let both = |value| [Self::new(value, -1 as _), Self::new(value, 5 as _)];
                <$value>::edges().into_iter().flat_map(both).collect()
            }

            fn expected(op: Op, a: Self, b: Self) -> Option<Self> {
                let (plain, better) = match op {
                    Op::MinLoc => (Op::Min, Less),
                    Op::MaxLoc => (Op::Max, Greater),
                    _ => return None,
                };
                let is_nan = |pair: Self| pair.value.partial_cmp(&pair.value).is_none();
                let lower = Reference::expected(Op::Min, a.index, b.index)?;
                let index = match a.value.partial_cmp(&b.value) {
                    Some(Equal) => lower,
                    Some(order) if order == better => a.index,
                    None if is_nan(a) && is_nan(b) => lower,
                    None if is_nan(a) => a.index,
                    _ => b.index,
                };
                Some(Self::new(Reference::expected(plain, a.value, b.value)?, index))
            }

            /// Its padding is random too.
            fn random(rng: &mut Rng) -> Self {
                let mut pair = Self::default();
                rng.fill(bytemuck::bytes_of_mut(&mut pair));
                pair.value = <$value>::random(rng);
                pair
            }
        }

        #[test]
        fn $name() {
            check_element::<$pair>();
        }
    )+};
}

pair! {
    i16_i32_kernels: I16I32, i16;
    i32_i32_kernels: I32I32, i32;
    i64_i32_kernels: I64I32, i64;
    f32_i32_kernels: F32I32, f32;
    f64_i32_kernels: F64I32, f64;
    f80_i32_kernels: F80I32, F80;
    f128_i32_kernels: F128I32, F128;
    f32_f32_kernels: F32F32, f32;
    f64_f64_kernels: F64F64, f64;
}
