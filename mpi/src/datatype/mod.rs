//! Datatypes: a layout, with what MPI keeps beside it.

mod construct;
mod pack;
mod predefined;

use crate::abi::*;
use crate::argument::{Callback, Out, OutArray};
use crate::attribute::{self, Attributes, CopyFn, DeleteFn};
use crate::error::Result;
use crate::handle::{Handle, Kind, Object};
use crate::name::Name;
use crate::table::Table;
use farside_datatype::{Element, Layout};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What an `MPI_Datatype` names. Whatever outlives a call keeps a clone of the layout.
pub struct Datatype {
    pub layout: Layout,
    /// What all its values are, if that is one thing that can be reduced.
    pub element: Option<Element>,
    pub handle: Handle<Self>,
    committed: AtomicBool,
    attributes: Attributes,
    name: Name,
}

impl Object for Datatype {
    const KIND: Kind = Kind::DATATYPE;

    #[inline(always)]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Datatype> = Table::new();
        &TABLE
    }

    fn predefined(handle: usize) -> Option<Self> {
        let (name, layout, element) = predefined::describe(handle)?;
        let plain = Self::new(Handle::from_raw(handle), layout, element);
        Some(Self { committed: true.into(), name: Name::new(name), ..plain })
    }
}

impl Datatype {
    fn new(handle: Handle<Self>, layout: Layout, element: Option<Element>) -> Self {
        let (committed, attributes, name) = Default::default();
        Self { layout, element, handle, committed, attributes, name }
    }

    #[inline(always)]
    pub fn check_committed(&self) -> Result<()> {
        if self.committed.load(Relaxed) {
            return Ok(());
        }
        Err(error!(MPI_ERR_TYPE, "the datatype is not committed. Call MPI_Type_commit first"))
    }
}

fn give_bounds(first: Out<Aint>, len: Out<Aint>, bounds: [isize; 2]) -> Result<()> {
    first.set(bounds[0] as Aint);
    len.give(bounds[1] as Aint)
}

export!(
    fn MPI_Type_commit(datatype: &mut Handle<Datatype>) -> Result<()> {
        datatype.named("datatype")?.committed.store(true, Relaxed);
        Ok(())
    }

    fn MPI_Type_dup(oldtype: &Datatype, newtype: Out<Handle<Datatype>>) -> Result<()> {
        let mut copy =
            Handle::create(|it| Datatype::new(it, oldtype.layout.clone(), oldtype.element))?;
        copy.get()?.committed.store(oldtype.committed.load(Relaxed), Relaxed);
        let copied = oldtype.attributes.copy_to(oldtype.handle, &copy.get()?.attributes);
        if copied.is_err() {
            MPI_Type_free(&mut copy)?;
        }
        newtype.set(copy);
        copied
    }

    fn MPI_Type_free(datatype: &mut Handle<Datatype>) -> Result<()> {
        datatype.check_created()?;
        datatype.named("datatype")?.attributes.clear(*datatype)?;
        // SAFETY: nothing here borrows it any more, and requests have their own layouts.
        unsafe { datatype.free() }.map(drop)
    }

    fn MPI_Type_size<N>(datatype: &Datatype, size: Out<N>) -> Result<()> {
        size.give(N::or_undefined(datatype.layout.size()))
    }

    fn MPI_Type_size_x(datatype: &Datatype, size: Out<i64>) -> Result<()> {
        MPI_Type_size(datatype, size)
    }

    fn MPI_Type_get_extent<N>(datatype: &Datatype, lb: Out<Aint>, extent: Out<Aint>) -> Result<()> {
        give_bounds(lb, extent, [datatype.layout.lower_bound(), datatype.layout.extent()])
    }

    fn MPI_Type_get_extent_x(datatype: &Datatype, lb: Out<i64>, extent: Out<i64>) -> Result<()> {
        MPI_Type_get_extent::<i64>(datatype, lb, extent)
    }

    fn MPI_Type_get_true_extent<N>(
        datatype: &Datatype,
        lb: Out<Aint>,
        extent: Out<Aint>,
    ) -> Result<()> {
        give_bounds(lb, extent, [datatype.layout.true_lower_bound(), datatype.layout.true_extent()])
    }

    fn MPI_Type_get_true_extent_x(
        datatype: &Datatype,
        lb: Out<i64>,
        extent: Out<i64>,
    ) -> Result<()> {
        MPI_Type_get_true_extent::<i64>(datatype, lb, extent)
    }

    fn MPI_Type_set_name(datatype: &Datatype, name: &CStr) -> Result<()> {
        datatype.name.set(name);
        Ok(())
    }

    fn MPI_Type_get_name(
        datatype: Handle<Datatype>,
        #[len(MPI_MAX_OBJECT_NAME)] name: OutArray<c_char>,
        resultlen: Out<c_int>,
    ) -> Result<()> {
        resultlen.give(match datatype.raw() {
            MPI_DATATYPE_NULL => name.text("MPI_DATATYPE_NULL"),
            _ => datatype.named("datatype")?.name.get(name),
        })
    }

    fn MPI_Type_create_keyval(
        copy_fn: Callback<CopyFn>,
        delete_fn: Callback<DeleteFn>,
        keyval: Out<c_int>,
        extra_state: *mut c_void,
    ) -> Result<()> {
        keyval.give(attribute::create_key::<Datatype>(copy_fn, delete_fn, extra_state))
    }

    fn MPI_Type_free_keyval(keyval: &mut c_int) -> Result<()> {
        attribute::free_key::<Datatype>(keyval)
    }

    fn MPI_Type_set_attr(datatype: &Datatype, keyval: c_int, value: *mut c_void) -> Result<()> {
        datatype.attributes.set(datatype.handle, keyval, value)
    }

    fn MPI_Type_get_attr(
        datatype: &Datatype,
        keyval: c_int,
        value: Out<*mut c_void>,
        flag: Out<c_int>,
    ) -> Result<()> {
        let found = datatype.attributes.get::<Datatype>(keyval)?;
        flag.give(found.map(|found| value.set(found)).is_some().into())
    }

    fn MPI_Type_delete_attr(datatype: &Datatype, keyval: c_int) -> Result<()> {
        datatype.attributes.delete(datatype.handle, keyval)
    }

    fn MPI_Type_toint(datatype: Handle<Datatype>) -> c_int {
        datatype.to_int()
    }

    fn MPI_Type_fromint(datatype: c_int) -> Handle<Datatype> {
        Handle::from_int(datatype)
    }
);
