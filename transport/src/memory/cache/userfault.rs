//! A userfaultfd that reports changes to mappings, and never a page fault.
//!
//! Ranges are registered for write protection, and no page is ever protected. So faults take the
//! kernel's usual path, and only the events of userfaultfd(2) come here.

use linux_raw_sys::general::{self as sys, uffd_msg, uffdio_range};
use linux_raw_sys::ioctl::{UFFDIO_API, UFFDIO_CONTINUE, UFFDIO_REGISTER, UFFDIO_WRITEPROTECT};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, Result, read, retry_on_intr};
use rustix::ioctl::{Opcode, Updater, ioctl};
use rustix::mm::{UserfaultfdFlags, userfaultfd};
use std::ops::Range;
use std::os::fd::OwnedFd;

/// The last came with Linux 5.19. By then the kernel also counts unread events exactly, and leaves
/// pinned pages with the parent of a fork.
const FEATURES: u32 = sys::UFFD_FEATURE_EVENT_UNMAP
    | sys::UFFD_FEATURE_EVENT_REMOVE
    | sys::UFFD_FEATURE_EVENT_REMAP
    | sys::UFFD_FEATURE_WP_HUGETLBFS_SHMEM;

pub(super) struct Userfault(OwnedFd);

impl Userfault {
    pub fn open() -> Result<Self> {
        let unprivileged = UserfaultfdFlags::from_bits_retain(sys::UFFD_USER_MODE_ONLY);
        let flags = unprivileged | UserfaultfdFlags::CLOEXEC | UserfaultfdFlags::NONBLOCK;
        // SAFETY: this type never fills or protects a page.
        let this = Self(unsafe { userfaultfd(flags) }?);
        let mut api =
            sys::uffdio_api { api: sys::UFFD_API.into(), features: FEATURES.into(), ioctls: 0 };
        // SAFETY: the request takes this type.
        unsafe { ioctl(&this.0, Updater::<{ UFFDIO_API as Opcode }, _>::new(&mut api)) }?;
        Ok(this)
    }

    /// From now on, a thread that unmaps, moves or discards any of `pages` sleeps until its event
    /// has been read.
    pub fn watch(&self, pages: Range<u64>) -> Result<()> {
        let range = uffdio_range { start: pages.start, len: pages.end - pages.start };
        let mode = sys::UFFDIO_REGISTER_MODE_WP.into();
        let mut request = sys::uffdio_register { range, mode, ioctls: 0 };
        // SAFETY: the request takes this type.
        unsafe { ioctl(&self.0, Updater::<{ UFFDIO_REGISTER as Opcode }, _>::new(&mut request)) }
    }

    /// Whether the event of every change so far has been read.
    ///
    /// The kernel frees an address before it queues the event, so another thread can map it again
    /// first. Meanwhile it refuses this request with EAGAIN, before it sees that the range is empty.
    pub fn is_drained(&self) -> bool {
        let range = uffdio_range { start: 0, len: 0 };
        let mut request = sys::uffdio_writeprotect { range, mode: 0 };
        // SAFETY: the request takes this type.
        let answer = unsafe {
            ioctl(&self.0, Updater::<{ UFFDIO_WRITEPROTECT as Opcode }, _>::new(&mut request))
        };
        answer == Err(Errno::INVAL)
    }

    /// Whether `pages` are known to lie in one watched mapping. `shmat` replaces one with no event.
    ///
    /// The request looks for that mapping first. It then refuses private memory, and in a file it
    /// maps at most the pages that the addresses lead to already.
    pub fn is_watching(&self, pages: &Range<u64>) -> bool {
        let range = uffdio_range { start: pages.start, len: pages.end - pages.start };
        let mut request = sys::uffdio_continue { range, mode: 0, mapped: 0 };
        // SAFETY: the request takes this type.
        let answer = unsafe {
            ioctl(&self.0, Updater::<{ UFFDIO_CONTINUE as Opcode }, _>::new(&mut request))
        };
        matches!(answer, Ok(()) | Err(Errno::INVAL | Errno::EXIST | Errno::FAULT))
    }

    /// Sleeps until there is an event.
    pub fn wait(&self) -> Result<()> {
        retry_on_intr(|| poll(&mut [PollFd::new(&self.0, PollFlags::IN)], None)).map(drop)
    }

    /// Reads an event, if there is one, and returns the addresses that have lost their pages.
    pub fn next(&self) -> Result<Option<Range<u64>>> {
        let mut bytes = [0; size_of::<uffd_msg>()];
        match read(&self.0, &mut bytes) {
            Err(Errno::AGAIN) => return Ok(None),
            outcome => outcome?,
        };
        // SAFETY: a message is plain integers, whichever member of its union is read.
        let (event, remove, remap) = unsafe {
            let message = bytes.as_ptr().cast::<uffd_msg>().read_unaligned();
            (message.event, message.arg.remove, message.arg.remap)
        };
        Ok(match event.into() {
            sys::UFFD_EVENT_UNMAP | sys::UFFD_EVENT_REMOVE => Some(remove.start..remove.end),
            sys::UFFD_EVENT_REMAP => Some(remap.from..remap.from + remap.len),
            _ => None,
        })
    }
}
