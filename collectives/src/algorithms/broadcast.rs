//! Broadcast: every rank gets the root's bytes.
//!
//! The root has only a send buffer, and the others only a receive buffer. Each algorithm is a tree
//! over *positions*, which count ranks up from the root, and forwards segments as they arrive.
//! None synchronizes.

use super::{Shape, doublings};
use crate::schedule::{Buffer, Builder, Schedule};

/// Up to this many segments, a pipeline is too short to make up for a deeper tree.
const BINOMIAL_SEGMENTS_MAX: usize = 2;

/// A broadcast of `bytes` from `root`.
pub fn broadcast(shape: Shape, root: usize, bytes: usize) -> Schedule {
    let segments = bytes.div_ceil(shape.segment(1));
    if segments <= BINOMIAL_SEGMENTS_MAX {
        binomial(shape, root, bytes)
    } else if segments < shape.size {
        binary_tree(shape, root, bytes)
    } else {
        chain(shape, root, bytes)
    }
}

/// The fewest rounds, ⌈log₂ n⌉, but the root sends everything that many times.
pub fn binomial(shape: Shape, root: usize, bytes: usize) -> Schedule {
    let parent = |position: usize| position & (position - 1);
    let children = |position: usize| {
        let subtree = if position == 0 { shape.size } else { position - parent(position) };
        doublings(subtree).rev().map(move |distance| position + distance)
    };
    tree("binomial", shape, root, bytes, parent, children)
}

/// Depth ⌊log₂ n⌋, and no rank sends more than twice.
pub fn binary_tree(shape: Shape, root: usize, bytes: usize) -> Schedule {
    tree("binary_tree", shape, root, bytes, |at| (at - 1) / 2, |at| [2 * at + 1, 2 * at + 2])
}

/// Depth n − 1, and no rank sends more than once.
pub fn chain(shape: Shape, root: usize, bytes: usize) -> Schedule {
    tree("chain", shape, root, bytes, |at| at - 1, |at| [at + 1])
}

/// Receives from the parent, and sends to those children that the team has.
fn tree<C: IntoIterator<Item = usize>>(
    name: &'static str,
    shape: Shape,
    root: usize,
    bytes: usize,
    parent: impl Fn(usize) -> usize,
    children: impl Fn(usize) -> C,
) -> Schedule {
    let position = shape.below(root);
    let rank_at = |position| (root + position) % shape.size;
    let (buffer, send_len, recv_len) =
        if position == 0 { (Buffer::Send, bytes, 0) } else { (Buffer::Recv, 0, bytes) };
    let data = buffer.at(0..bytes);

    let mut b = Builder::new(name, shape.segment(1), send_len, recv_len);
    if position != 0 {
        b.recv(rank_at(parent(position)), data);
    }
    for child in children(position).into_iter().filter(|&child| child < shape.size) {
        b.send(rank_at(child), data);
    }
    b.finish()
}
