//! Windows.

mod access;
mod frameless;
mod hints;
mod making;
mod sync;
mod target;

pub use access::action;
pub use sync::lock_kind;

use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::attribute::Attributes;
use crate::buffered::SessionSlot;
use crate::errhandler::{Handler, Reporter};
use crate::error::Result;
use crate::group::{Group, give_in, member};
use crate::handle::{Handle, Kind, Object};
use crate::info::Info;
use crate::name::Name;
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
    own_table!(Win);

    fn reporter(&self) -> Option<Reporter> {
        Some(Reporter::of(self.handle, &self.handler))
    }
}

impl Win {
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
);

// No call copies a window, so the copy callback never runs.
attribute_calls! {
    win: Win, win_keyval => MPI_Win_create_keyval, MPI_Win_free_keyval,
    MPI_Win_set_attr, MPI_Win_get_attr, MPI_Win_delete_attr
}

errhandler_calls! {
    win: Win => MPI_Win_create_errhandler, MPI_Win_set_errhandler,
    MPI_Win_get_errhandler, MPI_Win_call_errhandler
}

integer_forms!(Win: MPI_Win_toint, MPI_Win_fromint; MPI_Win_c2f, MPI_Win_f2c);
