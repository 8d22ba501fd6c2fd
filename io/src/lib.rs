//! Parallel file I/O over POSIX (MPI 5.0, chapter 14). Each module uses only those above it.
//!
//! | Module | Its one job |
//! |---|---|
//! | `error` | What went wrong, and the class of each `errno`. |
//! | `agreement` | Giving all ranks of a collective call the same outcome. |
//! | `rows`, `view` | Which bytes of the file an access names. |
//! | `storage` | System calls and locks on one descriptor. |
//! | `hints`, `policy` | What the program asked for, and what is done on this file system. |
//! | `coverage`, `window` | A range of the file in memory, and which of its bytes are to be written. |
//! | `transfer` | One read or write, ready to run. |
//! | `independent`, `two_phase` | Running it on one rank, or on all together. |
//! | `background` | Running it on a thread, for nonblocking calls. |
//! | `pointer` | The shared file pointer. |
//! | `file` | An open [`File`], which has all of these. |
//!
//! Data is moved as packed bytes. Converting it to another representation is the caller's job.

mod agreement;
mod background;
mod coverage;
mod error;
mod file;
mod hints;
mod independent;
mod pointer;
mod policy;
mod rows;
mod storage;
mod transfer;
mod two_phase;
mod view;
mod window;

pub use background::Pending;
pub use error::{Class, Error, Result};
pub use file::{File, Mode, Position, Whence, delete};
pub use hints::Hints;
pub use transfer::{Direction, Transfer};
pub use view::View;
