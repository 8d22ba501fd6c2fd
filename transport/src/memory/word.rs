//! The 8-byte words that signals and the processor's atomics work on.

use crate::{Error, Raw, error};
use std::sync::atomic::AtomicU64;

/// The aligned word that `bytes` covers exactly, if it does.
///
/// # Safety
/// `bytes` must be valid for reads and writes during `'a`.
#[inline]
pub(crate) unsafe fn word<'a>(bytes: Raw) -> Option<&'a AtomicU64> {
    let fits = bytes.len() == 8 && bytes.ptr().addr().is_multiple_of(8);
    // SAFETY: the word is aligned, and the caller vouches for the rest.
    fits.then(|| unsafe { AtomicU64::from_ptr(bytes.ptr().cast()) })
}

#[cold]
pub(crate) fn misaligned() -> Error {
    error!(Argument, "signals and atomics on words need an address that is a multiple of 8")
}
