//! The ways in which MPI describes a collective's buffer.

use super::prelude::*;
use crate::buffer::not_in_place;
use crate::error::Error;
use farside_collectives::ViewBuilder;
use farside_transport::Rank;
use smallvec::{SmallVec, smallvec};

#[inline(always)]
pub fn root_of(root: c_int, comm: &Comm) -> Result<Rank> {
    let last = comm.size() - 1;
    Rank::try_from(root).ok().filter(|&rank| rank <= last).ok_or_else(|| {
        error!(MPI_ERR_ROOT, "`root` is {root}, and the communicator has ranks 0 to {last}")
    })
}

#[inline(always)]
pub fn is_in_place(buffer: In) -> bool {
    buffer.addr() == MPI_IN_PLACE
}

/// `blocks` blocks in a row, and the packed size of each.
#[inline(always)]
pub fn in_a_row(
    base: In,
    count: impl Count,
    datatype: Type,
    blocks: usize,
) -> Result<(Buffer<'static>, usize)> {
    let buffer = Buffer::of((base, count, datatype), "datatype")?;
    Ok((buffer.times(blocks), buffer.count.saturating_mul(buffer.datatype.layout.size())))
}

/// A rank's own block, which must have `due` bytes, unless it is in place.
#[inline(always)]
pub fn own(
    base: In,
    count: impl Count,
    datatype: Type,
    due: usize,
) -> Result<Option<Buffer<'static>>> {
    if is_in_place(base) {
        return Ok(None);
    }
    let (buffer, given) = in_a_row(base, count, datatype, 1)?;
    agree(given, due).map(|()| Some(buffer))
}

/// Checks that a rank's two buffers agree on the block that it sends to itself.
#[inline(always)]
pub fn agree(one: usize, other: usize) -> Result<()> {
    if one == other {
        return Ok(());
    }
    Err(error!(
        MPI_ERR_TRUNCATE,
        "this rank's own block has {one} bytes in one buffer, and {other} in the other"
    ))
}

/// The first `len` elements of the parameter called `name`.
pub fn array<'a, T>(start: *const T, name: &'static str, len: usize) -> Result<&'a [T]> {
    // SAFETY: the program passes an element for each rank or neighbour, for as long as the call.
    unsafe { crate::argument::Argument::take(start, name, len) }
}

/// Blocks that each have a place of their own.
pub struct Blocks {
    pub view: View,
    /// The packed size of each.
    pub lens: SmallVec<[usize; 8]>,
}

impl Blocks {
    pub fn none() -> Self {
        Self { view: View::empty(), lens: SmallVec::new() }
    }

    /// The `len` blocks that `block` gives.
    #[inline(always)]
    fn collect(
        len: usize,
        mut block: impl FnMut(usize) -> Result<Option<Buffer<'static>>>,
    ) -> Result<Self> {
        let (mut view, mut lens) = (ViewBuilder::default(), SmallVec::new());
        for index in 0..len {
            let Some(block) = block(index)? else {
                lens.push(0);
                continue;
            };
            match block.dense() {
                Some(run) => view.push_run(run),
                None => view.push(block.data()?),
            }
            lens.push(block.count * block.datatype.layout.size());
        }
        Ok(Self { view: view.finish(), lens })
    }

    /// One after another. There need be no buffer if there are no blocks.
    #[inline(always)]
    pub fn equal(base: In, count: impl Count, datatype: Type, len: usize) -> Result<Self> {
        if len == 0 {
            return datatype.for_count(count, "datatype").map(|_| Self::none());
        }
        let (all, each) = in_a_row(base, count, datatype, len)?;
        Ok(Self { view: all.data()?.into(), lens: smallvec![each; len] })
    }

    /// The same block again and again.
    pub fn repeated(base: In, count: impl Count, datatype: Type, len: usize) -> Result<Self> {
        let datatype = datatype.for_count(count, "datatype")?;
        Self::collect(len, |_| Buffer::new(base, count, datatype).map(Some))
    }

    /// With displacements in units of the datatype's extent.
    pub fn varied<N: Count>(
        base: In,
        counts: *const N,
        displs: *const N,
        datatype: Type,
        len: usize,
    ) -> Result<Self> {
        let (counts, displs) = (array(counts, "counts", len)?, array(displs, "displs", len)?);
        Self::collect(len, |index| {
            let datatype = datatype.for_count(counts[index], "datatype")?;
            let extent = datatype.layout.extent() as i64;
            at(base, displs[index].into().checked_mul(extent), counts[index], datatype)
        })
    }

    /// With a datatype each, and displacements in bytes. An empty block needs no datatype.
    pub fn typed<N: Count>(
        base: In,
        counts: *const N,
        displs: *const impl Count,
        types: *const Type,
        len: usize,
    ) -> Result<Self> {
        let (counts, displs) = (array(counts, "counts", len)?, array(displs, "displs", len)?);
        let types = array(types, "types", len)?;
        Self::collect(len, |index| match counts[index].into() {
            0 => Ok(None),
            _ => at(base, Some(displs[index].into()), counts[index], types[index].named("types")?),
        })
    }
}

#[inline(always)]
fn at(
    base: In,
    offset: Option<i64>,
    count: impl Count,
    datatype: &Datatype,
) -> Result<Option<Buffer<'_>>> {
    if is_in_place(base) {
        return Err(not_in_place());
    }
    let offset =
        offset.ok_or_else(|| error!(MPI_ERR_ARG, "a displacement lies beyond any memory"))?;
    Buffer::new(base.wrapping_byte_offset(offset as isize), count, datatype).map(Some)
}

#[cold]
pub fn same_buffer() -> Error {
    error!(
        MPI_ERR_BUFFER,
        "`sendbuf` and `recvbuf` overlap. Pass two buffers, or MPI_IN_PLACE where the call allows it"
    )
}
