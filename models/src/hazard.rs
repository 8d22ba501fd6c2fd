//! The hazard pointer under which a thread uses a mapped region with no lock.

#[path = "../../transport/src/protocol/rma/hazard/slot.rs"]
mod source;

use crate::atomic::AtomicBool;
use crate::atomic::Ordering::Relaxed;
use crate::execution::{together, write};
use source::{Slot, fence_all_threads};

/// The thread goes on to another region, which the revoker may see in place of an empty slot.
pub fn revoking_waits_for_an_access() {
    const REGION: usize = 1;
    let (slot, is_revoked, memory) = (Slot::new(), AtomicBool::new(false), 0u8);
    let origin = || {
        let hazard = slot.protect(REGION);
        if !is_revoked.load(Relaxed) {
            write(&memory);
        }
        drop(hazard);
        drop(slot.protect(REGION + 1));
    };
    let revoker = || {
        is_revoked.store(true, Relaxed);
        fence_all_threads();
        slot.wait_for(REGION);
        write(&memory);
    };
    together(&[&origin, &revoker]);
}
