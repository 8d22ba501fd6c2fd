//! A collective on a whole team, with the result that it must have.

use crate::causality::{check_no_races, check_synchronizes};
use crate::executor::{Adversary, Slots, Trial, execute};
use crate::memory::{Memory, Value};
use crate::team::{Duty, Part, RECV, SEND, Team};
use crate::{Verdict, ensure};
use farside_collectives::algorithms::{Overrides, Relayed, Shape, Side};
use farside_collectives::{Collective, Operands};

/// Teams of up to this many ranks meet every adversary, and have every rank checked for races.
const THOROUGH_MAX: usize = 5;

/// The operands of a collective that reduces nothing.
pub const BYTES: Operands = Operands { size: 1, commutes: false };

/// Which ranks are in place, where they may differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InPlace {
    None,
    All,
    Some,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// A name from `ALGORITHMS`, or `reduce_scatter_block`.
    pub collective: &'static str,
    pub overrides: Overrides,
    pub size: usize,
    pub node_size: usize,
    pub root: usize,
    /// Elements in the vector or in a block. In a v form, the most in any.
    pub count: usize,
    pub of: Operands,
    pub in_place: InPlace,
    /// In a v form, only about one block in this many has elements.
    pub sparsity: usize,
}

impl Case {
    /// On one node, with bytes for elements.
    pub fn new(collective: &'static str, size: usize, count: usize) -> Self {
        let (overrides, in_place) = (Overrides::default(), InPlace::None);
        Self {
            collective,
            overrides,
            size,
            node_size: size,
            root: 0,
            count,
            of: BYTES,
            in_place,
            sparsity: 1,
        }
    }

    pub fn by(self, algorithm: &str) -> Self {
        Self {
            overrides: Overrides::parse(&format!("{}:{algorithm}", self.collective)).unwrap(),
            ..self
        }
    }

    pub fn shape(&self, rank: usize) -> Shape {
        Shape { overrides: self.overrides, ..Shape::new(rank, self.size, self.node_size) }
    }

    pub fn is_listed(&self) -> bool {
        self.collective.ends_with('v') || self.collective == "reduce_scatter"
    }

    pub fn is_in_place(&self, rank: usize) -> bool {
        match self.in_place {
            InPlace::Some if !self.collective.starts_with("alltoall") => {
                (rank + self.size).is_multiple_of(2)
            }
            in_place => in_place != InPlace::None,
        }
    }

    /// Elements in the block between two ranks. Outside an alltoall, the second is 0.
    fn count_of(&self, from: usize, to: usize) -> usize {
        let (a, b) =
            if self.in_place == InPlace::None { (from, to) } else { (from.max(to), from.min(to)) };
        if !self.is_listed() {
            return self.count;
        }
        let lot = (a * 7919 + b * 104_729 + self.size).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let count = [self.count, self.count.min(1), self.count.div_ceil(3)][lot % 3];
        if (lot / 3).is_multiple_of(self.sparsity) { count } else { 0 }
    }

    /// Those of the blocks that a rank sends or receives, where it has one for each rank.
    fn counts(&self, rank: usize, sends: bool) -> Vec<usize> {
        let count = |other| match (self.collective, sends) {
            ("alltoallv", true) => self.count_of(rank, other),
            ("alltoallv", false) => self.count_of(other, rank),
            _ => self.count_of(other, 0),
        };
        let has_blocks = match self.collective {
            "gather" | "gatherv" | "scatter" | "scatterv" => rank == self.root,
            "allgather" | "reduce_scatter_block" => false,
            name => self.is_listed() || name == "alltoall",
        };
        (0..if has_blocks { self.size } else { 0 }).map(count).collect()
    }

    /// Whether no rank may finish before all have started.
    pub fn must_synchronize(&self) -> bool {
        let is_full = |rank| self.count > 0 && !self.counts(rank, true).contains(&0);
        match self.collective {
            "barrier" => true,
            "alltoallv" => (0..self.size).all(is_full),
            name => (name.starts_with("all") || name.starts_with("reduce_scatter")) && is_full(0),
        }
    }

    /// What `rank` receives in the exchange before a relayed alltoallv.
    fn expected_by_node(&self, rank: usize) -> Vec<usize> {
        let exchange = |rank| Relayed::exchange(self.shape(rank), &self.counts(rank, false));
        let told_by = |owner| {
            let (sides, told) = exchange(owner);
            let words = |side: &Side| side.send_len / size_of::<usize>();
            let at = sides.iter().position(|side| side.to == Some(rank)).unwrap();
            told[sides[..at].iter().map(words).sum()..][..words(&sides[at])].to_vec()
        };
        exchange(rank).0.iter().filter_map(|side| side.from).flat_map(told_by).collect()
    }

