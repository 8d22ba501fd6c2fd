//! The counters of windows and of notified puts, in mapped memory.
//!
//! Only the striped lock is the real one. The rest is a copy, with `Relaxed` for the library's
//! volatile accesses, which loom cannot follow.

use super::locks::Locks;
use super::node::Node;
use super::stripes::free_locks;
use crate::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::atomic::{AtomicU64, fence};
use crate::execution::{read, together, wait_until, write};

/// `SignalArea::has`, by way of `Region::read`.
fn has(counter: &AtomicU64, least: u64) -> bool {
    let value = counter.load(Relaxed);
    fence(Acquire);
    value >= least
}

/// `TargetMemory::count`.
fn add(counter: &AtomicU64, locks: &Locks) {
    let _guard = locks.of(0).take(&Node).unwrap();
    fence(Release);
    counter.store(counter.load(Relaxed) + 1, Relaxed);
}

/// Twice: post, start, put, complete and wait. A fence's rounds are signals like the post.
pub fn an_exposure_epoch() {
    let (window, locks, [posts, completions]) = (0u8, free_locks(), [0; 2].map(AtomicU64::new));
    let target = |epoch| {
        write(&window);
        posts.store(epoch, Release);
        wait_until(|| has(&completions, epoch));
        read(&window);
    };
    let origin = |epoch| {
        wait_until(|| has(&posts, epoch));
        write(&window);
        add(&completions, &locks);
    };
    together(&[&|| (1..=2).for_each(target), &|| (1..=2).for_each(origin)]);
}

pub fn two_origins_notify() {
    let (data, locks, count) = ([0u8; 2], free_locks(), AtomicU64::new(0));
    let origin = |rank: usize| {
        write(&data[rank]);
        add(&count, &locks);
    };
    let owner = || {
        if has(&count, 2) {
            data.iter().for_each(|put| read(put));
        }
    };
    together(&[&|| origin(0), &|| origin(1), &owner]);
    assert!(has(&count, 2));
}
