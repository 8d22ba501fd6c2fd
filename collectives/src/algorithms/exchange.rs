//! Neighbour exchange: a rank sends one block to, and receives one from, each of its neighbours.
//!
//! Invariant: every block whose neighbour is another rank has an edge, even if it is empty, so that
//! planning can find neighbours that disagree on a length. No step waits for another, and a rank
//! waits for its neighbours only.

use super::Shape;
use super::model::UNSHARED_SEGMENT;
use crate::schedule::Buffer::{Recv, Send};
use crate::schedule::{Builder, Peer, Schedule};
use farside_transport::Slab;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

/// Where ranks share cores, each further segment is another wait for the scheduler.
const CROWDED_SEGMENT: usize = 256 << 10;

/// One block of each buffer, and the neighbours that they go to and come from.
///
/// The n-th side that sends to a rank with some tag fills that rank's n-th side that receives from
/// this one with that tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Side {
    /// The rank that it sends to, which may be this one. With none, the block is not read.
    pub to: Option<usize>,
    /// The rank that it receives from, which may be this one. With none, the block is untouched.
    pub from: Option<usize>,
    /// Bytes in the side's block of the send buffer.
    pub send_len: usize,
    /// Bytes in the side's block of the receive buffer.
    pub recv_len: usize,
    /// The tag of the block that it sends.
    pub send_tag: u32,
    /// The tag of the block that it receives.
    pub recv_tag: u32,
}

/// A neighbour alltoall(v). In both buffers the blocks lie back to back, in the order of `sides`.
///
/// # Panics
/// If the sides whose neighbour is this rank do not pair up by tag, with equal lengths.
pub(super) fn exchange(shape: Shape, sides: &[Side]) -> Schedule {
    let send_len = sides.iter().map(|side| side.send_len).sum();
    let recv_len = sides.iter().map(|side| side.recv_len).sum();
    let on_node = if shape.shares_cores { CROWDED_SEGMENT } else { Slab::LEN };
    let segment = if shape.one_node { on_node } else { UNSHARED_SEGMENT };
    let mut b = Builder::new("exchange", segment, send_len, recv_len);

    let mut to_self = BTreeMap::<u32, VecDeque<_>>::new();
    for (to, block) in blocks(sides, |side| (side.to, side.send_len, side.send_tag)) {
        if to.rank == shape.rank {
            to_self.entry(to.tag).or_default().push_back(block);
        } else if block.is_empty() {
            b.signal(to, None);
        } else {
            b.send(to, Send.at(block));
        }
    }
    for (from, block) in blocks(sides, |side| (side.from, side.recv_len, side.recv_tag)) {
        if from.rank == shape.rank {
            let source = to_self.get_mut(&from.tag).and_then(VecDeque::pop_front);
            let source = source.expect("a side receives from its own rank, and none sends to it");
            b.copy(Send.at(source), Recv.at(block));
        } else if block.is_empty() {
            b.wait(from, None);
        } else {
            b.recv(from, Recv.at(block));
        }
    }
    assert!(to_self.values().all(VecDeque::is_empty), "no side receives what one sends to itself");
    b.finish()
}

/// The peer and the block in one buffer of each side that has a neighbour.
fn blocks(
    sides: &[Side],
    half: fn(&Side) -> (Option<usize>, usize, u32),
) -> impl Iterator<Item = (Peer, Range<usize>)> {
    let mut end = 0;
    sides.iter().filter_map(move |side| {
        let (rank, len, tag) = half(side);
        end += len;
        Some((Peer { rank: rank?, tag }, end - len..end))
    })
}
