//! Allgather: every rank gets every rank's block, in rank order.
//!
//! Invariant: a block is received once, in its final place. So no receive waits for another step,
//! and senders may fill the buffer as soon as the receive phase starts.

use super::model::{Estimate, Lengths, Link, Time};
use super::shape::Row;
use super::tree::{Form, Tree};
use super::{Algorithm, Call, Terms, doublings, log};
use crate::schedule::{Builder, Bytes, SLOT_MAX};
use std::ops::Range;

pub(super) const ALLGATHER: &[Algorithm] = &[
    Algorithm {
        name: "direct",
        estimate: |t| Some(by_blocks(t, t.crowded().round(t.ranks - 1, t.bytes))?.reaching_all(t)),
        build: |b, call| direct(b, call.shape.all(), call.input, |rank| place(call, rank)),
    },
    Algorithm {
        name: "bruck",
        estimate: |t| {
            let round = |held: usize| carry(t, t.at(held), held.min(t.ranks - held));
            by_spans(t, doublings(t.ranks).map(round).sum())
        },
        build: |b, call| {
            b.copy(call.input, place(call, call.shape.rank));
            bruck(b, call, call.shape.all(), |ranks| ranks);
        },
    },
    Algorithm {
        name: "ring",
        estimate: |t| by_blocks(t, t.far().rounds(t.ranks - 1, 1, t.bytes)),
        build: |b, call| ring(b, call.shape.all(), call.input, |rank| place(call, rank)),
    },
    Algorithm {
        name: "two_level",
        estimate: |t| {
            let (nodes, each) = (t.nodes(), t.node_size);
            let within = |held| carry(t, t.near(), held) + carry(t, t.near(), t.ranks - held);
            let across = |held: usize| carry(t, t.far(), held.min(nodes - held) * each);
            let time = || doublings(each).map(within).chain(doublings(nodes).map(across)).sum();
            by_spans(t, t.has_levels().then(time)?)
        },
        build: two_level,
    },
];

fn by_blocks(t: &Terms, time: Time) -> Option<Estimate> {
    Some(Estimate::new(time, t.longest, 2 * (t.ranks - 1)))
}

fn by_spans(t: &Terms, time: Time) -> Option<Estimate> {
    match t.lengths {
        Lengths::Even => Some(Estimate::new(time, t.of(t.ranks / 2), 4 * log(t.ranks))),
        _ => by_blocks(t, time),
    }
}

/// A round that carries so many consecutive `blocks`.
fn carry(t: &Terms, link: Link, blocks: usize) -> Time {
    let bytes = t.of(blocks);
    let edges =
        if t.lengths == Lengths::Even { 1 } else { bytes.div_ceil(SLOT_MAX).clamp(1, blocks) };
    link.round(edges, bytes / edges)
}

fn place(call: &Call, rank: usize) -> Bytes {
    call.output.slice(call.blocks.of(rank))
}

/// One round, in which every rank sends its `own` block to every other. `place` is by position.
pub(super) fn direct(b: &mut Builder, row: Row, own: Bytes, place: impl Fn(usize) -> Bytes) {
    row.others().for_each(|peer| b.send(row.rank(peer), own));
    b.copy(own, place(row.at));
    row.others().rev().for_each(|peer| b.recv(row.rank(peer), place(peer)));
}

/// n − 1 rounds, in each of which a rank passes its newest block to the next rank.
pub(super) fn ring(b: &mut Builder, row: Row, own: Bytes, place: impl Fn(usize) -> Bytes) {
    let mut newest = own;
    for source in row.others().rev() {
        b.send(row.rank(row.above(1)), newest);
        newest = place(source);
        b.recv(row.rank(row.below(1)), newest);
    }
    b.copy(own, place(row.at));
}

/// ⌈log₂ n⌉ rounds, each of which doubles the positions whose blocks a rank holds, from its own
/// upwards. `ranks_of` tells whose blocks those are.
///
/// Blocks that wrap around the buffer's end travel apart, which saves the usual rotation.
fn bruck(b: &mut Builder, call: &Call, row: Row, ranks_of: impl Fn(Range<usize>) -> Range<usize>) {
    let wrapping = |first: usize, count| {
        let end = row.size.min(first + count);
        [first..end, 0..first + count - end].map(&ranks_of)
    };
    for held in doublings(row.size) {
        let (count, source) = (held.min(row.size - held), row.above(held));
        send(b, call, row.rank(row.below(held)), wrapping(row.at, count));
        recv(b, call, row.rank(source), wrapping(source, count));
    }
}

/// Up a tree on each node, by Bruck's rounds among the nodes' first ranks, and down again.
fn two_level(b: &mut Builder, call: &Call) {
    let (shape, tree) = (call.shape, Tree::on_node(Form::Binomial, call.shape));
    let outside = |span: &Range<usize>| [0..span.start, span.end..shape.size];
    b.copy(call.input, place(call, shape.rank));
    tree.children.iter().for_each(|child| recv(b, call, child.rank, Some(child.span.clone())));
    match tree.parent {
        None => bruck(b, call, shape.rail(), |nodes| shape.on_nodes(nodes)),
        Some(parent) => {
            send(b, call, parent, Some(tree.span.clone()));
            recv(b, call, parent, outside(&tree.span));
        }
    }
    tree.children.iter().rev().for_each(|child| send(b, call, child.rank, outside(&child.span)));
}

/// Sends the blocks of some spans of ranks.
fn send(b: &mut Builder, call: &Call, to: usize, spans: impl IntoIterator<Item = Range<usize>>) {
    let own = call.blocks.of(call.shape.rank);
    for edge in spans.into_iter().flat_map(|span| call.blocks.edges(span)) {
        b.send(to, if edge == own { call.input } else { call.output.slice(edge) });
    }
}

fn recv(b: &mut Builder, call: &Call, from: usize, spans: impl IntoIterator<Item = Range<usize>>) {
    let edges = spans.into_iter().flat_map(|span| call.blocks.edges(span));
    edges.for_each(|edge| b.recv(from, call.output.slice(edge)));
}
