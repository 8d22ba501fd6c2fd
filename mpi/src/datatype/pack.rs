//! Packing into the program's own buffer. The packed form is that of a message.

use super::Datatype;
use crate::argument::{Count, Out};
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::error::Result;
use farside_transport::Raw;
use std::ffi::c_void;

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
);
