//! The standing slots of collectives between two ranks of a node, in a ring of four.

#[path = "../../transport/src/protocol/slots/ring.rs"]
mod source;

use crate::execution::{read, together, wait_until, write};
use source::{Ring, SLOTS, Taken};

fn empty_ring() -> Ring {
    // SAFETY: all zeroes is an empty ring.
    unsafe { std::mem::zeroed() }
}

/// Fills the slot with `number`, which is its key and its note too.
fn fill(ring: &Ring, number: u64, taken_back: Taken) {
    write(ring.slot(number).body().ptr());
    ring.slot(number).publish(number, (number, number as u32), 8, taken_back);
}

/// Waits for the slot with `key`, and reads it.
fn take(ring: &Ring, taken: Taken, key: u64) -> Taken {
    wait_until(|| ring.find(taken, key).inspect(|&number| assert_eq!(number, key)).is_some());
    assert_eq!(ring.slot(key).label(), (key as u32, 8));
    read(ring.slot(key).body().ptr());
    taken.with(key)
}

/// The receiver takes the second slot before the first, which the sender then fills again.
pub fn a_slot_is_filled_again_once_it_is_taken() {
    let ring = empty_ring();
    ring.set_taken(Taken::NONE);
    let sender = || {
        for number in 1..=SLOTS + 1 {
            wait_until(|| number <= ring.taken().limit());
            fill(&ring, number, Taken::NONE);
        }
    };
    let receiver = || {
        let mut taken = Taken::NONE;
        for key in [2, 1, SLOTS + 1] {
            taken = take(&ring, taken, key);
            ring.set_taken(taken);
        }
    };
    together(&[&sender, &receiver]);
}

/// The sender hears what has been taken only from a slot that comes the other way.
pub fn a_reply_frees_slots() {
    let (out, back) = (empty_ring(), empty_ring());
    let sender = || {
        fill(&out, 1, Taken::NONE);
        take(&back, Taken::NONE, 1);
        assert!(back.slot(1).taken_back().limit() > SLOTS);
        fill(&out, SLOTS + 1, Taken::NONE);
    };
    together(&[&sender, &|| fill(&back, 1, take(&out, Taken::NONE, 1))]);
}
