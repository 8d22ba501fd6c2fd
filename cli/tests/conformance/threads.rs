//! More threads than one in a rank, and more ranks than cores.

use crate::data::{assert_same, pattern};
use crate::exposed::{KINDS, Kind, attach_all, attach_one, fetch};
use crate::lab::Lab;
use farside::{Access, Boundary, Comm, Op, Remote, Result};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::thread;
use std::time::Duration;

cases! {
    processes only, device: [3],
    threads_use_the_library_at_once: [1, 2, 3],
    a_waiting_thread_does_not_block_the_others: [1, 2, 3],
}

mod eight_ranks_share_two_cores {
    tests!([shm], [8], Script::WholeJob(super::eight_ranks_share_two_cores));
}

mod a_wait_for_any_rank_lasts_while_another_thread_does {
    use super::a_wait_for_any_rank_lasts_while_another_thread_does as case;
    tests!([shm], [3], Script::WholeJob(case));
}

/// The other thread has never used the library when the last of the other ranks finishes.
fn a_wait_for_any_rank_lasts_while_another_thread_does(lab: &Lab) {
    let outcome = lab.run(|world| {
        if lab.rank > 0 {
            return Ok(());
        }
        (1..lab.size).for_each(|other| assert!(world.probe(other, 0).is_err()));
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(100));
                world.send(0, 0, &[7u8]).unwrap();
            });
            assert_eq!(world.recv::<u8>(None, 0)?, 7);
            Ok(())
        })
    });
    outcome.unwrap();
}

fn threads_use_the_library_at_once(world: &Comm, lab: &Lab) -> Result<()> {
    let rounds = lab.times(100);
    let counter = world.expose(vec![0u64], Access::Counter);
    let shared = attach_one(world, 0, &counter)?;
    let comms = KINDS.map(|_| world.cartesian([0], [Boundary::Open]).unwrap());
    thread::scope(|scope| {
        for (comm, kind) in comms.iter().zip(KINDS).skip(1) {
            let shared = &shared;
            scope.spawn(move || work(comm, kind, shared, rounds).unwrap());
        }
        work(&comms[0], KINDS[0], &shared, rounds)
    })?;
    world.barrier()?;
    assert_eq!(shared.fetch_add(0, 0)?, (KINDS.len() * rounds * lab.size) as u64);
    world.barrier()
}

fn work(comm: &Comm, kind: Kind, counter: &Remote<u64>, rounds: usize) -> Result<()> {
    const LEN: usize = 10_000;
    let (rank, size) = (comm.rank(), comm.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    let mut sum = comm.plan_allreduce::<u8>(LEN, Op::Sum)?;
    let revoked = kind.expose(comm, &[0; LEN], Access::Write, |region| {
        let remote = attach_all(comm, region)?.swap_remove(next);
        for round in 0..rounds {
            let term = round as u8 + kind as u8;
            sum.send_buf()?.fill(term);
            sum.start()?;
            counter.fetch_add(0, 1)?;
            let data = pattern((kind, next, round), LEN);
            remote.put(0, &data)?;
            remote.flush()?;
            comm.send(next, 0, &[round])?;
            assert_same(&fetch(&remote, 0, LEN)?, &data, (kind, round));
            assert_eq!(comm.recv::<usize>(previous, 0)?, round);
            assert_same(sum.wait()?, &[term.wrapping_mul(size as u8); LEN], (kind, round));
        }
        comm.barrier()
    })?;
    assert_same(&revoked, &pattern((kind, rank, rounds - 1), LEN), kind);
    Ok(())
}

/// The waiter sleeps on what only its own rank's other thread can bring about.
fn a_waiting_thread_does_not_block_the_others(world: &Comm, lab: &Lab) -> Result<()> {
    let (next, previous) = (lab.above(1), lab.above(lab.size - 1));
    for round in 0..lab.times(20) {
        thread::scope(|scope| {
            let waiter = scope.spawn(|| world.recv::<usize>(previous, 0));
            lab.compute(Duration::from_micros(300 * round as u64));
            world.barrier()?;
            world.send(next, 0, &[round])?;
            waiter.join().unwrap().map(|heard| assert_eq!(heard, round))
        })?;
    }
    Ok(())
}

fn eight_ranks_share_two_cores(lab: &Lab) {
    let (allowed, mut two) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).take(2).for_each(|cpu| two.set(cpu));
    sched_setaffinity(None, &two).unwrap();
    let outcome = lab.run(|world| {
        let mut sum = world.plan_allreduce::<u64>(1, Op::Sum)?;
        let before = world.stats().yields;
        for run in 0..500 {
            sum.send_buf()?[0] = run;
            sum.start()?;
            assert_eq!(sum.wait()?, [8 * run]);
        }
        sum.send_buf()?[0] = world.stats().yields - before;
        sum.start()?;
        let yields = sum.wait()?[0];
        assert!(yields >= 500, "no run can end unless some rank gives way, but {yields} did");
        Ok(())
    });
    outcome.unwrap();
}
