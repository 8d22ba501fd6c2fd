//! Collective algorithms, and the one engine that runs their schedules.

pub mod algorithms;
pub mod schedule;
