//! Edges of a collective that has no plan. Nothing was agreed beforehand, so each segment travels
//! under a key that only it has: in a standing slot if its sender finds one free, and otherwise as a
//! tagged message. The receiver takes it either way, so the way changes neither the order of a
//! reduction nor its bits.
//!
//! Each segment carries its length, and a *note* of the collective and of the edge's number of
//! segments. So ends that disagree find out before one waits for a segment that never comes.

use super::buffer::StepBuffer;
use super::edge::Progress;
use super::local::{LocalOps, Sink};
use super::resources::Scratch;
use crate::schedule::{SLOT_MAX, WINDOW};
use farside_transport::{
    Envelope, Error, Fit, Rank, Raw, Request, Result, Selector, SlotPeer, SlotRoom, Vacancy,
    Worker, error,
};

/// The low bits of a note count segments, and the rest are a [`Run::signature`].
const SEGMENT_BITS: u32 = 16;

/// The signature of a rank that has found a mismatch, and so has no valid data to pass on.
const SPOILED: u32 = 0xffff;

/// What the edges of one run have in common.
#[derive(Default)]
pub(super) struct Run {
    /// A hash of the team and of the collective's number in it.
    pub key: u64,
    /// The kind of collective and its operation, in 16 bits.
    pub signature: u32,
    /// A fault to report once the run is over.
    pub complaint: Option<Error>,
    /// Whether a sender has found that it pays to be advanced again at once.
    pub is_restless: bool,
    /// Whether receivers on this node look only for slots, which is quicker.
    pub is_spinning: bool,
    /// Whether a thread has come to wait for it, and so may spin for a message from another node.
    pub is_awaited: bool,
}

impl Run {
    /// The note of an edge with so many segments.
    #[inline]
    pub fn note(&self, segments: u64) -> u32 {
        self.signature << SEGMENT_BITS | u32::from(segments as u16)
    }

    /// The context of the messages of the edge with that salt, whose tags are their segments' numbers.
    /// A segment's slot has the sum of the two as its key.
    #[inline]
    pub fn context(&self, salt: u64) -> u64 {
        (self.key ^ salt) | 3
    }

    /// Whether a segment that has come is the one that is due. If not, it is a complaint, or else an
    /// error if the edge's ends would not even finish together.
    #[inline(always)]
    fn admits(&mut self, from: Rank, progress: Progress, note: u32, sent: usize) -> Result<bool> {
        match note == self.note(progress.segments) && sent == progress.at(progress.done).1 {
            true => Ok(true),
            false => self.complain(from, progress, note, sent).map(|()| false),
        }
    }

    #[cold]
    fn complain(&mut self, rank: Rank, progress: Progress, note: u32, sent: usize) -> Result<()> {
        let ((offset, _), due) = (progress.at(progress.done), progress.len);
        let surplus = (note as u16).wrapping_sub(progress.segments as u16) as i16;
        let fault = match note >> SEGMENT_BITS {
            SPOILED => error!(
                Mismatch,
                "rank {rank} has no data to pass on, because the ranks disagree on this collective. \
                 All must call it with the same lengths and operation"
            ),
            theirs if theirs != self.signature => error!(
                Mismatch,
                "rank {rank} called another collective than this rank, or with another operation or \
                 type. All ranks must call the same collectives in the same order"
            ),
            _ if surplus != 0 => {
                let how = if surplus > 0 { "more" } else { "fewer" };
                error!(
                    Mismatch,
                    "rank {rank} sends {how} bytes than the {due} that are due from it"
                )
            }
            _ => {
                let sent = offset + sent;
                error!(Mismatch, "rank {rank} sends {sent} bytes where {due} are due from it")
            }
        };
        if surplus != 0 {
            return Err(self.complaint.take().unwrap_or(fault));
        }
        self.signature = SPOILED;
        self.complaint.get_or_insert(fault);
        Ok(())
    }
}

