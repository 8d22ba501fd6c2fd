//! One step of an executor: how it moves its bytes, and how it relates to the others.

use super::buffer::StepBuffer;
use super::direct::{DirectReceiver, DirectSender};
use super::edge::Signals;
use super::message::{Channel, MessageReceiver, MessageSender};
use super::slot::{SlotReceiver, SlotSender};
use crate::schedule::{self, Action, After, Buffer, Few, Place, Schedule, WINDOW};
use farside_transport::{Ticket, Worker};
use std::ops::Range;

pub(super) enum StepKind {
    /// From the first to the second.
    Copy(StepBuffer, StepBuffer),
    /// The left operand, the right one and the destination.
    Combine([StepBuffer; 3]),
    SlotSender(SlotSender),
    SlotReceiver(SlotReceiver),
    DirectSender(DirectSender),
    DirectReceiver(DirectReceiver),
    MessageSender(MessageSender),
    MessageReceiver(MessageReceiver),
}

impl StepKind {
    #[inline]
    pub fn as_direct_sender(&mut self) -> Option<&mut DirectSender> {
        if let Self::DirectSender(edge) = self { Some(edge) } else { None }
    }

    #[inline]
    pub fn as_message_sender(&mut self) -> Option<&mut MessageSender> {
        if let Self::MessageSender(edge) = self { Some(edge) } else { None }
    }

    /// That of an edge with no plan.
    pub fn channel(&mut self) -> Option<&mut Channel> {
        match self {
            Self::MessageSender(edge) => Some(&mut edge.channel),
            Self::MessageReceiver(edge) => Some(&mut edge.channel),
            _ => None,
        }
    }
}

pub(super) struct Step {
    pub kind: StepKind,
    pub after: Few<After>,
    pub trailed_by: Few<usize>,
    pub len: usize,
    /// At least one.
    pub segments: u64,
    pub done: u64,
    /// Whether `wait_recv` waits for it.
    pub uses_recv: bool,
    /// Whether it copies bytes to or from scratch.
    pub stages: bool,
    /// For a fold, the first later step that sends just its result and waits for nothing else.
    pub echo: Option<usize>,
}

/// The steps, and those of them that begin before `start`. They leave the receive buffer's `input` alone.
pub(super) fn link(
    schedule: &Schedule,
    kinds: Vec<StepKind>,
    input: Range<usize>,
) -> (Box<[Step]>, Box<[usize]>) {
    let mut echoes = Few::new();
    for (index, send) in schedule.steps.iter().enumerate().rev() {
        if let (
            Action::Send { from, .. },
            [after],
            StepKind::DirectSender(_) | StepKind::MessageSender(_),
        ) = (send.action, &send.after[..], &kinds[index])
            && !schedule.is_short(send.len)
            && let fold = &schedule.steps[after.step]
            && matches!(fold.action, Action::Fold { into, .. } if into == from && fold.len == send.len)
        {
            echoes.push((after.step, index));
        }
    }
    let is_early = |step: &schedule::Step, kind: &StepKind| match (kind, step.action) {
        (StepKind::DirectReceiver(_), Action::Recv { into: Place { buffer, offset }, .. }) => {
            let is_input =
                buffer == Buffer::Recv && offset < input.end && input.start < offset + step.len;
            step.after.is_empty() && !is_input
        }
        _ => false,
    };
    let early =
        (0..kinds.len()).filter(|&index| is_early(&schedule.steps[index], &kinds[index])).collect();
    let steps = schedule.steps.iter().zip(kinds).map(|(step, kind)| Step {
        kind,
        uses_recv: uses_recv(step),
        stages: matches!(step.action, Action::Copy { from, into } if [from, into].iter().any(|it| matches!(it.buffer, Buffer::Scratch(_)))),
        after: Few::from_slice(&step.after),
        trailed_by: Few::from_slice(&step.trailed_by),
        len: step.len,
        segments: segments(step.len, schedule.segment),
        done: 0,
        echo: None,
    });
    let mut steps: Box<[_]> = steps.collect();
    echoes.into_iter().for_each(|(fold, send)| steps[fold].echo = Some(send));
    (steps, early)
}

#[inline]
fn segments(len: usize, segment: usize) -> u64 {
    if len <= segment { 1 } else { len.div_ceil(segment) as u64 }
}

fn uses_recv(step: &schedule::Step) -> bool {
    let is_signal = step.len == 0 && matches!(step.action, Action::Send { .. });
    !is_signal && step.action.places().any(|place| place.buffer == Buffer::Recv)
}

impl Step {
    #[inline]
    pub fn resize(&mut self, len: usize, segment: usize) {
        (self.len, self.segments) = (len, segments(len, segment));
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.done == self.segments
    }

    #[inline]
    fn signals(&self) -> Option<&Signals> {
        match &self.kind {
            StepKind::SlotSender(edge) => Some(&edge.signals),
            StepKind::SlotReceiver(edge) => Some(&edge.signals),
            StepKind::DirectSender(edge) => Some(&edge.signals),
            StepKind::DirectReceiver(edge) => Some(&edge.signals),
            _ => None,
        }
    }

    pub fn sends(&self) -> bool {
        matches!(
            self.kind,
            StepKind::SlotSender(_) | StepKind::DirectSender(_) | StepKind::MessageSender(_)
        )
    }

    /// Asks for the help of its peer's library.
    pub fn want_peer(&self, worker: &mut Worker) {
        match &self.kind {
            StepKind::MessageSender(MessageSender { channel, .. })
            | StepKind::MessageReceiver(MessageReceiver { channel, .. }) => channel.want(worker),
            _ => self.signals().into_iter().for_each(|signals| worker.want(&signals.peer)),
        }
    }

    /// The peer of a step that has stalled, if it will never go on. Its signals come before its
    /// leaving, so they have all been seen.
    #[inline]
    pub fn deserter(&self, worker: &Worker) -> Option<usize> {
        let gone = self.signals().filter(|signals| !signals.peer.is_live())?;
        self.in_flight().iter().all(|&ticket| worker.is_done(ticket)).then(|| gone.peer.owner())
    }

    /// Puts and gets that may still be using this rank's memory.
    pub fn in_flight(&self) -> [Ticket; WINDOW] {
        match &self.kind {
            StepKind::SlotSender(edge) => [edge.ticket; WINDOW],
            StepKind::DirectSender(edge) => [edge.ticket; WINDOW],
            StepKind::DirectReceiver(edge) => edge.tickets,
            _ => [Ticket::DONE; WINDOW],
        }
    }
}
