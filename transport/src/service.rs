//! Operations that run on a CPU next to the memory.
//!
//! An origin that maps a region runs the service itself. Any other sends a request to the owner,
//! whose program or agent runs the same function. So each operation is written once, and is atomic
//! in the same way for every origin.

use crate::{Error, Raw, error};
use std::sync::atomic::AtomicU64;

/// The arguments of a service.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The part of the region to work on.
    pub target: Raw,
    /// Two numbers from the origin.
    pub operands: [u64; 2],
    /// Bytes from the origin.
    pub input: Raw,
    /// Room for the answer to the origin.
    pub output: Raw,
}

/// An operation on exposed memory. Every rank must start with the same services.
#[derive(Clone, Copy, Debug)]
pub struct Service {
    /// Names it on the wire. Those under [`Service::FIRST_FREE_ID`] are reserved.
    pub id: u8,
    /// Does the work, or returns false without doing any if the lengths or alignment are wrong.
    /// It may rely on the three ranges being valid, though others may be using the target too.
    pub run: unsafe fn(Call) -> bool,
}

impl Service {
    /// The lowest id that a layer above may use.
    pub const FIRST_FREE_ID: u8 = 16;
}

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
