//! One step of an engine: how it moves its bytes, and how it relates to the others.

use super::direct::{DirectReceiver, DirectSender};
use super::edge::Wire;
use super::message::{MessageReceiver, MessageSender};
use super::slot::{SlotReceiver, SlotSender};
use super::spot::Spot;
use crate::schedule::{self, Action, After, Buffer, Place, Schedule, WINDOW};
use farside_transport::{Ticket, Worker};
use std::ops::Range;

pub(super) enum Mover {
    /// From the first to the second.
    Copy(Spot, Spot),
    /// The left operand, the right one and the destination.
    Combine([Spot; 3]),
    SlotSender(SlotSender),
    SlotReceiver(SlotReceiver),
    DirectSender(DirectSender),
    DirectReceiver(DirectReceiver),
    MessageSender(MessageSender),
    MessageReceiver(MessageReceiver),
}

impl Mover {
    #[inline]
    pub fn as_direct_sender(&mut self) -> Option<&mut DirectSender> {
        if let Self::DirectSender(edge) = self { Some(edge) } else { None }
    }
}

pub(super) struct Step {
    pub mover: Mover,
    pub after: Vec<After>,
    pub trailed_by: Vec<usize>,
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
    schedule: Schedule,
    movers: Vec<Mover>,
    input: Range<usize>,
) -> (Box<[Step]>, Box<[usize]>) {
    let mut echoes = Vec::new();
    for (index, send) in schedule.steps.iter().enumerate().rev() {
        if let (Action::Send { from, .. }, [after], Mover::DirectSender(_)) =
            (send.action, &send.after[..], &movers[index])
            && let fold = &schedule.steps[after.step]
            && matches!(fold.action, Action::Fold { into, .. } if into == from && fold.len == send.len)
        {
            echoes.push((after.step, index));
        }
    }
    let is_early = |step: &schedule::Step, mover: &Mover| match (mover, step.action) {
        (Mover::MessageReceiver(edge), _) => edge.landing.is_some() || step.after.is_empty(),
        (Mover::DirectReceiver(_), Action::Recv { into: Place { buffer, offset }, .. }) => {
            let is_input =
                buffer == Buffer::Recv && offset < input.end && input.start < offset + step.len;
            step.after.is_empty() && !is_input
        }
        _ => false,
    };
    let early = (0..movers.len())
        .filter(|&index| is_early(&schedule.steps[index], &movers[index]))
        .collect();
    let steps = schedule.steps.into_iter().zip(movers).map(|(step, mover)| Step {
        mover,
        uses_recv: uses_recv(&step),
        stages: matches!(step.action, Action::Copy { from, into } if [from, into].iter().any(|it| matches!(it.buffer, Buffer::Scratch(_)))),
        after: step.after,
        trailed_by: step.trailed_by,
        len: step.len,
        segments: step.len.div_ceil(schedule.segment).max(1) as u64,
        done: 0,
        echo: None,
    });
    let mut steps: Box<[_]> = steps.collect();
    echoes.into_iter().for_each(|(fold, send)| steps[fold].echo = Some(send));
    (steps, early)
}

fn uses_recv(step: &schedule::Step) -> bool {
    let any = |places: &[Place]| places.iter().any(|place| place.buffer == Buffer::Recv);
    match step.action {
        Action::Send { from, .. } => any(&[from]) && step.len > 0,
        Action::Recv { into, .. } => any(&[into]),
        Action::Fold { with, into, .. } => any(&[with, into]),
        Action::Combine { left, right, into } => any(&[left, right, into]),
        Action::Copy { from, into } => any(&[from, into]),
    }
}

impl Step {
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.done == self.segments
    }

    #[inline]
    fn wire(&self) -> Option<&Wire> {
        match &self.mover {
            Mover::SlotSender(edge) => Some(&edge.wire),
            Mover::SlotReceiver(edge) => Some(&edge.wire),
            Mover::DirectSender(edge) => Some(&edge.wire),
            Mover::DirectReceiver(edge) => Some(&edge.wire),
            _ => None,
        }
    }

    pub fn sends(&self) -> bool {
        matches!(
            self.mover,
            Mover::SlotSender(_) | Mover::DirectSender(_) | Mover::MessageSender(_)
        )
    }

    /// Asks for the help of its peer's library.
    pub fn want_peer(&self, worker: &mut Worker) {
        match &self.mover {
            Mover::MessageSender(MessageSender { flight, .. })
            | Mover::MessageReceiver(MessageReceiver { flight, .. }) => flight.want(worker),
            _ => self.wire().into_iter().for_each(|wire| worker.want(&wire.peer)),
        }
    }

    /// The peer of a step that has stalled, if it will never go on. Its signals come before its
    /// leaving, so they have all been seen.
    #[inline]
    pub fn deserter(&self, worker: &Worker) -> Option<usize> {
        let gone = self.wire().filter(|wire| !wire.peer.is_live())?;
        self.in_flight().iter().all(|&ticket| worker.is_done(ticket)).then(|| gone.peer.owner())
    }

    /// Puts and gets that may still be using this rank's memory.
    pub fn in_flight(&self) -> [Ticket; WINDOW] {
        match &self.mover {
            Mover::SlotSender(edge) => [edge.ticket; WINDOW],
            Mover::DirectSender(edge) => [edge.ticket; WINDOW],
            Mover::DirectReceiver(edge) => edge.tickets,
            _ => [Ticket::DONE; WINDOW],
        }
    }
}
