//! A log of the addresses that may have lost their pages. Any thread appends, and each cache reads.
//!
//! A writer may be inside the allocator or a signal handler, so nobody locks, waits or allocates.
//! Each word of a record carries the lap of the log in which it was written. A reader that finds
//! another lap has met a record that is unfinished or overwritten, and takes it for every address.
//!
//! All accesses are relaxed. A cache must see the changes that happened before its lookup, and
//! whatever orders the two also orders these words.

use crate::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::ops::Range;

/// What a change of unknown extent covers.
pub(super) const EVERYTHING: Range<u64> = 0..u64::MAX;

/// Addresses are kept in units of the smallest page.
const UNIT_BITS: u32 = 12;
/// The rest of a word holds the units of a 57-bit address space.
const LAP_BITS: u32 = 19;
const LAP_MASK: u64 = (1 << LAP_BITS) - 1;

/// It holds the last `LEN` changes.
pub(super) struct Log<const LEN: usize> {
    count: AtomicU64,
    /// The start and the end of each change, at its number modulo `LEN`.
    records: Box<[[AtomicU64; 2]]>,
}

impl<const LEN: usize> Log<LEN> {
    pub fn new() -> Self {
        let records = (0..LEN).map(|_| [0, 0].map(AtomicU64::new)).collect();
        Self { count: AtomicU64::new(0), records }
    }

    /// How many changes there have been.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// The record of a change, and its lap. The first lap is 1, so that a new log has no record.
    fn place(&self, number: u64) -> (&[AtomicU64; 2], u64) {
        (&self.records[number as usize % LEN], (number / LEN as u64 + 1) & LAP_MASK)
    }

    pub fn append(&self, changed: Range<u64>) {
        let (record, lap) = self.place(self.count.fetch_add(1, Relaxed));
        let units = [changed.start >> UNIT_BITS, changed.end.div_ceil(1 << UNIT_BITS)];
        for (word, unit) in record.iter().zip(units) {
            word.store(unit.min(u64::MAX >> LAP_BITS) << LAP_BITS | lap, Relaxed);
        }
    }

    /// Gives `changed` ranges that cover all changes since the count was `seen`, and updates `seen`.
    pub fn replay(&self, seen: &mut u64, mut changed: impl FnMut(Range<u64>)) {
        let count = self.count();
        let first = std::mem::replace(seen, count);
        if count - first > LEN as u64 {
            return changed(EVERYTHING);
        }
        for number in first..count {
            let (record, lap) = self.place(number);
            let [start, end] = record.each_ref().map(|word| word.load(Relaxed));
            if start & LAP_MASK != lap || end & LAP_MASK != lap {
                return changed(EVERYTHING);
            }
            changed(start >> LAP_BITS << UNIT_BITS..end >> LAP_BITS << UNIT_BITS);
        }
    }
}
