//! A hostile RDMA device and a scheduler, both driven by a seed.
//!
//! The device sits beneath the verbs lane, so the real flush, fence and credit code runs on it. It
//! takes every liberty that verbs allow, where Soft-RoCE takes few:
//!
//! | It may | The remedy |
//! |---|---|
//! | Read a source at any time until the request completes | Go inline, or wait |
//! | Complete a write or send before the target sees it | A later read of a byte or more, or atomic |
//! | Land writes in pieces and in any order, unless they overlap (aligned words stay whole) | The same, or receiving a later send |
//! | Land overlapping writes in any order too, where ordering is relaxed | The same, or strict memory |
//! | Let writes, sends and atomics overtake reads and atomics | A fence |
//! | Hold a fetched result back until its completion is polled | Poll |
//! | Overwrite what the CPU stored in the middle of an atomic | One mechanism per word |
//! | Keep no order and no common pace between a rank's [adapters](Adapters) | Flush each |
//! | Lose, repeat and reorder datagrams | Repeat them, and ignore repeats |
//!
//! What hardware refuses, it refuses alike: by an error, or by a failed completion whose cause it
//! prints to standard error. Misuse that hardware would not report panics.
//!
//! Invariant: one thread runs at a time, time is virtual, and every choice comes from the seed. So
//! the same seed gives the same run.
//!
//! ```
//! use farside_transport::sim::Sim;
//! use std::time::Duration;
//!
//! let ends = Sim::new(7).run(3, |node| {
//!     node.control.compute(Duration::from_secs(node.bootstrap.rank() as u64));
//!     node.control.now().as_secs()
//! });
//! assert_eq!(ends, [0, 1, 2]);
//! ```

mod adapters;
mod affinity;
mod bootstrap;
mod device;
mod fabric;
mod node;
mod profile;
mod scheduler;
mod switch;
#[cfg(test)]
mod tests;
mod timetable;

pub use crate::lane::network::{Rdma, Rights};
pub use crate::lane::verbs::device::{
    Buffer, Capacity, Completion, Depths, Device, GRH_LEN, Keys, Limits, PIECES_MAX, Path, Port,
    QueuePair, RETRIES, Receives, Request, Verb,
};
pub use adapters::Adapters;
pub use node::{Control, Fault, Node};
pub use profile::Link;
pub use switch::Switch;

use device::SimDevice;
use fabric::Fabric;
use profile::{Pins, Profile};
use scheduler::Scheduler;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use timetable::Bounds;

/// A simulated cluster, described by a seed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sim {
    seed: u64,
    pins: Pins,
    time_limit: Duration,
    turn_limit: Option<u64>,
}

