//! `FARSIDE_CHAOS` and `FARSIDE_CHECK` find the mistakes of `mistakes.c`, and none in right programs.

use crate::harness::*;
use std::process::Command;

const CHAOS: Lane = &[("FARSIDE_CHAOS", "7"), ("FARSIDE_CHECK", "off")];
const CHECK: Lane = &[("FARSIDE_CHAOS", "off"), ("FARSIDE_CHECK", "1")];
const BOTH: Lane = &[("FARSIDE_CHAOS", "8"), ("FARSIDE_CHECK", "1")];
const NEITHER: Lane = &[("FARSIDE_CHAOS", "off"), ("FARSIDE_CHECK", "off")];

fn under(settings: Lane, program: &str, ranks: usize, lane: Lane) -> Command {
    let mut job = job(program, ranks, lane);
    job.envs(settings.iter().copied());
    job
}

#[track_caller]
fn assert_fails(job: &mut Command, message: &str) {
    let Ended { status, err, .. } = run(job);
    let has_hung = err.contains("timeout: sending signal");
    assert!(status != Some(0) && !has_hung, "{job:?} ended with {status:?}\n{err}");
    assert!(err.contains(message), "{job:?}\nno {message:?} in:\n{err}");
}

#[test]
fn chaos_fails_what_shared_memory_forgives() {
    for mistake in [
        "no_flush",
        "no_flush_of_accumulate",
        "no_wait_on_get",
        "no_flush_of_fetch",
        "put_buffer_reused",
        "puts_in_order",
        "send_buffer_reused",
        "receive_buffer_read",
    ] {
        run(under(NEITHER, "mistakes", 2, SHM).arg(mistake)).succeeded();
        assert_fails(under(CHAOS, "mistakes", 2, SHM).arg(mistake), "wrong data");
    }
}

#[test]
fn check_adds_no_wait_to_a_neighbour_exchange() {
    run(&mut under(CHECK, "collective_faults", 3, SHM)).succeeded();
}

#[test]
fn check_names_the_ranks_and_calls() {
    for (mistake, report) in [
        ("kind", "by Sum of i64 (blocking), but rank 3 calls a barrier (blocking)"),
        ("root", "from rank 0 (blocking), but rank 3 calls a broadcast of 8 bytes from rank 1"),
        ("count", "but rank 3 calls an allreduce of 4 elements"),
        ("type", "rank 0 has i64, but rank 3 has f64"),
        ("operation", "by Max of i64 (nonblocking)"),
        ("planned_root", "to rank 1, by Sum of i64 (persistent)"),
        ("form", "rank 0 calls a barrier (blocking), but rank 3 calls a barrier (nonblocking)"),
        ("block", "rank 3 sends 0 bytes where rank 1 expects 8"),
        ("absence", "rank 0 calls a barrier (blocking), but rank 3 finished without calling it"),
        ("input_changed", "rank 3 changed the send buffer of an allreduce"),
        ("send_buffer_reused", "rank 0 changed the send buffer of a send to rank 1 with tag 5"),
        ("put_buffer_reused", "rank 0 changed the buffer of a put to rank 1"),
        ("puts_in_order", "rank 0 starts a put and then a put on bytes 0..8 of rank 1's memory"),
        ("fenced_conflict", "a put of rank 0 and a get of rank 2 both touch bytes 8..16 of rank 1"),
        ("posted_conflict", "a put of rank 2 both touch bytes 0..8 of rank 1's window between its"),
    ] {
        assert_fails(under(CHECK, "mistakes", 4, SHM).arg(mistake), report);
    }
}

#[test]
fn both_work_over_a_network() {
    assert_fails(under(CHAOS, "mistakes", 2, OFI).arg("put_buffer_reused"), "wrong data");
    assert_fails(under(CHECK, "mistakes", 3, OFI).arg("type"), "but rank 2 has f64");
    run(under(BOTH, "mistakes", 3, OFI).args(["all", "mended"])).succeeded();
}

#[test]
#[ignore = "needs an RDMA device"]
fn both_work_over_verbs_with_statistics() {
    let mistakes = || {
        let mut job = under(BOTH, "mistakes", 2, VERBS);
        job.env("FARSIDE_STATS", "1");
        job
    };
    let ended = run(mistakes().args(["type", "mended"]));
    ended.expect(0, "rank 0: verbs: connections").expect(0, "rank 1: verbs: connections");
    assert_fails(mistakes().arg("type"), "rank 0 has i64, but rank 1 has f64");
}

#[test]
fn mended_programs_pass() {
    for settings in [CHAOS, CHECK] {
        assert_eq!(
            run(under(settings, "mistakes", 4, SHM).args(["all", "mended"])).expect(0, "").err,
            ""
        );
    }
}

#[test]
fn a_sample_of_the_suite_passes() {
    for program in ["messages", "rma", "split_phase", "intercomm_collectives"] {
        run(under(BOTH, program, 3, SHM).env("BRIEF", "1")).succeeded();
    }
}
