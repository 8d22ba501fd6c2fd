//! Short edges. The sender needs no permission: it writes into a standing slot on the receiver's
//! signal area, and stamps it with the run's number.
//!
//! Runs take the slots in turn. If the sender cannot finish a run before the receiver has started
//! it, two slots are enough: by then the receiver has emptied the slot of the run before. Otherwise
//! there are more, and the receiver returns credit for them, half at a time.

use super::buffer::StepBuffer;
use super::edge::{LINE, Signals};
use super::local::{LocalOps, Sink};
use farside_transport::{Local, Result, Signal, Ticket, Worker};

const CACHE_LINE: usize = 64;
/// The word of the sender's signal area that holds the last run that was taken.
const CREDIT: usize = 0;

/// The slots of one edge. Both ends compute the same.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    /// A power of two.
    count: u64,
    size: usize,
    /// Where the payload lies behind the stamp. If it does not fit the stamp's cache line, it keeps
    /// out of it, so that the polling receiver does not steal the line in mid-copy.
    payload: usize,
    credited: bool,
}

impl Slots {
    pub fn new(len: usize, credited: bool) -> Self {
        let payload = if 8 + len <= CACHE_LINE { 8 } else { CACHE_LINE };
        let size = (payload + len).next_multiple_of(LINE);
        Self { count: if credited { 8 } else { 2 }, size, payload, credited }
    }

    /// The bytes that they take on the receiver's signal area.
    pub fn area_len(self) -> usize {
        self.count as usize * self.size
    }

    #[inline]
    fn stamp(self, run: u64) -> usize {
        (run & (self.count - 1)) as usize * self.size
    }
}

pub(super) struct SlotSender {
    pub signals: Signals,
    slots: Slots,
    pub from: StepBuffer,
    /// Where the bytes are packed first, if they have gaps.
    staging: Option<Local>,
    /// The last run that was sent.
    sent: u64,
    pub ticket: Ticket,
}

impl SlotSender {
    pub fn new(signals: Signals, slots: Slots, from: StepBuffer, staging: Option<Local>) -> Self {
        Self { signals, slots, from, staging, sent: 0, ticket: Ticket::DONE }
    }

    /// Returns whether the step is finished.
    #[inline(always)]
    pub fn advance(&mut self, worker: &mut Worker, run: u64) -> Result<bool> {
        let Self { signals, slots, .. } = self;
        if self.sent < run {
            if !signals.peer.is_live() || slots.credited && signals.load(CREDIT) + slots.count < run
            {
                return Ok(false);
            }
            let stamp = signals.theirs + slots.stamp(run);
            let (slot, word) = ((&*signals.peer, stamp + slots.payload), (&*signals.peer, stamp));
            // SAFETY: the attachment is this worker's. The source and the staging area stay valid
            // during the run, and the step finishes only once the ticket is done.
            self.ticket = unsafe {
                let from = match &self.from {
                    StepBuffer::Run(from) => *from,
                    gapped => {
                        let staging = self.staging.expect("bytes with gaps have a staging area");
                        gapped.load(0, staging.bytes());
                        staging
                    }
                };
                worker.put_signal(slot, from, word, Signal::Set(run))
            }?;
            self.sent = run;
        }
        Ok(worker.is_done(self.ticket))
    }
}

pub(super) struct SlotReceiver {
    pub signals: Signals,
    pub slots: Slots,
    pub sink: Sink,
    pub len: usize,
}

impl SlotReceiver {
    /// Returns whether the step is finished.
    #[inline(always)]
    pub fn advance(&mut self, worker: &mut Worker, ops: &mut LocalOps, run: u64) -> Result<bool> {
        let Self { signals, slots, sink, len } = self;
        let stamp = slots.stamp(run);
        if signals.load(stamp) != run {
            return Ok(false);
        }
        let payload = signals.mine.slice(stamp + slots.payload, *len);
        // SAFETY: the step may write its sink, which stays valid during the run. The stamp says
        // that the slot is filled, and the sender does not write it again while this rank reads it.
        unsafe { ops.absorb(sink, 0, payload, None).map(|()| payload.claim()) }?;
        worker.count_staged(payload.len());
        if slots.credited && run.is_multiple_of(slots.count / 2) {
            signals.store(worker, CREDIT, run)?;
        }
        Ok(true)
    }
}
