//! The instruction sets that the loop is compiled for, and which of them this processor has.

use std::fmt;

use bytemuck::Pod;

use super::arithmetic::Combine;

/// A compiled loop over `left`, `right`, `out`, `copy` and their length in bytes.
pub type Sweep = unsafe fn(*const u8, *const u8, *mut u8, *mut u8, usize);

/// A set of instructions that kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// What every processor of the build's target has: SSE2 on x86-64, Neon on 64-bit Arm.
    Portable,
    /// x86-64 with AVX2 and F16C.
    Avx2,
    /// x86-64 with AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl Isa {
    /// Every set, from the narrowest to the widest.
    pub const ALL: &[Self] = &[Self::Portable, Self::Avx2, Self::Avx512];

    /// The widest set that this processor has.
    pub fn best() -> Self {
        Self::ALL.iter().copied().rfind(|isa| isa.is_available()).unwrap_or(Self::Portable)
    }

    /// Whether this processor has the set.
    pub fn is_available(self) -> bool {
        match self {
            Self::Portable => true,
            Self::Avx2 => avx2::is_available(),
            Self::Avx512 => avx512::is_available(),
        }
    }

    /// The loop that stores each result once, and the one that stores it twice. They may be called
    /// only if this set is available.
    pub(super) fn sweeps<T: Pod, C: Combine<T>>(self) -> [Sweep; 2] {
        match self {
            Self::Portable => portable_sweeps::<T, C>(),
            Self::Avx2 => [avx2::sweep::<T, C, false>, avx2::sweep::<T, C, true>],
            Self::Avx512 => [avx512::sweep::<T, C, false>, avx512::sweep::<T, C, true>],
        }
    }
}

/// The loops of [`Isa::Portable`], without compiling those of the other sets.
pub fn portable_sweeps<T: Pod, C: Combine<T>>() -> [Sweep; 2] {
    [portable::sweep::<T, C, false>, portable::sweep::<T, C, true>]
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Portable => "portable",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
        })
    }
}

mod portable {
    pub use crate::kernel::sweep::sweep;
}

/// Defines a module from one list of features, so that what is enabled is what is detected.
macro_rules! x86 {
    ($name:ident: $($feature:tt),+) => {
        #[cfg(target_arch = "x86_64")]
        mod $name {
            use super::{Combine, Pod, portable};

            pub fn is_available() -> bool {
                $(is_x86_feature_detected!($feature))&&+
            }

            /// # Safety
            ///
            /// [`is_available`] is true, and the pointers, `bytes` and `C` meet the requirements of
            /// [`portable::sweep`].
            $(#[target_feature(enable = $feature)])+
            pub unsafe fn sweep<T: Pod, C: Combine<T>, const TWICE: bool>(
                left: *const u8,
                right: *const u8,
                out: *mut u8,
                copy: *mut u8,
                bytes: usize,
            ) {
                // SAFETY: the caller guarantees that the buffers hold `bytes` of whole elements and
                // that no output partly overlaps an operand, and that the processor has the
                // instructions that `C` uses. The arguments are passed on unchanged.
                unsafe { portable::sweep::<T, C, TWICE>(left, right, out, copy, bytes) }
            }
        }

        #[cfg(not(target_arch = "x86_64"))]
        mod $name {
            pub use super::portable::sweep;

            pub fn is_available() -> bool {
                false
            }
        }
    };
}

x86!(avx2: "avx2", "f16c");
x86!(avx512: "avx512f", "avx512bw", "avx512dq", "avx512vl", "f16c");
