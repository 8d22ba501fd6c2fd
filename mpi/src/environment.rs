//! Versions, the host, the clock and address arithmetic. None of it needs `MPI_Init`.

use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::error::Result;
use crate::handle::Handle;
use crate::info::Info;
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};
use std::ffi::{c_char, c_int};

pub fn host() -> Vec<u8> {
    rustix::system::uname().nodename().to_bytes().into()
}

fn seconds(time: Timespec) -> f64 {
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

export!(
    fn MPI_Get_version(version: Out<c_int>, subversion: Out<c_int>) -> Result<()> {
        version.set(MPI_VERSION);
        subversion.give(MPI_SUBVERSION)
    }

    fn MPI_Get_library_version(
        #[len(MPI_MAX_LIBRARY_VERSION_STRING)] version: OutArray<c_char>,
        resultlen: Out<c_int>,
    ) -> Result<()> {
        resultlen.give(version.text(concat!("farside ", env!("CARGO_PKG_VERSION"))))
    }

    fn MPI_Abi_get_version(abi_major: Out<c_int>, abi_minor: Out<c_int>) -> Result<()> {
        abi_major.set(MPI_ABI_VERSION);
        abi_minor.give(MPI_ABI_SUBVERSION)
    }

    fn MPI_Abi_get_info(info: Out<Handle<Info>>) -> Result<()> {
        let sizes = Info::default();
        for key in ["mpi_aint_size", "mpi_count_size", "mpi_offset_size"] {
            sizes.set(key, size_of::<Aint>().to_string());
        }
        sizes.give(info)
    }

    fn MPI_Get_processor_name(
        #[len(MPI_MAX_PROCESSOR_NAME)] name: OutArray<c_char>,
        resultlen: Out<c_int>,
    ) -> Result<()> {
        resultlen.give(name.text(host()))
    }

    /// The ranks of a node share this clock.
    fn MPI_Wtime() -> f64 {
        seconds(clock_gettime(ClockId::Monotonic))
    }

    fn MPI_Wtick() -> f64 {
        seconds(clock_getres(ClockId::Monotonic))
    }

    fn MPI_Aint_add(base: Aint, disp: Aint) -> Aint {
        base.wrapping_add(disp)
    }

    fn MPI_Aint_diff(addr1: Aint, addr2: Aint) -> Aint {
        addr1.wrapping_sub(addr2)
    }

    /// It is there for profiling tools to replace, and ignores any further arguments.
    fn MPI_Pcontrol(_level: c_int) -> Result<()> {
        Ok(())
    }
);
