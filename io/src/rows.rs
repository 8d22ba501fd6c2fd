//! Bytes of a file as rows of evenly spaced runs, so that a subarray costs by its planes and not by
//! its runs.

use bytemuck::{Pod, Zeroable};
use farside_datatype::Blocks;
use std::ops::Range;

/// `count` runs of `len` bytes, of which the first is `at` that offset. Neither number is 0.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    pub at: u64,
    pub len: u64,
    /// From the start of one run to that of the next. A negative one has wrapped.
    pub stride: u64,
    pub count: u64,
}

impl Row {
    fn run(at: u64, len: u64) -> Self {
        Self { at, len, stride: len, count: 1 }
    }

    pub fn size(self) -> usize {
        (self.len * self.count) as usize
    }

    /// The offset just past its last run.
    pub fn end(self) -> u64 {
        self.start_of(self.count - 1) + self.len
    }

    /// The offset of each run.
    pub fn starts(self) -> impl Iterator<Item = u64> {
        (0..self.count).map(move |index| self.start_of(index))
    }

    fn start_of(self, index: u64) -> u64 {
        self.at.wrapping_add(self.stride.wrapping_mul(index))
    }

    /// Its first `count` runs, and the others if there are any.
    fn split(self, count: u64) -> (Self, Option<Self>) {
        let rest = || Self { at: self.start_of(count), count: self.count - count, ..self };
        (Self { count: count.min(self.count), ..self }, (count < self.count).then(rest))
    }

    /// How many of its bytes lie before `limit`. Its runs ascend.
    pub fn size_before(self, limit: u64) -> usize {
        if self.end() <= limit {
            return self.size();
        }
        let distance = limit.saturating_sub(self.at);
        (distance / self.stride * self.len + (distance % self.stride).min(self.len)) as usize
    }
}

/// The offsets from the start of the first of some ascending rows to the end of the last.
pub fn span(rows: &[Row]) -> Range<u64> {
    rows.first().zip(rows.last()).map_or(0..0, |(first, last)| first.at..last.end())
}

pub fn size(rows: &[Row]) -> usize {
    rows.iter().map(|row| row.size()).sum()
}

/// The rows of an access, in the order of its data. Within a row, runs ascend and do not overlap.
#[derive(Clone)]
pub struct Rows<'a> {
    blocks: Blocks<'a>,
    displacement: u64,
    /// The bytes that have yet to be given out.
    left: usize,
    /// Parts of rows that come before the next of `blocks`, the last first.
    returned: Vec<Row>,
}

impl<'a> Rows<'a> {
    /// The first `size` bytes of `blocks`, whose base is at `displacement` in the file.
    pub fn new(blocks: Blocks<'a>, displacement: u64, size: usize) -> Self {
        Self { blocks, displacement, left: size, returned: Vec::new() }
    }

    /// Undoes the last call that gave `row`.
    pub fn put_back(&mut self, row: Row) {
        self.left += row.size();
        self.returned.push(row);
    }

    /// The offset of the next byte.
    pub fn peek(&mut self) -> Option<u64> {
        self.next().inspect(|&row| self.put_back(row)).map(|row| row.at)
    }

    /// Keeps a part of the row just given, of at most `size` bytes, and puts the rest back. The part
    /// is whole runs, or else the start of the first run. `size` is not 0.
    pub fn trim(&mut self, row: Row, size: usize) -> Row {
        if size >= row.size() {
            return row;
        }
        let size = size as u64;
        let (front, rest) = row.split((size / row.len).max(1));
        rest.into_iter().for_each(|rest| self.put_back(rest));
        if size >= row.len {
            return front;
        }
        self.put_back(Row::run(row.at + size, row.len - size));
        Row::run(row.at, size)
    }

    /// The next row, cut off at `limit`, unless it begins there or later.
    pub fn next_before(&mut self, limit: u64) -> Option<Row> {
        let row = self.next()?;
        if row.at >= limit {
            self.put_back(row);
            return None;
        }
        Some(self.trim(row, row.size_before(limit)))
    }
}

impl Iterator for Rows<'_> {
    type Item = Row;

    fn next(&mut self) -> Option<Row> {
        if self.left == 0 {
            return None;
        }
        let mut row = self.returned.pop().or_else(|| {
            let ((at, len), stride, count) = self.blocks.next_row()?;
            let at = self.displacement.wrapping_add_signed(at as i64);
            Some(Row { at, len: len as u64, stride: stride as u64, count: count as u64 })
        })?;
        // Runs that do not ascend are given one at a time.
        let most = if (row.stride as i64) < row.len as i64 { 1 } else { row.count };
        if most < row.count || row.size() > self.left {
            let (front, rest) = row.split(most.min(self.left as u64 / row.len).max(1));
            self.returned.extend(rest);
            row = front;
        }
        if row.count == 1 {
            row = Row::run(row.at, row.len.min(self.left as u64));
        }
        self.left -= row.size();
        Some(row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use farside_datatype::Layout;

    fn any_layout(random: &mut fastrand::Rng, depth: usize) -> Layout {
        if depth == 0 {
            return Layout::basic(random.usize(1..5), 1).unwrap();
        }
        let inner = any_layout(random, depth - 1);
        if random.bool() {
            let (count, block) = (random.usize(1..5), random.usize(1..3));
            return Layout::vector(count, block, random.isize(-3..6), &inner).unwrap();
        }
        let blocks = Vec::from_iter((0..3).map(|_| (random.usize(1..3), random.isize(0..9))));
        Layout::indexed(&blocks, &inner).unwrap()
    }

    #[test]
    fn rows_name_the_bytes_of_the_blocks_however_they_are_cut() {
        const BASE: u64 = 1 << 20;
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let layout = any_layout(&mut random, seed as usize % 4);
            let skip = random.usize(..3 * layout.size());
            let size = random.usize(..=3 * layout.size() - skip);
            let bytes = layout.blocks(3, skip).flat_map(|(at, len)| at..at + len as isize);
            let due = Vec::from_iter(bytes.take(size).map(|at| (BASE as isize + at) as u64));

            let (mut rows, mut found) = (Rows::new(layout.blocks(3, skip), BASE, size), Vec::new());
            while let Some(at) = rows.peek() {
                let limit = at + random.u64(1..40);
                while let Some(row) = rows.next_before(limit) {
                    assert!(row.end() <= limit && row.stride >= row.len, "seed {seed}: {row:?}");
                    found.extend(row.starts().flat_map(|at| at..at + row.len));
                }
            }
            assert_eq!(found, due, "seed {seed}");
        }
    }
}
