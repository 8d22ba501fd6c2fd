//! Which earlier steps an access to a buffer must wait for.
//!
//! Invariant: for each byte, its recorded readers wait for its recorded writer, and that writer
//! waits, directly or not, for every earlier access to the byte. So a read needs only the writer,
//! and a write only the readers, or the writer if there are none.

use super::{After, Few};
use std::collections::BTreeMap;
use std::ops::Range;

/// One step's read or write, and the offset at which its first segment lies.
#[derive(Clone, Copy, Debug)]
struct Access {
    step: usize,
    start: usize,
}

impl Access {
    /// How `later` waits for this. Unless it starts further on, its segment k shares bytes only
    /// with segments up to k, and a step finishes its segments in order.
    fn awaited_by(self, later: Access) -> After {
        After { step: self.step, by_segment: later.start <= self.start }
    }
}

/// The last write to some bytes, and the reads since.
#[derive(Clone, Debug, Default)]
struct History {
    writer: Option<Access>,
    readers: Few<Access>,
}

/// The accesses to one buffer so far.
#[derive(Clone, Debug, Default)]
pub(super) struct Hazards {
    /// Each history holds from its offset up to the next one's.
    spans: BTreeMap<usize, History>,
}

impl Hazards {
    /// Records that `step` reads `bytes`, and adds what it must wait for to `after`.
    pub(super) fn read(&mut self, step: usize, bytes: Range<usize>, after: &mut Few<After>) {
        let access = Access { step, start: bytes.start };
        self.cut_around(&bytes);
        for (_, history) in self.spans.range_mut(bytes) {
            after.extend(history.writer.map(|writer| writer.awaited_by(access)));
            history.readers.push(access);
        }
    }

    /// Records that `step` writes `bytes`, and adds what it must wait for to `after`.
    pub(super) fn write(&mut self, step: usize, bytes: Range<usize>, after: &mut Few<After>) {
        let access = Access { step, start: bytes.start };
        self.cut_around(&bytes);
        let mut merged = Few::new();
        for (&offset, history) in self.spans.range_mut(bytes.clone()) {
            let History { writer, readers } = std::mem::take(history);
            let latest = if readers.is_empty() { writer.as_slice() } else { &readers };
            after.extend(latest.iter().map(|earlier| earlier.awaited_by(access)));
            match offset == bytes.start {
                true => history.writer = Some(access),
                false => merged.push(offset),
            }
        }
        merged.iter().for_each(|offset| _ = self.spans.remove(offset));
    }

    /// Makes a span begin at each end of `bytes`.
    fn cut_around(&mut self, bytes: &Range<usize>) {
        for offset in [bytes.start, bytes.end] {
            let around = self.spans.range(..=offset).next_back();
            if around.is_none_or(|(&start, _)| start < offset) {
                let history = around.map(|(_, history)| history.clone()).unwrap_or_default();
                self.spans.insert(offset, history);
            }
        }
    }
}
