//! Allreduce: every rank gets the elementwise reduction of all ranks' vectors.
//!
//! Invariant: a partial result covers consecutive ranks, and a fold joins two adjacent ones with
//! the lower on the left. So the operation need not commute. Each element has one expression tree
//! on all ranks, and therefore the same bits. Partial results live in the receive buffer.
//!
//! With a vector that is not empty, every algorithm synchronizes.

use super::shares::Shares;
use super::{Shape, doublings};
use crate::schedule::Buffer::{self, Recv, Send};
use crate::schedule::{Builder, SLOT_MAX, Schedule};
use std::ops::Range;

/// The most ranks on one node that all fold from each other.
pub const DIRECT_RANKS_MAX: usize = 16;

/// An allreduce of `count` elements of `element_size` bytes.
pub fn allreduce(shape: Shape, count: usize, element_size: usize) -> Schedule {
    if count * element_size <= SLOT_MAX {
        recursive_doubling(shape, count, element_size)
    } else if shape.one_node && shape.size <= DIRECT_RANKS_MAX {
        direct(shape, count, element_size)
    } else {
        rabenseifner(shape, count, element_size)
    }
}

/// ⌊log₂ n⌋ rounds in which partners swap whole vectors, and two more unless n is a power of two.
///
/// # Panics
/// Past [`SLOT_MAX`] bytes. Partners fold into the bytes that they have just sent, so each would
/// wait for the other to receive first.
pub fn recursive_doubling(shape: Shape, count: usize, element_size: usize) -> Schedule {
    let bytes = count * element_size;
    assert!(bytes <= SLOT_MAX, "recursive doubling takes up to {SLOT_MAX} bytes, not {bytes}");
    let mut reduction = Reduction::new("recursive_doubling", shape, count, element_size);
    reduction.on_hypercube(|reduction, cube| {
        for bit in doublings(cube.size) {
            reduction.swap_and_fold(cube.partner(bit), 0..bytes, 0..bytes);
        }
    });
    reduction.finish()
}

/// Two rounds: each rank folds its share of all ranks' inputs, then sends it to all.
pub fn direct(shape: Shape, count: usize, element_size: usize) -> Schedule {
    let shares = Shares::new(count, element_size, shape.size);
    let share = |rank| shares.of(rank..rank + 1);
    let peers = (1..shape.size).map(|distance| shape.above(distance));

    let mut reduction = Reduction::new("direct", shape, count, element_size);
    for peer in peers.clone() {
        reduction.b.send(peer, Send.at(share(peer)));
    }
    // Outwards from this rank, which keeps the operands in rank order.
    for peer in (0..shape.rank).rev().chain(shape.rank + 1..shape.size) {
        reduction.fold(peer, share(shape.rank));
    }
    for peer in peers.clone() {
        reduction.b.send(peer, Recv.at(share(shape.rank)));
    }
    for peer in peers.rev() {
        reduction.b.recv(peer, Recv.at(share(peer)));
    }
    reduction.finish()
}

/// Rounds that halve the part that a rank reduces, then the same in reverse to gather the parts.
///
/// That is 2⌊log₂ n⌋ rounds, in which a rank sends under twice the vector. Unless n is a power of
/// two, there are two more, each with a whole vector.
pub fn rabenseifner(shape: Shape, count: usize, element_size: usize) -> Schedule {
    let mut reduction = Reduction::new("rabenseifner", shape, count, element_size);
    reduction.on_hypercube(|reduction, cube| {
        let shares = Shares::new(count, element_size, cube.size);
        let mut mine = 0..cube.size;
        let mut rounds = Vec::new();
        for bit in doublings(cube.size) {
            let middle = mine.start.midpoint(mine.end);
            let (low, high) = (mine.start..middle, middle..mine.end);
            let theirs;
            (mine, theirs) = if cube.corner & bit == 0 { (low, high) } else { (high, low) };
            let (given, kept) = (shares.of(theirs), shares.of(mine.clone()));
            reduction.swap_and_fold(cube.partner(bit), given.clone(), kept.clone());
            rounds.push((cube.partner(bit), given, kept));
        }
        for (partner, given, kept) in rounds.into_iter().rev() {
            reduction.b.send(partner, Recv.at(kept));
            reduction.b.recv(partner, Recv.at(given));
        }
    });
    reduction.finish()
}

/// One rank's allreduce under construction.
struct Reduction {
    b: Builder,
    shape: Shape,
    bytes: usize,
    /// Where this rank's partial result is: its input, until the first fold.
    partial: Buffer,
}

impl Reduction {
    fn new(name: &'static str, shape: Shape, count: usize, element_size: usize) -> Self {
        let bytes = count * element_size;
        let b = Builder::new(name, shape.segment(element_size), bytes, bytes);
        Self { b: b.synchronizing(bytes > 0), shape, bytes, partial: Send }
    }

    /// Joins `peer`'s partial result for `range` to this rank's.
    fn fold(&mut self, peer: usize, range: Range<usize>) {
        self.b.fold(peer, self.partial.at(range.clone()), Recv.at(range), peer < self.shape.rank);
        self.partial = Recv;
    }

    /// Gives `peer` the partial result for `given`, and folds in its one for `kept`.
    fn swap_and_fold(&mut self, peer: usize, given: Range<usize>, kept: Range<usize>) {
        self.b.send(peer, self.partial.at(given));
        self.fold(peer, kept);
    }

    /// Runs `rounds` on a power of two of the ranks. Each of the others has the next rank up take
    /// its input beforehand, and send it the result afterwards.
    fn on_hypercube(&mut self, rounds: impl FnOnce(&mut Self, Hypercube)) {
        let Shape { rank, size: ranks, .. } = self.shape;
        let size = 1 << ranks.ilog2();
        let pairs = ranks - size;
        let (input, result) = (Send.at(0..self.bytes), Recv.at(0..self.bytes));
        if rank >= 2 * pairs {
            rounds(self, Hypercube { corner: rank - pairs, size, pairs });
        } else if rank % 2 == 1 {
            self.fold(rank - 1, 0..self.bytes);
            rounds(self, Hypercube { corner: rank / 2, size, pairs });
            self.b.send(rank - 1, result);
        } else {
            self.b.send(rank + 1, input);
            self.b.recv(rank + 1, result);
        }
    }

    /// The schedule. A rank on its own has folded nothing, so its input is the result.
    fn finish(mut self) -> Schedule {
        if self.shape.size == 1 {
            self.b.copy(Send.at(0..self.bytes), Recv.at(0..self.bytes));
        }
        self.b.finish()
    }
}

/// A rank's place among a power of two of the ranks. Corners are numbered in rank order.
struct Hypercube {
    corner: usize,
    size: usize,
    /// How many of the first corners stand for two ranks.
    pairs: usize,
}

impl Hypercube {
    /// The rank at the corner that differs from this one in `bit`.
    fn partner(&self, bit: usize) -> usize {
        let corner = self.corner ^ bit;
        if corner < self.pairs { 2 * corner + 1 } else { corner + self.pairs }
    }
}
