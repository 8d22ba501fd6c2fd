//! Handles that own something of a worker's, and give it back when they are dropped.

mod access;
pub(crate) mod job;
pub(crate) mod matched;
mod messaging;
pub(crate) mod partitioned;
pub(crate) mod region;
pub(crate) mod remote;
pub(crate) mod send_buffer;
pub(crate) mod transfer;
