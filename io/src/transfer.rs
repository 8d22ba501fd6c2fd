//! One read or write, ready to run.

use crate::policy::Policy;
use crate::view::Selection;
use farside_transport::{Data, Raw};
use std::mem::MaybeUninit;

/// Which way bytes move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the file to memory.
    Read,
    /// From memory to the file.
    Write,
}

impl Direction {
    pub(crate) fn verb(self) -> &'static str {
        if self == Self::Write { "write" } else { "read" }
    }
}

/// A read or write whose arguments have been checked, and whose place in the file is settled.
///
/// Invariant: until it has run, `data` is valid for that direction, and nothing else writes it.
pub struct Transfer {
    pub(crate) direction: Direction,
    pub(crate) data: Data,
    /// As many bytes of the file as `data` has.
    pub(crate) selection: Selection,
    pub(crate) policy: Policy,
    pub(crate) is_atomic: bool,
}

impl Transfer {
    /// Moves bytes between a part of a window and the data from `offset` on.
    ///
    /// # Safety
    /// The window must not have been placed anew or dropped since it gave `part`.
    pub(crate) unsafe fn copy(&self, offset: usize, part: Data) {
        let size = part.size();
        let (own, is_write) = (self.data.part(offset, size), self.direction == Direction::Write);
        let (from, to) = if is_write { (own, part) } else { (part, own) };
        let mut room = [MaybeUninit::<u8>::uninit(); 16 << 10];
        let room = Raw::new(room.as_mut_ptr().cast(), room.len());
        // SAFETY: the caller keeps `part` in its window, and the data is valid for its direction
        // until the transfer has run. Both have `size` bytes. `room` is read only as far as it has
        // just been filled.
        unsafe {
            match (from.contiguous(), to.contiguous()) {
                (Some(bytes), _) => to.unpack(0, bytes),
                (None, Some(bytes)) => from.pack(0, bytes),
                (None, None) => {
                    for at in (0..size).step_by(room.len()) {
                        from.pack(at, room.take(size - at));
                        to.unpack(at, room.take(size - at));
                    }
                }
            }
        }
    }
}
