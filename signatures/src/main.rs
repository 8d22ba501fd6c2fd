//! Writes what is generated from the table: the C headers, or the Fortran bindings. For those, the
//! folder must hold `mpi_constants.h`.

use farside_signatures::{c, constants, fortran};
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, io};

fn write(what: &str, folder: &Path) -> io::Result<()> {
    let files = match what {
        "headers" => c::headers().to_vec(),
        _ => fortran::files(&constants(&fs::read_to_string(folder.join("mpi_constants.h"))?)),
    };
    files.into_iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match &arguments[..] {
        [what, folder] if what == "headers" || what == "fortran" => {
            match write(what, folder.as_ref()) {
                Ok(()) => ExitCode::SUCCESS,
                Err(cause) => {
                    eprintln!("cannot generate {what} in {folder}: {cause}");
                    ExitCode::FAILURE
                }
            }
        }
        _ => {
            eprintln!("usage: farside-signatures headers|fortran FOLDER");
            ExitCode::from(2)
        }
    }
}
