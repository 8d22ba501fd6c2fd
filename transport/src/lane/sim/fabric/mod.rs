//! The devices, the wire between them and the virtual clock.
//!
//! Whatever a device does later is a [`Step`] on one agenda, due after a random delay. Steps are
//! never withdrawn: one whose subject has gone, or was hurried along by something else, does nothing.

mod adapter;
mod datagram;
mod memory;
mod nic;
mod pair;
mod requester;
mod responder;

use super::profile::{Pace, Profile};
use super::{Completion, Nanos, Port, misuse, nanos};
use crate::Rank;
use datagram::Datagram;
use fastrand::Rng;
use nic::{Nic, Slot};
use pair::{Fault, Pair, PairId, State};
use std::collections::{BTreeMap, BTreeSet};

/// Polls and looks at the clock after which a thread that never gives way counts as hung.
const SPINS_MAX: u32 = 1_000_000;

/// Those after which a thread is taken to wait for the wire, and each further one lasts until the
/// next step. Without that, a wait of milliseconds would take millions of them.
const SPINS_BEFORE_LULL: u32 = 32;

/// The longest that such a poll lasts. No packet takes longer.
const LULL_MAX: Nanos = 10_000_000;

enum Step {
    /// The pair's next request reaches its target, or tries to.
    Transmit(PairId),
    /// The target loads for the pair's read or atomic with this serial number.
    Serve(PairId, u64),
    /// This device's open atomic stores its result.
    Store(Rank),
    /// The origin learns how the request with this serial number ended.
    Answer(PairId, u64, Result<(), Fault>),
    /// What arrived at the pair with this ticket becomes visible.
    Land(PairId, u64),
    /// This device's oldest posted datagram leaves it.
    Emit(Rank),
    /// A datagram reaches its port.
    Deliver(Datagram),
    Strike(Rank, super::Fault),
}

pub(super) struct Fabric {
    pub profile: Profile,
    pub rng: Rng,
    pub now: Nanos,
    pub nics: Vec<Nic>,
    /// Devices that raised an event since the scheduler last looked.
    pub raised: Vec<Rank>,
    /// Whether polls may jump to the next step, as there is no scheduler to do so.
    pub skips_lulls: bool,
    /// Fruitless polls and looks at the clock since the running thread last gave way.
    pub spins: u32,
    /// How often a send has found no receive.
    pub shortages: u64,
    pairs: Vec<Pair>,
    /// The ranks that no packet passes between, the lower first.
    cuts: BTreeSet<(Rank, Rank)>,
    /// By due time, then by ticket.
    agenda: BTreeMap<(Nanos, u64), Step>,
    tickets: u64,
    keys: u32,
}

impl Fabric {
    pub fn new(profile: Profile, mut rng: Rng, ranks: usize) -> Self {
        let nics = (0..ranks).map(|rank| Nic::new(&profile, &mut rng, rank)).collect();
        Self {
            profile,
            rng,
            now: 0,
            nics,
            raised: Vec::new(),
            skips_lulls: false,
            spins: 0,
            shortages: 0,
            pairs: Vec::new(),
            cuts: BTreeSet::new(),
            agenda: BTreeMap::new(),
            tickets: 0,
            keys: 0,
        }
    }

    /// When the next step is due.
    pub fn next_due(&self) -> Option<Nanos> {
        self.agenda.first_key_value().map(|(&(due, _), _)| due)
    }

    /// Takes every step that is due by `until`, and moves the clock there.
    pub fn run_until(&mut self, until: Nanos) {
        while let Some(first) = self.agenda.first_entry().filter(|first| first.key().0 <= until) {
            let ((due, _), step) = first.remove_entry();
            self.now = self.now.max(due);
            match step {
                Step::Transmit(pair) => self.transmit(pair),
                Step::Serve(pair, serial) => self.serve(pair, serial),
                Step::Store(rank) => self.close_atomic(rank),
                Step::Answer(pair, serial, outcome) => self.answer(pair, serial, outcome),
                Step::Land(pair, ticket) => self.land(pair, ticket),
                Step::Emit(rank) => self.emit(rank),
                Step::Deliver(datagram) => self.deliver(&datagram),
                Step::Strike(rank, fault) => self.befall(rank, fault),
            }
        }
        self.now = self.now.max(until);
    }

    /// Lets the time of one call go by. Ranks would run side by side, so each pays only a share.
    pub fn tick(&mut self) {
        let delay = self.profile.transmit.delay(&mut self.rng) / (2 * self.nics.len() as u64);
        self.run_until(self.now + 1 + delay);
    }

    /// A [`Self::tick`] for a call that a waiting thread repeats.
    pub fn spin(&mut self) {
        self.spins += 1;
        if self.spins > SPINS_MAX {
            self.spins = 0;
            misuse(format_args!("hang: {SPINS_MAX} polls or looks at the clock without a yield"));
        }
        self.tick();
        if self.skips_lulls && self.rng.u8(..8) == 0 {
            self.run_until(self.next_due().unwrap_or(0));
        } else if self.spins > SPINS_BEFORE_LULL
            && let Some(due) = self.next_due().filter(|&due| due <= self.now + LULL_MAX)
        {
            self.run_until(due);
        }
    }

