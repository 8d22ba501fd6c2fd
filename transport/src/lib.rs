//! Reaching a peer. Each module uses only those above it in this table.
//!
//! | Module | Its one job |
//! |---|---|
//! | `job` | Bootstrap, settings, topology, who is where. Read-only once started. |
//! | `memory` | Buffers, registration and its cache, the arena, and copies that may race. |
//! | `lane` | Shared memory, verbs, libfabric and the simulator. They only move bytes. |
//! | `endpoint` | One peer: its route, outbox and tickets. |
//! | `protocol` | Active messages, one-sided operations and tagged messages, each once for all lanes. Together they are a [`Worker`], which never waits for a peer's program. |
//! | `worker` | Running a worker: its lock, progress, waiting, the agent and tasks, behind a [`Transport`]. A rank has a pool of them. |
//! | `check` | What `FARSIDE_CHAOS` and `FARSIDE_CHECK` add. |
//! | `handle` | The owning handles that the other crates use. |
//!
//! Programs use this through the `farside` crate.

mod check;
mod endpoint;
mod error;
#[cfg(feature = "sim")]
#[doc(hidden)]
pub mod fuzz;
mod handle;
mod job;
mod lane;
mod memory;
mod protocol;
mod stats;
pub mod sync;
mod worker;

pub use check::footprint::Journal;
pub use endpoint::Ticket;
pub use error::{Error, ErrorKind, Result, abort, abort_status, warn};
pub use handle::job::Job;
pub use handle::matched::Matched;
pub use handle::partitioned::{PartitionedRecv, PartitionedSend};
pub use handle::region::Region;
pub use handle::remote::{Batch, Remote, WordAtomic};
pub use handle::send_buffer::SendBuffer;
pub use handle::transfer::{Direction, Transfer};
pub use job::host::Host;
pub use job::stall::StallTimer;
pub use job::threading::{Threading, WORKERS_MAX};
pub use job::{bootstrap, settings, topology};
pub use lane::ofi::{Provider, preferred_provider, providers};
#[cfg(feature = "sim")]
pub use lane::sim;
pub use lane::survey;
pub use lane::verbs::usual_connections;
pub use memory::Memory;
pub use memory::arena::{BLOCK_ALIGN, BLOCK_MAX};
pub use memory::cache::Caching;
pub use memory::data::Data;
pub use memory::raw::Raw;
pub use protocol::Worker;
pub use protocol::am::Signal;
pub use protocol::rma::accumulate::{Accumulate, Action, Atomicity, Completion, Ordering};
pub use protocol::rma::key::{Access, ByteOrder, Key};
pub use protocol::rma::part::Part;
pub use protocol::rma::{Attachment, Exposure, Flight, Flush, GrantId, Local, RegionId};
pub use protocol::slabs::Slab;
pub use protocol::slots::{Filled, SlotPeer, SlotRoom, Vacancy};
pub use protocol::tag::{Aside, Claimed, Envelope, Fit, Request, Selector, Status, context_beside};
pub use stats::Stats;
pub use worker::guarded::Guarded;
pub use worker::lock::{BiasedGuard, BiasedLock};
pub use worker::report::Account;
pub use worker::task::{Task, TaskHandle};
pub use worker::transport::Transport;
pub use worker::watch::{Watch, Watched, already_concluded};

use job::fork::turn_child_away;

/// The number of a process in its job, from zero.
pub type Rank = usize;
