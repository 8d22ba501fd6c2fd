//! One process's share of a block-cyclically distributed array (MPI 5.0, section 5.1.4).

use super::bounds::scale;
use super::{Layout, Order};
use crate::Error::{self, Overflow};

/// How one dimension is dealt out: `block` indices to each of `owners` in turn, until none is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deal {
    /// The array's size in this dimension.
    pub size: usize,
    /// How many indices an owner gets at a time. Not 0.
    pub block: usize,
    /// The number of owners that take turns.
    pub owners: usize,
    /// The owner whose share is wanted. It must be less than `owners`.
    pub owner: usize,
}

impl Layout {
    /// One owner's share of a block-cyclic array of `inner`. Its bounds are those of the whole array.
    pub fn distributed(deals: &[Deal], order: Order, inner: &Self) -> Result<Self, Error> {
        let mut layout = inner.clone();
        for dimension in order.fastest_first(deals.len()) {
            let Deal { size, block, owners, owner } = deals[dimension];
            if block == 0 || owner >= owners {
                return Err(Error::Deal { dimension });
            }
            let offset = |index| scale(index, layout.extent()).ok_or(Overflow);
            // An owner whose first turn never comes starts at the end.
            let (first, round) =
                (owner.saturating_mul(block).min(size), owners.saturating_mul(block));
            let (rounds, rest) = ((size - first) / round, (size - first) % round);
            let stride = if rounds > 1 { offset(round)? } else { 0 };
            let parts = [
                (1, offset(first)?, Self::strided(rounds, block, stride, &layout)?),
                (rest.min(block), offset(size - rest)?, layout.clone()),
            ];
            layout = Self::structure(&parts)?.resized(0, offset(size)?)?;
        }
        Ok(layout)
    }
}