/// What both ends of an edge have.
#[derive(Default)]
pub(super) struct Channel {
    /// The other end's job rank.
    pub rank: Rank,
    /// Present if that shares memory with this one.
    pub near: Option<SlotPeer>,
    /// Tells the edge apart from the others between the same two ranks.
    pub salt: u64,
    /// The messages that are under way, each at its segment's place in the window.
    requests: [Option<Request>; WINDOW],
    /// Where messages are packed or land, if they cannot use the step's own buffer.
    pub room: Scratch,
}

impl Channel {
    pub fn new(salt: u64) -> Self {
        Self { salt, ..Self::default() }
    }

    #[inline]
    fn context(&self, run: &Run) -> u64 {
        run.context(self.salt)
    }

    #[inline]
    fn slot_key(&self, run: &Run, segment: u64) -> u64 {
        self.context(run).wrapping_add(segment)
    }

    #[inline]
    fn request(&mut self, segment: u64) -> &mut Option<Request> {
        &mut self.requests[segment as usize % WINDOW]
    }

    /// A segment's place in the room, which is allocated when it is first needed.
    fn place(&mut self, worker: &Worker, progress: Progress, segment: u64) -> Result<Raw> {
        let room = self.room.provide(worker, progress.len.min(WINDOW * progress.segment))?;
        Ok(room.slice(segment as usize % WINDOW * progress.segment, progress.at(segment).1))
    }

    /// Asks for the help of the peer's library.
    pub fn want(&self, worker: &mut Worker) {
        // Probing does that, and fails only with the job.
        let _ = worker.probe(Selector { peer: Some(self.rank), context: 3, tag: Some(0) });
    }
}

pub(super) struct MessageSender {
    pub channel: Channel,
    pub from: StepBuffer,
    /// Segments sent so far in this run.
    begun: u64,
    /// The slot of each segment in the window, or 0 if it was a message.
    slots: [u64; WINDOW],
    /// The bytes of the next segment, if a fold has put them where a slot can take them.
    echoed: Option<SlotRoom>,
}

impl MessageSender {
    pub fn new(channel: Channel, from: StepBuffer) -> Self {
        Self { channel, from, begun: 0, slots: [0; WINDOW], echoed: None }
    }

    /// Where it would copy `segment`, if the fold that is about to compute that is to echo it there.
    pub fn take_echo(&mut self, worker: &mut Worker, segment: u64, len: usize) -> Option<Raw> {
        let peer = self.channel.near.filter(|_| self.begun == segment)?;
        let room = worker.slot_room(peer, len)?;
        Some(self.echoed.insert(room).bytes().slice(0, len))
    }

    /// Returns how many segments are finished.
    #[inline(always)]
    pub fn advance(
        &mut self,
        worker: &mut Worker,
        run: &mut Run,
        progress: Progress,
    ) -> Result<u64> {
        let mut done = progress.done;
        loop {
            while self.begun < progress.allowed.min(done + WINDOW as u64)
                && self.begin(worker, run, progress)?
            {
                self.begun += 1;
            }
            if done == self.begun || !self.has_gone(worker, done)? {
                return Ok(done);
            }
            done += 1;
            if done == progress.segments {
                self.begun = 0;
                return Ok(done);
            }
        }
    }

    #[inline(always)]
    fn has_gone(&mut self, worker: &mut Worker, segment: u64) -> Result<bool> {
        let place = self.channel.request(segment);
        if let Some(complete) = place.take_if(|request| worker.is_complete(request)) {
            worker.collect(complete);
        }
        place.as_ref().map_or(Ok(true), |request| worker.check_hope(request).map(|()| false))
    }

