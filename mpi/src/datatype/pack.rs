//! Packing into the program's own buffer: in the form of a message, or in external32.

use super::Datatype;
use crate::abi::Aint;
use crate::argument::{Count, Out};
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::error::Result;
use farside_transport::Raw;
use std::ffi::{CStr, c_void};

/// The `len` bytes at `position` of a packed buffer. It moves `position` past them.
fn advance<N: Count>(packed: *const c_void, size: N, position: &mut N, len: usize) -> Result<Raw> {
    let (size, start) = (size.count("the buffer's size")?, position.count("position")?);
    if packed.is_null() && len > 0 {
        return Err(error!(MPI_ERR_BUFFER, "the packed buffer is a null pointer"));
    }
    let part = Raw::new(packed.cast_mut().cast(), size).get(start, len).ok_or_else(|| {
        error!(MPI_ERR_TRUNCATE, "{len} bytes at position {start} do not fit a buffer of {size}")
    })?;
    *position = N::or_undefined(start + len);
    Ok(part)
}

/// The bytes of `count` instances in the representation called `datarep`.
fn external_size(datarep: &CStr, count: impl Count, datatype: &Datatype) -> Result<usize> {
    if !datarep.to_bytes().trim_ascii().eq_ignore_ascii_case(b"external32") {
        return Err(error!(MPI_ERR_UNSUPPORTED_DATAREP, "{datarep:?} is not \"external32\""));
    }
    let (count, each) = (count.count("count")?, datatype.recipe.external_size);
    let bytes = count.checked_mul(each).filter(|&bytes| Aint::try_from(bytes).is_ok());
    bytes.ok_or_else(|| error!(MPI_ERR_COUNT, "{count} times {each} bytes overflows an MPI_Aint"))
}

export!(
    fn MPI_Pack<N>(
        inbuf: *const c_void,
        incount: N,
        datatype: &Datatype,
        outbuf: *mut c_void,
        outsize: N,
        position: &mut N,
        _comm: &Comm,
    ) -> Result<()> {
        let data = Buffer::new(inbuf, incount, datatype)?.data()?;
        let packed = advance(outbuf, outsize, position, data.size())?;
        // SAFETY: the program vouches for both buffers.
        unsafe { data.pack(0, packed) };
        Ok(())
    }

    fn MPI_Unpack<N>(
        inbuf: *const c_void,
        insize: N,
        position: &mut N,
        outbuf: *mut c_void,
        outcount: N,
        datatype: &Datatype,
        _comm: &Comm,
    ) -> Result<()> {
        let data = Buffer::new(outbuf, outcount, datatype)?.data()?;
        let packed = advance(inbuf, insize, position, data.size())?;
        // SAFETY: the program vouches for both buffers.
        unsafe { data.unpack(0, packed) };
        Ok(())
    }

    fn MPI_Pack_size<N>(incount: N, datatype: &Datatype, _comm: &Comm, size: Out<N>) -> Result<()> {
        let bytes = datatype.layout.packed_size(incount.count("incount")?);
        size.give(N::or_undefined(bytes.unwrap_or(usize::MAX)))
    }

    /// It converts in memory of its own, so that a value that is too wide changes nothing.
    fn MPI_Pack_external<N>(
        datarep: &CStr,
        inbuf: *const c_void,
        incount: N,
        datatype: &Datatype,
        outbuf: *mut c_void,
        outsize: Aint,
        position: &mut Aint,
    ) -> Result<()> {
        let (buffer, mut end) = (Buffer::new(inbuf, incount, datatype)?, *position);
        let place = advance(outbuf, outsize, &mut end, external_size(datarep, incount, datatype)?)?;
        // SAFETY: the program vouches for reading its buffer, and for writing the packed one.
        unsafe { place.copy_from(Raw::of(&buffer.encode()?)) };
        *position = end;
        Ok(())
    }

    fn MPI_Unpack_external<N>(
        datarep: &CStr,
        inbuf: *const c_void,
        insize: Aint,
        position: &mut Aint,
        outbuf: *mut c_void,
        outcount: N,
        datatype: &Datatype,
    ) -> Result<()> {
        let buffer = Buffer::new(outbuf, outcount, datatype)?;
        let place = advance(inbuf, insize, position, external_size(datarep, outcount, datatype)?)?;
        let mut external = vec![0; place.len()];
        // SAFETY: the program vouches for reading the packed buffer, and for writing its own.
        unsafe {
            Raw::of_mut(&mut external).copy_from(place);
            buffer.decode(&mut external).map(drop)
        }
    }

    fn MPI_Pack_external_size<N>(
        datarep: &CStr,
        incount: N,
        datatype: &Datatype,
        size: Out<Aint>,
    ) -> Result<()> {
        size.give(external_size(datarep, incount, datatype)? as Aint)
    }
);
