//! The further symbols that a program binds if gfortran compiled it with MPICH's modules.

use super::glue::symbol;
use super::{Binding, Procedure};
use crate::{Constant, HANDLES};

/// The other names of each procedure: those for profiling, and MPICH 4.0's for large counts.
pub fn aliases<'a>(procedures: impl Iterator<Item = &'a Procedure>) -> String {
    let mut text = String::new();
    for procedure in procedures {
        let own = symbol(procedure, "");
        let mut names = vec![own.clone()];
        names.extend(procedure.call.is_large.then(|| own.replace("_c_f08", "_f08") + "large_"));
        let mut others = names[1..].to_vec();
        others.extend(names.iter().map(|name| format!("p{name}")));
        if procedure.binding == Binding::F08 {
            others.extend(names.iter().map(|name| name.replacen("mpi_", "pmpir_", 1)));
        }
        text.extend(others.iter().map(|other| format!("ALIAS({other}, {own});\n")));
    }
    text
}

/// The predefined handles of `mpi_f08`, which are passed by address.
pub fn constants(all: &[Constant<'_>]) -> String {
    let is_handle = |cast: &str| HANDLES.contains(&cast.trim_start_matches("MPI_"));
    let handles = all.iter().filter(|it| it.cast.is_some_and(is_handle));
    let define = |Constant { name, value, .. }: &Constant<'_>| {
        let name = name.to_lowercase();
        format!("EXPORT const MPI_Fint __mpi_f08_compile_constants_MOD_{name} = {value:#x};\n")
    };
    String::from("#include \"binding.h\"\n\n") + &String::from_iter(handles.map(define))
}
