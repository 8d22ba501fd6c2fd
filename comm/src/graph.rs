//! Distributed graph topologies, in which a rank knows only its own edges.
//!
//! Edges are directed, and may repeat or be loops. Invariant: a rank's n-th edge to another is that
//! rank's n-th edge from it, and n is the edge's tag.

use crate::Neighbours;
use farside_collectives::Team;
use farside_collectives::schedule::Peer;
use farside_datatype::{Element, Op};
use farside_transport::{Rank, Result, error};
use std::collections::BTreeMap;

/// The other end of one of a rank's edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neighbour {
    /// Its rank.
    pub rank: Rank,
    /// The edge's weight. farside stores it, but does not use it.
    pub weight: u32,
}

/// An edge between any two ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The rank that sends.
    pub source: Rank,
    /// The rank that receives.
    pub target: Rank,
    /// Its weight. farside stores it, but does not use it.
    pub weight: u32,
}

/// One rank's edges.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Graph {
    /// The edges that come in.
    pub sources: Vec<Neighbour>,
    /// The edges that go out.
    pub targets: Vec<Neighbour>,
    /// Whether the weights mean anything.
    pub weighted: bool,
}

/// How many edges of a graph are in memory at once while they stream past.
const EDGES_AT_ONCE: usize = 1 << 16;

impl Graph {
    /// The edges from `sources` and to `targets`, with no weights.
    pub fn unweighted(sources: &[Rank], targets: &[Rank]) -> Self {
        let [sources, targets] = [sources, targets]
            .map(|ranks| ranks.iter().map(|&rank| Neighbour { rank, weight: 1 }).collect());
        Self { sources, targets, weighted: false }
    }

    /// Its sources and targets, with their tags.
    pub fn neighbours(&self) -> Neighbours {
        let tagged = |list: &[Neighbour]| {
            let mut seen = BTreeMap::new();
            let mut tag = |rank| *seen.entry(rank).and_modify(|tag| *tag += 1).or_insert(0);
            list.iter().map(|&Neighbour { rank, .. }| Some(Peer { rank, tag: tag(rank) })).collect()
        };
        Neighbours { sources: tagged(&self.sources), targets: tagged(&self.targets) }
    }

    /// Checks that its neighbours exist.
    pub(crate) fn check(&self, team: &Team) -> Result<()> {
        let lists = [&self.sources, &self.targets];
        check_ranks(lists.into_iter().flatten().map(|neighbour| neighbour.rank), team.size())
    }

    /// Checks that `rank` lists each edge to itself as both a source and a target, which an
    /// exchange needs. This is not checked when a graph is made, because MPI programs make such
    /// graphs and never exchange on them.
    pub(crate) fn check_loops(&self, rank: Rank) -> Result<()> {
        let lists = [&self.sources, &self.targets];
        match lists.map(|list| list.iter().filter(|neighbour| neighbour.rank == rank).count()) {
            [sources, targets] if sources != targets => Err(error!(
                Argument,
                "rank {rank} is {sources} of its own sources and {targets} of its own targets: \
                 name each loop in both lists"
            )),
            _ => Ok(()),
        }
    }

    /// This rank's part of the edges that all ranks give, in the order of those ranks. Collective.
    ///
    /// All edges stream past every rank, which keeps only its own.
    pub(crate) fn gather(team: &Team, edges: &[Edge], weighted: bool) -> Result<Self> {
        let valid = check_ranks(edges.iter().flat_map(|e| [e.source, e.target]), team.size());
        let count = if valid.is_ok() { edges.len() as u64 } else { u64::MAX };
        let counts =
            Vec::from_iter(team.gather_values(count.to_le())?.into_iter().map(u64::from_le));
        valid?;
        if let Some(rank) = counts.iter().position(|&count| count == u64::MAX) {
            return Err(error!(
                Argument,
                "rank {rank} gave an edge with a rank that does not exist"
            ));
        }
        let sum = |counts: &[u64]| counts.iter().sum::<u64>() as usize;
        let (before, total) = (sum(&counts[..team.rank()]), sum(&counts));

        // Each rank writes its own edges into a list of zeros, and the lists are merged piece by piece.
        let mut graph = Self { weighted, ..Self::default() };
        for first in (0..total).step_by(EDGES_AT_ONCE) {
            let record = |index: usize| {
                let edge = index.checked_sub(before).and_then(|own| edges.get(own));
                edge.map_or([0; 3], |e| {
                    [e.source as u32, e.target as u32, e.weight].map(u32::to_le)
                })
            };
            let mut records = Vec::from_iter((first..total.min(first + EDGES_AT_ONCE)).map(record));
            team.allreduce(Element::U32, Op::BitOr, bytemuck::cast_slice_mut(&mut records))?;
            for [source, target, weight] in records.into_iter().map(|it| it.map(u32::from_le)) {
                if target as Rank == team.rank() {
                    graph.sources.push(Neighbour { rank: source as Rank, weight });
                }
                if source as Rank == team.rank() {
                    graph.targets.push(Neighbour { rank: target as Rank, weight });
                }
            }
        }
        Ok(graph)
    }
}

fn check_ranks(mut ranks: impl Iterator<Item = Rank>, size: usize) -> Result<()> {
    ranks.find(|&rank| rank >= size).map_or(Ok(()), |rank| {
        Err(error!(Argument, "an edge names rank {rank}, but there are only {size} ranks"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::topology::tests::senders;

    #[test]
    fn tags_pair_the_two_ends_of_every_edge() {
        let mut rng = fastrand::Rng::with_seed(1);
        for size in [1, 2, 3, 7].repeat(25) {
            let mut graphs = vec![Graph::default(); size];
            for weight in 0..rng.u32(..20) {
                let (source, target) = (rng.usize(..size), rng.usize(..size));
                graphs[source].targets.push(Neighbour { rank: target, weight });
                graphs[target].sources.push(Neighbour { rank: source, weight });
            }
            let neighbours: Vec<_> = graphs.iter().map(Graph::neighbours).collect();
            for (graph, senders) in graphs.iter().zip(senders(&neighbours)) {
                let sent =
                    senders.iter().flatten().map(|&(r, block)| graphs[r].targets[block].weight);
                assert!(sent.eq(graph.sources.iter().map(|source| source.weight)));
            }
        }
    }
}
