//! Communicators and process topologies.
//!
//! A [`Communicator`] is a [`Team`](farside_collectives::Team), which has the ranks, the context
//! and the collectives, and perhaps a [`Topology`].

mod adjacency;
mod communicator;
mod exchange;
mod graph;
mod grid;
mod inter;
mod topology;

pub use adjacency::Adjacency;
pub use communicator::Communicator;
pub use farside_collectives::{Group, Likeness, Span};
pub use graph::{Edge, Graph, Neighbour};
pub use grid::{Boundary, Grid, fill_dims};
pub use inter::Bridge;
pub use topology::{Neighbours, Topology};
