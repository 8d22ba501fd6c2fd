//! `MPI_LB` and `MPI_UB`, which set the bounds of a struct. The standard ABI has no such types, so the
//! struct is made without them, and then resized.

use crate::prelude::*;
use std::slice::from_raw_parts;

/// The lengths, places and types of a struct's blocks.
type Blocks<N> = (*mut N, *mut i64, *mut u32);

/// Makes a struct by `create`, which knows no markers.
///
/// # Safety
/// The arguments after `create` must be as the standard asks for that call.
pub unsafe fn structure<N: Copy + Into<i64>>(
    create: unsafe fn(N, *mut N, *mut i64, *mut u32, *mut u32) -> c_int,
    count: N,
    (lengths, places, types): Blocks<N>,
    new: *mut u32,
) -> c_int {
    let is_marker = |datatype: &u32| matches!(*datatype, mpich::MPI_LB | mpich::MPI_UB);
    let len = count.into().max(0) as usize;
    let is_refused = lengths.is_null() || places.is_null() || types.is_null();
    // SAFETY: the caller vouches that each array has `len` elements, and none is null where it is
    // read. The other pointers are to locals, or are passed on as they came.
    unsafe {
        if is_refused || !from_raw_parts(types, len).iter().any(is_marker) {
            return create(count, lengths, places, types, new);
        }
        let blocks = || (0..len).map(|at| (*lengths.add(at), *places.add(at), *types.add(at)));
        let (mut markers, data): (Vec<_>, Vec<_>) = blocks().partition(|it| is_marker(&it.2));
        markers.retain(|it| it.0.into() != 0);
        let mut lengths = Vec::from_iter(data.iter().map(|it| it.0.into()));
        let (mut places, mut types): (Vec<_>, Vec<_>) = data.iter().map(|it| (it.1, it.2)).unzip();
        let (mut inner, mut lower, mut extent) = (0, 0, 0);
        let code = translated::MPI_Type_create_struct_c(
            data.len() as i64,
            lengths.as_mut_ptr(),
            places.as_mut_ptr(),
            types.as_mut_ptr(),
            &mut inner,
        );
        if code != standard::MPI_SUCCESS {
            return code;
        }
        translated::MPI_Type_get_extent(inner, &mut lower, &mut extent);

        // With no marker of its own, a bound is that of all blocks, the other markers included.
        let marked = |marker| markers.iter().filter(move |it| it.2 == marker).map(|it| it.1);
        let upper = lower + extent;
        let lower =
            marked(mpich::MPI_LB).min().unwrap_or(marked(mpich::MPI_UB).fold(lower, i64::min));
        let upper =
            marked(mpich::MPI_UB).max().unwrap_or(marked(mpich::MPI_LB).fold(upper, i64::max));
        let code =
            translated::MPI_Type_create_resized(inner, lower, upper.wrapping_sub(lower), new);
        translated::MPI_Type_free(&mut inner);
        code
    }
}

export!(
    fn MPI_Type_create_struct(
        count: c_int,
        lengths: *mut c_int,
        places: *mut i64,
        types: *mut u32,
        new: *mut u32,
    ) -> c_int {
        structure(translated::MPI_Type_create_struct, count, (lengths, places, types), new)
    }

    fn MPI_Type_create_struct_c(
        count: i64,
        lengths: *mut i64,
        places: *mut i64,
        types: *mut u32,
        new: *mut u32,
    ) -> c_int {
        structure(translated::MPI_Type_create_struct_c, count, (lengths, places, types), new)
    }
);
