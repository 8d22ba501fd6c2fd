//! Collective algorithms, and the one engine that runs their schedules.
//!
//! An [algorithm](algorithms) turns a rank's place in a [`Team`] into a [schedule]. Planning gives
//! each of the schedule's edges its signals and its way to move bytes, once. A [`Plan`] then runs
//! the schedule any number of times, with no matching, allocation or registration. A team's
//! blocking collectives run on plans that it keeps.

pub mod algorithms;
pub mod schedule;

mod blocking;
mod collective;
mod context;
mod engine;
mod group;
mod plan;
mod team;

pub use blocking::{CACHED_BYTES_MAX, CACHED_PLANS_MAX, PIECE_MAX, PIECE_MIN, Payload, payload};
pub use collective::{Collective, Operands};
pub use farside_datatype::Kernel;
pub use group::{Group, Likeness, Span};
pub use plan::Plan;
pub use team::Team;
