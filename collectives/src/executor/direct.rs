//! Long edges of a plan, whose bytes go from buffer to buffer with no copy between.
//!
//! A receiver whose buffer is free sends a clear-to-send (*CTS*). A sender that has this run's CTS when
//! its first segment is ready *writes*. Otherwise it *offers* its segments with a ready-to-send (*RTS*),
//! and the receiver reads them and says how many it has *taken*. So whoever comes second moves the
//! bytes, and a late receiver never waits for a sender that has gone back to computing.
//!
//! The two may cross. Mostly the sender then keeps to its offer, and the CTS lapses with the run. But
//! ranks that send to each other over a network need each other's library in any case. There a CTS is
//! *binding*: the receiver ignores the RTS and the sender writes, which saves a crossing and a message.
//!
//! Each end makes up for its own memory, with room for [`WINDOW`] segments:
//!
//! | Room | Of | Why |
//! |---|---|---|
//! | *staging* | a sender whose bytes have gaps, or lie where a rank of its node cannot map them | The receiver can only read runs. |
//! | *landing* | a receiver on another node that folds, or whose bytes have gaps | A NIC can only store runs. |
//!
//! On one node a receiver works straight from the sender's memory. If it folds, and the result is to
//! be sent on, it *echoes* that to where the send would have copied it, in the same pass. Ranks
//! that stage for each other do so in [`Slab`]s while they have any, so that each cache line crosses once.

use super::buffer::StepBuffer;
use super::edge::{Progress, Signals};
use super::local::{LocalOps, Sink};
use crate::schedule::WINDOW;
use farside_transport::{Attachment, Raw, Result, Signal, Slab, SlotPeer, Ticket, Worker};
use std::sync::Arc;

/// Words of the sender's signal area: a [`cts`], and a count of segments.
const CTS: usize = 0;
const TAKEN: usize = 8;
/// Words of the receiver's signal area: counts of segments.
const WRITTEN: usize = 0;
const RTS: usize = 8;

/// The word of the receiver's signal area that names the slab of a segment on offer, or is 0.
fn slab_word(segment: u64) -> usize {
    16 + 8 * (segment as usize % WINDOW)
}

/// After looking this often in vain, a receiver counts as idle.
const IDLE_POLLS: u32 = 8;
/// Up to this length, an idle receiver still leaves the copy to the sender. To fetch the sender's
/// lines back for its next packing would cost that more.
const WRITTEN_MAX: usize = 32 << 10;

/// The value of a clear-to-send for `run`.
fn cts(run: u64, is_binding: bool) -> u64 {
    2 * run + u64::from(is_binding)
}

/// A step's bytes in a buffer of the peer.
pub(super) struct FarEnd {
    pub buffer: Arc<Attachment>,
    pub offset: usize,
    /// If the step is longer, its offsets wrap around.
    pub len: usize,
    /// Whether they are the peer's staging or landing area for this edge alone.
    pub is_room: bool,
}

impl FarEnd {
    fn at(&self, offset: usize) -> (&Attachment, usize) {
        (&self.buffer, self.offset + if offset < self.len { offset } else { offset % self.len })
    }

    fn mapped(&self, (offset, len): (usize, usize)) -> Option<Raw> {
        Some(self.buffer.mapped()?.slice(self.at(offset).1, len))
    }

    fn is_mapped(&self) -> bool {
        self.buffer.mapped().is_some()
    }
}

pub(super) struct DirectSender {
    pub signals: Signals,
    pub from: StepBuffer,
    staging: Option<StepBuffer>,
    /// Present if it stages for a rank of its node.
    near: Option<SlotPeer>,
    /// The slabs of segments that are staged, and not yet on offer.
    slabs: [Option<Slab>; WINDOW],
    /// Absent if the receiver never permits.
    into: Option<FarEnd>,
    /// The run that the next three belong to.
    run: u64,
    writes: bool,
    /// Segments written or offered so far.
    begun: u64,
    /// Segments up to which a fold has done the copying already.
    echoed: u64,
    pub ticket: Ticket,
}

impl DirectSender {
    pub fn new(
        signals: Signals,
        from: StepBuffer,
        staging: Option<StepBuffer>,
        into: Option<FarEnd>,
        near: Option<SlotPeer>,
    ) -> Self {
        // A NIC writes all that is allowed at once, so it needs all of that to be in memory.
        let is_whole = !staging.as_ref().unwrap_or(&from).wraps();
        let into = into.filter(|into| is_whole || into.is_mapped());
        Self {
            signals,
            from,
            near: near.filter(|_| staging.is_some()),
            slabs: Default::default(),
            staging,
            into,
            run: 0,
            writes: false,
            begun: 0,
            echoed: 0,
            ticket: Ticket::DONE,
        }
    }

