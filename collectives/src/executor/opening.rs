//! The opening of an unplanned run: its first steps, for as long as they are short, have no gaps and
//! stay on this node. Such steps mostly finish in their order, and then need no bookkeeping. So they
//! are kept as plain addresses, and the executor takes over at the first that cannot finish soon.

use super::StepKind;
use super::buffer::StepBuffer::Run as Whole;
use super::local::{Fold, Sink};
use super::message::{Channel, Run};
use super::step::Step;
use crate::schedule::SLOT_MAX;
use farside_datatype::Kernel;
use farside_transport::{Raw, SlotPeer, Worker};

#[derive(Clone, Copy)]
enum Move {
    Send(Edge),
    Recv(Edge),
    Fold { edge: Edge, with: Raw, theirs_first: bool },
    Copy { from: Raw, into: Raw },
}

#[derive(Clone, Copy)]
struct Edge {
    peer: SlotPeer,
    salt: u64,
    /// The source of a send, or else the destination.
    bytes: Raw,
}

pub(super) struct Opening {
    moves: Vec<Move>,
    kernel: Option<Kernel>,
}

impl Opening {
    /// An empty one, for a schedule of so many `steps` that reduces by `kernel`, if by any.
    pub fn new(steps: usize, kernel: Option<Kernel>) -> Self {
        Self { moves: Vec::with_capacity(steps), kernel }
    }

    /// Becomes that of steps that have just been bound.
    #[inline(never)]
    pub fn follow(&mut self, steps: &[Step]) {
        let edge = |channel: &Channel, bytes| {
            Some(Edge { peer: channel.near?, salt: channel.salt, bytes })
        };
        let has_kernel = self.kernel.is_some();
        self.moves.clear();
        self.moves.extend(steps.iter().map_while(|step| match &step.kind {
            _ if step.len > SLOT_MAX => None,
            StepKind::MessageSender(it) => match &it.from {
                Whole(from) => edge(&it.channel, from.bytes()).map(Move::Send),
                _ => None,
            },
            StepKind::MessageReceiver(it) => match &it.sink {
                Sink { into: Whole(into), fold: None } => {
                    edge(&it.channel, into.bytes()).map(Move::Recv)
                }
                Sink {
                    into: Whole(into),
                    fold: Some(Fold { with: Whole(with), theirs_first, .. }),
                } if has_kernel => {
                    let edge = edge(&it.channel, into.bytes())?;
                    Some(Move::Fold { edge, with: with.bytes(), theirs_first: *theirs_first })
                }
                _ => None,
            },
            StepKind::Copy(Whole(from), Whole(into)) => {
                Some(Move::Copy { from: from.bytes(), into: into.bytes() })
            }
            _ => None,
        }));
    }

    /// Does as many steps as it can, looking up to `polls` times more for each slot. Returns how many.
    ///
    /// # Safety
    /// The buffers that its steps were bound to must be this run's, by the executor's invariant.
    #[inline(never)]
    pub unsafe fn play(&self, worker: &mut Worker, run: &Run, polls: u32) -> usize {
        let note = run.note(1);
        for (index, it) in self.moves.iter().enumerate() {
            let edge = match it {
                Move::Send(Edge { peer, salt, bytes }) => {
                    // SAFETY: the earlier steps are finished, and the room is this rank's until it is sent.
                    let fill = |room: Raw| unsafe { room.copy_from(*bytes) };
                    let label = (run.context(*salt), note);
                    if !worker.has_vacancy(*peer)
                        || worker.fill_slot(*peer, label, bytes.len(), None, fill).is_none()
                    {
                        return index;
                    }
                    continue;
                }
                Move::Copy { from, into } => {
                    // SAFETY: the earlier steps are finished, so both buffers are this step's.
                    unsafe { into.copy_from(*from) };
                    continue;
                }
                Move::Recv(edge) | Move::Fold { edge, .. } => edge,
            };
            let (Edge { peer, salt, bytes: into }, mut polls) = (*edge, polls);
            let slot = loop {
                match worker.find_slot(peer, run.context(salt)) {
                    Ok(Some(slot)) if slot.note == note && slot.bytes.len() == into.len() => {
                        break slot;
                    }
                    Ok(None) if polls > 0 && !worker.has_news() => polls -= 1,
                    // The executor meets the same, and knows what to do about it.
                    _ => return index,
                }
            };
            // SAFETY: the earlier steps are finished, and the slot is this rank's until it is taken. An
            // operand is the destination itself or apart from it, and all three are equally long.
            unsafe {
                if let (Move::Fold { with, theirs_first, .. }, Some(kernel)) = (it, &self.kernel) {
                    let (theirs, ours) = (slot.bytes.ptr(), with.ptr());
                    let (left, right) = if *theirs_first { (theirs, ours) } else { (ours, theirs) };
                    kernel.apply(left, right, into.ptr(), into.len());
                } else {
                    into.copy_from(slot.bytes);
                    worker.count_staged(into.len());
                }
                slot.bytes.claim();
            }
            worker.take_slot(peer, slot);
        }
        self.moves.len()
    }
}
