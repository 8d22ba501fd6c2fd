//! A communicator whose ranks form a directed graph.

use crate::{Comm, Exchange, Pod, Rank, Result};
use farside_comm::Topology;
use std::ops::Deref;

/// A [`Comm`] in which each rank has *sources* that it receives from, and *targets* that it sends to.
///
/// A rank may be named several times, and may name itself. Its n-th block for a target arrives as
/// that target's n-th block from it.
///
/// ```
/// # farside::run(|world| {
/// let (rank, size) = (world.rank(), world.size());
/// let ring = world.graph(&[(rank + size - 1) % size], &[(rank + 1) % size])?;
/// let mut pass = ring.plan_exchange::<usize>(&[1], &[1])?;
/// pass.send_buf()?.for_each(|(_, face)| face[0] = rank);
/// pass.start()?;
/// assert!(pass.wait()?.map(|(_, face)| face[0]).eq(ring.sources()));
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
pub struct Graph(Comm);

impl Comm {
    /// Lays the ranks out as a graph. Each gives its own edges, so both ends must give every edge.
    /// Collective, though it never waits.
    pub fn graph(&self, sources: &[Rank], targets: &[Rank]) -> Result<Graph> {
        Ok(Graph(Self(self.0.graph(farside_comm::Graph::unweighted(sources, targets))?)))
    }
}

impl Graph {
    fn edges(&self) -> &farside_comm::Graph {
        let Some(Topology::Graph(graph)) = self.0.0.topology() else { unreachable!() };
        graph
    }

    /// The ranks that this one receives from.
    pub fn sources(&self) -> impl ExactSizeIterator<Item = Rank> {
        self.edges().sources.iter().map(|source| source.rank)
    }

    /// The ranks that this one sends to.
    pub fn targets(&self) -> impl ExactSizeIterator<Item = Rank> {
        self.edges().targets.iter().map(|target| target.rank)
    }

    /// The same graph in a new context. Collective, though it never waits.
    pub fn dup(&self) -> Self {
        Self(self.0.dup())
    }

    /// Sends equal parts of `send` to the targets, and fills equal parts of `recv` from the sources.
    /// It waits for them alone. Collective.
    pub fn exchange<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.0.0.exchange(send, recv)
    }

    /// Plans to send `send_lens[n]` elements to the n-th target, and to receive `recv_lens[n]` from
    /// the n-th source. It waits for the neighbours alone, now and in every run. Collective, with
    /// lengths that neighbours agree on.
    pub fn plan_exchange<T: Pod>(
        &self,
        send_lens: &[usize],
        recv_lens: &[usize],
    ) -> Result<Exchange<T>> {
        Exchange::new(self, send_lens, recv_lens)
    }
}

impl Deref for Graph {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.0
    }
}
