//! What a parameter can be.

/// The types of handle in `mpi.h`, without `MPI_`.
pub const HANDLES: [&str; 11] = [
    "Comm",
    "Datatype",
    "Errhandler",
    "File",
    "Group",
    "Info",
    "Message",
    "Op",
    "Request",
    "Session",
    "Win",
];

/// The meanings of an `int` that has named constants, whose values differ between ABIs.
const MEANINGS: [&str; 17] = [
    "amode",
    "assert",
    "combiner",
    "comparison",
    "darg",
    "distrib",
    "error",
    "keyval",
    "lock_type",
    "order",
    "rank",
    "split_type",
    "tag",
    "thread_level",
    "topology",
    "typeclass",
    "whence",
];

/// What a parameter is. Each variant's description begins with its word in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `int`
    Int,
    /// `rank`, `tag`, `error`, `amode` and the like: an `int` that may be a constant of that sort.
    Named(&'static str),
    /// `bool`: an `int` in C, and a `LOGICAL` in Fortran.
    Bool,
    /// `index`: a place in an array of requests, which Fortran counts from 1.
    Index,
    /// `weights`: `int`s that may be `MPI_UNWEIGHTED` or `MPI_WEIGHTS_EMPTY`.
    Weights,
    /// `ranges`: triples of ranks and strides.
    Ranges,
    /// `Aint`
    Aint,
    /// `Count`
    Count,
    /// `Offset`
    Offset,
    /// `double`
    Double,
    /// One of [`HANDLES`].
    Handle(&'static str),
    /// `Status`
    Status,
    /// `buffer`: memory of any type.
    Buffer,
    /// `address`: a `void *` that stands for a `void **`.
    Address,
    /// `state`: a pointer that is only handed back to the program's callbacks.
    State,
    /// `attribute`: the value of one; or, as a result, a `void *` that stands for a `void **`.
    Attribute,
    /// `string`
    String,
    /// A word with `_function` in it: a callback of that type, without `MPI_`.
    Callback(&'static str),
    /// Any other word that starts with a capital: that type of `mpi.h` without `MPI_`, or of `mpix.h`.
    Other(&'static str),
    /// `int64_t`, or a C type in quotes: it is passed on as it is.
    Verbatim(&'static str),
}

impl Kind {
    pub(crate) fn parse(word: &'static str) -> Self {
        match word {
            "int" => Self::Int,
            "bool" => Self::Bool,
            "index" => Self::Index,
            "weights" => Self::Weights,
            "ranges" => Self::Ranges,
            "Aint" => Self::Aint,
            "Count" => Self::Count,
            "Offset" => Self::Offset,
            "double" => Self::Double,
            "Status" => Self::Status,
            "buffer" => Self::Buffer,
            "address" => Self::Address,
            "state" => Self::State,
            "attribute" => Self::Attribute,
            "string" => Self::String,
            _ if word == "int64_t" || word.starts_with('"') => {
                Self::Verbatim(word.trim_matches('"'))
            }
            _ if MEANINGS.contains(&word) => Self::Named(word),
            _ if HANDLES.contains(&word) => Self::Handle(word),
            _ if word.contains("_function") => Self::Callback(word),
            _ if word.starts_with(char::is_uppercase) => Self::Other(word),
            _ => panic!("`{word}` is no kind of parameter"),
        }
    }
}
