//! `libmpi_abi.so.1`: the standard ABI of MPI 5.0.
//!
//! This crate translates handles and checks arguments. Every protocol is in the crates below it.
//! To add a call, write it in an `export!` and give it a row in `signatures/mpi.h.in`.

#![cfg(target_pointer_width = "64")]

#[macro_use]
mod error;
#[macro_use]
mod export;
#[macro_use]
mod handle;
#[macro_use]
mod attribute;
#[macro_use]
mod errhandler;

mod abi;
mod abort;
mod argument;
mod attribute_integer;
mod buffer;
mod buffered;
mod collective;
mod comm;
mod datatype;
mod environment;
mod error_code;
mod file;
mod foreign;
mod fortran;
mod group;
mod info;
mod job;
mod memory;
mod message;
mod name;
mod op;
mod p2p;
mod partitioned;
mod probe;
mod region;
mod request;
mod sendrecv;
mod session;
mod status;
mod unsupported;
mod window;
