//! A library with the standard ABI of MPI, loaded at run time.

use libloading::Library;
use std::sync::OnceLock;

pub type Handle = usize;
pub type Status = [i32; 8];

pub const WORLD: Handle = 0x101;
pub const INFO_NULL: Handle = 0x130;
pub const BYTE: Handle = 0x247;
pub const U64: Handle = 0x259;
pub const SUM: Handle = 0x21;
pub const XOR: Handle = 0x2a;
pub const IN_PLACE: *const u64 = std::ptr::without_provenance(1);
pub const IGNORE: *mut Status = std::ptr::null_mut();

pub static LIBRARY: OnceLock<Library> = OnceLock::new();

/// Calls the function `MPI_name`, whose parameters must have the types of the arguments. An error ends
/// the job, as MPI's default handler does.
macro_rules! mpi {
    ($name:ident($($argument:expr),*)) => {{
        static ADDRESS: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
            crate::mpi::address_of(concat!("MPI_", stringify!($name)))
        });
        // SAFETY: each use passes what that function declares, and buffers that outlast their use.
        #[allow(clippy::macro_metavars_in_unsafe, clippy::missing_transmute_annotations)]
        unsafe {
            let call: extern "C" fn($(mpi!(@infer $argument)),*) -> i32 = std::mem::transmute(*ADDRESS);
            call($($argument),*);
        }
    }};
    (@infer $argument:expr) => { _ };
}

pub fn address_of(name: &str) -> usize {
    let library = LIBRARY.get().expect("the library is loaded");
    // SAFETY: a symbol is an address, and the library stays loaded.
    *unsafe { library.get(name.as_bytes()) }.expect("the library has every call")
}
