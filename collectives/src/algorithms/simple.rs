//! One plain algorithm for each collective, in place too.

use super::{Shape, allgather, allreduce, barrier, broadcast, exchange};
use crate::Collective;
use crate::schedule::Buffer::{Recv, Send};
use crate::schedule::{Action, Builder, Place, SLOT_MAX, Schedule};
use std::ops::Range;

/// The schedule of a collective whose arguments have been checked.
pub(crate) fn schedule(collective: Collective<'_>, shape: Shape, in_place: bool) -> Schedule {
    let Shape { rank, size, .. } = shape;
    let [send_len, recv_len] = collective.buffer_lens(shape, in_place);
    let segment = shape.segment(collective.operands().map_or(1, |of| of.size));
    let begin = |name| Builder::new(name, segment, send_len, recv_len);
    let input = if in_place && collective.root().is_none_or(|it| it == rank) { Recv } else { Send };
    let peers = (1..size).map(|distance| shape.above(distance));
    let even = |each: usize| blocks(&vec![each; size], 1);

    let gather = |root: usize, blocks: &dyn Fn() -> Vec<Range<usize>>| {
        let mut b = begin("direct");
        if rank != root {
            b.send(root, Send.at(0..send_len));
            return b.finish();
        }
        let blocks = blocks();
        peers.clone().for_each(|peer| b.recv(peer, Recv.at(blocks[peer].clone())));
        if !in_place {
            b.copy(Send.at(0..send_len), Recv.at(blocks[rank].clone()));
        }
        b.finish()
    };
    let scatter = |root: usize, blocks: &dyn Fn() -> Vec<Range<usize>>| {
        let mut b = begin("direct");
        if rank != root {
            b.recv(root, Recv.at(0..recv_len));
            return b.finish();
        }
        let blocks = blocks();
        peers.clone().for_each(|peer| b.send(peer, Send.at(blocks[peer].clone())));
        if !in_place {
            b.copy(Send.at(blocks[rank].clone()), Recv.at(0..recv_len));
        }
        b.finish()
    };
    let gather_all = |blocks: Vec<Range<usize>>| {
        let mut b = begin("direct").synchronizing(blocks.iter().all(|it| !it.is_empty()));
        let place = Recv.at(blocks[rank].clone());
        let own = if in_place { place } else { Send.at(0..send_len) };
        peers.clone().for_each(|peer| b.send(peer, own));
        b.copy(own, place);
        peers.clone().rev().for_each(|peer| b.recv(peer, Recv.at(blocks[peer].clone())));
        b.finish()
    };
    let alltoall = |sent: Vec<Range<usize>>, expected: Vec<Range<usize>>, synchronizing| {
        let mut b = begin("direct").synchronizing(synchronizing);
        let sent = if in_place { &expected } else { &sent };
        for peer in peers.clone() {
            let mut block = input.at(sent[peer].clone());
            if in_place && sent[peer].len() > SLOT_MAX {
                let stream = b.stream(sent[peer].len());
                b.copy(block, stream);
                block = stream;
            }
            b.send(peer, block);
        }
        b.copy(input.at(sent[rank].clone()), Recv.at(expected[rank].clone()));
        peers.clone().rev().for_each(|peer| b.recv(peer, Recv.at(expected[peer].clone())));
        b.finish()
    };
    let reduce_scatter = |blocks: Vec<Range<usize>>| {
        let mut b = begin("direct").synchronizing(blocks.iter().all(|it| !it.is_empty()));
        peers.clone().for_each(|peer| b.send(peer, input.at(blocks[peer].clone())));
        let own = blocks[rank].clone();
        let (mut partial, result) = (input.at(own.clone()), Recv.at(0..own.len()));
        let total =
            if in_place && own.start > 0 && !own.is_empty() { b.stream(own.len()) } else { result };
        for peer in (0..rank).rev().chain(rank + 1..size) {
            b.fold(peer, std::mem::replace(&mut partial, total), total, peer < rank);
        }
        b.copy(partial, result);
        b.finish()
    };

    match collective {
        Collective::Barrier => barrier(shape),
        Collective::Broadcast { root, bytes } => broadcast(shape, root, bytes),
        Collective::Gather { root, bytes } => gather(root, &|| even(bytes)),
        Collective::Gatherv { root, lens, .. } => gather(root, &|| blocks(lens, 1)),
        Collective::Scatter { root, bytes } => scatter(root, &|| even(bytes)),
        Collective::Scatterv { root, lens, .. } => scatter(root, &|| blocks(lens, 1)),
        Collective::Allgather { bytes } if in_place => {
            onto_recv(&allgather(shape, bytes), rank * bytes)
        }
        Collective::Allgather { bytes } => allgather(shape, bytes),
        Collective::Allgatherv { lens } => gather_all(blocks(lens, 1)),
        Collective::Alltoall { bytes } => alltoall(even(bytes), even(bytes), bytes > 0),
        Collective::Alltoallv { send_lens, recv_lens } => {
            alltoall(blocks(send_lens, 1), blocks(recv_lens, 1), false)
        }
        Collective::Reduce { root, count, of } => {
            let (mut b, bytes) = (begin("direct"), count * of.size);
            let (mut partial, result) = (input.at(0..bytes), Recv.at(0..bytes));
            if rank == root {
                for peer in (0..rank).rev().chain(rank + 1..size) {
                    b.fold(peer, std::mem::replace(&mut partial, result), result, peer < rank);
                }
                b.copy(partial, result);
            } else {
                b.send(root, partial);
            }
            b.finish()
        }
        Collective::Allreduce { count, of } if in_place => {
            onto_recv(&allreduce(shape, count, of.size), 0)
        }
        Collective::Allreduce { count, of } => allreduce(shape, count, of.size),
        Collective::ReduceScatterBlock { count, of } => reduce_scatter(even(count * of.size)),
        Collective::ReduceScatter { counts, of } => reduce_scatter(blocks(counts, of.size)),
        Collective::Scan { .. } => {
            let (mut b, own, result) =
                (begin("chain"), input.at(0..recv_len), Recv.at(0..recv_len));
            match rank {
                0 => b.copy(own, result),
                _ => b.fold(rank - 1, own, result, true),
            }
            if rank + 1 < size {
                b.send(rank + 1, result);
            }
            b.finish()
        }
        Collective::Exscan { .. } => {
            let (mut b, own, result) =
                (begin("chain"), input.at(0..recv_len), Recv.at(0..recv_len));
            if rank > 0 && recv_len > 0 {
                let before = if in_place { b.stream(recv_len) } else { result };
                b.recv(rank - 1, before);
                if rank + 1 < size {
                    let through = b.stream(recv_len);
                    b.combine(before, own, through);
                    b.send(rank + 1, through);
                }
                b.copy(before, result);
            } else if rank + 1 < size {
                b.send(rank + 1, own);
            }
            b.finish()
        }
        Collective::Exchange(sides) => exchange(shape, sides),
    }
}

/// Blocks of `counts` units that lie back to back.
fn blocks(counts: &[usize], unit: usize) -> Vec<Range<usize>> {
    let mut end = 0;
    let next = |count: &usize| {
        end += count * unit;
        end - count * unit..end
    };
    counts.iter().map(next).collect()
}

/// The same steps, with the input at `start` in the receive buffer.
fn onto_recv(apart: &Schedule, start: usize) -> Schedule {
    let b = Builder::new(apart.algorithm, apart.segment, 0, apart.recv_len);
    let mut b = b.synchronizing(apart.synchronizing);
    for step in &apart.steps {
        let at = |Place { buffer, offset }| {
            let offset = if buffer == Send { start + offset } else { offset };
            Recv.at(offset..offset + step.len)
        };
        match step.action {
            Action::Send { to, from } => b.send(to, at(from)),
            Action::Recv { from, into } => b.recv(from, at(into)),
            Action::Fold { from, with, into, theirs_first } => {
                b.fold(from, at(with), at(into), theirs_first)
            }
            Action::Combine { left, right, into } => b.combine(at(left), at(right), at(into)),
            Action::Copy { from, into } => b.copy(at(from), at(into)),
        }
    }
    b.finish()
}
