//! The fair lock, in a mapped word that the real `Atomic::on_atomic` updates.

pub mod remote;
#[path = "../../../rma/src/lock.rs"]
mod source;

use crate::execution::{read, together, write};
use remote::Remote;
use source::{Lock, LockWord};

/// Three ranks each get the lock and leave it free. `None` is a reader that passes the queue.
fn contend(ways: [Option<Lock>; 3]) {
    let (word, guarded) = (std::rc::Rc::<remote::Word>::default(), 0u8);
    let hold = |rank: usize| {
        let (remote, lock) = (Remote::new(&word), ways[rank].unwrap_or(Lock::Shared));
        let word = LockWord::new(&remote, 0);
        ways[rank].map_or_else(|| word.pass(), |lock| word.acquire(lock)).unwrap();
        match lock {
            Lock::Shared => read(&guarded),
            Lock::Exclusive => write(&guarded),
        }
        word.release(lock).unwrap();
    };
    together(&[&|| hold(0), &|| hold(1), &|| hold(2)]);
    assert_eq!(word.latest.get(), 0);
}

pub fn writers_and_a_reader() {
    contend([Lock::Exclusive, Lock::Shared, Lock::Exclusive].map(Some));
}

pub fn readers_and_a_writer() {
    contend([Some(Lock::Shared), Some(Lock::Exclusive), None]);
}
