//! Graph topologies in which every rank knows every edge.

use crate::Graph;
use farside_transport::{Rank, Result, error};

/// Each rank's neighbours, which are both its sources and its targets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Adjacency {
    ends: Vec<usize>,
    edges: Vec<Rank>,
}

impl Adjacency {
    /// `edges` holds the ranks' lists of neighbours back to back, and `ends` gives the index at
    /// which each rank's list ends.
    pub fn new(ends: Vec<usize>, edges: Vec<Rank>) -> Result<Self> {
        let size = ends.len();
        if !ends.is_sorted() || ends.last().unwrap_or(&0) != &edges.len() {
            return Err(error!(Argument, "a graph's index must hold running totals of its edges"));
        }
        match edges.iter().find(|&&rank| rank >= size) {
            Some(rank) => Err(error!(Argument, "an edge names rank {rank} in a graph of {size}")),
            None => Ok(Self { ends, edges }),
        }
    }

    /// How many ranks it has.
    pub fn size(&self) -> usize {
        self.ends.len()
    }

    /// Where each rank's list ends in [`edges`](Self::edges).
    pub fn ends(&self) -> &[usize] {
        &self.ends
    }

    /// All ranks' lists of neighbours, back to back.
    pub fn edges(&self) -> &[Rank] {
        &self.edges
    }

    /// The neighbours of one of its ranks.
    pub fn of(&self, rank: Rank) -> &[Rank] {
        &self.edges[rank.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[rank]]
    }

    pub(crate) fn graph(&self, rank: Rank) -> Graph {
        Graph::unweighted(self.of(rank), self.of(rank))
    }
}
