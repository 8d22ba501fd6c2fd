//! The lock of a request. Below `MPI_THREAD_MULTIPLE` it takes no atomic instruction, which would
//! wait for the stores of the message just sent.

use crate::job::has_threads;
use farside_transport::sync::atomic::AtomicBool;
use farside_transport::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use farside_transport::sync::lock_api::{GuardNoSend, Mutex, RawMutex};

pub type Latch<T> = Mutex<Closed, T>;

pub struct Closed(AtomicBool);

// SAFETY: where threads may race, the swap makes the look and the closing one step, and its Acquire
// pairs with the opening. At lower levels of thread support the program keeps its calls apart.
unsafe impl RawMutex for Closed {
    const INIT: Self = Self(AtomicBool::new(false));
    type GuardMarker = GuardNoSend;

    /// Threads wait for a request with its latch open, so none holds it for long.
    #[inline(always)]
    fn lock(&self) {
        if !self.try_lock() {
            self.lock_later();
        }
    }

    #[inline(always)]
    fn try_lock(&self) -> bool {
        if has_threads() {
            return !self.0.swap(true, Acquire);
        }
        let was_open = !self.0.load(Relaxed);
        self.0.store(true, Relaxed);
        was_open
    }

    #[inline(always)]
    unsafe fn unlock(&self) {
        self.0.store(false, Release);
    }
}

impl Closed {
    #[cold]
    fn lock_later(&self) {
        assert!(has_threads(), "a request was used from inside a call that is using it");
        while !self.try_lock() {
            farside_transport::sync::yield_now();
        }
    }
}
