//! Tests of the ofi lane alone: how it is chosen, and that it leaves the process's signal handlers and
//! environment alone and sleeps when idle.

use crate::exposed::attach_one;
use crate::lab::Lab;
use crate::runner::TCP_ON_LOOPBACK;
use farside::Access;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

const FARSIDE: &str = env!("CARGO_BIN_EXE_farside");

mod a_job_keeps_its_signal_handlers_and_sleeps_when_idle {
    tests!(@test ofi, Ofi, [2], Script::WholeJob(super::be_a_quiet_guest));
}

/// The signals that this process catches.
fn caught_signals() -> u32 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    // The C library takes those from 32 for its threads.
    u64::from_str_radix(mask.trim(), 16).unwrap() as u32 & u32::MAX >> 1
}

/// How often the threads of this process have gone to sleep, and how long they have run.
fn activity() -> (u64, Duration) {
    let threads = std::fs::read_dir("/proc/self/task").unwrap().map(|it| it.unwrap().path());
    threads.fold((0, Duration::ZERO), |(sleeps, ran), thread| {
        let read = |file| std::fs::read_to_string(thread.join(file)).unwrap();
        let (status, stat) = (read("status"), read("stat"));
        let slept = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        let ticks: u64 = times.map(|ticks| ticks.parse::<u64>().unwrap()).sum();
        let slept: u64 = slept.unwrap().trim().parse().unwrap();
        (sleeps + slept, ran + Duration::from_millis(10 * ticks))
    })
}

/// Rank 0 computes while rank 1 waits for it.
fn be_a_quiet_guest(lab: &Lab) {
    let (signals, universe) = (caught_signals(), std::env::var_os("FI_UNIVERSE_SIZE"));
    let outcome = lab.run(|world| {
        assert_eq!(caught_signals(), signals);
        assert_eq!(std::env::var_os("FI_UNIVERSE_SIZE"), universe);
        let region = world.expose(vec![7u64], Access::Read);
        let remote = attach_one(world, 0, &region)?;
        world.barrier()?;
        let before = activity();
        if lab.rank == 0 {
            lab.compute(Duration::from_secs(2));
        }
        world.barrier()?;
        let (sleeps, ran) = (activity().0 - before.0, activity().1 - before.1);
        assert!(sleeps < 500 && ran < Duration::from_millis(200), "{sleeps} sleeps, {ran:?}");

        lab.meet();
        if lab.rank == 1 {
            let mut word = [0];
            remote.get(0, &mut word)?;
            assert_eq!(word, [7], "the agent serves a read");
        }
        lab.meet();
        Ok(())
    });
    outcome.unwrap();
}

/// Starts two ranks, each by the shell `script`, and returns what they complain of.
pub fn refusal(variables: &[(&str, &str)], script: &str) -> String {
    let mut job = Command::new("timeout");
    job.args(["60", FARSIDE, "run", "-n", "2", "sh", "-c"]);
    job.args([&format!("{script}; exec \"$0\" bench --quick"), FARSIDE]);
    job.envs(TCP_ON_LOOPBACK).envs(variables.iter().copied()).stdin(Stdio::null());
    let Output { status, stderr, .. } = job.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(!status.success() && status.code() != Some(124), "{status}: {stderr}");
    stderr
}

#[test]
fn a_named_provider_that_is_missing_is_not_replaced() {
    let said = refusal(&[("FARSIDE_TRANSPORT", "OFI "), ("FARSIDE_OFI_PROVIDER", "absent")], ":");
    assert!(said.contains("no provider called absent (FARSIDE_OFI_PROVIDER)"), "{said}");
    assert!(said.contains("It has") && said.contains("tcp"), "{said}");
}

#[test]
fn every_rank_learns_which_one_has_no_network() {
    let variables = [("FARSIDE_TRANSPORT", "auto"), ("FARSIDE_NODE_SIZE", "1")];
    let said = refusal(&variables, "[ $PMI_RANK = 0 ] || export FARSIDE_DEVICE=absent");
    let complaint = "Ofi: on rank 1, libfabric has no provider called tcp";
    assert_eq!(said.matches(complaint).count(), 2, "{said}");
}

#[test]
#[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
fn passing_over_a_device_draws_one_warning() {
    let mut job = Command::new(FARSIDE);
    job.args(["run", "-n", "2"]).arg(std::env::current_exe().unwrap());
    job.args(["--exact", "libfabric::a_job_starts_and_ends", "--nocapture"]);
    job.envs(TCP_ON_LOOPBACK).envs([("FARSIDE_TRANSPORT", "auto"), ("FARSIDE_NODE_SIZE", "1")]);
    let Output { status, stderr, .. } = job.stdin(Stdio::null()).output().unwrap();
    let said = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{said}");
    assert_eq!(said.matches("and not the RDMA device").count(), 1, "{said}");
}

/// By itself it is a job of one rank.
#[test]
fn a_job_starts_and_ends() {
    farside::run(|world| world.barrier()).unwrap();
}
