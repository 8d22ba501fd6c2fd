//! The gate. [`crate::kernel`] says what `membarrier` is taken to do.

source!("transport/src/worker/lock.rs");

use crate::execution::{together, write};
use crate::kernel::this_thread;

fn bump(mut pass: BiasedGuard<'_, u32>) {
    write(&*pass);
    *pass += 1;
}

pub fn the_owner_and_a_visitor() {
    let gate = BiasedLock::unowned(0);
    gate.claim();
    let (enter, visit) = (|_| bump(gate.enter()), |_| bump(gate.visit()));
    together(&[&|| (0..2).for_each(enter), &|| (0..2).for_each(visit)]);
    let pass = gate.enter();
    assert_eq!((*pass, pass.way), (4, Way::Fast));
}

pub fn a_second_thread_and_a_visitor() {
    let gate = BiasedLock::unowned(0);
    gate.claim();
    together(&[&|| bump(gate.enter()), &|| bump(gate.enter()), &|| bump(gate.visit())]);
    let pass = gate.enter();
    assert_eq!((*pass, pass.way), (3, Way::Locked));
}

pub fn two_threads_claim_it() {
    let gate = BiasedLock::unowned(0);
    let work = || {
        gate.claim();
        bump(gate.enter());
    };
    together(&[&work, &work]);
    assert_eq!(*gate.enter(), 2);
}
