//! Reductions for calls in which no other algorithm fits the memory budget: those with huge elements,
//! and reduce-scatters among thousands of ranks.
//!
//! They pass along a chain of ranks, through one stream (a scratch buffer that segments reuse in turn)
//! with room for one segment. That is all the scratch that they need, for these reasons:
//!
//! - Edges are sent from the stream and received into it, so neither end needs a bounce buffer.
//! - A result replaces its right operand, as it does in an `MPI_User_function`.
//! - A step has the stream on one side, so only the other can have gaps.
//!
//! They reduce in rank order, and never assume that a send is eager.

use super::model::{Choice, ELEMENT_MAX, Estimate};
use super::{Algorithm, Call, Terms};
use crate::Collective;
use crate::schedule::{Builder, Bytes};

pub(super) const NAME: &str = "frugal";

/// The frugal way to do a reduction.
pub(super) fn choice(collective: Collective<'_>, terms: &Terms) -> Choice {
    const fn of(build: fn(&mut Builder, &Call)) -> Algorithm {
        Algorithm { name: NAME, estimate: |t| Some(estimate(t)), build }
    }
    let algorithm = match collective {
        Collective::Reduce { .. } => &const { of(reduce) },
        Collective::Allreduce { .. } => &const { of(allreduce) },
        Collective::Scan { .. } => &const { of(|b, call| scan(b, call, false)) },
        Collective::Exscan { .. } => &const { of(|b, call| scan(b, call, true)) },
        _ => &const { of(reduce_scatter) },
    };
    let estimate = estimate(terms);
    Choice { algorithm, segment: estimate.segment(terms), time: estimate.time }
}

/// The time of one pass down the chain and one back, with no pipelining.
fn estimate(t: &Terms) -> Estimate {
    Estimate::new(t.far().folding().rounds(2 * (t.ranks - 1), 1, t.longest), t.longest, 1)
}

/// The ranks below and above this one.
fn neighbours(call: &Call) -> [Option<usize>; 2] {
    let rank = call.shape.rank;
    [rank.checked_sub(1), Some(rank + 1).filter(|&above| above < call.shape.size)]
}

/// Reduces `input` from the highest rank down, and returns the stream, in which rank 0 has the total.
fn descend(b: &mut Builder, call: &Call, input: Bytes) -> Bytes {
    let ([below, above], room) = (neighbours(call), b.turn(input.len()));
    match above {
        None => b.copy(input, room),
        Some(above) => {
            b.recv(above, room);
            b.combine(input, room, room);
        }
    }
    below.into_iter().for_each(|below| b.send(below, room));
    room
}

/// Reduces `input` into the output of `owner`.
fn reduce_to(b: &mut Builder, call: &Call, input: Bytes, owner: usize) {
    let room = descend(b, call, input);
    match (call.shape.rank, owner) {
        (0, 0) => b.copy(room, call.output),
        (0, _) => b.send(owner, room),
        (rank, _) if rank != owner => {}
        // Receiving the total into the stream would stall the chain. So it goes straight to the
        // output, if elements are small enough to afford the bounce buffer that this may take.
        _ if call.terms.element() <= ELEMENT_MAX => b.recv(0, call.output),
        _ => {
            b.recv(0, room);
            b.copy(room, call.output);
        }
    }
}

fn reduce(b: &mut Builder, call: &Call) {
    reduce_to(b, call, call.input, call.root);
}

/// Reduces one block at a time. In place, a rank's output overlaps no block after its own, so it
/// overwrites no input that is still needed.
fn reduce_scatter(b: &mut Builder, call: &Call) {
    for owner in 0..call.shape.size {
        reduce_to(b, call, call.input.slice(call.blocks.of(owner)), owner);
    }
}

fn allreduce(b: &mut Builder, call: &Call) {
    let ([below, above], room) = (neighbours(call), descend(b, call, call.input));
    below.into_iter().for_each(|below| b.recv(below, room));
    above.into_iter().for_each(|above| b.send(above, room));
    b.copy(room, call.output);
}

/// In an exscan a rank has no room to keep the partial result from the rank below, so that is sent
/// twice.
fn scan(b: &mut Builder, call: &Call, is_exclusive: bool) {
    let ([below, above], room) = (neighbours(call), b.turn(call.input.len()));
    b.copy(call.input, room);
    if !call.in_place && (below.is_some() || !is_exclusive) {
        b.copy(room, call.output);
    }
    if let Some(below) = below {
        b.recv(below, room);
        b.combine(room, call.output, call.output);
        b.copy(call.output, room);
    }
    above.into_iter().for_each(|above| b.send(above, room));
    if is_exclusive {
        above.into_iter().for_each(|above| b.send(above, room));
        if let Some(below) = below {
            b.recv(below, room);
            b.copy(room, call.output);
        }
    }
}
