//! Where each rank's block lies in a buffer: back to back, in order of rank.

use crate::schedule::SLOT_MAX;
use std::ops::Range;

#[derive(Clone, Debug)]
pub(super) enum Blocks {
    /// All have this many bytes.
    Even(usize),
    /// Where each starts, and then where the last ends. The caller may keep them apart in memory.
    Listed(Vec<usize>),
}

impl Blocks {
    /// Blocks of `counts` elements of `size` bytes.
    pub fn listed(counts: &[usize], size: usize) -> Self {
        let ends = counts.iter().scan(0, |end, count| {
            *end += count * size;
            Some(*end)
        });
        Self::Listed([0].into_iter().chain(ends).collect())
    }

    /// The bytes of one rank's block.
    pub fn of(&self, rank: usize) -> Range<usize> {
        self.of_all(rank..rank + 1)
    }

    /// The bytes of the blocks of consecutive ranks.
    pub fn of_all(&self, ranks: Range<usize>) -> Range<usize> {
        match self {
            Self::Even(each) => ranks.start * each..ranks.end * each,
            Self::Listed(starts) => starts[ranks.start]..starts[ranks.end],
        }
    }

    /// Splits the blocks of `ranks` into as few edges as possible. Listed blocks may be apart in
    /// memory, so they share an edge only up to [`SLOT_MAX`] bytes.
    pub fn edges(&self, mut ranks: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let first = ranks.next()?;
            let is_short = |&last: &usize| self.of_all(first..last + 1).len() <= SLOT_MAX;
            ranks.start = match self {
                Self::Even(_) => ranks.end,
                Self::Listed(_) => ranks.start + ranks.clone().take_while(is_short).count(),
            };
            Some(self.of_all(first..ranks.start))
        })
    }
}
