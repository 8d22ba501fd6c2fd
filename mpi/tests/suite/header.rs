//! The headers against the library.

use crate::harness::*;
use std::collections::BTreeSet;

/// The names of the calls in the table.
pub fn declared() -> BTreeSet<String> {
    farside_signatures::calls()
        .into_iter()
        .flat_map(|it| [format!("P{}", it.name), it.name])
        .collect()
}

#[test]
fn the_headers_are_what_the_table_gives() {
    for (name, text) in farside_signatures::c::headers() {
        let found = std::fs::read_to_string(format!("{SOURCE}/include/{name}")).unwrap();
        let remedy = "cargo run -p farside-signatures -- headers mpi/include";
        assert!(found == text, "{name} is out of date. Run `{remedy}`");
    }
}

/// `nm` would show a symbol's version as part of its name.
#[test]
fn the_library_exports_what_the_headers_declare_and_no_versions() {
    let mut list = command("nm");
    list.args(["--dynamic", "--defined-only", "--format=just-symbols"]);
    let symbols = run(list.arg(installed("mpi/lib/libmpi_abi.so.1"))).succeeded();
    let (exported, mut declared) = (symbols.lines().map(String::from).collect(), declared());
    let variables = ["F_STATUS", "F_STATUSES", "F08_STATUS", "F08_STATUSES"];
    declared.extend(variables.map(|name| format!("MPI_{name}_IGNORE")));
    assert!(declared.contains("PMPI_Init"));
    let strays: Vec<_> = declared.symmetric_difference(&exported).collect();
    assert!(strays.is_empty(), "only declared or only exported: {strays:?}");
}
