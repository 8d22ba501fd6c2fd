//! The contexts of new teams, and the keys of their collectives.
//!
//! Invariant: a context is a hash of history that all of the new team's ranks share, so they need
//! not communicate. Only a group that derives a team on its own shares none, and hears its first
//! rank's. A context has 62 bits: a million teams collide with a chance of about 1 in 10^7.

use crate::Group;
use crate::agreement::Form;
use farside_transport::{Envelope, Fit, Rank, Result, Selector, Transport};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The history of the teams that were derived from one team.
pub(crate) struct Lineage {
    parent: u64,
    /// How many derivations all the parent's ranks have made.
    together: AtomicU64,
    /// How many this rank has made as the first of a group on its own.
    led: AtomicU64,
}

/// What all ranks of a new team agree on.
pub(crate) struct Child {
    pub context: u64,
    /// How far its worker is from its parent's. Teams that are made one after another, or with
    /// consecutive tags, get different workers.
    pub steps: u32,
}

impl Lineage {
    pub fn new(parent: u64) -> Self {
        Self { parent, together: AtomicU64::new(0), led: AtomicU64::new(0) }
    }

    /// The team of `group` in the next derivation that all the parent's ranks make.
    pub fn next(&self, group: &Group) -> Child {
        let count = self.together.fetch_add(1, Relaxed);
        Child { context: context(self.hash(u64::MAX, group), count), steps: (count + 1) as u32 }
    }

    /// The context of a derivation that `group` makes on its own with `tag`, in which this one has
    /// that `rank`. The first rank chooses it, and it passes down a binomial tree.
    pub fn apart(
        &self,
        transport: &Transport,
        group: &Group,
        rank: Rank,
        tag: u32,
    ) -> Result<Child> {
        let (context, mut chosen) = (self.hash(tag.into(), group) & !3 | 2, [0; 8]);
        if rank == 0 {
            chosen = self.lead(group).to_le_bytes();
        } else {
            let peer = Some(group.job_rank(rank - (1 << rank.ilog2()))?);
            transport.recv(
                Selector { peer, context, tag: Some(0) },
                &mut chosen,
                None,
                Fit::Cut,
            )?;
        }
        let distances = (0..usize::BITS).map(|bit| 1 << bit).skip_while(|&it| it <= rank);
        for peer in distances.map_while(|distance| group.get(rank + distance)) {
            transport.send(Envelope { peer, context, source: 0, tag: 0 }, &chosen, None, false)?;
        }
        Ok(Child { context: u64::from_le_bytes(chosen), steps: tag.wrapping_add(1) })
    }

    /// A new context for a group whose first rank this is.
    fn lead(&self, group: &Group) -> u64 {
        context(self.hash(u64::MAX - 1, group), self.led.fetch_add(1, Relaxed))
    }

    fn hash(&self, tag: u64, group: &Group) -> u64 {
        [self.parent, tag].into_iter().chain(group.words()).fold(0, mix)
    }
}

/// The keys of a team's blocking collectives, and those of its nonblocking ones. The two never match
/// each other, so they are counted apart, and ranks may interleave them differently. MPI forbids that,
/// but other libraries allow it and mpi4py's `Iagree` relies on it.
pub(crate) struct Keys([AtomicU64; 2]);

impl Keys {
    pub fn new(context: u64) -> Self {
        Self([1, 2].map(|form| mix(context, form << 62).into()))
    }

    /// The caller must be inside the team's worker, whose lock makes the two accesses one.
    #[inline]
    pub fn next(&self, form: Form) -> u64 {
        let last = &self.0[usize::from(form != Form::Blocking)];
        let key = last.load(Relaxed).wrapping_add(GOLDEN);
        last.store(key, Relaxed);
        key
    }
}

/// 2^64 over the golden ratio. It is odd, so its multiples take every value before one repeats.
pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A team tells its kinds of traffic apart by the two lowest bits.
fn context(hash: u64, count: u64) -> u64 {
    mix(hash, count) & !3
}

/// A step of SplitMix64, which is the same in every build.
#[inline]
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    let word = (hash ^ word).wrapping_add(GOLDEN);
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn different_histories_give_different_contexts() {
        let world = Group::world(4);
        let groups = [world.include([0, 1]).unwrap(), world.include([0, 1, 3]).unwrap(), world];
        let mut contexts = vec![0, 4];
        for parent in 0..500 {
            let lineage = Lineage::new(contexts[parent]);
            for group in groups.iter().chain(&groups) {
                contexts.extend([lineage.next(group).context, lineage.lead(group)]);
            }
        }
        contexts.sort_unstable();
        assert!(contexts.windows(2).all(|pair| pair[0] != pair[1] && pair[1] % 4 == 0));
    }
}
