//! One thread's hazard pointer.
//!
//! Its thread stores what it is about to use, and then checks that this is still allowed. A revoker
//! withdraws the permission, and then looks at the slot. That is Dekker's protocol, which needs a
//! full fence between the store and the load on both sides. The revoker pays for both, with
//! `membarrier`.

use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicUsize, compiler_fence};
use crate::sync::{MembarrierCommand, membarrier, yield_now};

/// Alone on a prefetched pair of cache lines.
#[repr(align(128))]
pub(super) struct Slot {
    /// The thread that has it, or 0.
    pub thread: AtomicUsize,
    /// The address of what that thread is using, or 0.
    protected: AtomicUsize,
}

/// Keeps a revoker waiting. Its thread may have only one at a time, and must not enter a worker.
#[must_use]
pub(crate) struct Hazard<'a>(&'a Slot);

impl Slot {
    pub const fn new() -> Self {
        Self { thread: AtomicUsize::new(0), protected: AtomicUsize::new(0) }
    }

    /// The caller must check its permission after this.
    #[inline(always)]
    pub fn protect(&self, address: usize) -> Hazard<'_> {
        // A revoker that sees this may conclude that the thread's last access is over.
        self.protected.store(address, Release);
        compiler_fence(SeqCst); // `fence_all_threads` makes this a full fence
        Hazard(self)
    }

    /// Waits until its thread is not using `address`, whose permission has been withdrawn and fenced.
    pub fn wait_for(&self, address: usize) {
        while self.protected.load(Acquire) == address {
            yield_now();
        }
    }

    pub fn is_of(&self, thread: usize) -> bool {
        self.thread.load(Relaxed) == thread
    }
}

impl Drop for Hazard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.protected.store(0, Release);
    }
}

/// Has every thread of the process run a full fence.
pub(super) fn fence_all_threads() {
    if membarrier(MembarrierCommand::PrivateExpedited).is_err() {
        crate::abort("membarrier stopped working, so threads cannot be kept apart");
    }
}
