//! State of the layers above that the lock protects, so that it needs no mutex of its own.

use crate::Transport;
use std::cell::UnsafeCell;

/// A value that one thread at a time may change, for the price of entering the library.
pub struct Guarded<T> {
    transport: Transport,
    value: UnsafeCell<T>,
}

// SAFETY: only the thread that is inside the transport's lock touches the value.
unsafe impl<T: Send> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    /// Puts `value` behind the lock of `transport`.
    pub fn new(transport: Transport, value: T) -> Self {
        Self { transport, value: UnsafeCell::new(value) }
    }

    /// Runs `work` inside the library, under the rules of [`Transport::with`].
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: this thread is inside the lock, which it cannot enter twice.
        self.transport.with(|_| work(unsafe { &mut *self.value.get() }))
    }

    /// The same, if this thread can enter at once. `work` must not panic.
    #[inline(always)]
    pub fn try_with<R>(&self, work: impl FnOnce(&mut T) -> Option<R>) -> Option<R> {
        let _inside = self.transport.0.lock.try_enter()?;
        // SAFETY: this thread is inside the lock, which it cannot enter twice.
        work(unsafe { &mut *self.value.get() })
    }
}
