//! What went wrong, and the class of each `errno`.

use std::{fmt, io};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error, with a message that names its cause and, where there is one, the remedy.
#[derive(Clone, Debug)]
pub enum Error {
    /// The file system or an argument is at fault. The file is still usable.
    File(Class, String),
    /// Ranks could not communicate.
    Transport(farside_transport::Error),
}

/// The kinds of [`Error::File`]. Each is the like of one of MPI's error classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Class {
    Access,
    Argument,
    BadName,
    Exists,
    Hint,
    InUse,
    Io,
    NoSpace,
    NoSuchFile,
    NotSame,
    Quota,
    ReadOnly,
    Type,
    Unsupported,
    /// A fault that the caller found, with the caller's own number for it.
    Caller(u16),
}

impl Class {
    const OWN: [Self; 14] = [
        Self::Access,
        Self::Argument,
        Self::BadName,
        Self::Exists,
        Self::Hint,
        Self::InUse,
        Self::Io,
        Self::NoSpace,
        Self::NoSuchFile,
        Self::NotSame,
        Self::Quota,
        Self::ReadOnly,
        Self::Type,
        Self::Unsupported,
    ];

    /// The number by which it is sent to other ranks.
    pub(crate) fn number(self) -> u32 {
        match self {
            Self::Caller(number) => Self::OWN.len() as u32 + u32::from(number),
            own => Self::OWN.iter().position(|&it| it == own).expect("all are listed") as u32,
        }
    }

    pub(crate) fn from_number(number: u32) -> Self {
        let of_caller = || Self::Caller((number as usize - Self::OWN.len()) as u16);
        Self::OWN.get(number as usize).copied().unwrap_or_else(of_caller)
    }
}

/// Builds an [`Error::File`] from a class and a format string.
macro_rules! error {
    ($class:ident, $($message:tt)+) => {
        $crate::Error::File($crate::Class::$class, format!($($message)+))
    };
}
pub(crate) use error;

impl Error {
    /// The failure of a system call. `action` completes "cannot".
    #[cold]
    pub(crate) fn system(action: fmt::Arguments<'_>, cause: impl Into<io::Error>) -> Self {
        let cause = cause.into();
        let (class, remedy) = match cause.raw_os_error().unwrap_or(libc::EIO) {
            libc::EACCES | libc::EPERM => (Class::Access, ". Check its rights, and its folder's"),
            libc::EEXIST => (Class::Exists, ". Delete it, or do not open it exclusively"),
            libc::ENOENT => (Class::NoSuchFile, ". Check the name, and that every node sees it"),
            libc::ENAMETOOLONG | libc::ENOTDIR | libc::EISDIR | libc::ELOOP => (Class::BadName, ""),
            libc::ENOSPC => (Class::NoSpace, ". Free some space, or write elsewhere"),
            libc::EFBIG => (Class::NoSpace, ". Check `ulimit -f` and the file system's limit"),
            libc::EDQUOT => (Class::Quota, ". Delete some files, or ask for more quota"),
            libc::EROFS => (Class::ReadOnly, ". Write elsewhere"),
            libc::EBUSY | libc::ETXTBSY => (Class::InUse, ""),
            libc::EMFILE => (Class::Io, ". Close some files, or raise `ulimit -n`"),
            _ => (Class::Io, ""),
        };
        Self::File(class, format!("cannot {action}: {cause}{remedy}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(_, message) => f.write_str(message),
            Self::Transport(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<farside_transport::Error> for Error {
    fn from(error: farside_transport::Error) -> Self {
        Self::Transport(error)
    }
}

impl From<farside_datatype::Error> for Error {
    fn from(error: farside_datatype::Error) -> Self {
        error!(Type, "{error}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_class_survives_its_journey() {
        for class in Class::OWN.into_iter().chain([0, 25, u16::MAX].map(Class::Caller)) {
            assert_eq!(Class::from_number(class.number()), class);
        }
    }
}
