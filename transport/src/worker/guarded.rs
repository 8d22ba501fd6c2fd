//! State of the higher layers that the worker's lock protects, so that it needs no mutex of its
//! own.

use crate::Transport;
use std::cell::UnsafeCell;

/// A value that is accessed only while a worker's lock is held.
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
        // SAFETY: this thread holds the lock, which excludes other threads and is not reentrant, so
        // this is the only reference to the value.
        self.transport.with(|_| work(unsafe { &mut *self.value.get() }))
    }

    /// Like [`Guarded::with`], but returns `None` unless the lock favours this thread. `work` must
    /// not panic.
    #[inline(always)]
    pub fn try_with<R>(&self, work: impl FnOnce(&mut T) -> Option<R>) -> Option<R> {
        let _inside = self.transport.0.lock.try_enter()?;
        // SAFETY: this thread holds the lock, which excludes other threads and is not reentrant, so
        // this is the only reference to the value.
        work(unsafe { &mut *self.value.get() })
    }
}
