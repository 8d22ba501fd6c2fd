//! Windows.

mod access;
mod hints;
mod making;
mod shortcut;
mod sync;
mod target;

pub use access::action;
pub use sync::lock_kind;
pub use target::{element, update};

use crate::abi::*;
use crate::argument::{Callback, Out, OutArray};
use crate::attribute::{self, Attributes, CopyFn, DeleteFn};
use crate::buffered::SessionSlot;
use crate::errhandler::{Errhandler, Function, Handler, Reporter};
use crate::error::Result;
use crate::group::{Group, give_in, member};
use crate::handle::{Handle, Kind, Object};
use crate::info::Info;
use crate::name::Name;
use crate::table::Table;
use farside_rma::RawWindow;
use farside_transport::{Memory, Rank};
use hints::Hints;
use parking_lot::Mutex;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;

/// What an `MPI_Win` names.
pub struct Win {
    inner: RawWindow,
    handle: Handle<Self>,
    handler: Mutex<Arc<Handler>>,
    attributes: Attributes,
    name: Name,
    hints: Hints,
    facts: Facts,
    session: SessionSlot,
    /// Memory of which the window is a part, if it had to be aligned beyond a page.
    block: Option<Memory>,
}

/// The predefined attributes.
struct Facts {
    base: usize,
    size: Aint,
    unit: c_int,
    flavor: c_int,
    model: c_int,
}

impl Object for Win {
    const KIND: Kind = Kind::WIN;
    const HAS_HANDLER: bool = true;

    #[inline(always)]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Win> = Table::new();
        &TABLE
    }

    fn reporter(&self) -> Option<Reporter> {
        Some(self.own_reporter())
    }
}

impl Win {
    fn own_reporter(&self) -> Reporter {
        Reporter { object: self.handle.raw(), handler: self.handler.lock().clone() }
    }

    /// The rank that a call names, or `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    fn target(&self, rank: c_int) -> Result<Option<Rank>> {
        match rank as Rank {
            valid if valid < self.inner.size() => Ok(Some(valid)),
            _ if rank == MPI_PROC_NULL => Ok(None),
            _ => member(rank, self.inner.size()).map(Some),
        }
    }

    fn attribute(&self, key: c_int) -> Result<Option<*mut c_void>> {
        let Facts { base, size, unit, flavor, model } = &self.facts;
        let value: *const c_int = match key {
            MPI_WIN_BASE => *base as *const _,
            MPI_WIN_SIZE => std::ptr::from_ref(size).cast(),
            MPI_WIN_DISP_UNIT => unit,
            MPI_WIN_CREATE_FLAVOR => flavor,
            MPI_WIN_MODEL => model,
            _ => return self.attributes.get::<Self>(key),
        };
        Ok(Some(value.cast_mut().cast()))
    }
}

export!(
    fn MPI_Win_get_group(win: &Win, group: Out<Handle<Group>>) -> Result<()> {
        give_in(group, win.inner.group().clone(), &win.session)
    }

    fn MPI_Win_set_info(win: &Win, info: Handle<Info>) -> Result<()> {
        win.hints.change(Info::hints(info)?)
    }

    fn MPI_Win_get_info(win: &Win, info_used: Out<Handle<Info>>) -> Result<()> {
        win.hints.used().give(info_used)
    }

    fn MPI_Win_set_name(win: &Win, name: &CStr) -> Result<()> {
        win.name.set(name);
        Ok(())
    }

    fn MPI_Win_get_name(
        win: Handle<Win>,
        #[len(MPI_MAX_OBJECT_NAME)] name: OutArray<c_char>,
        resultlen: Out<c_int>,
    ) -> Result<()> {
        resultlen.give(match win.raw() {
            MPI_WIN_NULL => name.text("MPI_WIN_NULL"),
            _ => win.named("win")?.name.get(name),
        })
    }

    /// No call copies a window, so the copy callback never runs.
    fn MPI_Win_create_keyval(
        copy_fn: Callback<CopyFn>,
        delete_fn: Callback<DeleteFn>,
        win_keyval: Out<c_int>,
        extra_state: *mut c_void,
    ) -> Result<()> {
        win_keyval.give(attribute::create_key::<Win>(copy_fn, delete_fn, extra_state))
    }

    fn MPI_Win_free_keyval(win_keyval: &mut c_int) -> Result<()> {
        attribute::free_key::<Win>(win_keyval)
    }

    fn MPI_Win_set_attr(win: &Win, win_keyval: c_int, value: *mut c_void) -> Result<()> {
        win.attributes.set(win.handle, win_keyval, value)
    }

    fn MPI_Win_get_attr(
        win: &Win,
        win_keyval: c_int,
        value: Out<*mut c_void>,
        flag: Out<c_int>,
    ) -> Result<()> {
        flag.give(win.attribute(win_keyval)?.map(|found| value.set(found)).is_some().into())
    }

    fn MPI_Win_delete_attr(win: &Win, win_keyval: c_int) -> Result<()> {
        win.attributes.delete(win.handle, win_keyval)
    }

    fn MPI_Win_create_errhandler(
        function: Callback<Function>,
        errhandler: Out<Handle<Errhandler>>,
    ) -> Result<()> {
        crate::errhandler::create(Kind::WIN.name, function, errhandler)
    }

    fn MPI_Win_set_errhandler(win: &Win, errhandler: &Errhandler) -> Result<()> {
        *win.handler.lock() = errhandler.handler(Kind::WIN.name)?;
        Ok(())
    }

    fn MPI_Win_get_errhandler(win: &Win, errhandler: Out<Handle<Errhandler>>) -> Result<()> {
        errhandler.give(win.handler.lock().clone().lend()?)
    }

    fn MPI_Win_call_errhandler(win: &Win, errorcode: c_int) -> Result<()> {
        win.own_reporter().call(errorcode);
        Ok(())
    }

    fn MPI_Win_toint(win: Handle<Win>) -> c_int {
        win.to_int()
    }

    fn MPI_Win_fromint(win: c_int) -> Handle<Win> {
        Handle::from_int(win)
    }
);
