//! Whose turn comes next, in virtual time. This file decides; `scheduler` moves the threads.
//!
//! Every wait, even a yield, is a sleep until some moment, and the earliest moment goes first. So
//! ranks seem to run side by side, and a lull costs nothing.

use super::fabric::Fabric;
use super::profile::Pace;
use super::{Nanos, nanos};
use crate::Rank;
use std::collections::BTreeSet;
use std::time::Duration;

/// How much longer each yield takes than the last, while nothing completes. A quiet spin thus
/// covers the default time limit in some 25,000 turns.
const YIELD_GROWTH: Nanos = 2_000;

/// The most ranks that the report of a hang lists.
pub(super) const LISTED: usize = 8;

/// What a run may take before it counts as hung.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub time: Nanos,
    pub turns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Actor {
    Rank(Rank),
    Agent(Rank),
}

/// Why a rank gives way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    Yield,
    /// On the word at this address.
    Sleep(usize, Duration),
    Compute(Duration),
    Publish,
}

struct Entry {
    pace: Pace,
    /// What it last waited for, or `None` once it has finished.
    wait: Option<Wait>,
    due: Option<Nanos>,
    /// When its agent's sleep ends, if it has one that runs.
    agent_timeout: Option<Nanos>,
    /// When its agent next looks up, which an event brings forward.
    agent_due: Option<Nanos>,
}

pub(super) struct Timetable {
    entries: Vec<Entry>,
    queue: BTreeSet<(Nanos, Actor)>,
    unfinished: usize,
    turns: u64,
    bounds: Bounds,
}

impl Timetable {
    pub fn new(fabric: &mut Fabric, bounds: Bounds) -> Self {
        let ranks = fabric.nics.len();
        let entry = |_| Entry {
            pace: if fabric.profile.flight > 0 { Pace::BRISK } else { Pace::draw(&mut fabric.rng) },
            wait: Some(Wait::Yield),
            due: None,
            agent_timeout: None,
            agent_due: None,
        };
        let entries = (0..ranks).map(entry).collect();
        let mut table =
            Self { entries, queue: BTreeSet::new(), unfinished: ranks, turns: 0, bounds };
        table.wake_all(fabric, |_| true);
        table
    }

    pub fn wait(&mut self, fabric: &mut Fabric, rank: Rank, wait: Wait) {
        let soon = self.soon(fabric, rank);
        let idle_yields = &mut fabric.nics[rank].idle_yields;
        let due = match wait {
            Wait::Yield => Some(soon + *idle_yields * YIELD_GROWTH),
            Wait::Sleep(_, timeout) => Some(soon.max(fabric.now + nanos(timeout))),
            Wait::Compute(duration) => Some(soon.max(fabric.now + nanos(duration))),
            Wait::Publish => None,
        };
        *idle_yields = if wait == Wait::Yield { *idle_yields + 1 } else { 0 };
        self.entries[rank].wait = Some(wait);
        self.set(Actor::Rank(rank), due);
    }

    /// Ends the wait of `rank` soon, if `matches` accepts it.
    pub fn wake(&mut self, fabric: &mut Fabric, rank: Rank, matches: impl Fn(Wait) -> bool) {
        if self.entries[rank].wait.is_some_and(matches) {
            self.entries[rank].wait = Some(Wait::Yield);
            self.hasten(fabric, Actor::Rank(rank));
        }
    }

    pub fn wake_all(&mut self, fabric: &mut Fabric, matches: impl Fn(Wait) -> bool) {
        (0..self.entries.len()).for_each(|rank| self.wake(fabric, rank, &matches));
    }

    pub fn finish(&mut self, rank: Rank) {
        self.entries[rank].wait = None;
        self.set(Actor::Rank(rank), None);
        self.unfinished -= 1;
    }

    /// Lets the agent of `rank` sleep until an event or for `timeout`.
    pub fn rest_agent(&mut self, fabric: &mut Fabric, rank: Rank, timeout: Duration) {
        let due = self.soon(fabric, rank).max(fabric.now + nanos(timeout));
        self.entries[rank].agent_timeout = Some(due);
        self.set(Actor::Agent(rank), Some(due));
        if fabric.has_event(rank) {
            self.hasten(fabric, Actor::Agent(rank));
        }
    }

