//! The programs under Valgrind's memcheck, which must find no error in them or in the library.

use crate::PROGRAMS;
use crate::harness::*;
use std::process::Command;

/// A job that is not ended for a while after a rank has died.
fn checked(name: &str, ranks: usize) -> Command {
    let mut job = command(installed("bin/farside"));
    job.args(["run", "--grace", "100", "-n", &ranks.to_string()]);
    job.args(["valgrind", "--quiet", "--error-exitcode=99", "--fair-sched=yes"]);
    job.arg(program(name)).envs(SHM.iter().copied());
    job
}

#[test]
fn a_sample_is_clean() {
    run(&mut checked("heat", 2)).succeeded();
}

#[test]
fn all_are_clean_full_only() {
    for (name, ranks) in PROGRAMS.iter().filter(|(name, _)| !name.contains("full_only")) {
        run(&mut checked(name, ranks[ranks.len() - 1])).succeeded();
    }
}