    /// Whether its CTS come as active messages, which count only once they have been polled.
    pub fn hears_by_am(&self) -> bool {
        self.into.as_ref().is_some_and(|into| !into.is_mapped())
    }

    /// Settles at its first turn in a run whether to write or to offer. Only a binding CTS changes that.
    fn decide(&mut self, run: u64) {
        if self.run != run {
            (self.run, self.begun, self.echoed) = (run, 0, 0);
            self.writes = self.into.is_some() && self.signals.load(CTS) == cts(run, false);
        }
        if !self.writes && self.into.is_some() && self.signals.load(CTS) == cts(run, true) {
            // Nothing that it has offered was taken, and what it has staged is still there.
            (self.writes, self.echoed, self.begun) = (true, self.begun, 0);
        }
    }

    /// Where it would copy `segment`, if the fold that is about to compute that is to echo it there.
    fn take_echo(&mut self, worker: &mut Worker, progress: Progress, segment: u64) -> Option<Raw> {
        self.decide(progress.run);
        let (offset, len) = progress.at(segment);
        let place = match &self.into {
            _ if self.begun.max(self.echoed) != segment => None,
            Some(into) if self.writes => {
                into.mapped((offset, len)).filter(|_| into.buffer.is_live())
            }
            _ if segment < progress.count(self.signals.load(TAKEN)) + WINDOW as u64 => {
                self.room_for(worker, progress, segment)
            }
            _ => None,
        }?;
        self.echoed = segment + 1;
        Some(place)
    }

    /// Returns how many segments are finished.
    pub fn advance(&mut self, worker: &mut Worker, progress: Progress) -> Result<u64> {
        self.decide(progress.run);
        if self.writes { self.write(worker, progress) } else { self.offer(worker, progress) }
    }

    /// Where to stage a segment, if it stages. The segment that was there must have been taken.
    fn room_for(&mut self, worker: &mut Worker, progress: Progress, segment: u64) -> Option<Raw> {
        let ((offset, len), slab) =
            (progress.at(segment), &mut self.slabs[segment as usize % WINDOW]);
        *slab = self.near.filter(|_| !self.writes).and_then(|peer| worker.take_slab(peer, len));
        slab.as_ref()
            .map(Slab::bytes)
            .or_else(|| Some(self.staging.as_ref()?.run(offset, len)?.bytes()))
    }

    /// Stages a segment, if it stages and no fold has echoed that.
    fn stage(&mut self, worker: &mut Worker, progress: Progress, segment: u64) {
        if segment >= self.echoed
            && let Some(room) = self.room_for(worker, progress, segment)
        {
            // SAFETY: the step may read this segment of its buffer, which stays valid during the
            // run. The room is free, because the segment that was there has been taken.
            unsafe { self.from.load(progress.at(segment).0, room) };
            worker.count_staged(room.len());
        }
    }

    fn offer(&mut self, worker: &mut Worker, progress: Progress) -> Result<u64> {
        let taken = progress.count(self.signals.load(TAKEN));
        let end = progress.allowed.min(if self.staging.is_some() {
            taken + WINDOW as u64
        } else {
            u64::MAX
        });
        while self.begun < end {
            self.stage(worker, progress, self.begun);
            if self.near.is_some() {
                let slab = self.slabs[self.begun as usize % WINDOW].take();
                self.signals.store(
                    worker,
                    slab_word(self.begun),
                    slab.map_or(0, Slab::into_word),
                )?;
            }
            self.begun = if self.staging.is_some() { self.begun + 1 } else { end };
            self.signals.store(worker, RTS, progress.base() + self.begun)?;
        }
        Ok(taken)
    }

