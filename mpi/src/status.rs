//! `MPI_Status`.

use crate::abi::*;
use crate::argument::{Argument, Out};
use crate::datatype::Datatype;
use crate::error::Result;
use crate::message::Outcome;
use std::ffi::c_int;

/// `mpich/src/status.rs` relies on its private fields too.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status {
    source: c_int,
    tag: c_int,
    error: c_int,
    /// The low half first. A status is aligned for `int` only.
    bytes: [u32; 2],
    cancelled: c_int,
    unused: [c_int; 2],
}

impl Status {
    /// That of a null or inactive request, and of anything but a receive.
    pub const EMPTY: Self = Self::new(MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    /// That of a receive from `MPI_PROC_NULL`.
    pub const FROM_NOBODY: Self = Self::new(MPI_PROC_NULL, MPI_ANY_TAG, 0);

    #[inline]
    const fn new(source: c_int, tag: c_int, bytes: usize) -> Self {
        let bytes = [bytes as u32, (bytes >> 32) as u32];
        Self { source, tag, error: MPI_SUCCESS, bytes, cancelled: 0, unused: [0; 2] }
    }

    /// That of a receive or a probe.
    #[inline]
    pub fn of(found: &farside_transport::Status) -> Self {
        match found.cancelled {
            true => Self { cancelled: 1, ..Self::EMPTY },
            false => Self::new(found.source as c_int, found.tag as c_int, found.received),
        }
    }

    /// That of a read or write of a file.
    pub fn of_bytes(bytes: usize) -> Self {
        Self::new(MPI_ANY_SOURCE, MPI_ANY_TAG, bytes)
    }

    pub fn bytes(&self) -> usize {
        self.bytes[0] as usize | (self.bytes[1] as usize) << 32
    }

    /// Stores it. The error field belongs to the calls that complete several requests, except that
    /// an empty status has `MPI_SUCCESS` there (MPI 5.0, section 3.7.3).
    ///
    /// # Safety
    /// `place` must be null, as `MPI_STATUS_IGNORE` is, or valid for writes.
    #[inline]
    pub unsafe fn store(self, place: *mut Self) {
        if !place.is_null() {
            // SAFETY: `place` is not null, so the caller keeps it writable. No field is read, so
            // they may be uninitialized.
            unsafe {
                ((*place).source, (*place).tag) = (self.source, self.tag);
                ((*place).bytes, (*place).cancelled) = (self.bytes, self.cancelled);
                if self.source == MPI_ANY_SOURCE {
                    (*place).error = MPI_SUCCESS;
                }
            }
        }
    }
}

/// Where the program wants a status, or the first of an array of them.
///
/// Invariant: it is null, as `MPI_STATUS_IGNORE` is, or valid for writes until the call returns.
#[derive(Clone, Copy)]
pub struct OutStatus(*mut Status);

impl Argument for OutStatus {
    type Raw = *mut Status;
    type Len = ();

    #[inline(always)]
    unsafe fn take(raw: *mut Status, _: &str, (): ()) -> Result<Self> {
        Ok(Self(raw))
    }
}

impl OutStatus {
    pub const IGNORE: Self = Self(std::ptr::null_mut());

    #[inline(always)]
    pub fn is_ignored(self) -> bool {
        self.0.is_null()
    }

    #[inline(always)]
    pub fn set(self, status: Status) {
        // SAFETY: the program passed null, or a status that is writable until the call returns.
        unsafe { status.store(self.0) }
    }

    /// Sets it, as the last step of a call.
    #[inline(always)]
    pub fn give(self, status: Status) -> Result<()> {
        self.set(status);
        Ok(())
    }

    /// Sets it to an operation's status, and passes on its result.
    #[inline(always)]
    pub fn report(self, (status, result): Outcome) -> Result<()> {
        self.set(status);
        result
    }

    pub fn set_error(self, code: c_int) {
        if !self.is_ignored() {
            // SAFETY: it is not null, so the program keeps the status writable until the call returns.
            unsafe { (*self.0).error = code };
        }
    }

