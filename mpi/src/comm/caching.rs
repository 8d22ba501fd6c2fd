//! Attributes of communicators.

use super::Comm;
use crate::abi::*;
use crate::argument::{Callback, Out};
use crate::attribute::{self, CopyFn, DeleteFn};
use crate::error::Result;
use crate::error_code::LAST_CLASS;
use std::ffi::{c_int, c_void};

/// The value under `key`. Every communicator has the predefined ones, as programs expect of a
/// duplicate of `MPI_COMM_WORLD`.
fn lookup(comm: &Comm, key: c_int) -> Result<Option<*mut c_void>> {
    let value: *const c_int = match key {
        MPI_TAG_UB => &c_int::MAX,
        MPI_IO => &MPI_ANY_SOURCE,
        MPI_HOST => &MPI_PROC_NULL,
        MPI_WTIME_IS_GLOBAL => &0,
        MPI_LASTUSEDCODE => LAST_CLASS.as_ptr(),
        MPI_APPNUM | MPI_UNIVERSE_SIZE => return Ok(None),
        _ => return comm.attributes.get::<Comm>(key),
    };
    Ok(Some(value.cast_mut().cast()))
}

export!(
    fn MPI_Comm_create_keyval(
        copy_fn: Callback<CopyFn>,
        delete_fn: Callback<DeleteFn>,
        keyval: Out<c_int>,
        extra_state: *mut c_void,
    ) -> Result<()> {
        keyval.give(attribute::create_key::<Comm>(copy_fn, delete_fn, extra_state))
    }

    fn MPI_Comm_free_keyval(keyval: &mut c_int) -> Result<()> {
        attribute::free_key::<Comm>(keyval)
    }

    fn MPI_Comm_set_attr(comm: &Comm, keyval: c_int, value: *mut c_void) -> Result<()> {
        comm.attributes.set(comm.handle, keyval, value)
    }

    fn MPI_Comm_get_attr(
        comm: &Comm,
        keyval: c_int,
        value: Out<*mut c_void>,
        flag: Out<c_int>,
    ) -> Result<()> {
        flag.give(lookup(comm, keyval)?.map(|found| value.set(found)).is_some().into())
    }

    fn MPI_Comm_delete_attr(comm: &Comm, keyval: c_int) -> Result<()> {
        comm.attributes.delete(comm.handle, keyval)
    }
);

// The names that MPI-1 had.
export!(
    fn MPI_Keyval_create(
        copy_fn: Callback<CopyFn>,
        delete_fn: Callback<DeleteFn>,
        keyval: Out<c_int>,
        extra_state: *mut c_void,
    ) -> Result<()> {
        MPI_Comm_create_keyval(copy_fn, delete_fn, keyval, extra_state)
    }

    fn MPI_Keyval_free(keyval: &mut c_int) -> Result<()> {
        MPI_Comm_free_keyval(keyval)
    }

    fn MPI_Attr_put(comm: &Comm, keyval: c_int, value: *mut c_void) -> Result<()> {
        MPI_Comm_set_attr(comm, keyval, value)
    }

    fn MPI_Attr_get(
        comm: &Comm,
        keyval: c_int,
        value: Out<*mut c_void>,
        flag: Out<c_int>,
    ) -> Result<()> {
        MPI_Comm_get_attr(comm, keyval, value, flag)
    }

    fn MPI_Attr_delete(comm: &Comm, keyval: c_int) -> Result<()> {
        MPI_Comm_delete_attr(comm, keyval)
    }
);
