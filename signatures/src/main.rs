//! Writes what is generated from the table: the C headers, or the Fortran bindings of either ABI.
//! For those, the folder must hold that ABI's `mpi_constants.h`.

use farside_signatures::{c, constants, fortran};
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, io};

fn write(what: &str, folder: &Path) -> io::Result<()> {
    let header = || fs::read_to_string(folder.join("mpi_constants.h"));
    let files = match what {
        "headers" => c::headers().to_vec(),
        "fortran" => fortran::files(&constants(&header()?)),
        _ => fortran::mpich_files(&constants(&header()?)),
    };
    files.into_iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match &arguments[..] {
        [what, folder] if ["headers", "fortran", "mpich-fortran"].contains(&what.as_str()) => {
            match write(what, folder.as_ref()) {
                Ok(()) => ExitCode::SUCCESS,
                Err(cause) => {
                    eprintln!("cannot generate {what} in {folder}: {cause}");
                    ExitCode::FAILURE
                }
            }
        }
        _ => {
            eprintln!("usage: farside-signatures headers|fortran|mpich-fortran FOLDER");
            ExitCode::from(2)
        }
    }
}
