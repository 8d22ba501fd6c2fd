//! Buffers that travel with their frames, for ranks that trade long bodies.
//!
//! A body in a mailbox's ring moves each cache line twice: to the writer, and then to the reader.
//! A rank that writes its next body where it has just read one moves each line once. So a frame may
//! carry its body in a *slab*, which then belongs to the receiver. A rank spends slabs only on those
//! that send it long bodies too, so one-way traffic does not drain it, and none is ever sent back.
//!
//! Invariant: each slab is in one rank's [`Stock`] or on its way to one rank. It lies in the mailbox of the rank
//! that had it first, which outlives that rank.

use std::num::NonZeroU16;

/// How many a mailbox has.
pub(super) const SLABS: usize = 4;

/// How many of a member's bodies are remembered, and so answered with slabs.
const DUE_MAX: u8 = 2 * SLABS as u8;

/// Names a slab to the whole node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slab(pub NonZeroU16);

impl Slab {
    /// The member in whose mailbox it lies, and its index there.
    #[inline(always)]
    pub fn home(self) -> (usize, usize) {
        let number = usize::from(self.0.get() - 1);
        (number / SLABS, number % SLABS)
    }
}

/// The slabs that a rank has.
pub(super) struct Stock {
    /// The last was read last.
    held: Vec<Slab>,
    /// For each member, its recent long bodies that no slab has answered.
    due: Box<[u8]>,
}

impl Stock {
    /// That of member `me` of so many. Those whose slabs 16 bits cannot name begin with none.
    pub fn new(me: usize, members: usize) -> Self {
        let name =
            |index: usize| NonZeroU16::new((me * SLABS + index + 1).try_into().ok()?).map(Slab);
        let mut held = Vec::with_capacity(members * SLABS);
        held.extend((0..SLABS).filter_map(name));
        Self { held, due: vec![0; members].into() }
    }

    /// The slab for a long body to `member`, if it should have one.
    #[inline(always)]
    pub fn next_for(&self, member: usize) -> Option<Slab> {
        self.held.last().copied().filter(|_| self.is_due(member))
    }

    #[inline(always)]
    pub fn is_due(&self, member: usize) -> bool {
        self.due[member] > 0
    }

    /// That slab has been sent.
    #[inline(always)]
    pub fn spend(&mut self, member: usize) {
        self.held.pop();
        self.due[member] -= 1;
    }

    /// A long body from `member` has been read, perhaps from a slab.
    #[inline(always)]
    pub fn earn(&mut self, member: usize, slab: Option<Slab>) {
        self.held.extend(slab);
        self.due[member] = DUE_MAX.min(self.due[member] + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(stocks: &mut [Stock], from: usize, to: usize) -> Option<Slab> {
        let slab = stocks[from].next_for(to).inspect(|_| stocks[from].spend(to));
        stocks[to].earn(from, slab);
        slab
    }

    #[test]
    fn a_reply_goes_in_the_slab_of_its_request_and_a_stream_in_none() {
        let stocks = &mut [0, 1, 2].map(|me| Stock::new(me, 3));
        assert!((0..100).all(|_| send(stocks, 0, 2).is_none()));
        assert_eq!(send(stocks, 0, 1), None);
        let first = send(stocks, 1, 0);
        assert_eq!(first.map(Slab::home), Some((1, SLABS - 1)));
        assert!((0..100).all(|turn| send(stocks, turn % 2, 1 - turn % 2) == first));
    }

    #[test]
    fn no_slab_is_lost_or_held_twice() {
        let stocks = &mut [0, 1, 2].map(|me| Stock::new(me, 3));
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            send(stocks, random.usize(..3), random.usize(..3));
            let mut all = Vec::from_iter(stocks.iter().flat_map(|it| &it.held));
            all.sort();
            assert!(all.iter().map(|it| it.0.get()).eq(1..=3 * SLABS as u16));
        }
        assert_eq!([16_383, 16_384].map(|me| Stock::new(me, 1 << 16).held.len()), [3, 0]);
    }
}
