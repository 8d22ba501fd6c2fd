//! A reliable queue pair, from creation to destruction.
//!
//! Requests are numbered as they are posted. Invariant: `freed <= retired <= posted`, where a
//! request retires when its end is known and all before it have, and is freed by polling.

use super::Fabric;
use super::memory::Span;
use crate::lane::sim::{Buffer, Completion, Nanos, Path, QueuePair, Rdma, Request, Verb, misuse};
use crate::{Rank, Result, error};
use std::collections::{BTreeMap, VecDeque};

/// An index into the fabric's pairs. None is used twice.
pub type PairId = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Created,
    Ready,
    Failed,
    Closed,
}

/// The failures among the values of `ibv_wc_status`.
#[derive(Clone, Copy, Debug)]
pub enum Status {
    LocalLength = 1,
    LocalOperation = 2,
    LocalProtection = 4,
    Flushed = 5,
    RemoteInvalidRequest = 9,
    RemoteAccess = 10,
    RemoteOperation = 11,
    RetriesExceeded = 12,
}

/// Why a request failed.
#[derive(Clone, Copy)]
pub struct Fault {
    pub status: Status,
    pub why: &'static str,
    /// The target, if it rejected the request and so fails too.
    pub target: Option<PairId>,
}

impl Status {
    pub fn here(self, why: &'static str) -> Fault {
        Fault { status: self, why, target: None }
    }

    pub fn at(self, target: PairId, why: &'static str) -> Fault {
        Fault { status: self, why, target: Some(target) }
    }
}

#[derive(Clone, Copy)]
pub enum Stage {
    Travelling,
    /// A read or atomic has reached `target`, which has not loaded yet.
    Waiting {
        target: PairId,
        op: Rdma,
        span: Span,
    },
    Answered(Result<(), Fault>),
}

/// A request that has not retired.
pub struct Work {
    pub request: Request,
    /// Where its buffer continues.
    pub more: Vec<Buffer>,
    /// What was copied inline, or what was fetched.
    pub bytes: Vec<u8>,
    pub stage: Stage,
    /// When it was posted, or else was last held back for a fetch.
    pub left: Nanos,
}

impl Work {
    /// Its local memory, in order.
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        std::iter::once(&self.request.buffer).chain(&self.more).copied().map(Span::local)
    }

    /// Whether it is a read or an atomic.
    pub fn fetches(&self) -> bool {
        matches!(self.request.verb, Verb::Rdma { op, .. } if op != Rdma::Write)
    }
}

/// Bytes that a pair has accepted and that are not yet visible.
pub struct Arrival {
    pub due: Nanos,
    pub span: Span,
    pub bytes: Vec<u8>,
    /// The completion of the receive, if they are a send.
    pub receipt: Option<Completion>,
}

pub struct Pair {
    pub rank: Rank,
    pub number: u32,
    pub depth: u32,
    pub state: State,
    pub path: Option<Path>,
    /// The requests from `retired` on.
    pub queue: VecDeque<Work>,
    pub freed: u64,
    pub retired: u64,
    /// The next request to transmit.
    pub sent: u64,
    /// Reads and atomics that were transmitted and have not retired.
    pub fetching: u8,
    /// Whether request `sent` is on the agenda, or has failed and so holds back the rest.
    pub transmitting: bool,
    /// Its tries that nothing answered.
    pub silences: u64,
    /// Its tries that found no receive.
    pub refusals: u64,
    /// What retired requests fetched and local memory does not hold yet, with their numbers.
    pub results: VecDeque<(u64, Span, Vec<u8>)>,
    /// By ticket, so in order of arrival.
    pub arrivals: BTreeMap<u64, Arrival>,
}

impl Pair {
    pub fn work(&mut self, serial: u64) -> Option<&mut Work> {
        self.queue.get_mut(serial.checked_sub(self.retired)? as usize)
    }

    pub fn holds_bytes_for(&self, key: u32) -> bool {
        self.arrivals.values().any(|arrival| arrival.span.key == key)
            || self.results.iter().any(|(_, span, _)| span.key == key)
    }
}

impl Fabric {
    pub fn create_pair(&mut self, rank: Rank, depth: u32) -> Result<QueuePair> {
        let nic = &mut self.nics[rank];
        nic.depths()?;
        nic.require_depth("send", depth, nic.limits.send_depth)?;
        let most = self.profile.queue_pairs.0;
        if nic.pairs.len() >= most {
            return Err(error!(Resource, "sim{rank} has no more than {most} queue pairs"));
        }
        nic.last_number += 1;
        let number = nic.last_number;
        nic.pairs.insert(number, self.pairs.len());
        self.pairs.push(Pair {
            rank,
            number,
            depth,
            state: State::Created,
            path: None,
            queue: VecDeque::new(),
            freed: 0,
            retired: 0,
            sent: 0,
            fetching: 0,
            transmitting: false,
            silences: 0,
            refusals: 0,
            results: VecDeque::new(),
            arrivals: BTreeMap::new(),
        });
        let (owner, pieces) = (nic.place.owner, nic.limits.pieces);
        let held = self.devices_of(owner).map(|device| self.nics[device].pairs.len()).sum();
        self.nics[owner].most_pairs = self.nics[owner].most_pairs.max(held);
        Ok(QueuePair {
            number,
            handle: number,
            doorbell: None,
            inline: self.profile.inline,
            pieces,
        })
    }

    /// Checks what one end can know. Whether the two agree shows with the first request.
    pub fn connect(&mut self, rank: Rank, number: u32, path: &Path) -> Result<()> {
        let nic = &self.nics[rank];
        let pair = &mut self.pairs[nic.pair(number)?];
        let (port, limits) = (nic.port, nic.limits);
        nic.require(pair.path.is_none(), format_args!("{number:#x} is connected already"))?;
        nic.require(
            path.mtu.is_power_of_two() && (256..=port.mtu).contains(&path.mtu),
            format_args!("an MTU of {} does not suit a port with {}", path.mtu, port.mtu),
        )?;
        nic.require(
            (path.send_psn | path.recv_psn | path.queue_pair) >> 24 == 0,
            format_args!("sequence and queue pair numbers have 24 bits: {path:?}"),
        )?;
        nic.require(
            path.initiator_reads <= limits.initiator_reads
                && path.responder_reads <= limits.responder_reads,
            format_args!("the read depths of {path:?} exceed {limits:?}"),
        )?;
        nic.require(
            path.port.global || !port.global,
            format_args!("its port needs a global routing header"),
        )?;
        pair.path = Some(*path);
        pair.state = State::Ready;
        Ok(())
    }

    pub fn destroy_pair(&mut self, rank: Rank, number: u32) {
        match self.nics[rank].pairs.remove(&number) {
            Some(pair) => self.close(pair),
            None => misuse(format_args!("sim{rank} has no queue pair {number:#x} to destroy")),
        }
    }

    /// Lands what the pair has accepted, and forgets its requests.
    pub(super) fn close(&mut self, pair: PairId) {
        self.close_atomic(self.pairs[pair].rank);
        self.land_all(pair);
        self.land_results(pair, u64::MAX);
        self.pairs[pair].state = State::Closed;
        // The pair is kept for the steps that still name it, but not its memory.
        let Pair { queue, results, arrivals, .. } = &mut self.pairs[pair];
        (*queue, *results, *arrivals) = Default::default();
    }
}
