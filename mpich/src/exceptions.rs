//! Calls with a constant in a place where the table of signatures shows none.

use crate::pointers::detached;
use crate::prelude::*;

/// Translates the constants among the `integers` that made `datatype`, if `code` is a success.
/// Returns the code.
///
/// # Safety
/// After a success, `integers` must be as `MPI_Type_get_contents` or its large form has filled them.
unsafe fn contents(datatype: u32, integers: *mut c_int, code: c_int) -> c_int {
    if code != standard::MPI_SUCCESS {
        return code;
    }
    let (datatype, mut len, mut combiner) = (Datatype::to_standard(datatype), 0, 0);
    // SAFETY: each pointer is to a local.
    unsafe {
        library::MPI_Type_get_envelope_c(datatype, &mut len, &mut 0, &mut 0, &mut 0, &mut combiner)
    };
    if !matches!(combiner, standard::MPI_COMBINER_SUBARRAY | standard::MPI_COMBINER_DARRAY) {
        return code;
    }
    // SAFETY: the call has filled as many as the envelope says, which for these is at least two.
    let integers = unsafe { std::slice::from_raw_parts_mut(integers, len as usize) };
    let [others @ .., order] = integers else { return code };
    *order = Order::to_mpich(*order);
    if combiner == standard::MPI_COMBINER_DARRAY {
        // They end with the distributions, their arguments and the grid, for each dimension.
        let dimensions = others[2] as usize;
        let mut lists = others.rchunks_exact_mut(dimensions.max(1)).skip(1);
        for to_mpich in [Darg::to_mpich, Distrib::to_mpich] {
            lists.next().into_iter().flatten().take(dimensions).for_each(|it| *it = to_mpich(*it));
        }
    }
    code
}

/// Fortran's integer for a file. That of `MPI_FILE_NULL` is 0.
fn file_to_integer(file: usize) -> c_int {
    // SAFETY: the call takes any handle, and follows no pointer.
    if file == 0 { 0 } else { unsafe { translated::MPI_File_toint(file) } }
}

fn file_from_integer(integer: c_int) -> usize {
    // SAFETY: the call takes any integer.
    if integer == 0 { 0 } else { unsafe { translated::MPI_File_fromint(integer) } }
}

export!(
    fn MPI_Type_get_contents(
        datatype: u32,
        max_integers: c_int,
        max_addresses: c_int,
        max_datatypes: c_int,
        integers: *mut c_int,
        addresses: *mut i64,
        datatypes: *mut u32,
    ) -> c_int {
        let code = translated::MPI_Type_get_contents(
            datatype,
            max_integers,
            max_addresses,
            max_datatypes,
            integers,
            addresses,
            datatypes,
        );
        contents(datatype, integers, code)
    }

    fn MPI_Type_get_contents_c(
        datatype: u32,
        max_integers: i64,
        max_addresses: i64,
        max_counts: i64,
        max_datatypes: i64,
        integers: *mut c_int,
        addresses: *mut i64,
        counts: *mut i64,
        datatypes: *mut u32,
    ) -> c_int {
        let code = translated::MPI_Type_get_contents_c(
            datatype,
            max_integers,
            max_addresses,
            max_counts,
            max_datatypes,
            integers,
            addresses,
            counts,
            datatypes,
        );
        contents(datatype, integers, code)
    }

    fn MPI_File_set_view(
        file: usize,
        start: i64,
        etype: u32,
        filetype: u32,
        datarep: Pointer,
        info: u32,
    ) -> c_int {
        let start = if start == mpich::MPI_DISPLACEMENT_CURRENT {
            standard::MPI_DISPLACEMENT_CURRENT
        } else {
            start
        };
        translated::MPI_File_set_view(file, start, etype, filetype, datarep, info)
    }

    fn MPI_File_c2f(file: usize) -> c_int {
        file_to_integer(file)
    }
    fn MPI_File_toint(file: usize) -> c_int {
        file_to_integer(file)
    }
    fn MPI_File_f2c(integer: c_int) -> usize {
        file_from_integer(integer)
    }
    fn MPI_File_fromint(integer: c_int) -> usize {
        file_from_integer(integer)
    }

    fn MPI_Buffer_detach(buffer: Pointer, size: *mut c_int) -> c_int {
        detached(buffer, translated::MPI_Buffer_detach(buffer, size))
    }

    fn MPI_Buffer_detach_c(buffer: Pointer, size: *mut i64) -> c_int {
        detached(buffer, translated::MPI_Buffer_detach_c(buffer, size))
    }

    fn MPI_Comm_detach_buffer(comm: u32, buffer: Pointer, size: *mut c_int) -> c_int {
        detached(buffer, translated::MPI_Comm_detach_buffer(comm, buffer, size))
    }

    fn MPI_Comm_detach_buffer_c(comm: u32, buffer: Pointer, size: *mut i64) -> c_int {
        detached(buffer, translated::MPI_Comm_detach_buffer_c(comm, buffer, size))
    }

    fn MPI_Session_detach_buffer(session: u32, buffer: Pointer, size: *mut c_int) -> c_int {
        detached(buffer, translated::MPI_Session_detach_buffer(session, buffer, size))
    }

    fn MPI_Session_detach_buffer_c(session: u32, buffer: Pointer, size: *mut i64) -> c_int {
        detached(buffer, translated::MPI_Session_detach_buffer_c(session, buffer, size))
    }
);
