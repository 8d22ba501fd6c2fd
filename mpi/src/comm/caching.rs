//! Attributes of communicators.

use super::Comm;
use crate::abi::*;
use crate::argument::Out;
use crate::error::Result;
use crate::error_code::LAST_CLASS;
use std::ffi::{c_int, c_void};

impl Comm {
    /// The value under `key`. Every communicator has the predefined ones, as programs expect of a
    /// duplicate of `MPI_COMM_WORLD`.
    fn attribute(&self, key: c_int) -> Result<Option<*mut c_void>> {
        let value: *const c_int = match key {
            MPI_TAG_UB => &c_int::MAX,
            MPI_IO => &MPI_ANY_SOURCE,
            MPI_HOST => &MPI_PROC_NULL,
            MPI_WTIME_IS_GLOBAL => &0,
            MPI_LASTUSEDCODE => LAST_CLASS.as_ptr(),
            MPI_APPNUM => match farside_transport::bootstrap::part_number() {
                Some(number) => number,
                None => return Ok(None),
            },
            MPI_UNIVERSE_SIZE => return Ok(None),
            _ => return self.attributes.get::<Self>(key),
        };
        Ok(Some(value.cast_mut().cast()))
    }
}

attribute_calls! {
    comm: Comm, keyval => MPI_Comm_create_keyval, MPI_Comm_free_keyval,
    MPI_Comm_set_attr, MPI_Comm_get_attr, MPI_Comm_delete_attr
}

// The names that MPI-1 had.
attribute_calls! {
    comm: Comm, keyval => MPI_Keyval_create, MPI_Keyval_free,
    MPI_Attr_put, MPI_Attr_get, MPI_Attr_delete
}
