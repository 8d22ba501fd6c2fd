//! `farside run` and `farside info`, driven as a user would. Most ranks are bash scripts.

mod client;
mod failure;
mod harness;
mod info;
mod output;
mod protocol;
mod signals;
mod start;
