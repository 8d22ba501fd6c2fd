//! The striped locks of updates.

use super::locks::{Locks, STRIPE};
use super::node::Node;
use crate::execution::{together, write};

pub fn free_locks() -> Locks {
    // SAFETY: all zeroes is free.
    unsafe { std::mem::zeroed() }
}

pub fn a_stripe_has_one_holder() {
    let (locks, stripes) = (free_locks(), [0u8; 2]);
    let whole = || {
        let _guards = locks.take_all(0..2 * STRIPE, &Node).unwrap();
        stripes.iter().for_each(|stripe| write(stripe));
    };
    let elements = || {
        if let Some(_guard) = locks.of(0).try_take(&Node) {
            write(&stripes[0]);
        }
        let _guard = locks.of(STRIPE).take(&Node).unwrap();
        write(&stripes[1]);
    };
    together(&[&whole, &elements]);
    together(&[&whole, &whole]);
}
