//! Collectives on intercommunicators.

use crate::case::{self, BYTES};
use crate::memory::{Memory, Value};
use crate::team::{Duty, Part, Team};
use farside_collectives::algorithms::{Across, Crossing, MEMORY_BUDGET, Root, Shape};
use farside_collectives::schedule::{SLOT_MAX, Schedule};
use farside_collectives::{Collective, Operands};

const OF: Operands = Operands { size: 12, commutes: false };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Broadcast,
    Reduce,
    Allreduce,
    ReduceScatterBlock,
    ReduceScatter,
}

use Kind::*;

#[derive(Clone, Copy, Debug)]
struct Case {
    kind: Kind,
    low_size: usize,
    size: usize,
    /// A rank of the team.
    root: usize,
    /// Elements in the vector.
    count: usize,
}

impl Case {
    fn part(self, rank: usize) -> Part {
        let Self { kind, low_size, size, root, count } = self;
        let (low, high, bytes) = (0..low_size, low_size..size, count * OF.size);
        let (own, other) = if rank < low_size { (low, high) } else { (high, low) };
        let start = |place: usize| match kind {
            ReduceScatter => count * (place - place % 2).pow(2) / own.len().pow(2),
            _ => count * place / own.len(),
        };
        let start = |place| if place == own.len() { count } else { start(place) };
        let counts = &Vec::from_iter((0..own.len()).map(|place| start(place + 1) - start(place)));
        let place = rank - own.start;
        let at = other.contains(&root).then(|| Root::There(root - other.start));
        let at = at.or((rank == root).then_some(Root::Here));
        let crossing = match (kind, at) {
            (Broadcast | Reduce, None) => Crossing::Exchange(&[]),
            (Broadcast, Some(root)) => Crossing::Broadcast { root, bytes },
            (Reduce, Some(root)) => Crossing::Reduce { root, count, of: OF },
            (Allreduce, _) => Crossing::Allreduce { count, of: OF },
            (ReduceScatterBlock, _) => Crossing::ReduceScatterBlock { count: counts[0], of: OF },
            (ReduceScatter, _) => Crossing::ReduceScatter { counts, of: OF },
        };
        let across = Across { low_size, crossing };
        let schedule = Collective::Across(&across).schedule(Shape::new(rank, size, size), false);
        let schedule = schedule.unwrap();
        let (len, first) = match kind {
            Broadcast if other.contains(&root) => (bytes, Value::of(root..root + 1, 0)),
            Broadcast | Reduce if kind == Broadcast || rank != root => (0, Value::of(0..0, 0)),
            Broadcast | Reduce | Allreduce => (bytes, Value::of(other, 0)),
            _ => (counts[place] * OF.size, Value::of(other, start(place) * OF.size)),
        };
        let input = Memory::filled(schedule.send_len, Value::of(rank..rank + 1, 0));
        let (inputs, expected) = ([input, Memory::default()], Memory::filled(len, first));
        Part { schedule, duty: Duty { inputs, expected } }
    }

    fn verify(self) {
        let Schedule { algorithm, segment, .. } = self.part(self.root).schedule;
        let parts = (0..self.size).map(|rank| self.part(rank)).map(|mut part| {
            if part.schedule.steps.is_empty() {
                (part.schedule.algorithm, part.schedule.segment) = (algorithm, segment);
            }
            part
        });
        let team = Team::new(parts, if self.kind == Broadcast { BYTES } else { OF });
        let verdict = team.and_then(|team| case::verify(&team, false, false, self.size as u64));
        verdict.unwrap_or_else(|fault| panic!("{self:?}: {fault}"));
    }
}

#[test]
fn each_group_gets_the_data_of_the_other() {
    let mut rng = fastrand::Rng::with_seed(2);
    let groups = (1..=5).flat_map(|low| (1..=5).map(move |high| (low, high)));
    for (low_size, high_size) in groups.chain([(1, 33), (17, 12)]) {
        for kind in [Broadcast, Reduce, Allreduce, ReduceScatterBlock, ReduceScatter] {
            for each in [0, 1, SLOT_MAX / OF.size + 1] {
                let (size, count) = (low_size + high_size, each * low_size * high_size);
                Case { kind, low_size, size, root: rng.usize(..size), count }.verify();
            }
        }
    }
}

#[test]
fn only_an_irregular_reduce_scatter_keeps_the_vector() {
    for kind in [Reduce, Allreduce, ReduceScatterBlock, ReduceScatter] {
        let case = Case { kind, low_size: 256, size: 768, root: 0, count: 1 << 40 };
        for rank in [0, 1, 2, 256, 257] {
            let keeps_it = kind == ReduceScatter && rank % 256 == 0;
            let bound = case.part(rank).schedule.memory_bound();
            assert_eq!(bound > MEMORY_BUDGET, keeps_it, "rank {rank} needs {bound} in {case:?}");
        }
    }
}
