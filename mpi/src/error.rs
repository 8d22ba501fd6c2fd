//! An error on its way to a handler.

use crate::abi::*;
use crate::errhandler::Reporter;
use crate::handle::{Handle, Object};
use farside_transport::ErrorKind;
use std::ffi::c_int;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Builds an [`Error`] from a class of `mpi.h` and a format string, which names cause and remedy.
/// The name of the call is added later.
macro_rules! error {
    ($class:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::abi::$class, format_args!($($message)+))
    };
}

/// One word, so that a `Result<()>` stays in a register.
pub struct Error(Box<Details>);

struct Details {
    /// A class, or the code that a user's callback returned.
    code: c_int,
    message: String,
    reporter: Option<Reporter>,
}

impl Error {
    #[cold]
    #[inline(never)]
    pub fn new(code: c_int, message: impl ToString) -> Self {
        Self(Box::new(Details { code, message: message.to_string(), reporter: None }))
    }

    /// Sends it to the handler of `object`, for a call whose arguments do not say where it goes.
    #[cold]
    pub fn on(self, object: &impl Object) -> Self {
        self.to(object.reporter())
    }

    /// The same, for a handler that belongs to no object.
    #[cold]
    pub fn to(mut self, reporter: Option<Reporter>) -> Self {
        self.0.reporter = self.0.reporter.take().or(reporter);
        self
    }

    /// The same, if the object still exists.
    #[cold]
    pub fn on_handle(self, handle: Handle<impl Object>) -> Self {
        match handle.get() {
            Ok(object) => self.on(object),
            Err(_) => self,
        }
    }

    /// What a user's callback returned, as a result. `callback` says which that was.
    pub fn check_callback(code: c_int, callback: impl std::fmt::Display) -> Result<()> {
        if code == MPI_SUCCESS {
            return Ok(());
        }
        let known = crate::error_code::class_of(code).map_or(MPI_ERR_OTHER, |_| code);
        Err(Self::new(known, format_args!("{callback} returned {code}")))
    }

    /// The error of a call that completes several requests, of which this is the first to fail.
    #[cold]
    pub fn in_status(mut self, index: usize) -> Self {
        self.0.message = format!("request {index}: {}", self.0.message);
        self.0.code = MPI_ERR_IN_STATUS;
        self
    }

    /// A code for it, from which `MPI_Error_string` gives the message. No handler is called.
    #[cold]
    pub fn code(&self, call: &str) -> c_int {
        crate::error_code::record(self.0.code, self.text(call))
    }

    /// Calls the handler that [`Error::on`] chose, else that of `argument`, else the general one.
    /// Returns what `call` then returns.
    #[cold]
    pub fn raise(self, call: &str, argument: Option<Reporter>) -> c_int {
        let (code, text) = (self.code(call), self.text(call));
        self.0.reporter.or(argument).unwrap_or_else(Reporter::general).report(code, &text);
        code
    }

    /// Its class and its message.
    pub fn into_parts(self) -> (c_int, String) {
        (self.0.code, self.0.message)
    }

    fn text(&self, call: &str) -> String {
        format!("{call}: {}", self.0.message)
    }
}

impl From<farside_transport::Error> for Error {
    #[cold]
    fn from(error: farside_transport::Error) -> Self {
        let class = match error.kind() {
            ErrorKind::Argument => MPI_ERR_ARG,
            ErrorKind::Phase => MPI_ERR_REQUEST,
            ErrorKind::Epoch => MPI_ERR_RMA_SYNC,
            ErrorKind::Range => MPI_ERR_RMA_RANGE,
            ErrorKind::Mismatch => MPI_ERR_NOT_SAME,
            ErrorKind::Resource => MPI_ERR_NO_MEM,
            ErrorKind::PeerFailed(_) => MPI_ERR_PROC_ABORTED,
            _ => MPI_ERR_OTHER,
        };
        Self::new(class, error)
    }
}

impl From<farside_datatype::Error> for Error {
    #[cold]
    fn from(error: farside_datatype::Error) -> Self {
        let is_too_wide = matches!(error, farside_datatype::Error::TooWide { .. });
        Self::new(if is_too_wide { MPI_ERR_VALUE_TOO_LARGE } else { MPI_ERR_ARG }, error)
    }
}
