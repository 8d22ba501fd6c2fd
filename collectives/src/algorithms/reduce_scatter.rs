//! Reduce-scatter: each rank gets one block of the reduction of all ranks' vectors.
//!
//! A stream cannot be divided, so a long block has edges of its own: 2(n − 1) ends for each rank.

use super::allreduce::halving_time;
use super::cube::Cube;
use super::model::Estimate;
use super::shape::Row;
use super::{Algorithm, Call, log};
use crate::schedule::{Builder, Bytes};

pub(super) const REDUCE_SCATTER: &[Algorithm] = &[
    Algorithm {
        name: "direct",
        estimate: |t| {
            let time = t.crowded().folding().round(t.ranks - 1, t.bytes);
            Some(Estimate::new(time, t.longest, 2 * t.ranks - 1).reaching_all(t))
        },
        build: |b, call| {
            let room = room(b, call);
            let total = direct(b, call.shape.all(), |rank| block(call, rank), room);
            b.copy(total, call.output);
        },
    },
    Algorithm {
        name: "ring",
        estimate: |t| {
            let time = t.far().folding().rounds(t.ranks - 1, 1, t.longest);
            t.commutes().then(|| Estimate::new(time, t.longest, 3 * (t.ranks - 1)))
        },
        build: |b, call| {
            let total = ring(
                b,
                call.shape.all(),
                |rank| block(call, rank),
                |b, rank| match rank == call.shape.rank {
                    true => room(b, call),
                    false => b.stream(block(call, rank).len()),
                },
            );
            b.copy(total, call.output);
        },
    },
    Algorithm {
        name: "recursive_halving",
        estimate: |t| {
            let whole = t.is_small().then(|| t.of(t.ranks))?;
            let entry = usize::from(!t.ranks.is_power_of_two());
            let time = t.far().folding().round(entry, whole)
                + halving_time(t.ranks, whole, |bit| t.at_bit(bit).folding())
                + t.crowded().round(1 + entry, t.bytes);
            Some(Estimate { time, len: whole, rooms: 2 * log(t.ranks) + 4, whole })
        },
        build: recursive_halving,
    },
];

fn block(call: &Call, rank: usize) -> Bytes {
    call.input.slice(call.blocks.of(rank))
}

/// Where this rank's block is reduced. In place, the output lies on input that is still to be sent,
/// so the block is moved there afterwards. Programs expect the rest of the input to stay as it is.
fn room(b: &mut Builder, call: &Call) -> Bytes {
    let own = block(call, call.shape.rank);
    match call.in_place {
        false => call.output,
        true if own == call.output => own,
        true => b.stream(own.len()),
    }
}

/// One round, in which every rank sends each other its block. `input` is by position. Returns where
/// the total is: in `room`, unless the rank is alone.
pub(super) fn direct(
    b: &mut Builder,
    row: Row,
    input: impl Fn(usize) -> Bytes,
    room: Bytes,
) -> Bytes {
    row.others().for_each(|peer| b.send(row.rank(peer), input(peer)));
    let fold = |partial, peer| b.fold(row.rank(peer), partial, room, peer < row.at);
    row.outwards().fold(input(row.at), fold)
}

/// n − 1 rounds, in which each block goes round to its owner from the rank above, and so is not
/// reduced in rank order. Returns where this rank's total is.
pub(super) fn ring(
    b: &mut Builder,
    row: Row,
    input: impl Fn(usize) -> Bytes,
    room: impl Fn(&mut Builder, usize) -> Bytes,
) -> Bytes {
    let (next, previous) = (row.rank(row.above(1)), row.rank(row.below(1)));
    (2..=row.size).map(|distance| row.below(distance)).fold(input(row.below(1)), |newest, owner| {
        b.send(next, newest);
        let room = room(b, owner);
        b.fold(previous, input(owner), room, true)
    })
}

/// ⌊log₂ n⌋ rounds of halving in scratch. To keep rank order they leave the blocks in mirrored
/// order, so one more round takes them to their owners.
fn recursive_halving(b: &mut Builder, call: &Call) {
    if call.shape.size == 1 {
        return b.copy(call.input, call.output);
    }
    let (rank, cube) = (call.shape.rank, Cube::new(call.shape.all()));
    let room = b.scratch(if cube.is_inside() { call.input.len() } else { 0 });
    let mirror = cube.mirror(cube.corner);
    if let Some(partial) = cube.enter(b, call.input, room) {
        cube.halve(b, partial, room, |corners| call.blocks.of_all(cube.positions(corners)));
        for owner in cube.positions(mirror..mirror + 1) {
            let total = room.slice(call.blocks.of(owner));
            if owner == rank { b.copy(total, call.output) } else { b.send(owner, total) }
        }
    }
    if cube.rank(mirror) != rank {
        b.recv(cube.rank(mirror), call.output);
    }
}
