//! The table as Fortran: `mpif.h`, the modules `mpi` and `mpi_f08`, and the C that is behind them.
//!
//! Every procedure is external, under the name that the standard's profiling interface gives it, and
//! is written in C. The modules only declare them. What is not generated is in `mpi/fortran`.
//! The same C, with `mpich/fortran`, serves programs that were compiled with MPICH's modules.

mod constants;
mod glue;
mod interface;
mod mpich;
mod passing;

use crate::{Call, Constant, Kind, Parameter, calls};

/// The two families of bindings.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Binding {
    /// `mpif.h` and `use mpi`: handles are integers, and a buffer is an address.
    Integer,
    /// `use mpi_f08`: handles have types, and a buffer is an array's descriptor.
    F08,
}

/// Whose modules a program was compiled with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Abi {
    Standard,
    Mpich,
}

/// A call as one binding has it.
struct Procedure {
    call: Call,
    binding: Binding,
    abi: Abi,
    /// The name that programs call it by, which its other forms may share.
    generic: String,
}

impl Procedure {
    /// Its own name (MPI 5.0, section 19.1.5).
    fn name(&self) -> String {
        let suffix = match self.binding {
            Binding::Integer => "",
            Binding::F08 if self.has(|it| it.kind == Kind::Buffer) => "_f08ts",
            Binding::F08 => "_f08",
        };
        format!("{}{suffix}", self.call.name)
    }

    /// Its name in C, if it has `BIND(C)`, as those do that use a buffer after they return. Otherwise
    /// gfortran would pass a section such as `particles%mass` as a copy, and free that on return.
    fn c_name(&self, prefix: &str) -> Option<String> {
        let is_bound = (self.abi, self.binding) == (Abi::Standard, Binding::F08)
            && self.has(|it| it.kind == Kind::Buffer)
            && passing::keeps_address(self);
        is_bound.then(|| format!("farside_{prefix}{}", self.call.name).to_lowercase())
    }

    fn has(&self, test: impl Fn(&Parameter) -> bool) -> bool {
        self.call.parameters.iter().any(test)
    }

    /// Fortran does not pass the program's arguments.
    fn takes(&self, parameter: &Parameter) -> bool {
        !(matches!(parameter.name, "argc" | "argv") && self.has(|it| it.name == "argc"))
    }

    fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.call.parameters.iter().filter(|it| self.takes(it))
    }

    fn has_ierror(&self) -> bool {
        self.call.returns.is_none() && !self.call.is_variadic
    }
}

/// Whether it is one of MPI-1's calls on attributes, whose values are default integers.
fn has_narrow_attributes(call: &Call) -> bool {
    call.name.starts_with("MPI_Attr_") || call.name.starts_with("MPI_Keyval_")
}

fn procedures(binding: Binding, abi: Abi) -> Vec<Procedure> {
    let mut all: Vec<Procedure> = Vec::new();
    let is_in_abi = |call: &Call| abi == Abi::Standard || call.name.starts_with("MPI_");
    for call in calls().into_iter().filter(|call| call.has_fortran && is_in_abi(call)) {
        let mut new = Procedure { generic: call.name.clone(), call, binding, abi };
        match binding {
            Binding::Integer if new.call.is_large => continue,
            Binding::F08 if has_narrow_attributes(&new.call) => continue,
            // A `_c` form follows its other form, and shares its name if Fortran can tell them apart.
            Binding::F08 if new.call.is_large => {
                let small = all.last().expect("the other form comes first");
                if interface::declarations(small) == interface::declarations(&new) {
                    continue;
                }
                if !new.has(|it| matches!(it.kind, Kind::Callback(_))) {
                    new.generic = small.generic.clone();
                }
            }
            _ => {}
        }
        all.push(new);
    }
    all
}

/// The name and text of each generated file, given the constants of `mpi_constants.h`.
pub fn files(all: &[Constant<'_>]) -> Vec<(&'static str, String)> {
    let [integer, f08] = [Binding::Integer, Binding::F08].map(|it| procedures(it, Abi::Standard));
    vec![
        ("mpif.h", constants::mpif_h(all, &integer)),
        ("handles.inc", constants::handle_types()),
        ("comparisons.inc", constants::comparisons()),
        ("mpi.inc", constants::declare(all, Binding::Integer) + &interface::all(&integer)),
        ("mpi_f08.inc", constants::declare(all, Binding::F08) + &interface::all(&f08)),
        ("calls.c", glue::all(&integer, &f08, "")),
        ("profiled_calls.c", glue::all(&integer, &f08, "P")),
    ]
}

/// The same for MPICH's ABI, given the constants of its `mpi_constants.h`.
pub fn mpich_files(all: &[Constant<'_>]) -> Vec<(&'static str, String)> {
    let [integer, f08] = [Binding::Integer, Binding::F08].map(|it| procedures(it, Abi::Mpich));
    let calls = glue::all(&integer, &f08, "") + &mpich::aliases(integer.iter().chain(&f08));
    vec![("calls.c", calls), ("constants.c", mpich::constants(all))]
}
