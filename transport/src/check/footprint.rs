//! The bytes that one-sided operations touch, which `FARSIDE_CHECK` searches for conflicts.
//!
//! Two operations conflict if they share a byte, at least one writes it, and at least one is not an
//! accumulate (MPI 5.0, section 12.7). Blocks past the limits are not recorded, so the search can
//! miss a conflict, but never reports a false one.

use crate::check::deferred::RmaOp;
use crate::{Action, Part, Rank};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The most blocks that are kept of one operation, and of one origin's epoch.
const BLOCKS_MAX: usize = 4096;
const JOURNAL_MAX: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Put,
    Get,
    Accumulate,
    Fetch,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Put, Self::Get, Self::Accumulate, Self::Fetch];

    fn conflicts_with(self, other: Self) -> bool {
        use Kind::*;
        matches!((self, other), (Put, _) | (_, Put) | (Get, Accumulate) | (Accumulate, Get))
    }

    fn call(self) -> &'static str {
        ["a put", "a get", "an accumulate", "an atomic fetch"][self as usize]
    }
}

/// One operation's blocks, in the order of their starts.
#[derive(Clone)]
pub(crate) struct Footprint(Kind, Vec<Range<usize>>);

impl Footprint {
    pub fn new(op: RmaOp, part: &Part<'_>) -> Self {
        let kind = match op {
            RmaOp::Put => Kind::Put,
            RmaOp::Get => Kind::Get,
            RmaOp::Accumulate(accumulate) if accumulate.action == Action::Keep => Kind::Fetch,
            RmaOp::Accumulate(_) => Kind::Accumulate,
        };
        let mut blocks = Vec::from_iter(part.blocks().take(BLOCKS_MAX));
        blocks.sort_unstable_by_key(|block| block.start);
        Self(kind, blocks)
    }

    pub fn call(&self) -> &'static str {
        self.0.call()
    }

    /// Describes its first conflict with a `later` operation, if there is one.
    pub fn clash_with(&self, later: &Self) -> Option<String> {
        let (mut ours, mut theirs) = (&self.1[..], &later.1[..]);
        while self.0.conflicts_with(later.0) {
            let (one, other) = (ours.first()?, theirs.first()?);
            let shared = one.start.max(other.start)..one.end.min(other.end);
            if !shared.is_empty() {
                let (first, second) = (self.call(), later.call());
                return Some(format!("{first} and then {second} on bytes {shared:?}"));
            }
            if one.end <= other.end { ours = &ours[1..] } else { theirs = &theirs[1..] }
        }
        None
    }
}

/// The blocks that one origin has touched in an epoch: the start, end and kind of each.
#[derive(Default)]
pub struct Journal(BTreeSet<[u64; 3]>);

impl Journal {
    pub(crate) fn enter(&mut self, Footprint(kind, blocks): &Footprint) {
        let blocks = blocks.iter().take(JOURNAL_MAX - self.0.len());
        self.0.extend(blocks.map(|block| [block.start as u64, block.end as u64, *kind as u64]));
    }

    /// Serializes it for a message.
    pub fn encode(&self) -> Vec<u8> {
        self.0.iter().flatten().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// Reads what [`Journal::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Self {
        let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        Self(words.as_chunks().0.iter().copied().collect())
    }

    /// Describes the conflict at the lowest offset between any two origins' journals of one region,
    /// if there is one.
    pub fn clash_among(journals: &[(Rank, Self)]) -> Option<String> {
        let mut all = Vec::new();
        for (rank, journal) in journals {
            all.extend(journal.0.iter().filter_map(|&[start, end, kind]| {
                Some((start, end, *rank, *Kind::ALL.get(kind as usize)?))
            }));
        }
        all.sort_unstable();
        // How far the blocks so far reach, by origin and kind.
        let mut ends = BTreeMap::<(Rank, Kind), u64>::new();
        for (start, end, rank, kind) in all {
            ends.retain(|_, end| *end > start);
            let rival = ends.iter().find(|(it, _)| it.0 != rank && it.1.conflicts_with(kind));
            if let Some((&(other, theirs), &reach)) = rival {
                let (theirs, ours, shared) = (theirs.call(), kind.call(), start..end.min(reach));
                return Some(format!(
                    "{theirs} of rank {other} and {ours} of rank {rank} both touch bytes {shared:?}"
                ));
            }
            let reach = ends.entry((rank, kind)).or_default();
            *reach = end.max(*reach);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    #[test]
    fn both_searches_find_just_what_comparing_every_byte_finds() {
        let (mut rng, mut found) = (Rng::with_seed(8), 0);
        for _ in 0..2000 {
            let [one, other] = [(); 2].map(|()| {
                let mut starts = Vec::from_iter((0..rng.usize(..4)).map(|_| rng.usize(..24)));
                starts.sort_unstable();
                let blocks = starts.into_iter().map(|at| at..at + rng.usize(1..6)).collect();
                Footprint(Kind::ALL[rng.usize(..4)], blocks)
            });
            let has = |it: &Footprint, byte| it.1.iter().any(|block| block.contains(&byte));
            let kinds = [one.0, other.0];
            let expected = kinds.iter().any(|kind| matches!(kind, Kind::Put | Kind::Accumulate))
                && kinds.iter().any(|kind| matches!(kind, Kind::Put | Kind::Get))
                && (0..30).any(|byte| has(&one, byte) && has(&other, byte));
            let journals = [(0, &one), (1, &other)].map(|(rank, footprint)| {
                let mut journal = Journal::default();
                journal.enter(footprint);
                (rank, Journal::decode(&journal.encode()))
            });
            assert_eq!(one.clash_with(&other).is_some(), expected);
            assert_eq!(Journal::clash_among(&journals).is_some(), expected);
            found += usize::from(expected);
        }
        assert!(found > 100, "only {found} conflicts were tried");
    }
}
