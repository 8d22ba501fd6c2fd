//! Collective algorithms, and the one executor that runs their schedules.
//!
//! An [algorithm](algorithms) turns a rank's place in a [`Team`] into a [schedule]. Planning gives
//! each of the schedule's edges its signals and its way to move bytes, once. A [`Plan`] then runs
//! the schedule any number of times, with no matching, allocation or registration. A blocking or
//! [`Started`] collective needs no plan: its edges go through standing slots, or as messages.

pub mod algorithms;
pub mod schedule;

mod agreement;
mod blocking;
mod buffers;
mod cache;
mod call;
mod collective;
mod context;
mod executor;
mod group;
mod lent;
mod pattern;
mod plan;
mod reducer;
mod started;
mod stretch;
mod team;
mod variable;
mod view;

pub use buffers::{Block, Placement, Room};
pub use call::Call;
pub use collective::{Collective, Operands};
pub use group::{Group, Likeness, Span};
pub use plan::{Phase, Plan};
pub use reducer::{Operation, Reducer};
pub use started::Started;
pub use team::Team;
pub use variable::Sizes;
pub use view::{View, ViewBuilder};
