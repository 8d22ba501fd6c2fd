//! What all edges have: a wire for signals, and on the receiving side a sink for bytes.

use farside_datatype::Kernel;
use farside_transport::{Attachment, Endpoint, Local, Raw, Result, Signal};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Acquire};

/// Parts of a board that different ranks write lie this far apart: a prefetched pair of lines.
pub(super) const LINE: usize = 128;

/// An edge's part of this rank's board, which only the peer writes, and of the peer's.
pub(super) struct Wire {
    pub mine: Raw,
    pub peer: Arc<Attachment>,
    pub theirs: usize,
}

impl Wire {
    /// The word at `offset` of this rank's part. The data that it announces is visible afterwards.
    #[inline]
    pub fn load(&self, offset: usize) -> u64 {
        debug_assert!(offset.is_multiple_of(8));
        // SAFETY: boards are page-aligned and parts start on lines, so the word is aligned. It is
        // only ever accessed atomically.
        unsafe { AtomicU64::from_ptr(self.mine.slice(offset, 8).ptr().cast()) }.load(Acquire)
    }

    /// Stores to the word at `offset` of the peer's part. A peer that has left needs no news.
    #[inline]
    pub fn store(&self, endpoint: &mut Endpoint, offset: usize, value: u64) -> Result<()> {
        if !self.peer.is_live() {
            return Ok(());
        }
        // SAFETY: by the engine's invariant.
        unsafe { endpoint.signal((&self.peer, self.theirs + offset), Signal::Set(value)) }
    }
}

/// Where a step stands in a run.
#[derive(Clone, Copy)]
pub(super) struct Stride {
    pub run: u64,
    /// Bytes in a segment.
    pub segment: usize,
    pub segments: u64,
    pub done: u64,
    /// How far it may go now: more than `done`.
    pub allowed: u64,
}

impl Stride {
    /// Segments of the earlier runs. Signals count segments from the first run on.
    #[inline]
    pub fn base(self) -> u64 {
        (self.run - 1) * self.segments
    }

    /// How many segments of this run a signal's value stands for. A value from another run is none.
    #[inline]
    pub fn count(self, signal: u64) -> u64 {
        Some(signal.wrapping_sub(self.base())).filter(|&count| count <= self.segments).unwrap_or(0)
    }

    /// The offset and length of some segments of a step with `len` bytes.
    #[inline]
    pub fn bytes(self, segments: Range<u64>, len: usize) -> (usize, usize) {
        let offset = len.min(segments.start as usize * self.segment);
        (offset, len.min(segments.end as usize * self.segment) - offset)
    }
}

/// The reduction of a fold.
#[derive(Clone, Copy)]
pub(super) struct Fold {
    pub kernel: Kernel,
    pub with: Raw,
    pub theirs_first: bool,
}

/// Where received bytes go.
pub(super) struct Sink {
    pub into: Local,
    pub fold: Option<Fold>,
}

impl Sink {
    /// Copies or reduces `incoming`, which belongs at `offset`. A fold also stores its result at
    /// that offset of `echo`.
    ///
    /// # Safety
    /// `incoming` must be valid for reads, and the engine's invariant must hold.
    #[inline(always)]
    pub unsafe fn absorb(&self, offset: usize, incoming: Raw, echo: Option<Raw>) {
        let into = self.into.bytes().slice(offset, incoming.len());
        // SAFETY: the same contract. A schedule's operand is its destination, or apart from it.
        unsafe {
            match self.fold {
                None => into.copy_from(incoming),
                Some(Fold { kernel, with, theirs_first }) => {
                    let (ours, theirs) = (with.slice(offset, into.len()).ptr(), incoming.ptr());
                    let (left, right) = if theirs_first { (theirs, ours) } else { (ours, theirs) };
                    match echo.map(|echo| echo.slice(offset, into.len()).ptr()) {
                        None => kernel.apply(left, right, into.ptr(), into.len()),
                        Some(echo) => kernel.apply_twice(left, right, into.ptr(), echo, into.len()),
                    }
                }
            }
        }
    }
}
