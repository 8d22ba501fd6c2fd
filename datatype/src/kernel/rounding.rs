//! Keeps a thread's floating-point mode out of reductions.
//!
//! A program may change how its threads round, flush subnormals to zero, or trap. Which thread runs a
//! reduction is a matter of timing, so ranks would get different bits. So each kernel reads the
//! mode, which is written only where it is not the default.

use std::hint::black_box;

use crate::Element::{self, *};

/// Whether the processor's floating-point unit may take part in reducing `element`.
pub fn has_floats(element: Element) -> bool {
    let value = element.pair().map_or(element, |(value, _index)| value);
    matches!(value.real(), F16 | Bf16 | F32 | F64 | F80)
}

/// `a + b`, as a [`Kernel`](super::Kernel) adds them.
///
/// Reading the mode costs several times as much as one atomic sum. For values far from overflow and
/// from the subnormals only the rounding matters, and two sums show that.
#[inline(always)]
pub fn add_floats(a: f64, b: f64) -> f64 {
    let is_ordinary = |value: f64| {
        let magnitude = value.to_bits() << 1;
        (magnitude >> 53).wrapping_sub(64) < 1920 || magnitude == 0
    };
    // Here doubles are 2 apart, so any other rounding takes both sums to the same one.
    let probe = black_box((1u64 << 53) as f64);
    let rounds_to_nearest = probe + 1.5 > probe + 0.5;
    if rounds_to_nearest && is_ordinary(a) && is_ordinary(b) {
        a + b
    } else {
        add_in_default_mode(a, b)
    }
}

#[cold]
#[inline(never)]
fn add_in_default_mode(a: f64, b: f64) -> f64 {
    let _mode = DefaultMode::enter();
    // The compiler knows of no modes, and could otherwise move the sum out from between the changes.
    black_box(black_box(a) + b)
}

/// While it lives, this thread rounds to nearest and keeps subnormals. It holds the mode to go back to.
pub struct DefaultMode(Option<Mode>);

impl DefaultMode {
    #[inline(always)]
    pub fn enter() -> Self {
        let found = Mode::get();
        Self((found != found.made_default()).then(|| {
            found.made_default().set();
            found
        }))
    }
}

impl Drop for DefaultMode {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(found) = self.0 {
            found.set();
        }
    }
}

/// The control words of SSE and of the x87.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, PartialEq)]
struct Mode(u32, u16);

#[cfg(target_arch = "x86_64")]
impl Mode {
    #[inline(always)]
    fn get() -> Self {
        let (mut sse, mut x87) = (0u32, 0u16);
        // SAFETY: each instruction stores one word, to a variable of that size.
        unsafe {
            std::arch::asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &mut sse, in(reg) &mut x87,
                options(nostack, preserves_flags));
        }
        Self(sse, x87)
    }

    /// SSE keeps its record of exceptions, and masks them all. The x87 keeps its masks, because
    /// lifting one again would trap for what happened meanwhile, and works at full precision.
    #[inline(always)]
    fn made_default(self) -> Self {
        Self(self.0 & 0x3f | 0x1f80, self.1 & !0xf00 | 0x300)
    }

    #[cold]
    fn set(self) {
        // SAFETY: the words are the thread's own, or the default that Rust's code is compiled for.
        unsafe {
            std::arch::asm!("ldmxcsr [{}]", "fldcw [{}]", in(reg) &self.0, in(reg) &self.1,
                options(nostack));
        }
    }
}

/// The register `FPCR`, on 64-bit Arm. On other processors the mode is left as it is.
#[cfg(not(target_arch = "x86_64"))]
#[derive(Clone, Copy, PartialEq)]
struct Mode(u64);

#[cfg(not(target_arch = "x86_64"))]
impl Mode {
    #[inline(always)]
    fn get() -> Self {
        #[cfg(target_arch = "aarch64")]
        // SAFETY: any program may read the register.
        unsafe {
            let word;
            std::arch::asm!("mrs {}, fpcr", out(reg) word, options(nostack, preserves_flags));
            Self(word)
        }
        #[cfg(not(target_arch = "aarch64"))]
        Self(0)
    }

    #[inline(always)]
    fn made_default(self) -> Self {
        Self(0)
    }

    #[cold]
    fn set(self) {
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the word is the thread's own, or the default that Rust's code is compiled for.
        unsafe {
            std::arch::asm!("msr fpcr, {}", in(reg) self.0, options(nostack, preserves_flags));
        }
    }
}
