//! Edges of a collective that runs once. Nothing was agreed beforehand, so each segment is a tagged
//! message, in a context that only this edge of this collective has.
//!
//! A message's `source` field carries the edge's number of segments, so that ends which disagree on
//! the length find out before one waits for a message that never comes.

use super::edge::Stride;
use super::spot::Spot;
use super::workshop::{Sink, Workshop};
use crate::schedule::WINDOW;
use farside_transport::{Envelope, Error, Fit, Request, Result, Selector, Status, Worker, error};

/// The messages of one edge that are under way.
#[derive(Default)]
pub(super) struct Flight {
    begun: u64,
    requests: [Option<Request>; WINDOW],
}

impl Flight {
    /// Starts the segments from the next one up to `end`, as far as the window allows.
    fn fill(
        &mut self,
        done: u64,
        end: u64,
        mut start: impl FnMut(u64) -> Result<Request>,
    ) -> Result<()> {
        while self.begun < end.min(done + WINDOW as u64) {
            self.requests[self.begun as usize % WINDOW] = Some(start(self.begun)?);
            self.begun += 1;
        }
        Ok(())
    }

    /// Ends the message of `segment`, if it is complete.
    fn land(&mut self, worker: &mut Worker, segment: u64) -> Result<Option<Status>> {
        let slot = &mut self.requests[segment as usize % WINDOW];
        match slot.take_if(|request| worker.is_complete(request)) {
            Some(complete) => Ok(Some(worker.collect(complete))),
            None => slot.iter().try_for_each(|request| worker.check_hope(request)).map(|()| None),
        }
    }

    /// Asks for the help of the peer's library.
    pub fn want(&self, worker: &mut Worker) {
        self.requests.iter().flatten().for_each(|request| _ = worker.is_complete(request));
    }
}

pub(super) struct MessageSender {
    pub to: Envelope,
    pub from: Spot,
    /// Present if the bytes are in several pieces.
    pub staging: Option<Spot>,
    pub flight: Flight,
}

impl MessageSender {
    /// Returns how many segments are finished.
    pub fn advance(&mut self, worker: &mut Worker, stride: Stride) -> Result<u64> {
        let (to, mut done) = (Envelope { source: stride.segments as u32, ..self.to }, stride.done);
        loop {
            self.flight.fill(done, stride.allowed, |segment| {
                let (offset, len) = stride.at(segment);
                let data = self.staging.as_ref().unwrap_or(&self.from).data(offset, len);
                // SAFETY: by the engine's invariant. The segment that was staged there has gone.
                unsafe {
                    if let Some(room) = data.contiguous().filter(|_| self.staging.is_some()) {
                        self.from.load(offset, room);
                    }
                    worker.start_send(to, data, false)
                }
            })?;
            if done == stride.allowed || self.flight.land(worker, done)?.is_none() {
                return Ok(done);
            }
            done += 1;
        }
    }
}

pub(super) struct MessageReceiver {
    pub from: Selector,
    pub sink: Sink,
    /// Present unless messages can go straight to their destination.
    pub landing: Option<Spot>,
    pub flight: Flight,
}

impl MessageReceiver {
    /// Posts the receives that have a place to go to.
    pub fn post(&mut self, worker: &mut Worker, stride: Stride) -> Result<()> {
        let end = if self.landing.is_some() { stride.segments } else { stride.allowed };
        let target = self.landing.as_ref().unwrap_or(&self.sink.into);
        self.flight.fill(stride.done, end, |segment| {
            let (offset, len) = stride.at(segment);
            // SAFETY: by the engine's invariant. The segment that landed there has been absorbed.
            unsafe { worker.start_recv(self.from, target.data(offset, len), Fit::Cut) }
        })
    }

    /// Returns how many segments are finished. A fault that need not stop the run is a `complaint`.
    pub fn advance(
        &mut self,
        worker: &mut Worker,
        workshop: &mut Workshop,
        stride: Stride,
        complaint: &mut Option<Error>,
    ) -> Result<u64> {
        self.post(worker, stride)?;
        let Some(status) = self.flight.land(worker, stride.done)? else { return Ok(stride.done) };
        let (offset, len) = stride.at(stride.done);
        let (rank, due) = (self.from.peer.expect("an edge has a peer"), stride.len);
        if status.source != stride.segments as u32 {
            let how = if status.source > stride.segments as u32 { "more" } else { "fewer" };
            return Err(error!(
                Mismatch,
                "rank {rank} sends {how} bytes than the {due} that are due from it"
            ));
        }
        if status.sent != len {
            let sent = offset + status.sent;
            complaint.get_or_insert(error!(
                Mismatch,
                "rank {rank} sends {sent} bytes where {due} are due from it"
            ));
        } else if let Some(landed) = self.landing.as_ref().and_then(|room| room.run(offset, len)) {
            // SAFETY: by the engine's invariant. The segment has arrived.
            unsafe { workshop.absorb(&self.sink, offset, landed.bytes(), None) }?;
        }
        self.post(worker, Stride { done: stride.done + 1, ..stride })?;
        Ok(stride.done + 1)
    }
}
