//! `farside run`, `info` and `tune`, driven as a user would. Most ranks are bash scripts.

mod client;
mod deaths;
mod failure;
mod handover;
mod harness;
mod info;
mod isolation;
mod limits;
mod mpiexec;
mod old_kernel;
mod output;
mod protocol;
mod reports;
mod signals;
mod start;
mod tune;
