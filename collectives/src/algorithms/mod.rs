//! Pure functions from a rank's place in a team to its [`Schedule`](crate::schedule::Schedule).
//!
//! Each collective has a function that chooses an algorithm, and a module of the same name with the
//! algorithms themselves. The choice, the segment size and the order of reduction depend only on
//! values that all ranks share.
//!
//! The caller checks that the rank and root are in the team, and that buffer sizes fit a `usize`.

pub mod allgather;
pub mod allreduce;
pub mod barrier;
pub mod broadcast;
mod exchange;
mod shares;
mod simple;

pub use allgather::allgather;
pub use allreduce::allreduce;
pub use barrier::barrier;
pub use broadcast::broadcast;
pub use exchange::{Side, exchange};
pub(crate) use simple::schedule;

/// Bytes in a segment on one node, before rounding to elements: few enough to stay in cache.
pub const NODE_SEGMENT: usize = 128 << 10;

/// Bytes in a segment across nodes, before rounding to elements: enough to hide a message's cost.
pub const NETWORK_SEGMENT: usize = 256 << 10;

/// A rank's place in its team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// This rank.
    pub rank: usize,
    /// How many ranks there are.
    pub size: usize,
    /// Whether all of them share a node.
    pub one_node: bool,
}

impl Shape {
    /// The segment size: as many whole elements as fit, and at least one.
    fn segment(self, element_size: usize) -> usize {
        let target = if self.one_node { NODE_SEGMENT } else { NETWORK_SEGMENT };
        (target - target % element_size.max(1)).max(element_size)
    }

    /// The rank `distance` places up the ring of all ranks. The distance is at most `size`.
    fn above(self, distance: usize) -> usize {
        (self.rank + distance) % self.size
    }

    /// The rank `distance` places down that ring.
    fn below(self, distance: usize) -> usize {
        self.above(self.size - distance)
    }
}

/// The powers of two below `limit`: the distances to a rank's partners, round by round.
fn doublings(limit: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..limit.next_power_of_two().ilog2()).map(|round| 1 << round)
}
