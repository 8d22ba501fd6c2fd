//! What `transport/src/sync.rs` gives under `cfg(loom)`, with what the models take Linux to promise.

pub mod atomic;

pub use lock_api;
pub use loom::hint::spin_loop;
pub use loom::thread::yield_now;
pub use this_thread as thread_number;

use crate::execution::shadows;
use atomic::{AtomicU32, is_intact};
use loom::sync::{Condvar, Mutex, MutexGuard};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// A `membarrier` has each other thread run a fence, somewhere in its program. That falls either
/// before a given compiler fence or after it, so all that precedes one of the two happens before all
/// that follows the other. Two updates of one hidden word say just that. They would also order two
/// threads' compiler fences, so in any model only one thread runs those.
pub fn meet_membarrier() {
    static HIDDEN: u8 = 0;
    shadows().words.of(&HIDDEN).fetch_add(1, AcqRel);
}

#[derive(PartialEq)]
pub enum MembarrierCommand {
    RegisterPrivateExpedited,
    PrivateExpedited,
}

#[track_caller]
pub fn membarrier(command: MembarrierCommand) -> Result<(), ()> {
    if command == MembarrierCommand::PrivateExpedited && is_intact() {
        meet_membarrier();
    }
    Ok(())
}

/// A number that no other thread has had.
pub fn this_thread() -> usize {
    static NEXT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(1);
    loom::thread_local!(static NUMBER: usize = NEXT.fetch_add(1, Relaxed));
    NUMBER.with(|number| *number)
}

/// The byte gives it an address of its own.
pub struct RawMutex(u8);

// SAFETY: it holds the guard of its shadow while it is locked.
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: Self = Self(0);
    type GuardMarker = lock_api::GuardNoSend;

    fn lock(&self) {
        let shadows = shadows();
        let (mutex, held) = shadows.mutexes.of(self);
        let guard = mutex.lock().unwrap();
        // SAFETY: a model unlocks before its shadows go.
        held.set(Some(unsafe {
            std::mem::transmute::<MutexGuard<'_, ()>, MutexGuard<'static, ()>>(guard)
        }));
    }

    fn try_lock(&self) -> bool {
        false // so that each model takes the longer way, which does all that the shorter does
    }

    unsafe fn unlock(&self) {
        drop(shadows().mutexes.of(self).1.take());
    }
}

/// A sleep with no time limit, so that a lost wake-up is a deadlock.
#[derive(Default)]
pub struct Futex(Mutex<()>, Condvar);

impl Futex {
    pub fn wait(&self, word: &AtomicU32, expected: u32) {
        let bucket = self.0.lock().unwrap();
        if word.load(Relaxed) == expected {
            drop(self.1.wait(bucket));
        }
    }

    pub fn wake(&self) {
        let _bucket = self.0.lock().unwrap();
        self.1.notify_all();
    }
}
