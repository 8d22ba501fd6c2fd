//! Windows over networks, under other settings than the usual ones, and on machines that set limits.

use crate::harness::*;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn the_suite_passes_over_libfabric() {
    for program in ["rma", "rma_errors", "rma_windows"] {
        run(&mut job(program, 3, OFI)).succeeded();
    }
}

#[test]
fn every_type_is_updated_over_libfabric() {
    run(job("rma_types", 2, OFI).env("BRIEF", "1")).succeeded();
}

#[test]
#[ignore = "needs an RDMA device"]
fn the_suite_passes_over_verbs() {
    run(job("rma", 2, VERBS).env("BRIEF", "1")).succeeded();
}

#[test]
#[ignore = "needs an RDMA device"]
fn the_suite_passes_in_a_mixed_job() {
    for program in ["rma", "rma_windows"] {
        run(job(program, 3, MIXED).env("BRIEF", "1")).succeeded();
    }
}

#[test]
#[ignore = "needs an RDMA device"]
fn every_style_passes_on_a_device_full_only() {
    for (ranks, lane) in [(2, VERBS), (3, MIXED)] {
        for program in ["rma", "rma_errors", "rma_types", "rma_windows"] {
            run(&mut job(program, ranks, lane)).succeeded();
        }
    }
}

/// Rank 0 is reached by rank 1 through shared memory, and by the others over the network.
#[test]
fn the_suite_passes_with_two_lanes_at_once() {
    run(job("rma", 4, OFI).envs(MIXED.iter().copied())).succeeded();
}

#[test]
fn a_setting_gives_all_windows_the_separate_model() {
    run(job("rma_windows", 2, SHM).env("FARSIDE_MEMORY_MODEL", " Separate")).succeeded();
}

/// The program checks that it maps nothing from `/dev/shm`, whose size is therefore no limit.
#[test]
fn every_page_of_a_large_shared_window_is_there() {
    run(job("rma_limits", 2, SHM).arg("large")).succeeded();
}

#[test]
fn a_job_that_runs_out_of_mappings_stays_usable() {
    run(job("rma_limits", 2, SHM).arg("mappings")).succeeded();
}

#[test]
fn shared_memory_needs_no_locked_memory() {
    assert_eq!(run(job("rma_limits", 2, SHM).arg("memlock")).expect(0, "").err, "");
}

#[test]
#[ignore = "needs an RDMA device"]
fn a_window_over_the_memlock_limit_works_and_says_why_it_is_slow() {
    let ended = run(job("rma_limits", 2, VERBS).arg("memlock")).expect(0, "RLIMIT_MEMLOCK");
    ended.expect(0, "65536").expect(0, "1048576 bytes");
}

#[test]
fn a_killed_job_leaves_another_alone() {
    let mut waiting = job("rma_limits", 2, SHM);
    waiting.arg("waiting").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut waiting = waiting.spawn().unwrap();
    let mut lines = BufReader::new(waiting.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    run(job("rma_limits", 2, SHM).arg("killed")).expect(128 + 9, "");
    assert!(waiting.wait().unwrap().success());
}
