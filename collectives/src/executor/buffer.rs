//! Where the bytes of one step lie in this rank's memory.

use crate::View;
use farside_transport::{Data, Local, Raw};

#[derive(Clone)]
pub(super) enum StepBuffer {
    Run(Local),
    /// A stream, or any other room that is shorter than the step: offsets wrap around.
    Ring(Local),
    /// With gaps.
    Apart(View),
}

impl StepBuffer {
    /// One that has yet to be bound.
    #[inline]
    pub fn nowhere() -> Self {
        Self::Run(Raw::EMPTY.into())
    }

    /// `room`, as the place of `len` bytes.
    #[inline]
    pub fn within(room: Local, len: usize) -> Self {
        if len <= room.bytes().len() { Self::Run(room.slice(0, len)) } else { Self::Ring(room) }
    }

    #[inline]
    pub fn of(view: View) -> Self {
        match view.as_run() {
            Some(bytes) => Self::Run(bytes.into()),
            None => Self::Apart(view),
        }
    }

    /// All its memory, unless that has gaps.
    pub fn room(&self) -> Option<Local> {
        match self {
            Self::Run(room) | Self::Ring(room) => Some(*room),
            Self::Apart(_) => None,
        }
    }

    #[inline]
    pub fn wraps(&self) -> bool {
        matches!(self, Self::Ring(_))
    }

    /// Some of its bytes, unless it has gaps. In a ring, they must lie in one segment.
    #[inline]
    pub fn run(&self, offset: usize, len: usize) -> Option<Local> {
        match self {
            Self::Run(run) => Some(run.slice(offset, len)),
            Self::Ring(ring) => Some(ring.slice(offset % ring.bytes().len(), len)),
            Self::Apart(_) => None,
        }
    }

    /// Whether a message can use it as it is.
    pub fn is_one_piece(&self) -> bool {
        !matches!(self, Self::Apart(view) if view.single().is_none())
    }

    /// As [`StepBuffer::run`], for a buffer that [is one piece](StepBuffer::is_one_piece).
    pub fn data(&self, offset: usize, len: usize) -> Data {
        match self {
            Self::Apart(view) => view.single().expect("it is one piece").part(offset, len),
            _ => self.run(offset, len).expect("it has no gaps").bytes().into(),
        }
    }

    /// Copies its bytes from `offset` on to `out`. In a ring, they must lie in one segment.
    ///
    /// # Safety
    /// This must be valid for reads, and `out` for writes.
    #[inline(always)]
    pub unsafe fn load(&self, offset: usize, out: Raw) {
        // SAFETY: the caller keeps this buffer readable and `out` writable during the copy.
        unsafe {
            match (self, self.run(offset, out.len())) {
                (_, Some(run)) => out.copy_from(run.bytes()),
                (Self::Apart(view), _) => view.pack(offset, out),
                _ => unreachable!(),
            }
        }
    }

    /// The reverse of [`StepBuffer::load`].
    ///
    /// # Safety
    /// This must be valid for writes, and `input` for reads.
    #[inline]
    pub unsafe fn store(&self, offset: usize, input: Raw) {
        // SAFETY: the caller keeps this buffer writable and `input` readable during the copy.
        unsafe {
            match (self, self.run(offset, input.len())) {
                (_, Some(run)) => run.bytes().copy_from(input),
                (Self::Apart(view), _) => view.unpack(offset, input),
                _ => unreachable!(),
            }
        }
    }
}
