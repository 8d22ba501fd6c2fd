//! Hypercubes: a power of two of a row's ranks, whose partners differ in one bit.
//!
//! Invariant: corners are in rank order, and rounds go from the lowest bit up. So a partial result
//! always covers consecutive ranks. Where the row has ranks to spare, each of the first corners
//! stands for two, of which the upper works and the lower stays *outside*.

use super::doublings;
use super::shape::Row;
use crate::schedule::{Builder, Bytes};
use std::ops::Range;

pub(super) struct Cube {
    row: Row,
    /// How many corners.
    pub size: usize,
    /// How many of them stand for two ranks.
    pairs: usize,
    /// The one that stands for this rank.
    pub corner: usize,
}

/// One round of halving, in bytes of the vector.
pub(super) struct Halves {
    pub partner: usize,
    pub given: Range<usize>,
    pub kept: Range<usize>,
}

impl Cube {
    pub fn new(row: Row) -> Self {
        let size = 1 << row.size.ilog2();
        let pairs = row.size - size;
        let corner = if row.at < 2 * pairs { row.at / 2 } else { row.at - pairs };
        Self { row, size, pairs, corner }
    }

    /// The positions that some corners stand for.
    pub fn positions(&self, corners: Range<usize>) -> Range<usize> {
        corners.start + corners.start.min(self.pairs)..corners.end + corners.end.min(self.pairs)
    }

    /// The rank that works at a corner.
    pub fn rank(&self, corner: usize) -> usize {
        self.row.rank(self.positions(corner..corner + 1).end - 1)
    }

    /// Whether this rank works.
    pub fn is_inside(&self) -> bool {
        self.rank(self.corner) == self.row.rank(self.row.at)
    }

    /// The other rank of this one's corner, if it has one.
    pub fn twin(&self) -> Option<usize> {
        (self.corner < self.pairs).then(|| self.row.rank(self.row.at ^ 1))
    }

    /// Each round's partner, and whether that is the lower of the two.
    pub fn partners(&self) -> impl Iterator<Item = (usize, bool)> {
        doublings(self.size).map(|bit| (self.rank(self.corner ^ bit), self.corner & bit != 0))
    }

    /// Joins the inputs of each corner, in `room` if there are two. Returns where the partial result
    /// is, unless this rank is outside.
    pub fn enter(&self, b: &mut Builder, input: Bytes, room: Bytes) -> Option<Bytes> {
        match self.twin() {
            None => Some(input),
            Some(twin) if self.is_inside() => Some(b.fold(twin, input, room, true)),
            Some(twin) => {
                b.send(twin, input);
                None
            }
        }
    }

    /// Hands the result to the ranks outside.
    pub fn leave(&self, b: &mut Builder, result: Bytes) {
        match self.twin() {
            None => {}
            Some(twin) if self.is_inside() => b.send(twin, result),
            Some(twin) => b.recv(twin, result),
        }
    }

    /// The vector has a share for each corner. This is the share that halving leaves with a corner,
    /// and also the corner that it leaves with a share.
    pub fn mirror(&self, corner: usize) -> usize {
        corner.reverse_bits().unbounded_shr(usize::BITS - self.size.ilog2())
    }

    /// Rounds in which partners give each other half of what they have been reducing, and fold the
    /// other half into `room`. With one corner there are none, and nothing gets there.
    pub fn halve(
        &self,
        b: &mut Builder,
        mut partial: Bytes,
        room: Bytes,
        bytes_of: impl Fn(Range<usize>) -> Range<usize>,
    ) -> Vec<Halves> {
        let mut shares = 0..self.size;
        let round = |(partner, is_lower)| {
            let middle = shares.start.midpoint(shares.end);
            let (low, high) = (shares.start..middle, middle..shares.end);
            let theirs;
            (shares, theirs) = if is_lower { (high, low) } else { (low, high) };
            let (given, kept) = (bytes_of(theirs), bytes_of(shares.clone()));
            b.send(partner, partial.slice(given.clone()));
            b.fold(partner, partial.slice(kept.clone()), room.slice(kept.clone()), is_lower);
            partial = room;
            Halves { partner, given, kept }
        };
        self.partners().map(round).collect()
    }
}
