//! Runs a team's schedules on symbolic bytes, by the real executor's rules, in an adversarial order.
//!
//! - A rank's run is `start_recv`, `start`, then its steps. The next begins when all have finished.
//! - A segment may run once its waits are met and its rank has started. A long receive that waits
//!   for nothing needs only `start_recv`.
//! - A segment of a long edge moves when both ends may run.
//! - A short edge moves as its [`Slots`] say.
//! - A stream has room for a window of segments, and no more.
//!
//! All buffers are undefined at `start_recv`, and get their input at `start`. No step touches the
//! receive buffer between the end of the receive phase and that of the run, so it is checked at the
//! latter. Fusing a fold with a send is one of the orders that these rules allow.

use crate::memory::{Memory, Value};
use crate::team::{Kind, RECV, Team};
use crate::{Verdict, ensure};
use std::collections::BinaryHeap;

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

/// The two extremes of what an executor may do with a short send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slots {
    /// It waits for the receiver to start, which is the worst for deadlock. There is one run.
    Cautious,
    /// It has two slots, and waits for a free one only if it has credits, which is the worst for
    /// overwriting. There are three runs, so that it comes back to the first.
    Eager,
}

/// One way to run a team.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub adversary: Adversary,
    pub slots: Slots,
    pub seed: u64,
    /// A rank that never calls.
    pub absent: Option<usize>,
}

pub struct Outcome {
    /// The node of each segment of the first run, in the order in which they ran.
    pub order: Vec<u32>,
    /// The ranks that never finished.
    pub stuck: Vec<usize>,
    /// Whether all receive buffers had the same expression trees.
    pub has_equal_trees: bool,
    /// The first receive buffer that was complete.
    pub result: Option<Memory>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// A rank makes its next call.
    Call(u32),
    /// A node runs its next segment. The receiving node stands for both ends of a long edge.
    Segment(u32),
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
    run: u8,
    phase: Phase,
    unfinished: usize,
    buffers: Vec<Memory>,
}

#[derive(Clone, Copy, Default)]
struct NodeState {
    /// Segments finished in this run.
    done: u16,
    queued: bool,
}

struct Executor<'a> {
    team: &'a Team,
    trial: Trial,
    runs: u8,
    rng: fastrand::Rng,
    precedence: Vec<usize>,
    possible: BinaryHeap<(u64, Event)>,
    ranks: Vec<RankState>,
    nodes: Vec<NodeState>,
    /// What has been sent to each node and not yet read, in even and in odd runs.
    slots: [Vec<Option<Box<Memory>>>; 2],
    outcome: Outcome,
}

/// Checks that every run leaves each rank with what is expected, whatever its trees.
pub fn execute(team: &Team, trial: Trial) -> Verdict<Outcome> {
    let (size, runs) = (team.ranks.len(), if trial.slots == Slots::Eager { 3 } else { 1 });
    let mut executor = Executor {
        team,
        trial,
        runs,
        rng: fastrand::Rng::with_seed(trial.seed),
        precedence: (0..size).collect(),
        possible: BinaryHeap::new(),
        ranks: vec![RankState::default(); size],
        nodes: vec![NodeState::default(); team.nodes.len()],
        slots: [0, 1].map(|run| vec![None; if run < runs { team.nodes.len() } else { 0 }]),
        outcome: Outcome {
            order: Vec::new(),
            stuck: Vec::new(),
            has_equal_trees: true,
            result: None,
        },
    };
    executor.rng.shuffle(&mut executor.precedence);
    executor.run().map_err(|fault| format!("{fault} ({trial:?})"))?;
    let stuck = (0..size).filter(|&rank| executor.ranks[rank].run < runs).collect();
    Ok(Outcome { stuck, ..executor.outcome })
}

