//! Keeping the child of a fork from harming its parent.
//!
//! A child inherits the job's shared memory, devices and launcher, none of which are its own. So
//! whatever could reach the parent leaves a [`Precaution`] here, which the child takes before
//! libc's `fork` returns.

use rustix_futex_sync::Mutex;
use slab::Slab;
use std::sync::Once;

type Action = Box<dyn Fn() + Send>;

/// It is held across a fork, so that the child finds it whole.
static ACTIONS: Mutex<Slab<Action>> = Mutex::new(Slab::new());

/// An action that the child of each fork takes, until this is dropped.
pub(crate) struct Precaution(usize);

impl Precaution {
    /// `action` must take no lock, since the thread that holds one is missing in the child.
    pub fn new(action: impl Fn() + Send + 'static) -> Self {
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(|| {
            // SAFETY: the three run in turn on the thread that forks. libc drops them if we are unloaded.
            unsafe { libc::pthread_atfork(Some(hold), Some(release), Some(act)) };
        });
        let action = Box::new(action);
        Self(ACTIONS.lock().insert(action))
    }
}

impl Drop for Precaution {
    fn drop(&mut self) {
        let action = ACTIONS.lock().remove(self.0);
        drop(action); // with the lock free, in case it owns another precaution
    }
}

extern "C" fn hold() {
    std::mem::forget(ACTIONS.lock());
}

/// # Safety
/// This thread must have called [`hold`].
unsafe extern "C" fn release() {
    // SAFETY: `hold` has forgotten its guard.
    unsafe { ACTIONS.force_unlock() }
}

/// Takes each precaution once. A child's own children inherit their effect.
///
/// # Safety
/// This thread must have called [`hold`].
unsafe extern "C" fn act() {
    // SAFETY: the caller holds the lock, until `release`.
    unsafe {
        for (_, action) in &mut *ACTIONS.data_ptr() {
            action();
            std::mem::forget(std::mem::replace(action, Box::new(|| {})));
        }
        release();
    }
}

/// Ends a child that has called on its parent's job. It could only hang, or disturb the parent.
#[cold]
pub(crate) fn turn_child_away() -> ! {
    crate::error::warn("the child of a fork cannot use its parent's job, so it exits");
    // SAFETY: it has no preconditions. Exit handlers must not run, for they may be what called.
    unsafe { libc::_exit(1) }
}
