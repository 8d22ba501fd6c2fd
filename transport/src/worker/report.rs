//! What `FARSIDE_STATS` prints when a rank's job ends.

use crate::Stats;
use crate::stats::ByLane;
use std::collections::BTreeMap;
use std::fmt::Write;

/// What a task that runs a collective has done.
#[derive(Clone, Copy, Debug)]
pub struct Account {
    /// The kind of collective.
    pub collective: &'static str,
    /// The algorithm that was chosen for it.
    pub algorithm: &'static str,
    /// How often it was started.
    pub runs: u64,
    /// The bytes that this rank gives its peers in a run, by any lane.
    pub bytes: u64,
}

/// The runs and bytes of each collective, by algorithm.
#[derive(Default)]
pub(crate) struct Accounts(BTreeMap<(&'static str, &'static str), (u64, u64)>);

impl Accounts {
    pub fn enter(&mut self, account: Option<Account>) {
        if let Some(Account { collective, algorithm, runs, bytes }) = account {
            let sums = self.0.entry((collective, algorithm)).or_default();
            *sums = (sums.0 + runs, sums.1.saturating_add(runs.saturating_mul(bytes)));
        }
    }
}

/// Formats one worker's statistics. `who` names the rank, and also the worker unless it is the
/// first.
pub(crate) fn report(who: &str, all: Stats, lanes: &ByLane, accounts: &Accounts) -> String {
    let mut text = String::new();
    let mut line = |topic: &str, counts: &[(&str, u64)]| {
        let counts = Vec::from_iter(counts.iter().map(|(name, count)| format!("{name} {count}")));
        let _ = writeln!(text, "farside: {who}: {topic}: {}", counts.join(", "));
    };
    let mut copied = all.staged_bytes - lanes.shm.staged_bytes;
    line("shm", &[("frames sent", all.shm_frames), ("bytes copied", lanes.shm.staged_bytes)]);
    if let Some((name, network)) = &lanes.network {
        copied -= network.staged_bytes;
        line(
            name,
            &[
                ("connections", all.connections),
                ("work requests", all.work_requests),
                ("doorbells", all.doorbells),
                ("probes", all.probes),
                ("bytes by RDMA", all.rdma_bytes),
                ("bytes copied", network.staged_bytes),
            ],
        );
        let cache = [("cache hits", all.cache_hits), ("cache misses", all.cache_misses)];
        line("pinning", &[("registrations", all.registrations), cache[0], cache[1]]);
    }
    line("staging", &[("bytes copied", copied)]);
    line("waiting", &[("yields", all.yields), ("rounds of the agent", all.agent_rounds)]);
    for ((collective, algorithm), &(runs, bytes)) in &accounts.0 {
        line(&format!("{collective} by {algorithm}"), &[("runs", runs), ("bytes sent", bytes)]);
    }
    text
}
