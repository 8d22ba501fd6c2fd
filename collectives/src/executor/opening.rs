//! The opening of an unplanned run: its first steps, for as long as they are short and have no gaps.
//! Such steps mostly finish in their order, and then need no bookkeeping. So they are kept as plain
//! addresses, and the executor takes over at the first that cannot finish soon.

use super::local::LocalOps;
use super::message::{Channel, Run};
use super::step::Step;
use crate::View;
use crate::schedule::{Action, Buffer, Place, SLOT_MAX, Schedule};
use crate::stretch::Stretch;
use farside_transport::{Envelope, Local, Rank, Raw, Result, Selector, SlotPeer, Worker};

struct Move {
    kind: Kind,
    edge: Edge,
    /// The source of a send, or else the destination.
    bytes: Raw,
    /// The source of a copy, or the other operand of a fold.
    other: Raw,
    /// Where the schedule has those two, and their length there.
    places: (Place, Option<Place>, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Send,
    Recv,
    /// With the received elements on the left.
    FoldLeft,
    FoldRight,
    Copy,
}

#[derive(Default)]
struct Edge {
    rank: Rank,
    near: Option<SlotPeer>,
    salt: u64,
}

/// The memory of one call.
pub(super) struct Buffers<'a> {
    pub views: &'a [View; 2],
    pub scratch: &'a [Local],
    pub stretch: &'a Stretch,
}

impl Buffers<'_> {
    /// The bytes of a step, if they are few and have no gaps.
    #[inline(always)]
    fn find(&self, place: Place, len: usize) -> Option<Raw> {
        let (offset, len) = Some(self.stretch.range(place, len)).filter(|it| it.1 <= SLOT_MAX)?;
        match place.buffer {
            Buffer::Send => self.views[0].run_at(offset, len),
            Buffer::Recv => self.views[1].run_at(offset, len),
            Buffer::Scratch(index) => self.scratch[index].bytes().get(offset, len),
        }
    }
}

pub(super) struct Opening {
    moves: Vec<Move>,
    /// How many of them suit the buffers that it is bound to.
    bound: usize,
}

impl Opening {
    /// One that has yet to be bound.
    pub fn new(schedule: &Schedule) -> Self {
        let moves = schedule.steps.iter().map_while(|step| {
            let (kind, place, other) = match step.action {
                Action::Send { from, .. } => (Kind::Send, from, None),
                Action::Recv { into, .. } => (Kind::Recv, into, None),
                Action::Fold { with, into, theirs_first: true, .. } => {
                    (Kind::FoldLeft, into, Some(with))
                }
                Action::Fold { with, into, .. } => (Kind::FoldRight, into, Some(with)),
                Action::Copy { from, into } => (Kind::Copy, into, Some(from)),
                Action::Combine { .. } => return None,
            };
            let (edge, places) = (Edge::default(), (place, other, step.len));
            Some(Move { kind, edge, bytes: Raw::EMPTY, other: Raw::EMPTY, places })
        });
        Self { moves: moves.collect(), bound: 0 }
    }

    /// Follows steps that have just been bound to a team.
    pub fn bind_peers(&mut self, steps: &mut [Step]) {
        for (it, step) in self.moves.iter_mut().zip(steps) {
            if let Some(&mut Channel { rank, near, salt, .. }) = step.kind.channel() {
                it.edge = Edge { rank, near, salt };
            }
        }
    }

    #[inline(always)]
    pub fn bind_buffers(&mut self, buffers: &Buffers<'_>) {
        let bind = |it: &mut Move| {
            let (place, other, len) = it.places;
            it.bytes = buffers.find(place, len)?;
            it.other = other.map_or(Some(Raw::EMPTY), |other| buffers.find(other, len))?;
            Some(())
        };
        self.bound = self.moves.iter_mut().map_while(bind).count();
    }

    /// Does as many steps as it can, looking up to `polls` times more for each slot. Returns how many.
    ///
    /// # Safety
    /// The buffers that it is bound to must be valid, and this run's alone.
    #[inline(always)]
    pub unsafe fn play(
        &self,
        worker: &mut Worker,
        (ops, run): (&mut LocalOps, &Run),
        polls: u32,
    ) -> Result<usize> {
        let mut moves = self.moves[..self.bound].iter();
        while let Some(it) = moves.next() {
            // SAFETY: the earlier steps are finished, so the buffers are this step's.
            let is_finished = unsafe {
                match it.kind {
                    Kind::Send => it.send(worker, run)?,
                    Kind::Copy => {
                        it.bytes.copy_from(it.other);
                        true
                    }
                    _ => it.recv(worker, (ops, run), polls)?,
                }
            };
            if !is_finished {
                return Ok(self.bound - moves.len() - 1);
            }
        }
        Ok(self.bound)
    }
}

