//! What happens when a rank fails.

use crate::harness::*;
use farside::{Collective, Reduction};

/// Runs `fault` on rank 1 while ranks 0 and 2 go to a barrier, which must fail them.
fn beside_a_barrier(fault: &str) -> Ended {
    let others = "init; call barrier_in; echo $reply; exit 9";
    let ended = run(&mut job(3, &format!("if [ $r = 1 ]; then {fault}; else {others}; fi")));
    assert_eq!(ended.sorted_lines(), ["cmd=barrier_out rc=-1 msg=rank_1_has_left_the_job"; 2]);
    assert_eq!(ended.err.matches("rank 1 ").count(), 1, "{}", ended.err);
    ended
}

#[test]
fn the_first_failure_is_named_and_gives_the_status() {
    for (fault, status, cause) in [
        ("exit 3", 3, "exited with status 3"),
        ("init; exit 3", 3, "exited with status 3"),
        ("init; kill -KILL $$", 137, "was killed by SIGKILL"),
        ("init; call abort exitcode=7; echo survived", 7, "aborted with code 7"),
        ("init; send abort exitcode=256", 1, "aborted with code 256"),
        ("init; send abort", 1, "aborted"),
        ("init", 1, "left the job without finalizing"),
        ("true", 1, "left while other ranks wait for it"),
        ("init; call finalize", 1, "left while other ranks wait for it"),
        ("init; exec {PMI_FD}>&-; sleep 0.3; exit 5", 5, "exited with status 5"),
        ("call get_maxes", 1, "broke the PMI protocol: \"cmd=get_maxes\""),
        ("init; call get $(printf %05000d) 2>&-", 1, "broke the PMI protocol: a line is longer"),
        ("init; yes cmd=get_maxes >&$PMI_FD 2>&-", 1, "broke the PMI protocol: it does not read"),
    ] {
        beside_a_barrier(fault).expect(status, &format!("farside: rank 1 {cause}"));
    }
}

#[test]
fn the_others_may_finish_their_work() {
    let ended = run(&mut job(2, "[ $r = 0 ] && exit 3; sleep 0.5; echo saved"));
    assert_eq!(ended.text(), "saved\n");
    assert_eq!(ended.expect(3, "").err, "farside: rank 0 exited with status 3\n");
}

#[test]
fn those_that_stay_are_killed_with_what_they_started() {
    let script =
        "trap '' TERM; [ $r = 0 ] && { init; exec {PMI_FD}>&-; }; sleep 100 & echo $!; wait";
    let mut running = start(&mut job_with(&["--grace", "1.5"], 2, script));
    let sleepers = [running.announced(), running.announced()];
    running.end().expect(1, "rank 0 left the job without finalizing\nfarside: killed 2 ranks");
    assert!(sleepers.into_iter().all(soon_readable));
}

#[test]
fn what_a_killed_rank_started_has_the_grace_and_no_more() {
    let script = "(sleep 0.2; echo saved) & setsid sleep 100 & echo $!; kill -KILL $$";
    let mut running = start(&mut job_with(&["--grace", "3"], 1, script));
    let sleeper = running.announced();
    assert_eq!(running.end().expect(137, "rank 0 was killed").text(), "saved\n");
    assert!(soon_readable(sleeper));
}

#[test]
fn the_grace_is_a_number_of_seconds() {
    for bad in ["-1", "soon", "1e10"] {
        run(&mut job_with(&["--grace", bad], 1, "true")).expect(2, "as in `--grace 60`");
    }
}

#[test]
fn what_the_launchers_shell_started_is_spared() {
    let script = r#"(read -r; echo spared) <&0 & exec "$0" run -n 1 sh -c 'kill -KILL $PPID'"#;
    let mut running = start(shell(script).stdin(std::process::Stdio::piped()));
    let keyboard = running.0.stdin.take();
    assert_eq!(running.0.wait().unwrap().code(), Some(137));
    drop(keyboard);
    assert_eq!(running.line(), "spared");
}

#[test]
fn statuses_survive_an_ignored_sigchld() {
    let script = r#"env --ignore-signal=CHLD "$0" run -n 1 sh -c 'exit 6'"#;
    run(&mut shell(script)).expect(6, "rank 0 exited with status 6");
}

/// A program that caught the panic could get a buffer back from an operation that is under way.
#[test]
fn a_panic_while_a_scope_ends_an_operation_aborts() {
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("a reduction panics as it is dropped");
        }
    }

    if !is_rank() {
        ranks("2").expect(134, "a panic interrupted the end of a scope's operation");
        return;
    }
    limit(rustix::process::Resource::Core, 0);
    let outcome = farside::run(|world| {
        let (mut value, bomb) = ([1u8], (world.rank() == 0).then(|| Bomb));
        let add = Reduction::commutative(move |left: u8, right| (&bomb, left + right).1);
        let sum = Collective::allreduce(1, add);
        // Rank 1 starts second, so that the collective holds the last reference to the bomb.
        if world.rank() == 1 {
            world.recv::<u8>(0, 0)?;
            world.start_in_place(&sum, vec![1])?.wait()?;
            return world.barrier();
        }
        world.scope(|scope| {
            scope.start_in_place(&sum, &mut value)?;
            drop(sum);
            world.send(1, 0, &[0u8])?;
            world.barrier()?;
            // A long scope ends the operations that are over.
            (0..10_000).try_for_each(|_| scope.recv(1, 1, &mut [0u8; 0]).map(drop))
        })
    });
    assert!(outcome.is_err());
}
