//! A userfaultfd that reports changes to mappings, and never a page fault.
//!
//! Ranges are registered for write protection, and no page is ever protected. So faults take the
//! kernel's usual path, and only the events of userfaultfd(2) come here.

use linux_raw_sys::general::{self as sys, uffd_msg, uffdio_range};
use linux_raw_sys::ioctl::{UFFDIO_API, UFFDIO_REGISTER};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, Result, read, retry_on_intr};
use rustix::ioctl::{Opcode, Updater, ioctl};
use rustix::mm::{UserfaultfdFlags, userfaultfd};
use std::ops::Range;
use std::os::fd::OwnedFd;

/// Write protection came with Linux 5.7 on x86-64, and with 6.10 on Arm.
const FEATURES: u32 = sys::UFFD_FEATURE_EVENT_UNMAP
    | sys::UFFD_FEATURE_EVENT_REMOVE
    | sys::UFFD_FEATURE_EVENT_REMAP
    | sys::UFFD_FEATURE_PAGEFAULT_FLAG_WP;

pub(super) struct Userfault(OwnedFd);

impl Userfault {
    pub fn open() -> Result<Self> {
        let unprivileged = UserfaultfdFlags::from_bits_retain(sys::UFFD_USER_MODE_ONLY);
        let flags = UserfaultfdFlags::CLOEXEC | UserfaultfdFlags::NONBLOCK;
        // SAFETY: this type never fills or protects a page.
        let open = |flags| unsafe { userfaultfd(flags) };
        // Before Linux 5.11 there is no such flag, and usually no need for it.
        let this = Self(open(flags | unprivileged).or_else(|_| open(flags))?);
        let mut api =
            sys::uffdio_api { api: sys::UFFD_API.into(), features: FEATURES.into(), ioctls: 0 };
        // SAFETY: the request takes this type.
        unsafe { ioctl(&this.0, Updater::<{ UFFDIO_API as Opcode }, _>::new(&mut api)) }?;
        let all = u64::from(FEATURES);
        if api.features & all == all { Ok(this) } else { Err(Errno::OPNOTSUPP) }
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
