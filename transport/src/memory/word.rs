//! The 8-byte words that signals and the processor's atomics work on.

use crate::{Error, Raw, error};
use std::sync::atomic::AtomicU64;

/// Views `bytes` as an atomic, if they are exactly one aligned 8-byte word.
///
/// # Safety
/// `bytes` must be valid for reads and writes during `'a`.
#[inline]
pub(crate) unsafe fn word<'a>(bytes: Raw) -> Option<&'a AtomicU64> {
    let fits = bytes.len() == 8 && bytes.ptr().addr().is_multiple_of(8);
    // SAFETY: the pointer is aligned and covers 8 bytes, by the check above. The caller guarantees
    // that they are readable and writable during `'a`.
    fits.then(|| unsafe { AtomicU64::from_ptr(bytes.ptr().cast()) })
}

#[cold]
pub(crate) fn misaligned() -> Error {
    error!(Argument, "signals and atomics on words need an address that is a multiple of 8")
}
