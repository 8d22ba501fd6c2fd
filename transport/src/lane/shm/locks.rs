//! The locks under which a rank's memory is updated.
//!
//! They lie in the rank's mailbox, so whoever maps the memory takes them itself. An element belongs
//! to the lock of the *stripe* that holds its first byte, by its address in the owner's process. So
//! regions that overlap share their locks, and distant parts of one region seldom do.
//!
//! Invariant: a holder waits only for a lock with a higher number than any that it has, and does
//! nothing else that could wait. So only a holder's death can keep a lock taken, and that is noticed.

use crate::lane::shm::node::Node;
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::{Result, StallTimer};
use std::ops::Range;

/// The bytes that share a lock. Between two sums, taking one costs as much as summing 1 KiB.
pub(crate) const STRIPE: usize = 16 << 10;
const COUNT: usize = if cfg!(loom) { 4 } else { 256 };

/// Tries before a waiter starts to yield, and yields between its looks for dead ranks.
const SPINS: u32 = 128;

/// Alone on a prefetched pair of cache lines. It holds 0 if it is free, or else its holder's index
/// in the node, plus 1.
#[repr(C, align(128))]
pub(crate) struct Lock(AtomicU32);

#[repr(C)]
pub(crate) struct Locks([Lock; COUNT]);

/// Frees its lock when it is dropped.
pub(crate) struct Guard<'a>(&'a Lock);

impl Locks {
    /// The number of the lock for an address, of which only the low 32 bits count.
    #[inline(always)]
    fn number(address: usize) -> usize {
        // Folding keeps neighbours apart, and also addresses that differ by a power of two.
        let stripe = address as u32 as usize / STRIPE;
        (stripe ^ (stripe / COUNT) ^ (stripe / COUNT / COUNT)) % COUNT
    }

    #[inline(always)]
    pub fn of(&self, address: usize) -> &Lock {
        &self.0[Self::number(address)]
    }

    /// Takes the locks of all `addresses`.
    pub fn take_all(&self, addresses: Range<usize>, node: &Node) -> Result<Vec<Guard<'_>>> {
        let stripes = addresses.start / STRIPE..addresses.end.div_ceil(STRIPE);
        let mut wanted = [stripes.len() > 4 * COUNT; COUNT];
        stripes.take(4 * COUNT).for_each(|stripe| wanted[Self::number(stripe * STRIPE)] = true);
        self.take_wanted(wanted, node)
    }

    /// Takes the lock of each address.
    #[inline]
    pub fn take_each(
        &self,
        addresses: impl Iterator<Item = usize>,
        node: &Node,
    ) -> Result<Vec<Guard<'_>>> {
        let mut wanted = [false; COUNT];
        addresses.for_each(|address| wanted[Self::number(address)] = true);
        self.take_wanted(wanted, node)
    }

    fn take_wanted(&self, wanted: [bool; COUNT], node: &Node) -> Result<Vec<Guard<'_>>> {
        let wanted = self.0.iter().zip(wanted).filter(|&(_, is_wanted)| is_wanted);
        wanted.map(|(lock, _)| lock.take(node)).collect()
    }
}

impl Lock {
    /// Fails if a rank of `node`, which may be the holder, dies meanwhile.
    #[inline(always)]
    pub fn take(&self, node: &Node) -> Result<Guard<'_>> {
        self.try_take(node).map_or_else(|| self.contend(node), Ok)
    }

    #[inline(always)]
    pub fn try_take(&self, node: &Node) -> Option<Guard<'_>> {
        let holder = node.index() as u32 + 1;
        self.0.compare_exchange(0, holder, Acquire, Relaxed).is_ok().then(|| Guard(self))
    }

    #[cold]
    fn contend(&self, node: &Node) -> Result<Guard<'_>> {
        let (mut tries, mut stall) = (0u32, StallTimer::default());
        loop {
            let holder = self.0.load(Relaxed) as usize;
            if holder == 0
                && let Some(guard) = self.try_take(node)
            {
                return Ok(guard);
            }
            tries = tries.wrapping_add(1);
            if tries < SPINS {
                crate::sync::spin_loop();
                continue;
            }
            crate::sync::yield_now();
            if tries.is_multiple_of(SPINS) {
                node.check_lives()?;
                if let Some(member) = node.members().get(holder.wrapping_sub(1)) {
                    let what = || format!("rank {} to end an atomic update", member.rank);
                    node.note_wait(&mut stall, holder as u64, what);
                }
            }
        }
    }
}

impl Guard<'_> {
    #[inline(always)]
    pub fn holds(&self, lock: &Lock) -> bool {
        std::ptr::eq(self.0, lock)
    }
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.0.store(0, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn addresses_a_power_of_two_apart_do_not_share_a_lock() {
        for distance in (0..14).map(|shift| STRIPE << shift) {
            let numbers: HashSet<_> = (0..16).map(|i| Locks::number(i * distance)).collect();
            assert_eq!(numbers.len(), 16, "{distance} bytes apart");
        }
    }
}
