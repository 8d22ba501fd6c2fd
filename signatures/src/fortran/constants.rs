//! Fortran's constants and types of handle. Constants are written so that both source forms take them.

use super::{Binding, Procedure, interface};
use crate::{Constant, HANDLES};

/// What Fortran has and C lacks.
const FORTRAN_ONLY: [(&str, i64); 8] = [
    ("MPI_STATUS_SIZE", 8),
    ("MPI_SOURCE", 1),
    ("MPI_TAG", 2),
    ("MPI_ERROR", 3),
    ("MPI_INTEGER_KIND", 4),
    ("MPI_ADDRESS_KIND", 8),
    ("MPI_COUNT_KIND", 8),
    ("MPI_OFFSET_KIND", 8),
];

/// The constants that are known by their addresses, in the order of `Sentinels` in `binding.h`.
const SENTINELS: [&str; 8] = [
    "MPI_BOTTOM",
    "MPI_IN_PLACE",
    "MPI_BUFFER_AUTOMATIC",
    "MPI_ERRCODES_IGNORE(1)",
    "MPI_UNWEIGHTED(1)",
    "MPI_WEIGHTS_EMPTY(1)",
    "MPI_STATUS_IGNORE",
    "MPI_STATUSES_IGNORE",
];

/// The declarations of all constants.
pub fn declare(constants: &[Constant<'_>], binding: Binding) -> String {
    let is_f08 = binding == Binding::F08;
    let mut lines: Vec<_> =
        FORTRAN_ONLY.map(|(name, value)| format!("integer, parameter :: {name} = {value}")).into();
    for name in ["MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"] {
        lines.push(format!("logical, parameter :: {name} = .{is_f08}."));
    }
    let mut callbacks = Vec::new();
    for &Constant { name, cast, value, .. } in constants {
        let cast = cast.map(|cast| cast.trim_start_matches("MPI_"));
        lines.push(match cast {
            _ if name.starts_with("MPI_T_") || name.starts_with("MPI_F_") => continue,
            // Fortran's strings have no final NUL.
            None if name.starts_with("MPI_MAX_") => {
                format!("integer, parameter :: {name} = {}", value - 1)
            }
            Some(handle) if is_f08 && HANDLES.contains(&handle) => {
                format!("type(MPI_{handle}), parameter :: {name} = MPI_{handle}({value})")
            }
            Some("Offset") => format!("integer(8), parameter :: {name} = {value}"),
            Some(pointer) if pointer.contains("_function") => {
                callbacks.push((name, pointer.trim_end_matches([' ', '*'])));
                continue;
            }
            Some(pointer) if pointer.ends_with('*') => continue,
            _ => format!("integer, parameter :: {name} = {value}"),
        });
    }
    for (name, kind) in callbacks {
        match binding {
            Binding::Integer => lines.push(format!("external {name}")),
            Binding::F08 if matches!(kind, "Copy_function" | "Delete_function") => {}
            Binding::F08 => lines.push(format!("procedure(MPI_{kind}) :: {name}")),
        }
    }
    for sentinel in SENTINELS {
        lines.push(match (sentinel, is_f08) {
            ("MPI_STATUS_IGNORE", false) => format!("integer {sentinel}(MPI_STATUS_SIZE)"),
            ("MPI_STATUSES_IGNORE", false) => format!("integer {sentinel}(MPI_STATUS_SIZE, 1)"),
            ("MPI_STATUS_IGNORE", true) => format!("type(MPI_Status) {sentinel}"),
            ("MPI_STATUSES_IGNORE", true) => format!("type(MPI_Status) {sentinel}(1)"),
            _ => format!("integer {sentinel}"),
        });
        lines.push(format!("common /farside_mpi_sentinels/ {}", sentinel.trim_end_matches("(1)")));
    }
    lines.push("character MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1, 1)".into());
    lines.push("common /farside_mpi_arguments/ MPI_ARGV_NULL, MPI_ARGVS_NULL".into());
    lines.iter().map(|line| format!("      {line}\n")).collect()
}

/// `mpif.h`. It declares no subroutine, since old programs pass what an interface would refuse.
pub fn mpif_h(constants: &[Constant<'_>], procedures: &[Procedure]) -> String {
    let mut text =
        String::from("! farside's MPI library. Prefer `use mpi_f08`, which checks calls.\n");
    text += &declare(constants, Binding::Integer);
    for procedure in procedures {
        if let Some(result) = interface::result(procedure) {
            let name = procedure.name();
            text += &format!("      {result} {name}, P{name}\n      external {name}, P{name}\n");
        }
    }
    text
}

/// The operators on handles, and a word for each.
const OPERATORS: [(&str, &str); 2] = [("==", "same"), ("/=", "other")];

pub fn handle_types() -> String {
    let mut text = String::new();
    for handle in HANDLES {
        text += &format!("type, bind(C) :: MPI_{handle}\n  integer(c_int) :: MPI_VAL\nend type\n");
        for (operator, word) in OPERATORS {
            text += &format!(
                "interface operator({operator})\n  module procedure {word}_{handle}\nend interface\n"
            );
            text += &format!("private :: {word}_{handle}\n");
        }
    }
    text
}

pub fn comparisons() -> String {
    let function = |handle, (operator, word)| {
        format!(
            "elemental logical function {word}_{handle}(a, b)\n  type(MPI_{handle}), intent(in) :: a, b\n  \
             {word}_{handle} = a%MPI_VAL {operator} b%MPI_VAL\nend function\n"
        )
    };
    HANDLES.iter().flat_map(|handle| OPERATORS.map(|it| function(handle, it))).collect()
}
