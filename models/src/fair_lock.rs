//! The fair lock, in a mapped word that the real `Change::on_atomic` updates.

source!("rma/src/lock.rs");

use crate::execution::{read, together, write};

pub mod remote {
    source!("transport/src/protocol/rma/update/change.rs");

    use crate::library::{Rank, Result, StallTimer};
    use std::cell::{Cell, RefCell};
    use std::rc::Rc;
    use std::time::Duration;

    pub enum Completion {
        Remote,
    }

    #[derive(Default)]
    pub struct Word {
        atomic: AtomicU64,
        /// Its last value, as no thread of the model could know it.
        pub latest: Cell<u64>,
        paused: RefCell<Vec<loom::thread::Thread>>,
    }

    /// One rank's handle on a word, and its transport too.
    pub struct Remote {
        word: Rc<Word>,
        seen: Cell<u64>,
    }

    impl Remote {
        pub fn new(word: &Rc<Word>) -> Self {
            Self { word: word.clone(), seen: Cell::new(0) }
        }

        fn change(&self, kind: Kind, after: impl FnOnce(u64) -> u64) -> Result<u64> {
            let before = Change(kind).on_atomic(&self.word.atomic).unwrap();
            self.seen.set(after(before));
            if self.word.latest.replace(self.seen.get()) != self.seen.get() {
                self.word.paused.take().iter().for_each(loom::thread::Thread::unpark);
            }
            Ok(before)
        }

        pub fn fetch_add(&self, _offset: usize, amount: u64) -> Result<u64> {
            self.change(Kind::Add(amount), |before| before.wrapping_add(amount))
        }

        pub fn compare_swap(&self, _offset: usize, expected: u64, new: u64) -> Result<u64> {
            let after = |before| if before == expected { new } else { before };
            self.change(Kind::CompareSwap { new, expected }, after)
        }

        /// Lasts until the word changes, so a waiter that is never let in is a deadlock.
        pub fn pause(&self, _: Duration) -> Result<()> {
            if self.word.latest.get() == self.seen.get() {
                self.word.paused.borrow_mut().push(loom::thread::current());
                loom::thread::park();
            }
            Ok(())
        }

        pub fn transport(&self) -> &Self {
            self
        }

        pub fn owner(&self) -> Rank {
            0
        }

        pub fn now(&self) -> Duration {
            Duration::ZERO
        }

        pub fn keep_vigil(&self, _: &mut StallTimer, _: impl FnOnce() -> String) {}

        pub fn flush_all(&self, _: Completion) -> Result<()> {
            Ok(())
        }
    }
}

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
