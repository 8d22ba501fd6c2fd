//! Error codes, and the errors that this layer raises itself.
//!
//! A class has MPICH's number. The library's other codes are moved above all of MPICH's classes, and
//! the program's own above MPICH's `MPI_ERR_LASTCODE`.

use crate::prelude::*;
use standard::{MPI_ERR_ABI, MPI_ERR_LASTCODE, MPI_SUCCESS, MPI_T_ERR_NOT_SUPPORTED};
use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Mutex;

const MPICH_LAST_CLASS: c_int = mpich::MPI_ERR_ABI;
const MPICH_LASTCODE: c_int = mpich::MPI_ERR_LASTCODE;
const LIBRARY_SHIFT: c_int = 1 << 20;
const PROGRAM_SHIFT: c_int = MPICH_LASTCODE - MPI_ERR_LASTCODE;

pub struct Error;

impl Sort for Error {
    type Mpich = c_int;
    type Standard = c_int;
    const UNWRITTEN: c_int = c_int::MIN;

    #[inline]
    fn to_standard(code: c_int) -> c_int {
        match code {
            ..=MPI_SUCCESS => code,
            1..=MPICH_LAST_CLASS => ErrorClass::to_standard(code),
            MPICH_LASTCODE.. => code - PROGRAM_SHIFT,
            _ if (0..MPI_ERR_LASTCODE).contains(&(code - LIBRARY_SHIFT)) => code - LIBRARY_SHIFT,
            // It is no code, and must not become one.
            _ => -code,
        }
    }

    #[inline(always)]
    fn to_mpich(code: c_int) -> c_int {
        if code == MPI_SUCCESS { MPI_SUCCESS } else { failure_to_mpich(code) }
    }
}

#[cold]
fn failure_to_mpich(code: c_int) -> c_int {
    match code {
        ..MPI_SUCCESS if code > -MPICH_LASTCODE && code < -MPICH_LAST_CLASS => -code,
        ..=MPI_ERR_ABI | MPI_T_ERR_NOT_SUPPORTED => ErrorClass::to_mpich(code),
        ..MPI_ERR_LASTCODE => code + LIBRARY_SHIFT,
        _ => code.saturating_add(PROGRAM_SHIFT),
    }
}

/// Raises an error of the standard ABI's `class` on `MPI_COMM_SELF`, and returns its code for MPICH.
/// Outside `MPI_Init` and `MPI_Finalize` it is fatal.
#[cold]
pub fn raise(class: c_int, message: &str) -> c_int {
    static CODES: Mutex<BTreeMap<String, c_int>> = Mutex::new(BTreeMap::new());
    let (mut has_begun, mut has_ended) = (0, 0);
    // SAFETY: each pointer is to a local or to a C string that outlives its call.
    unsafe {
        library::MPI_Initialized(&mut has_begun);
        library::MPI_Finalized(&mut has_ended);
        if has_begun == 0 || has_ended != 0 {
            fail(message);
        }
        let code = *CODES.lock().unwrap().entry(message.into()).or_insert_with(|| {
            let (mut code, text) = (class, CString::new(message).unwrap_or_default());
            library::MPI_Add_error_code(class, &mut code);
            library::MPI_Add_error_string(code, text.as_ptr().cast_mut().cast());
            code
        });
        library::MPI_Comm_call_errhandler(standard::MPI_COMM_SELF, code);
        Error::to_mpich(code)
    }
}

/// Ends the process, where no error can be returned.
pub fn fail(message: &str) -> ! {
    eprintln!("farside: {message}");
    // SAFETY: it has no preconditions. Exit handlers must not run, for they may call MPI.
    unsafe { libc::_exit(1) }
}
