//! Reaching a peer.
#![allow(dead_code)]

pub mod bootstrap;

mod error;

mod host;

mod lane;

mod raw;

pub mod settings;

#[cfg(feature = "sim")]
pub mod sim;

mod stats;

pub use error::{Error, ErrorKind, Result};
pub use host::Host;
pub use raw::Raw;
pub use stats::Stats;

/// The number of a process in its job, from zero.
pub type Rank = usize;
