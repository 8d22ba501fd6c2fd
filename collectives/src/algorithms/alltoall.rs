//! Alltoall: every rank sends a block of its own to each.
//!
//! In place, a long block leaves through a stream, so that the peer's can take its place segment by
//! segment. An alltoallv shares no lengths, so each of its blocks takes one edge, or none if empty.

use super::model::{COPY, Estimate, Time};
use super::{Algorithm, Call, Relayed, Terms, doublings, log, relay};
use crate::schedule::{Builder, Bytes, SLOT_MAX};

/// How many rounds a rank's sends may be ahead of its receives in a pairwise exchange.
const ROUNDS_AHEAD: usize = 2;

/// Past this many long edges at once, a rank's transfers are taken to slow each other by a quarter.
const UNCROWDED_EDGES_MAX: usize = 32;

pub(super) const ALLTOALL: &[Algorithm] = &[DIRECT, PAIRWISE, TWO_LEVEL, BRUCK];

/// A team chooses once among these, and so either relays all its alltoallvs or none.
pub(super) const ALLTOALLV: &[Algorithm] = &[DIRECT, PAIRWISE, TWO_LEVEL];
pub(super) const UNRELAYED: &[Algorithm] = &[DIRECT, PAIRWISE];
pub(super) const RELAYED: &[Algorithm] = &[TWO_LEVEL];

const DIRECT: Algorithm = Algorithm {
    name: "direct",
    estimate: |t| {
        let time = t.crowded().round(t.ranks - 1, t.bytes);
        let is_crowded = t.bytes > SLOT_MAX && t.ranks - 1 > UNCROWDED_EDGES_MAX;
        by_blocks(t, if is_crowded { time + time / 4 } else { time })
    },
    build: direct,
};

const PAIRWISE: Algorithm = Algorithm {
    name: "pairwise",
    estimate: |t| by_blocks(t, t.crowded().rounds(t.ranks - 1, 1, t.bytes)),
    build: pairwise,
};

const TWO_LEVEL: Algorithm =
    Algorithm { name: Relayed::NAME, estimate: relay::estimate, build: relay::build };

const BRUCK: Algorithm = Algorithm {
    name: "bruck",
    estimate: |t| {
        let len = t.of(t.ranks / 2);
        let round = |distance| t.at(distance).round(1, len) + t.near().round(2, len);
        let time = doublings(t.ranks).map(round).sum::<Time>() + 3 * t.ranks as Time * COPY;
        let whole = t.of(2 * t.ranks);
        t.is_small().then_some(Estimate { time, len, rooms: 2 * log(t.ranks), whole })
    },
    build: bruck,
};

fn by_blocks(t: &Terms, time: Time) -> Option<Estimate> {
    Some(Estimate::new(time, t.bytes, 3 * (t.ranks - 1)).reaching_all(t))
}

/// Where the block for `peer` is sent from.
pub(super) fn outgoing(b: &mut Builder, call: &Call, peer: usize) -> Bytes {
    let block = call.input.slice(call.sent.of(peer));
    if !call.in_place || block.len() <= SLOT_MAX {
        return block;
    }
    let stream = b.stream(block.len());
    b.copy(block, stream);
    stream
}

pub(super) fn incoming(call: &Call, peer: usize) -> Bytes {
    call.output.slice(call.blocks.of(peer))
}

pub(super) fn keep_own(b: &mut Builder, call: &Call) {
    b.copy(call.input.slice(call.sent.of(call.shape.rank)), incoming(call, call.shape.rank));
}

/// One round, with all edges at once.
fn direct(b: &mut Builder, call: &Call) {
    for peer in call.shape.all().others() {
        let block = outgoing(b, call, peer);
        b.send(peer, block);
    }
    keep_own(b, call);
    call.shape.all().others().rev().for_each(|peer| b.recv(peer, incoming(call, peer)));
}

/// n rounds. In round k, the two ranks whose sum is k, modulo n, swap their blocks. Only sends wait
/// for their round, so a receive buffer is open to all from the start.
fn pairwise(b: &mut Builder, call: &Call) {
    let (rank, size) = (call.shape.rank, call.shape.size);
    let mut received = [None; ROUNDS_AHEAD];
    for peer in (0..size).map(|round| (round + size - rank) % size).filter(|&peer| peer != rank) {
        let block = outgoing(b, call, peer);
        b.send_after(peer, block, received[0]);
        if !incoming(call, peer).is_empty() {
            received[0] = Some(b.next_step());
            received.rotate_left(1);
            b.recv(peer, incoming(call, peer));
        }
    }
    keep_own(b, call);
}

/// ⌈log₂ n⌉ rounds. A block that must go d ranks up keeps slot d of the scratch wherever it is, and
/// travels in the rounds whose bits d has.
fn bruck(b: &mut Builder, call: &Call) {
    let (row, size) = (call.shape.all(), call.shape.size);
    let of = |bytes: Bytes, first, end| bytes.slice(call.blocks.of_all(first..end));
    let slots = b.scratch(call.input.len());
    let [outbox, inbox] = [(); 2].map(|()| b.scratch(size / 2 * call.terms.bytes));
    b.copy(of(call.input, row.at, size), of(slots, 0, size - row.at));
    b.copy(of(call.input, 0, row.at), of(slots, size - row.at, size));
    for bit in doublings(size) {
        // Each run of slots that travel, with its place in a box.
        let runs = (bit..size).step_by(2 * bit).map(|first| {
            let (count, boxed) = (bit.min(size - first), (first - bit) / 2);
            (of(slots, first, first + count), call.blocks.of_all(boxed..boxed + count))
        });
        let len = runs.clone().next_back().map_or(0, |(_, boxed)| boxed.end);
        runs.clone().for_each(|(run, boxed)| b.copy(run, outbox.slice(boxed)));
        b.send(row.above(bit), outbox.slice(0..len));
        b.recv(row.below(bit), inbox.slice(0..len));
        runs.for_each(|(run, boxed)| b.copy(inbox.slice(boxed), run));
    }
    for slot in 0..size {
        b.copy(of(slots, slot, slot + 1), incoming(call, row.below(slot)));
    }
}
