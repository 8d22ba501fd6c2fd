//! Sums and products of [`F80`], by the x87's own instructions.
//!
//! Invariant: each block of assembly finds the x87's stack empty, and leaves it so.

use std::arch::asm;

use super::arithmetic::{Combine, Prod, Sum};
use crate::F80;

macro_rules! instruction {
    ($op:ident, $name:literal) => {
        impl Combine<F80> for $op {
            #[inline(always)]
            fn combine(a: F80, b: F80) -> F80 {
                let mut result = F80::from_bits(0);
                // SAFETY: it reads 10 of the 16 bytes of `a` and of `b`, and writes 10 of `result`.
                // It declares the whole stack clobbered, and pops the two values that it pushes.
                unsafe {
                    asm!(
                        "fld tbyte ptr [{a}]",
                        "fld tbyte ptr [{b}]",
                        concat!($name, " st(1), st"),
                        "fstp tbyte ptr [{result}]",
                        a = in(reg) &a,
                        b = in(reg) &b,
                        result = in(reg) &mut result,
                        out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                        out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                        options(nostack),
                    );
                }
                result
            }
        }
    };
}

instruction!(Sum, "faddp");
instruction!(Prod, "fmulp");
