//! Reaching a peer, in two levels.
//!
//! Below are the lanes, which only move bytes: shared memory, libfabric, and verbs on a real or
//! simulated device. Above them, written once, is the [`Endpoint`]: exposed regions and their keys,
//! put, get, signals, atomics and tagged messages. An endpoint never waits for a peer's program. A
//! [`Transport`] guards it, drives it while a thread waits, and leaves it to an agent thread while the program computes.
//!
//! Programs use this through the `farside` crate.

pub mod bootstrap;
#[cfg(feature = "sim")]
#[doc(hidden)]
pub mod fuzz;
pub mod settings;
#[cfg(feature = "sim")]
pub mod sim;
pub mod survey;
pub mod topology;

mod agent;
mod cache;
mod census;
mod crossing;
mod data;
mod endpoint;
mod error;
mod footprint;
mod frame;
mod gate;
mod guarded;
mod host;
mod job;
mod key;
mod lane;
mod limits;
mod memory;
mod messaging;
mod part;
mod partitioned;
mod pause;
mod progress;
mod raw;
mod region;
mod remote;
mod report;
mod scrutiny;
mod send_buffer;
mod stall;
mod stats;
mod task;
mod transfer;
mod transport;
mod update;
mod wait;
mod word;

pub use data::Data;
pub use endpoint::{
    Aside, Attachment, Claimed, Endpoint, Envelope, Exposure, Fit, Flush, GrantId, Local, RegionId,
    Request, Selector, Status, Ticket, context_beside,
};
pub use error::{Error, ErrorKind, Result, abort};
pub use footprint::Journal;
pub use frame::Signal;
pub use gate::{Gate, Pass};
pub use guarded::Guarded;
pub use host::Host;
pub use job::Job;
pub use key::{Access, ByteOrder, Key};
pub use lane::ofi::{Provider, preferred_provider, providers};
pub use memory::Memory;
pub use part::Part;
pub use partitioned::{PartitionedRecv, PartitionedSend};
pub use raw::Raw;
pub use region::Region;
pub use remote::{Flight, Remote};
pub use report::Account;
pub use send_buffer::SendBuffer;
pub use stall::Vigil;
pub use stats::Stats;
pub use task::{Task, TaskHandle};
pub use transfer::{Direction, Transfer};
pub use transport::Transport;
pub use update::{Action, Atomicity, Change, Completion, Ordering, Update};

/// The number of a process in its job, from zero.
pub type Rank = usize;
