//! Forwarding standard output and standard error.

use crate::harness::*;
use rustix::process::{Signal, pidfd_send_signal};
use std::fs::File;
use std::io::{Read, Write};

#[test]
fn lines_stay_whole_when_both_streams_share_a_slow_non_blocking_pipe() {
    let script = r#"
        piece=$(printf "%5000s" | tr ' ' $r)
        for _ in {1..50}; do
            printf $piece; printf $piece >&2; echo $piece; echo $piece >&2
        done"#;
    let (mut reader, writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    let running = start(job(4, script).stdout(writer.try_clone().unwrap()).stderr(writer));
    let (mut all, mut sip) = (Vec::new(), [0; 100]);
    while let len @ 1.. = reader.read(&mut sip).unwrap() {
        all.extend(&sip[..len]);
    }
    let ended = Ended { out: all, ..running.end().succeeded() };
    let expected = (0..400).map(|line| (line / 100).to_string().repeat(10_000));
    assert!(ended.sorted_lines().into_iter().eq(expected));
}

#[test]
fn one_ranks_bytes_pass_unchanged() {
    let script = r"printf 'a\377\0\r\n'; head -c 3000000 /dev/zero; printf end; printf oops >&2";
    let ended = run(&mut job(1, script));
    assert!(ended.out == [&b"a\xff\0\r\n"[..], &vec![0; 3_000_000], b"end"].concat());
    assert_eq!(ended.err, "oops");
}

#[test]
fn unterminated_lines_are_kept_apart() {
    assert_eq!(run(&mut job(3, "printf end$r")).sorted_lines(), ["end0", "end1", "end2"]);
    let ended = run(&mut job(1, "printf why >&2; exit 3"));
    assert_eq!(ended.err, "why\nfarside: rank 0 exited with status 3\n");
}

#[test]
fn lines_are_whole_up_to_the_bound_and_complete_beyond_it() {
    let lines = |len: usize| run(&mut job(2, &format!("printf '%{len}s\\n' | tr ' ' $r")));
    assert!(lines(1 << 20).sorted_lines() == ["0".repeat(1 << 20), "1".repeat(1 << 20)]);
    assert!(lines(3 << 20).sorted_lines().concat() == "0".repeat(3 << 20) + &"1".repeat(3 << 20));
}

/// The rank goes on only once the test has seen its prompt.
#[test]
fn a_piece_of_a_line_is_shown_while_its_rank_waits() {
    let script = "printf 'name? '; read -r name; echo $name";
    let mut running = start(job(1, script).stdin(std::process::Stdio::piped()));
    let (stdout, mut prompt) = (running.0.stdout.as_mut().unwrap(), [0; 6]);
    assert!(soon_readable(&*stdout));
    stdout.read_exact(&mut prompt).unwrap();
    running.0.stdin.take().unwrap().write_all(b"Ada\n").unwrap();
    assert_eq!((&prompt, running.end().succeeded().text()), (b"name? ", "Ada\n"));
}

#[test]
fn a_closed_consumer_ends_the_job_quietly() {
    let ended = run(&mut shell(r#"set -o pipefail; "$0" run -n 3 yes | head -n 2"#));
    assert_eq!((ended.status.code(), ended.text(), &*ended.err), (Some(141), "y\ny\n", ""));
}

#[test]
fn a_full_disk_is_an_error() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    run(job(2, "echo result").stdout(full)).expect(1, "cannot write the job's output: No space");
}

#[test]
fn a_stalled_consumer_does_not_stop_a_failed_job_from_ending() {
    let script = "init; [ $r = 0 ] && echo $$; call barrier_in; [ $r = 0 ] && exec yes; exit 4";
    let mut running = start(&mut job(2, script));
    assert!(soon_readable(running.announced()));
    running.end().expect(4, "rank 1 exited with status 4");
}

#[test]
fn a_background_process_that_holds_the_pipes_is_not_waited_for() {
    let mut running = start(&mut job(1, "sleep 100 & echo $!; printf last"));
    let sleeper = running.announced();
    let ended = running.end();
    pidfd_send_signal(sleeper, Signal::KILL).unwrap();
    assert_eq!(ended.succeeded().text(), "last");
    run(job(1, "yes &").stdout(std::process::Stdio::null())).succeeded();
}
