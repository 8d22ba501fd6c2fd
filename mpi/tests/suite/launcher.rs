//! What a C program sees of `mpiexec`, and of the loader.

use crate::harness::*;
use std::fs;

#[test]
fn each_part_has_its_appnum() {
    let mut job = job("parts", 1, SHM);
    job.args(["0", ":", "-n", "2"]).arg(program("parts")).arg("1");
    assert_eq!(run(&mut job).succeeded(), "3 ranks\n");
}

#[test]
fn a_line_is_not_lost_in_a_crash() {
    for (before, expected) in [(None, "last line\n"), (Some("first"), "first\nlast line\n")] {
        assert_eq!(run(job("last_line", 1, SHM).args(before)).expect(137, "SIGKILL").out, expected);
    }
}

/// A conda environment has MPICH's library of this name beside libfabric.
#[test]
fn another_library_on_the_search_path_does_not_replace_ours() {
    let folder = format!("{SCRATCH}/another-mpi");
    fs::create_dir_all(&folder).unwrap();
    fs::write(format!("{folder}/libmpi_abi.so.1"), "the loader would stop at this").unwrap();
    run(job("parts", 1, SHM).arg("0").env("LD_LIBRARY_PATH", folder)).succeeded();
}
