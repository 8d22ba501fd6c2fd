//! A neighbour's private memory, as the kernel shows it in `/proc/PID/mem`.
//!
//! Unlike a process's number, the open file never comes to name another process. Opening it takes the
//! right to trace that process, which Yama or a container may deny.

use super::mailbox::Mailbox;
use crate::Raw;
use crate::lane::network::Rdma;
use rustix::fs::{Mode, OFlags};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::OnceLock;

pub(super) struct Heap {
    path: String,
    /// Opened on first use. `None` if that was refused.
    file: OnceLock<Option<OwnedFd>>,
}

impl Heap {
    pub fn of(pid: i32) -> Self {
        Self { path: format!("/proc/{pid}/mem"), file: OnceLock::new() }
    }

    /// Writes or reads the bytes at `address`, unless the owner has failed or the kernel refuses. A
    /// refusal may leave a part copied. `is_alive` says whether the process still has its number.
    ///
    /// # Safety
    /// `local` must be valid for `op`, and the owner must allow `op` on its bytes while it runs.
    pub unsafe fn copy(
        &self,
        (owner, is_alive): (&Mailbox, impl FnOnce() -> bool),
        op: Rdma,
        address: u64,
        local: Raw,
    ) -> bool {
        let flags = OFlags::RDWR | OFlags::CLOEXEC;
        let open =
            || rustix::fs::open(&self.path, flags, Mode::empty()).ok().filter(|_| is_alive());
        let Some(file) = self.file.get_or_init(open) else { return false };
        let (file, bytes, len, at) =
            (file.as_raw_fd(), local.ptr().cast(), local.len(), address as i64);
        // SAFETY: the caller vouches for `local`. It may race, so the kernel gets no slice of it.
        let copy = || unsafe {
            match op {
                Rdma::Read => libc::pread(file, bytes, len, at),
                _ => libc::pwrite(file, bytes, len, at),
            }
        };
        owner.visit(copy) == Some(len as isize)
    }
}
