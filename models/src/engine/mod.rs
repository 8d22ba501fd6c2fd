//! The engine's planned edges between two ranks of a node. In every run, the program fills the send
//! buffer beforehand and reads the receive buffer afterwards.

pub mod worker;
mod workshop;

mod direct {
    source!("collectives/src/engine/direct.rs");
}

mod edge {
    source!("collectives/src/engine/edge.rs");
}

mod slot {
    source!("collectives/src/engine/slot.rs");
}

use crate::execution::{read, together, wait_until, write};
use crate::library::{Attachment, Local, Raw, Worker};
use direct::{DirectReceiver, DirectSender, FarEnd, Preference};
use edge::{Stride, Wire};
use slot::{SlotReceiver, SlotSender, Slots};
use std::cell::Cell;
use std::sync::Arc;
use workshop::{self as spot, Sink, Spot, Workshop};

/// Segments of one word each.
struct Buffer(Vec<Cell<u64>>);

impl Buffer {
    fn new(segments: usize) -> Self {
        Self(vec![Cell::new(0); segments])
    }

    fn bytes(&self) -> Raw {
        Raw::new(self.0.as_ptr().cast_mut().cast(), 8 * self.0.len())
    }

    fn spot(&self) -> Spot {
        Spot::Run(Local(self.bytes()))
    }

    fn sink(&self) -> Sink {
        Sink { into: self.spot(), fold: None }
    }

    fn far_end(&self, is_room: bool) -> FarEnd {
        FarEnd {
            buffer: Arc::new(Attachment(self.bytes())),
            offset: 0,
            len: self.bytes().len(),
            is_room,
        }
    }

    fn fill(&self, run: u64) {
        for (value, segment) in (10 * run..).zip(&self.0) {
            write(segment);
            segment.set(value);
        }
    }

    fn check(&self, run: u64) {
        for (value, segment) in (10 * run..).zip(&self.0) {
            read(segment);
            assert_eq!(segment.get(), value);
        }
    }
}

/// The memory of one edge. The sender's comes first in each pair.
struct Edge {
    boards: [Buffer; 2],
    buffers: [Buffer; 2],
}

impl Edge {
    fn new(segments: usize) -> Self {
        Self { boards: [64; 2].map(Buffer::new), buffers: [segments; 2].map(Buffer::new) }
    }

    fn wire(&self, end: usize) -> Wire {
        let peer = self.boards[1 - end].far_end(false).buffer;
        Wire { mine: self.boards[end].bytes(), peer, theirs: 0 }
    }

    fn slot_sender(&self, credited: bool) -> impl FnMut(u64) {
        let (slots, from) = (Slots::new(8, credited), self.buffers[0].spot());
        let mut sender = SlotSender::new(self.wire(0), slots, from, None);
        move |run| {
            self.buffers[0].fill(run);
            wait_until(|| sender.advance(&mut Worker, run).unwrap());
        }
    }

    fn slot_receiver(&self, credited: bool) -> impl FnMut(u64) {
        let (slots, sink) = (Slots::new(8, credited), self.buffers[1].sink());
        let mut receiver = SlotReceiver { wire: self.wire(1), slots, sink, len: 8 };
        move |run| {
            wait_until(|| receiver.advance(&mut Worker, &mut Workshop, run).unwrap());
            self.buffers[1].check(run);
        }
    }

    /// A long step at the start of a run.
    fn stride(&self, run: u64) -> Stride {
        let (segments, len) = (self.buffers[0].0.len() as u64, self.buffers[0].bytes().len());
        Stride { run, segment: 8, len, segments, done: 0, allowed: segments, is_started: true }
    }

    /// Advances a long step until all its segments are finished.
    fn finish(&self, run: u64, mut advance: impl FnMut(Stride) -> u64) {
        let mut stride = self.stride(run);
        wait_until(|| {
            stride.done = advance(stride);
            stride.done == stride.segments
        });
    }

    /// Two runs of a long step.
    fn run_directly(&self, staging: Option<Buffer>, preference: Preference) {
        let [from, into] = &self.buffers;
        let send = || {
            let ring = staging.as_ref().map(|room| Spot::Ring(Local(room.bytes())));
            let far = (preference != Preference::Read).then(|| into.far_end(false));
            let mut sender = DirectSender::new(self.wire(0), from.spot(), ring, far);
            for run in 1..=2 {
                from.fill(run);
                self.finish(run, |stride| sender.advance(&mut Worker, stride).unwrap());
            }
        };
        let receive = || {
            let far = staging.as_ref().unwrap_or(from).far_end(staging.is_some());
            let mut it = DirectReceiver::new(self.wire(1), into.sink(), far, None, preference);
            for run in 1..=2 {
                it.open(&mut Worker, self.stride(run), true).unwrap();
                self.finish(run, |at| it.advance(&mut Worker, &mut Workshop, at, None).unwrap());
                into.check(run);
            }
        };
        together(&[&receive, &send]);
    }
}

/// Five runs through four slots.
pub fn slots_with_credit() {
    let edge = Edge::new(1);
    let send = || (1..=5).for_each(edge.slot_sender(true));
    together(&[&send, &|| (1..=5).for_each(edge.slot_receiver(true))]);
}

/// Three runs through two slots each way.
pub fn slots_paced_by_an_exchange() {
    let edges = [1; 2].map(Edge::new);
    let rank = |own: usize| {
        let (mut send, mut take) =
            (edges[own].slot_sender(false), edges[1 - own].slot_receiver(false));
        for run in 1..=3 {
            send(run);
            take(run);
        }
    };
    together(&[&|| rank(0), &|| rank(1)]);
}

pub fn a_permit_crosses_an_offer() {
    Edge::new(2).run_directly(None, Preference::Either);
}

/// Three segments through room for two.
pub fn offers_through_staging() {
    Edge::new(3).run_directly(Some(Buffer::new(2)), Preference::Read);
}
