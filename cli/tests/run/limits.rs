//! A rank that meets a limit of the system goes on more slowly, or says which limit to raise.

use crate::harness::*;
use farside::{Access, ErrorKind, Key, Op};
use rustix::process::Resource;

/// Tries each limit on descriptors in turn, until the job runs.
fn raise_the_limit_until_it_runs(variables: &[(&str, &str)]) {
    if is_rank() {
        limit(Resource::Nofile, std::env::var("LIMIT").unwrap().parse().unwrap());
        if let Err(error) = farside::run(|world| world.allreduce(&mut [0u8; 20_000], Op::Sum)) {
            eprintln!("{error}");
            std::process::exit(1);
        }
        return;
    }
    let runs = |most: &usize| {
        let mut job = again(&[FARSIDE, "run", "-n", "3"]);
        let ended = run(job.envs(variables.iter().copied()).env("LIMIT", most.to_string()));
        let remedy = format!("The limit on open files is {most}. Raise it with `ulimit -n`");
        ended.status.success() || ended.expect(1, &remedy).status.success()
    };
    assert!((3..100).find(runs).is_some_and(|least| least > 9));
}

#[test]
fn too_few_descriptors_are_named() {
    raise_the_limit_until_it_runs(&[]);
}

#[test]
fn too_few_descriptors_for_libfabric_are_named_full_only() {
    raise_the_limit_until_it_runs(&OFI);
}

#[test]
#[ignore = "needs an RDMA device"]
fn too_few_descriptors_for_verbs_are_named_full_only() {
    raise_the_limit_until_it_runs(&[("FARSIDE_TRANSPORT", "verbs")]);
}

#[test]
fn an_allocation_past_the_file_size_limit_leaves_room_for_others() {
    if !is_rank() {
        return drop(ranks("1").succeeded());
    }
    limit(Resource::Fsize, 8 << 20);
    let outcome = farside::run(|world| {
        assert!(world.allocate::<u8>(9 << 20).unwrap_err().to_string().contains("`ulimit -f`"));
        world.allocate::<u8>(1 << 20).map(drop)
    });
    outcome.unwrap();
}

/// Rank 1 has room neither for a buffer of its own nor for a mapping of rank 0's.
#[test]
fn short_of_memory_a_rank_is_refused_or_served() {
    const LEN: usize = 128 << 20;
    if !is_rank() {
        assert!(ranks("2").succeeded().text().contains("served"));
        return;
    }
    let outcome = farside::run(|world| {
        let refusal = |len| {
            let error = world.allocate::<u8>(len).err().unwrap();
            assert_eq!(error.kind(), ErrorKind::Resource);
            error.to_string()
        };
        assert!(refusal(1 << 50).contains("free. Use less"));
        if world.rank() == 0 {
            let region = world.expose(world.allocate::<u8>(LEN)?, Access::Write);
            world.send(1, 0, &[region.key()])?;
            world.recv::<()>(1, 0)?;
            assert_eq!(region.revoke()?[LEN - 1], 9);
            return Ok(());
        }
        let key: Key = world.recv(0, 0)?;
        let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
        let pages: usize = statm.split(' ').next().unwrap().parse().unwrap();
        let most = pages * rustix::param::page_size() + LEN / 16;
        limit(Resource::As, most as u64);
        assert!(refusal(LEN).contains(&format!("is {most} bytes. Raise it with `ulimit -v`")));

        let (remote, frames) = (world.attach::<u8>(key)?, world.stats().shm_frames);
        remote.put(LEN - 1, &[9])?;
        remote.flush()?;
        println!("{}", if world.stats().shm_frames > frames { "served" } else { "mapped" });
        world.send::<u8>(0, 0, &[])
    });
    outcome.unwrap();
}
