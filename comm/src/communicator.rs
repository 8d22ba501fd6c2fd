//! A team of ranks with its topology, and the ways to make one from another.
//!
//! Invariant: a call checks its arguments before it derives a team, so one that fails leaves the
//! history from which contexts are hashed as it was.

use crate::{Edge, Graph, Grid, Group, Neighbours, Span, Topology};
use farside_collectives::{Team, payload};
use farside_transport::{Rank, Result, Transport, error};
use std::sync::Arc;

/// Ranks that communicate in a context of their own.
///
/// Unless it says otherwise, a call that makes a communicator is collective, but never communicates
/// or waits. It gives `None` to a rank that is left out. Dropping a communicator is local.
pub struct Communicator {
    team: Team,
    topology: Option<Arc<(Topology, Neighbours)>>,
}

/// With no topology.
impl From<Team> for Communicator {
    fn from(team: Team) -> Self {
        Self { team, topology: None }
    }
}

impl Communicator {
    /// All ranks of the job. A transport has one.
    pub fn world(transport: Transport) -> Self {
        Self::from(Team::world(transport))
    }

    /// This rank alone. A transport has one.
    pub fn alone(transport: Transport) -> Self {
        Self::from(Team::alone(transport))
    }

    fn arranged(team: Team, topology: Topology) -> Self {
        let neighbours = match &topology {
            Topology::Grid(grid) => grid.neighbours(team.rank()),
            Topology::Graph(graph) => graph.neighbours(),
        };
        Self { team, topology: Some(Arc::new((topology, neighbours))) }
    }

    /// Its ranks, context and collectives.
    #[inline]
    pub fn team(&self) -> &Team {
        &self.team
    }

    /// Its ranks.
    #[inline]
    pub fn group(&self) -> &Group {
        self.team.group()
    }

    /// Its topology, if it has one.
    pub fn topology(&self) -> Option<&Topology> {
        self.topology.as_deref().map(|(topology, _)| topology)
    }

    /// This rank's neighbours in the topology.
    #[inline]
    pub fn neighbours(&self) -> Result<&Neighbours> {
        self.topology.as_deref().map(|(_, neighbours)| neighbours).ok_or_else(|| {
            error!(Argument, "the communicator has no neighbours: make a grid or graph from it")
        })
    }

    /// The same ranks and topology in a new context.
    pub fn dup(&self) -> Self {
        Self { team: self.team.derive(), topology: self.topology.clone() }
    }

    /// The ranks of `group`, in its order. Its members must all pass that group; so groups may
    /// differ, if they are disjoint.
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        Ok(self.team.derive_part(group)?.map(Self::from))
    }

    /// The same, but collective over `group` only. Threads that make one group's communicators at
    /// once must use different tags. This one keeps a count for each pair of group and tag.
    pub fn create_group(&self, group: &Group, tag: u32) -> Result<Option<Self>> {
        Ok(self.team.derive_apart(group, tag)?.map(Self::from))
    }

    /// The ranks that pass the same colour, in order of key and then of rank. It waits for all.
    pub fn split(&self, colour: Option<usize>, key: i64) -> Result<Option<Self>> {
        let mine =
            [colour.is_some().into(), colour.unwrap_or(0) as u64, key as u64].map(u64::to_le);
        let mut members = Vec::new();
        let fill = |_, _, bytes: &mut [u8]| bytes.copy_from_slice(bytemuck::bytes_of(&mine));
        let keep = |rank, _, bytes: &[u8]| {
            let theirs: [u64; 3] = bytemuck::pod_read_unaligned(bytes);
            if colour.is_some() && theirs[..2] == mine[..2] {
                members.push((u64::from_le(theirs[2]) as i64, rank));
            }
        };
        self.team.allgather(size_of_val(&mine), &mut payload(fill, keep))?;
        members.sort_unstable();
        self.create(&self.group().include(members.into_iter().map(|(_, rank)| rank))?)
    }

    /// A colour for [`split`](Self::split) that only the ranks of this node have.
    pub fn node_colour(&self) -> usize {
        self.team.transport().node_ranks().next().expect("a node has this rank")
    }

    /// The ranks that share memory with this one, in their present order.
    pub fn split_by_node(&self) -> Self {
        let (group, node) = (self.group(), self.team.transport().node_ranks());
        let mut near: Vec<Rank> = node.filter_map(|job_rank| group.rank_of(job_rank)).collect();
        near.sort_unstable();
        let part = group.include(near).and_then(|near| self.create(&near));
        part.ok().flatten().expect("they are distinct ranks of this communicator, with this one")
    }

    /// As many of the first ranks as `grid` holds, laid out on it.
    pub fn cartesian(&self, grid: Grid) -> Result<Option<Self>> {
        let (wanted, size) = (grid.size(), self.team.size());
        if wanted > size {
            let dims = grid.dims();
            return Err(error!(Argument, "the grid {dims:?} needs {wanted} ranks, not {size}"));
        }
        let first = Span { first: 0, last: wanted - 1, step: 1 };
        self.on_grid(&self.group().include_spans(&[first])?, grid)
    }

    /// The part of its grid that passes through this rank along the dimensions to `keep`.
    pub fn sub_grid(&self, keep: &[bool]) -> Result<Self> {
        let Some(Topology::Grid(grid)) = self.topology() else {
            return Err(error!(Argument, "only a Cartesian communicator has sub-grids"));
        };
        let (part, ranks) = grid.sub(self.team.rank(), keep)?;
        Ok(self.on_grid(&self.group().include(ranks)?, part)?.expect("it has this rank"))
    }

    fn on_grid(&self, group: &Group, grid: Grid) -> Result<Option<Self>> {
        Ok(self.team.derive_part(group)?.map(|team| Self::arranged(team, Topology::Grid(grid))))
    }

    /// The same ranks in a graph, of which each gives its own edges. So both ends give every edge.
    pub fn graph(&self, graph: Graph) -> Result<Self> {
        graph.check(&self.team)?;
        Ok(Self::arranged(self.team.derive(), Topology::Graph(graph)))
    }

    /// The same ranks in a graph, of which any rank may give any edge. A rank's neighbours are in
    /// the order of the ranks that gave them. It waits for all, and takes time by the whole graph.
    pub fn graph_of_edges(&self, edges: &[Edge], weighted: bool) -> Result<Self> {
        self.graph(Graph::gather(&self.team, edges, weighted)?)
    }
}
