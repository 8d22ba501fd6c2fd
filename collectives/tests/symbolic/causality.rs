//! What holds in every order of steps, read off the dependencies.
//!
//! With no race inside a rank, each step reads the same values in every order, and a step that can
//! run stays able to. So a result and the absence of deadlock, seen in one order, hold in all.

use crate::team::Team;
use crate::{Verdict, ensure};
use farside_collectives::schedule::Buffer;
use std::ops::Range;

/// A set of small numbers.
#[derive(Clone)]
struct Bits(Vec<u128>);

impl Bits {
    fn empty(limit: usize) -> Self {
        Self(vec![0; limit.div_ceil(128)])
    }

    fn insert(&mut self, number: usize) {
        self.0[number / 128] |= 1 << (number % 128);
    }

    fn contains(&self, number: usize) -> bool {
        self.0[number / 128] >> (number % 128) & 1 == 1
    }

    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

/// Checks that of two segments on a rank that share a byte, and do not both only read it, the later
/// waits for the earlier.
pub fn check_no_races(team: &Team) -> Verdict {
    for ids in &team.ranks {
        let nodes = &team.nodes[ids.clone()];
        let total = nodes.iter().map(|node| node.segments).sum();
        // For each segment of the rank, itself and all that it waits for.
        let mut pasts: Vec<Bits> = Vec::new();
        let mut first_segments = Vec::new();
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for node in nodes {
            first_segments.push(pasts.len());
            for k in 0..node.segments {
                let (this, mut past) = (pasts.len(), Bits::empty(total));
                past.insert(this);
                if k > 0 {
                    past.add(&pasts[this - 1]);
                }
                for wait in &node.step.after {
                    let all = &pasts[first_segments[wait.step]..][..nodes[wait.step].segments];
                    let awaited = all.get(k..=k).filter(|_| wait.by_segment).unwrap_or(all);
                    awaited.iter().for_each(|earlier| past.add(earlier));
                }
                let follows = |earlier: &[(Range<usize>, usize)], bytes: &Range<usize>| {
                    earlier.iter().all(|(other, segment)| {
                        other.end <= bytes.start
                            || bytes.end <= other.start
                            || past.contains(*segment)
                    })
                };
                let race = || format!("rank {}, step {}: a race", node.rank, node.index);
                let has_bytes = node.step.len > 0;
                if let Some(from) =
                    node.source().filter(|it| has_bytes && it.buffer == Buffer::Recv)
                {
                    let bytes = team.bytes(node, from, k);
                    ensure!(follows(&writes, &bytes), "{} to read", race());
                    reads.push((bytes, this));
                }
                if let Some(into) = node.target().filter(|_| has_bytes) {
                    let bytes = team.bytes(node, into, k);
                    ensure!(follows(&writes, &bytes) && follows(&reads, &bytes), "{}", race());
                    writes.push((bytes, this));
                }
                pasts.push(past);
            }
        }
    }
    Ok(())
}

/// Checks that a chain of steps leads from every rank's start to every rank's finish.
///
/// `order` lists the nodes so that each follows its sender and all that it waits for.
pub fn check_synchronizes(team: &Team, order: &[usize]) -> Verdict {
    let size = team.ranks.len();
    let alone = |rank| {
        let mut ranks = Bits::empty(size);
        ranks.insert(rank);
        ranks
    };
    // For each node, the ranks that must have started before it runs.
    let mut started: Vec<_> = team.nodes.iter().map(|node| alone(node.rank)).collect();
    for &id in order {
        let node = &team.nodes[id];
        let awaited = node.step.after.iter().map(|wait| id - node.index + wait.step);
        for cause in awaited.chain(node.partner.filter(|_| !node.is_send())) {
            let [effect, cause] = started.get_disjoint_mut([id, cause]).expect("two nodes");
            effect.add(cause);
        }
    }
    for (rank, ids) in team.ranks.iter().enumerate() {
        let mut heard = alone(rank);
        started[ids.clone()].iter().for_each(|ranks| heard.add(ranks));
        ensure!(heard.len() == size, "rank {rank} can finish before all have started");
    }
    Ok(())
}
