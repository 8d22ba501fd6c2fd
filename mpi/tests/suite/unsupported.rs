//! The manual's list of unsupported calls, against the header and the library.

use crate::harness::*;
use std::collections::BTreeSet;
use std::fs;

/// The declared calls that the manual's table lists.
fn listed() -> BTreeSet<String> {
    let manual = fs::read_to_string(format!("{SOURCE}/../docs/mpi.md")).unwrap();
    let section = manual.split("\n## ").find(|it| it.starts_with("Unsupported calls")).unwrap();
    let declared = crate::header::declared();
    let expand = |cell: &str| {
        let names = cell.split('`').skip(1).step_by(2).flat_map(|pattern| {
            let fits = |name: &&String| match pattern.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => *name == pattern,
            };
            let names: Vec<_> = declared.iter().filter(fits).cloned().collect();
            assert!(!names.is_empty(), "no call is {pattern}");
            names
        });
        names.collect::<BTreeSet<_>>()
    };
    let rows = section.lines().map(|line| line.split('|').collect::<Vec<_>>());
    rows.filter(|cells| cells.len() > 3).flat_map(|it| &expand(it[2]) - &expand(it[3])).collect()
}

#[test]
fn the_manual_lists_the_calls_that_the_table_marks() {
    let marked = farside_signatures::calls().into_iter().filter(|call| !call.is_supported);
    assert_eq!(listed(), marked.map(|call| call.name).collect());
}

#[test]
fn each_listed_call_is_refused_by_name() {
    run(job("unsupported", 1, SHM).args(listed())).succeeded();
}