impl Executor<'_> {
    fn run(&mut self) -> Verdict {
        let absent = self.trial.absent;
        let present = (0..self.ranks.len()).filter(|&rank| Some(rank) != absent);
        present.for_each(|rank| self.allow(Event::Call(rank as u32)));
        while let Some((_, event)) = self.possible.pop() {
            match event {
                Event::Call(rank) => {
                    self.call(rank as usize).map_err(|fault| format!("rank {rank}: {fault}"))?
                }
                Event::Segment(id) => self
                    .segment(id as usize)
                    .map_err(|fault| format!("{}: {fault}", self.team.name(id as usize)))?,
            }
        }
        Ok(())
    }

    /// Adds `event` to those that can happen, with the adversary's priority.
    fn allow(&mut self, event: Event) {
        let (rank, index) = match event {
            Event::Call(rank) => (rank as usize, 0),
            Event::Segment(id) => {
                let rank = self.team.nodes[id as usize].rank();
                (rank, id as usize - self.team.ranks[rank].nodes.start)
            }
        };
        let is_start =
            matches!(event, Event::Call(_)) && self.ranks[rank].phase == Phase::Receiving;
        let priority = match self.trial.adversary {
            Adversary::Random => 0,
            Adversary::Uneven => self.precedence[rank],
            Adversary::LateStart => usize::from(!is_start),
            Adversary::Backwards => index,
        };
        self.possible.push(((priority as u64) << 32 | u64::from(self.rng.u32(..)), event));
    }

    /// `start_recv`, `start` or the return of `wait`, whichever is next.
    fn call(&mut self, rank: usize) -> Verdict {
        let (team, state) = (self.team, &mut self.ranks[rank]);
        let (member, run) = (&team.ranks[rank], state.run);
        match state.phase {
            Phase::Idle => {
                (state.phase, state.unfinished) = (Phase::Receiving, member.nodes.len());
                state.buffers.resize(member.buffers, Memory::default());
                self.nodes[member.nodes.clone()].iter_mut().for_each(|node| node.done = 0);
            }
            Phase::Receiving => {
                state.phase = Phase::Started;
                for (buffer, input) in state.buffers.iter_mut().zip(&member.duty.inputs) {
                    buffer.write(0, &input.map(|value| Value { run, ..value }));
                }
            }
            Phase::Started => {
                let result = std::mem::take(&mut state.buffers).swap_remove(RECV);
                (state.phase, state.run) = (Phase::Idle, run + 1);
                self.check_result(rank, run, result)?;
            }
        }
        let RankState { run, phase, unfinished, .. } = self.ranks[rank];
        if run < self.runs && (phase != Phase::Started || unfinished == 0) {
            self.allow(Event::Call(rank as u32));
        }
        if phase != Phase::Idle {
            for id in member.nodes.clone() {
                self.wake(id);
                team.nodes[id].partner().into_iter().for_each(|partner| self.wake(partner));
            }
        }
        Ok(())
    }

    fn check_result(&mut self, rank: usize, run: u8, result: Memory) -> Verdict {
        let (duty, size) = (&self.team.ranks[rank].duty, self.ranks.len() as u32);
        let expected = duty.expected.map(|value| Value { run, ..value });
        // A reduction that has gone all the way round may have begun anywhere.
        let first = |value: Value| if value.operands == size { 0 } else { value.rank };
        let found = result.map(|value| Value { tree: 0, rank: first(value), ..value });
        ensure!(found == expected, "wrong result: {found:?}, not {expected:?}");
        let trees = result.map(|value| Value { run: 0, ..value });
        self.outcome.has_equal_trees &=
            *self.outcome.result.get_or_insert_with(|| trees.clone()) == trees;
        Ok(())
    }

    /// Whether the next segment of node `id` waits for nothing more on its own rank.
    fn is_ready(&self, id: usize) -> bool {
        let (team, k) = (self.team, self.nodes[id].done.into());
        let phase = self.ranks[team.nodes[id].rank()].phase;
        k < team.segments(id)
            && (phase == Phase::Started || (phase == Phase::Receiving && team.fills_early(id)))
            && team.needs(id, k).all(|(other, count)| usize::from(self.nodes[other].done) >= count)
    }

    /// Allows the next segment of node `id`, if it can run.
    fn wake(&mut self, id: usize) {
        if !self.is_ready(id) {
            return;
        }
        let node = &self.team.nodes[id];
        let (run, is_send) = (self.ranks[node.rank()].run, node.kind == Kind::Send);
        let slots = &self.slots[usize::from(run % 2)];
        let peer = |partner: usize| &self.ranks[self.team.nodes[partner].rank()];
        let (actor, can_run) = match node.partner() {
            None => (id, true),
            Some(partner) if node.is_rendezvous() => (
                if is_send { partner } else { id },
                peer(partner).run == run && self.is_ready(partner),
            ),
            Some(receiver) if is_send => match self.trial.slots {
                Slots::Cautious => (id, peer(receiver).phase == Phase::Started),
                Slots::Eager => (id, !node.has_credits || slots[receiver].is_none()),
            },
            Some(_) => (id, slots[id].is_some()),
        };
        if can_run && !std::mem::replace(&mut self.nodes[actor].queued, true) {
            self.allow(Event::Segment(actor as u32));
        }
    }

    fn segment(&mut self, id: usize) -> Verdict {
        let (team, node) = (self.team, &self.team.nodes[id]);
        let (parity, k) =
            (usize::from(self.ranks[node.rank()].run % 2), self.nodes[id].done.into());
        let sender = node.partner().filter(|_| node.is_rendezvous());
        let incoming = match sender {
            Some(sender) => Some(self.read(sender, 0, k)?),
            None => self.slots[parity][id].take().map(|data| *data),
        };
        let ring = team.operands.commutes.then_some(team.ranks.len() as u32);
        let data = match (node.kind, incoming) {
            (Kind::Fold { theirs_first }, Some(theirs)) => {
                let own = self.read(id, 0, k)?;
                let (left, right) = if theirs_first { (theirs, own) } else { (own, theirs) };
                Memory::fold(&left, &right, ring)?
            }
            (Kind::Combine, _) => Memory::fold(&self.read(id, 0, k)?, &self.read(id, 1, k)?, ring)?,
            (_, Some(theirs)) => theirs,
            (_, None) => self.read(id, 0, k)?,
        };
        if let Some(into) = node.target {
            let buffer = &mut self.ranks[node.rank()].buffers[usize::from(into.buffer)];
            buffer.write(team.bytes(id, into, k).start, &data);
        } else if let Some(receiver) = node.partner() {
            let unread = self.slots[parity][receiver].replace(Box::new(data));
            ensure!(unread.is_none(), "an unread slot is overwritten");
        }

        self.nodes[id].queued = false;
        let ends = || sender.into_iter().chain([id]);
        ends().for_each(|end| self.count_segment(end));
        ends().flat_map(|end| team.followers(end)).for_each(|follower| self.wake(follower));
        self.wake(node.partner().unwrap_or(id));
        Ok(())
    }

    /// Segment `k` of one of the things that a node reads on its own rank.
    fn read(&self, id: usize, source: usize, k: usize) -> Verdict<Memory> {
        let node = &self.team.nodes[id];
        let spot = node.sources[source].expect("it has that source");
        self.ranks[node.rank()].buffers[usize::from(spot.buffer)].read(self.team.bytes(id, spot, k))
    }

    fn count_segment(&mut self, id: usize) {
        let rank = self.team.nodes[id].rank();
        let (state, done) = (&mut self.ranks[rank], &mut self.nodes[id].done);
        if state.run == 0 {
            self.outcome.order.push(id as u32);
        }
        *done += 1;
        if usize::from(*done) == self.team.segments(id) {
            state.unfinished -= 1;
            if state.unfinished == 0 && state.phase == Phase::Started {
                self.allow(Event::Call(rank as u32));
            }
        }
    }
}
