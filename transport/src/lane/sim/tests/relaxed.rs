//! What relaxed PCIe ordering takes away, and what it leaves.

use super::*;

const RELAXED: Rights = Rights { relaxed: true, remote_atomic: false, ..ALL_RIGHTS };

/// What a word of relaxed memory ends as, if 1 and 2 are written to it with `between` between them.
fn overwritten(seed: u64, between: impl Fn(&mut End, &mut End)) -> u64 {
    let (switch, mut a, mut b) = connected(Sim::new(seed));
    // SAFETY: the memory outlives the device.
    a.peer.key = unsafe { b.device.register(b.memory, RELAXED) }.unwrap().remote;
    for value in [1, 2] {
        a.set_word(0, value);
        a.post_rdma(Rdma::Write, 0, 8);
        a.complete(1);
        if value == 1 {
            between(&mut a, &mut b);
        }
    }
    settle(&switch);
    b.word(0)
}

#[test]
fn a_write_passes_an_earlier_one_to_the_same_word() {
    sometimes(|seed| overwritten(seed, |_, _| {}) != 2);
}

#[test]
fn a_read_or_a_received_send_keeps_them_apart() {
    let read = |a: &mut End, _: &mut End| {
        a.post_rdma(Rdma::Read, 8, 8);
        a.complete(1);
    };
    let send = |a: &mut End, b: &mut End| {
        b.receive(Receives::Shared, 8, 8);
        a.post(a.send(8, 8));
        a.complete(1);
        b.complete(1);
    };
    never(|seed| overwritten(seed, read) != 2 || overwritten(seed, send) != 2);
}

#[test]
#[should_panic = "memory for atomics must not have relaxed ordering"]
fn memory_for_atomics_cannot_be_relaxed() {
    let (_, mut end, _) = unconnected(Sim::new(0));
    // SAFETY: the memory outlives the device.
    _ = unsafe { end.device.register(end.memory, Rights { relaxed: true, ..ALL_RIGHTS }) };
}
