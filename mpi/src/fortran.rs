//! What the library assumes of a Fortran compiler: gfortran's default kinds and booleans.
//!
//! The standard lets a program set these only where the library does not know them.

use crate::argument::{Out, OutArray};
use crate::error::Result;
use crate::handle::Handle;
use crate::info::Info;
use std::ffi::{c_int, c_void};

const SIZES: [(&str, &str); 4] =
    [("logical", "4"), ("integer", "4"), ("real", "4"), ("double_precision", "8")];

const OPTIONAL_TYPES: &str = "logical1 logical2 logical4 logical8 logical16 \
    integer1 integer2 integer4 integer8 integer16 real2 real4 real8 real16 \
    complex4 complex8 complex16 complex32 double_complex";

fn already_set() -> Result<()> {
    Err(error!(MPI_ERR_ABI, "the properties of Fortran are fixed. Get them, and check your own"))
}

export!(
    fn MPI_Abi_get_fortran_info(info: Out<Handle<Info>>) -> Result<()> {
        let facts = Info::default();
        SIZES.iter().for_each(|&(name, size)| facts.set(format!("mpi_{name}_size"), size));
        OPTIONAL_TYPES
            .split(' ')
            .for_each(|name| facts.set(format!("mpi_{name}_supported"), "true"));
        facts.give(info)
    }

    fn MPI_Abi_set_fortran_info(_info: &Info) -> Result<()> {
        already_set()
    }

    fn MPI_Abi_get_fortran_booleans(
        logical_size: c_int,
        #[len(logical_size)] logical_true: OutArray<u8>,
        #[len(logical_size)] logical_false: OutArray<u8>,
        is_set: Out<c_int>,
    ) -> Result<()> {
        if ![1, 2, 4, 8, 16].contains(&logical_size) {
            return Err(error!(MPI_ERR_ARG, "no LOGICAL has {logical_size} bytes"));
        }
        let lowest = if cfg!(target_endian = "little") { 0 } else { logical_size - 1 };
        logical_true.give((0..).map(|index| u8::from(index == lowest)))?;
        logical_false.give(std::iter::repeat(0))?;
        is_set.give(1)
    }

    fn MPI_Abi_set_fortran_booleans(
        _logical_size: c_int,
        _logical_true: *const c_void,
        _logical_false: *const c_void,
    ) -> Result<()> {
        already_set()
    }
);
