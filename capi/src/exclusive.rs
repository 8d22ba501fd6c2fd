//! State that the header reserves for one thread at a time.

use farside_transport::{Result, error};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// It takes no lock, which would cost a short collective much of its time. Its flag is no
/// protection, but finds the common misuse: a call while another thread waits.
pub struct Exclusive<T> {
    busy: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the header has the program order its calls on one plan or request.
unsafe impl<T: Send> Sync for Exclusive<T> {}

impl<T> Exclusive<T> {
    pub fn new(value: T) -> Self {
        Self { busy: false.into(), value: value.into() }
    }

    /// Runs `work` on the value. After a panic in that, it stays busy.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        if self.busy.load(Relaxed) {
            return Err(error!(Phase, "another thread is using this handle. Let them take turns"));
        }
        self.busy.store(true, Relaxed);
        // SAFETY: the program keeps other threads out, and the flag this one.
        let result = work(unsafe { &mut *self.value.get() });
        self.busy.store(false, Relaxed);
        result
    }

    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}
