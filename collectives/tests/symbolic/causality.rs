//! What holds in every order of steps, read off the dependencies.
//!
//! With no race inside a rank, each step reads the same values in every order, and a step that can
//! run stays able to. So a result and the absence of deadlock, seen in one order, hold in all.

use crate::team::{Kind, SEND, Team};
use crate::{Verdict, ensure};
use std::ops::Range;

/// A set of small numbers.
struct Bits(Vec<u128>);

impl Bits {
    fn only(number: usize) -> Self {
        let mut words = vec![0; number / 128];
        words.push(1 << (number % 128));
        Self(words)
    }

    fn contains(&self, number: usize) -> bool {
        self.0[number / 128] >> (number % 128) & 1 == 1
    }

    /// Adds a set whose numbers are below its highest.
    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }
}

struct Access {
    bytes: Range<usize>,
    writes: bool,
    segment: usize,
}

/// Checks that of two segments on `rank` that share a byte, and do not both only read it, one waits
/// for the other. `order` is one in which the team's segments can run.
pub fn check_no_races(team: &Team, order: &[u32], rank: usize) -> Verdict {
    let ids = team.ranks[rank].nodes.clone();
    // For each segment so far, itself and all that it waits for.
    let mut pasts: Vec<Bits> = Vec::new();
    let mut segments_of = vec![Vec::<usize>::new(); ids.len()];
    let mut accesses = Vec::from_iter((0..team.ranks[rank].buffers).map(|_| Vec::<Access>::new()));
    for id in order.iter().map(|&id| id as usize).filter(|id| ids.contains(id)) {
        let (node, segment, k) = (&team.nodes[id], pasts.len(), segments_of[id - ids.start].len());
        let mut past = Bits::only(segment);
        for (other, count) in team.needs(id, k).chain((k > 0).then_some((id, k))) {
            past.add(&pasts[segments_of[other - ids.start][count - 1]]);
        }
        let reads = node.sources.into_iter().flatten().map(|spot| (spot, false));
        let all = reads.chain(node.target.map(|spot| (spot, true)));
        for (spot, writes) in all.filter(|(spot, _)| usize::from(spot.buffer) != SEND) {
            let (bytes, earlier) =
                (team.bytes(id, spot, k), &mut accesses[usize::from(spot.buffer)]);
            let is_safe = |other: &Access| {
                let is_apart = other.bytes.end.min(bytes.end) <= other.bytes.start.max(bytes.start);
                is_apart || !(writes || other.writes) || past.contains(other.segment)
            };
            ensure!(earlier.iter().all(is_safe), "{}: a race", team.name(id));
            earlier.push(Access { bytes, writes, segment });
        }
        segments_of[id - ids.start].push(segment);
        pasts.push(past);
    }
    Ok(())
}

/// Checks that a chain of steps leads from the start of each of `late`, which are at most 64 ranks,
/// to every rank's finish.
pub fn check_synchronizes(team: &Team, order: &[u32], late: Range<usize>) -> Verdict {
    let bit = |rank| if late.contains(&rank) { 1u64 << (rank - late.start) } else { 0 };
    // For each node, those that must have started before it finishes.
    let mut started = vec![0; team.nodes.len()];
    let mut heard: Vec<_> = (0..team.ranks.len()).map(bit).collect();
    for id in order.iter().map(|&id| id as usize) {
        let node = &team.nodes[id];
        let sender = node.partner().filter(|_| node.kind != Kind::Send);
        let causes = team.needs(id, 0).map(|(other, _)| other).chain(sender);
        started[id] = causes.fold(bit(node.rank()), |ranks, cause| ranks | started[cause]);
        heard[node.rank()] |= started[id];
    }
    match heard.iter().position(|ranks| ranks.count_ones() as usize != late.len()) {
        Some(rank) => Err(format!("rank {rank} can finish before all have started")),
        None => Ok(()),
    }
}

/// The most edges in any chain of steps that wait for each other. Every step has one segment.
pub fn rounds(team: &Team, order: &[u32]) -> usize {
    let mut depths = vec![0; team.nodes.len()];
    for id in order.iter().map(|&id| id as usize) {
        let node = &team.nodes[id];
        let sender = node.partner().filter(|_| node.kind != Kind::Send);
        let earlier = team.needs(id, 0).map(|(other, _)| depths[other]);
        depths[id] = earlier.chain(sender.map(|sender| depths[sender] + 1)).max().unwrap_or(0);
    }
    depths.into_iter().max().unwrap_or(0)
}
