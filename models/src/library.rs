//! What the included files import from the rest of the library: other included files, and stand-ins.

pub use crate::engine::worker::*;
pub use crate::fair_lock::remote::*;
pub use crate::gate::BiasedLock;
pub use raw::Raw;

pub type Rank = usize;
pub type Result<T> = std::result::Result<T, ()>;

mod raw {
    source!("transport/src/memory/raw.rs");

    impl Raw {
        /// # Safety
        /// Nobody else may use the bytes meanwhile, which is what loom then checks.
        pub unsafe fn claim(self) {
            if self.len > 0 {
                crate::execution::write(self.ptr);
            }
        }

        /// A range is known to loom by its first byte, so models copy equal ranges or disjoint ones.
        ///
        /// # Safety
        /// `source` must be valid for reads and this range for writes.
        pub unsafe fn copy_from(self, source: Self) {
            crate::execution::read(source.ptr);
            crate::execution::write(self.ptr);
            // SAFETY: the same contract.
            unsafe { self.slice(0, source.len).ptr.copy_from(source.ptr, source.len) };
        }
    }
}

pub fn abort(why: &str) -> ! {
    panic!("{why}")
}

#[derive(Default)]
pub struct StallTimer(());

impl StallTimer {
    pub fn keep(&mut self, _: &lane::shm::node::Node, _: u64, _: impl FnOnce() -> String) {}
}

pub mod schedule {
    pub const WINDOW: usize = 2;
}

pub mod lane {
    pub const HEAD_MAX: usize = 56;

    pub mod shm {
        pub(crate) use crate::stripes as locks;

        pub mod node {
            pub struct Node;

            pub struct Member {
                pub rank: usize,
            }

            impl Node {
                pub fn index(&self) -> usize {
                    0
                }

                pub fn members(&self) -> &[Member] {
                    &[]
                }

                pub fn check_lives(&self) -> crate::library::Result<()> {
                    Ok(())
                }
            }
        }
    }

    pub mod network {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct RemoteAddress {
            pub address: u64,
            pub key: u64,
        }

        impl RemoteAddress {
            pub fn skip(self, bytes: usize) -> Self {
                Self { address: self.address + bytes as u64, ..self }
            }
        }

        #[derive(Clone, Copy)]
        pub struct Rights;

        impl Rights {
            pub fn include(self, _: Self) -> bool {
                true
            }
        }
    }
}
