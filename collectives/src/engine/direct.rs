//! Long edges, whose bytes go from buffer to buffer with no copy between.
//!
//! A receiver whose buffer is free sends a *permit*. A sender that has this run's permit when its
//! first segment is ready *writes*. Otherwise it *offers* its segments, and the receiver reads them
//! and says how many it has *taken*. So whoever comes second moves the bytes, and a late receiver
//! never waits for a sender that has gone back to computing. A permit and an offer may cross: the
//! sender then keeps to its offer, and the permit lapses with the run.
//!
//! A fold never permits, because it must have the operand apart from its result. It reduces
//! straight from the sender's buffer if that is mapped, and otherwise reads it into a landing area.
//! If its result is then to be written to a mapped buffer, it *echoes* it there in the same pass.

use super::edge::{Sink, Stride, Wire};
use farside_transport::{Attachment, Endpoint, Local, Raw, Result, Signal, Ticket};
use std::sync::Arc;

/// Words of the sender's board: a run, and a count of segments.
const PERMITTED: usize = 0;
const TAKEN: usize = 8;
/// Words of the receiver's board: counts of segments.
const WRITTEN: usize = 0;
const OFFERED: usize = 8;

/// A landing area holds this many segments, so that one can arrive while another is reduced.
pub(super) const LANDING_SEGMENTS: usize = 2;

/// A step's bytes in a buffer of the peer.
pub(super) struct FarEnd {
    pub buffer: Arc<Attachment>,
    pub offset: usize,
}

pub(super) struct DirectSender {
    pub wire: Wire,
    from: Local,
    /// Absent if the receiver folds.
    into: Option<FarEnd>,
    /// The run that the next three belong to.
    run: u64,
    writes: bool,
    /// Segments written or offered so far.
    begun: u64,
    /// Segments up to which a fold has done the writing already.
    echoed: u64,
    pub ticket: Ticket,
}

impl DirectSender {
    pub fn new(wire: Wire, from: Local, into: Option<FarEnd>) -> Self {
        Self { wire, from, into, run: 0, writes: false, begun: 0, echoed: 0, ticket: Ticket::DONE }
    }

    /// Settles, once in each run, whether to write or to offer.
    fn decide(&mut self, run: u64) {
        if self.run != run {
            (self.run, self.begun, self.echoed) = (run, 0, 0);
            self.writes = self.wire.load(PERMITTED) == run;
        }
    }

    /// The receiver's bytes, if the fold that is about to compute `segment` is to echo it there.
    fn take_echo(&mut self, run: u64, segment: u64) -> Option<Raw> {
        self.decide(run);
        let into = self.into.as_ref().filter(|into| self.writes && into.buffer.is_live())?;
        let bytes = into.buffer.mapped().filter(|_| self.begun.max(self.echoed) == segment)?;
        self.echoed = segment + 1;
        Some(bytes.slice(into.offset, self.from.bytes().len()))
    }

    /// Returns how many segments are finished.
    pub fn advance(&mut self, endpoint: &mut Endpoint, stride: Stride) -> Result<u64> {
        self.decide(stride.run);
        let Some(into) = self.into.as_ref().filter(|_| self.writes) else {
            if self.begun < stride.allowed {
                self.wire.store(endpoint, OFFERED, stride.base() + stride.allowed)?;
                self.begun = stride.allowed;
            }
            return Ok(stride.count(self.wire.load(TAKEN)));
        };
        if !endpoint.is_done(self.ticket) {
            return Ok(stride.done);
        }
        let before = self.begun;
        if before < stride.allowed && into.buffer.is_live() && self.wire.peer.is_live() {
            let unwritten = before.max(self.echoed)..stride.allowed;
            let (offset, len) = stride.bytes(unwritten, self.from.bytes().len());
            let (to, from) = ((&*into.buffer, into.offset + offset), self.from.slice(offset, len));
            let word = (&*self.wire.peer, self.wire.theirs + WRITTEN);
            let written = Signal::Set(stride.base() + stride.allowed);
            // SAFETY: by the engine's invariant.
            self.ticket = unsafe { endpoint.put_signal(to, from, word, written) }?;
            self.begun = stride.allowed;
        }
        Ok(if endpoint.is_done(self.ticket) { self.begun } else { before })
    }
}

pub(super) struct DirectReceiver {
    pub wire: Wire,
    sink: Sink,
    from: FarEnd,
    /// Present if it folds, and the sender's buffer is not mapped.
    pub landing: Option<Local>,
    /// Whether the sender can offer as soon as it starts.
    sender_is_prompt: bool,
    /// The last run for which it has decided whether to permit.
    opened: u64,
    /// Segments requested so far, from the first run on.
    requested: u64,
    pub tickets: [Ticket; LANDING_SEGMENTS],
}

