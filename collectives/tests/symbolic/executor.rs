//! Runs a team's schedules on symbolic bytes, by the engine's rules, in an adversary's order.
//!
//! - A rank's run is `start_recv`, `start`, then its steps. The next begins when all have finished.
//! - A segment may run once its waits are met and its rank has started. A long receive that waits
//!   for nothing needs only `start_recv`.
//! - A short edge has two slots. Its sender waits for a free one only if it has credits.
//! - A segment of a long edge moves when both ends may run.
//!
//! The receive buffer is undefined at `start_recv`. No step touches it between the end of the
//! receive phase and that of the run, so it is checked at the latter. Fusing a fold with a send is
//! one of the orders that these rules allow.

use crate::memory::{Memory, Value};
use crate::team::{Node, Team};
use crate::{Verdict, ensure};
use farside_collectives::schedule::{Action, Buffer};
use std::collections::BinaryHeap;

/// Enough runs for a sender to come back to its first slot.
const RUNS: usize = 3;

/// How to choose among the things that can happen next. Ties are broken at random.
#[derive(Clone, Copy, Debug)]
pub enum Adversary {
    /// Anything.
    Random,
    /// Ranks have a fixed precedence, so some get as far ahead of the others as they can.
    Uneven,
    /// A rank calls `start` only when nothing else can happen, so early receives are filled first.
    LateStart,
    /// A rank's last possible step goes first.
    Backwards,
}

impl Adversary {
    pub const ALL: [Self; 4] = [Self::Random, Self::Uneven, Self::LateStart, Self::Backwards];
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// A rank makes its next call.
    Call(usize),
    /// A node runs its next segment. The receiving node stands for both ends of a long edge.
    Segment(usize),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Idle,
    Receiving,
    Started,
}

#[derive(Clone, Default)]
struct RankState {
    run: usize,
    phase: Phase,
    unfinished: usize,
    recv: Memory,
}

#[derive(Clone, Default)]
struct NodeState {
    /// Segments finished in this run.
    done: usize,
    queued: bool,
    /// What has been sent to it and not yet read, in even and in odd runs.
    slots: [Option<Memory>; 2],
}

struct Executor<'a> {
    team: &'a Team,
    expected: &'a [Memory],
    adversary: Adversary,
    rng: fastrand::Rng,
    precedence: Vec<usize>,
    possible: BinaryHeap<(u64, Event)>,
    ranks: Vec<RankState>,
    nodes: Vec<NodeState>,
    /// The first reduced result, whose trees all others must have.
    reduced: Option<Memory>,
    order: Vec<usize>,
}

/// Checks that every run leaves each rank with what is `expected`, whatever its run and trees.
///
/// Returns the nodes in the order in which they first ran.
pub fn execute(
    team: &Team,
    expected: &[Memory],
    adversary: Adversary,
    seed: u64,
) -> Verdict<Vec<usize>> {
    let size = team.ranks.len();
    let mut executor = Executor {
        team,
        expected,
        adversary,
        rng: fastrand::Rng::with_seed(seed),
        precedence: (0..size).collect(),
        possible: BinaryHeap::new(),
        ranks: vec![RankState::default(); size],
        nodes: vec![NodeState::default(); team.nodes.len()],
        reduced: None,
        order: Vec::new(),
    };
    executor.rng.shuffle(&mut executor.precedence);
    executor.run().map_err(|fault| format!("{fault} ({adversary:?}, seed {seed})"))?;
    Ok(executor.order)
}

