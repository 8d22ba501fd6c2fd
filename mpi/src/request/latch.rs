//! The lock of a request. It costs a program with one thread no atomic instruction, which would wait
//! for the stores of the message just sent.
//!
//! Invariant: a latch is closed only inside the one lock that all share.

use farside_transport::BiasedLock;
use farside_transport::sync::atomic::AtomicBool;
use farside_transport::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use farside_transport::sync::lock_api::{GuardNoSend, Mutex, RawMutex};

pub type Latch<T> = Mutex<Closed, T>;

static GATE: BiasedLock<()> = BiasedLock::unowned(());

/// Makes latches cheap for this thread, unless they are for another.
pub fn favour_this_thread() {
    GATE.claim();
}

pub struct Closed(AtomicBool);

// SAFETY: the lock makes the look and the closing one step, and Acquire pairs with the opening.
unsafe impl RawMutex for Closed {
    const INIT: Self = Self(AtomicBool::new(false));
    type GuardMarker = GuardNoSend;

    /// Threads wait for a request with its latch open, so none holds it for long.
    #[inline(always)]
    fn lock(&self) {
        while !self.try_lock() {
            farside_transport::sync::yield_now();
        }
    }

    #[inline(always)]
    fn try_lock(&self) -> bool {
        let _alone = GATE.enter();
        let was_open = !self.0.load(Acquire);
        if was_open {
            self.0.store(true, Relaxed);
        }
        was_open
    }

    #[inline(always)]
    unsafe fn unlock(&self) {
        self.0.store(false, Release);
    }
}
