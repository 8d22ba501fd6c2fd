//! File I/O, process spawning and the tools interface, which are exported only to be refused.
//!
//! Invariant: no call that the table marks `unsupported` succeeds or changes anything. They read only
//! the arguments that say where the error goes; C's calling convention lets them ignore the rest.

use crate::abi::*;
use crate::argument::{Callback, Out};
use crate::comm::Comm;
use crate::errhandler::{Errhandler, Function, Handler, Reporter};
use crate::error::{Error, Result};
use crate::handle::Handle;
use parking_lot::Mutex;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::{Arc, Once};

type Ignored = *const c_void;

/// Exports each name with one parameter list and body. `<N>` also exports its `_c` form.
macro_rules! refuse {
    ($list:tt -> $reply:ty $body:block: $($name:ident $(<$N:ident>)?)*) => {
        export!($(fn $name $(<$N>)? $list -> $reply $body)*);
    };
}

fn no_files() -> Error {
    static WARNED: Once = Once::new();
    const REMEDY: &str = "farside has no file I/O. Use your language's own, or another MPI library";
    if FILE_HANDLER.lock().is_none() {
        // By default these errors are only returned, and a program that ignores them loses data.
        WARNED.call_once(|| {
            drop(writeln!(std::io::stderr(), "farside: an MPI_File call failed: {REMEDY}"))
        });
    }
    error!(MPI_ERR_UNSUPPORTED_OPERATION, "{REMEDY}").to(file_reporter().ok())
}

refuse! {
    () -> Result<()> { Err(no_files()) }:
    MPI_File_close MPI_File_delete MPI_File_get_amode MPI_File_get_atomicity
    MPI_File_get_byte_offset MPI_File_get_group MPI_File_get_info MPI_File_get_position
    MPI_File_get_position_shared MPI_File_get_size MPI_File_get_view MPI_File_open
    MPI_File_preallocate MPI_File_read_all_end MPI_File_read_at_all_end MPI_File_read_ordered_end
    MPI_File_seek MPI_File_seek_shared MPI_File_set_atomicity MPI_File_set_info MPI_File_set_size
    MPI_File_set_view MPI_File_sync MPI_File_write_all_end MPI_File_write_at_all_end
    MPI_File_write_ordered_end
    MPI_File_get_type_extent<N> MPI_File_iread<N> MPI_File_iread_all<N> MPI_File_iread_at<N>
    MPI_File_iread_at_all<N> MPI_File_iread_shared<N> MPI_File_iwrite<N> MPI_File_iwrite_all<N>
    MPI_File_iwrite_at<N> MPI_File_iwrite_at_all<N> MPI_File_iwrite_shared<N> MPI_File_read<N>
    MPI_File_read_all<N> MPI_File_read_all_begin<N> MPI_File_read_at<N> MPI_File_read_at_all<N>
    MPI_File_read_at_all_begin<N> MPI_File_read_ordered<N> MPI_File_read_ordered_begin<N>
    MPI_File_read_shared<N> MPI_File_write<N> MPI_File_write_all<N> MPI_File_write_all_begin<N>
    MPI_File_write_at<N> MPI_File_write_at_all<N> MPI_File_write_at_all_begin<N>
    MPI_File_write_ordered<N> MPI_File_write_ordered_begin<N> MPI_File_write_shared<N>
    MPI_Register_datarep<N>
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

/// The handler of `MPI_FILE_NULL`, once the program has set one.
static FILE_HANDLER: Mutex<Option<Arc<Handler>>> = Mutex::new(None);

fn file_reporter() -> Result<Reporter> {
    let default = || Handle::<Errhandler>::from_raw(MPI_ERRORS_RETURN).get()?.handler("MPI_File");
    Ok(Reporter {
        object: MPI_FILE_NULL,
        handler: FILE_HANDLER.lock().clone().map_or_else(default, Ok)?,
    })
}

fn check_null(file: Ignored) -> Result<()> {
    if file.addr() == MPI_FILE_NULL {
        return Ok(());
    }
    Err(error!(MPI_ERR_FILE, "`file` is not MPI_FILE_NULL, and farside opens no other")
        .to(file_reporter().ok()))
}

// These work, on a process that has no parent and no file.
export!(
    fn MPI_Comm_get_parent(parent: Out<Handle<Comm>>) -> Result<()> {
        parent.give(Handle::NULL)
    }

    fn MPI_File_create_errhandler(
        function: Callback<Function>,
        errhandler: Out<Handle<Errhandler>>,
    ) -> Result<()> {
        crate::errhandler::create("MPI_File", function, errhandler)
    }

    fn MPI_File_set_errhandler(file: Ignored, errhandler: &Errhandler) -> Result<()> {
        check_null(file)?;
        *FILE_HANDLER.lock() = Some(errhandler.handler("MPI_File")?);
        Ok(())
    }

    fn MPI_File_get_errhandler(file: Ignored, errhandler: Out<Handle<Errhandler>>) -> Result<()> {
        check_null(file)?;
        errhandler.give(file_reporter()?.handler.lend()?)
    }

    fn MPI_File_call_errhandler(file: Ignored, errorcode: c_int) -> Result<()> {
        check_null(file)?;
        file_reporter().map(|reporter| reporter.call(errorcode))
    }

    fn MPI_File_toint(file: Ignored) -> c_int {
        file.addr() as c_int
    }

    fn MPI_File_fromint(file: c_int) -> i64 {
        file.into()
    }

    fn MPI_File_c2f(file: Ignored) -> c_int {
        MPI_File_toint(file)
    }

    fn MPI_File_f2c(file: c_int) -> i64 {
        MPI_File_fromint(file)
    }
);
