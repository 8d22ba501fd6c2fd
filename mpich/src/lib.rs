//! MPICH's ABI on top of farside's MPI library, for programs that cannot be rebuilt.
//!
//! This library only translates: handles, constants, statuses and callbacks. Every call's work and
//! its checks are those of `libmpi_abi.so.1`. `build.rs` generates most calls from the table of
//! signatures, and the files here have those that need more. `bin/with-farside` preloads it under
//! MPICH's names. A library for Fortran, MPICH's own or the one in `fortran/`, calls it like any C
//! program.
//!
//! Invariant: each function is as unsafe as its C declaration. The program must pass what the MPI
//! standard asks for, and what it passes is handed on with the same extent and lifetime.

#![allow(non_snake_case, clippy::too_many_arguments)]

/// Exports each function under its name, and with a `P` before that for profiling tools.
///
/// The body may do what the MPI standard lets that call do with its arguments.
macro_rules! export {
    ($($(#[doc = $doc:literal])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty $body:block)*) => {$(
        const _: () = {
            #[allow(unsafe_op_in_unsafe_fn)]
            #[inline(always)]
            unsafe extern "C" fn $name($($argument: $type),*) -> $result $body

            export!(@symbol stringify!($name), $name($($argument: $type),*) -> $result);
            export!(@symbol concat!("P", stringify!($name)), $name($($argument: $type),*) -> $result);
        };
    )*};
    (@symbol $symbol:expr, $name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn symbol($($argument: $type),*) -> $result {
                // SAFETY: the MPI standard has the program keep each pointer valid, for the extent
                // and the time that this call uses it.
                unsafe { $name($($argument),*) }
            }
        };
    };
}

mod attributes;
mod callbacks;
mod constants;
mod datarep;
mod errors;
mod exceptions;
mod extensions;
mod lengths;
mod loading;
mod markers;
mod pointers;
mod removed;
mod requests;
mod status;
mod translate;

/// What every file of calls needs.
mod prelude {
    pub use crate::constants::*;
    pub use crate::errors::Error;
    pub use crate::status::Status;
    pub use crate::translate::{Direction::*, Mpich, Sort, Standard};
    pub(crate) use crate::{library, mpich, standard, translated};
    pub use std::ffi::c_int;

    /// A pointer that is only passed on.
    pub type Pointer = *mut std::ffi::c_void;
}

/// The constants of the standard ABI.
#[allow(dead_code)]
mod standard {
    include!(concat!(env!("OUT_DIR"), "/standard.rs"));
}

/// Those of MPICH's.
#[allow(dead_code)]
mod mpich {
    include!(concat!(env!("OUT_DIR"), "/mpich.rs"));
}

/// The calls of farside's library.
#[allow(dead_code, unsafe_op_in_unsafe_fn)]
mod library {
    use crate::loading::address;
    use crate::prelude::*;
    use std::ffi::CStr;
    use std::mem::transmute;

    include!(concat!(env!("OUT_DIR"), "/library.rs"));
}

/// The same with MPICH's types.
#[allow(dead_code, unsafe_op_in_unsafe_fn, clippy::let_and_return, clippy::unnecessary_cast)]
mod translated {
    use crate::prelude::*;
    use crate::translate::{Array, One, short_room};
    use crate::{lengths, pointers};

    include!(concat!(env!("OUT_DIR"), "/translated.rs"));
}

mod exports {
    use crate::prelude::*;

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
