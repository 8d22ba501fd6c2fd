//! A file's view, and its two pointers.

use super::datarep::Datarep;
use super::{Fh, hints, shared, unsigned};
use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::datatype::{Datatype, Saved};
use crate::error::Result;
use crate::handle::Handle;
use crate::info::Info;
use farside_io::{View, Whence};
use std::ffi::{CStr, c_char, c_int};

/// What the program made the view from.
#[derive(Clone)]
pub struct Types {
    etype: Saved,
    filetype: Saved,
    pub datarep: Datarep,
}

impl Types {
    /// Those of a file that has just been opened.
    pub fn bytes() -> Result<Self> {
        let byte = Handle::<Datatype>::from_raw(MPI_BYTE).get()?.save();
        Ok(Self { etype: byte.clone(), filetype: byte, datarep: Datarep::Native })
    }
}

fn origin(whence: c_int) -> Result<Whence> {
    match whence {
        MPI_SEEK_SET => Ok(Whence::Start),
        MPI_SEEK_CUR => Ok(Whence::Current),
        MPI_SEEK_END => Ok(Whence::End),
        _ => Err(error!(MPI_ERR_ARG, "`whence` is {whence}, not MPI_SEEK_SET, _CUR or _END")),
    }
}

export!(
    fn MPI_File_set_view(
        fh: Fh,
        disp: i64,
        etype: Handle<Datatype>,
        filetype: Handle<Datatype>,
        datarep: &CStr,
        info: Handle<Info>,
    ) -> Result<()> {
        let is_sequential = fh.amode & MPI_MODE_SEQUENTIAL != 0;
        let current = is_sequential.then(|| fh.inner.shared_offset()).transpose()?;
        let mut types = None;
        let mut check = || {
            let disp = match current.filter(|_| disp == MPI_DISPLACEMENT_CURRENT) {
                Some(current) => current,
                None => unsigned(disp, "disp")?,
            };
            let (etype, filetype) = (etype.named("etype")?, filetype.named("filetype")?);
            etype.check_committed().and(filetype.check_committed())?;
            let datarep = Datarep::named(datarep)?;
            let view = View::new(disp, datarep.layout(etype)?.size(), datarep.layout(filetype)?)?;
            types = Some(Types { etype: etype.save(), filetype: filetype.save(), datarep });
            Ok((view, hints(info)?))
        };
        fh.inner.set_view(shared(check()))?;
        *fh.types.lock() = types.expect("the checks have passed");
        Ok(())
    }

    fn MPI_File_get_view(
        fh: Fh,
        disp: Out<i64>,
        etype: Out<Handle<Datatype>>,
        filetype: Out<Handle<Datatype>>,
        #[len(MPI_MAX_DATAREP_STRING)] datarep: OutArray<c_char>,
    ) -> Result<()> {
        let types = fh.types.lock().clone();
        disp.set(fh.inner.view().displacement() as i64);
        datarep.text(types.datarep.name());
        etype.set(types.etype.restore()?);
        filetype.give(types.filetype.restore()?)
    }

    fn MPI_File_get_type_extent<N>(fh: Fh, datatype: &Datatype, extent: Out<Aint>) -> Result<()> {
        let datarep = fh.types.lock().datarep;
        extent.give(datarep.layout(datatype)?.extent() as Aint)
    }

    fn MPI_File_get_byte_offset(fh: Fh, offset: i64, disp: Out<i64>) -> Result<()> {
        disp.give(fh.inner.view().offset_of(unsigned(offset, "offset")?)? as i64)
    }

    fn MPI_File_seek(fh: Fh, offset: i64, whence: c_int) -> Result<()> {
        Ok(fh.inner.seek(offset, origin(whence)?)?)
    }

    fn MPI_File_get_position(fh: Fh, offset: Out<i64>) -> Result<()> {
        offset.give(fh.inner.position()? as i64)
    }

    fn MPI_File_seek_shared(fh: Fh, offset: i64, whence: c_int) -> Result<()> {
        Ok(fh.inner.seek_shared(offset, shared(origin(whence)))?)
    }

    fn MPI_File_get_position_shared(fh: Fh, offset: Out<i64>) -> Result<()> {
        offset.give(fh.inner.shared_position()? as i64)
    }
);
