//! The constants of `mpi.h`, under their own names. Handles and addresses are `usize`.
//!
//! `ERROR_CLASSES` holds the name and the text of each error class.

#![allow(dead_code, reason = "the ABI has constants for calls that the library lacks")]

use std::ffi::c_int;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

/// `MPI_Aint`. It is as wide as `MPI_Count`, so one type serves both in the `_c` forms.
pub type Aint = i64;
