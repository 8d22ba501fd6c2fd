//! Collective algorithms, and the one engine that runs their schedules.
//!
//! An [algorithm](algorithms) turns a rank's place in a [`Team`] into a [schedule]. Planning gives
//! each of the schedule's edges its signals and its way to move bytes, once. A [`Plan`] then runs
//! the schedule any number of times, with no matching, allocation or registration.

pub mod algorithms;
pub mod schedule;

mod collective;
mod engine;
mod plan;
mod team;

pub use collective::Collective;
pub use plan::Plan;
pub use team::Team;
