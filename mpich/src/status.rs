//! `MPI_Status`, which has five integers in MPICH and eight in the standard ABI.

use crate::errors::raise;
use crate::prelude::*;
use std::ptr::read_volatile;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct MpichStatus {
    bytes_low: u32,
    /// Its lowest bit says whether the operation was cancelled.
    bytes_high: u32,
    source: c_int,
    tag: c_int,
    error: c_int,
}

/// The private fields are as `mpi/src/status.rs` has them.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct StandardStatus {
    source: c_int,
    tag: c_int,
    error: c_int,
    bytes: [u32; 2],
    cancelled: u32,
    unused: [u32; 2],
}

pub struct Status;

impl Sort for Status {
    type Mpich = MpichStatus;
    type Standard = StandardStatus;
    const UNWRITTEN: StandardStatus = StandardStatus {
        source: Rank::UNWRITTEN,
        tag: Tag::UNWRITTEN,
        error: Error::UNWRITTEN,
        bytes: [0; 2],
        cancelled: 0,
        unused: [0; 2],
    };

    #[inline]
    fn to_standard(status: MpichStatus) -> StandardStatus {
        StandardStatus {
            source: Rank::to_standard(status.source),
            tag: Tag::to_standard(status.tag),
            error: Error::to_standard(status.error),
            bytes: [status.bytes_low, status.bytes_high >> 1],
            cancelled: status.bytes_high & 1,
            unused: [0; 2],
        }
    }

    #[inline]
    fn to_mpich(status: StandardStatus) -> MpichStatus {
        MpichStatus {
            bytes_low: status.bytes[0],
            bytes_high: status.bytes[1] << 1 | status.cancelled,
            source: Rank::to_mpich(status.source),
            tag: Tag::to_mpich(status.tag),
            error: Error::to_mpich(status.error),
        }
    }

    /// MPICH's `MPI_STATUS_IGNORE` is 1.
    #[inline(always)]
    fn is_absent(place: *mut MpichStatus) -> bool {
        place.addr() <= 1
    }

    /// Most calls leave the error alone, and some write nothing else.
    ///
    /// The library has only just stored the status. A load that spans two of its stores would stall
    /// until they reach the cache, so each field is loaded by itself.
    #[inline(always)]
    unsafe fn store(status: &StandardStatus, place: *mut MpichStatus) {
        // SAFETY: the loads are through references, and the caller vouches that `place` can be
        // written. None of its fields is read.
        unsafe {
            let source = read_volatile(&status.source);
            if source != Rank::UNWRITTEN {
                let (tag, cancelled) =
                    (read_volatile(&status.tag), read_volatile(&status.cancelled));
                let bytes = status.bytes.each_ref().map(|half| read_volatile(half));
                let new = Self::to_mpich(StandardStatus {
                    source,
                    tag,
                    error: 0,
                    bytes,
                    cancelled,
                    unused: [0; 2],
                });
                ((*place).bytes_low, (*place).bytes_high) = (new.bytes_low, new.bytes_high);
                ((*place).source, (*place).tag) = (new.source, new.tag);
            }
            Error::store(&status.error, &raw mut (*place).error);
        }
    }
}

/// # Safety
/// Each pointer must be absent or point to a status.
unsafe fn copy(from: *mut MpichStatus, to: *mut MpichStatus) -> c_int {
    if Status::is_absent(from) || Status::is_absent(to) {
        return raise(standard::MPI_ERR_ARG, "a status to convert is null or MPI_STATUS_IGNORE");
    }
    // SAFETY: neither is absent, so the caller vouches for both.
    unsafe { to.write(from.read()) };
    standard::MPI_SUCCESS
}

// MPICH's status has one layout in every language.
export!(
    fn MPI_Status_c2f(from: *mut MpichStatus, to: *mut MpichStatus) -> c_int {
        copy(from, to)
    }
    fn MPI_Status_f2c(from: *mut MpichStatus, to: *mut MpichStatus) -> c_int {
        copy(from, to)
    }
    fn MPI_Status_c2f08(from: *mut MpichStatus, to: *mut MpichStatus) -> c_int {
        copy(from, to)
    }
    fn MPI_Status_f082c(from: *mut MpichStatus, to: *mut MpichStatus) -> c_int {
        copy(from, to)
    }
    fn MPI_Status_f2f08(from: *mut MpichStatus, to: *mut MpichStatus) -> c_int {
        copy(from, to)
    }
    fn MPI_Status_f082f(from: *mut MpichStatus, to: *mut MpichStatus) -> c_int {
        copy(from, to)
    }
);