impl Executor<'_> {
    fn run(&mut self) -> Verdict {
        (0..self.ranks.len()).for_each(|rank| self.allow(Event::Call(rank)));
        while let Some((_, event)) = self.possible.pop() {
            match event {
                Event::Call(rank) => {
                    self.call(rank).map_err(|fault| format!("rank {rank}: {fault}"))?
                }
                Event::Segment(id) => self.segment(id).map_err(|fault| {
                    let Node { rank, index, .. } = self.team.nodes[id];
                    format!("rank {rank}, step {index}: {fault}")
                })?,
            }
        }
        match self.ranks.iter().position(|state| state.run < RUNS) {
            Some(rank) => Err(format!("deadlock: rank {rank} never finishes")),
            None => Ok(()),
        }
    }

    /// Adds `event` to those that can happen, with the adversary's priority.
    fn allow(&mut self, event: Event) {
        let (rank, index) = match event {
            Event::Call(rank) => (rank, 0),
            Event::Segment(id) => (self.team.nodes[id].rank, self.team.nodes[id].index),
        };
        let is_start = event == Event::Call(rank) && self.ranks[rank].phase == Phase::Receiving;
        let priority = match self.adversary {
            Adversary::Random => 0,
            Adversary::Uneven => self.precedence[rank],
            Adversary::LateStart => usize::from(!is_start),
            Adversary::Backwards => index,
        };
        self.possible.push(((priority as u64) << 32 | u64::from(self.rng.u32(..)), event));
    }

    /// `start_recv`, `start` or the return of `wait`, whichever is next.
    fn call(&mut self, rank: usize) -> Verdict {
        let ids = self.team.ranks[rank].clone();
        let state = &mut self.ranks[rank];
        match state.phase {
            Phase::Idle => {
                (state.phase, state.unfinished) = (Phase::Receiving, ids.len());
                self.nodes[ids.clone()].iter_mut().for_each(|node| node.done = 0);
            }
            Phase::Receiving => state.phase = Phase::Started,
            Phase::Started => {
                let (run, result) = (state.run, std::mem::take(&mut state.recv));
                (state.phase, state.run) = (Phase::Idle, run + 1);
                self.check_result(rank, run, &result)?;
            }
        }
        let RankState { run, phase, unfinished, .. } = self.ranks[rank];
        if run < RUNS && (phase != Phase::Started || unfinished == 0) {
            self.allow(Event::Call(rank));
        }
        if phase != Phase::Idle {
            ids.for_each(|id| self.wake(id));
        }
        Ok(())
    }

    fn check_result(&mut self, rank: usize, run: usize, result: &Memory) -> Verdict {
        let expected = self.expected[rank].map(|value| Value { run, ..value });
        let found = result.map(|value| Value { tree: 0, ..value });
        ensure!(found == expected, "wrong result: {found:?}, not {expected:?}");
        if result.is_reduced() {
            let trees = result.map(|value| Value { run: 0, ..value });
            ensure!(*self.reduced.get_or_insert_with(|| trees.clone()) == trees, "trees differ");
        }
        Ok(())
    }

    /// Whether all on its own rank lets node `id` run its next segment.
    fn is_ready(&self, id: usize) -> bool {
        let (node, k) = (&self.team.nodes[id], self.nodes[id].done);
        let phase = self.ranks[node.rank].phase;
        k < node.segments
            && (phase == Phase::Started || (phase == Phase::Receiving && node.fills_early()))
            && node.step.after.iter().all(|wait| {
                let earlier = id - node.index + wait.step;
                let done = self.nodes[earlier].done;
                done == self.team.nodes[earlier].segments || (wait.by_segment && done > k)
            })
    }

    /// Allows the next segment of node `id`, if it can run.
    fn wake(&mut self, id: usize) {
        if !self.is_ready(id) {
            return;
        }
        let node = &self.team.nodes[id];
        let run = self.ranks[node.rank].run;
        let (actor, can_run) = match node.partner {
            None => (id, true),
            Some(partner) if node.is_rendezvous() => {
                let same_run = self.ranks[self.team.nodes[partner].rank].run == run;
                (if node.is_send() { partner } else { id }, same_run && self.is_ready(partner))
            }
            Some(receiver) if node.is_send() => {
                (id, !node.has_credits || self.nodes[receiver].slots[run % 2].is_none())
            }
            Some(_) => (id, self.nodes[id].slots[run % 2].is_some()),
        };
        if can_run && !std::mem::replace(&mut self.nodes[actor].queued, true) {
            self.allow(Event::Segment(actor));
        }
    }

    fn segment(&mut self, id: usize) -> Verdict {
        let team = self.team;
        let node = &team.nodes[id];
        let (slot, k) = (self.ranks[node.rank].run % 2, self.nodes[id].done);
        let sender = node.partner.filter(|_| node.is_rendezvous());
        let incoming = match sender {
            Some(sender) => Some(self.read(&team.nodes[sender], k)?),
            None => self.nodes[id].slots[slot].take(),
        };
        let data = match (node.step.action, incoming) {
            (Action::Fold { theirs_first, .. }, Some(theirs)) => {
                let own = self.read(node, k)?;
                let (left, right) = if theirs_first { (theirs, own) } else { (own, theirs) };
                Memory::fold(&left, &right, team.stride)?
            }
            (_, Some(theirs)) => theirs,
            (_, None) => self.read(node, k)?,
        };
        if let Some(into) = node.target() {
            self.ranks[node.rank].recv.write(team.bytes(node, into, k).start, &data);
        } else if let Some(receiver) = node.partner {
            let unread = self.nodes[receiver].slots[slot].replace(data);
            ensure!(unread.is_none(), "an unread slot is overwritten");
        }

        self.nodes[id].queued = false;
        let ends = || sender.into_iter().chain([id]);
        ends().for_each(|end| self.count_segment(end));
        for end in ends() {
            team.nodes[end].followers.iter().for_each(|&follower| self.wake(follower));
        }
        self.wake(node.partner.unwrap_or(id));
        Ok(())
    }

    /// Segment `k` of what `node` reads on its own rank.
    fn read(&self, node: &Node, k: usize) -> Verdict<Memory> {
        let place = node.source().expect("only a receive reads nothing");
        let (bytes, state) = (self.team.bytes(node, place, k), &self.ranks[node.rank]);
        if place.buffer == Buffer::Recv {
            return state.recv.read(bytes);
        }
        ensure!(state.phase == Phase::Started, "the send buffer is read too early");
        let address = node.rank * self.team.stride + bytes.start;
        Ok(Memory::filled(bytes.len(), Value { run: state.run, address, operands: 1, tree: 0 }))
    }

    fn count_segment(&mut self, id: usize) {
        let node = &self.team.nodes[id];
        let (state, done) = (&mut self.ranks[node.rank], &mut self.nodes[id].done);
        if state.run == 0 && *done == 0 {
            self.order.push(id);
        }
        *done += 1;
        if *done == node.segments {
            state.unfinished -= 1;
            if state.unfinished == 0 && state.phase == Phase::Started {
                self.allow(Event::Call(node.rank));
            }
        }
    }
}
