//! What each collective must give, computed with no communication.

use farside::{Collective, Comm, Op, Rank, Reduction};
use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Broadcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Reduce,
    Allreduce,
    ReduceScatterBlock,
    ReduceScatter,
    Scan,
    Exscan,
    /// This and the next are on a ring, with the rank below and then the one above.
    NeighbourAlltoall,
    NeighbourAllgather,
}

use Kind::*;

impl Kind {
    #[rustfmt::skip]
    pub const ALL: [Self; 17] = [
        Broadcast, Gather, Gatherv, Scatter, Scatterv, Allgather, Allgatherv, Alltoall, Alltoallv,
        Reduce, Allreduce, ReduceScatterBlock, ReduceScatter, Scan, Exscan,
        NeighbourAlltoall, NeighbourAllgather,
    ];

    pub fn reduces(self) -> bool {
        matches!(self, Reduce | Allreduce | ReduceScatterBlock | ReduceScatter | Scan | Exscan)
    }

    pub fn is_of_neighbours(self) -> bool {
        matches!(self, NeighbourAlltoall | NeighbourAllgather)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Builtin,
    Commutative,
    Ordered,
}

/// Composes the maps x → ax + b that two words stand for, which does not commute.
pub fn compose(left: u64, right: u64) -> u64 {
    let [[a, b], [c, d]] = [left, right].map(|word| [(word >> 32) as u32 | 1, word as u32]);
    u64::from(a.wrapping_mul(c)) << 32 | u64::from(a.wrapping_mul(d).wrapping_add(b))
}

/// One collective, as all ranks know it.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Model {
    pub kind: Kind,
    pub size: usize,
    /// Elements in a block, or the most if blocks differ.
    pub len: usize,
    pub root: Rank,
    pub operation: Operation,
    /// Whether some blocks of the irregular forms are empty.
    pub has_zeros: bool,
    pub salt: usize,
}

impl Model {
    fn hash(&self, more: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self, more).hash(&mut hasher);
        hasher.finish()
    }

    /// The length of the irregular block between two ranks, the same both ways.
    fn between(&self, one: Rank, other: Rank) -> usize {
        match self.hash((one.min(other), one.max(other))) % 4 {
            0 if self.has_zeros => 0,
            1 => self.len.div_ceil(3),
            _ => self.len,
        }
    }

    /// The lengths of the blocks that `rank` has for or from each rank.
    fn lens(&self, rank: Rank) -> Vec<usize> {
        let of = |other| match self.kind {
            Gatherv | Scatterv | Allgatherv | ReduceScatter => self.between(other, other),
            Alltoallv => self.between(rank, other),
            _ => self.len,
        };
        (0..self.size).map(of).collect()
    }

    /// Where the block for or from `other` lies in a buffer of `rank`.
    pub fn block(&self, rank: Rank, other: Rank) -> std::ops::Range<usize> {
        let lens = self.lens(rank);
        let start = lens[..other].iter().sum();
        start..start + lens[other]
    }

    pub fn describe(&self, comm: &Comm) -> Collective<u64> {
        let (Self { len, root, .. }, rank) = (*self, comm.rank());
        let lens = &self.lens(rank)[..];
        let at_root = if rank == root { lens } else { &[] };
        let op = match self.operation {
            Operation::Builtin => Op::Sum.into(),
            Operation::Commutative => Reduction::commutative(u64::wrapping_add),
            Operation::Ordered => Reduction::ordered(compose),
        };
        match self.kind {
            Broadcast => Collective::broadcast(len, root),
            Gather => Collective::gather(len, root),
            Gatherv => Collective::gatherv(lens[rank], at_root, root),
            Scatter => Collective::scatter(len, root),
            Scatterv => Collective::scatterv(at_root, lens[rank], root),
            Allgather => Collective::allgather(len),
            Allgatherv => Collective::allgatherv(lens),
            Alltoall => Collective::alltoall(len),
            Alltoallv => Collective::alltoallv(lens, lens),
            Reduce => Collective::reduce(len, op, root),
            Allreduce => Collective::allreduce(len, op),
            ReduceScatterBlock => Collective::reduce_scatter_block(len, op),
            ReduceScatter => Collective::reduce_scatter(lens, op),
            Scan => Collective::scan(len, op),
            Exscan => Collective::exscan(len, op),
            NeighbourAlltoall => {
                Collective::neighbour_alltoall(comm, &[len; 2], &[len; 2]).unwrap()
            }
            NeighbourAllgather => Collective::neighbour_allgather(comm, len, &[len; 2]).unwrap(),
        }
    }

    /// The send buffer of `rank` in some run.
    pub fn input(&self, rank: Rank, run: usize) -> Vec<u64> {
        let len = match self.kind {
            Broadcast | Scatter | Scatterv if rank != self.root => 0,
            Scatter | Scatterv | Alltoall | Alltoallv | ReduceScatterBlock | ReduceScatter => {
                self.lens(rank).iter().sum()
            }
            NeighbourAlltoall => 2 * self.len,
            _ => self.lens(rank)[rank],
        };
        let (first, step) = (self.hash((rank, run)), self.hash((run, rank, 0)) | 1);
        (0..len as u64).map(|index| first.wrapping_add(index.wrapping_mul(step))).collect()
    }

    /// The receive buffer of `rank` afterwards, unless that must stay as it was.
    pub fn output(&self, rank: Rank, run: usize) -> Option<Vec<u64>> {
        let input = |rank| self.input(rank, run);
        let combine =
            if self.operation == Operation::Ordered { compose } else { u64::wrapping_add };
        let total = |ranks: usize| {
            (0..ranks).map(input).reduce(|left, right| {
                left.into_iter().zip(right).map(|(l, r)| combine(l, r)).collect()
            })
        };
        let (all, own) = (0..self.size, self.block(self.root, rank));
        let [below, above] = [self.size - 1, 1].map(|distance| (rank + distance) % self.size);
        Some(match self.kind {
            Broadcast if rank == self.root => Vec::new(),
            Gather | Gatherv | Reduce if rank != self.root => Vec::new(),
            Broadcast => input(self.root),
            Gather | Gatherv | Allgather | Allgatherv => all.flat_map(input).collect(),
            Scatter | Scatterv => input(self.root)[own].into(),
            Alltoall | Alltoallv => {
                all.flat_map(|from| input(from)[self.block(from, rank)].to_vec()).collect()
            }
            Reduce | Allreduce => total(self.size)?,
            ReduceScatterBlock | ReduceScatter => total(self.size)?[own].into(),
            Scan => total(rank + 1)?,
            Exscan => total(rank)?,
            NeighbourAlltoall => [&input(below)[self.len..], &input(above)[..self.len]].concat(),
            NeighbourAllgather => [input(below), input(above)].concat(),
        })
    }
}