    /// Sends the next segment, unless it has to wait for its receiver.
    #[inline(always)]
    fn begin(&mut self, worker: &mut Worker, run: &mut Run, progress: Progress) -> Result<bool> {
        let (segment, place) = (self.begun, self.begun as usize % WINDOW);
        if let Some(peer) = self.channel.near {
            if segment >= WINDOW as u64 && !worker.is_slot_taken(peer, self.slots[place])? {
                return Ok(false);
            }
            let number = match worker.vacancy(peer)? {
                Vacancy::Free => {
                    let (offset, len) = progress.at(segment);
                    let label = (self.channel.slot_key(run, segment), run.note(progress.segments));
                    // SAFETY: the step may read this segment of its buffer, which stays valid
                    // during the run, and the room is this rank's until the slot is published.
                    let fill = |room| unsafe { self.from.load(offset, room) };
                    worker.fill_slot(peer, label, len, self.echoed.take(), fill)
                }
                Vacancy::Soon => {
                    run.is_restless = true;
                    return Ok(false);
                }
                Vacancy::None => None,
            };
            self.slots[place] = number.unwrap_or(0);
            if number.is_some() {
                return Ok(true);
            }
        }
        self.send_message(worker, run, progress).map(|()| true)
    }

    #[inline(never)]
    fn send_message(&mut self, worker: &mut Worker, run: &Run, progress: Progress) -> Result<()> {
        if let Some((peer, room)) = self.channel.near.zip(self.echoed.take()) {
            // SAFETY: `take_echo` took the room from this worker, and the echo in it is not used again.
            unsafe { worker.return_room(peer, room) };
        }
        let (channel, segment) = (&mut self.channel, self.begun);
        let (offset, len) = progress.at(segment);
        let data = if self.from.is_one_piece() {
            self.from.data(offset, len)
        } else {
            let room = channel.place(worker, progress, segment)?;
            // SAFETY: the step may read its buffer, and the segment that had this place has gone.
            unsafe { self.from.load(offset, room) };
            room.into()
        };
        let (context, source) = (channel.context(run), run.note(progress.segments));
        let to = Envelope { peer: channel.rank, context, source, tag: segment as u32 };
        // SAFETY: the step does not finish, and so keeps these bytes, until the request is collected.
        *channel.request(segment) = Some(unsafe { worker.start_exchange(to, data) }?);
        Ok(())
    }
}

pub(super) struct MessageReceiver {
    pub channel: Channel,
    pub sink: Sink,
    /// Whether messages go to the channel's room first. Then they need not wait for other steps.
    pub lands: bool,
}

impl MessageReceiver {
    #[inline]
    pub fn skips_messages(&self, run: &Run) -> bool {
        run.is_spinning && self.channel.near.is_some()
    }

    #[inline]
    fn selector(&self, run: &Run, segment: u64) -> Selector {
        let (peer, context) = (Some(self.channel.rank), self.channel.context(run));
        Selector { peer, context, tag: Some(segment as u32) }
    }

    /// Posts the receives that have a place to go to. A segment that usually comes in a slot gets one only
    /// once its message has come. A short one needs none unless its sender waits for that.
    pub fn post(&mut self, worker: &mut Worker, run: &Run, progress: Progress) -> Result<()> {
        let end = if self.lands { progress.segments } else { progress.allowed };
        let has_slots = self.channel.near.map_or(Ok(false), |peer| worker.has_slots_from(peer))?;
        for segment in progress.done..end.min(progress.done + WINDOW as u64) {
            let from = self.selector(run, segment);
            let needs_receive = match self.channel.request(segment) {
                Some(_) => false,
                None if progress.len <= SLOT_MAX => worker.is_offered(from)?,
                None => !has_slots || worker.probe(from)?.is_some(),
            };
            if !needs_receive {
                continue;
            }
            let (offset, len) = progress.at(segment);
            let data = match self.lands {
                true => self.channel.place(worker, progress, segment)?.into(),
                false => self.sink.into.data(offset, len),
            };
            // SAFETY: the step may write its buffer as far as it is allowed, and the segment that had
            // this place in the room has been absorbed. Both stay until the request is collected.
            *self.channel.request(segment) =
                Some(unsafe { worker.start_recv(from, data, Fit::Cut) }?);
        }
        Ok(())
    }