impl DirectReceiver {
    pub fn new(wire: Wire, sink: Sink, from: FarEnd, sender_is_prompt: bool) -> Self {
        let tickets = [Ticket::DONE; LANDING_SEGMENTS];
        Self { wire, sink, from, landing: None, sender_is_prompt, opened: 0, requested: 0, tickets }
    }

    /// The bytes of landing area that it needs.
    pub fn landing_len(&self, segment: usize) -> usize {
        let lands = self.sink.fold.is_some() && self.from.buffer.mapped().is_none();
        if lands { self.sink.into.bytes().len().min(LANDING_SEGMENTS * segment) } else { 0 }
    }

    /// Says that the whole destination is free for `run`, perhaps `ahead` of this rank's `start`.
    pub fn open(&mut self, endpoint: &mut Endpoint, run: u64, ahead: bool) -> Result<()> {
        self.opened = run;
        // When two ranks start at once and each permits, the later one would both write and read
        // while the other idles. Between mapped buffers, each had better read its own.
        let rather_reads = !ahead && self.sender_is_prompt && self.from.buffer.mapped().is_some();
        if self.sink.fold.is_none() && !rather_reads {
            self.wire.store(endpoint, PERMITTED, run)?;
        }
        Ok(())
    }

    /// Returns how many segments are finished. `echo` sends exactly what this folds.
    pub fn advance(
        &mut self,
        endpoint: &mut Endpoint,
        stride: Stride,
        echo: Option<&mut DirectSender>,
    ) -> Result<u64> {
        let offered = stride.count(self.wire.load(OFFERED)).min(stride.allowed);
        if offered == 0 {
            if self.opened != stride.run && stride.allowed == stride.segments {
                self.open(endpoint, stride.run, false)?;
            }
            return Ok(stride.count(self.wire.load(WRITTEN)));
        }
        let taken = match (self.from.buffer.mapped(), self.landing) {
            (Some(theirs), _) if offered > stride.done && self.from.buffer.is_live() => {
                // A fold stops after each segment, so that later steps find it in the cache.
                let end = if self.sink.fold.is_some() { stride.done + 1 } else { offered };
                let (offset, len) = stride.bytes(stride.done..end, self.sink.into.bytes().len());
                let echo = echo.and_then(|sender| sender.take_echo(stride.run, stride.done));
                // SAFETY: by the engine's invariant. The attachment is live, and the bytes on offer.
                unsafe {
                    self.sink.absorb(offset, theirs.slice(self.from.offset + offset, len), echo)
                };
                end
            }
            (Some(_), _) => stride.done,
            (None, None) => self.read_in_place(endpoint, stride, offered)?,
            (None, Some(landing)) => self.read_and_fold(endpoint, stride, offered, landing)?,
        };
        if taken > stride.done {
            self.wire.store(endpoint, TAKEN, stride.base() + taken)?;
        }
        Ok(taken)
    }

    fn read_in_place(
        &mut self,
        endpoint: &mut Endpoint,
        stride: Stride,
        offered: u64,
    ) -> Result<u64> {
        if !endpoint.is_done(self.tickets[0]) {
            return Ok(stride.done);
        }
        let arrived = stride.count(self.requested);
        if arrived < offered && self.from.buffer.is_live() {
            let (offset, len) = stride.bytes(arrived..offered, self.sink.into.bytes().len());
            let into = self.sink.into.slice(offset, len);
            // SAFETY: by the engine's invariant.
            self.tickets[0] =
                unsafe { endpoint.get(&self.from.buffer, self.from.offset + offset, into) }?;
            self.requested = stride.base() + offered;
        }
        Ok(arrived)
    }

    fn read_and_fold(
        &mut self,
        endpoint: &mut Endpoint,
        stride: Stride,
        offered: u64,
        landing: Local,
    ) -> Result<u64> {
        let place = |segment: u64| {
            let (offset, len) = stride.bytes(segment..segment + 1, self.sink.into.bytes().len());
            let turn = segment as usize % LANDING_SEGMENTS;
            (offset, turn, landing.slice(turn * stride.segment, len))
        };
        let (mut folded, requested) = (stride.done, stride.count(self.requested));
        if folded < requested {
            let (offset, turn, landed) = place(folded);
            if endpoint.is_done(self.tickets[turn]) {
                // SAFETY: by the engine's invariant. The read is complete.
                unsafe { self.sink.absorb(offset, landed.bytes(), None) };
                folded += 1;
            }
        }
        let room = if self.from.buffer.is_live() { folded + LANDING_SEGMENTS as u64 } else { 0 };
        for segment in requested..offered.min(room) {
            let (offset, turn, into) = place(segment);
            // SAFETY: by the engine's invariant. The segment that was there has been folded.
            self.tickets[turn] =
                unsafe { endpoint.get(&self.from.buffer, self.from.offset + offset, into) }?;
            self.requested = stride.base() + segment + 1;
        }
        Ok(folded)
    }
}
