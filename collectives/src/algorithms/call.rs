//! A collective's arguments, in the one form that all algorithms take.

use super::Shape;
use super::blocks::Blocks;
use super::model::{Lengths, Terms, UNSHARED_LEN};
use crate::Collective::{self, *};
use crate::schedule::{Buffer, Bytes};
use farside_transport::Slab;

pub(super) struct Call {
    pub shape: Shape,
    pub terms: Terms,
    /// 0 if it has none.
    pub root: usize,
    /// What this rank gives, in whichever buffer that lies.
    pub input: Bytes,
    /// Where its result goes.
    pub output: Bytes,
    pub in_place: bool,
    /// Those of whichever of the two has a block for each rank. In an alltoall, of the output.
    pub blocks: Blocks,
    /// Those of an alltoall's input.
    pub sent: Blocks,
    /// As in [`Relayed`](super::Relayed). Other collectives have none.
    pub expected: Vec<usize>,
    pub synchronizing: bool,
}

impl Call {
    pub fn new(collective: Collective<'_>, shape: Shape, in_place: bool, lens: [usize; 2]) -> Self {
        if let Relayed(relayed) = collective {
            let plain = Self::new(relayed.plain(), shape, in_place, lens);
            return Self { expected: relayed.expected.into(), ..plain };
        }
        let (rank, root) = (shape.rank, collective.root().unwrap_or(0));
        let element = collective.operands().map_or(1, |of| of.size);
        let blocks = match collective {
            Gatherv { lens, .. } | Scatterv { lens, .. } if rank == root => Blocks::listed(lens, 1),
            Allgatherv { lens } | Alltoallv { recv_lens: lens, .. } => Blocks::listed(lens, 1),
            ReduceScatter { counts, .. } => Blocks::listed(counts, element),
            _ => Blocks::Even(even_len(collective)),
        };
        let sent = match collective {
            Alltoallv { send_lens, .. } if !in_place => Blocks::listed(send_lens, 1),
            Alltoallv { .. } => blocks.clone(),
            _ => Blocks::Even(even_len(collective)),
        };

        let in_place = in_place && collective.root().is_none_or(|root| root == rank);
        let (send, recv) = (Buffer::Send.at(0..lens[0]), Buffer::Recv.at(0..lens[1]));
        let (input, output) = match collective {
            _ if !in_place => (send, recv),
            Broadcast { .. } => (send, recv),
            Scatter { .. } | Scatterv { .. } => (send, send.slice(blocks.of(rank))),
            Gather { .. } | Gatherv { .. } | Allgather { .. } | Allgatherv { .. } => {
                (recv.slice(blocks.of(rank)), recv)
            }
            ReduceScatterBlock { .. } | ReduceScatter { .. } => {
                (recv, recv.slice(0..blocks.of(rank).len()))
            }
            _ => (recv, recv),
        };

        let (lengths, bytes, [shortest, longest]) = match collective {
            Gatherv { .. } | Scatterv { .. } | Alltoallv { .. } => {
                (Lengths::Unshared, UNSHARED_LEN, [0, UNSHARED_LEN])
            }
            Allgatherv { lens: counts } | ReduceScatter { counts, .. } => {
                let mean = blocks.of_all(0..shape.size).len().div_ceil(shape.size);
                let extremes = [counts.iter().min(), counts.iter().max()];
                (Lengths::Listed, mean, extremes.map(|it| it.map_or(0, |count| count * element)))
            }
            _ => (Lengths::Even, even_len(collective), [even_len(collective); 2]),
        };
        let terms = Terms {
            ranks: shape.size,
            node_size: shape.node_size,
            connections: shape.connections,
            lengths,
            bytes,
            longest,
            operands: collective.operands(),
            traded_max: match collective {
                // Each further segment is another wait for the scheduler.
                _ if shape.shares_cores => 0,
                // Data goes one way, so slabs last for only a few segments.
                Scan { .. } | Exscan { .. } => 7 * Slab::LEN,
                _ if collective.root().is_some() => 7 * Slab::LEN,
                _ => usize::MAX,
            },
        };
        let synchronizing = match collective {
            Barrier => true,
            Scan { .. } | Exscan { .. } => false,
            _ => collective.root().is_none() && shortest > 0,
        };
        let expected = Vec::new();
        Self { shape, terms, root, input, output, in_place, blocks, sent, expected, synchronizing }
    }

    /// The size that `FARSIDE_COLL` goes by.
    pub fn size_for_rules(&self) -> usize {
        if self.terms.lengths == Lengths::Unshared { 0 } else { self.terms.bytes }
    }
}

/// The bytes of a block, or else of the vector, where that is one number.
fn even_len(collective: Collective<'_>) -> usize {
    match collective {
        Broadcast { bytes, .. }
        | Gather { bytes, .. }
        | Scatter { bytes, .. }
        | Allgather { bytes }
        | Alltoall { bytes } => bytes,
        Reduce { count, of, .. }
        | Allreduce { count, of }
        | ReduceScatterBlock { count, of }
        | Scan { count, of }
        | Exscan { count, of } => count * of.size,
        _ => 0,
    }
}
