//! Scan and exscan: each rank gets the reduction of the inputs up to its own, or before it.
//!
//! Edges go only upwards, so no rank waits for a higher one's input. Ranks may differ in being in
//! place, which changes no edge.

use super::allreduce::after_sending;
use super::model::{Estimate, Time};
use super::shape::Row;
use super::tree::{Form, TreeCost};
use super::{Algorithm, Call, Terms, doublings, log};
use crate::schedule::{Builder, Bytes};

pub(super) const SCAN: &[Algorithm] = &[
    Algorithm { name: "chain", estimate: |t| by_chain(t, 0), build: scan_chain },
    Algorithm {
        name: "recursive_doubling",
        estimate: |t| Some(Estimate::new(doubling_time(t, t.ranks), t.bytes, 3 * log(t.ranks))),
        build: |b, call| doubling(b, call.shape.all(), call.input, call.output),
    },
];

pub(super) const EXSCAN: &[Algorithm] = &[
    Algorithm { name: "chain", estimate: |t| by_chain(t, 2), build: exscan_chain },
    Algorithm {
        name: "recursive_doubling",
        estimate: |t| {
            let time = t.far().folding().round(1, t.bytes) + doubling_time(t, t.ranks - 1);
            Some(Estimate::new(time, t.bytes, 3 * log(t.ranks) + 3))
        },
        build: exscan_doubling,
    },
];

fn by_chain(t: &Terms, streams: usize) -> Option<Estimate> {
    let cost = TreeCost::new(Form::Chain, t);
    Some(Estimate::new(cost.folding, t.bytes, cost.edges + streams))
}

fn doubling_time(t: &Terms, ranks: usize) -> Time {
    doublings(ranks).map(|distance| t.at(distance).folding().round(1, t.bytes)).sum()
}

/// The rank above this one.
fn next(call: &Call) -> Option<usize> {
    Some(call.shape.rank + 1).filter(|&next| next < call.shape.size)
}

/// Each rank folds in the result of the one below, and passes its own on.
fn scan_chain(b: &mut Builder, call: &Call) {
    let total = match call.shape.rank {
        0 => call.input,
        rank => b.fold(rank - 1, call.input, call.output, true),
    };
    next(call).into_iter().for_each(|next| b.send(next, total));
    b.copy(total, call.output);
}

/// ⌈log₂ n⌉ rounds, each of which doubles how many ranks a partial result covers, from the rank's
/// own downwards.
fn doubling(b: &mut Builder, row: Row, mut partial: Bytes, result: Bytes) {
    for distance in doublings(row.size) {
        let sends = row.at + distance < row.size;
        if sends {
            b.send(row.rank(row.at + distance), partial);
        }
        if let Some(source) = row.at.checked_sub(distance) {
            let room = if sends { after_sending(b, partial, result) } else { result };
            partial = b.fold(row.rank(source), partial, room, true);
        }
    }
    b.copy(partial, result);
}

/// Receives from the rank below. In place that takes a stream, since the output is still input.
fn from_below(b: &mut Builder, call: &Call) -> Bytes {
    let room = if call.in_place { b.stream(call.output.len()) } else { call.output };
    b.recv(call.shape.rank - 1, room);
    room
}

/// Each rank gets its result from the one below, and passes on the reduction of that with its own
/// input.
fn exscan_chain(b: &mut Builder, call: &Call) {
    if call.shape.rank == 0 {
        return next(call).into_iter().for_each(|next| b.send(next, call.input));
    }
    let result = from_below(b, call);
    if let Some(next) = next(call) {
        let joined = b.stream(result.len());
        b.combine(result, call.input, joined);
        b.send(next, joined);
    }
    b.copy(result, call.output);
}

/// The inputs move up by one rank, and the ranks from 1 on scan them.
fn exscan_doubling(b: &mut Builder, call: &Call) {
    next(call).into_iter().for_each(|next| b.send(next, call.input));
    if let Some(at) = call.shape.rank.checked_sub(1) {
        let shifted = from_below(b, call);
        doubling(b, Row { first: 1, step: 1, size: call.shape.size - 1, at }, shifted, call.output);
    }
}
