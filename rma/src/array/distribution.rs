//! Which rank owns each element of an array that is dealt out in equal blocks.

use farside_transport::{Rank, Result, error};
use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct Distribution {
    pub len: usize,
    /// The elements of each rank, but for the last ones. It is at least 1.
    pub block: usize,
    /// `usize::MAX / block`. A batch finds an owner for each element, and dividing is slow.
    reciprocal: usize,
}

impl Distribution {
    pub fn new(len: usize, ranks: usize) -> Self {
        let block = len.div_ceil(ranks).max(1);
        Self { len, block, reciprocal: usize::MAX / block }
    }

    /// The owner of an element, and its index there.
    #[inline(always)]
    pub fn locate(self, index: usize) -> (Rank, usize) {
        #[cold]
        fn divide(index: usize, block: usize) -> (Rank, usize) {
            (index / block, index % block)
        }
        // It is never too high, and too low only if `index * block` is near 2^64 or above.
        let product = index.wrapping_add(1) as u128 * self.reciprocal as u128;
        let estimate = (product >> usize::BITS) as usize;
        let rest = index - estimate * self.block;
        if rest < self.block { (estimate, rest) } else { divide(index, self.block) }
    }

    pub fn range_of(self, rank: Rank) -> Range<usize> {
        let start = |rank: Rank| rank.saturating_mul(self.block).min(self.len);
        start(rank)..start(rank.saturating_add(1))
    }

    /// Fails unless the array has `count` elements from `index` on.
    #[inline(always)]
    pub fn check(self, index: usize, count: usize) -> Result<()> {
        #[cold]
        fn outside(index: usize, count: usize, len: usize) -> farside_transport::Error {
            error!(Range, "{count} elements at index {index} do not fit in an array of {len}")
        }
        let fits = index <= self.len && count <= self.len - index;
        if fits { Ok(()) } else { Err(outside(index, count, self.len)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locating_is_dividing() {
        for len in [1, 2, 7, 1000, 1 << 32, (1 << 40) + 3, usize::MAX] {
            for ranks in [1, 2, 3, 7, 1024, 1_000_003] {
                let it = Distribution::new(len, ranks);
                let borders = [1, 2, ranks - 1].map(|rank| it.range_of(rank).start);
                let near = borders.into_iter().flat_map(|at| [at.saturating_sub(1), at]);
                for index in near.chain([0, len / 3, len - 1]).filter(|&index| index < len) {
                    assert_eq!(it.locate(index), (index / it.block, index % it.block));
                    assert!(it.range_of(it.locate(index).0).contains(&index));
                }
            }
        }
    }
}
