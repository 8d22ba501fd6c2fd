//! The table of MPI's calls, from which the C headers and the bindings are generated.
//!
//! The table is `mpi.h.in` and `mpix.h.in`. A line that starts with `MPI` begins a *row*, and
//! indented lines continue it. A line that starts with `//` is a comment. Any other line goes into
//! the header as it is.
//!
//! ```text
//! MPI_Recv(buf: out buffer, count: int|Count, datatype: Datatype, source: rank, tag: tag,
//!     comm: Comm, status: out Status)
//! ```
//!
//! A parameter is `name: [out|inout] kind[length]`, under the standard's name, which Fortran
//! programs may use as a keyword. [`Kind`] lists the kinds. `small|large` gives the call a `_c` form,
//! and `-` there is a parameter that only that form has. Words may follow the parameters:
//!
//! | Word | Meaning |
//! |---|---|
//! | `-> kind` | It returns that, and not an error code. |
//! | `collective` | It also has a nonblocking and a persistent form. |
//! | `unsupported` | It is exported, but never succeeds. |
//! | `c_only` | It has no Fortran binding. |
//! | `variadic` | Its parameters end in `...`. |
//!
//! After a change, `cargo run -p farside-signatures -- headers mpi/include` rewrites the headers.
//! The table is part of the source, so a row that cannot be read is a panic.

pub mod c;
mod constant;
pub mod fortran;
mod kind;
mod row;

pub use constant::{Constant, constants};
pub use kind::{HANDLES, Kind};

/// Each header's name, and its table.
const TABLES: [(&str, &str); 2] =
    [("mpi.h", include_str!("../mpi.h.in")), ("mpix.h", include_str!("../mpix.h.in"))];

/// One function of the C library. It is also exported with a `P` before its name.
#[derive(Clone, Debug)]
pub struct Call {
    /// Such as `MPI_Send_c`.
    pub name: String,
    /// In order.
    pub parameters: Vec<Parameter>,
    /// What it returns in place of an error code.
    pub returns: Option<Kind>,
    /// Whether it is a `_c` form.
    pub is_large: bool,
    /// Whether it is one of the three forms of a collective.
    pub is_collective: bool,
    /// Whether it can succeed.
    pub is_supported: bool,
    /// Whether it has a Fortran binding.
    pub has_fortran: bool,
    /// Whether it takes further arguments.
    pub is_variadic: bool,
}

/// One parameter of a [`Call`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The standard's name for it.
    pub name: &'static str,
    /// Whether the call reads it, writes it, or both.
    pub direction: Direction,
    /// What it is, or what each of its elements is.
    pub kind: Kind,
    /// For an array or a string to fill, its length: a parameter, a constant, or empty where no
    /// binding needs it. `peers` is the size of `comm`, or of its remote group if it has one.
    /// `indegree` and `outdegree` count this rank's neighbours in the topology of `comm`.
    pub length: Option<&'static str>,
}

/// Which way a [`Parameter`] passes its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The call only reads it.
    In,
    /// The call only writes it.
    Out,
    /// The call may do both.
    InOut,
}

/// Every call of `mpi.h` and `mpix.h`, in each of its forms.
pub fn calls() -> Vec<Call> {
    let entries = TABLES.iter().flat_map(|(_, table)| row::entries(table));
    entries.filter(|entry| row::is_row(entry)).flat_map(row::forms).collect()
}
