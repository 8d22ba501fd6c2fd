//! The memory of a network lane's own buffers.

use crate::limits::exhausted;
use crate::{Raw, Result};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

/// A zeroed mapping. It never moves, and shares no page with the program's memory, even across a
/// fork.
pub(super) struct Pages(Raw);

impl Pages {
    /// An error says that the bytes were wanted for `purpose`.
    pub fn new(len: usize, purpose: &str) -> Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so the mapping replaces nothing.
        let start = unsafe { mmap_anonymous(std::ptr::null_mut(), len, access, MapFlags::PRIVATE) }
            .map_err(|cause| exhausted(format_args!("map {len} bytes for {purpose}"), cause))?;
        Ok(Self(Raw::new(start.cast(), len)))
    }

    /// They are valid until this is dropped.
    #[inline]
    pub fn bytes(&self) -> Raw {
        self.0
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `new` made this mapping, and whoever lent it to a device has closed that.
        let unmapped = unsafe { munmap(self.0.ptr().cast(), self.0.len()) };
        debug_assert!(unmapped.is_ok());
    }
}
