//! The calls that MPI 3.0 removed and MPICH still has, by way of their successors.

use crate::callbacks::create_comm_errhandler;
use crate::markers::structure;
use crate::prelude::*;

/// Gives the program what `pick` makes of the lower bound and the extent of `datatype`.
///
/// # Safety
/// `result` must be null or valid for writes.
unsafe fn bound(datatype: u32, result: *mut i64, pick: fn(i64, i64) -> i64) -> c_int {
    let mut lower = 0;
    // SAFETY: the caller vouches for `result`. After a success it is not null, and has the extent.
    unsafe {
        let code = translated::MPI_Type_get_extent(datatype, &mut lower, result);
        if code == standard::MPI_SUCCESS {
            *result = pick(lower, *result);
        }
        code
    }
}

export!(
    fn MPI_Address(location: Pointer, address: *mut i64) -> c_int {
        translated::MPI_Get_address(location, address)
    }

    fn MPI_Errhandler_create(function: Pointer, errhandler: *mut u32) -> c_int {
        create_comm_errhandler(function, errhandler)
    }

    fn MPI_Errhandler_get(comm: u32, errhandler: *mut u32) -> c_int {
        translated::MPI_Comm_get_errhandler(comm, errhandler)
    }

    fn MPI_Errhandler_set(comm: u32, errhandler: u32) -> c_int {
        translated::MPI_Comm_set_errhandler(comm, errhandler)
    }

    fn MPI_Type_extent(datatype: u32, extent: *mut i64) -> c_int {
        bound(datatype, extent, |_, extent| extent)
    }

    fn MPI_Type_lb(datatype: u32, lower: *mut i64) -> c_int {
        bound(datatype, lower, |lower, _| lower)
    }

    fn MPI_Type_ub(datatype: u32, upper: *mut i64) -> c_int {
        bound(datatype, upper, i64::wrapping_add)
    }

    fn MPI_Type_hvector(
        count: c_int,
        length: c_int,
        stride: i64,
        old: u32,
        new: *mut u32,
    ) -> c_int {
        translated::MPI_Type_create_hvector(count, length, stride, old, new)
    }

    fn MPI_Type_hindexed(
        count: c_int,
        lengths: *mut c_int,
        places: *mut i64,
        old: u32,
        new: *mut u32,
    ) -> c_int {
        translated::MPI_Type_create_hindexed(count, lengths, places, old, new)
    }

    fn MPI_Type_struct(
        count: c_int,
        lengths: *mut c_int,
        places: *mut i64,
        types: *mut u32,
        new: *mut u32,
    ) -> c_int {
        structure(translated::MPI_Type_create_struct, count, (lengths, places, types), new)
    }
);
