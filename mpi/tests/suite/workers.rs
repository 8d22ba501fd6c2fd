//! Ranks that have several workers.

use crate::harness::*;

fn use_four_workers(ranks: usize, lane: Lane) {
    let mut job = job("workers", ranks, lane);
    run(job.env("FARSIDE_WORKERS", "4").env("FARSIDE_STATS", "on")).expect(0, "rank 0, worker 3:");
}

#[test]
fn calls_mix_the_requests_of_several_workers() {
    [(1, SHM), (3, SHM), (2, OFI)]
        .into_iter()
        .for_each(|(ranks, lane)| use_four_workers(ranks, lane));
}

#[test]
#[ignore = "needs an RDMA device"]
fn calls_mix_the_requests_of_several_workers_over_verbs() {
    use_four_workers(3, MIXED);
}

#[test]
fn a_program_that_asks_for_no_threads_has_one_worker() {
    let ended =
        run(job("communicators", 4, SHM).env("FARSIDE_STATS", "on")).expect(0, "rank 0: shm");
    assert!(!ended.err.contains("worker"), "{}", ended.err);
}
