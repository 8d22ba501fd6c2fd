//! The one error type of every layer.

use crate::Rank;
use std::fmt;
use std::sync::Arc;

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
}

/// An error, with a message that names its cause and, where there is one, the remedy.
#[derive(Clone)]
pub struct Error(Arc<(ErrorKind, String)>);

impl Error {
    /// An error of `kind` that displays as `message`.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new((kind, message.into())))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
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
pub(crate) fn warn(what: impl fmt::Display) {
    say(&format!("farside: {what}\n"));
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
