//! A team of ranks with its topology, and the ways to make one from another.
//!
//! Invariant: a call checks its arguments before it derives a team. A new context is a hash of the
//! teams that were derived before it, so a call that fails on one rank must leave that history
//! unchanged.

use crate::inter::Sides;
use crate::{Adjacency, Edge, Graph, Grid, Group, Neighbours, Span, Topology};
use farside_collectives::Team;
use farside_transport::{Envelope, Rank, Result, Selector, Transport, error};
use std::ops::Range;
use std::sync::Arc;

/// Ranks that communicate in a context of their own.
///
/// Unless it says otherwise, a call that makes a communicator is collective, but never communicates
/// or waits. It gives `None` to a rank that is left out. Dropping a communicator is local.
///
/// An *intercommunicator* has two groups, and its messages go from one to the other. Its team has
/// both, the low group's ranks first.
pub struct Communicator {
    team: Team,
    topology: Option<Arc<(Topology, Result<Neighbours>)>>,
    pub(crate) sides: Option<Arc<Sides>>,
    /// This rank's number in its own group.
    pub(crate) rank: Rank,
    /// The ranks of the team that messages can name.
    pub(crate) peers: Range<Rank>,
}

/// With no topology.
impl From<Team> for Communicator {
    fn from(team: Team) -> Self {
        Self { rank: team.rank(), peers: 0..team.size(), team, topology: None, sides: None }
    }
}

impl Communicator {
    /// The communicator of all ranks of the job. Make only one for each transport.
    pub fn world(transport: Transport) -> Self {
        Self::from(Team::world(transport))
    }

    /// The communicator of this rank alone. Make only one for each transport.
    pub fn alone(transport: Transport) -> Self {
        Self::from(Team::alone(transport))
    }

    fn arranged(team: Team, topology: Topology) -> Self {
        let neighbours = match &topology {
            Topology::Grid(grid) => Ok(grid.neighbours(team.rank())),
            Topology::Graph(graph) => graph.check_loops(team.rank()).map(|()| graph.neighbours()),
            Topology::Adjacency(lists) => Ok(lists.graph(team.rank()).neighbours()),
        };
        Self { topology: Some(Arc::new((topology, neighbours))), ..Self::from(team) }
    }

    /// Its ranks, context and collectives.
    #[inline]
    pub fn team(&self) -> &Team {
        &self.team
    }

    /// Its ranks. For an intercommunicator, that is the local group.
    #[inline]
    pub fn group(&self) -> &Group {
        self.sides.as_ref().map_or(self.team.group(), |sides| &sides.local)
    }

    /// This rank's number in [`group`](Self::group).
    #[inline]
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// How many ranks a message can name. For an intercommunicator, that is the size of the remote
    /// group.
    #[inline]
    pub fn peers(&self) -> usize {
        self.peers.len()
    }

    /// Addresses a user's message.
    #[inline]
    pub fn envelope(&self, to: Rank, tag: u32) -> Result<Envelope> {
        Ok(Envelope { source: self.rank as u32, ..self.team.envelope(self.peer(to)?, tag)? })
    }

    /// Makes the selector for a user's receive. `None` is a wildcard.
    #[inline]
    pub fn selector(&self, from: Option<Rank>, tag: Option<u32>) -> Result<Selector> {
        self.team.selector(from.map(|from| self.peer(from)).transpose()?, tag)
    }

    #[inline]
    fn peer(&self, rank: Rank) -> Result<Rank> {
        match self.peers.len() {
            size if rank < size => Ok(self.peers.start + rank),
            size => Err(error!(Argument, "there is no rank {rank} among {size} ranks")),
        }
    }

    /// Its topology, if it has one.
    pub fn topology(&self) -> Option<&Topology> {
        self.topology.as_deref().map(|(topology, _)| topology)
    }

    /// This rank's neighbours in the topology.
    #[inline]
    pub fn neighbours(&self) -> Result<&Neighbours> {
        let (_, neighbours) = self.topology.as_deref().ok_or_else(|| {
            error!(Argument, "the communicator has no neighbours: make a grid or graph from it")
        })?;
        neighbours.as_ref().map_err(Clone::clone)
    }

    /// The same ranks and topology in a new context.
    pub fn dup(&self) -> Self {
        let (topology, sides, peers) =
            (self.topology.clone(), self.sides.clone(), self.peers.clone());
        Self { team: self.team.derive(), topology, sides, rank: self.rank, peers }
    }