    pub fn stop_agent(&mut self, rank: Rank) {
        self.entries[rank].agent_timeout = None;
        self.set(Actor::Agent(rank), None);
    }

    /// Runs the fabric up to the next turn, and returns whose that is, or `None` if all ranks have
    /// finished. An error describes a hang.
    pub fn next(&mut self, fabric: &mut Fabric) -> Result<Option<Actor>, String> {
        fabric.spins = 0;
        while self.unfinished > 0 {
            while let Some(rank) = fabric.raised.pop() {
                if self.entries[rank].agent_timeout.is_some() {
                    self.hasten(fabric, Actor::Agent(rank));
                }
            }
            let Some(&(due, actor)) = self.queue.first() else {
                return Err(self.hang("nothing can wake any rank"));
            };
            let step = fabric.next_due().filter(|&step| step <= due);
            if step.unwrap_or(due).max(fabric.now) > self.bounds.time {
                let limit = Duration::from_nanos(self.bounds.time);
                return Err(self.hang(&format!("{limit:?} of virtual time have passed")));
            }
            fabric.run_until(step.unwrap_or(due));
            if step.is_some() {
                continue;
            }
            let (Actor::Rank(rank) | Actor::Agent(rank)) = actor;
            if fabric.nics[rank].stopped_until > fabric.now {
                self.set(actor, Some(fabric.nics[rank].stopped_until));
                continue;
            }
            // An event that the rank consumed first no longer wakes its agent.
            if let Actor::Agent(rank) = actor
                && let timeout = self.entries[rank].agent_timeout
                && timeout > Some(fabric.now)
                && !fabric.has_event(rank)
            {
                self.set(actor, timeout);
                continue;
            }
            if self.turns >= self.bounds.turns {
                return Err(self.hang(&format!("{} turns have passed", self.turns)));
            }
            self.turns += 1;
            self.set(actor, None);
            if let Actor::Rank(rank) = actor {
                self.entries[rank].wait = Some(Wait::Yield);
            }
            return Ok(Some(actor));
        }
        Ok(None)
    }

    /// Lifts the time limit, and allows `turns` more.
    pub fn extend(&mut self, turns: u64) {
        self.bounds = Bounds { time: Nanos::MAX, turns: self.turns + turns };
    }

    fn hang(&self, symptom: &str) -> String {
        let describe = |(rank, entry): (Rank, &Entry)| {
            let verb = match entry.wait? {
                Wait::Yield => "yields",
                Wait::Sleep(..) => "sleeps",
                Wait::Compute(_) => "computes",
                Wait::Publish => "waits for the others to publish",
            };
            Some(format!("rank {rank} {verb}"))
        };
        let waits: Vec<_> =
            self.entries.iter().enumerate().filter_map(describe).take(LISTED).collect();
        format!("hang: {symptom}, with {} unfinished ({})", self.unfinished, waits.join(", "))
    }

    fn soon(&self, fabric: &mut Fabric, rank: Rank) -> Nanos {
        fabric.now + self.entries[rank].pace.delay(&mut fabric.rng)
    }

    fn hasten(&mut self, fabric: &mut Fabric, actor: Actor) {
        let (Actor::Rank(rank) | Actor::Agent(rank)) = actor;
        let soon = self.soon(fabric, rank);
        let due = self.due(actor).map_or(soon, |due| due.min(soon));
        self.set(actor, Some(due));
    }

    fn set(&mut self, actor: Actor, due: Option<Nanos>) {
        if let Some(old) = std::mem::replace(self.due(actor), due) {
            self.queue.remove(&(old, actor));
        }
        self.queue.extend(due.map(|due| (due, actor)));
    }

    fn due(&mut self, actor: Actor) -> &mut Option<Nanos> {
        match actor {
            Actor::Rank(rank) => &mut self.entries[rank].due,
            Actor::Agent(rank) => &mut self.entries[rank].agent_due,
        }
    }
}
