//! The library's client against the real server. Each test starts itself again as the ranks.

use crate::harness::*;
use farside_transport::ErrorKind;
use farside_transport::bootstrap::{RECORD_MAX, from_env};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

#[test]
fn ranks_exchange_records() {
    if !is_rank() {
        for (size, ended) in [(1, run(&mut again(&[]))), (1, ranks("1")), (17, ranks("17"))] {
            assert_eq!(ended.succeeded().text().matches(&format!("one of {size}\n")).count(), size);
        }
        return;
    }
    let mut job = from_env().unwrap();
    let everyone = Vec::from_iter(0..job.size());
    assert_eq!(job.node_ranks().unwrap().unwrap(), everyone);
    for (name, len) in [("short", 1), ("long", RECORD_MAX)] {
        job.publish(name, &vec![job.rank() as u8; len]).unwrap();
        for &peer in &everyone {
            assert_eq!(job.lookup(name, peer).unwrap(), vec![peer as u8; len]);
        }
    }
    job.finish().unwrap();
    println!("one of {}", job.size());
}

/// Rank 1 starts only once the test has read rank 0's complaint.
#[test]
fn a_start_up_that_stalls_says_what_it_waits_for() {
    if is_rank() {
        return farside::run(|world| world.barrier()).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let late = r#"until [ $PMI_RANK = 0 ] || [ -e go ]; do sleep 0.05; done; exec "$@" 2>&1"#;
    let mut job = again(&[FARSIDE, "run", "-n", "2", "sh", "-c", late, "sh"]);
    let mut running = start(job.env("FARSIDE_STALL", "0.2").current_dir(&folder));
    let awaited = running.said("farside: rank 0 has waited 0.2 s (FARSIDE_STALL) for ");
    assert!(awaited.starts_with("all ranks to begin start-up"), "{awaited}");
    std::fs::write(folder.path().join("go"), "").unwrap();
    running.end().succeeded();
}

/// Rank 1 finds a pipe in place of libfabric, and reads it until the test has heard both ranks.
#[test]
fn a_start_up_that_stalls_in_a_library_says_which_rank_holds_it_up() {
    if is_rank() {
        return drop(farside::run(|world| world.barrier()));
    }
    let folder = tempfile::tempdir().unwrap();
    let stuck = r#"[ $PMI_RANK = 0 ] || { mkfifo libfabric.so.1; export LD_LIBRARY_PATH=$PWD; }
        exec "$@" 2>&1"#;
    let mut job = again(&[FARSIDE, "run", "-n", "2", "sh", "-c", stuck, "sh"]);
    let mut running = start(job.envs(OFI).env("FARSIDE_STALL", "0.2").current_dir(&folder));
    let mut due = vec![(0, "all ranks to open their lanes"), (1, "libfabric to open a provider")];
    while !due.is_empty() {
        let line = running.said("farside: rank ");
        due.retain(|(rank, what)| !(line.starts_with(&format!("{rank} ")) && line.contains(what)));
    }
}

#[test]
fn ranks_that_differ_in_their_provider_all_hear_of_it() {
    if is_rank() {
        return eprintln!("{}", farside::run(|world| world.barrier()).unwrap_err());
    }
    let odd = r#"unset FARSIDE_OFI_PROVIDER; export FI_PROVIDER=tcp FI_SOCKETS_IFACE=lo
        [ $PMI_RANK != 2 ] || export FI_PROVIDER=sockets; exec "$@" "#;
    let ended = run(again(&[FARSIDE, "run", "-n", "3", "sh", "-c", odd, "sh"]).envs(OFI));
    let objection = "on rank 2, the provider is sockets, but on rank 0 it is tcp";
    assert_eq!(ended.err.matches(objection).count(), 3, "{}", ended.err);
}

#[test]
fn the_connection_is_used_once_and_not_inherited() {
    if !is_rank() {
        assert!(ranks("1").succeeded().text().contains("1 passed"));
        return;
    }
    let mut job = from_env().unwrap();
    assert!(from_env().err().unwrap().to_string().contains("already used its connection"));
    run(&mut shell("[ ! -e /proc/$$/fd/$PMI_FD ]")).succeeded();
    job.finish().unwrap();
}

#[test]
fn a_panic_fails_the_ranks_that_wait() {
    if !is_rank() {
        let ended = ranks("3").expect(101, "rank 1 exited with status 101");
        assert_eq!(ended.text().matches("rank 1 has left the job").count(), 2);
        return;
    }
    let mut job = from_env().unwrap();
    assert_ne!(job.rank(), 1);
    let error = job.publish("card", b"x").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Launcher);
    println!("{error}");
    std::process::exit(2);
}

#[test]
fn a_launcher_that_cannot_be_used_is_an_error() {
    if is_rank() {
        // As in a C program.
        // SAFETY: restoring a default action installs no handler.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        return eprintln!("{}", from_env().err().unwrap());
    }
    let fails = |vars: &str| again(&Vec::from_iter(vars.split(' ')));
    run(&mut fails("OMPI_COMM_WORLD_SIZE=4")).expect(0, "Open MPI");
    run(&mut fails("PMI_FD=99 PMI_RANK=0 PMI_SIZE=2")).expect(0, "PMI_FD=99 is not a socket");
    run(&mut fails("PMI_FD=0 PMI_RANK=0 PMI_SIZE=2")).expect(0, "PMI_FD=0 is not a socket");
    run(&mut fails("PMI_PORT=portless PMI_ID=0")).expect(0, "cannot reach the launcher");

    // The loader stops at a file of the right name that is no library.
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("libpmix.so.2"), "").unwrap();
    run(fails("PMIX_RANK=0").env("LD_LIBRARY_PATH", folder.path()))
        .expect(0, "libpmix.so.2 cannot be loaded");

    let closed = std::os::fd::OwnedFd::from(std::os::unix::net::UnixStream::pair().unwrap().0);
    run(fails("PMI_FD=0 PMI_RANK=0 PMI_SIZE=2").stdin(closed)).expect(0, "lost the connection");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let running =
        start(&mut fails(&format!("PMI_PORT={} PMI_ID=5", listener.local_addr().unwrap())));
    assert!(soon_readable(&listener));
    let mut socket = listener.accept().unwrap().0;
    assert_eq!(BufReader::new(&socket).lines().next().unwrap().unwrap(), "cmd=initack pmiid=5");
    socket.write_all(b"cmd=initack\ncmd=set size=2\ncmd=set rank=2\ncmd=set debug=0\n").unwrap();
    running.end().expect(0, "rank 2 of a job of 2");
}
