//! Pointers that are constants, and the variables that MPICH's programs and libraries link to.

use crate::prelude::*;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::atomic::{AtomicI32, AtomicPtr};

#[inline(always)]
pub fn buffer(buffer: Pointer) -> Pointer {
    match buffer.addr() {
        mpich::MPI_IN_PLACE => without_provenance_mut(standard::MPI_IN_PLACE),
        mpich::MPI_BUFFER_AUTOMATIC => without_provenance_mut(standard::MPI_BUFFER_AUTOMATIC),
        _ => buffer,
    }
}

/// Translates the buffer that a call has detached, if its `code` is a success. Returns the code.
///
/// # Safety
/// After a success, `place` must hold a pointer.
pub unsafe fn detached(place: Pointer, code: c_int) -> c_int {
    let place = place.cast::<usize>();
    // SAFETY: it is touched only after a success, when the caller vouches for it.
    unsafe {
        if code == standard::MPI_SUCCESS && *place == standard::MPI_BUFFER_AUTOMATIC {
            *place = mpich::MPI_BUFFER_AUTOMATIC;
        }
    }
    code
}

/// Only their addresses matter.
static WEIGHTS: [c_int; 2] = [0; 2];

#[unsafe(no_mangle)]
static MPI_UNWEIGHTED: &c_int = &WEIGHTS[0];

#[unsafe(no_mangle)]
static MPI_WEIGHTS_EMPTY: &c_int = &WEIGHTS[1];

pub fn weights(weights: Pointer) -> Pointer {
    match WEIGHTS.iter().position(|it| std::ptr::addr_eq(it, weights)) {
        Some(0) => without_provenance_mut(standard::MPI_UNWEIGHTED),
        Some(_) => without_provenance_mut(standard::MPI_WEIGHTS_EMPTY),
        None => weights,
    }
}

/// Exports variables that only MPICH's library for Fortran uses, and may set.
macro_rules! variables {
    ($($name:ident: $type:ty = $value:expr;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_upper_case_globals)]
        static $name: $type = $value;
    )*};
}

/// Room for a status, of which only the address matters.
type Placeholder = [AtomicI32; 5];

variables! {
    MPI_F_STATUS_IGNORE: AtomicPtr<c_int> = AtomicPtr::new(null_mut());
    MPI_F_STATUSES_IGNORE: AtomicPtr<c_int> = AtomicPtr::new(null_mut());
    MPI_F08_STATUS_IGNORE: AtomicPtr<AtomicI32> = AtomicPtr::new(MPIR_F08_MPI_STATUS_IGNORE_OBJ.as_ptr().cast_mut());
    MPI_F08_STATUSES_IGNORE: AtomicPtr<AtomicI32> = AtomicPtr::new(MPIR_F08_MPI_STATUSES_IGNORE_OBJ.as_ptr().cast_mut());
    MPIR_F08_MPI_STATUS_IGNORE_OBJ: Placeholder = [const { AtomicI32::new(0) }; 5];
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ: Placeholder = [const { AtomicI32::new(0) }; 5];
    MPI_T_PVAR_ALL_HANDLES: usize = standard::MPI_T_PVAR_ALL_HANDLES;
    MPIR_fortran_false: AtomicI32 = AtomicI32::new(0);
    MPIR_fortran_true: AtomicI32 = AtomicI32::new(1);
}
