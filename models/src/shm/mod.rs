//! Models of the shared-memory lane.

pub mod alarm;
pub mod counters;
pub mod frames;
pub mod stripes;

#[path = "../../../transport/src/lane/shm/locks.rs"]
pub mod locks;
#[path = "../../../transport/src/lane/shm/mailbox.rs"]
pub mod mailbox;
#[path = "../../../transport/src/lane/shm/queue.rs"]
pub mod queue;
#[path = "../../../transport/src/lane/shm/slabs.rs"]
pub mod slabs;

/// Stands in for a node whose ranks never die.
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

        pub fn note_wait(&self, _: &mut crate::StallTimer, _: u64, _: impl FnOnce() -> String) {}

        pub fn check_lives(&self) -> crate::Result<()> {
            Ok(())
        }
    }
}
