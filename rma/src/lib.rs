//! Typed one-sided access to exposed memory.
//!
//! The API stays sound even if a value is leaked with `mem::forget`. An operation that outlives its
//! call takes ownership of its buffers, and one that borrows them finishes before the borrow ends.
//! Memory that a peer may be writing is accessed only by copies and atomics, never through a
//! reference.

mod array;
mod debug;
mod lock;
mod memory;
mod one_shot;
mod place;
mod region;
mod remote;
mod separate;
mod shape;
mod storage;
mod window;

pub use array::DistributedArray;
pub use lock::{Lock, LockWord, Locked};
pub use memory::{Flow, Model, WindowMemory};
pub use one_shot::{OneShot, giving_back};
pub use place::{Place, Strided};
pub use region::{Region, with_exposed};
pub use remote::{Pending, Remote};
pub use separate::Separate;
pub use shape::Word;
pub use storage::{Buffer, Storage, only};
pub use window::{Backing, Dynamic, DynamicWindow, RawWindow, Reach, Window, WindowOptions};
