//! Files. Everything but handles and data representations is in `farside_io`.

mod access;
mod datarep;
mod errors;
mod view;

use self::access::Running;
use self::errors::{Fh, OnNull, null_handler, shared};
use self::view::Types;
use crate::abi::*;
use crate::argument::Out;
use crate::buffered::SessionSlot;
use crate::comm::Comm;
use crate::errhandler::{Handler, Reporter};
use crate::error::{Error, Result};
use crate::group::{Group, give_in};
use crate::handle::{Handle, Kind, Object};
use crate::info::Info;
use farside_io::{Hints, Mode};
use parking_lot::Mutex;
use std::ffi::{CStr, OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

/// What an `MPI_File` names.
pub struct File {
    inner: farside_io::File,
    handle: Handle<Self>,
    handler: Mutex<Arc<Handler>>,
    amode: c_int,
    types: Mutex<Types>,
    /// The split collective that has begun.
    split: Mutex<Option<Running>>,
    session: SessionSlot,
}

impl Object for File {
    const KIND: Kind = Kind::FILE;
    const HAS_HANDLER: bool = true;
    own_table!(File);

    fn reporter(&self) -> Option<Reporter> {
        Some(Reporter::of(self.handle, &self.handler))
    }
}

fn mode(amode: c_int) -> Result<Mode> {
    const RIGHTS: c_int = MPI_MODE_RDONLY | MPI_MODE_RDWR | MPI_MODE_WRONLY;
    const MAKING: c_int = MPI_MODE_CREATE | MPI_MODE_EXCL;
    const OTHERS: c_int =
        MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_SEQUENTIAL | MPI_MODE_UNIQUE_OPEN;
    let has = |flags| amode & flags != 0;
    let fault = if has(!(RIGHTS | MAKING | OTHERS)) {
        "has bits that are no file's MPI_MODE_*"
    } else if (amode & RIGHTS).count_ones() != 1 {
        "must have exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY"
    } else if has(MPI_MODE_RDONLY) && has(MAKING) {
        "cannot have MPI_MODE_CREATE or MPI_MODE_EXCL with MPI_MODE_RDONLY"
    } else if has(MPI_MODE_RDWR) && has(MPI_MODE_SEQUENTIAL) {
        "cannot have MPI_MODE_SEQUENTIAL with MPI_MODE_RDWR"
    } else {
        return Ok(Mode {
            read: !has(MPI_MODE_WRONLY),
            write: !has(MPI_MODE_RDONLY),
            create: has(MPI_MODE_CREATE),
            exclusive: has(MPI_MODE_EXCL),
            append: has(MPI_MODE_APPEND),
            sequential: has(MPI_MODE_SEQUENTIAL),
            delete_on_close: has(MPI_MODE_DELETE_ON_CLOSE),
        });
    };
    Err(error!(MPI_ERR_AMODE, "`amode` is {amode:#x}, and {fault}"))
}

fn hints(info: Handle<Info>) -> Result<Hints> {
    let info = Info::hints(info)?;
    Ok(Hints::read(|key| info.hint(key))?)
}

/// An `MPI_Offset` that must not be negative. `name` is the parameter's.
fn unsigned(offset: i64, name: &str) -> Result<u64> {
    let refuse = |_| error!(MPI_ERR_ARG, "`{name}` is {offset}, but cannot be negative");
    offset.try_into().map_err(refuse)
}

export!(
    fn MPI_File_open(
        comm: OnNull<&Comm>,
        filename: &CStr,
        amode: c_int,
        info: Handle<Info>,
        fh: Out<Handle<File>>,
    ) -> Result<()> {
        let (comm, name) = (comm.0, OsStr::from_bytes(filename.to_bytes()));
        let given = shared(mode(amode).and_then(|mode| Ok((mode, hints(info)?))));
        let open = || {
            let inner = farside_io::File::open(comm.intra()?.team(), name, given)?;
            let (handler, types) = (null_handler()?.into(), Types::bytes()?.into());
            let (split, session) = (None.into(), comm.slots.session.clone());
            Handle::create(|handle| File { inner, handle, handler, amode, types, split, session })
        };
        let opened = open();
        fh.set(*opened.as_ref().unwrap_or(&Handle::NULL));
        opened.map(drop)
    }

    fn MPI_File_close(fh: OnNull<&mut Handle<File>>) -> Result<()> {
        let found = fh.0.named("fh")?;
        let reporter = found.reporter();
        let unfinished = found.split.lock().take();
        let unfinished = unfinished.map(|mut running| running.complete(found));
        // SAFETY: `found` is not used again, and requests hold only the handle's number.
        let closed = unsafe { fh.0.free() }?.inner.close().map_err(Error::from);
        unfinished.unwrap_or(Ok(0)).and(closed).map_err(|error| error.to(reporter))
    }

    fn MPI_File_delete(filename: OnNull<&CStr>, info: Handle<Info>) -> Result<()> {
        Info::hints(info)?;
        Ok(farside_io::delete(OsStr::from_bytes(filename.0.to_bytes()))?)
    }

    fn MPI_File_set_size(fh: Fh, size: i64) -> Result<()> {
        Ok(fh.inner.resize(shared(unsigned(size, "size")))?)
    }

    fn MPI_File_preallocate(fh: Fh, size: i64) -> Result<()> {
        Ok(fh.inner.preallocate(shared(unsigned(size, "size")))?)
    }

    fn MPI_File_get_size(fh: Fh, size: Out<i64>) -> Result<()> {
        size.give(fh.inner.size()? as i64)
    }

    fn MPI_File_get_group(fh: Fh, group: Out<Handle<Group>>) -> Result<()> {
        give_in(group, fh.inner.team().group().clone(), &fh.session)
    }

    fn MPI_File_get_amode(fh: Fh, amode: Out<c_int>) -> Result<()> {
        amode.give(fh.amode)
    }

    fn MPI_File_set_info(fh: Fh, info: Handle<Info>) -> Result<()> {
        Ok(fh.inner.set_hints(shared(hints(info)))?)
    }

    fn MPI_File_get_info(fh: Fh, info_used: Out<Handle<Info>>) -> Result<()> {
        let used = Info::default();
        used.set("filename", fh.inner.path().as_os_str().as_bytes());
        fh.inner.hints().entries().for_each(|(key, value)| used.set(key, value));
        used.describe_memory();
        used.give(info_used)
    }

    fn MPI_File_set_atomicity(fh: Fh, flag: c_int) -> Result<()> {
        Ok(fh.inner.set_atomic(flag != 0)?)
    }

    fn MPI_File_get_atomicity(fh: Fh, flag: Out<c_int>) -> Result<()> {
        flag.give(fh.inner.is_atomic().into())
    }

    fn MPI_File_sync(fh: Fh) -> Result<()> {
        Ok(fh.inner.sync()?)
    }
);

integer_forms!(File: MPI_File_toint, MPI_File_fromint; MPI_File_c2f, MPI_File_f2c);
