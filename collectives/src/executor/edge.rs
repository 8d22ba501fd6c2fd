//! What all planned edges have: a wire for signals, and a count of segments.

use farside_transport::{Attachment, Raw, Result, Signal, Worker};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Acquire};

/// Parts of a signal area that different ranks write lie this far apart: a prefetched pair of lines.
pub(super) const LINE: usize = 128;

/// An edge's part of this rank's signal area, which only the peer writes, and of the peer's.
pub(super) struct Signals {
    pub mine: Raw,
    pub peer: Arc<Attachment>,
    pub theirs: usize,
}

impl Signals {
    /// The word at `offset` of this rank's part. The data that it announces is visible afterwards.
    #[inline]
    pub fn load(&self, offset: usize) -> u64 {
        debug_assert!(offset.is_multiple_of(8));
        // SAFETY: signal areas are page-aligned and parts start on lines, so the word is aligned. It is
        // only ever accessed atomically.
        unsafe { AtomicU64::from_ptr(self.mine.slice(offset, 8).ptr().cast()) }.load(Acquire)
    }

    /// Stores to the word at `offset` of the peer's part. A peer that has left needs no news.
    #[inline]
    pub fn store(&self, worker: &mut Worker, offset: usize, value: u64) -> Result<()> {
        if !self.peer.is_live() {
            return Ok(());
        }
        // SAFETY: the peer's signal area was attached by the worker that drives this executor.
        unsafe { worker.signal((&self.peer, self.theirs + offset), Signal::Set(value)) }
    }
}

/// Where a step stands in a run.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub run: u64,
    /// Bytes in a segment.
    pub segment: usize,
    /// Bytes in the step.
    pub len: usize,
    pub segments: u64,
    pub done: u64,
    /// How far it may go now: at least `done`.
    pub allowed: u64,
    /// Whether the run is past `start`.
    pub is_started: bool,
}

impl Progress {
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

    /// The offset and length of some segments.
    #[inline]
    pub fn bytes(self, segments: Range<u64>) -> (usize, usize) {
        let offset = self.len.min(segments.start as usize * self.segment);
        (offset, self.len.min(segments.end as usize * self.segment) - offset)
    }

    /// The offset and length of one segment.
    #[inline]
    pub fn at(self, segment: u64) -> (usize, usize) {
        self.bytes(segment..segment + 1)
    }
}
