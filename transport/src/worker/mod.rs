//! A worker's state behind its lock, and one round of progress on it.

pub(crate) mod agent;
pub(crate) mod guarded;
pub(crate) mod lock;
pub(crate) mod pause;
pub(crate) mod pool;
pub(crate) mod reactor;
pub(crate) mod report;
pub(crate) mod task;
pub(crate) mod transport;
pub(crate) mod wait;
pub(crate) mod watch;

use crate::lane::shm::mailbox::{Activity, MappedMailbox, sleeper};
use crate::lane::shm::node::Node;
use crate::protocol::wake::Urgency;
use crate::worker::lock::BiasedLock;
use crate::worker::pool::Pool;
use crate::worker::report::report;
use crate::worker::task::Tasks;
use crate::worker::wait::Pace;
use crate::{Rank, Worker, error};
use std::sync::Arc;
use std::time::Duration;

/// What all handles of a worker share.
pub(crate) struct Shared {
    pub lock: BiasedLock<Core>,
    pub node: Arc<Node>,
    pub outstanding: crate::protocol::rma::Outstanding,
    pub pool: Arc<Pool>,
    pub reactor: reactor::Reactor,
    /// Its place in the pool.
    pub number: usize,
    /// The job id that its keys carry. Consecutive workers have consecutive ids.
    pub job: u64,
    pub rank: Rank,
    pub size: usize,
    pub node_size: usize,
    pub connections: usize,
    pub overrides: crate::job::settings::Overrides,
    /// Whether polling without yielding would keep another rank from its core.
    pub crowded: bool,
    pub shares_cores: bool,
    /// How long a waiter goes on polling after the last sign of progress.
    pub patience: Duration,
    /// Whether windows have the separate memory model, unless they say otherwise.
    pub separate: bool,
    /// `FARSIDE_CHAOS` and `FARSIDE_CHECK`.
    pub chaotic: bool,
    pub checking: bool,
}

/// A worker's mutable state. It is aligned so that it shares no cache line with its lock, which the
/// threads of other workers read.
#[repr(align(128))]
pub(crate) struct Core {
    pub worker: Worker<'static>,
    pub tasks: Tasks,
    node: Arc<Node>,
    mailbox: MappedMailbox,
    /// The number of the program's threads that are in a long wait.
    pub waiters: usize,
    /// Rounds of progress so far. The agent sees from it whether the program has been back.
    pub rounds: u64,
    /// The value of `rounds` when a thread that waits on another worker last advanced this one.
    rounds_at_visit: u64,
    pace: Pace,
    next_probe: Duration,
}

/// The time between probes of a silent connection.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

impl Core {
    pub fn new(worker: Worker<'static>, node: Arc<Node>, keeps_accounts: bool) -> Self {
        Self {
            worker,
            tasks: Tasks::new(keeps_accounts),
            next_probe: node.host().now() + PROBE_INTERVAL,
            mailbox: node.me().mailbox().clone(),
            node,
            waiters: 0,
            rounds: 0,
            rounds_at_visit: 0,
            pace: Pace::new(),
        }
    }

    /// Advances everything once, and returns whether anything happened.
    #[inline]
    pub fn progress(&mut self) -> bool {
        self.rounds += 1;
        let has_news = self.worker.poll();
        let busy = has_news | self.tasks.advance(&mut self.worker, has_news);
        if busy {
            self.worker.events += 1;
            self.announce();
            if self.mailbox.has_alarm(sleeper::WAITER) {
                self.node.alert(self.node.index(), sleeper::WAITER); // it may have been theirs
            }
        }
        busy
    }

    /// Shows the node whether this rank's agent is worth waking.
    #[inline]
    pub fn announce(&mut self) {
        let activity = if self.waiters > 0 {
            Activity::Waiting
        } else if self.tasks.any_active() || self.worker.is_backlogged() {
            Activity::Engaged
        } else {
            Activity::Idle
        };
        self.mailbox.set_activity(activity);
    }

    /// A number that changes when a task moves, or a peer that is waited for is heard from.
    pub fn steps(&self) -> u64 {
        self.tasks.moves + self.worker.answers()
    }

    /// Describes everything that is unfinished, for the report of a stall.
    pub fn describe(&mut self) -> String {
        let tasks = self.tasks.active();
        self.worker.describe_all(|worker| tasks.map(|task| worker.describe_task(task)).collect())
    }

    /// The text for `FARSIDE_STATS`, if that is on.
    pub fn report(&mut self) -> Option<String> {
        let (accounts, worker) = (self.tasks.close_accounts()?, &self.worker);
        let who = match (self.node.me().rank, self.node.worker()) {
            (rank, 0) => format!("rank {rank}"),
            (rank, number) => format!("rank {rank}, worker {number}"),
        };
        Some(report(&who, worker.stats(), &worker.stats_by_lane(), &accounts))
    }

    /// Wakes the peers that this rank waits for. Returns whether a connection is being made.
    pub fn wake_peers(&mut self, mut urgency: Urgency, now: Duration) -> bool {
        if urgency == Urgency::Probe {
            if now >= self.next_probe {
                self.next_probe = now + PROBE_INTERVAL;
            } else {
                urgency = Urgency::Network;
            }
        }
        self.tasks.active().for_each(|task| task.name_peers(&mut self.worker));
        self.worker.wake_peers(urgency)
    }
}

/// Fails the job if it is dropped, which happens only when a panic passes through the library.
/// Unfinished operations may be using memory that the unwinding is about to free.
///
/// A call from inside a callback panics before it has touched anything, and fails nothing.
pub(crate) struct Tripwire<'a>(pub &'a Shared);

impl Tripwire<'_> {
    #[inline]
    pub fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for Tripwire<'_> {
    #[cold]
    fn drop(&mut self) {
        let rank = self.0.rank;
        self.0
            .fail_all(&error!(PeerFailed(rank), "rank {rank} panicked while it was communicating"));
    }
}
