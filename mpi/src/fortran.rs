//! What the C library knows of Fortran: its statuses, and gfortran's default kinds and booleans.
//!
//! The standard lets a program set the last two only where the library does not know them.

use crate::argument::{Out, OutArray};
use crate::error::Result;
use crate::handle::Handle;
use crate::info::Info;
use crate::status::Status;
use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicPtr;

/// Exports variables for the addresses of Fortran's constants. The Fortran library sets them as it
/// is loaded.
macro_rules! addresses {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        static $name: AtomicPtr<Status> = AtomicPtr::new(std::ptr::null_mut());
    )*};
}

addresses!(
    MPI_F_STATUS_IGNORE,
    MPI_F_STATUSES_IGNORE,
    MPI_F08_STATUS_IGNORE,
    MPI_F08_STATUSES_IGNORE
);

/// Exports calls that copy a status, which has one layout in every language.
macro_rules! status_conversions {
    ($($name:ident),*) => {
        export!($(
            fn $name(#[len(1)] from: &[Status], to: Out<Status>) -> Result<()> {
                to.give(from[0])
            }
        )*);
    };
}

status_conversions!(
    MPI_Status_c2f,
    MPI_Status_c2f08,
    MPI_Status_f2c,
    MPI_Status_f2f08,
    MPI_Status_f082c,
    MPI_Status_f082f
);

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