    /// Takes the next segment if it has come, and returns how many are finished. `echo` sends exactly
    /// what this folds.
    #[inline(always)]
    pub fn advance(
        &mut self,
        worker: &mut Worker,
        (ops, run): (&mut LocalOps, &mut Run),
        progress: Progress,
        echo: Option<&mut MessageSender>,
    ) -> Result<u64> {
        let done = progress.done;
        if let Some(peer) = self.channel.near
            && let Some(slot) = worker.find_slot(peer, self.channel.slot_key(run, done))?
        {
            if let Some(needless) = self.channel.request(done).take() {
                worker.withdraw(needless);
            }
            let (offset, len) = progress.at(done);
            if run.admits(self.channel.rank, progress, slot.note, slot.bytes.len())? {
                let echo = echo.filter(|_| ops.can_echo(&self.sink));
                let echo = echo.and_then(|sender| sender.take_echo(worker, done, len));
                // SAFETY: the step may write its buffer, and the slot is this rank's until it is taken.
                unsafe { ops.consume(&self.sink, offset, slot.bytes, echo) }?;
                worker.count_staged(if self.sink.fold.is_none() { len } else { 0 });
            }
            worker.take_slot(peer, slot, false);
            return Ok(done + 1);
        }
        if self.skips_messages(run) {
            return Ok(done);
        }
        let finished = self.receive_message(worker, (ops, run), progress)?;
        if let Some(peer) = self.channel.near.filter(|_| finished > done) {
            worker.note_overflow(peer);
        }
        Ok(finished)
    }

    #[inline(never)]
    fn receive_message(
        &mut self,
        worker: &mut Worker,
        (ops, run): (&mut LocalOps, &mut Run),
        progress: Progress,
    ) -> Result<u64> {
        let (done, from) = (progress.done, self.selector(run, progress.done));
        if progress.len <= SLOT_MAX && self.channel.request(0).is_none() {
            // A sender that is always ahead has offered its ring in vain unless this accepts it.
            self.channel.near.map(|peer| worker.has_slots_from(peer)).transpose()?;
            // Polling may queue the message and not give it, so a second look follows.
            loop {
                let spins = std::mem::take(&mut run.is_awaited) && self.channel.near.is_none();
                let taken = worker.try_recv(from, spins, |(note, _), bytes: &[u8]| {
                    Some(match run.admits(self.channel.rank, progress, note, bytes.len()) {
                        // SAFETY: the step may write its buffer, and the message is as long as the step.
                        Ok(true) => unsafe { ops.absorb(&self.sink, 0, Raw::of(bytes), None) },
                        refused => refused.map(drop),
                    })
                });
                if let Some(absorbed) = taken {
                    run.is_awaited = spins;
                    return absorbed.map(|()| 1);
                } else if !spins {
                    break;
                }
            }
        }
        self.post(worker, run, progress)?;
        let place = self.channel.request(done);
        let Some(complete) = place.take_if(|request| worker.is_complete(request)) else {
            // A rank fills its slots before it says that it has left, so they have all been seen.
            let hope = match place {
                Some(request) => worker.check_hope(request),
                None => worker.check_senders(from),
            };
            return hope.map(|()| done);
        };
        let status = worker.collect(complete);
        if run.admits(self.channel.rank, progress, status.source, status.sent)? && self.lands {
            let landed = self.channel.place(worker, progress, done)?;
            // SAFETY: the step may write its buffer, and the segment has arrived in the room.
            unsafe { ops.absorb(&self.sink, progress.at(done).0, landed, None) }?;
        }
        if done + 1 < progress.segments {
            self.post(worker, run, Progress { done: done + 1, ..progress })?;
        }
        Ok(done + 1)
    }
}
