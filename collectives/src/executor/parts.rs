//! From a schedule's places to this rank's memory: what planned and unplanned runs have in common.

use super::StepKind;
use super::buffer::StepBuffer;
use super::edge::LINE;
use super::local::{Fold, Sink};
use crate::schedule::{Action, Buffer, Peer, Place, Schedule, Step};
use crate::stretch::Stretch;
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
    stretch: &'a Stretch,
    /// The user's operation can add to bytes with gaps only from the left.
    prefers_left: bool,
}

impl<'a> Places<'a> {
    #[inline]
    pub fn new(
        schedule: &'a Schedule,
        views: &'a [View; 2],
        (scratch, stretch): (&'a [Local], &'a Stretch),
        reducer: Option<&Reducer>,
    ) -> Self {
        let prefers_left = matches!(reducer, Some(Reducer::Custom(it)) if it.takes_gaps() && it.operands().commutes);
        Self { schedule, views, scratch, stretch, prefers_left }
    }

    /// Points `target` to `len` of the schedule's bytes at a place, and returns how many they are. It
    /// is written where it lies, because the processor is slow to move what it has just stored.
    #[inline(always)]
    pub fn bind(&self, target: &mut StepBuffer, place: Place, len: usize) -> usize {
        #[cold]
        fn bind_gaps(target: &mut StepBuffer, view: &View, offset: usize, len: usize) {
            *target = StepBuffer::of(view.part(offset, len));
        }
        let (offset, len) = self.stretch.range(place, len);
        let view = match place.buffer {
            Buffer::Send => &self.views[0],
            Buffer::Recv => &self.views[1],
            Buffer::Scratch(index) => {
                let room = self.scratch[index];
                *target = StepBuffer::within(room.slice(offset, room.bytes().len() - offset), len);
                return len;
            }
        };
        match view.run_at(offset, len) {
            Some(run) => *target = StepBuffer::Run(run.into()),
            None => bind_gaps(target, view, offset, len),
        }
        len
    }

    /// The same for where a receive or a fold puts its bytes.
    #[inline(always)]
    pub fn bind_sink(&self, sink: &mut Sink, step: &Step) -> usize {
        let (Action::Recv { into, .. } | Action::Fold { into, .. }) = step.action else {
            unreachable!("it receives")
        };
        let len = self.bind(&mut sink.into, into, step.len);
        if let Action::Fold { from, with, theirs_first, .. } = step.action {
            // A partner that folds the same operands must get the same bits.
            let is_swap = |step: &Step| matches!(step.action, Action::Send { to, from: sent } if to.rank == from.rank && sent == with);
            let is_total = with == into;
            let fold = sink.fold.get_or_insert_with(|| Fold {
                with: StepBuffer::nowhere(),
                is_total,
                theirs_first,
            });
            self.bind(&mut fold.with, with, step.len);
            fold.theirs_first = theirs_first
                || self.prefers_left
                    && sink.into.room().is_none()
                    && !self.schedule.steps.iter().any(is_swap);
        }
        len
    }

    /// A step with its places found.
    pub fn part(&self, step: &Step) -> Part {
        let at = |place| {
            let mut buffer = StepBuffer::nowhere();
            self.bind(&mut buffer, place, step.len);
            buffer
        };
        match step.action {
            Action::Copy { from, into } => Part::Local(StepKind::Copy(at(from), at(into))),
            Action::Combine { left, right, into } => {
                Part::Local(StepKind::Combine([left, right, into].map(at)))
            }
            Action::Send { from, .. } => Part::Send(at(from)),
            Action::Recv { .. } | Action::Fold { .. } => {
                let mut sink = Sink { into: StepBuffer::nowhere(), fold: None };
                self.bind_sink(&mut sink, step);
                Part::Receive(sink)
            }
        }
    }
}
