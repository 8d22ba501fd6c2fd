//! Telling the program's threads from those of the library and of what it has loaded.

use rustix::thread::gettid;
use std::collections::BTreeSet;
use std::fs::{read, read_dir};
use std::sync::OnceLock;

/// The name of the registration cache's thread, which outlasts the job that started it.
pub(crate) const MONITOR_NAME: &str = "farside-memory";

/// The name of the threads that wait for futures, which start when they are needed.
pub(crate) const REACTOR_NAME: &str = "farside-async";

pub(super) struct Threads {
    /// Those that were there before start-up.
    earlier: BTreeSet<i32>,
    /// Those that start-up made: the agent, and any of PMIx or libfabric.
    ours: OnceLock<BTreeSet<i32>>,
}

fn live() -> Option<BTreeSet<i32>> {
    let threads = read_dir("/proc/self/task").ok()?;
    threads.map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

impl Threads {
    pub fn new() -> Self {
        Self { earlier: live().unwrap_or_default(), ours: OnceLock::new() }
    }

    /// Ends start-up.
    pub fn claim_new(&self) {
        self.ours.get_or_init(|| &live().unwrap_or_default() - &self.earlier);
    }

    /// Whether the program has a thread besides this one. If in doubt, it has.
    pub fn has_others(&self) -> bool {
        let is_named_ours = |id: i32| {
            let name = read(format!("/proc/self/task/{id}/comm"));
            name.is_ok_and(|name| {
                [MONITOR_NAME, REACTOR_NAME].map(str::as_bytes).contains(&name.trim_ascii())
            })
        };
        let (Some(live), Some(ours)) = (live(), self.ours.get()) else { return true };
        live.difference(ours).any(|&id| id != gettid().as_raw_pid() && !is_named_ours(id))
    }
}
