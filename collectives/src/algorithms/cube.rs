//! The hypercube of recursive doubling and halving. Its *corners* are a power of two of a row's ranks,
//! and the indices of two partners differ in one bit.
//!
//! Invariant: corners are in rank order, and rounds go from the lowest bit up. So a partial result
//! always covers consecutive ranks. If the row's size is not a power of two, each of the first corners
//! stands for two ranks. The upper one takes part in the rounds, and the lower stays *outside*: it
//! only sends its input and receives the result.

use super::doublings;
use super::shape::Row;
use crate::schedule::{Builder, Bytes};
use std::ops::Range;

pub(super) struct Cube {
    row: Row,
    /// The number of corners.
    pub size: usize,
    /// How many of them stand for two ranks.
    pairs: usize,
    /// The corner that stands for this rank.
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

    /// The positions in the row that `corners` stand for.
    pub fn positions(&self, corners: Range<usize>) -> Range<usize> {
        corners.start + corners.start.min(self.pairs)..corners.end + corners.end.min(self.pairs)
    }

    /// The rank that takes part in the rounds for a corner.
    pub fn rank(&self, corner: usize) -> usize {
        self.row.rank(self.positions(corner..corner + 1).end - 1)
    }

    /// Whether this rank takes part in the rounds.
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

    /// Reduces the inputs of a corner's two ranks into `room`, if it has two. Returns where the
    /// partial result is, unless this rank is outside.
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

    /// The index of the share of the vector that `corner` holds after halving. This is a bit reversal,
    /// so it also maps a share to its corner.
    pub fn mirror(&self, corner: usize) -> usize {
        corner.reverse_bits().unbounded_shr(usize::BITS - self.size.ilog2())
    }

    /// Recursive halving: in each round, partners send each other half of what they have been
    /// reducing, and fold the other half into `room`. With one corner there are no rounds, and `room`
    /// is not written.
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
