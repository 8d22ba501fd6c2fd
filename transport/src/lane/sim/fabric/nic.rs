//! What the queue pairs of one device share: its port, memory, completions and receive buffers.

use super::adapter::Place;
use super::memory::{Access, Memory, Span};
use super::pair::PairId;
use super::responder::OpenAtomic;
use crate::lane::sim::profile::Profile;
use crate::lane::sim::{Buffer, Completion, Depths, Limits, Nanos, Port, Receives, misuse};
use crate::{Rank, Result, error};
use fastrand::Rng;
use std::collections::{BTreeMap, VecDeque};

/// Fills bytes whose content verbs leave undefined.
pub const JUNK: u8 = 0xdb;

/// What polling a completion frees.
#[derive(Clone, Copy)]
pub enum Slot {
    /// The pair's send slots, up to this serial number.
    Send(PairId, u64),
    Datagram,
    Receive(Receives),
}

#[derive(Default)]
pub struct ReceiveQueue {
    pub posted: VecDeque<(u64, Span)>,
    /// Receives that were posted and are not yet polled.
    pub taken: u32,
}

pub struct Nic {
    pub limits: Limits,
    pub port: Port,
    pub place: Place,
    /// The partition key of all its queue pairs.
    pub pkey: u16,
    pub memory: Memory,
    /// Why it no longer works.
    pub failure: Option<&'static str>,
    pub has_event: bool,
    /// Its rank's yields since it last polled a completion or slept.
    pub idle_yields: u64,
    /// When its rank's threads may next have a turn.
    pub stopped_until: Nanos,
    /// When its port carries packets again.
    pub(super) down_until: Nanos,
    /// The most reliable queue pairs that all devices of its rank have had at a time.
    pub most_pairs: usize,
    pub(super) completions: VecDeque<(Completion, Slot)>,
    /// Reliable queue pairs by number.
    pub(super) pairs: BTreeMap<u32, PairId>,
    pub(super) last_number: u32,
    pub(super) datagram_number: u32,
    /// Datagrams that have not left yet, with their ids and addresses.
    pub(super) datagrams: VecDeque<(u64, Span, Port, u32)>,
    /// Datagrams that were posted and are not yet polled.
    pub(super) datagrams_taken: u32,
    pub(super) atomic: Option<OpenAtomic>,
    rank: Rank,
    depths: Option<Depths>,
    receives: [ReceiveQueue; 2],
    /// Whether it is armed, and if so whether for every completion.
    armed: Option<bool>,
}

impl Nic {
    pub(super) fn new(profile: &Profile, rng: &mut Rng, rank: Rank) -> Self {
        // Numbers start close together, so that different devices use some of the same.
        let datagram_number = 0x00ab_cd00 + rng.u32(..4);
        Self {
            limits: profile.limits(rng),
            port: profile.port(rng, rank),
            place: Place::own(rank, profile),
            pkey: 0xffff,
            memory: Memory::default(),
            failure: None,
            has_event: false,
            idle_yields: 0,
            stopped_until: 0,
            down_until: 0,
            most_pairs: 0,
            completions: VecDeque::new(),
            pairs: BTreeMap::new(),
            last_number: datagram_number,
            datagram_number,
            datagrams: VecDeque::new(),
            datagrams_taken: 0,
            atomic: None,
            rank,
            depths: None,
            receives: Default::default(),
            armed: None,
        }
    }

    pub fn check(&self) -> Result<()> {
        self.failure.map_or(Ok(()), |why| Err(error!(Device, "sim{} has failed: {why}", self.rank)))
    }

    /// Refuses a call unless `holds`.
    pub fn require(&self, holds: bool, complaint: std::fmt::Arguments<'_>) -> Result<()> {
        if holds { Ok(()) } else { Err(error!(Device, "sim{}: {complaint}", self.rank)) }
    }

    pub(super) fn require_depth(&self, queue: &str, depth: u32, most: u32) -> Result<()> {
        let complaint = format_args!("a {queue} queue has 1 to {most} slots, not {depth}");
        self.require((1..=most).contains(&depth), complaint)
    }

    pub fn create_queues(&mut self, depths: Depths) -> Result<u32> {
        self.require(self.depths.is_none(), format_args!("its queues exist already"))?;
        self.require_depth("completion", depths.completions, self.limits.completions)?;
        self.require_depth("shared receive", depths.receives, self.limits.recv_depth)?;
        self.require_depth("datagram", depths.datagrams, self.limits.send_depth)?;
        self.depths = Some(depths);
        Ok(self.datagram_number)
    }

    pub fn depths(&self) -> Result<Depths> {
        self.depths.ok_or_else(|| error!(Device, "sim{}: create its queues first", self.rank))
    }

    pub(super) fn pair(&self, number: u32) -> Result<PairId> {
        let pair = self.pairs.get(&number).copied();
        pair.ok_or_else(|| error!(Device, "sim{} has no queue pair {number:#x}", self.rank))
    }

    pub(super) fn pair_ids(&self) -> Vec<PairId> {
        self.pairs.values().copied().collect()
    }

    pub(super) fn receives(&mut self, queue: Receives) -> &mut ReceiveQueue {
        &mut self.receives[queue as usize]
    }

    pub fn post_receive(&mut self, queue: Receives, id: u64, into: Buffer) -> Result<()> {
        let depth = match queue {
            Receives::Shared => self.depths()?.receives,
            Receives::Datagram => self.depths()?.datagrams,
        };
        let has_room = self.receives(queue).taken < depth;
        self.require(has_room, format_args!("all {depth} {queue:?} receive slots are taken"))?;
        let span = Span::local(into);
        match self.memory.check(span, Access::LocalWrite) {
            // Spoil the old message, for whoever still reads it.
            Ok(_) => self.memory.write(span, &[JUNK; 256][..span.len.min(256)]),
            Err(why) => misuse(format_args!("sim{} cannot receive there: {why}", self.rank)),
        }
        let receives = self.receives(queue);
        receives.posted.push_back((id, span));
        receives.taken += 1;
        Ok(())
    }

    pub fn arm(&mut self, everything: bool) -> Result<()> {
        self.has_event = false;
        self.check()?;
        self.depths()?;
        self.armed = Some(everything);
        Ok(())
    }

    /// Adds a completion, and returns whether that raised an event.
    pub(super) fn complete(&mut self, completion: Completion, slot: Slot) -> bool {
        if self.failure.is_some() {
            return false;
        }
        let depth = self.depths.map_or(0, |depths| depths.completions);
        let raises = if self.completions.len() < depth as usize {
            self.completions.push_back((completion, slot));
            let urgent =
                completion.status != 0 || matches!(slot, Slot::Receive(Receives::Datagram));
            self.armed.take_if(|everything| *everything || urgent).is_some()
        } else {
            self.failure = Some("its completion queue overran");
            true
        };
        self.has_event |= raises;
        raises
    }
}
