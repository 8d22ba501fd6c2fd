//! One-sided access with no window: `MPIX_Region` is an owner's handle on exposed memory, and
//! `MPIX_Remote` an origin's.
//!
//! These only translate. Every call is one of [`WindowMemory`] or
//! [`Origin`](farside_ffi::origin::Origin), which know nothing of MPI.

mod access;
mod remote;

use crate::abi::*;
use crate::argument::{Count, Out};
use crate::error::{Error, Result};
use crate::handle::{Handle, Kind, Object};
use crate::job::running;
use farside_ffi::flags;
use farside_rma::{Flow, WindowMemory};
use farside_transport::{ErrorKind, Key, Memory, Raw};
use std::ffi::{c_int, c_void};

/// What an `MPIX_Region` names.
pub struct Region(WindowMemory);

impl Object for Region {
    const KIND: Kind = Kind::REGION;
    own_table!(Region);
}

/// Gives the refusals of one-sided calls their classes.
#[cold]
fn refusal(error: farside_transport::Error) -> Error {
    match error.kind() {
        ErrorKind::Key => Error::new(MPI_ERR_RMA_ATTACH, error),
        ErrorKind::Access => Error::new(MPI_ERR_ACCESS, error),
        ErrorKind::Mismatch => Error::new(MPI_ERR_TYPE, error),
        _ => error.into(),
    }
}

#[inline(always)]
fn bytes_in(offset: Aint) -> Result<usize> {
    let negative = |_| error!(MPI_ERR_DISP, "an offset is {offset}, but cannot be negative");
    offset.try_into().map_err(negative)
}

impl Region {
    fn sync(&self, flow: Flow, offset: Aint, size: Aint) -> Result<()> {
        let start = bytes_in(offset)?;
        Ok(self.0.sync(flow, start..start + size.count("size")?)?)
    }
}

export!(
    fn MPIX_Region_expose(
        base: *mut c_void,
        size: Aint,
        flags: c_int,
        region: Out<Handle<Region>>,
    ) -> Result<()> {
        let size = size.count("size")?;
        if base.is_null() && size > 0 {
            return Err(error!(MPI_ERR_BUFFER, "`base` is a null pointer, and `size` is not 0"));
        }
        let (exposure, model) = flags::exposure(flags).ok_or_else(|| {
            error!(
                MPI_ERR_ARG,
                "`flags` is {flags:#x}, not one MPIX_ACCESS_ with at most one byte order and \
                 MPIX_SEPARATE"
            )
        })?;
        let bytes = if size == 0 { Raw::EMPTY } else { Raw::new(base.cast(), size) };
        // SAFETY: the header has the program keep the memory until it has revoked it.
        let memory = unsafe { Memory::borrowed(bytes) };
        let exposed = WindowMemory::expose(&running()?.transport, memory, exposure, model)?;
        region.give(Handle::create(|_| Region(exposed))?)
    }

    fn MPIX_Region_key(region: &Region, key: Out<Key>) -> Result<()> {
        key.give(region.0.key())
    }

    fn MPIX_Region_wait(
        region: &Region,
        offset: Aint,
        comparison: c_int,
        value: i64,
        seen: Option<Out<i64>>,
    ) -> Result<()> {
        let holds = flags::comparison(comparison, value)
            .ok_or_else(|| error!(MPI_ERR_ARG, "`comparison` is {comparison}, not an MPIX_CMP_"))?;
        let word = region.0.wait_until(bytes_in(offset)?, holds).map_err(refusal)?;
        seen.map_or(Ok(()), |seen| seen.give(word as i64))
    }

    fn MPIX_Region_publish(region: &Region, offset: Aint, size: Aint) -> Result<()> {
        region.sync(Flow::Publish, offset, size)
    }

    fn MPIX_Region_refresh(region: &Region, offset: Aint, size: Aint) -> Result<()> {
        region.sync(Flow::Refresh, offset, size)
    }

    fn MPIX_Region_revoke(region: &mut Handle<Region>) -> Result<()> {
        region.named("region")?;
        // SAFETY: nothing here has borrowed it.
        Ok(unsafe { region.free() }?.0.revoke().map(drop)?)
    }
);
