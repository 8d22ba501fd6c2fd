//! What a rank can know and do without the library's help.

use farside::{Comm, Rank, Result};
use farside_transport::Job;
use farside_transport::sim::{Control, Fault, Node};
use fastrand::Rng;
use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Shm,
    Rxe,
    Mixed,
    Ofi,
    OfiMixed,
    Rxm,
    Sim,
    SimWithoutAtomics,
    SimShortOfMemory,
}

/// The ranks of a node on [`Lane::Mixed`] and [`Lane::OfiMixed`].
pub const NODE_SIZE: usize = 2;

/// What a process prints when all its checks have held.
pub const PASSED: &str = "this rank passed";

pub struct Lab {
    pub lane: Lane,
    pub rank: Rank,
    pub size: usize,
    /// The same on all ranks.
    pub seed: u64,
    node: Cell<Option<Node>>,
    control: Option<Control>,
    /// All ranks append a byte to it for each meeting that they arrive at.
    register: File,
    meetings: Cell<u64>,
    common: RefCell<Rng>,
    own: RefCell<Rng>,
}

impl Lab {
    /// A rank is simulated if it has a `node`.
    pub fn new(
        lane: Lane,
        (rank, size): (Rank, usize),
        seed: u64,
        register: File,
        node: Option<Node>,
    ) -> Self {
        Self {
            lane,
            rank,
            size,
            seed,
            control: node.as_ref().map(|node| node.control.clone()),
            node: Cell::new(node),
            register,
            meetings: Cell::new(0),
            common: Rng::with_seed(seed).into(),
            own: Rng::with_seed(!seed ^ (rank as u64) << 32).into(),
        }
    }

    /// [`farside::run`] on this lane.
    pub fn run<R>(&self, main: impl FnOnce(&Comm) -> Result<R>) -> Result<R> {
        let job = match self.node.take() {
            Some(node) => Job::start_simulated(node),
            None => Job::start(),
        };
        farside::run_in(job.expect("the job starts"), main)
    }

    pub fn is_simulated(&self) -> bool {
        self.control.is_some()
    }

    /// Whether two ranks reach each other over a network.
    pub fn are_apart(&self, one: Rank, other: Rank) -> bool {
        match self.lane {
            Lane::Shm => false,
            Lane::Mixed | Lane::OfiMixed => one / NODE_SIZE != other / NODE_SIZE,
            _ => one != other,
        }
    }

    /// Whether all memory can be registered, so that nothing large needs copying.
    pub fn registers_everything(&self) -> bool {
        self.lane != Lane::SimShortOfMemory
    }

    /// Whether a connection stays open, however many others are made.
    pub fn keeps_connections(&self) -> bool {
        self.lane != Lane::SimShortOfMemory && std::env::var_os("FARSIDE_CONNECTIONS").is_none()
    }

    /// Whether ranks that are apart use libfabric.
    pub fn is_ofi(&self) -> bool {
        matches!(self.lane, Lane::Ofi | Lane::OfiMixed | Lane::Rxm)
    }

    /// The rank `distance` places up the ring of all ranks.
    pub fn above(&self, distance: usize) -> Rank {
        (self.rank + distance) % self.size
    }

    pub fn others(&self) -> impl Iterator<Item = Rank> + use<> {
        let me = self.rank;
        (0..self.size).filter(move |&rank| rank != me)
    }

    /// Whether the lane is neither simulated nor likely to be emulated.
    pub fn is_quick(&self) -> bool {
        self.lane == Lane::Shm
    }

    /// How often to repeat what shared memory can afford to do `most` times.
    pub fn times(&self, most: usize) -> usize {
        if self.is_quick() { most } else { most.div_ceil(10).max(most.min(3)) }
    }

    /// Those of `sizes` that this lane can afford. Each simulation takes a few, by its seed.
    pub fn sizes(&self, sizes: &[usize]) -> Vec<usize> {
        let mut sizes = sizes.to_vec();
        sizes.retain(|&size| self.is_quick() || size < 1 << 20);
        if self.is_simulated() {
            self.common.borrow_mut().shuffle(&mut sizes);
            sizes.truncate(4);
        }
        sizes
    }

    /// A random number below `limit`, the same on all ranks if all draw it.
    pub fn agree(&self, limit: usize) -> usize {
        self.common.borrow_mut().usize(..limit)
    }

    /// A random number below `limit`, for this rank alone.
    pub fn choose(&self, limit: usize) -> usize {
        self.own.borrow_mut().usize(..limit)
    }

    /// Stays out of the library for `duration`.
    pub fn compute(&self, duration: Duration) {
        match &self.control {
            Some(control) => control.compute(duration),
            None => std::thread::sleep(duration),
        }
    }

    /// Now and then computes: sometimes for long enough that peers wake the agent, or sleep.
    pub fn dawdle(&self) {
        if self.choose(4) == 0 {
            self.compute(Duration::from_micros(1 << self.choose(13)));
        }
    }

    /// Computes until every rank has arrived at this meeting.
    pub fn meet(&self) {
        self.arrive();
        let mut pause = Duration::from_micros(1);
        while !self.all_have_arrived() {
            self.compute(pause);
            pause = (2 * pause).min(Duration::from_millis(4));
        }
    }

    /// Meets once what any rank has dropped so far is gone on its peers too.
    pub fn settle(&self, world: &Comm) -> Result<()> {
        // A revocation and its answer go ahead of these, to each rank and back.
        for _ in 0..3 {
            self.others().try_for_each(|rank| world.send(rank, 0, &[0u8]))?;
            self.others().try_for_each(|rank| world.recv::<u8>(rank, 0).map(drop))?;
        }
        self.meet();
        Ok(())
    }

    /// Arrives at the next meeting, without waiting. All must have arrived at the one before.
    pub fn arrive(&self) {
        self.meetings.set(self.meetings.get() + 1);
        self.with_register(|mut file| file.write_all(b"."));
    }

    pub fn all_have_arrived(&self) -> bool {
        self.with_register(File::metadata).len() >= self.meetings.get() * self.size as u64
    }

    /// Over NFS, only a lock makes an append atomic and a length current.
    fn with_register<R>(&self, access: impl FnOnce(&File) -> std::io::Result<R>) -> R {
        self.register.lock().unwrap();
        let result = access(&self.register).unwrap();
        self.register.unlock().unwrap();
        result
    }

    /// Stops all threads of this rank, as a debugger does. Its device goes on.
    pub fn stop_for(&self, duration: Duration) {
        if let Some(control) = &self.control {
            control.strike(Duration::ZERO, Fault::Stop(duration));
            return control.compute(duration);
        }
        let script = format!("kill -STOP $PPID; sleep {}; kill -CONT $PPID", duration.as_secs());
        assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// Stops this rank with no warning to its peers. A simulated one goes on, with a dead device.
    pub fn die(&self) {
        match &self.control {
            Some(control) => control.kill(),
            None => {
                println!("{PASSED}");
                nix::sys::signal::raise(nix::sys::signal::SIGKILL).unwrap();
            }
        }
    }
}
