//! State that `farside.h` allows only one thread at a time to use.

use farside_transport::{Result, error};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A cell with no lock, because locking would be a large part of a short collective's time. The `busy`
/// flag does not synchronize threads. It only detects the common misuse: a call while another thread
/// is waiting on the same handle.
pub struct Exclusive<T> {
    busy: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: `farside.h` allows only one thread at a time to use a plan or a request, so the value is
// never accessed concurrently. It may pass between threads, which `T: Send` permits.
unsafe impl<T: Send> Sync for Exclusive<T> {}

impl<T> Exclusive<T> {
    pub fn new(value: T) -> Self {
        Self { busy: false.into(), value: value.into() }
    }

    /// Runs `work` on the value. If `work` panics, the cell stays busy.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        if self.busy.load(Relaxed) {
            return Err(error!(Phase, "another thread is using this handle. Let them take turns"));
        }
        self.busy.store(true, Relaxed);
        // SAFETY: this is the only reference to the value. `farside.h` forbids concurrent use by other
        // threads, and `busy` rejects a reentrant call on this one.
        let result = work(unsafe { &mut *self.value.get() });
        self.busy.store(false, Relaxed);
        result
    }

    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}
