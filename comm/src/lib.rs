//! Communicators and process topologies.

mod grid;

pub use grid::{Boundary, Grid};
