//! Names the library, and turns the header's constants into Rust's, so that they are written once.

use farside_signatures::Constant;
use std::path::Path;
use std::{env, fs};

const HEADER: &str = "include/mpi_constants.h";

fn main() {
    println!("cargo::rerun-if-changed={HEADER}");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi_abi.so.1");
    // The registration cache's monitor thread runs until the process ends.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");

    let (mut rust, mut classes) = (String::new(), Vec::new());
    let header = fs::read_to_string(HEADER).unwrap();
    for Constant { name, cast, value, comment } in farside_signatures::constants(&header) {
        let kind = match cast {
            Some("MPI_Offset") => "i64",
            Some(_pointer) => "usize",
            None => "c_int",
        };
        rust += &format!("pub const {name}: {kind} = {value};\n");
        if let Some(text) = comment {
            assert_eq!(value, classes.len() as i64, "only error classes have a comment");
            classes.push((name, text));
        }
    }
    rust += &format!("pub const ERROR_CLASSES: &[(&str, &str)] = &{classes:?};\n");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("constants.rs"), rust).unwrap();
}