    /// Makes a communicator of the ranks of `group`, in its order. All its members must pass the
    /// same group, and other ranks may pass disjoint ones. In an intercommunicator each side passes
    /// a subset of itself, and the call waits for all ranks.
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        if self.sides.is_some() {
            return self.create_across(group);
        }
        Ok(self.team.derive_part(group)?.map(Self::from))
    }

    /// Like [`create`](Self::create), but collective over `group` only. Threads that make
    /// communicators of one group at the same time must use different tags. A rank may wait for the
    /// group's lower ranks.
    pub fn create_group(&self, group: &Group, tag: u32) -> Result<Option<Self>> {
        Ok(self.team.derive_apart(group, tag)?.map(Self::from))
    }

    /// Makes a communicator of the ranks that pass the same colour, ordered by key and then by
    /// rank. It waits for all ranks. An intercommunicator keeps its two sides, and a colour that
    /// only one side passes gives `None`.
    pub fn split(&self, colour: Option<usize>, key: i64) -> Result<Option<Self>> {
        let ranks = self.ranks_of_colour(colour, key)?;
        match self.low_size() {
            Some(low) => self.part_across(ranks, low),
            None => self.create(&self.group().include(ranks)?),
        }
    }

    /// The ranks of the team that pass `colour`, in order of key and then of rank.
    pub(crate) fn ranks_of_colour(&self, colour: Option<usize>, key: i64) -> Result<Vec<Rank>> {
        let mine =
            [colour.is_some().into(), colour.unwrap_or(0) as u64, key as u64].map(u64::to_le);
        let all = self.team.gather_values(mine)?.into_iter().zip(0..);
        let alike = all.filter(|(theirs, _)| colour.is_some() && theirs[..2] == mine[..2]);
        let mut members =
            Vec::from_iter(alike.map(|(theirs, rank)| (u64::from_le(theirs[2]) as i64, rank)));
        members.sort_unstable();
        Ok(members.into_iter().map(|(_, rank)| rank).collect())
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

    /// Lays the first `grid.size()` ranks out on `grid`. Any other rank gets `None`.
    pub fn cartesian(&self, grid: Grid) -> Result<Option<Self>> {
        let (wanted, size) = (grid.size(), self.team.size());
        if wanted > size {
            let dims = grid.dims();
            return Err(error!(Argument, "the grid {dims:?} needs {wanted} ranks, not {size}"));
        }
        self.arrange(&self.first(wanted)?, Topology::Grid(grid))
    }

    /// Arranges the first `lists.size()` ranks in a graph. Every rank passes the whole graph, and
    /// those outside it get `None`.
    pub fn adjacency(&self, lists: Adjacency) -> Result<Option<Self>> {
        self.arrange(&self.first(lists.size())?, Topology::Adjacency(lists))
    }

    fn first(&self, count: usize) -> Result<Group> {
        let span = count.checked_sub(1).map(|last| Span { first: 0, last, step: 1 });
        self.group().include_spans(span.as_slice())
    }

    /// The part of its grid that passes through this rank along the dimensions to `keep`.
    pub fn sub_grid(&self, keep: &[bool]) -> Result<Self> {
        let Some(Topology::Grid(grid)) = self.topology() else {
            return Err(error!(Argument, "only a Cartesian communicator has sub-grids"));
        };
        let (part, ranks) = grid.sub(self.team.rank(), keep)?;
        Ok(self
            .arrange(&self.group().include(ranks)?, Topology::Grid(part))?
            .expect("it has this rank"))
    }

    fn arrange(&self, group: &Group, topology: Topology) -> Result<Option<Self>> {
        Ok(self.team.derive_part(group)?.map(|team| Self::arranged(team, topology)))
    }

    /// Arranges the same ranks in a distributed graph. Each rank passes its own edges, so every
    /// edge is given by both of its ends.
    pub fn graph(&self, graph: Graph) -> Result<Self> {
        graph.check(&self.team)?;
        Ok(Self::arranged(self.team.derive(), Topology::Graph(graph)))
    }

    /// Arranges the same ranks in a distributed graph, where any rank may pass any edge. A rank's
    /// neighbours are ordered by the ranks that passed them. It waits for all ranks, and its time
    /// is proportional to the size of the whole graph.
    pub fn graph_of_edges(&self, edges: &[Edge], weighted: bool) -> Result<Self> {
        self.graph(Graph::gather(&self.team, edges, weighted)?)
    }
}
