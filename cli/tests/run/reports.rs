//! What `FARSIDE_STALL` and `FARSIDE_STATS` print.

use crate::harness::*;
use farside::{Access, Collective, Comm, Lock, Op, Result};
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::time::Duration;

/// What ranks 1, 2 and so on wait for while rank 0 is away.
const STALLS: [&str; 10] = [
    "a message with tag 5 from rank 0",
    "a message with any tag from any rank",
    "rank 0 to receive a message of 3 bytes",
    "a barrier, which needs rank 0",
    "a collective (barrier), which needs rank 0",
    "rank 0 to make the same collective call",
    "rank 0 to call fence or free on a window",
    "the holder of a lock on rank 0 to unlock it",
    "any rank to change the word at byte 8 of its region",
    "a message with tag 6 from rank 0. Meanwhile the 3 bytes with tag 4 from rank 0 do not fit their \
     receive: wait for that one first",
];

/// The part of rank 0 or of its `partner`, in the wait of that number. `go` holds rank 0 back.
fn meet_late(world: &Comm, partner: usize, go: &dyn Fn() -> Result<()>) -> Result<()> {
    let pair = world.create_group(&world.group().include([0, partner])?, 0)?.unwrap();
    let (window, mut plan) = (pair.window(vec![0u8])?, pair.plan_barrier()?);
    let (region, is_late) = (pair.expose(vec![0u64; 2], Access::Write), pair.rank() == 0);
    pair.send(1 - pair.rank(), 0, &[region.key()])?;
    let words = pair.attach::<u64>(pair.recv(1 - pair.rank(), 0)?)?;
    let held = is_late.then(|| pair.attach::<u64>(region.key())).transpose()?;
    let held = held.as_ref().map(|own| own.lock(0, Lock::Exclusive)).transpose()?;
    let _refusing = match (partner, is_late) {
        (10, true) => pair.send(1, 4, &[0u8; 3]).map(|()| None)?,
        (10, false) => Some(pair.start_recv(0, 4, vec![0u8])?),
        _ => None,
    };
    pair.barrier()?;
    go()?;
    drop(held);
    match (partner, is_late) {
        (1 | 2, true) => pair.send(1, 5, &[0u8])?,
        (1, false) => _ = pair.recv::<u8>(0, 5)?,
        (2, false) => _ = pair.probe(None, None)?,
        (3, true) => _ = pair.recv::<[u8; 3]>(1, 0)?,
        (3, false) => pair.send_sync(0, 0, &[0u8; 3])?,
        (4, _) => plan.start().and_then(|()| plan.wait().map(drop))?,
        (5, _) => pair.start_barrier()?.wait()?,
        (6, _) => drop(pair.plan_barrier()?),
        (7, _) => window.fence()?,
        (8, false) => drop(words.lock(0, Lock::Exclusive)?),
        (9, true) => _ = words.fetch_add(1, 1)?,
        (9, false) => _ = region.wait_until(1, 1)?,
        (10, true) => pair.send(1, 6, &[0u8])?,
        (10, false) => _ = pair.recv::<u8>(0, 6)?,
        _ => {}
    }
    pair.barrier()
}

#[test]
fn a_stalled_wait_says_once_what_it_is_for() {
    if is_rank() {
        let outcome = farside::run(|world| match world.rank() {
            0 => hold_up(world, 1),
            rank => meet_late(world, rank, &|| Ok(())),
        });
        return outcome.unwrap();
    }
    let mut job = again(&[FARSIDE, "run", "-n", &(STALLS.len() + 1).to_string()]);
    let mut running = start(job.env("FARSIDE_STALL", "0.25").stdin(Stdio::piped()));
    let due = |(what, rank)| format!("rank {rank} has waited 0.25 s (FARSIDE_STALL) for {what}\n");
    let due = Vec::from_iter(STALLS.into_iter().zip(1..).map(due));
    let (mut stderr, mut said) = (BufReader::new(running.0.stderr.take().unwrap()), String::new());
    while !due.iter().all(|line| said.contains(line)) {
        let has_more = !stderr.buffer().is_empty() || soon_readable(stderr.get_ref());
        assert!(has_more && stderr.read_line(&mut said).unwrap() > 0, "{said}");
    }
    // A slow machine may have stalled while it prepared, so only waits that preparing lacks are counted.
    std::thread::sleep(Duration::from_millis(600));
    running.signal(rustix::process::Signal::TERM);
    stderr.read_to_string(&mut said).unwrap();
    assert_eq!(said.matches(&due[0]).count(), 1, "{said}");
    assert_eq!(said.matches(&due[7]).count(), 1, "{said}");
}

