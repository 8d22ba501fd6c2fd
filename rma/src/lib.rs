//! Typed one-sided access to exposed memory.
//!
//! One rule keeps this safe even if a value is forgotten: what outlives a call is moved in, and
//! what is borrowed is finished with before the call returns. While a peer may write memory, it is
//! reached by copies and atomics, never by a reference.

mod debug;
mod lock;
mod memory;
mod place;
mod region;
mod remote;
mod separate;
mod shape;
mod storage;
mod window;

pub use lock::{Lock, LockWord, Locked};
pub use memory::{Flow, Model, WindowMemory};
pub use place::{Place, Strided};
pub use region::{Region, with_exposed};
pub use remote::{Pending, Remote};
pub use separate::Separate;
pub use shape::Word;
pub use storage::{Buffer, Storage};
pub use window::{Backing, Dynamic, DynamicWindow, RawWindow, Reach, Window, WindowOptions};