impl Sim {
    /// Draws tiny limits, a kind of link, latencies and datagram loss from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { seed, pins: Pins::default(), time_limit: Duration::from_secs(600), turn_limit: None }
    }

    /// Gives the roomy limits of a real NIC, and loses or repeats no datagram on the wire. Requests
    /// are repeated for as long as `FARSIDE_ACK_TIMEOUT` says by default. Ordering stays as loose as ever.
    pub fn gentle(mut self) -> Self {
        self.pins.gentle = true;
        self
    }

    /// Makes each request, and each answer to one, take `flight` on the wire, and all else next to
    /// no time. The clock then counts the crossings that an operation waits for.
    pub fn flight(mut self, flight: Duration) -> Self {
        self.pins.flight = nanos(flight);
        self
    }

    /// Sets whether the devices have atomics.
    pub fn atomics(mut self, present: bool) -> Self {
        self.pins.atomics = Some(present);
        self
    }

    /// Sets whether atomics return what they fetched in the other byte order, as some NICs' do.
    pub fn swaps_replies(mut self, swaps: bool) -> Self {
        self.pins.swaps_replies = swaps;
        self
    }

    /// Sets whether the devices ask, as Soft-RoCE does, that each read fit one packet, and that
    /// nothing be fenced.
    pub fn short_reads(mut self, short: bool) -> Self {
        self.pins.short_reads = short;
        self
    }

    /// Sets the most bytes that go inline.
    pub fn inline(mut self, bytes: usize) -> Self {
        self.pins.inline = Some(bytes);
        self
    }

    /// Sets the kind of link.
    pub fn link(mut self, link: Link) -> Self {
        self.pins.link = Some(link);
        self
    }

    /// Sets how many datagrams in a hundred the wire loses.
    pub fn datagram_loss(mut self, percent: u8) -> Self {
        self.pins.loss = Some(percent);
        self
    }

    /// Limits the bytes that each device may have registered at a time.
    pub fn locked_memory(mut self, bytes: usize) -> Self {
        self.pins.locked_memory = Some(bytes);
        self
    }

    /// Has each device refuse more than `most` reliable queue pairs at a time, while it claims to have
    /// `claimed`. The default of both is 2¹⁷, as on ConnectX.
    pub fn queue_pairs(mut self, most: usize, claimed: usize) -> Self {
        self.pins.queue_pairs = Some((most, claimed));
        self
    }

    /// Sets the virtual time after which a run counts as hung. The default is 10 minutes.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// Sets how many turns of ranks and agents a run may take before it counts as hung. The default
    /// is 5 million, and 10,000 more for each rank.
    pub fn turn_limit(mut self, turns: u64) -> Self {
        self.turn_limit = Some(turns);
        self
    }

    /// Runs `body` once for each rank, on a thread of its own, and returns the results by rank.
    /// When `body` returns, that rank's device and agent stop, as if its process had ended.
    ///
    /// # Panics
    /// With the seed and the number of ranks, if a rank or an agent panics or the run hangs. First
    /// every device fails and the other ranks unwind. A destructor that even then waits for ever
    /// cannot be stopped, and aborts the process.
    #[track_caller]
    pub fn run<R: Send>(&self, ranks: usize, body: impl Fn(Node) -> R + Sync) -> Vec<R> {
        let bounds = Bounds {
            time: nanos(self.time_limit),
            turns: self.turn_limit.unwrap_or(5_000_000 + 10_000 * ranks as u64),
        };
        let title = format!("the simulation with seed {} and {ranks} ranks", self.seed);
        let fabric = self.fabric(ranks);
        let scheduler = Arc::new(Scheduler::new(title, fabric.clone(), bounds));
        let board = Arc::default();
        let _cpu = affinity::OneCpu::take();
        scheduler.run(|rank| body(Node::new(rank, &scheduler, &fabric, &board)))
    }

    /// Makes `count` devices for one thread to drive, with no scheduler. Polling any of them
    /// advances them all.
    pub fn devices(&self, count: usize) -> (Switch, Vec<Box<dyn Device>>) {
        let fabric = self.fabric(count);
        lock(&fabric).skips_lulls = true;
        let devices = (0..count).map(|rank| SimDevice::boxed(rank, fabric.clone())).collect();
        (Switch::new(fabric), devices)
    }

    fn fabric(&self, ranks: usize) -> Arc<Mutex<Fabric>> {
        let most = profile::RANKS_MAX;
        assert!((1..=most).contains(&ranks), "a simulation has 1 to {most} ranks, not {ranks}");
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let profile = Profile::draw(&mut rng, self.pins);
        Arc::new(Mutex::new(Fabric::new(profile, rng, ranks)))
    }
}

/// A span of virtual time, or a moment counted from the start.
type Nanos = u64;

/// Cuts `duration` at a year, so that sums do not overflow.
fn nanos(duration: Duration) -> Nanos {
    duration.min(Duration::from_secs(365 * 24 * 3600)).as_nanos() as Nanos
}

/// Ignores poison, because ranks that unwind still use their devices.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Panics, unless the thread is unwinding already and a second panic would abort the process.
#[track_caller]
fn misuse(message: std::fmt::Arguments<'_>) {
    assert!(std::thread::panicking(), "misuse of the simulator: {message}");
}
