//! Communicators and process topologies.

mod communicator;
mod grid;

pub use communicator::Communicator;
pub use grid::{Boundary, Grid};
