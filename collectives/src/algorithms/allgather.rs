//! Allgather: every rank gets every rank's block, in rank order.
//!
//! Invariant: a block is received once, in its final place. So no receive waits for another step,
//! and senders may fill the buffer as soon as the receive phase starts. With blocks that are not
//! empty, every algorithm synchronizes.

use super::{Shape, doublings};
use crate::schedule::Buffer::{Recv, Send};
use crate::schedule::{Builder, Bytes, Schedule};

/// The most ranks on one node that all send to each other.
pub const DIRECT_RANKS_MAX: usize = 8;

/// The shortest block, in bytes, whose transfer outweighs the latency of a ring's extra rounds.
pub const RING_BLOCK_MIN: usize = 32 << 10;

/// An allgather of `bytes_each` from every rank.
pub fn allgather(shape: Shape, bytes_each: usize) -> Schedule {
    if shape.one_node && shape.size <= DIRECT_RANKS_MAX {
        direct(shape, bytes_each)
    } else if bytes_each < RING_BLOCK_MIN {
        bruck(shape, bytes_each)
    } else {
        ring(shape, bytes_each)
    }
}

/// One round, in which every rank sends to every other.
pub fn direct(shape: Shape, bytes_each: usize) -> Schedule {
    let (mut b, blocks) = begin("direct", shape, bytes_each);
    for distance in 1..shape.size {
        b.send(shape.above(distance), blocks.own());
    }
    b.copy(blocks.own(), blocks.of(shape.rank));
    for peer in (1..shape.size).map(|distance| shape.below(distance)) {
        b.recv(peer, blocks.of(peer));
    }
    b.finish()
}

/// ⌈log₂ n⌉ rounds, each of which doubles the blocks that a rank holds, from its own upwards.
///
/// Blocks that wrap around the buffer's end travel as two edges, which saves the usual rotation.
pub fn bruck(shape: Shape, bytes_each: usize) -> Schedule {
    let (mut b, blocks) = begin("bruck", shape, bytes_each);
    if shape.size > 1 {
        b.send(shape.below(1), blocks.own());
    }
    b.copy(blocks.own(), blocks.of(shape.rank));
    for held in doublings(shape.size) {
        let count = held.min(shape.size - held);
        if held > 1 {
            for part in blocks.wrapping(shape.rank, count) {
                b.send(shape.below(held), part);
            }
        }
        let source = shape.above(held);
        for part in blocks.wrapping(source, count) {
            b.recv(source, part);
        }
    }
    b.finish()
}

/// n − 1 rounds, in each of which a rank passes its newest block to the next rank.
pub fn ring(shape: Shape, bytes_each: usize) -> Schedule {
    let (mut b, blocks) = begin("ring", shape, bytes_each);
    let mut newest = blocks.own();
    for distance in 1..shape.size {
        b.send(shape.above(1), newest);
        newest = blocks.of(shape.below(distance));
        b.recv(shape.below(1), newest);
    }
    b.copy(blocks.own(), blocks.of(shape.rank));
    b.finish()
}

fn begin(name: &'static str, shape: Shape, each: usize) -> (Builder, Blocks) {
    let builder = Builder::new(name, shape.segment(1), each, each * shape.size);
    (builder.synchronizing(each > 0), Blocks { each, ranks: shape.size })
}

/// Where the ranks' blocks lie.
struct Blocks {
    each: usize,
    ranks: usize,
}

impl Blocks {
    /// This rank's input.
    fn own(&self) -> Bytes {
        Send.at(0..self.each)
    }

    /// The place of `rank`'s block in the result.
    fn of(&self, rank: usize) -> Bytes {
        Recv.at(rank * self.each..(rank + 1) * self.each)
    }

    /// `count` blocks from rank `first` upwards: those before the end, and those that wrap around.
    fn wrapping(&self, first: usize, count: usize) -> [Bytes; 2] {
        let end = self.ranks.min(first + count);
        let wrapped = first + count - end;
        [Recv.at(first * self.each..end * self.each), Recv.at(0..wrapped * self.each)]
    }
}
