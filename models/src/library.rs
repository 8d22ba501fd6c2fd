//! What the library's files import from the rest of the library: other such files, and stand-ins.
//! The crate's root exports all of it.

#[path = "../../transport/src/sync.rs"]
pub mod sync;

pub use crate::biased_lock::source::{BiasedGuard, BiasedLock};
pub use crate::fair_lock::remote::Remote;

use crate::execution::{read, write};

pub type Rank = usize;
pub type Result<T> = std::result::Result<T, ()>;

/// A range of bytes, whose copies loom checks for races.
#[derive(Clone, Copy)]
pub struct Raw(*mut u8, usize);

impl Raw {
    pub fn new(start: *mut u8, len: usize) -> Self {
        Self(start, len)
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self(bytes.as_ptr().cast_mut(), bytes.len())
    }

    pub fn ptr(self) -> *mut u8 {
        self.0
    }

    pub fn len(self) -> usize {
        self.1
    }

    pub fn slice(self, offset: usize, len: usize) -> Self {
        assert!(offset + len <= self.1);
        Self(self.0.wrapping_add(offset), len)
    }

    pub fn prefetch_to_write(self) {}

    /// A range is known to loom by its first byte, so models copy equal ranges or disjoint ones.
    ///
    /// # Safety
    /// `source` must be valid for reads and this range for writes.
    pub unsafe fn copy_from(self, source: Self) {
        read(source.0);
        write(self.0);
        // SAFETY: the caller vouches for both ranges, and `slice` checks that the bytes fit.
        unsafe { self.slice(0, source.1).0.copy_from(source.0, source.1) };
    }
}

pub fn turn_child_away() -> ! {
    unreachable!("no model forks")
}

pub fn abort(why: &str) -> ! {
    panic!("{why}")
}

#[derive(Default)]
pub struct StallTimer(());

pub mod job {
    pub fn has_threads() -> bool {
        true
    }
}

pub mod lane {
    pub(crate) use crate::shm;

    pub const HEAD_MAX: usize = 56;

    /// # Safety
    /// `room` must be valid for writes of the head's length.
    pub unsafe fn put_head(head: &[u8], room: *mut u8) {
        // SAFETY: the caller has made room.
        unsafe { room.copy_from(head.as_ptr(), head.len()) }
    }

    pub trait Payload: Copy {
        fn len(self) -> usize;
        /// # Safety
        /// The body must be valid for reads, and `room` for writes.
        unsafe fn copy_to(self, room: super::Raw);
    }

    impl Payload for super::Raw {
        fn len(self) -> usize {
            self.len()
        }

        unsafe fn copy_to(self, room: Self) {
            // SAFETY: the caller keeps the body readable and `room` writable.
            unsafe { room.copy_from(self) }
        }
    }
}

pub mod memory {
    pub mod mapping {
        pub struct Mapping;

        impl Mapping {
            pub fn bytes(&self) -> crate::Raw {
                unreachable!("models keep their mailboxes on the stack")
            }
        }
    }
}
