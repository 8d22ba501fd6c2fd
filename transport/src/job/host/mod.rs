//! What a rank needs from the operating system in order to wait. The simulator supplies its own,
//! so that time and the order of threads follow from a seed.

mod os;
mod threads;

pub(crate) use os::{OsHost, without_signals};
pub(crate) use threads::{MONITOR_NAME, REACTOR_NAME};

use crate::Result;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// One round of the agent's work. It returns the longest that the agent may sleep before the next
/// round, or `None` to end the agent.
pub type AgentRound = Box<dyn FnMut() -> Option<Duration> + Send>;

/// A clock, a scheduler and a place to run the agent.
///
/// `yield_now`, `sleep` and `join_agent` are called only with no lock held, and never by the agent.
pub trait Host: Send + Sync {
    /// Time since some fixed moment.
    fn now(&self) -> Duration;

    /// Whether polling again at once can find something new. Under a simulator it cannot.
    fn is_parallel(&self) -> bool;

    /// Whether the program may have a live thread besides the one that asks.
    fn has_other_threads(&self) -> bool;

    /// Lets other threads run.
    fn yield_now(&self);

    /// Sleeps while `word` holds `expected`, until [`Host::wake`] or for `timeout` at most.
    fn sleep(&self, word: &AtomicU32, expected: u32, timeout: Duration);

    /// Wakes this rank's threads that sleep on `word`.
    fn wake(&self, word: &AtomicU32);

    /// Runs `round` in the background whenever one of `events` is readable, a simulated device has
    /// an event, or the time that the last round returned has passed.
    fn start_agent(&self, events: Vec<OwnedFd>, round: AgentRound) -> Result<()>;

    /// Returns once the agent runs no more. The caller has arranged for its next round to come at
    /// once and to return `None`, so a simulator may simply drop it.
    fn join_agent(&self);
}