    /// # Safety
    /// Unless it is ignored, the program must have passed more than `index` statuses.
    #[inline(always)]
    pub unsafe fn nth(self, index: usize) -> Self {
        if self.is_ignored() { self } else { Self(self.0.wrapping_add(index)) }
    }
}

/// The bytes of the first `elements` basic elements of a run of instances.
fn bytes_of_elements(datatype: &Datatype, elements: u64) -> Option<usize> {
    let layout = &datatype.layout;
    let each = layout.elements_in(layout.size())?;
    let (whole, rest) =
        (elements.checked_div(each).unwrap_or(0), elements.checked_rem(each).unwrap_or(0));
    // Some element ends within the length of the longest predefined type.
    let at_least = |bytes: usize| (bytes..).find_map(|end| layout.elements_in(end)) >= Some(rest);
    let (mut low, mut high) = (0, layout.size());
    while low < high {
        let middle = low + (high - low) / 2;
        (low, high) = if at_least(middle) { (low, middle) } else { (middle + 1, high) };
    }
    let end = (low..).find(|&end| layout.elements_in(end).is_some())?;
    layout.packed_size(whole.try_into().ok()?)?.checked_add(end)
}

export!(
    fn MPI_Get_count<N>(
        #[len(1)] status: &[Status],
        datatype: &Datatype,
        count: Out<N>,
    ) -> Result<()> {
        let (bytes, size) = (status[0].bytes(), datatype.layout.size());
        let whole = bytes.is_multiple_of(size).then(|| bytes / size.max(1));
        count.give(N::or_undefined(whole.unwrap_or(usize::MAX)))
    }

    fn MPI_Get_elements<N>(
        #[len(1)] status: &[Status],
        datatype: &Datatype,
        count: Out<N>,
    ) -> Result<()> {
        let elements = datatype.layout.elements_in(status[0].bytes());
        count.give(N::or_undefined(elements.map_or(usize::MAX, |it| it as usize)))
    }

    fn MPI_Get_elements_x(
        #[len(1)] status: &[Status],
        datatype: &Datatype,
        count: Out<i64>,
    ) -> Result<()> {
        MPI_Get_elements(status, datatype, count)
    }

    fn MPI_Status_set_elements<N>(
        status: &mut Status,
        datatype: &Datatype,
        count: N,
    ) -> Result<()> {
        let bytes = bytes_of_elements(datatype, count.count("count")? as u64);
        let bytes =
            bytes.ok_or_else(|| error!(MPI_ERR_COUNT, "{count} elements fit no message"))?;
        status.bytes = Status::new(0, 0, bytes).bytes;
        Ok(())
    }

    fn MPI_Status_set_elements_x(
        status: &mut Status,
        datatype: &Datatype,
        count: i64,
    ) -> Result<()> {
        MPI_Status_set_elements(status, datatype, count)
    }

    fn MPI_Test_cancelled(#[len(1)] status: &[Status], flag: Out<c_int>) -> Result<()> {
        flag.give(status[0].cancelled)
    }

    fn MPI_Status_set_cancelled(status: &mut Status, flag: c_int) -> Result<()> {
        status.cancelled = (flag != 0).into();
        Ok(())
    }

    fn MPI_Status_get_source(#[len(1)] status: &[Status], source: Out<c_int>) -> Result<()> {
        source.give(status[0].source)
    }

    fn MPI_Status_get_tag(#[len(1)] status: &[Status], tag: Out<c_int>) -> Result<()> {
        tag.give(status[0].tag)
    }

    fn MPI_Status_get_error(#[len(1)] status: &[Status], error: Out<c_int>) -> Result<()> {
        error.give(status[0].error)
    }

    fn MPI_Status_set_source(status: &mut Status, source: c_int) -> Result<()> {
        status.source = source;
        Ok(())
    }

    fn MPI_Status_set_tag(status: &mut Status, tag: c_int) -> Result<()> {
        status.tag = tag;
        Ok(())
    }

    fn MPI_Status_set_error(status: &mut Status, error: c_int) -> Result<()> {
        status.error = error;
        Ok(())
    }
);
