//! The lane's own memory: one slot for each request that can be in flight.
//!
//! A slot is a context, which the provider may use as it likes (`FI_CONTEXT2`), and a buffer for
//! one message. Slots never move, and share no page with the program's memory.

use super::sys::{Opaque, fi_context2};
use super::wire::MESSAGE_MAX;
use crate::limits::exhausted;
use crate::{Raw, Result};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

const CONTEXT: usize = size_of::<fi_context2>();
const STRIDE: usize = (CONTEXT + MESSAGE_MAX).next_multiple_of(64);

pub(super) type Slot = usize;

pub(super) struct Slots(Raw);

impl Slots {
    pub fn new(count: usize) -> Result<Self> {
        let (len, access) = (count * STRIDE, ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        match unsafe { mmap_anonymous(std::ptr::null_mut(), len, access, MapFlags::PRIVATE) } {
            Ok(start) => Ok(Self(Raw::new(start.cast(), len))),
            Err(cause) => Err(exhausted(format_args!("map {len} bytes for messages"), cause)),
        }
    }

    pub fn all(&self) -> Raw {
        self.0
    }

    #[inline]
    pub fn context(&self, slot: Slot) -> *mut fi_context2 {
        self.0.slice(slot * STRIDE, CONTEXT).ptr().cast()
    }

    #[inline]
    pub fn buffer(&self, slot: Slot) -> Raw {
        self.0.slice(slot * STRIDE + CONTEXT, MESSAGE_MAX)
    }

    /// The slot whose context this is.
    #[inline]
    pub fn find(&self, context: Opaque) -> Option<Slot> {
        let offset = context.addr().wrapping_sub(self.0.ptr().addr());
        (offset < self.0.len()).then_some(offset / STRIDE)
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and whoever lent it to a provider has closed that.
        let _ = unsafe { munmap(self.0.ptr().cast(), self.0.len()) };
    }
}