    /// Does something with the collective as `rank` calls it, or as its team relays it.
    pub fn with<T>(&self, rank: usize, work: impl FnOnce(Collective<'_>) -> T) -> T {
        let Self { root, count, of, .. } = *self;
        let (lens, own, bytes) = (&self.counts(rank, false)[..], self.count_of(rank, 0), count);
        let send_lens =
            if self.collective == "alltoallv" { self.counts(rank, true) } else { Vec::new() };
        if self.collective == "alltoallv" && Relayed::suits(self.shape(rank)) {
            let (send_lens, expected) = (&send_lens[..], &self.expected_by_node(rank)[..]);
            return work(Collective::Relayed(&Relayed { send_lens, recv_lens: lens, expected }));
        }
        work(match self.collective {
            "barrier" => Collective::Barrier,
            "broadcast" => Collective::Broadcast { root, bytes },
            "gather" => Collective::Gather { root, bytes },
            "gatherv" => Collective::Gatherv { root, own, lens },
            "scatter" => Collective::Scatter { root, bytes },
            "scatterv" => Collective::Scatterv { root, own, lens },
            "allgather" => Collective::Allgather { bytes },
            "allgatherv" => Collective::Allgatherv { lens },
            "alltoall" => Collective::Alltoall { bytes },
            "alltoallv" => Collective::Alltoallv { send_lens: &send_lens, recv_lens: lens },
            "reduce" => Collective::Reduce { root, count, of },
            "allreduce" => Collective::Allreduce { count, of },
            "reduce_scatter_block" => Collective::ReduceScatterBlock { count, of },
            "reduce_scatter" => Collective::ReduceScatter { counts: lens, of },
            "scan" => Collective::Scan { count, of },
            "exscan" => Collective::Exscan { count, of },
            other => panic!("there is no {other}"),
        })
    }

    pub fn parts(self) -> impl Iterator<Item = Part> {
        let mut starts = vec![0];
        (0..self.size)
            .for_each(|rank| starts.push(starts[rank] + self.count_of(rank, 0) * self.of.size));
        let gathers = self.collective.contains("gather");
        let block = |rank| (starts[rank + 1] - starts[rank], Value::of(0..1, starts[rank]));
        let gathered = Memory::of_blocks((0..if gathers { self.size } else { 0 }).map(block));
        let words = self.with(0, |collective| collective.to_string());
        (0..self.size).map(move |rank| {
            let (shape, in_place) = (self.shape(rank), self.is_in_place(rank));
            let schedule = self.with(rank, |collective| {
                let schedule = collective.schedule(shape, in_place).unwrap();
                assert_eq!(
                    collective.buffer_lens(shape, in_place),
                    [schedule.send_len, schedule.recv_len]
                );
                assert!(
                    self.size > 100 || collective.to_string() == words,
                    "{collective} is not {words}"
                );
                schedule
            });
            Part { schedule, duty: self.duty(rank, &starts, &gathered) }
        })
    }

    /// `starts` are those of the ranks' blocks, and `gathered` has all of them.
    fn duty(&self, rank: usize, starts: &[usize], gathered: &Memory) -> Duty {
        let Self { size, root, .. } = *self;
        let (vector, all, start) = (self.count * self.of.size, starts[size], starts[rank]);
        let (own, is_root, in_place) =
            (starts[rank + 1] - start, rank == root, self.is_in_place(rank));
        let mine = |len| Memory::filled(len, Value::of(rank..rank + 1, 0));
        // Blocks are named by their final place, so that all of them make one piece.
        let block = Memory::filled(own, Value::of(0..1, start));
        let total = |ranks| Memory::filled(vector, Value::of(ranks, 0));
        let only_if = |holds: bool, len| if holds { len } else { 0 };
        // The input, where it lies if it is in the receive buffer, and the result.
        let (input, at, expected) = match self.collective {
            "barrier" => Default::default(),
            "broadcast" if is_root => (mine(vector), None, Memory::default()),
            "broadcast" => (Memory::default(), None, total(root..root + 1)),
            "gather" | "gatherv" if !is_root => (block, None, Memory::default()),
            "reduce" if !is_root => (mine(vector), None, Memory::default()),
            "gather" | "gatherv" | "allgather" | "allgatherv" => {
                (block, Some(start), gathered.clone())
            }
            "scatter" | "scatterv" => {
                let len = only_if(!(is_root && in_place), own);
                (
                    mine(only_if(is_root, all)),
                    None,
                    Memory::filled(len, Value::of(root..root + 1, start)),
                )
            }
            "alltoall" | "alltoallv" => {
                let block = |from: usize, to: usize| {
                    (self.count_of(from, to), Value::of(from..from + 1, to << 32))
                };
                let input = Memory::of_blocks((0..size).map(|to| block(rank, to)));
                (input, Some(0), Memory::of_blocks((0..size).map(|from| block(from, rank))))
            }
            "reduce" | "allreduce" => (mine(vector), Some(0), total(0..size)),
            "scan" => (mine(vector), Some(0), total(0..rank + 1)),
            "exscan" if rank == 0 => (mine(vector), Some(0), mine(only_if(in_place, vector))),
            "exscan" => (mine(vector), Some(0), total(0..rank)),
            _ => {
                let mut result = mine(if in_place { all } else { own });
                result.write(0, &Memory::filled(own, Value::of(0..size, start)));
                (mine(all), Some(0), result)
            }
        };
        let mut duty = Duty { expected, ..Duty::default() };
        match at.filter(|_| in_place) {
            Some(offset) => duty.inputs[RECV].write(offset, &input),
            None => duty.inputs[SEND] = input,
        }
        duty
    }

    /// Runs `parts`, which are the case's own unless a test has damaged them.
    pub fn verify(&self, parts: impl IntoIterator<Item = Part>) -> Verdict<Team> {
        let team = Team::new(parts, self.of)?;
        let seed = (self.size + self.count + self.root) as u64;
        verify(&team, self.collective == "allreduce", self.must_synchronize(), seed)?;
        Ok(team)
    }
}

/// Runs a team, then checks what must hold in every order.
pub fn verify(team: &Team, has_equal_trees: bool, must_synchronize: bool, seed: u64) -> Verdict {
    let (size, mut rng) = (team.ranks.len(), fastrand::Rng::with_seed(seed));
    let any = rng.choice(Adversary::ALL).unwrap();
    let trials = match size {
        ..=THOROUGH_MAX => Adversary::ALL.map(|it| (it, Slots::Eager)).to_vec(),
        _ if team.nodes.len() < 200 => vec![(Adversary::Uneven, Slots::Eager)],
        _ => Vec::new(),
    };
    let mut order = Vec::new();
    for (adversary, slots) in trials.into_iter().chain([(any, Slots::Cautious)]) {
        let outcome = execute(team, Trial { adversary, slots, seed, absent: None })?;
        ensure!(outcome.stuck.is_empty(), "deadlock: rank {} never finishes", outcome.stuck[0]);
        ensure!(outcome.has_equal_trees || !has_equal_trees, "trees differ");
        order = outcome.order;
    }
    let sample = [0, rng.usize(..size), rng.usize(..size), size - 1];
    let mut ranks = (0..size).filter(|rank| size <= THOROUGH_MAX || sample.contains(rank));
    ranks.try_for_each(|rank| check_no_races(team, &order, rank))?;
    if team.synchronizing || must_synchronize {
        // Past 64 ranks, those around the sample stand for all.
        let mut firsts = sample.map(|rank| rank - rank % 64).to_vec();
        firsts.dedup();
        for first in firsts {
            check_synchronizes(team, &order, first..size.min(first + 64))?;
        }
    }
    Ok(())
}

/// An exchange in which `sides[rank]` are each rank's sides.
pub fn exchange(sides: &[Vec<Side>]) -> impl Iterator<Item = Part> {
    let sent = |sides: &[Side]| sides.iter().map(|side| side.send_len).sum::<usize>();
    sides.iter().enumerate().map(move |(rank, own)| {
        let (mut duty, mut offset) = (Duty::default(), 0);
        duty.inputs[SEND] = Memory::filled(sent(own), Value::of(rank..rank + 1, 0));
        for (index, side) in own.iter().enumerate() {
            if let Some(peer) = side.from {
                let is_alike = |it: &&Side| (it.from, it.recv_tag) == (side.from, side.recv_tag);
                let mut sources = (0..)
                    .zip(&sides[peer])
                    .filter(|(_, it)| (it.to, it.send_tag) == (Some(rank), side.recv_tag));
                let (source, _) =
                    sources.nth(own[..index].iter().filter(is_alike).count()).unwrap();
                let first = Value::of(peer..peer + 1, sent(&sides[peer][..source]));
                duty.expected.write(offset, &Memory::filled(side.recv_len, first));
            }
            offset += side.recv_len;
        }
        let schedule = Collective::Exchange(own).schedule(Shape::new(rank, sides.len(), 1), false);
        Part { schedule: schedule.unwrap(), duty }
    })
}
