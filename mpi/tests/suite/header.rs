//! The headers against the library.

use crate::harness::*;
use std::collections::BTreeSet;

/// The names of the calls that `mpi.h` and `mpix.h` declare.
pub fn declared() -> BTreeSet<String> {
    let mut preprocess = command(installed("mpi/bin/mpicc"));
    let text = run(preprocess.args(["-E", "-P"]).arg(installed("mpi/include/mpix.h"))).succeeded();
    let declarations = text.split(';').filter(|statement| !statement.contains("typedef"));
    let before_lists = declarations.flat_map(|statement| statement.rsplit('(').skip(1));
    before_lists.filter_map(|text| text.split_whitespace().next_back()).map(Into::into).collect()
}

/// `nm` would show a symbol's version as part of its name.
#[test]
fn the_library_exports_what_the_headers_declare_and_no_versions() {
    let mut list = command("nm");
    list.args(["--dynamic", "--defined-only", "--format=just-symbols"]);
    let symbols = run(list.arg(installed("mpi/lib/libmpi_abi.so.1"))).succeeded();
    let (exported, declared) = (symbols.lines().map(String::from).collect(), declared());
    assert!(declared.contains("PMPI_Init"));
    let strays: Vec<_> = declared.symmetric_difference(&exported).collect();
    assert!(strays.is_empty(), "only declared or only exported: {strays:?}");
}
