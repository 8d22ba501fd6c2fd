//! Process spawning and the tools interface, which are exported only to be refused.
//!
//! Invariant: no call that the table marks `unsupported` succeeds or changes anything. They read only
//! the arguments that say where the error goes; C's calling convention lets them ignore the rest.

use crate::abi::*;
use crate::argument::Out;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::handle::Handle;
use std::ffi::{c_int, c_void};

type Ignored = *const c_void;

/// Exports each name with one parameter list and body. `<N>` also exports its `_c` form.
macro_rules! refuse {
    ($list:tt -> $reply:ty $body:block: $($name:ident $(<$N:ident>)?)*) => {
        export!($(fn $name $(<$N>)? $list -> $reply $body)*);
    };
}

fn no_processes() -> Error {
    error!(
        MPI_ERR_UNSUPPORTED_OPERATION,
        "farside cannot spawn processes or connect jobs. Start all ranks as one job"
    )
}

refuse! {
    () -> Result<()> { Err(no_processes()) }:
    MPI_Comm_join MPI_Open_port MPI_Close_port MPI_Publish_name MPI_Unpublish_name MPI_Lookup_name
}

refuse! {
    (_port: Ignored, _info: Ignored, _root: c_int, _comm: Handle<Comm>) -> Result<()> {
        Err(no_processes())
    }:
    MPI_Comm_accept MPI_Comm_connect
}

refuse! {
    () -> c_int { MPI_T_ERR_NOT_SUPPORTED }:
    MPI_T_category_changed MPI_T_category_get_categories MPI_T_category_get_cvars
    MPI_T_category_get_events MPI_T_category_get_index MPI_T_category_get_info
    MPI_T_category_get_num MPI_T_category_get_num_events MPI_T_category_get_pvars
    MPI_T_cvar_get_index MPI_T_cvar_get_info MPI_T_cvar_get_num MPI_T_cvar_handle_alloc
    MPI_T_cvar_handle_free MPI_T_cvar_read MPI_T_cvar_write MPI_T_enum_get_info MPI_T_enum_get_item
    MPI_T_event_callback_get_info MPI_T_event_callback_set_info MPI_T_event_copy
    MPI_T_event_get_index MPI_T_event_get_info MPI_T_event_get_num MPI_T_event_get_source
    MPI_T_event_get_timestamp MPI_T_event_handle_alloc MPI_T_event_handle_free
    MPI_T_event_handle_get_info MPI_T_event_handle_set_info MPI_T_event_read
    MPI_T_event_register_callback MPI_T_event_set_dropped_handler MPI_T_finalize MPI_T_init_thread
    MPI_T_pvar_get_index MPI_T_pvar_get_info MPI_T_pvar_get_num MPI_T_pvar_handle_alloc
    MPI_T_pvar_handle_free MPI_T_pvar_read MPI_T_pvar_readreset MPI_T_pvar_reset
    MPI_T_pvar_session_create MPI_T_pvar_session_free MPI_T_pvar_start MPI_T_pvar_stop
    MPI_T_pvar_write MPI_T_source_get_info MPI_T_source_get_num MPI_T_source_get_timestamp
}

export!(
    fn MPI_Comm_spawn(
        _command: Ignored,
        _argv: Ignored,
        _maxprocs: c_int,
        _info: Ignored,
        _root: c_int,
        _comm: Handle<Comm>,
    ) -> Result<()> {
        Err(no_processes())
    }

    fn MPI_Comm_spawn_multiple(
        _count: c_int,
        _commands: Ignored,
        _argvs: Ignored,
        _maxprocs: Ignored,
        _infos: Ignored,
        _root: c_int,
        _comm: Handle<Comm>,
    ) -> Result<()> {
        Err(no_processes())
    }
);

// This works, on a process that has no parent.
export!(
    fn MPI_Comm_get_parent(parent: Out<Handle<Comm>>) -> Result<()> {
        parent.give(Handle::NULL)
    }
);
