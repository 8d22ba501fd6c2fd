//! The primitives through which threads and processes order their memory.
//!
//! Code with a loom model takes them from here. `models/` compiles that code with `cfg(loom)`, and
//! so gets primitives whose every interleaving loom can explore.

#[cfg(loom)]
pub use crate::shim::*;
#[cfg(not(loom))]
pub use real::*;

#[cfg(not(loom))]
mod real {
    pub use rustix::thread::{MembarrierCommand, membarrier};
    pub use rustix_futex_sync::{RawMutex, lock_api};
    pub use std::hint::spin_loop;
    pub use std::sync::atomic;
    pub use std::thread::yield_now;

    /// Counts from 1, in the order in which threads first ask.
    #[inline]
    pub fn thread_number() -> usize {
        static NEXT: atomic::AtomicUsize = atomic::AtomicUsize::new(1);
        thread_local!(static NUMBER: usize = NEXT.fetch_add(1, atomic::Ordering::Relaxed));
        NUMBER.with(|number| *number)
    }

    /// A number that no other live thread has.
    #[inline(always)]
    pub fn this_thread() -> usize {
        // In a shared library, the address of a thread-local variable would cost a call.
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the ABI keeps the thread pointer there.
        unsafe {
            let pointer;
            std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(pure, readonly, nostack, preserves_flags));
            pointer
        }
        #[cfg(not(target_arch = "x86_64"))]
        // SAFETY: it has no preconditions.
        unsafe {
            libc::pthread_self() as usize
        }
    }
}
