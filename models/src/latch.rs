//! The latch of an MPI request.

#[path = "../../mpi/src/request/latch.rs"]
mod source;

use crate::execution::{together, write};
use source::Latch;

pub fn one_thread_holds_it() {
    let latch = Latch::new(0);
    let work = || {
        let mut held = latch.lock();
        write(&*held);
        *held += 1;
    };
    together(&[&work, &work]);
    assert_eq!(*latch.lock(), 2);
}
