//! The one error type of every layer.

use crate::{Memory, Rank};
use std::any::Any;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs that handle errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is out of range or makes no sense. Nothing was changed.
    Argument,
    /// The call is not allowed in the plan's present phase. The plan is still usable.
    Phase,
    /// The call is not allowed in the window's present epoch. Nothing was changed.
    Epoch,
    /// The access lies outside a region or a window. Nothing was changed.
    Range,
    /// Ranks passed arguments that must agree and do not.
    Mismatch,
    /// The key is corrupt, from another job, or names a region that was revoked.
    Key,
    /// The region's access does not allow the operation.
    Access,
    /// A `FARSIDE_*` variable has a bad value.
    Setting,
    /// The launcher is missing, unknown or broke its protocol.
    Launcher,
    /// The RDMA device is missing or reported a fault.
    Device,
    /// Memory, locked memory, descriptors or another resource of the system ran out.
    Resource,
    /// That rank finished, or dropped its plan, without doing its part.
    PeerLeft(Rank),
    /// That rank died, gave up or cannot be reached. Every later operation fails the same way.
    PeerFailed(Rank),
    /// The job has ended.
    Ended,
    /// The program's own input or output failed: this was made from a [`std::io::Error`].
    Io(io::ErrorKind),
}

/// An error, with a message that names its cause and, where there is one, the remedy.
#[derive(Clone)]
pub struct Error(Arc<Report>);

struct Report {
    kind: ErrorKind,
    message: String,
    /// A [`Restore`] of what a refused call had taken.
    returned: Mutex<Option<Box<dyn Any + Send>>>,
}

type Restore<B> = Box<dyn FnOnce() -> B + Send>;

impl Error {
    /// An error of `kind` that displays as `message`.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Report { kind, message: message.into(), returned: Mutex::new(None) }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The buffers that a refused call had taken by value, in the type that it would have given them
    /// back in: a `Vec<T>` or a `Buffer<T>`, or a pair of those. It gives them once, and gives `None`
    /// for any other type.
    pub fn take_buffers<B: 'static>(&self) -> Option<B> {
        let returned = self.0.returned.lock().ok()?.take_if(|it| it.is::<Restore<B>>())?;
        returned.downcast::<Restore<B>>().ok().map(|restore| restore())
    }

    /// The same error, from which [`Error::take_buffers`] takes what `restore` gives.
    #[doc(hidden)]
    #[cold]
    pub fn giving_back<B: 'static>(self, restore: impl FnOnce() -> B + Send + 'static) -> Self {
        let restore: Restore<B> = Box::new(restore);
        let returned = Mutex::new(Some(Box::new(restore) as _));
        Self(Arc::new(Report { kind: self.kind(), message: self.to_string(), returned }))
    }

    /// The same error, with the memory that the refused call had taken, if there was any.
    #[doc(hidden)]
    #[cold]
    pub fn with_memory(self, memory: Vec<Memory>) -> Self {
        if memory.is_empty() { self } else { self.giving_back(|| memory) }
    }

    /// The same error, with any such memory turned back into the program's containers.
    #[doc(hidden)]
    #[cold]
    pub fn restoring<B: 'static>(self, restore: fn(Vec<Memory>) -> B) -> Self {
        match self.take_buffers() {
            Some(memory) => self.giving_back(move || restore(memory)),
            None => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// The message alone, because this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<farside_datatype::Error> for Error {
    fn from(error: farside_datatype::Error) -> Self {
        Self::new(ErrorKind::Argument, error.to_string())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|it| Self::new(ErrorKind::Io(it.kind()), it.to_string()))
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = if let ErrorKind::Io(kind) = error.kind() { kind } else { io::ErrorKind::Other };
        Self::new(kind, error)
    }
}

/// What a rank is told by others, who know no more than whose fault it was.
pub(crate) fn peer_failed(rank: Rank) -> Error {
    let advice = "See its output, or that of its peers, for the cause";
    let message = format!("rank {rank} failed or was cut off, and the job with it. {advice}");
    Error::new(ErrorKind::PeerFailed(rank), message)
}

/// Writes whole `lines` to standard error at once, so that other ranks' do not come between.
pub(crate) fn say(lines: &str) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(lines.as_bytes()); // there is nowhere else to complain
}

/// Says `what` in a line. Unlike `eprintln!`, it cannot panic.
pub fn warn(what: impl fmt::Display) {
    say(&format!("farside: {what}\n"));
}

/// The exit status of a job that is aborted with `code`. Only its low byte reaches the shell, where a
/// failure must not read as success.
pub fn abort_status(code: i32) -> i32 {
    if code as u8 == 0 { 1 } else { code }
}

/// Ends the process, where going on or unwinding would be unsound.
#[cold]
pub fn abort(why: impl fmt::Display) -> ! {
    warn(why);
    std::process::abort()
}

/// Builds an [`Error`] from a variant of [`ErrorKind`] and a format string.
#[macro_export]
#[doc(hidden)]
macro_rules! error {
    ($kind:ident $(($rank:expr))?, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind $(($rank))?, format!($($message)+))
    };
}
