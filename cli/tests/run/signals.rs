//! Signals to the launcher, and the terminal.

use crate::harness::*;
use rustix::process::{Pid, Signal, kill_process_group, pidfd_send_signal};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

/// Starts `script` in a shell with default signal actions, however the tests were started.
fn start_afresh(script: &str) -> Running {
    start(
        command("env", &["--default-signal", "bash", "-c", script, FARSIDE]).stdin(Stdio::piped()),
    )
}

#[test]
fn a_signal_reaches_the_ranks_and_then_ends_the_launcher() {
    for (signal, name) in [(Signal::INT, "INT"), (Signal::TERM, "TERM"), (Signal::HUP, "HUP")] {
        let rank =
            format!(r#"trap "echo got; exit 1" {name}; echo up; while :; do sleep 0.1; done"#);
        let mut running = start_afresh(&format!(r#"exec "$0" run -n 2 sh -c '{rank}'"#));
        assert_eq!([running.line(), running.line()], ["up"; 2]);
        running.signal(signal);
        let ended = running.end();
        assert_eq!((ended.status.signal(), ended.text()), (Some(signal.as_raw()), "got\ngot\n"));
        assert!(ended.err.contains(&format!("on SIG{name}")) && !ended.err.contains("rank"));
    }
}

#[test]
fn ranks_that_ignore_it_are_killed_even_if_the_output_is_stalled() {
    let mut running =
        start(&mut job_with(&["--grace", "0.2"], 1, "trap '' TERM; echo $$; exec yes"));
    let (rank, _unread) = (running.announced(), running.0.stdout.take());
    running.signal(Signal::TERM);
    let ended = running.end();
    assert_eq!(ended.status.signal(), Some(Signal::TERM.as_raw()));
    assert!(ended.err.contains("killed 1 rank") && soon_readable(rank));
}

#[test]
fn nothing_outlives_either_half_of_a_killed_launcher() {
    // The rank, its parent, an orphan in a session of its own, and a child.
    let script = "echo $$; echo $PPID; (setsid sleep 100 & echo $!); sleep 100 & echo $!; wait";
    for is_keeper in [true, false] {
        let mut running = start(&mut job(1, script));
        let processes = [(); 4].map(|()| running.announced());
        match is_keeper {
            true => running.signal(Signal::KILL),
            false => pidfd_send_signal(&processes[1], Signal::KILL).unwrap(),
        }
        assert!(processes.into_iter().all(soon_readable));
        assert!(is_keeper || running.end().expect(137, "launcher was killed").out.is_empty());
    }
}

/// Every process of the job holds the pipe, so it ends only when the last of them has.
#[test]
fn a_launcher_may_be_killed_while_it_starts_ranks() {
    for microseconds in (0..16).map(|step| 1 << step) {
        let script = r#"exec "$0" run -n 8 sh -c 'sleep 100 & sleep 100' 9>&1"#;
        let running = start(&mut shell(script));
        std::thread::sleep(std::time::Duration::from_micros(microseconds));
        running.signal(Signal::KILL);
        assert!(soon_readable(running.0.stdout.as_ref().unwrap()), "after {microseconds} µs");
    }
}

#[test]
fn a_signal_to_the_whole_group_leaves_the_ranks_their_grace() {
    let rank = r#"trap "trap \"\" INT; sleep 0.5; echo saved; exit 1" INT; echo up; sleep 100"#;
    let mut running = start_afresh(&format!(r#"exec setsid "$0" run -n 1 sh -c '{rank}'"#));
    assert_eq!(running.line(), "up");
    kill_process_group(Pid::from_child(&running.0), Signal::INT).unwrap();
    assert!(running.end().text().contains("saved"));
}

#[test]
fn nohup_is_respected() {
    let mut running = start_afresh(r#"exec nohup "$0" run -n 1 sh -c 'echo up; cat'"#);
    assert_eq!(running.line(), "up");
    running.signal(Signal::HUP);
    drop(running.0.stdin.take());
    running.end().succeeded();
}

#[test]
fn rank_0_reads_the_terminal_and_ctrl_c_ends_the_job() {
    let mut running = start_afresh(
        r#"export SHELL=/bin/sh FARSIDE=$0 RANK='[ -t 0 ] && read x; echo "$PMI_RANK:$x"; exec sleep 100'
        exec script -qec 'exec "$FARSIDE" run -n 2 sh -c "$RANK"' /dev/null"#,
    );
    let mut keyboard = running.0.stdin.take().unwrap();
    assert_eq!(running.line(), "1:");
    keyboard.write_all(b"typed\n").unwrap();
    assert_eq!([running.line(), running.line()], ["typed", "0:typed"]);
    keyboard.write_all(b"\x03").unwrap();
    let ended = running.end().expect(130, "");
    assert_eq!(ended.text().trim_start_matches("^C"), "farside: ending the job on SIGINT\r\n");
}
