//! A rank's place in its team, and in the rows of it that algorithms work along.

use super::Overrides;
use crate::Group;
use farside_transport::{Transport, usual_connections};
use std::ops::Range;

/// A rank's place in its team. All ranks have the same, but for `rank`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// This rank.
    pub rank: usize,
    /// How many ranks there are.
    pub size: usize,
    /// Whether all of them share a node.
    pub one_node: bool,
    /// If not, how many consecutive ranks are taken to share each; the last node may have fewer.
    /// Only speed depends on its being right.
    pub node_size: usize,
    /// Whether they are on one node, whose ranks take turns on its cores. No result depends on it.
    pub shares_cores: bool,
    /// How many ranks of other nodes a rank is taken to stay connected to.
    pub connections: usize,
    /// The algorithms that the user has asked for.
    pub overrides: Overrides,
}

impl Shape {
    /// One of `size` ranks that are placed `node_size` to a node.
    pub fn new(rank: usize, size: usize, node_size: usize) -> Self {
        let (one_node, node_size) = (node_size >= size, node_size.clamp(1, size.max(1)));
        Self {
            rank,
            size,
            one_node,
            node_size,
            shares_cores: false,
            connections: usual_connections(node_size),
            overrides: Overrides::default(),
        }
    }

    /// This rank's place in `group`, if it has one.
    pub(crate) fn of(transport: &Transport, group: &Group) -> Option<Self> {
        let (rank, size) = (group.rank_of(transport.rank())?, group.size());
        // Nodes do not overlap, so all members come to the same answer.
        let one_node = transport.node_ranks().filter(|&near| group.contains(near)).count() == size;
        let node_size = if one_node { size } else { ranks_to_a_node(group, transport.node_size()) };
        let shares_cores = one_node && transport.shares_cores();
        Some(Self {
            shares_cores,
            connections: transport.connections(),
            overrides: transport.overrides(),
            ..Self::new(rank, size, node_size)
        })
    }

    /// All ranks.
    pub(super) fn all(self) -> Row {
        Row { first: 0, step: 1, size: self.size, at: self.rank }
    }

    /// The ranks of this one's node.
    pub(super) fn node(self) -> Row {
        let ranks = self.on_node(self.rank / self.node_size);
        Row { first: ranks.start, step: 1, size: ranks.len(), at: self.rank - ranks.start }
    }

    /// The ranks that have the same place on their nodes as this one.
    pub(super) fn rail(self) -> Row {
        let (first, step) = (self.rank % self.node_size, self.node_size);
        Row { first, step, size: (self.size - first).div_ceil(step), at: self.rank / step }
    }

    /// The ranks of the node with that number.
    pub(super) fn on_node(self, node: usize) -> Range<usize> {
        self.on_nodes(node..node + 1)
    }

    /// The ranks of the nodes with those numbers.
    pub(super) fn on_nodes(self, nodes: Range<usize>) -> Range<usize> {
        nodes.start * self.node_size..self.size.min(nodes.end * self.node_size)
    }
}

/// How many of a group's ranks share each node, if the job has `job_ranks` to a node and the group's
/// first two nodes show a pattern. Otherwise 1.
fn ranks_to_a_node(group: &Group, job_ranks: usize) -> usize {
    let run_from = |first| {
        let node = |rank| group.job_rank(rank).ok().map(|job_rank| job_rank / job_ranks);
        (first..group.size()).take_while(|&rank| node(rank) == node(first)).count()
    };
    let first = run_from(0);
    let second = run_from(first);
    if second > 0 && second == first.min(group.size() - first) { first } else { 1 }
}

/// Evenly spaced ranks in rising order, this one among them. A *position* counts along the row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub first: usize,
    pub step: usize,
    pub size: usize,
    /// This rank's position.
    pub at: usize,
}

impl Row {
    pub fn rank(self, position: usize) -> usize {
        self.first + position * self.step
    }

    /// The position `distance` places up the row, taken as a ring. The distance is at most `size`.
    pub fn above(self, distance: usize) -> usize {
        (self.at + distance) % self.size
    }

    /// The position `distance` places down that ring.
    pub fn below(self, distance: usize) -> usize {
        self.above(self.size - distance)
    }

    /// The other positions, up the ring. So no two ranks begin with the same one.
    pub fn others(self) -> impl DoubleEndedIterator<Item = usize> {
        (1..self.size).map(move |distance| self.above(distance))
    }

    /// The other positions, in an order in which each is next to those before it or to this one.
    pub fn outwards(self) -> impl Iterator<Item = usize> {
        (0..self.at).rev().chain(self.at + 1..self.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_inherit_a_regular_placement() {
        let of = |first, step, size| ranks_to_a_node(&Group::even(first, step, size), 8);
        assert_eq!([of(0, 1, 1 << 20), of(8, 1, 11), of(1, 2, 30), of(63, -1, 64)], [8, 8, 4, 8]);
        assert_eq!([of(3, 1, 64), of(0, 8, 64), of(0, 1, 8)], [1, 1, 1]);
    }
}
