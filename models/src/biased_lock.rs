//! The biased lock. [`crate::shim`] says what `membarrier` is taken to do.

#[path = "../../transport/src/worker/lock.rs"]
pub mod source;

use crate::execution::{together, write};
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use source::{BiasedGuard, BiasedLock};

fn bump(mut guard: BiasedGuard<'_, u32>) {
    write(&*guard);
    *guard += 1;
}

pub fn the_owner_and_a_visitor() {
    let lock = BiasedLock::unowned(0);
    lock.claim();
    let (enter, visit) = (|_| bump(lock.enter()), |_| bump(lock.visit()));
    together(&[&|| (0..2).for_each(enter), &|| (0..2).for_each(visit)]);
    assert_eq!(lock.try_enter().as_deref(), Some(&4));
}

pub fn a_second_thread_and_a_visitor() {
    let lock = BiasedLock::unowned(0);
    lock.claim();
    together(&[&|| bump(lock.enter()), &|| bump(lock.enter()), &|| bump(lock.visit())]);
    assert!(lock.try_enter().is_none());
    assert_eq!(*lock.enter(), 3);
}

pub fn two_threads_claim_it() {
    let lock = BiasedLock::unowned(0);
    let work = || {
        lock.claim();
        bump(lock.enter());
    };
    together(&[&work, &work]);
    assert_eq!(*lock.enter(), 2);
}

/// The first thread may mark its seat when the second has long been favoured, and is inside.
pub fn the_favour_moves() {
    let lock = BiasedLock::unowned(0);
    lock.claim();
    let enter = |_| bump(lock.enter());
    together(&[&|| (0..2).for_each(enter), &|| (0..3).for_each(enter)]);
    (0..2).for_each(enter);
    assert_eq!(lock.try_enter().as_deref(), Some(&7));
}

/// The first thread comes back when the second is done, and may not have seen any of its stores.
pub fn the_favour_has_moved() {
    let (lock, is_done) = (BiasedLock::unowned(0), AtomicBool::new(false));
    lock.claim();
    let first = || _ = is_done.load(Relaxed).then(|| bump(lock.enter()));
    let second = || {
        (0..2).for_each(|_| bump(lock.enter()));
        is_done.store(true, Relaxed);
    };
    together(&[&first, &second]);
}