    fn write(&mut self, worker: &mut Worker, progress: Progress) -> Result<u64> {
        let into = self.into.as_ref().expect("it was permitted");
        if !worker.is_done(self.ticket) {
            return Ok(progress.done);
        }
        let before = self.begun;
        if before == progress.allowed || !into.buffer.is_live() || !self.signals.peer.is_live() {
            return Ok(before);
        }
        let written = progress.base() + progress.allowed;
        if into.is_mapped() {
            for bytes in
                (before.max(self.echoed)..progress.allowed).map(|segment| progress.at(segment))
            {
                // SAFETY: the step may read its allowed segments. The live attachment keeps the
                // receiver's buffer mapped, and its clear-to-send leaves that to this rank.
                unsafe { self.from.load(bytes.0, into.mapped(bytes).expect("it is mapped")) };
            }
            self.signals.store(worker, WRITTEN, written)?;
        } else {
            (before..progress.allowed).for_each(|segment| self.stage(worker, progress, segment));
            let into = self.into.as_ref().expect("it was permitted");
            let (offset, len) = progress.bytes(before..progress.allowed);
            let from = self.staging.as_ref().unwrap_or(&self.from).run(offset, len);
            let (from, word) = (
                from.expect("gaps are staged"),
                (&*self.signals.peer, self.signals.theirs + WRITTEN),
            );
            // SAFETY: both attachments are this worker's. The source stays valid and registered
            // during the run, and its segments count as finished only once the ticket is done.
            self.ticket =
                unsafe { worker.put_signal(into.at(offset), from, word, Signal::Set(written)) }?;
        }
        self.begun = progress.allowed;
        Ok(if worker.is_done(self.ticket) { self.begun } else { before })
    }
}

/// How a receiver prefers to get its bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preference {
    /// It has no bytes that the sender could write.
    Read,
    /// Both ends are mapped, and the sender can offer as soon as it starts. So the one that has
    /// nothing else to do should copy.
    Either,
    Written,
    /// Once it has sent a CTS, it reads nothing in that run.
    Bound,
}

pub(super) struct DirectReceiver {
    pub signals: Signals,
    pub sink: Sink,
    from: FarEnd,
    /// Present if a rank of its node stages for it.
    near: Option<SlotPeer>,
    landing: Option<StepBuffer>,
    preference: Preference,
    /// The last run for which it has decided whether to permit.
    opened: u64,
    /// The last run for which it has sent a binding CTS.
    bound: u64,
    /// How many more times it looks for the sender before it takes its permit back, if it will.
    patience: u32,
    /// Segments requested so far, from the first run on.
    requested: u64,
    pub tickets: [Ticket; WINDOW],
}

impl DirectReceiver {
    pub fn new(
        signals: Signals,
        sink: Sink,
        from: FarEnd,
        landing: Option<StepBuffer>,
        preference: Preference,
        near: Option<SlotPeer>,
    ) -> Self {
        let tickets = [Ticket::DONE; WINDOW];
        Self {
            signals,
            sink,
            near: near.filter(|_| from.is_room),
            from,
            landing,
            preference,
            opened: 0,
            bound: 0,
            patience: 0,
            requested: 0,
            tickets,
        }
    }

    /// Whether its RTS come as active messages, which count only once they have been polled.
    pub fn hears_by_am(&self) -> bool {
        !self.from.is_mapped()
    }

    /// Says that the whole destination is free for this run, perhaps `ahead` of this rank's `start`.
    pub fn open(&mut self, worker: &mut Worker, progress: Progress, ahead: bool) -> Result<()> {
        self.opened = progress.run;
        if self.hears_by_am() && progress.count(self.signals.load(RTS)) > 0 {
            return Ok(()); // the sender keeps to its offer
        }
        // When two ranks start at once and each permits, the later one would both write and read
        // while the other idles.
        let lends_a_hand = ahead && self.preference == Preference::Either;
        let shares_the_work = lends_a_hand && progress.len > WRITTEN_MAX;
        self.patience = if shares_the_work { IDLE_POLLS } else { 0 };
        let is_binding = self.preference == Preference::Bound;
        if lends_a_hand || is_binding || self.preference == Preference::Written {
            // For a longer edge, a pass over the buffer costs more than it saves.
            let claims = self.from.is_mapped() && !shares_the_work;
            if let Some(room) = self.sink.into.room().filter(|_| claims) {
                // SAFETY: the destination is valid and the library's in this run, and the sender
                // does not write it before the clear-to-send below.
                unsafe { room.bytes().claim() };
            }
            self.bound = if is_binding { progress.run } else { 0 };
            self.signals.store(worker, CTS, cts(progress.run, is_binding))?;
        }
        Ok(())
    }

