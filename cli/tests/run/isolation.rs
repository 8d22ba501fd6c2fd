//! A job keeps to itself. Every process here is one that the test has started.

use crate::harness::*;
use farside::{Access, ErrorKind, Key};
use rustix::process::{Signal, geteuid};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::{fs, io};

/// Starts a job of two that [`hold_a_window`]. Returns it, with the process and the key of rank 0.
fn start_holding() -> (Running, String, String) {
    let mut running = start(again(&[FARSIDE, "run", "-n", "2"]).stdin(Stdio::piped()));
    let line = running.said("holding ");
    let (pid, key) = line.split_once(' ').unwrap();
    (running, pid.into(), key.into())
}

/// Waits for a line with another job's key, if there is to be one, and then uses the window.
fn hold_a_window() {
    let outcome = farside::run(|world| {
        let window = world.window(world.allocate::<u8>(1 << 20)?)?;
        let region = world.expose(vec![7u8], Access::Write);
        window.fence()?;
        if world.rank() == 0 {
            let words: [u64; 4] = bytemuck::cast(region.key());
            println!("holding {} {}", std::process::id(), serde_json::json!(words));
            if let Some(line) = io::stdin().lines().next() {
                let words: [u64; 4] = serde_json::from_str(&line.unwrap()).unwrap();
                let refusal = world.attach::<u8>(bytemuck::cast::<_, Key>(words)).err().unwrap();
                assert_eq!(refusal.kind(), ErrorKind::Key);
                println!("refused: {refusal}");
            }
        }
        window.put(1 - world.rank(), 0, &[5])?;
        window.fence()?;
        assert_eq!((window.free()?[0], region.revoke()?[0]), (5, 7));
        Ok::<_, farside::Error>(())
    });
    outcome.unwrap();
}

#[test]
fn a_job_refuses_anothers_key_and_outlives_it() {
    if is_rank() {
        return hold_a_window();
    }
    let [(mut lasting, ..), (doomed, pid, key)] = [start_holding(), start_holding()];
    let rank = watch(&pid);
    doomed.signal(Signal::KILL);
    assert!(soon_readable(rank));
    writeln!(lasting.0.stdin.take().unwrap(), "{key}").unwrap();
    assert!(lasting.end().succeeded().text().contains("from another job"));
}

/// A file or socket with no name cannot be opened by name from another job, and cannot be left behind.
#[test]
fn nothing_that_a_job_shares_has_a_name() {
    if is_rank() {
        return hold_a_window();
    }
    let (mut running, pid, _) = start_holding();
    let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let maps = read("maps");
    let shared = Vec::from_iter(maps.lines().filter(|line| line.contains(" rw-s ")));
    assert!(shared.len() > 2 && shared.iter().all(|it| it.ends_with("/memfd:farside (deleted)")));

    let ours = Vec::from_iter(targets("self"));
    for target in targets(&pid).filter(|target| !ours.contains(target)) {
        if let Some(inode) = target.strip_prefix("socket:[") {
            // A named socket has its name after the inode, and other families are in other tables.
            let ending = format!(" {}", inode.trim_end_matches(']'));
            assert!(read("net/unix").lines().any(|line| line.ends_with(&ending)), "{target}");
        } else {
            assert!(!target.starts_with('/') || target.starts_with("/memfd:"), "{target}");
        }
    }
    drop(running.0.stdin.take());
    running.end().succeeded();
}

/// What the descriptors of a process lead to.
fn targets(pid: &str) -> impl Iterator<Item = String> + use<> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    descriptors.flat_map(|fd| fs::read_link(fd.path())).map(|it| it.to_string_lossy().into())
}

/// Only root can become another user. Others use a user namespace, which the same check keeps out.
#[test]
fn another_user_cannot_open_a_ranks_memory() {
    if is_rank() {
        return hold_a_window();
    }
    let (mut running, pid, _) = start_holding();
    let mut descriptors =
        fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten().map(|fd| fd.path());
    let is_arena = |link: std::path::PathBuf| link.to_string_lossy().starts_with("/memfd:farside");
    let arena = descriptors.find(|fd| fs::read_link(fd).is_ok_and(is_arena)).unwrap();
    let head = ["head", "-c1", arena.to_str().unwrap()];
    assert_eq!(run(&mut command("env", &head)).succeeded().out.len(), 1, "its own user can");

    let mut stranger = command("unshare", &[&["--user"][..], &head].concat());
    if geteuid().is_root() {
        stranger = command("env", &head);
        stranger.uid(65534).gid(65534);
    }
    run(stranger.env("LC_ALL", "C")).expect(1, "Permission denied");
    drop(running.0.stdin.take());
    running.end().succeeded();
}
