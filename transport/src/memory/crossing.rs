//! How bytes best cross between two cores of a node, through memory that both map.
//!
//! On AMD's processors, a core that reads another's fresh cache line takes it over. Unless it then
//! stores to the line, the first core's next store there is slow: a ring of such lines runs at a
//! third of the speed, and between chiplets at a tenth. So a reader *claims* what it has read, by a
//! store that changes nothing. Elsewhere that would cost a transfer of its own, and is left out.

use crate::{Data, Raw};
use farside_datatype::racing::{self, Chunk};

const LINE: usize = 64;

/// The lengths of a ring's pieces. libc copies these by `rep movsb`, with which claims gain little.
pub(crate) const PIECES: std::ops::RangeInclusive<usize> = 2 << 10..=256 << 10;

/// Fewer bytes are not worth a claim, and more have left the cache.
const CLAIMED: std::ops::RangeInclusive<usize> = 4 * LINE..=512 << 10;

/// Whether lines move in that way. It implies AVX.
#[inline]
fn lines_migrate() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4a") && is_x86_feature_detected!("avx"); // only AMD has both
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl Raw {
    /// Readies bytes that this core has read for another core to overwrite. They keep their values.
    ///
    /// # Safety
    /// They must be valid for reads and writes, and nobody else may write them meanwhile.
    #[inline(always)]
    pub unsafe fn claim(self) {
        if CLAIMED.contains(&self.len()) && lines_migrate() {
            // SAFETY: each offset is in the range, which nobody else writes.
            (0..self.len()).step_by(LINE).for_each(|at| unsafe { touch(self.ptr().add(at)) });
        }
    }

    /// [`Raw::copy_from`] and then [`Raw::claim`] of `source`, in one pass.
    ///
    /// # Safety
    /// This range must be valid for writes, and `source` for reads and writes. Nobody else may
    /// write `source` meanwhile.
    #[inline]
    pub unsafe fn take_from(self, source: Self) {
        // SAFETY: the caller vouches for both ranges, and the slice is as long as the source.
        unsafe { copy::<true>(self.slice(0, source.len()).ptr(), source.ptr(), source.len()) }
    }
}

impl Data {
    /// [`Data::unpack`] and then [`Raw::claim`] of `input`.
    ///
    /// # Safety
    /// This must be valid for writes, and `input` for reads and writes. Nobody else may write
    /// `input` meanwhile.
    #[inline]
    pub(crate) unsafe fn take_from(&self, offset: usize, input: Raw) {
        // SAFETY: the caller vouches for the data, and has `input` to itself.
        unsafe {
            match self.contiguous() {
                Some(bytes) => bytes.skip(offset).take_from(input),
                None => {
                    self.unpack(offset, input);
                    input.claim();
                }
            }
        }
    }
}

/// [`Raw::claim`] of a slice.
#[inline(always)]
pub(crate) fn claim(bytes: &mut [u8]) {
    // SAFETY: they are borrowed alone.
    unsafe { Raw::of_mut(bytes).claim() }
}

/// Stores to a byte what it holds.
///
/// # Safety
/// It must be valid for reads and writes.
#[inline(always)]
unsafe fn touch(byte: *mut u8) {
    // SAFETY: the caller vouches for the byte.
    unsafe { u8::load(byte).store(byte) }
}

/// The part of [`Raw::copy_from`] that is too long to inline.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes, and `to` for writes.
#[inline(never)]
pub(super) unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller vouches for both ranges, and nothing is claimed, so `from` is only read.
    unsafe {
        if PIECES.contains(&len) {
            copy::<false>(to, from.cast_mut(), len);
        } else {
            racing::copy_long(from, to, len);
        }
    }
}

/// As `memmove`. It also `CLAIMS` the source if it can do so on the way.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes, and `to` for writes. To claim, see [`Raw::claim`].
#[inline(never)]
unsafe fn copy<const CLAIMS: bool>(to: *mut u8, from: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if len >= 2 * LINE && to.addr().abs_diff(from.addr()) >= len && lines_migrate() {
        // SAFETY: the caller vouches for both ranges, which are apart, and the processor has AVX.
        return unsafe { copy_lines::<CLAIMS>(to, from, len) };
    }
    // SAFETY: the caller vouches for both ranges.
    unsafe { racing::copy_long(from, to, len) };
}

/// The ranges must be apart, and have two lines at least.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn copy_lines<const CLAIMS: bool>(to: *mut u8, from: *mut u8, len: usize) {
    // SAFETY: every line below lies within `len`. Being assembly, a copy may race.
    let line = |at: usize| unsafe {
        std::arch::asm!(
            "vmovups {low}, [{from} + {at}]",
            "vmovups {high}, [{from} + {at} + 32]",
            "vmovups [{to} + {at}], {low}",
            "vmovups [{to} + {at} + 32], {high}",
            from = in(reg) from, to = in(reg) to, at = in(reg) at,
            low = out(ymm_reg) _, high = out(ymm_reg) _,
            options(nostack, preserves_flags),
        );
        if CLAIMS {
            touch(from.add(at));
        }
    };
    let aligned = if CLAIMS { from } else { to };
    line(0);
    (LINE - aligned.addr() % LINE..len - LINE).step_by(LINE).for_each(line);
    line(len - LINE);
    std::arch::x86_64::_mm256_zeroupper();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_and_claims_are_right_at_every_alignment_and_overlap() {
        let mut random = fastrand::Rng::with_seed(1);
        let original = Vec::from_iter((0..8 << 10).map(|_| random.u8(..)));
        for round in 0..4000 {
            let len = [0, *PIECES.start()][round / 2 % 2] + random.usize(..300);
            let [to, from] = [(); 2].map(|()| random.usize(..=original.len() - len));
            let (mut bytes, mut expected) = (original.clone(), original.clone());
            expected.copy_within(from..from + len, to);
            let all = Raw::of_mut(&mut bytes);
            // SAFETY: both ranges lie in the vector.
            unsafe {
                [Raw::copy_from, Raw::take_from][round % 2](all.skip(to), all.slice(from, len));
                all.slice(from, len).claim();
            }
            assert!(bytes == expected, "{len} bytes from {from} to {to}");
        }
    }
}