    /// Returns how many segments are finished. `echo` sends exactly what this folds.
    pub fn advance(
        &mut self,
        worker: &mut Worker,
        ops: &mut LocalOps,
        progress: Progress,
        echo: Option<&mut DirectSender>,
    ) -> Result<u64> {
        let offered = progress.count(self.signals.load(RTS)).min(progress.allowed);
        if offered == 0 || self.bound == progress.run {
            return self.await_writes(worker, ops, progress);
        }
        let taken = if !self.from.is_mapped() {
            self.read(worker, ops, progress, offered)?
        } else if offered > progress.done && self.from.buffer.is_live() {
            // It stops after each segment, so that later steps find that in the cache.
            let bytes = progress.at(progress.done);
            let echo = echo.filter(|_| ops.can_echo(&self.sink));
            let echo = echo.and_then(|sender| sender.take_echo(worker, progress, progress.done));
            // SAFETY: the step may write this segment of its sink. The live attachment keeps the
            // offered bytes mapped, and their sender leaves them alone until they are taken. It has
            // named their slab for this segment alone, and this rank is done with the slab here.
            unsafe {
                let slab = worker.slab_of(self.signals.load(slab_word(progress.done)), bytes.1);
                let theirs = slab.as_ref().map(Slab::bytes).or_else(|| self.from.mapped(bytes));
                let theirs = theirs.expect("it is mapped");
                match self.from.is_room {
                    true => ops.consume(&self.sink, bytes.0, theirs, echo),
                    false => ops.absorb(&self.sink, bytes.0, theirs, echo),
                }?;
                if let Some(peer) = self.near {
                    worker.keep_slab(peer, slab);
                }
            }
            progress.done + 1
        } else {
            progress.done
        };
        if taken > progress.done {
            self.signals.store(worker, TAKEN, progress.base() + taken)?;
        }
        Ok(taken)
    }

    fn await_writes(
        &mut self,
        worker: &mut Worker,
        ops: &mut LocalOps,
        progress: Progress,
    ) -> Result<u64> {
        // A landing area that holds the whole step is free, whatever the step waits for.
        if self.opened != progress.run
            && (progress.allowed == progress.segments || self.landing.is_some())
        {
            self.open(worker, progress, false)?;
        }
        let written = progress.count(self.signals.load(WRITTEN)).min(progress.allowed);
        if written == 0 && self.patience > 0 && progress.is_started && !worker.is_in_background() {
            self.patience -= 1;
            if self.patience == 0 {
                self.signals.store(worker, CTS, 0)?; // a hint: a sender that missed it writes
            }
        }
        (progress.done..written)
            .try_for_each(|segment| self.absorb_landed(worker, ops, progress.at(segment)))?;
        Ok(written)
    }

    fn absorb_landed(
        &self,
        worker: &mut Worker,
        ops: &mut LocalOps,
        (offset, len): (usize, usize),
    ) -> Result<()> {
        let Some(landed) = self.landing.as_ref().and_then(|room| room.run(offset, len)) else {
            return Ok(());
        };
        worker.count_staged(if self.sink.fold.is_none() { len } else { 0 });
        // SAFETY: the step may write this segment of its sink. The segment has arrived in the
        // landing room, where nothing overwrites it until it is absorbed.
        unsafe { ops.absorb(&self.sink, offset, landed.bytes(), None) }
    }

    /// Reads from another node: all that is on offer at once, or a segment at a time through a ring.
    fn read(
        &mut self,
        worker: &mut Worker,
        ops: &mut LocalOps,
        progress: Progress,
        offered: u64,
    ) -> Result<u64> {
        let target = self.landing.as_ref().unwrap_or(&self.sink.into);
        let at_once = self.landing.is_none() && !target.wraps() && self.from.len == progress.len;
        let turn = |segment: u64| if at_once { 0 } else { segment as usize % WINDOW };
        let (mut taken, mut requested) = (progress.done, progress.count(self.requested));
        if taken < requested && worker.is_done(self.tickets[turn(taken)]) {
            self.absorb_landed(worker, ops, progress.at(taken))?;
            taken = if at_once { requested } else { taken + 1 };
        }
        let room = if at_once { taken + 1 } else { taken + WINDOW as u64 };
        while requested < offered.min(room) && self.from.buffer.is_live() {
            let end = if at_once { offered } else { requested + 1 };
            let (offset, len) = progress.bytes(requested..end);
            let ((buffer, at), into) =
                (self.from.at(offset), target.run(offset, len).expect("gaps have a landing"));
            // SAFETY: the attachment is this worker's, and the target stays valid and registered during
            // the run. The segment that was there has been absorbed, and this one waits for its ticket.
            self.tickets[turn(requested)] = unsafe { worker.get(buffer, at, into) }?;
            (requested, self.requested) = (end, progress.base() + end);
        }
        Ok(taken)
    }
}
