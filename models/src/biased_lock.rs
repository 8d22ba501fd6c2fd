//! The biased lock. [`crate::shim`] says what `membarrier` is taken to do.

#[path = "../../transport/src/worker/lock.rs"]
pub mod source;

use crate::execution::{together, write};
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
