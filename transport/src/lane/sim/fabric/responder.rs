//! The target's side of a reliable queue pair.
//!
//! A write or send is answered when it arrives and lands later. A read or atomic is served later
//! and answered then. These orders hold within a pair, and no others:
//!
//! - What arrived before a send, an atomic or a read of at least a byte lands before it acts.
//! - Writes to the same bytes land in order, unless the memory has relaxed ordering.
//! - A read is served after earlier reads and atomics.

use super::memory::{Access, Span};
use super::nic::Slot;
use super::pair::{Arrival, Fault, PairId, Stage, Status};
use super::requester::Setback;
use super::{Fabric, Step};
use crate::Rank;
use crate::lane::sim::{Completion, Rdma, Receives, Request, Verb};

/// An atomic between its load and its store. A device has at most one.
pub struct OpenAtomic {
    origin: PairId,
    serial: u64,
    word: Span,
    new: u64,
}

impl Fabric {
    /// Takes request `serial` of `origin` in at its target. It moves `len` bytes, which for a write
    /// or send are `bytes`.
    pub(super) fn accept(
        &mut self,
        origin: PairId,
        serial: u64,
        request: &Request,
        len: usize,
        bytes: Vec<u8>,
    ) -> Result<(), Setback> {
        let target = self.target_of(origin)?;
        let Verb::Rdma { op, address, key } = request.verb else {
            self.accept_send(target, bytes)?;
            self.reply(origin, serial, Ok(()));
            return Ok(());
        };
        if op.is_atomic() && !address.is_multiple_of(8) {
            return Err(Status::RemoteInvalidRequest.at(target, "the word is misaligned").into());
        }
        let span = Span::remote(key, address, len);
        let allowed = self.nics[self.pairs[target].rank].memory.check(span, Access::Remote(op));
        allowed.map_err(|why| Status::RemoteAccess.at(target, why))?;
        if op == Rdma::Write {
            self.accept_write(target, span, bytes);
            self.reply(origin, serial, Ok(()));
        } else {
            if span.len != 0 {
                self.land_all(target);
            }
            let work = self.pairs[origin].work(serial).expect("it has not retired");
            work.stage = Stage::Waiting { target, op, span };
            self.after(self.profile.serve, Step::Serve(origin, serial));
        }
        Ok(())
    }

    pub(super) fn reply(&mut self, origin: PairId, serial: u64, outcome: Result<(), Fault>) {
        let arrives = self.now + self.profile.flight;
        self.after_from(arrives, self.profile.answer, Step::Answer(origin, serial, outcome));
    }

    /// The other end, if it listens and the two agree about their path.
    fn target_of(&self, origin: PairId) -> Result<PairId, Setback> {
        use Setback::Silence;
        let pair = &self.pairs[origin];
        let there = pair.path.expect("a pair that transmits is connected");
        let rank = self.route(&there.port).ok_or(Silence("no port has the path's address"))?;
        let target = self.nics[rank].pairs.get(&there.queue_pair);
        let target = *target.ok_or(Silence("the peer has no such queue pair"))?;
        let back = self.pairs[target].path.ok_or(Silence("the peer is not connected"))?;
        let invalid = |why| Err(Status::RemoteInvalidRequest.at(target, why).into());
        if !self.is_working(target) {
            Err(Silence("the peer has failed"))
        } else if self.is_cut(pair.rank, rank) {
            Err(Silence("the link is cut"))
        } else if !self.share_a_partition(pair.rank, rank) {
            Err(Silence("the two ports' P_Keys do not match"))
        } else if self.route(&back.port) != Some(pair.rank) || back.queue_pair != pair.number {
            Err(Silence("the peer is connected elsewhere"))
        } else if back.recv_psn != there.send_psn {
            Err(Silence("the peer expects another sequence number"))
        } else if back.mtu != there.mtu {
            invalid("the two ends have different MTUs")
        } else if back.responder_reads < there.initiator_reads {
            invalid("the path allows more reads than the peer serves")
        } else {
            Ok(target)
        }
    }

    /// Cuts a write into pieces, between words, that land independently.
    fn accept_write(&mut self, target: PairId, span: Span, mut bytes: Vec<u8>) {
        let mut cuts = [0; 4].map(|_| self.rng.usize(..=span.len));
        cuts[0] = 0;
        cuts.sort_unstable();
        for cut in cuts.into_iter().rev() {
            let cut = cut.saturating_sub(span.part(cut, 0).address as usize % 8);
            let piece = bytes.split_off(cut);
            if !piece.is_empty() {
                self.hold(target, span.part(cut, piece.len()), piece, None);
            }
        }
    }

