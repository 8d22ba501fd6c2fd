//! From a schedule's places to this rank's memory: what planned and unplanned runs have in common.

use super::Mover;
use super::edge::LINE;
use super::spot::Spot;
use super::workshop::{Fold, Sink};
use crate::schedule::{Action, Buffer, Peer, Place, Schedule, Step, WINDOW};
use crate::{Reducer, View};
use farside_transport::{Local, Result};

/// A step whose places have been found.
pub(super) enum Part {
    Local(Mover),
    Send(Peer, Spot),
    Receive(Peer, Sink),
}

/// The other end of a step's edge, and whether this end sends.
pub(super) fn peer_of(step: &Step) -> Option<(Peer, bool)> {
    match step.action {
        Action::Send { to, .. } => Some((to, true)),
        Action::Recv { from, .. } | Action::Fold { from, .. } => Some((from, false)),
        Action::Copy { .. } | Action::Combine { .. } => None,
    }
}

/// The bytes that a step of `len` needs in a staging area or a landing area.
pub(super) fn window(schedule: &Schedule, len: usize) -> usize {
    len.min(WINDOW * schedule.segment)
}

/// Rooms of these sizes, on lines of their own in one area that `allocate` gives.
pub(super) fn carve(
    lens: impl Iterator<Item = usize> + Clone,
    allocate: impl FnOnce(usize) -> Result<Local>,
) -> Result<Vec<Local>> {
    let area = allocate(lens.clone().map(|len| len.next_multiple_of(LINE)).sum())?;
    let rooms = lens.scan(0, move |end, len| {
        let start = std::mem::replace(end, *end + len.next_multiple_of(LINE));
        Some(area.slice(start, len))
    });
    Ok(rooms.collect())
}

/// The schedule's steps, in the caller's two buffers and in scratch that `allocate` gives.
pub(super) fn resolve(
    schedule: &Schedule,
    views: &[View; 2],
    reducer: Option<&Reducer>,
    allocate: impl FnOnce(usize) -> Result<Local>,
) -> Result<Vec<Part>> {
    let scratch = carve(schedule.scratch.iter().map(|&it| schedule.room(it)), allocate)?;
    // The user's operation can add to bytes with gaps only from the left.
    let prefers_left =
        matches!(reducer, Some(Reducer::Custom(it)) if it.takes_gaps() && it.operands().commutes);
    let part = |&Step { action, len, .. }: &Step| {
        let at = |Place { buffer, offset }| match buffer {
            Buffer::Send => Spot::of(views[0].part(offset, len)),
            Buffer::Recv => Spot::of(views[1].part(offset, len)),
            Buffer::Scratch(index) => {
                let room = scratch[index];
                Spot::within(room.slice(offset, room.bytes().len() - offset), len)
            }
        };
        match action {
            Action::Copy { from, into } => Part::Local(Mover::Copy(at(from), at(into))),
            Action::Combine { left, right, into } => {
                Part::Local(Mover::Combine([left, right, into].map(at)))
            }
            Action::Send { to, from } => Part::Send(to, at(from)),
            Action::Recv { from, into } => Part::Receive(from, Sink { into: at(into), fold: None }),
            Action::Fold { from, with, into, theirs_first } => {
                // A partner that folds the same operands must get the same bits.
                let is_swap = |step: &Step| matches!(step.action, Action::Send { to, from: sent } if to.rank == from.rank && sent == with);
                let (is_total, into) = (with == into, at(into));
                let theirs_first = theirs_first
                    || prefers_left && into.room().is_none() && !schedule.steps.iter().any(is_swap);
                Part::Receive(
                    from,
                    Sink { into, fold: Some(Fold { with: at(with), is_total, theirs_first }) },
                )
            }
        }
    };
    Ok(schedule.steps.iter().map(part).collect())
}
