//! Which operations each element has, and the loops that run them.

use half::{bf16, f16};
use num_complex::Complex;

use super::arithmetic::*;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use super::converted::{self, Converted};
use super::isa::{self, Isa, Sweep};
use crate::value::*;
use crate::{Element, F80, F128, Op};

/// The loops for `op` on `element`, if it is defined there.
pub fn select(element: Element, op: Op, isa: Isa) -> Option<[Sweep; 2]> {
    macro_rules! choose {
        ($loops:ident: $($type:ty => $($name:ident)+),+) => {
            match op {
                $($(Op::$name => $loops!($type, $name),)+)+
                _ => return None,
            }
        };
    }
    macro_rules! vector {
        ($type:ty, $op:ty) => {
            isa.sweeps::<$type, $op>()
        };
    }
    // No vector instruction serves these types, so one copy of their loops does for every set.
    macro_rules! scalar {
        ($type:ty, $op:ty) => {
            isa::portable_sweeps::<$type, $op>()
        };
    }
    // Only order tells signed from unsigned, so the two share all their other loops.
    macro_rules! integer {
        ($loops:ident: $ordered:ty, $bits:ty) => {
            choose!($loops: $ordered => Min Max, $bits => Sum Prod BitAnd BitOr BitXor And Or Xor)
        };
    }
    Some(match element {
        Element::I8 => integer!(vector: i8, u8),
        Element::I16 => integer!(vector: i16, u16),
        Element::I32 => integer!(vector: i32, u32),
        Element::I64 => integer!(vector: i64, u64),
        Element::I128 => integer!(scalar: i128, u128),
        Element::U8 => integer!(vector: u8, u8),
        Element::U16 => integer!(vector: u16, u16),
        Element::U32 => integer!(vector: u32, u32),
        Element::U64 => integer!(vector: u64, u64),
        Element::U128 => integer!(scalar: u128, u128),
        Element::Bool => choose!(vector: u8 => And Or Xor),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        Element::F16 | Element::ComplexF16 if converted::is_in(isa) && op == Op::Sum => {
            vector!(f16, Converted<Sum>)
        }
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        Element::F16 if converted::is_in(isa) && op == Op::Prod => vector!(f16, Converted<Prod>),
        Element::F16 => choose!(vector: f16 => Sum Prod Min Max),
        Element::Bf16 => choose!(vector: bf16 => Sum Prod Min Max),
        Element::F32 => choose!(vector: f32 => Sum Prod Min Max),
        Element::F64 => choose!(vector: f64 => Sum Prod Min Max),
        Element::F128 => choose!(scalar: F128 => Sum Prod Min Max),
        // A complex sum is two real ones.
        Element::ComplexF16 => choose!(vector: f16 => Sum, Complex<f16> => Prod),
        Element::ComplexF128 => choose!(scalar: F128 => Sum, Complex<F128> => Prod),
        Element::ComplexF32 => choose!(vector: f32 => Sum, Complex<f32> => Prod),
        Element::ComplexF64 => choose!(vector: f64 => Sum, Complex<f64> => Prod),
        #[cfg(target_arch = "x86_64")]
        Element::F80 => choose!(scalar: F80 => Sum Prod Min Max),
        #[cfg(target_arch = "x86_64")]
        Element::ComplexF80 => choose!(scalar: F80 => Sum, Complex<F80> => Prod),
        #[cfg(not(target_arch = "x86_64"))]
        Element::F80 => choose!(scalar: F80 => Min Max),
        #[cfg(not(target_arch = "x86_64"))]
        Element::ComplexF80 => return None,
        Element::I16I32 => choose!(vector: I16I32 => MinLoc MaxLoc),
        Element::I32I32 => choose!(vector: I32I32 => MinLoc MaxLoc),
        Element::I64I32 => choose!(vector: I64I32 => MinLoc MaxLoc),
        Element::F32I32 => choose!(vector: F32I32 => MinLoc MaxLoc),
        Element::F64I32 => choose!(vector: F64I32 => MinLoc MaxLoc),
        Element::F80I32 => choose!(scalar: F80I32 => MinLoc MaxLoc),
        Element::F128I32 => choose!(scalar: F128I32 => MinLoc MaxLoc),
        Element::F32F32 => choose!(vector: F32F32 => MinLoc MaxLoc),
        Element::F64F64 => choose!(vector: F64F64 => MinLoc MaxLoc),
    })
}
