//! `MPIX_Type_deserialize`, which only the shared library has.

use farside_transport::fuzz::Target;
use libloading::Library;
use std::ffi::c_int;
use std::sync::LazyLock;

pub const TARGET: Target = Target { name: "datatype", samples, check };

const MPI_ERR_INTERN: c_int = 17;
const MPI_COMM_SELF: usize = 0x102;
const MPI_ERRORS_RETURN: usize = 0x143;

/// Calls a function of the library. Each argument is a handle, a pointer or a count.
macro_rules! call {
    ($library:expr, $name:literal, $($argument:expr => $type:ty),*) => {
        // SAFETY: the types are those of the header, and the pointers are valid.
        unsafe {
            $library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name).unwrap()($($argument),*)
        }
    };
}

static MPI: LazyLock<Library> = LazyLock::new(|| {
    let path = std::env::current_exe().unwrap().with_file_name("deps/libmpi_abi.so");
    // SAFETY: loading it runs nothing but the fuzzer's own set-up.
    let mpi = unsafe { Library::new(path) }.unwrap();
    call!(mpi, b"MPI_Init", 0 => usize, 0 => usize);
    call!(mpi, b"MPI_Comm_set_errhandler", MPI_COMM_SELF => usize, MPI_ERRORS_RETURN => usize);
    mpi
});

/// `MPI_INT`, and one constructor on that. `mpi/src/datatype/serial.rs` gives the format.
fn samples() -> Vec<Vec<u8>> {
    let calls: [(i64, &[i64]); _] = [
        (102, &[]),
        (103, &[3]),
        (104, &[2, 1, 2]),
        (106, &[2, 1, 2, 0, 5]),
        (109, &[2, 1, 0, 16]),
        (110, &[1, 2, 8]),
        (111, &[2, 4, 4, 2, 2, 1, 1, 12]),
        (112, &[4, 1, 2, 8, 9, 17, 18, 19, 2, 2, 2, 12]),
        (116, &[-4, 12]),
    ];
    let serialize = |(combiner, numbers): (i64, &[i64])| {
        let start = [0x1_5444_5346, 2, 101, 0, 1, 0x209, 0, combiner, 0, numbers.len() as i64];
        start.iter().chain(numbers).chain(&[1, 0]).flat_map(|word| word.to_le_bytes()).collect()
    };
    calls.map(serialize).into()
}

/// A panic inside the library comes out as `MPI_ERR_INTERN`.
fn check(bytes: &[u8]) -> bool {
    let (mut made, mut class, len) = (0usize, 0, bytes.len() as i64);
    let code = call!(MPI, b"MPIX_Type_deserialize",
        bytes.as_ptr() => *const u8, len => i64, &mut made => *mut usize);
    call!(MPI, b"MPI_Error_class", code => c_int, &mut class => *mut c_int);
    assert_ne!(class, MPI_ERR_INTERN);
    if code == 0 {
        let mut size = 0;
        let code = call!(MPI, b"MPIX_Type_serialize",
            made => usize, 0 => usize, 0 => i64, &mut size => *mut i64);
        assert!(code == 0 && size <= len);
        call!(MPI, b"MPI_Type_free", &mut made => *mut usize); // a predefined one stays
    }
    code == 0
}
