//! The bound on a process's reliable queue pairs, which all its verbs lanes share.
//!
//! A connection needs a queue pair at both ends, and a caller holds its own while it waits for the
//! other. So calls may hold at most half of the bound. The rest is always free, or in a connection
//! that can be closed, and so every call is answered in the end.
//!
//! Lanes that find nothing free are served in the order in which they asked.

use super::wire::Address;
use crate::job::settings::{CONNECTIONS_MIN, Settings};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// What one rank, and all ranks of a machine, keep at most unless they are told to. These limit the
/// pinned memory.
const ON_A_RANK: usize = 4096;
const ON_A_MACHINE: usize = 128 * 576;
/// The most calls that wait for an answer at a time.
const CALLS_MAX: usize = 64;
/// How long after a refusal, and after each rise, the limit rises towards the bound.
const RECOVERY: Duration = Duration::from_secs(1);

/// The bound of each of `ranks` that share a device with `queue_pairs`. A quarter is left to others.
pub(super) fn default_bound(queue_pairs: usize, ranks: usize) -> usize {
    let share = (queue_pairs - queue_pairs / 4).min(ON_A_MACHINE) / ranks.max(1);
    share.clamp(CONNECTIONS_MIN, ON_A_RANK)
}

/// The default bound among `ranks` to a machine, on a ConnectX adapter with 2^17 queue pairs.
pub fn usual_connections(ranks: usize) -> usize {
    default_bound(1 << 17, ranks)
}

/// What a lane asks for.
#[derive(Clone, Copy)]
pub(super) enum Permit {
    /// To create a queue pair.
    QueuePair,
    /// To hold one while it waits for an answer.
    Call,
}

/// The account of one process.
#[derive(Clone)]
pub(crate) struct Budget(Arc<Mutex<Ledger>>);

struct Ledger {
    setting: Option<usize>,
    /// Those of this machine.
    ranks: usize,
    bound: usize,
    /// The bound, or less for a while after a device has refused a queue pair.
    limit: usize,
    limited_at: Duration,
    /// By permit: how many are taken, and the lanes that wait for one.
    taken: [usize; 2],
    lines: [VecDeque<usize>; 2],
    lanes: Vec<Address>,
}

impl Ledger {
    fn most(&self, permit: Permit) -> usize {
        match permit {
            Permit::QueuePair => self.limit,
            Permit::Call => CALLS_MAX.min(self.limit / 2),
        }
    }

    fn free(&self, permit: Permit) -> usize {
        self.most(permit).saturating_sub(self.taken[permit as usize])
    }
}

impl Budget {
    /// For a process on a machine with so many `ranks`.
    pub fn new(settings: &Settings, ranks: usize) -> Self {
        let bound = settings.connections.unwrap_or(ON_A_RANK);
        Self(Arc::new(Mutex::new(Ledger {
            setting: settings.connections,
            ranks,
            bound,
            limit: bound,
            limited_at: Duration::ZERO,
            taken: [0; 2],
            lines: Default::default(),
            lanes: Vec::new(),
        })))
    }

    /// Adds the lane at `address`, whose device has so many `queue_pairs`.
    pub(super) fn join(&self, address: Address, queue_pairs: usize) -> Share {
        let mut ledger = self.0.lock();
        if ledger.setting.is_none() {
            ledger.bound = ledger.bound.min(default_bound(queue_pairs, ledger.ranks));
            ledger.limit = ledger.bound;
        }
        ledger.lanes.push(address);
        Share { budget: self.clone(), lane: ledger.lanes.len() - 1, held: [0; 2] }
    }
}

/// One lane's part of a budget. Dropping it gives all back.
pub(super) struct Share {
    budget: Budget,
    lane: usize,
    held: [usize; 2],
}

impl Share {
    /// Takes a permit, or else a place in the line for one.
    pub fn take(&mut self, permit: Permit) -> bool {
        let mut ledger = self.budget.0.lock();
        let (free, line) = (ledger.free(permit), &mut ledger.lines[permit as usize]);
        let place = line.iter().position(|&lane| lane == self.lane).unwrap_or_else(|| {
            line.push_back(self.lane);
            line.len() - 1
        });
        if place < free {
            line.remove(place);
            ledger.taken[permit as usize] += 1;
            self.held[permit as usize] += 1;
        }
        place < free
    }

    pub fn give_back(&mut self, permit: Permit) {
        self.budget.0.lock().taken[permit as usize] -= 1;
        self.held[permit as usize] -= 1;
    }

    pub fn leave_line(&mut self, permit: Permit) {
        self.budget.0.lock().lines[permit as usize].retain(|&lane| lane != self.lane);
    }

    /// How many this lane has.
    pub fn held(&self, permit: Permit) -> usize {
        self.held[permit as usize]
    }

    /// How many all lanes together may have.
    pub fn most(&self, permit: Permit) -> usize {
        self.budget.0.lock().most(permit)
    }

    pub fn free(&self, permit: Permit) -> usize {
        self.budget.0.lock().free(permit)
    }

    /// Whether more are taken than a refusal has since allowed.
    pub fn is_overdrawn(&self, permit: Permit) -> bool {
        let ledger = self.budget.0.lock();
        ledger.taken[permit as usize] > ledger.most(permit)
    }

    /// Whether another lane waits for one that is not there.
    pub fn is_awaited(&self, permit: Permit) -> bool {
        let ledger = self.budget.0.lock();
        let mut unserved = ledger.lines[permit as usize].iter().skip(ledger.free(permit));
        unserved.any(|&lane| lane != self.lane)
    }

    /// The other lanes on this one's port: all of them, or those that wait for a permit.
    pub fn siblings(&self, only_waiting: bool) -> Vec<Address> {
        let Ledger { lanes, lines, .. } = &*self.budget.0.lock();
        let is_meant = |&lane: &usize| {
            lane != self.lane
                && lanes[lane].port == lanes[self.lane].port
                && (!only_waiting || lines.iter().any(|line| line.contains(&lane)))
        };
        (0..lanes.len()).filter(is_meant).map(|lane| lanes[lane]).collect()
    }

    /// Lowers the limit to what is taken, since a device has no more. Returns how many that is.
    pub fn note_refusal(&mut self, now: Duration) -> usize {
        let mut ledger = self.budget.0.lock();
        let taken = ledger.taken[Permit::QueuePair as usize];
        (ledger.limit, ledger.limited_at) = (taken.max(CONNECTIONS_MIN), now);
        taken
    }

    /// Lets a lowered limit rise. Call it now and then.
    pub fn recover(&mut self, now: Duration) {
        let mut ledger = self.budget.0.lock();
        if now >= ledger.limited_at + RECOVERY {
            let higher = ledger.limit + ledger.limit.div_ceil(8);
            (ledger.limit, ledger.limited_at) = (higher.min(ledger.bound), now);
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        for permit in [Permit::QueuePair, Permit::Call] {
            self.leave_line(permit);
            self.budget.0.lock().taken[permit as usize] -= self.held(permit);
        }
    }
}
