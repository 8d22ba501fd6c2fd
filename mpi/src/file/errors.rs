//! The classes of a file's errors, and the handlers that they go to.
//!
//! Invariant: the error of a call that has no valid file goes to the handler of `MPI_FILE_NULL`.

use super::File;
use crate::abi::*;
use crate::argument::{Argument, Callback, Out};
use crate::errhandler::{Errhandler, Function, Handler, Reporter};
use crate::error::{Error, Result};
use crate::handle::{Handle, Object};
use farside_io::Class;
use parking_lot::Mutex;
use std::ffi::c_int;
use std::ops::Deref;
use std::sync::Arc;

impl From<farside_io::Error> for Error {
    #[cold]
    fn from(error: farside_io::Error) -> Self {
        let (class, message) = match error {
            farside_io::Error::File(class, message) => (class, message),
            farside_io::Error::Transport(error) => return error.into(),
        };
        let class = match class {
            Class::Access => MPI_ERR_ACCESS,
            Class::Argument => MPI_ERR_ARG,
            Class::BadName => MPI_ERR_BAD_FILE,
            Class::Exists => MPI_ERR_FILE_EXISTS,
            Class::Hint => MPI_ERR_INFO_VALUE,
            Class::InUse => MPI_ERR_FILE_IN_USE,
            Class::Io => MPI_ERR_IO,
            Class::NoSpace => MPI_ERR_NO_SPACE,
            Class::NoSuchFile => MPI_ERR_NO_SUCH_FILE,
            Class::NotSame => MPI_ERR_NOT_SAME,
            Class::Quota => MPI_ERR_QUOTA,
            Class::ReadOnly => MPI_ERR_READ_ONLY,
            Class::Type => MPI_ERR_TYPE,
            Class::Unsupported => MPI_ERR_UNSUPPORTED_OPERATION,
            Class::Caller(class) => class.into(),
        };
        Self::new(class, message)
    }
}

/// The outcome of this rank's own checks, in the form in which a collective call shares it with all.
pub fn shared<T>(checked: Result<T>) -> farside_io::Result<T> {
    checked.map_err(|error| {
        let (class, message) = error.into_parts();
        farside_io::Error::File(Class::Caller(class as u16), message)
    })
}

/// The handler of `MPI_FILE_NULL`, once the program has set one.
static NULL_HANDLER: Mutex<Option<Arc<Handler>>> = Mutex::new(None);

/// The handler of `MPI_FILE_NULL`, which a new file inherits.
pub fn null_handler() -> Result<Arc<Handler>> {
    let default =
        || Handle::<Errhandler>::from_raw(MPI_ERRORS_RETURN).get()?.handler(File::KIND.name);
    NULL_HANDLER.lock().clone().map_or_else(default, Ok)
}

fn null_reporter() -> Option<Reporter> {
    Some(Reporter { object: MPI_FILE_NULL, handler: null_handler().ok()? })
}

/// The first parameter of a call that has no file to give its errors to.
pub struct OnNull<T>(pub T);

impl<T: Argument> Argument for OnNull<T> {
    type Raw = T::Raw;
    type Len = T::Len;

    unsafe fn take(raw: T::Raw, name: &'static str, len: T::Len) -> Result<Self> {
        // SAFETY: the caller passes null, or a pointer that is valid for a `T` until the call
        // returns. The wrapper does nothing more with it.
        unsafe { T::take(raw, name, len) }.map(Self)
    }

    fn reporter(_: T::Raw) -> Option<Reporter> {
        null_reporter()
    }
}

/// The file that a call is about.
#[derive(Clone, Copy)]
pub struct Fh(&'static File);

impl Argument for Fh {
    type Raw = Handle<File>;
    type Len = ();

    unsafe fn take(raw: Handle<File>, name: &str, (): ()) -> Result<Self> {
        raw.named(name).map(Self)
    }

    fn reporter(raw: Handle<File>) -> Option<Reporter> {
        Handle::reporter(raw).or_else(null_reporter)
    }
}

impl Deref for Fh {
    type Target = File;

    fn deref(&self) -> &File {
        self.0
    }
}

/// The reporter of a file, which here may be `MPI_FILE_NULL`.
fn reporter_of(file: Handle<File>) -> Result<Reporter> {
    if file == Handle::NULL {
        return Ok(Reporter { object: MPI_FILE_NULL, handler: null_handler()? });
    }
    let found = file.named("file").map_err(|error| error.to(null_reporter()))?;
    Ok(Reporter::of(file, &found.handler))
}

export!(
    fn MPI_File_create_errhandler(
        function: Callback<Function>,
        errhandler: Out<Handle<Errhandler>>,
    ) -> Result<()> {
        crate::errhandler::create(File::KIND.name, function, errhandler)
    }

    fn MPI_File_set_errhandler(file: Handle<File>, errhandler: &Errhandler) -> Result<()> {
        let before = reporter_of(file)?;
        let handler =
            errhandler.handler(File::KIND.name).map_err(|error| error.to(Some(before)))?;
        match file == Handle::NULL {
            true => *NULL_HANDLER.lock() = Some(handler),
            false => *file.get()?.handler.lock() = handler,
        }
        Ok(())
    }

    fn MPI_File_get_errhandler(
        file: Handle<File>,
        errhandler: Out<Handle<Errhandler>>,
    ) -> Result<()> {
        errhandler.give(reporter_of(file)?.handler.lend()?)
    }

    fn MPI_File_call_errhandler(fh: Handle<File>, errorcode: c_int) -> Result<()> {
        reporter_of(fh).map(|reporter| reporter.call(errorcode))
    }
);
