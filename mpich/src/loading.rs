//! Loading farside's library, and refusing programs that were not built for MPICH.
//!
//! The library has the same symbols as this one, so it is opened apart and called by address.

use crate::errors::fail;
use crate::prelude::*;
use libc::{RTLD_LAZY, RTLD_LOCAL, RTLD_NOLOAD, RTLD_NOW};
use libc::{dl_phdr_info, dlclose, dlerror, dlopen, dlsym};
use library::SYMBOLS;
use std::ffi::{CStr, CString};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// The loader expands `$ORIGIN` to this library's folder.
const LIBRARY: &CStr = c"$ORIGIN/../../mpi/lib/libmpi_abi.so.1";

const SONAME: &CStr = c"libmpi_abi.so.1";

/// They are written while the loader holds its lock, before any call can be made.
static ADDRESSES: [AtomicPtr<std::ffi::c_void>; SYMBOLS.len()] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; SYMBOLS.len()];

/// Whether the program itself links to a library of the standard ABI.
static IS_STANDARD: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOADING: extern "C" fn() = load;

extern "C" fn load() {
    // SAFETY: the names are C strings, and the library's initializers ask nothing of the caller.
    // After a failure, `dlerror` gives a C string.
    unsafe {
        IS_STANDARD.store(!dlopen(SONAME.as_ptr(), RTLD_NOW | RTLD_NOLOAD).is_null(), Relaxed);
        let found = |pointer: Pointer| {
            if pointer.is_null() {
                let cause = CStr::from_ptr(dlerror()).to_string_lossy();
                fail(&format!(
                    "with-farside cannot load the MPI library: {cause}. Install it again"
                ));
            }
            pointer
        };
        let library = found(dlopen(LIBRARY.as_ptr(), RTLD_NOW | RTLD_LOCAL));
        for (symbol, address) in SYMBOLS.iter().zip(&ADDRESSES) {
            address.store(found(dlsym(library, symbol.as_ptr())), Relaxed);
        }
    }
}

/// The address of the library's function `SYMBOLS[index]`.
#[inline(always)]
pub fn address(index: usize) -> Pointer {
    ADDRESSES[index].load(Relaxed)
}

/// The files that this process has loaded, each before those that it links to. The program's name is empty.
fn loaded_files() -> Vec<CString> {
    unsafe extern "C" fn add(object: *mut dl_phdr_info, _: usize, files: Pointer) -> c_int {
        // SAFETY: the loader describes an object with a C string for a name, and passes on `files`.
        unsafe { (*files.cast::<Vec<CString>>()).push(CStr::from_ptr((*object).dlpi_name).into()) };
        0
    }
    let mut files = Vec::new();
    // SAFETY: `add` takes just such a vector.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
}

/// Where a loaded `file`, or a library that it links to, defines each of `symbols`.
fn definitions<const N: usize>(file: &CStr, symbols: [&CStr; N]) -> [Option<Pointer>; N] {
    // SAFETY: the names are C strings. The file is loaded already, so no code of it runs.
    unsafe {
        let object = dlopen(file.as_ptr(), RTLD_LAZY | RTLD_NOLOAD);
        if object.is_null() {
            return [None; N];
        }
        let found = symbols.map(|it| Some(dlsym(object, it.as_ptr())).filter(|it| !it.is_null()));
        dlclose(object);
        found
    }
}

/// Another ABI's handles are wider than MPICH's, so such a program's memory would be misread. The calls
/// of a plug-in, such as a Python module, come here too, whichever library it links to.
fn refuse_other_abis() {
    let [standard_init] = definitions(SONAME, [c"MPI_Init"]);
    let files = loaded_files();
    for file in files.iter().filter(|file| !file.to_bytes().ends_with(SONAME.to_bytes())) {
        let name = if file.is_empty() { "this program".into() } else { file.to_string_lossy() };
        let [open_mpi, init] = definitions(file, [c"ompi_mpi_comm_world", c"MPI_Init"]);
        if open_mpi.is_some() {
            fail(&format!(
                "{name} was built for Open MPI, and with-farside serves only MPICH's ABI. Build it \
                 with farside's mpicc, or take its package for MPICH"
            ));
        } else if IS_STANDARD.load(Relaxed) || init.is_some() && init == standard_init {
            fail(&format!(
                "{name} was built for the standard MPI ABI, not MPICH's. Run it without with-farside"
            ));
        }
    }
}

export!(
    fn MPI_Init(argc: *mut c_int, argv: Pointer) -> c_int {
        refuse_other_abis();
        translated::MPI_Init(argc, argv)
    }

    fn MPI_Init_thread(
        argc: *mut c_int,
        argv: Pointer,
        required: c_int,
        provided: *mut c_int,
    ) -> c_int {
        refuse_other_abis();
        translated::MPI_Init_thread(argc, argv, required, provided)
    }

    fn MPI_Session_init(info: u32, errhandler: u32, session: *mut u32) -> c_int {
        refuse_other_abis();
        translated::MPI_Session_init(info, errhandler, session)
    }

    /// The standard has a library give -1 if it is not of the standard ABI.
    fn MPI_Abi_get_version(major: *mut c_int, minor: *mut c_int) -> c_int {
        let code = translated::MPI_Abi_get_version(major, minor);
        if code == standard::MPI_SUCCESS {
            (*major, *minor) = (-1, -1);
        }
        code
    }
);
