//! From a schedule's places to this rank's memory: what planned and unplanned runs have in common.

use super::StepKind;
use super::buffer::StepBuffer;
use super::edge::LINE;
use super::local::{Fold, Sink};
use crate::schedule::{Action, Buffer, Peer, Place, Schedule, Step};
use crate::{Reducer, View};
use farside_transport::Local;

/// A step whose places have been found.
pub(super) enum Part {
    Local(StepKind),
    Send(StepBuffer),
    Receive(Sink),
}

/// The other end of a step's edge, and whether this end sends.
#[inline]
pub(super) fn peer_of(step: &Step) -> Option<(Peer, bool)> {
    match step.action {
        Action::Send { to, .. } => Some((to, true)),
        Action::Recv { from, .. } | Action::Fold { from, .. } => Some((from, false)),
        Action::Copy { .. } | Action::Combine { .. } => None,
    }
}

/// The bytes of an area that holds rooms of these sizes, each on lines of its own.
pub(super) fn lay_out(lens: impl Iterator<Item = usize>) -> usize {
    lens.map(|len| len.next_multiple_of(LINE)).sum()
}

/// Those rooms in such an area.
pub(super) fn rooms_in(
    area: Local,
    lens: impl Iterator<Item = usize>,
) -> impl Iterator<Item = Local> {
    lens.scan(0, move |end, len| {
        let start = std::mem::replace(end, *end + len.next_multiple_of(LINE));
        Some(area.slice(start, len))
    })
}

/// The memory that a schedule runs on: the caller's two buffers, and its scratch.
pub(super) struct Places<'a> {
    schedule: &'a Schedule,
    views: &'a [View; 2],
    scratch: &'a [Local],
    /// The user's operation can add to bytes with gaps only from the left.
    prefers_left: bool,
}

impl<'a> Places<'a> {
    #[inline]
    pub fn new(
        schedule: &'a Schedule,
        views: &'a [View; 2],
        scratch: &'a [Local],
        reducer: Option<&Reducer>,
    ) -> Self {
        let prefers_left = matches!(reducer, Some(Reducer::Custom(it)) if it.takes_gaps() && it.operands().commutes);
        Self { schedule, views, scratch, prefers_left }
    }

    /// The `len` bytes at a place.
    #[inline(always)]
    pub fn at(&self, Place { buffer, offset }: Place, len: usize) -> StepBuffer {
        let view = match buffer {
            Buffer::Send => &self.views[0],
            Buffer::Recv => &self.views[1],
            Buffer::Scratch(index) => {
                let room = self.scratch[index];
                return StepBuffer::within(room.slice(offset, room.bytes().len() - offset), len);
            }
        };
        match view.run_at(offset, len) {
            Some(run) => StepBuffer::Run(run.into()),
            None => StepBuffer::of(view.part(offset, len)),
        }
    }

    /// The step that does `action` to `len` bytes.
    pub fn part(&self, action: Action, len: usize) -> Part {
        let at = |place| self.at(place, len);
        match action {
            Action::Copy { from, into } => Part::Local(StepKind::Copy(at(from), at(into))),
            Action::Combine { left, right, into } => {
                Part::Local(StepKind::Combine([left, right, into].map(at)))
            }
            Action::Send { from, .. } => Part::Send(at(from)),
            Action::Recv { .. } | Action::Fold { .. } => Part::Receive(self.sink_of(action, len)),
        }
    }

    /// Where a receive or a fold puts its `len` bytes.
    pub fn sink_of(&self, action: Action, len: usize) -> Sink {
        let (from, with, into, theirs_first) = match action {
            Action::Fold { from, with, into, theirs_first } => (from, with, into, theirs_first),
            Action::Recv { into, .. } => return Sink { into: self.at(into, len), fold: None },
            _ => unreachable!("it receives"),
        };
        // A partner that folds the same operands must get the same bits.
        let is_swap = |step: &Step| matches!(step.action, Action::Send { to, from: sent } if to.rank == from.rank && sent == with);
        let (is_total, into) = (with == into, self.at(into, len));
        let theirs_first = theirs_first
            || self.prefers_left
                && into.room().is_none()
                && !self.schedule.steps.iter().any(is_swap);
        Sink { into, fold: Some(Fold { with: self.at(with, len), is_total, theirs_first }) }
    }
}
