//! Recognizing the handles of other MPIs, which a program passes if it was built for one of them.

use std::ffi::CStr;

/// Whose predefined handle `raw` is, and what to do about that.
pub fn owner(raw: usize) -> Option<&'static str> {
    // MPICH's are integers, with a mark at the top, then their kind, and 16 bits of their own.
    if raw as u32 & 0xc3ff_0000 == 0x4000_0000 && raw >> 32 == 0 {
        return Some(
            "MPICH's. Start the program through farside's mpich/bin/with-farside, or build all of \
             it with farside's mpicc",
        );
    }
    // Open MPI's are the addresses of its variables.
    // SAFETY: `dladdr` only compares the address. It fills a structure for which zeros are valid,
    // and a name in that is null or a C string.
    let is_open_mpi = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(std::ptr::without_provenance(raw), &mut found) != 0
            && !found.dli_sname.is_null()
            && CStr::from_ptr(found.dli_sname).to_bytes().starts_with(b"ompi_")
    };
    is_open_mpi.then_some("Open MPI's. Build all of the program with farside's mpicc")
}