/// Rank 0 prepares with each partner from this one on, and then reads its input.
fn hold_up(world: &Comm, partner: usize) -> Result<()> {
    if partner == world.size() {
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return Ok(());
    }
    meet_late(world, partner, &|| hold_up(world, partner + 1))
}

#[test]
fn statistics_tell_of_lanes_copies_and_algorithms() {
    if is_rank() {
        let outcome = farside::run(|world| {
            let mut lasting = world.plan(&Collective::<u8>::broadcast(100_000, 0))?;
            for _ in 0..3 {
                lasting.start().and_then(|()| lasting.wait().map(drop))?;
                world.start_in_place(&Collective::allreduce(2, Op::Sum), vec![1u64; 2])?.wait()?;
            }
            Result::<_>::Ok(lasting)
        });
        return drop(outcome.unwrap());
    }
    ranks("2").succeeded();
    for lane in [&[][..], &OFI] {
        let mut job = again(&[FARSIDE, "run", "-n", "2"]);
        job.env("FARSIDE_COLL", "broadcast:binomial,allreduce:recursive_doubling");
        let said = run(job.envs(lane.iter().copied()).env("FARSIDE_STATS", "1")).expect(0, "").err;
        let count = |topic: &str, name: &str| -> u64 {
            let lines = Vec::from_iter(said.lines().filter(|line| line.contains(topic)));
            let sum = lines.iter().map(|line| {
                let rest = line.split_once(&format!("{name} ")).unwrap().1;
                rest.split(',').next().unwrap().parse::<u64>().unwrap()
            });
            assert_eq!(lines.len(), 2, "{topic} in {said}");
            sum.sum()
        };
        assert_eq!(count(": broadcast by binomial: ", "runs"), 6);
        assert_eq!(count(": broadcast by binomial: ", "bytes sent"), 300_000);
        assert_eq!(count(": allreduce by recursive_doubling: ", "bytes sent"), 6 * 16);
        assert_eq!(count(": shm: ", "bytes copied") > 0, lane.is_empty());
        if lane.is_empty() {
            assert!(!said.contains("ofi"), "{said}");
        } else {
            assert!(count(": ofi: ", "bytes by RDMA") >= 300_000);
            assert!(count(": pinning: ", "registrations") > count(": pinning: ", "cache hits"));
        }
    }
}

/// Each of 4 ranks has 2 partners on the other node, and each of 6 ranks has 4.
#[test]
fn all_ranks_choose_an_alltoallv_by_the_first_ones_bound_on_connections() {
    if is_rank() {
        let outcome = farside::run(|world| {
            let (ones, rank) = (vec![1; world.size()], world.rank());
            let (input, mut output) = (vec![rank; world.size()], vec![0; world.size()]);
            world.run(&Collective::alltoallv(&ones, &ones), &input, &mut output)?;
            Result::<_>::Ok(output)
        });
        return assert!(outcome.unwrap().into_iter().enumerate().all(|(from, it)| from == it));
    }
    let bound = r#"[ $PMI_RANK != 0 ] || export FARSIDE_CONNECTIONS=2; exec "$@""#;
    for (size, relayed) in [("4", 0), ("6", 6)] {
        let mut job = again(&[FARSIDE, "run", "-n", size, "sh", "-c", bound, "sh"]);
        job.envs(OFI).envs([("FARSIDE_TRANSPORT", "auto"), ("FARSIDE_NODE_SIZE", "2")]);
        let said = run(job.env("FARSIDE_STATS", "1")).expect(0, "alltoallv by").err;
        assert_eq!(said.matches("alltoallv by two_level").count(), relayed, "{said}");
    }
}
