//! Memory that a lane has mapped. It never moves.

use super::headroom::{self, Need};
use crate::job::fork::Precaution;
use crate::job::limits::exhausted;
use crate::{Raw, Result};
use rustix::io::Errno;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap, mmap_anonymous, mprotect};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::ptr::null_mut;

const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

pub(crate) struct Mapping(Raw, Option<Precaution>);

impl Mapping {
    /// Maps part of some rank's shared file, which should stay open for as long as the mapping
    /// lives. In the child of a fork, the mapping becomes private.
    pub fn shared(
        file: BorrowedFd<'_>,
        offset: u64,
        len: usize,
        need: Need,
    ) -> Result<Self, Errno> {
        headroom::take(need)?;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start = unsafe { mmap(null_mut(), len, ACCESS, MapFlags::SHARED, file, offset) }?;
        let (bytes, file) = (Raw::new(start.cast(), len), file.as_raw_fd());
        // SAFETY: `bytes` is the mapping of `file` at `offset` that was just made. `drop` removes
        // the precaution before it unmaps them, so the closure never runs on a stale range.
        Ok(Self(bytes, Some(Precaution::new(move || unsafe { make_private(bytes, file, offset) }))))
    }

    /// Maps zeroed memory that shares no page with the program's, even across a fork. `purpose`
    /// goes into the error message.
    pub fn private(len: usize, purpose: &str) -> Result<Self> {
        let _ = headroom::take(Need::Vital);
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start = unsafe { mmap_anonymous(null_mut(), len, ACCESS, MapFlags::PRIVATE) }
            .map_err(|cause| exhausted(format_args!("map {len} bytes for {purpose}"), cause))?;
        Ok(Self(Raw::new(start.cast(), len), None))
    }

    /// The mapped bytes, which are valid until this is dropped.
    #[inline]
    pub fn bytes(&self) -> Raw {
        self.0
    }
}

/// Remaps `bytes` as copy-on-write, so that this process's stores do not reach the file. If strict
/// overcommit refuses that, they become read-only instead.
///
/// # Safety
/// `bytes` must be a mapping of `file` from `offset`.
unsafe fn make_private(bytes: Raw, file: RawFd, offset: u64) {
    let (start, flags) =
        (bytes.ptr().cast(), MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE);
    // SAFETY: the caller guarantees that `bytes` maps `file` at `offset`, so each fixed mapping
    // replaces only that range, and shows the same contents.
    unsafe {
        let map =
            |access| mmap(start, bytes.len(), access, flags, BorrowedFd::borrow_raw(file), offset);
        if map(ACCESS).is_err() && mprotect(start, bytes.len(), MprotectFlags::READ).is_err() {
            let _ = map(ProtFlags::READ); // a failed attempt may have unmapped them
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        headroom::give_back();
        self.1 = None;
        // It goes through libc, so that the registration cache hears of it.
        // SAFETY: this is the range that was mapped. Its users keep `self` alive, and whoever lent it
        // to a device has closed that.
        unsafe { libc::munmap(self.0.ptr().cast(), self.0.len()) };
    }
}
