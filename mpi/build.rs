//! Names the library, and turns the header's constants into Rust's, so that they are written once.

use std::path::Path;
use std::{env, fs};

const HEADER: &str = "include/mpi_constants.h";

fn main() {
    println!("cargo::rerun-if-changed={HEADER}");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi_abi.so.1");
    // The registration cache's monitor thread runs until the process ends.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");

    let (mut rust, mut classes) = (String::new(), Vec::new());
    for line in fs::read_to_string(HEADER).unwrap().lines() {
        let definition = line.strip_prefix("#define ").and_then(|rest| rest.split_once(' '));
        let Some((name, rest)) = definition else { continue };
        let (value, comment) = rest.split_once("/*").unwrap_or((rest, ""));
        let value = value.trim().trim_matches(['(', ')']);
        let (kind, value) = match value.split_once(')') {
            Some(("MPI_Offset", value)) => ("i64", value),
            Some((_pointer, address)) => ("usize", address),
            None if value.starts_with("MPI_") => ("usize", value),
            None => ("c_int", value),
        };
        rust += &format!("pub const {name}: {kind} = {value};\n");
        if let Some(text) = comment.strip_suffix("*/") {
            assert_eq!(value.parse(), Ok(classes.len()), "only error classes have a comment");
            classes.push((name.to_owned(), text.trim().to_owned()));
        }
    }
    rust += &format!("pub const ERROR_CLASSES: &[(&str, &str)] = &{classes:?};\n");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("constants.rs"), rust).unwrap();
}
