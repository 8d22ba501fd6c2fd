//! State of the layers above that the gate protects, so that it needs no mutex of its own.

use crate::Transport;
use std::cell::UnsafeCell;

/// A value that one thread at a time may change, for the price of entering the library.
pub struct Guarded<T> {
    transport: Transport,
    value: UnsafeCell<T>,
}

// SAFETY: only the thread that is inside the transport's gate touches the value.
unsafe impl<T: Send> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    /// Puts `value` behind the gate of `transport`.
    pub fn new(transport: Transport, value: T) -> Self {
        Self { transport, value: UnsafeCell::new(value) }
    }

    /// Runs `work` inside the library, under the rules of [`Transport::with`].
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: this thread is inside the gate, which it cannot enter twice.
        self.transport.with(|_| work(unsafe { &mut *self.value.get() }))
    }

    /// The same, if this thread can enter at once. `work` must not panic.
    #[inline(always)]
    pub fn at_once<R>(&self, work: impl FnOnce(&mut T) -> Option<R>) -> Option<R> {
        let _inside = self.transport.0.gate.try_enter()?;
        // SAFETY: as above.
        work(unsafe { &mut *self.value.get() })
    }
}