    fn accept_send(&mut self, target: PairId, bytes: Vec<u8>) -> Result<(), Setback> {
        let (rank, queue_pair) = (self.pairs[target].rank, self.pairs[target].number);
        let nic = &mut self.nics[rank];
        let receive = nic.receives(Receives::Shared).posted.pop_front();
        let (id, span) = receive.ok_or(Setback::NoReceive)?;
        let receipt = Completion { id, status: 0, queue_pair, len: bytes.len() as u32 };
        let (status, fault) = if bytes.len() > span.len {
            let why = "the message is longer than the receive buffer";
            (Status::LocalLength, Status::RemoteInvalidRequest.at(target, why))
        } else if let Err(why) = nic.memory.check(span, Access::LocalWrite) {
            (Status::LocalProtection, Status::RemoteOperation.at(target, why))
        } else {
            self.hold(target, span, bytes, Some(receipt));
            return Ok(());
        };
        self.land_all(target);
        let failure = Completion { status: status as u32, len: 0, ..receipt };
        self.complete(rank, failure, Slot::Receive(Receives::Shared));
        Err(fault.into())
    }

    fn hold(&mut self, target: PairId, span: Span, bytes: Vec<u8>, receipt: Option<Completion>) {
        let soonest = self.now + self.nics[self.pairs[target].rank].place.land.delay(&mut self.rng);
        let ticket = self.ticket();
        let is_strict = !self.nics[self.pairs[target].rank].memory.is_relaxed(span.key);
        let arrivals = &mut self.pairs[target].arrivals;
        let earlier = arrivals.values().filter(|earlier| is_strict && earlier.span.overlaps(span));
        let due = earlier.map(|earlier| earlier.due).fold(soonest, u64::max);
        arrivals.insert(ticket, Arrival { due, span, bytes, receipt });
        self.at(due, Step::Land(target, ticket));
    }

    pub(super) fn land(&mut self, target: PairId, ticket: u64) {
        let Some(arrival) = self.pairs[target].arrivals.remove(&ticket) else { return };
        if arrival.receipt.is_some() {
            self.land_before(target, ticket);
        }
        self.reveal(target, arrival);
    }

    pub(super) fn land_all(&mut self, target: PairId) {
        self.land_before(target, u64::MAX);
    }

    fn land_before(&mut self, target: PairId, ticket: u64) {
        while let Some(first) =
            self.pairs[target].arrivals.first_entry().filter(|first| *first.key() < ticket)
        {
            let arrival = first.remove();
            self.reveal(target, arrival);
        }
    }

    fn reveal(&mut self, target: PairId, arrival: Arrival) {
        let rank = self.pairs[target].rank;
        self.nics[rank].memory.write(arrival.span, &arrival.bytes);
        if let Some(receipt) = arrival.receipt {
            self.complete(rank, receipt, Slot::Receive(Receives::Shared));
        }
    }

    /// Loads for request `serial` of `origin`, if that is a read or atomic and still waits.
    pub(super) fn serve(&mut self, origin: PairId, serial: u64) {
        let Some(work) = self.pairs[origin].work(serial) else { return };
        let Stage::Waiting { target, op, span } = work.stage else { return };
        work.stage = Stage::Travelling;
        let rank = self.pairs[target].rank;
        if op == Rdma::Read {
            (self.pairs[origin].retired..serial).for_each(|earlier| self.serve(origin, earlier));
        }
        let open = self.nics[rank].atomic.as_ref();
        if open.is_some_and(|open| op != Rdma::Read || open.origin == origin) {
            self.close_atomic(rank);
        }
        if !self.is_working(target) {
            let fault = Status::RetriesExceeded.here("the peer has failed");
            let due = self.now + self.profile.retry_time;
            return self.at(due, Step::Answer(origin, serial, Err(fault)));
        }
        let mut bytes = match self.nics[rank].memory.read(span, Access::Remote(op)) {
            Ok(bytes) => bytes,
            Err(why) => {
                return self.reply(origin, serial, Err(Status::RemoteAccess.at(target, why)));
            }
        };
        let old = || bytemuck::pod_read_unaligned::<u64>(&bytes);
        let new = match op {
            Rdma::FetchAdd(addend) => Some(old().wrapping_add(addend)),
            Rdma::CompareSwap { expected, new } => (old() == expected).then_some(new),
            Rdma::Read | Rdma::Write => None,
        };
        if op.is_atomic() && self.profile.swaps_replies {
            bytes.reverse();
        }
        self.pairs[origin].work(serial).expect("it has not retired").bytes = bytes;
        match new {
            Some(new) => {
                self.nics[rank].atomic = Some(OpenAtomic { origin, serial, word: span, new });
                self.after(self.profile.serve, Step::Store(rank));
            }
            None => self.reply(origin, serial, Ok(())),
        }
    }

    /// Finishes the device's open atomic, over whatever the CPU has stored since its load.
    pub(super) fn close_atomic(&mut self, rank: Rank) {
        let nic = &mut self.nics[rank];
        if let Some(OpenAtomic { origin, serial, word, new }) = nic.atomic.take() {
            nic.memory.write(word, &new.to_ne_bytes());
            self.reply(origin, serial, Ok(()));
        }
    }
}
