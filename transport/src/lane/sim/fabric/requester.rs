//! The origin's side of a reliable queue pair.
//!
//! Invariant: requests leave in order and complete in order. What happens in between is up to the
//! target.

use super::memory::Access;
use super::nic::Slot;
use super::pair::{Fault, PairId, Stage, State, Status, Work};
use super::{Fabric, Step};
use crate::lane::sim::{Buffer, Completion, Nanos, Rdma, Request, Verb};
use crate::{Rank, Result};

const RETRIES: u64 = crate::lane::sim::RETRIES as u64;

/// The longest pause before a send that found no receive is repeated.
const BACK_OFF_MAX: Nanos = 10_000_000;

/// Why a request did not get through.
pub enum Setback {
    /// Nothing answered.
    Silence(&'static str),
    NoReceive,
    Fault(Fault),
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Fabric {
    /// Queues `request`. `inline` is a copy of its buffer, if that has no key.
    pub fn post(
        &mut self,
        rank: Rank,
        number: u32,
        request: &Request,
        more: &[Buffer],
        inline: Vec<u8>,
    ) -> Result<()> {
        let nic = &self.nics[rank];
        let id = nic.pair(number)?;
        let pair = &mut self.pairs[id];
        let work = Work {
            request: *request,
            more: more.to_vec(),
            bytes: inline,
            stage: Stage::Travelling,
            left: self.now,
        };
        nic.require(pair.path.is_some(), format_args!("{number:#x} is not connected"))?;
        nic.require(
            pair.retired + pair.queue.len() as u64 - pair.freed < u64::from(pair.depth),
            format_args!("all {} send slots of {number:#x} await a polled completion", pair.depth),
        )?;
        nic.require(
            work.bytes.is_empty() || !work.fetches(),
            format_args!("a read or atomic cannot go inline"),
        )?;
        nic.require(nic.limits.atomics || !is_atomic(request), format_args!("it has no atomics"))?;
        nic.require(
            nic.limits.retries_well || !request.fenced,
            format_args!("a fenced request might never be repeated"),
        )?;
        let most = match request.verb {
            _ if is_atomic(request) || request.buffer.key.is_none() => 1,
            Verb::Rdma { op: Rdma::Read, .. } => nic.limits.read_pieces,
            _ => nic.limits.pieces,
        };
        let count = 1 + more.len();
        nic.require(count <= most, format_args!("this request takes {most} pieces, not {count}"))?;
        pair.queue.push_back(work);
        if pair.state == State::Failed {
            self.fail(id);
        } else {
            self.resume(id);
        }
        Ok(())
    }

    /// Puts the next request on the agenda, if it may leave.
    fn resume(&mut self, id: PairId) {
        let pair = &mut self.pairs[id];
        let (fetching, depth) = (pair.fetching, pair.path.map_or(0, |path| path.initiator_reads));
        let may_leave = |work: &&mut Work| {
            fetching == 0 || !(work.request.fenced || work.fetches() && fetching >= depth)
        };
        if !pair.transmitting
            && let Some(work) = pair.work(pair.sent).filter(may_leave)
        {
            let arrives = work.left + self.profile.flight;
            pair.transmitting = true;
            let pace = self.nics[pair.rank].place.transmit;
            self.after_from(arrives, pace, Step::Transmit(id));
        }
    }

    pub(super) fn transmit(&mut self, id: PairId) {
        if !self.is_working(id) {
            return;
        }
        let serial = self.pairs[id].sent;
        let outcome = self.try_transmit(id, serial);
        let pair = &mut self.pairs[id];
        match outcome {
            Ok(()) => {
                pair.fetching += u8::from(pair.work(serial).is_some_and(|work| work.fetches()));
                pair.sent += 1;
                (pair.transmitting, pair.silences, pair.refusals) = (false, 0, 0);
                self.resume(id);
            }
            Err(Setback::NoReceive) => {
                self.shortages += 1;
                pair.refusals += 1;
                let back_off = (pair.refusals.pow(2) * 1000).min(BACK_OFF_MAX);
                let due = self.now + self.rng.u64(back_off / 2..=back_off);
                self.at(due, Step::Transmit(id));
            }
            Err(Setback::Silence(_)) if pair.silences < RETRIES => {
                pair.silences += 1;
                self.at(self.now + self.profile.retry_time / RETRIES, Step::Transmit(id));
            }
            Err(Setback::Silence(why)) => {
                self.answer(id, serial, Err(Status::RetriesExceeded.here(why)));
            }
            Err(Setback::Fault(fault)) => self.reply(id, serial, Err(fault)),
        }
    }

    fn try_transmit(&mut self, id: PairId, serial: u64) -> Result<(), Setback> {
        let pair = &self.pairs[id];
        let work = &pair.queue[(serial - pair.retired) as usize];
        let (request, fetches, rank) = (work.request, work.fetches(), pair.rank);
        let spans: Vec<_> = work.spans().collect();
        let len = spans.iter().map(|span| span.len).sum();
        if len > self.nics[rank].limits.message {
            return Err(Status::LocalLength.here("the message is too long").into());
        }
        if is_atomic(&request) && len != 8 {
            return Err(Status::LocalLength.here("an atomic fetches 8 bytes").into());
        }
        if fetches && pair.path.is_some_and(|path| path.initiator_reads == 0) {
            return Err(Status::LocalOperation.here("the path allows no reads").into());
        }
        let mut bytes = work.bytes.clone();
        if request.fenced {
            self.land_results(id, u64::MAX);
        }
        if !fetches && request.buffer.key.is_some() {
            for span in spans {
                let read = self.nics[rank].memory.read(span, Access::LocalRead);
                bytes.append(&mut read.map_err(|why| Status::LocalProtection.here(why))?);
            }
        }
        self.accept(id, serial, &request, len, bytes)?;
        self.nics[rank].place.carried += len as u64;
        Ok(())
    }

    pub(super) fn answer(&mut self, id: PairId, serial: u64, outcome: Result<(), Fault>) {
        let Some(work) = self.pairs[id].work(serial) else { return };
        work.stage = Stage::Answered(outcome);
        while let Some(&Work { stage: Stage::Answered(outcome), .. }) = self.pairs[id].queue.front()
        {
            if let Err(fault) = outcome.and_then(|()| self.take_result(id)) {
                return self.fault(id, fault);
            }
            self.retire(id, None);
        }
        let pair = &mut self.pairs[id];
        if !pair.transmitting
            && let Some(held_back) = pair.work(pair.sent)
        {
            held_back.left = self.now;
        }
        self.resume(id);
    }

    /// Accepts what the oldest request fetched, if anything. Half the time it lands at once.
    fn take_result(&mut self, id: PairId) -> Result<(), Fault> {
        let pair = &mut self.pairs[id];
        let Some(work) = pair.queue.front_mut().filter(|work| work.fetches()) else {
            return Ok(());
        };
        let mut bytes = std::mem::take(&mut work.bytes);
        for span in work.spans() {
            let allowed = self.nics[pair.rank].memory.check(span, Access::LocalWrite);
            allowed.map_err(|why| Status::LocalProtection.here(why))?;
            let rest = bytes.split_off(span.len);
            pair.results.push_back((pair.retired, span, std::mem::replace(&mut bytes, rest)));
        }
        pair.fetching -= 1;
        if self.rng.bool() {
            self.land_results(id, u64::MAX);
        }
        Ok(())
    }

    /// Ends the oldest request.
    fn retire(&mut self, id: PairId, failure: Option<Status>) {
        let pair = &mut self.pairs[id];
        let request = pair.queue.pop_front().expect("there is a request to retire").request;
        let (rank, slot) = (pair.rank, Slot::Send(id, pair.retired));
        pair.retired += 1;
        if request.signalled || failure.is_some() {
            let status = failure.map_or(0, |status| status as u32);
            let completion = Completion { id: request.id, status, queue_pair: pair.number, len: 0 };
            self.complete(rank, completion, slot);
        }
    }

    /// Ends the oldest request with `fault`, and the pair with it.
    fn fault(&mut self, id: PairId, Fault { status, why, target }: Fault) {
        let pair = &self.pairs[id];
        eprintln!("sim{}: queue pair {:#x} fails with {status:?}: {why}", pair.rank, pair.number);
        self.land_all(id);
        self.retire(id, Some(status));
        self.fail(id);
        if let Some(target) = target.filter(|&target| self.is_working(target)) {
            self.fail(target);
        }
    }

    /// Puts the pair into the error state, and flushes its requests.
    fn fail(&mut self, id: PairId) {
        self.land_all(id);
        self.pairs[id].state = State::Failed;
        while !self.pairs[id].queue.is_empty() {
            self.retire(id, Some(Status::Flushed));
        }
    }

    /// The completion of request `serial` has been polled.
    pub(super) fn release(&mut self, id: PairId, serial: u64) {
        self.land_results(id, serial);
        self.pairs[id].freed = serial + 1;
    }

    /// Stores what the requests up to `last` fetched.
    pub(super) fn land_results(&mut self, id: PairId, last: u64) {
        let pair = &mut self.pairs[id];
        let count = pair.results.partition_point(|&(serial, ..)| serial <= last);
        for (_, span, bytes) in pair.results.drain(..count) {
            self.nics[pair.rank].memory.write(span, &bytes);
        }
    }
}

fn is_atomic(request: &Request) -> bool {
    matches!(request.verb, Verb::Rdma { op, .. } if op.is_atomic())
}
