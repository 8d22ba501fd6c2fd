//! A range of the file in memory, through which short runs are read and written together.
//!
//! Invariant: storing changes only the bytes that were covered. It rewrites others only as it has
//! just read them, under the same lock.

use crate::coverage::Coverage;
use crate::policy::Rules;
use crate::rows::{self, Row};
use crate::storage::{RangeLock, Storage};
use crate::{Direction, Result};
use farside_datatype::Layout;
use farside_transport::{Data, Raw};
use std::ops::Range;

/// The most rows that a rank turns into layouts at a time. Each takes about 150 bytes.
pub const ROWS_MAX: usize = 16 << 10;
/// How much of the file is read at a time to fill gaps.
const GAPS_READ: usize = 256 << 10;

pub struct Window<'a> {
    storage: &'a Storage,
    direction: Direction,
    rules: Rules,
    range: Range<u64>,
    /// At least as long as the range, and a multiple of 8.
    bytes: Vec<u8>,
    covered: Coverage,
    /// What the file holds, where a write has gaps.
    old: Vec<u8>,
}

impl<'a> Window<'a> {
    /// An empty one, which allocates nothing.
    pub fn new(storage: &'a Storage, direction: Direction, rules: Rules) -> Self {
        let (bytes, covered, old) = Default::default();
        Self { storage, direction, rules, range: 0..0, bytes, covered, old }
    }

    /// Locks a range of the file, if the rules call for that.
    pub fn lock(&self, range: Range<u64>) -> Result<Option<RangeLock<'a>>> {
        self.rules.locks.then(|| self.storage.lock(self.direction, range)).transpose()
    }

    /// Makes it stand for `range`. What it held is lost, and earlier [parts](Self::part) are void.
    pub fn place(&mut self, range: Range<u64>) {
        let len = (range.end - range.start) as usize;
        if self.bytes.len() < len {
            self.bytes = Vec::new(); // the old and the new buffer are never held together
            self.bytes = vec![0; len.next_multiple_of(8)];
        }
        if self.direction == Direction::Write {
            self.covered.reset(len);
        }
        self.range = range;
    }

    /// The memory of some ascending rows. In a write they count as covered, so the caller must fill it.
    ///
    /// # Panics
    /// Unless they lie in the window.
    pub fn part(&mut self, rows: &[Row]) -> Result<Data> {
        let (start, span) = (self.range.start, rows::span(rows));
        assert!(start <= span.start && span.end <= self.range.end, "rows lie in their window");
        if self.direction == Direction::Write {
            for row in rows {
                let len = row.len as usize;
                row.starts().for_each(|at| self.covered.cover((at - start) as usize, len));
            }
        }
        // No reference to the bytes is made, so parts that are in use stay valid.
        let bytes = Raw::new(self.bytes.as_mut_ptr(), self.bytes.len());
        if let [Row { at, len, count: 1, .. }] = *rows {
            return Ok(bytes.slice((at - start) as usize, len as usize).into());
        }
        let byte = Layout::of::<u8>();
        let field = |&Row { at, len, stride, count }: &Row| -> Result<_> {
            let (at, len) = ((at - start) as isize, len as usize);
            Ok(match count {
                1 => (len, at, byte.clone()),
                _ => (1, at, Layout::strided(count as usize, len, stride as isize, &byte)?),
            })
        };
        let layout = Layout::structure(&rows.iter().map(field).collect::<Result<Vec<_>>>()?)?;
        Ok(Data::within(bytes, Some(&layout))?)
    }

    /// Fills it from the file, and returns the offset up to which the file had bytes.
    pub fn load(&mut self) -> Result<u64> {
        let (_lock, Range { start, end }) = (self.lock(self.range.clone())?, self.range.clone());
        Ok(start + self.storage.read(start, &mut self.bytes[..(end - start) as usize])? as u64)
    }

    /// Writes the covered bytes to the file.
    pub fn store(&mut self) -> Result<()> {
        let reach = if self.storage.is_readable { self.rules.reach as usize } else { 0 };
        let mut start = 0;
        loop {
            let mut runs = self.covered.runs(start);
            let Some(first) = runs.next() else { return Ok(()) };
            let mut end = first.end;
            while let Some(run) = runs.next().filter(|run| run.end - end <= reach) {
                end = run.end;
            }
            drop(runs);
            let offset = self.range.start + first.start as u64;
            let _lock = self.lock(offset..self.range.start + end as u64)?;
            self.fill_gaps(first.end..end)?;
            self.storage.write(offset, &self.bytes[first.start..end])?;
            start = end;
        }
    }

    /// Gives the bytes of `range` that are not covered the values that they have in the file.
    fn fill_gaps(&mut self, range: Range<usize>) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        // Bytes are taken 8 at a time. Those that this adds at either end are not written.
        let range = range.start / 8 * 8..range.end.next_multiple_of(8);
        for start in range.clone().step_by(GAPS_READ) {
            self.old.resize(GAPS_READ.min(range.end - start), 0);
            let found = self.storage.read(self.range.start + start as u64, &mut self.old)?;
            self.old[found..].fill(0);
            self.covered.fill_gaps(start, &mut self.bytes[start..], &self.old);
        }
        Ok(())
    }
}
