//! The lane's own memory: one slot for each request that can be in flight.
//!
//! A slot is a context, which the provider may use as it likes (`FI_CONTEXT2`), and a buffer for
//! one message.

use super::sys::{Opaque, fi_context2};
use super::wire::MESSAGE_MAX;
use crate::memory::mapping::Mapping;
use crate::{Raw, Result};

const CONTEXT: usize = size_of::<fi_context2>();
const STRIDE: usize = (CONTEXT + MESSAGE_MAX).next_multiple_of(64);

pub(super) type Slot = usize;

pub(super) struct Slots(Mapping);

impl Slots {
    pub fn new(count: usize) -> Result<Self> {
        Mapping::private(count * STRIDE, "messages").map(Self)
    }

    #[inline]
    pub fn all(&self) -> Raw {
        self.0.bytes()
    }

    /// The memory of some of them.
    pub fn range(&self, slots: std::ops::Range<Slot>) -> Raw {
        self.all().slice(slots.start * STRIDE, slots.len() * STRIDE)
    }

    #[inline]
    pub fn context(&self, slot: Slot) -> *mut fi_context2 {
        self.all().slice(slot * STRIDE, CONTEXT).ptr().cast()
    }

    #[inline]
    pub fn buffer(&self, slot: Slot) -> Raw {
        self.all().slice(slot * STRIDE + CONTEXT, MESSAGE_MAX)
    }

    /// The slot whose context this is.
    #[inline]
    pub fn find(&self, context: Opaque) -> Option<Slot> {
        let offset = context.addr().wrapping_sub(self.all().ptr().addr());
        (offset < self.all().len()).then_some(offset / STRIDE)
    }
}