    /// Fills the start of `completions`, and frees the slots of what it reports.
    pub fn poll(&mut self, rank: Rank, completions: &mut [Completion]) -> usize {
        let count = completions.len().min(self.nics[rank].completions.len());
        for out in &mut completions[..count] {
            let nic = &mut self.nics[rank];
            let (completion, slot) = nic.completions.pop_front().expect("it was counted");
            *out = completion;
            match slot {
                Slot::Send(pair, serial) => self.release(pair, serial),
                Slot::Datagram => nic.datagrams_taken -= 1,
                Slot::Receive(queue) => nic.receives(queue).taken -= 1,
            }
            let owner = self.nics[rank].place.owner;
            self.nics[owner].idle_yields = 0;
            self.spins = 0;
        }
        count
    }

    /// Ends a registration, once what was accepted for that memory has reached it.
    pub fn deregister(&mut self, rank: Rank, key: u32) {
        self.close_atomic(rank);
        for pair in self.nics[rank].pair_ids() {
            if self.pairs[pair].holds_bytes_for(key) {
                self.land_all(pair);
                self.land_results(pair, u64::MAX);
            }
        }
        if !self.nics[rank].memory.remove(key) {
            misuse(format_args!("sim{rank} has no registration with the local key {key:#x}"));
        }
    }

    /// A key that no device has had, so that a stale or misdirected one is always noticed.
    pub fn fresh_key(&mut self) -> u32 {
        self.keys += 1;
        self.keys
    }

    /// Stops a device. It touches no memory afterwards.
    pub fn kill(&mut self, rank: Rank) {
        for pair in self.nics[rank].pair_ids() {
            self.close(pair);
        }
        self.nics[rank].failure.get_or_insert("it was stopped");
    }

    pub fn strike(&mut self, rank: Rank, delay: Nanos, fault: super::Fault) {
        self.at(self.now + delay, Step::Strike(rank, fault));
    }

    fn befall(&mut self, rank: Rank, fault: super::Fault) {
        match fault {
            super::Fault::Kill => self.kill_all_of(rank),
            super::Fault::Stop(pause) => self.nics[rank].stopped_until = self.now + nanos(pause),
            super::Fault::Outage(length) => self.nics[rank].down_until = self.now + nanos(length),
            super::Fault::Cut(other) => _ = self.cuts.insert((rank.min(other), rank.max(other))),
        }
    }

    /// Whether another rank has a queue pair that is connected to `rank`, and has sent on it.
    pub fn is_connected(&self, rank: Rank) -> bool {
        let owner = |device: usize| self.nics[device].place.owner;
        let peer = |pair: &Pair| self.route(&pair.path.as_ref()?.port).map(owner);
        let is_used = |pair: &&Pair| pair.state == State::Ready && pair.sent > 0;
        self.pairs.iter().filter(is_used).any(|it| owner(it.rank) != rank && peer(it) == Some(rank))
    }

    fn is_cut(&self, one: Rank, other: Rank) -> bool {
        let (here, there) = (&self.nics[one].place, &self.nics[other].place);
        let (one, other) = (here.owner, there.owner);
        let is_down = |rank: Rank| self.now < self.nics[rank].down_until;
        here.network != there.network
            || is_down(one)
            || is_down(other)
            || self.cuts.contains(&(one.min(other), one.max(other)))
    }

    fn complete(&mut self, rank: Rank, completion: Completion, slot: Slot) {
        if self.nics[rank].complete(completion, slot) {
            self.raised.push(self.nics[rank].place.owner);
        }
    }

    /// The device that packets addressed to `port` reach.
    fn route(&self, port: &Port) -> Option<Rank> {
        let rank = self.profile.owner(port)?;
        let real = self.nics.get(rank)?.port;
        let header_fits = if port.global { port.gid == real.gid } else { !real.global };
        (port.lid == real.lid && header_fits).then_some(rank)
    }

    /// P_Keys match if they name the same partition, and at least one has the bit of a full member.
    fn share_a_partition(&self, one: Rank, other: Rank) -> bool {
        const FULL_MEMBER: u16 = 0x8000;
        let (one, other) = (self.nics[one].pkey, self.nics[other].pkey);
        (one ^ other) & !FULL_MEMBER == 0 && (one | other) & FULL_MEMBER != 0
    }

    fn is_working(&self, pair: PairId) -> bool {
        let pair = &self.pairs[pair];
        pair.state == State::Ready && self.nics[pair.rank].failure.is_none()
    }

    fn after(&mut self, pace: Pace, step: Step) {
        self.after_from(self.now, pace, step);
    }

    fn after_from(&mut self, start: Nanos, pace: Pace, step: Step) {
        let due = start.max(self.now) + pace.delay(&mut self.rng);
        self.at(due, step);
    }

    fn at(&mut self, due: Nanos, step: Step) {
        let ticket = self.ticket();
        self.agenda.insert((due, ticket), step);
    }

    fn ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }
}
