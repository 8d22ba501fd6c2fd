//! `libfarside.so`: for programs that keep their own MPI. It exports no `MPI_` name.
//!
//! This crate translates handles and checks arguments, for plans by a vote. The protocols are in the
//! crates below it.
//! To add a call, write it in an `export!`, and declare it with the same parameters in
//! `include/farside.h` and `include/farside.f90`.

#![cfg(target_pointer_width = "64")]

#[macro_use]
mod export;
#[macro_use]
mod handle;

mod access;
mod argument;
mod datatype;
mod exclusive;
mod frameless;
mod memory;
mod plan;
mod planning;
mod region;
mod remote;
mod request;
mod team;
mod vote;
