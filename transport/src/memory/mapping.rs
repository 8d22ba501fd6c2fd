//! Memory that a lane has mapped. It never moves.

use crate::job::limits::exhausted;
use crate::{Raw, Result};
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;

const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

pub(crate) struct Mapping(Raw);

impl Mapping {
    /// A part of some rank's shared file.
    pub fn shared(file: BorrowedFd<'_>, offset: u64, len: usize) -> Result<Self, Errno> {
        super::headroom::take()?;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start = unsafe { mmap(null_mut(), len, ACCESS, MapFlags::SHARED, file, offset) }?;
        Ok(Self(Raw::new(start.cast(), len)))
    }

    /// Zeroes that share no page with the program's memory, even across a fork. An error says that
    /// they were wanted for `purpose`.
    pub fn private(len: usize, purpose: &str) -> Result<Self> {
        let _ = super::headroom::take(); // a lane cannot do without these, so they may use the reserve
        // SAFETY: as above.
        let start = unsafe { mmap_anonymous(null_mut(), len, ACCESS, MapFlags::PRIVATE) }
            .map_err(|cause| exhausted(format_args!("map {len} bytes for {purpose}"), cause))?;
        Ok(Self(Raw::new(start.cast(), len)))
    }

    /// They are valid until this is dropped.
    #[inline]
    pub fn bytes(&self) -> Raw {
        self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        super::headroom::give_back();
        // It goes through libc, so that the registration cache hears of it.
        // SAFETY: this is the range that was mapped. Its users keep `self` alive, and whoever lent it
        // to a device has closed that.
        unsafe { libc::munmap(self.0.ptr().cast(), self.0.len()) };
    }
}
