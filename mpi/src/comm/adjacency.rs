//! Graph topologies that every rank gives in full. Ranks are never reordered.

use super::Comm;
use super::cartesian::ints;
use super::graph::natural;
use super::making::NewComm;
use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::error::Result;
use crate::group::{member, members};
use crate::info::Info;
use farside_comm::{Adjacency, Topology};
use farside_transport::Rank;
use std::ffi::c_int;

impl Comm {
    fn lists(&self) -> Result<&Adjacency> {
        match self.inner.topology() {
            Some(Topology::Adjacency(lists)) => Ok(lists),
            _ => Err(error!(MPI_ERR_TOPOLOGY, "`comm` is not from MPI_Graph_create")),
        }
    }

    fn list_of(&self, rank: c_int) -> Result<&[Rank]> {
        Ok(self.lists()?.of(member(rank, self.size())?))
    }

    /// Builds the graph, and checks that the communicator has enough ranks for it.
    fn fitting_lists(&self, index: &[c_int], edges: &[c_int]) -> Result<Adjacency> {
        let (needed, size) = (index.len(), self.size());
        if needed > size {
            return Err(error!(MPI_ERR_ARG, "the graph needs {needed} ranks, not {size}"));
        }
        let ends = index.iter().copied().map(natural).collect::<Result<_>>()?;
        Ok(Adjacency::new(ends, members(edges, needed)?)?)
    }
}

fn total(index: &[c_int]) -> Result<usize> {
    index.last().copied().map_or(Ok(0), natural)
}

export!(
    fn MPI_Graph_create(
        comm: &Comm,
        _nnodes: c_int,
        #[len(natural(_nnodes)?)] index: &[c_int],
        #[len(total(index)?)] edges: &[c_int],
        _reorder: c_int,
        newcomm: NewComm,
    ) -> Result<()> {
        let inner = comm.intra()?.adjacency(comm.fitting_lists(index, edges)?)?;
        newcomm.give(comm.child(inner, &Info::default())?)
    }

    fn MPI_Graph_map(
        comm: &Comm,
        _nnodes: c_int,
        #[len(natural(_nnodes)?)] index: &[c_int],
        #[len(total(index)?)] edges: &[c_int],
        newrank: Out<c_int>,
    ) -> Result<()> {
        let on_it = comm.rank() < comm.fitting_lists(index, edges)?.size();
        newrank.give(if on_it { comm.rank() as c_int } else { MPI_UNDEFINED })
    }

    fn MPI_Graphdims_get(comm: &Comm, nnodes: Out<c_int>, nedges: Out<c_int>) -> Result<()> {
        nnodes.set(comm.lists()?.size() as c_int);
        nedges.give(comm.lists()?.edges().len() as c_int)
    }

    fn MPI_Graph_get(
        comm: &Comm,
        _maxindex: c_int,
        _maxedges: c_int,
        #[len(natural(_maxindex)?)] index: OutArray<c_int>,
        #[len(natural(_maxedges)?)] edges: OutArray<c_int>,
    ) -> Result<()> {
        index.give(ints(comm.lists()?.ends()))?;
        edges.give(ints(comm.lists()?.edges()))
    }

    fn MPI_Graph_neighbors_count(comm: &Comm, rank: c_int, nneighbors: Out<c_int>) -> Result<()> {
        nneighbors.give(comm.list_of(rank)?.len() as c_int)
    }

    fn MPI_Graph_neighbors(
        comm: &Comm,
        rank: c_int,
        _maxneighbors: c_int,
        #[len(natural(_maxneighbors)?)] neighbors: OutArray<c_int>,
    ) -> Result<()> {
        neighbors.give(ints(comm.list_of(rank)?))
    }
);
