//! What a rank learns as its job starts, and the system that it runs on.

pub mod bootstrap;
pub(crate) mod census;
pub(crate) mod fabric;
pub(crate) mod fork;
pub(crate) mod host;
pub(crate) mod limits;
mod packing;
pub mod settings;
pub(crate) mod stall;
pub(crate) mod threading;
pub mod topology;
