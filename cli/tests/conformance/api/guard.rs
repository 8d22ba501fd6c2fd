//! Jobs that start with a guard, and how each ending reaches the launcher.

use farside::{Op::Sum, Result};
use std::process::Command;

/// Set in the ranks, to how rank 1 ends.
const ENDING: &str = "CONFORMANCE_ENDING";

fn be_a_rank(ending: &str) -> Result<()> {
    let world = farside::init()?;
    match ending {
        _ if world.rank() != 1 => {}
        "error" => drop(std::fs::read("/no/such/file")?),
        "panic" => panic!("deliberate"),
        "finish" | "drop" => {}
        code => world.abort(code.parse().unwrap()),
    }
    let mut sum = [1];
    world.allreduce(&mut sum, Sum)?;
    assert_eq!(sum, [3]);
    if ending == "finish" { world.finish() } else { Ok(()) }
}

#[test]
fn every_ending_ends_all_ranks() {
    if let Ok(ending) = std::env::var(ENDING) {
        return be_a_rank(&ending).unwrap();
    }
    for (ending, code, words) in [
        ("finish", 0, ""),
        ("drop", 0, ""),
        ("error", 101, "No such file"),
        ("panic", 101, "deliberate"),
        ("42", 42, "rank 1: the program aborted the job with code 42"),
        ("256", 1, "with code 1"),
    ] {
        let mut job = Command::new("timeout");
        job.args(["120", env!("CARGO_BIN_EXE_farside"), "run", "-n", "3"]);
        job.arg(std::env::current_exe().unwrap());
        job.args(["--exact", "api::guard::every_ending_ends_all_ranks", "--nocapture"]);
        let ended = job.env(ENDING, ending).env("FARSIDE_TRANSPORT", "shm").output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        assert!(ended.status.code() == Some(code) && said.contains(words), "{ending}: {ended:?}");
        assert_eq!(
            String::from_utf8_lossy(&ended.stdout).matches("1 passed").count() == 3,
            code == 0
        );
    }
}
