//! Writes what is generated from the table.

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let (files, folder) = match &arguments[..] {
        [what, folder] if what == "headers" => (farside_signatures::c::headers().to_vec(), folder),
        _ => {
            eprintln!("usage: farside-signatures headers FOLDER");
            return ExitCode::from(2);
        }
    };
    for (name, text) in files {
        let path = Path::new(folder).join(name);
        if let Err(cause) = fs::write(&path, text) {
            eprintln!("cannot write {}: {cause}", path.display());
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
