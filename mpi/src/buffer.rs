//! An address, a count and a datatype, as every call that moves data takes them.

use crate::argument::Count;
use crate::datatype::{Datatype, plain_element};
use crate::error::{Error, Result};
use crate::handle::Handle;
use farside_transport::{Data, Raw};
use std::ffi::c_void;

/// No program has data below this address. `MPI_BOTTOM` and `MPI_IN_PLACE` are there.
const FIRST_PAGE_END: usize = 4096;

/// Whether a program can have data there.
#[inline(always)]
pub fn is_address(base: *const c_void) -> bool {
    base.addr() >= FIRST_PAGE_END
}

/// An address, a count and a datatype, as the program passed them.
pub type Array<N> = (*const c_void, N, Handle<Datatype>);

/// The bytes of an array of a predefined type, if it is valid at a glance.
#[inline(always)]
pub fn plain((base, count, datatype): Array<impl Count>) -> Option<Raw> {
    let (count, (size, _)) = (u32::try_from(count.into()).ok()? as usize, plain_element(datatype)?);
    (is_address(base) || count == 0).then(|| Raw::new(base.cast_mut().cast(), count * size))
}

/// `count` instances of a committed datatype, or several such blocks in a row.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    pub base: *mut u8,
    pub count: usize,
    pub datatype: &'a Datatype,
}

impl<'a> Buffer<'a> {
    #[inline(always)]
    pub fn new(base: *const c_void, count: impl Count, datatype: &'a Datatype) -> Result<Self> {
        let (base, count) = (base.cast_mut().cast::<u8>(), count.count("count")?);
        datatype.check_committed()?;
        let layout = &datatype.layout;
        if base.addr() < FIRST_PAGE_END
            && base.addr().wrapping_add_signed(layout.true_lower_bound()) < FIRST_PAGE_END
            && count > 0
            && layout.size() > 0
        {
            return Err(no_buffer(base.addr()));
        }
        Ok(Self { base, count, datatype })
    }

    /// Its bytes.
    #[inline(always)]
    pub fn data(self) -> Result<Data> {
        Data::typed(self.base, self.count, &self.datatype.layout).ok_or_else(|| self.too_large())
    }

    /// The bytes of its first `blocks` blocks.
    #[inline(always)]
    pub fn row(self, blocks: usize) -> Result<Data> {
        Self { count: self.count.saturating_mul(blocks), ..self }.data()
    }

    /// The bytes of the block at `index`.
    #[inline]
    pub fn block(self, index: usize) -> Result<Data> {
        let instances = index.checked_mul(self.count).and_then(|it| isize::try_from(it).ok());
        let offset = instances.and_then(|it| it.checked_mul(self.datatype.layout.extent()));
        Self { base: self.base.wrapping_offset(offset.ok_or_else(|| self.too_large())?), ..self }
            .data()
    }

    #[cold]
    fn too_large(self) -> Error {
        let (count, size) = (self.count, self.datatype.layout.size());
        error!(MPI_ERR_COUNT, "{count} elements of {size} bytes are more than any memory holds")
    }
}

#[cold]
fn no_buffer(address: usize) -> Error {
    match address {
        crate::abi::MPI_IN_PLACE => not_in_place(),
        _ => error!(MPI_ERR_BUFFER, "the buffer is a null pointer, and its count is not 0"),
    }
}

#[cold]
pub fn not_in_place() -> Error {
    error!(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed here")
}
