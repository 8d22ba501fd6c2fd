//! A collective on a whole team, with the result that it must have.

use crate::Verdict;
use crate::causality::{check_no_races, check_synchronizes};
use crate::executor::{Adversary, execute};
use crate::memory::{Memory, Value};
use crate::team::Team;
use farside_collectives::algorithms::{Shape, Side, exchange};
use farside_collectives::schedule::Schedule;

pub type Broadcast = fn(Shape, usize, usize) -> Schedule;
pub type Allgather = fn(Shape, usize) -> Schedule;
pub type Allreduce = fn(Shape, usize, usize) -> Schedule;

/// A team's size, and whether it is on one node.
pub type Ranks = (usize, bool);

#[derive(Clone)]
pub struct Case {
    pub schedules: Vec<Schedule>,
    /// Each rank's receive buffer after a run.
    expected: Vec<Memory>,
    element_size: usize,
}

/// `len` bytes of the inputs from `address` on, reduced over `operands` ranks.
fn inputs(address: usize, len: usize, operands: usize) -> Memory {
    Memory::filled(len, Value { run: 0, address, operands, tree: 0 })
}

impl Case {
    fn new((size, one_node): Ranks, each: impl Fn(Shape) -> (Schedule, Memory)) -> Self {
        let (schedules, expected) =
            (0..size).map(|rank| each(Shape { rank, size, one_node })).unzip();
        Self { schedules, expected, element_size: 1 }
    }

    pub fn barrier(algorithm: fn(Shape) -> Schedule, ranks: Ranks) -> Self {
        Self::new(ranks, |shape| (algorithm(shape), Memory::default()))
    }

    pub fn broadcast(algorithm: Broadcast, ranks: Ranks, root: usize, bytes: usize) -> Self {
        Self::new(ranks, |shape| {
            let schedule = algorithm(shape, root, bytes);
            let received = if shape.rank == root { 0 } else { bytes };
            assert_eq!((schedule.send_len, schedule.recv_len), (bytes - received, received));
            (schedule, inputs(root * bytes, received, 1))
        })
    }

    pub fn allgather(algorithm: Allgather, ranks: Ranks, each: usize) -> Self {
        Self::new(ranks, |shape| (algorithm(shape, each), inputs(0, each * shape.size, 1)))
    }

    pub fn allreduce(
        algorithm: Allreduce,
        ranks: Ranks,
        count: usize,
        element_size: usize,
    ) -> Self {
        let case = Self::new(ranks, |shape| {
            (algorithm(shape, count, element_size), inputs(0, count * element_size, shape.size))
        });
        Self { element_size, ..case }
    }

    /// An exchange in which `sides[rank]` are each rank's sides.
    pub fn exchange(sides: &[Vec<Side>]) -> Self {
        let sent = |sides: &[Side]| sides.iter().map(|side| side.send_len).sum::<usize>();
        let stride = sides.iter().map(|sides| sent(sides)).max().unwrap_or(0);
        Self::new((sides.len(), true), |shape| {
            let own = &sides[shape.rank];
            let (mut expected, mut offset) = (Memory::default(), 0);
            for (index, side) in own.iter().enumerate() {
                if let Some(peer) = side.from {
                    let is_alike =
                        |it: &&Side| (it.from, it.recv_tag) == (side.from, side.recv_tag);
                    let mut sources = (0..).zip(&sides[peer]).filter(|(_, it)| {
                        (it.to, it.send_tag) == (Some(shape.rank), side.recv_tag)
                    });
                    let (source, _) =
                        sources.nth(own[..index].iter().filter(is_alike).count()).unwrap();
                    let address = peer * stride + sent(&sides[peer][..source]);
                    expected.write(offset, &inputs(address, side.recv_len, 1));
                }
                offset += side.recv_len;
            }
            (exchange(shape, own), expected)
        })
    }

    /// Runs the case under each of `adversaries`, then checks what must hold in every order.
    pub fn verify(&self, adversaries: &[Adversary], seed: u64) -> Verdict {
        let team = Team::new(&self.schedules, self.element_size)?;
        let mut order = Vec::new();
        for &adversary in adversaries {
            order = execute(&team, &self.expected, adversary, seed)?;
        }
        check_no_races(&team)?;
        if team.synchronizing { check_synchronizes(&team, &order) } else { Ok(()) }
    }
}
