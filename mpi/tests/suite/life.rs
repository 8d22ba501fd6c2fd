//! Jobs that end badly, and settings that change how one runs.

use crate::harness::*;

fn ending(lane: Lane, arguments: &[&str]) -> Ended {
    run(job("endings", 3, lane).args(arguments))
}

fn abort_ends_every_rank(lane: Lane) {
    let message = "rank 2: the program called MPI_Abort with code 7";
    assert!(ending(lane, &["abort", "7"]).expect(7, message).out.contains("last words"));
}

#[test]
fn abort_ends_every_rank_with_its_code() {
    abort_ends_every_rank(SHM);
}

#[test]
#[ignore = "needs an RDMA device"]
fn abort_ends_every_rank_of_a_mixed_job() {
    abort_ends_every_rank(MIXED);
}

#[test]
fn abort_works_from_any_callback_or_signal_handler() {
    for way in ["reduction", "errhandler", "deletion", "query", "signal", "signal-in-malloc"] {
        let ended = run(job("aborts", 2, SHM).arg(way)).expect(77, "MPI_Abort with code 77");
        assert!(!ended.err.contains("panic"), "{way}: {}", ended.err);
    }
}

#[test]
fn an_abort_during_start_up_is_not_blamed_on_the_machine() {
    for _ in 0..10 {
        let ended = run(&mut job("early_abort", 6, SHM)).expect(5, "MPI_Abort with code 5");
        assert!(!ended.err.contains("cannot share memory"), "{}", ended.err);
    }
}

#[test]
fn a_panic_inside_the_library_is_an_error() {
    run(job("aborts", 2, SHM).arg("nested")).expect(17, "MPI_Iprobe: farside panicked");
}

#[test]
fn reductions_ignore_the_floating_point_mode() {
    for lane in [SHM, OFI] {
        run(&mut job("rounding", 2, lane)).succeeded();
    }
}

#[test]
fn many_requests_complete() {
    run(&mut job("many_requests", 2, SHM)).succeeded();
}

#[test]
fn making_and_freeing_objects_leaves_the_heap_flat() {
    run(&mut job("cycles", 2, SHM)).succeeded();
}

#[test]
fn abort_without_a_launcher_never_reads_as_success() {
    for (code, status) in [("7", 7), ("256", 1), ("0", 1)] {
        run(command(program("endings")).args(["abort", code])).expect(status, "MPI_Abort");
    }
}

#[test]
fn errors_are_fatal_unless_the_program_says_otherwise() {
    for way in ["fatal", "errors-abort"] {
        ending(SHM, &[way]).expect(13, "rank 2: MPI_Comm_size: `size` is a null pointer");
    }
}

#[test]
fn exit_without_finalize_fails_the_job() {
    let ended = ending(SHM, &["exit"]);
    assert!(
        !matches!(ended.status, Some(0 | 124)) && ended.err.contains("rank 2"),
        "{}",
        ended.err
    );
}

#[test]
fn the_survivors_of_a_killed_rank_handle_its_death_and_exit() {
    for lane in [SHM, OFI] {
        let mut job = command(installed("bin/farside"));
        job.args(["run", "--grace", "100", "-n", "3"]).arg(program("survivors"));
        let ended = run(job.envs(lane.iter().copied())).expect(137, "rank 1 was killed");
        assert_eq!(ended.out, "saved\nsaved\n", "{}", ended.err);
    }
}

#[test]
fn calls_outside_the_job_say_so() {
    run(command(program("endings")).arg("early")).expect(16, "Call MPI_Init first");
    run(command(program("endings")).arg("late")).expect(16, "MPI_Finalize has been called");
    run(command(program("endings")).arg("late-session")).expect(16, "open one before it");
}

#[test]
fn a_bad_setting_fails_init_by_name() {
    ending(&[("FARSIDE_TRANSPORT", "pigeon")], &["none"]).expect(16, "MPI_Init: FARSIDE_TRANSPORT");
}

#[test]
fn programs_run_beside_a_progress_thread() {
    for (name, lane) in
        [("messages", SHM), ("split_phase", SHM), ("collectives", SHM), ("split_phase", OFI)]
    {
        run(job(name, 2, lane).env("FARSIDE_PROGRESS", " Thread\r")).succeeded();
    }
}

#[test]
fn sessions_outlast_the_world_and_a_job_without_one_ends_at_exit() {
    run(job("sessions", 3, SHM).arg("world")).succeeded();
    run(&mut job("sessions", 3, OFI)).succeeded();
}
