//! What a simulated rank is given.

use super::Device;
use super::bootstrap::{Board, SimBootstrap};
use super::device::SimDevice;
use super::fabric::Fabric;
use super::scheduler::Scheduler;
use super::timetable::Wait;
use crate::job::bootstrap::Bootstrap;
use crate::job::host::AgentRound;
use crate::job::settings::Overrides;
use crate::{Host, Rank, Result};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// One rank's launcher, NIC and operating system. Only the rank's own thread may wait on them.
pub struct Node {
    /// Says that the rank is alone on its node.
    pub bootstrap: Box<dyn Bootstrap + Send>,
    /// Its port on the fabric.
    pub device: Box<dyn Device>,
    /// Its clock and scheduler.
    pub host: Arc<dyn Host>,
    /// The test's hold on the rank.
    pub control: Control,
    /// Its `FARSIDE_COLL`.
    pub coll: Overrides,
    /// Its node's ports. If there are several, a job opens those and leaves `device` idle.
    pub adapters: super::Adapters,
}

impl Node {
    pub(super) fn new(
        rank: Rank,
        scheduler: &Arc<Scheduler>,
        fabric: &Arc<Mutex<Fabric>>,
        board: &Arc<Board>,
    ) -> Self {
        Self {
            bootstrap: Box::new(SimBootstrap::new(rank, scheduler.clone(), board.clone())),
            device: SimDevice::boxed(rank, fabric.clone()),
            host: Arc::new(SimHost { rank, scheduler: scheduler.clone() }),
            control: Control { rank, scheduler: scheduler.clone() },
            coll: Overrides::default(),
            adapters: Default::default(),
        }
    }
}

/// What can befall a rank at any moment, even in the middle of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Its device stops for good, as after [`Control::kill`].
    Kill,
    /// Its threads get no turn for this long, as under a debugger. Its device goes on.
    Stop(Duration),
    /// No more packets pass between it and that rank.
    Cut(Rank),
    /// No packets pass its port for this long, as while a fabric reroutes.
    Outage(Duration),
}

/// What happens to a rank outside the library.
#[derive(Clone)]
pub struct Control {
    pub(super) rank: Rank,
    pub(super) scheduler: Arc<Scheduler>,
}

impl Control {
    /// Spends `duration` of virtual time on the rank's own thread. Its device and agent go on.
    pub fn compute(&self, duration: Duration) {
        self.scheduler.wait(self.rank, Wait::Compute(duration));
    }

    /// Stops the rank's device and agent for good, from any rank. Peers' requests fail with status
    /// 12 after the retry time. The rank's thread goes on, and finds that its device has failed.
    pub fn kill(&self) {
        self.scheduler.kill(self.rank);
    }

    /// Makes the rank's device one without atomics. Its job must not have started.
    pub fn remove_atomics(&self) {
        self.scheduler.fabric().nics[self.rank].limits.atomics = false;
    }

    /// Has `fault` befall the rank after `delay`.
    pub fn strike(&self, delay: Duration, fault: Fault) {
        self.scheduler.fabric().strike(self.rank, super::nanos(delay), fault);
    }

    /// The most reliable queue pairs that the rank has had at a time.
    pub fn most_queue_pairs(&self) -> usize {
        self.scheduler.fabric().nics[self.rank].most_pairs
    }

    /// Whether any peer has a queue pair that is connected to the rank, and has been used.
    pub fn is_connected(&self) -> bool {
        self.scheduler.fabric().is_connected(self.rank)
    }

    /// The bytes that the rank's devices have registered.
    pub fn pinned(&self) -> usize {
        let fabric = self.scheduler.fabric();
        fabric.devices_of(self.rank).map(|device| fabric.nics[device].memory.pinned).sum()
    }

    /// The virtual time since the run began.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.scheduler.fabric().now)
    }
}

struct SimHost {
    rank: Rank,
    scheduler: Arc<Scheduler>,
}

impl Host for SimHost {
    fn now(&self) -> Duration {
        let mut fabric = self.scheduler.fabric();
        fabric.spin();
        Duration::from_nanos(fabric.now)
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn has_other_threads(&self) -> bool {
        false
    }

    fn yield_now(&self) {
        self.scheduler.wait(self.rank, Wait::Yield);
    }

    fn sleep(&self, word: &AtomicU32, expected: u32, timeout: Duration) {
        let sleeps = word.load(Ordering::Acquire) == expected;
        let wait = if sleeps { Wait::Sleep(word.as_ptr().addr(), timeout) } else { Wait::Yield };
        self.scheduler.wait(self.rank, wait);
    }

    fn wake(&self, word: &AtomicU32) {
        self.scheduler.wake(self.rank, word.as_ptr().addr());
    }

    fn start_agent(&self, _events: Vec<OwnedFd>, round: AgentRound) -> Result<()> {
        self.scheduler.start_agent(self.rank, round);
        Ok(())
    }

    fn join_agent(&self) {
        self.scheduler.join_agent(self.rank);
    }
}
