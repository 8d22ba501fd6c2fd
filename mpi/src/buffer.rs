//! An address, a count and a datatype, as every call that moves data takes them.

use crate::argument::Count;
use crate::datatype::Datatype;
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

impl Handle<Datatype> {
    /// The datatype of `count` elements. With none it may be `MPI_DATATYPE_NULL`, as other MPIs allow.
    #[inline(always)]
    pub fn for_count(self, count: impl Count, name: &str) -> Result<&'static Datatype> {
        #[cold]
        #[inline(never)]
        fn find_missing(datatype: Handle<Datatype>, count: i64) -> Option<&'static Datatype> {
            let is_unused = count == 0 && datatype == Handle::NULL;
            if is_unused { Handle::from_raw(crate::abi::MPI_BYTE) } else { datatype }.get().ok()
        }
        self.find().or_else(|| find_missing(self, count.into())).ok_or_else(|| self.refuse(name))
    }
}

/// `count` instances of a committed datatype, or several such blocks in a row.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    pub base: *mut u8,
    pub count: usize,
    pub datatype: &'a Datatype,
    /// The [`Datatype::dense_size`], or 0 if the layout must be asked.
    pub dense_size: usize,
}

impl<'a> Buffer<'a> {
    #[inline(always)]
    pub fn new(base: *const c_void, count: impl Count, datatype: &'a Datatype) -> Result<Self> {
        let (count, dense_size) = (count.into(), datatype.dense_size());
        if dense_size == 0 || count < 0 || !is_address(base) {
            check(base, count, datatype)?;
        }
        Ok(Self { base: base.cast_mut().cast(), count: count as usize, datatype, dense_size })
    }

    /// The same from a call's own arguments, where the datatype is the parameter called `name`.
    #[inline(always)]
    pub fn of((base, count, datatype): Array<impl Count>, name: &str) -> Result<Self> {
        Self::new(base, count, datatype.for_count(count, name)?)
    }

    /// Its bytes, if the datatype alone shows that they have no gaps.
    #[inline(always)]
    pub fn dense(self) -> Option<Raw> {
        // Both factors are small enough for the product to fit an `isize`.
        (self.dense_size != 0 && u32::try_from(self.count).is_ok())
            .then(|| Raw::new(self.base, self.count * self.dense_size))
    }

    /// Its bytes.
    #[inline(always)]
    pub fn data(self) -> Result<Data> {
        self.dense().map_or_else(
            || laid_out(self.base, self.count, self.datatype),
            |bytes| Ok(bytes.into()),
        )
    }

    /// Its first `blocks` blocks, as one.
    #[inline(always)]
    pub fn times(self, blocks: usize) -> Self {
        Self { count: self.count.saturating_mul(blocks), ..self }
    }

    /// The bytes of the block at `index`.
    #[inline]
    pub fn block(self, index: usize) -> Result<Data> {
        let instances = index.checked_mul(self.count).and_then(|it| isize::try_from(it).ok());
        let offset = instances.and_then(|it| it.checked_mul(self.datatype.layout.extent()));
        let offset = offset.ok_or_else(|| too_large(self.count, self.datatype))?;
        Self { base: self.base.wrapping_offset(offset), ..self }.data()
    }
}

/// All the checks of a buffer. One of a dense type, at a real address, needs only that of its count.
#[cold]
#[inline(never)]
fn check(base: *const c_void, count: i64, datatype: &Datatype) -> Result<()> {
    let (count, layout) = (count.count("count")?, &datatype.layout);
    datatype.check_committed()?;
    let first_byte = base.wrapping_byte_offset(layout.true_lower_bound());
    if count > 0 && layout.size() > 0 && !is_address(base) && !is_address(first_byte) {
        return Err(no_buffer(base.addr()));
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn laid_out(base: *mut u8, count: usize, datatype: &Datatype) -> Result<Data> {
    Data::typed(base, count, &datatype.layout).ok_or_else(|| too_large(count, datatype))
}

#[cold]
fn too_large(count: usize, datatype: &Datatype) -> Error {
    let size = datatype.layout.size();
    error!(MPI_ERR_COUNT, "{count} elements of {size} bytes are more than any memory holds")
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
