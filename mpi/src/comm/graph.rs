//! Distributed graph topologies. Ranks are never reordered.

use super::Comm;
use super::making::NewComm;
use crate::abi::*;
use crate::argument::{Argument, Out, OutArray};
use crate::error::Result;
use crate::group::members;
use crate::handle::Handle;
use crate::info::Info;
use farside_comm::{Edge, Graph, Neighbour, Topology};
use std::ffi::c_int;

/// An array of weights, or `None` for `MPI_UNWEIGHTED`.
struct Weights<A>(Option<A>);

impl<A: Argument<Len = usize>> Argument for Weights<A> {
    type Raw = A::Raw;
    type Len = usize;

    unsafe fn take(raw: A::Raw, name: &'static str, len: usize) -> Result<Self> {
        // SAFETY: `A` is an array, which C passes as a pointer, so `raw` can be read as a `usize`.
        match unsafe { std::mem::transmute_copy(&raw) } {
            MPI_UNWEIGHTED => Ok(Self(None)),
            MPI_WEIGHTS_EMPTY if len > 0 => {
                Err(error!(MPI_ERR_ARG, "`{name}` is MPI_WEIGHTS_EMPTY, but needs {len} weights"))
            }
            // SAFETY: `raw` is not `MPI_UNWEIGHTED`, and is `MPI_WEIGHTS_EMPTY` only if there are no
            // elements to access. The caller guarantees that any other pointer is null, or valid for
            // `len` weights until the MPI call returns.
            _ => unsafe { A::take(raw, name, len) }.map(|array| Self(Some(array))),
        }
    }
}

pub(super) fn natural(number: c_int) -> Result<usize> {
    let refuse = |_| error!(MPI_ERR_ARG, "a graph's sizes, degrees and weights cannot be {number}");
    number.try_into().map_err(refuse)
}

fn total(degrees: &[c_int]) -> Result<usize> {
    degrees.iter().copied().map(natural).sum()
}

impl Comm {
    fn graph(&self) -> Result<&Graph> {
        match self.inner.topology() {
            Some(Topology::Graph(graph)) => Ok(graph),
            _ => Err(error!(MPI_ERR_TOPOLOGY, "`comm` is not from MPI_Dist_graph_create")),
        }
    }

    fn weighted_neighbours(
        &self,
        ranks: &[c_int],
        weights: &Weights<&[c_int]>,
    ) -> Result<Vec<Neighbour>> {
        let neighbour = |(index, rank): (usize, _)| {
            let weight = natural(weights.0.map_or(1, |weights| weights[index]))? as u32;
            Ok(Neighbour { rank, weight })
        };
        members(ranks, self.size())?.into_iter().enumerate().map(neighbour).collect()
    }

    /// The length of an output array of weights: `room`, or 0 if the graph is unweighted.
    fn weights_wanted(&self, room: c_int) -> Result<usize> {
        if self.graph()?.weighted { natural(room) } else { Ok(0) }
    }
}

fn list(ends: &[Neighbour], ranks: OutArray<c_int>, out: Weights<OutArray<c_int>>) -> Result<()> {
    ranks.give(ends.iter().map(|end| end.rank as c_int))?;
    out.0.map_or(Ok(()), |weights| weights.give(ends.iter().map(|end| end.weight as c_int)))
}

export!(
    fn MPI_Dist_graph_create_adjacent(
        comm: &Comm,
        _indegree: c_int,
        #[len(natural(_indegree)?)] sources: &[c_int],
        #[len(_indegree)] sourceweights: Weights<&[c_int]>,
        _outdegree: c_int,
        #[len(natural(_outdegree)?)] destinations: &[c_int],
        #[len(_outdegree)] destweights: Weights<&[c_int]>,
        info: Handle<Info>,
        _reorder: c_int,
        newcomm: NewComm,
    ) -> Result<()> {
        let hints = Info::hints(info)?;
        let graph = Graph {
            sources: comm.weighted_neighbours(sources, &sourceweights)?,
            targets: comm.weighted_neighbours(destinations, &destweights)?,
            weighted: sourceweights.0.or(destweights.0).is_some(),
        };
        newcomm.give(comm.child(Some(comm.intra()?.graph(graph)?), hints)?)
    }

    fn MPI_Dist_graph_create(
        comm: &Comm,
        _n: c_int,
        #[len(natural(_n)?)] sources: &[c_int],
        #[len(_n)] degrees: &[c_int],
        #[len(total(degrees)?)] destinations: &[c_int],
        #[len(destinations.len())] weights: Weights<&[c_int]>,
        info: Handle<Info>,
        _reorder: c_int,
        newcomm: NewComm,
    ) -> Result<()> {
        let hints = Info::hints(info)?;
        let sources = members(sources, comm.size())?.into_iter().zip(degrees);
        let starts = sources.flat_map(|(rank, &degree)| std::iter::repeat_n(rank, degree as usize));
        let edges: Vec<_> = (starts.zip(comm.weighted_neighbours(destinations, &weights)?))
            .map(|(source, end)| Edge { source, target: end.rank, weight: end.weight })
            .collect();
        let inner = comm.intra()?.graph_of_edges(&edges, weights.0.is_some())?;
        newcomm.give(comm.child(Some(inner), hints)?)
    }

    fn MPI_Dist_graph_neighbors_count(
        comm: &Comm,
        indegree: Out<c_int>,
        outdegree: Out<c_int>,
        weighted: Out<c_int>,
    ) -> Result<()> {
        let graph = comm.graph()?;
        indegree.set(graph.sources.len() as c_int);
        outdegree.set(graph.targets.len() as c_int);
        weighted.give(graph.weighted.into())
    }

    fn MPI_Dist_graph_neighbors(
        comm: &Comm,
        _maxindegree: c_int,
        #[len(natural(_maxindegree)?)] sources: OutArray<c_int>,
        #[len(comm.weights_wanted(_maxindegree)?)] sourceweights: Weights<OutArray<c_int>>,
        _maxoutdegree: c_int,
        #[len(natural(_maxoutdegree)?)] destinations: OutArray<c_int>,
        #[len(comm.weights_wanted(_maxoutdegree)?)] destweights: Weights<OutArray<c_int>>,
    ) -> Result<()> {
        let graph = comm.graph()?;
        list(&graph.sources, sources, sourceweights)?;
        list(&graph.targets, destinations, destweights)
    }
);