/// A send or receive returns whether it has done the step. If not, the executor meets the same obstacle,
/// and knows what to do about it. All need the move's buffers to be valid, and theirs alone.
impl Move {
    #[inline(always)]
    unsafe fn send(&self, worker: &mut Worker, run: &Run) -> Result<bool> {
        let (context, note) = (run.context(self.edge.salt), run.note(1));
        // SAFETY: the caller vouches for the bytes.
        unsafe {
            match self.edge.near {
                Some(peer) => Ok(worker.try_fill_slot(peer, (context, note), self.bytes)),
                None => self.send_message(worker, (context, note)),
            }
        }
    }

    #[inline(never)]
    unsafe fn send_message(&self, worker: &mut Worker, label: (u64, u32)) -> Result<bool> {
        let to = Envelope { peer: self.edge.rank, context: label.0, source: label.1, tag: 0 };
        // SAFETY: the caller vouches for the bytes.
        unsafe { worker.try_send(to, self.bytes) }
    }

    #[inline(always)]
    unsafe fn recv(
        &self,
        worker: &mut Worker,
        (ops, run): (&mut LocalOps, &Run),
        polls: u32,
    ) -> Result<bool> {
        let Some(peer) = self.edge.near else {
            // SAFETY: the caller vouches for the buffers.
            return unsafe { self.recv_message(worker, (ops, run), polls > 0) };
        };
        let (context, len, mut left) = (run.context(self.edge.salt), self.bytes.len(), polls);
        let slot = loop {
            match worker.find_slot(peer, context)? {
                Some(slot) if self.is_due(run, slot.note, slot.bytes.len()) => break slot,
                None if left > 0 && !worker.has_news() => {
                    left = if worker.has_any_slot(peer) { 0 } else { left - 1 };
                }
                _ => return Ok(false),
            }
        };
        if len > 0 {
            // SAFETY: the caller vouches for the buffers. The slot is as long, and this rank's until
            // it is taken.
            unsafe { self.absorb(ops, slot.bytes).map(|()| slot.bytes.claim()) }?;
            worker.count_staged(if self.kind == Kind::Recv { len } else { 0 });
        }
        worker.take_slot(peer, slot, left == polls);
        Ok(true)
    }

    #[inline(never)]
    unsafe fn recv_message(
        &self,
        worker: &mut Worker,
        (ops, run): (&mut LocalOps, &Run),
        spins: bool,
    ) -> Result<bool> {
        let context = run.context(self.edge.salt);
        let from = Selector { peer: Some(self.edge.rank), context, tag: Some(0) };
        let taken = worker.try_recv(from, spins, move |(note, _), bytes: &[u8]| {
            // SAFETY: the caller vouches for the buffers, and the message is as long.
            self.is_due(run, note, bytes.len()).then(|| unsafe { self.absorb(ops, Raw::of(bytes)) })
        });
        Ok(taken.transpose()?.is_some())
    }

    #[inline(always)]
    fn is_due(&self, run: &Run, note: u32, sent: usize) -> bool {
        note == run.note(1) && sent == self.bytes.len()
    }

    /// # Safety
    /// `theirs` and `other` must be valid for reads and `bytes` for writes, and all be equally long.
    #[inline(always)]
    unsafe fn absorb(&self, ops: &mut LocalOps, theirs: Raw) -> Result<()> {
        // SAFETY: the caller keeps `theirs` and `other` readable and `bytes` writable, all equally long.
        // A schedule's operand is its destination or apart from it, and `theirs` is apart from both.
        unsafe {
            let operands = match self.kind {
                Kind::FoldLeft => [theirs, self.other],
                Kind::FoldRight => [self.other, theirs],
                _ => {
                    self.bytes.copy_from(theirs);
                    return Ok(());
                }
            };
            ops.apply(operands, self.bytes)
        }
    }
}
