//! Ranks that have several workers. The runner gives the jobs of this file [`COUNT`] of them.

use crate::data::{assert_fails, assert_same, pattern};
use crate::lab::Lab;
use farside::{Access, Comm, ErrorKind, Key, Op, Result};
use farside_transport::{Task, TaskHandle, Worker, error};
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

pub const COUNT: usize = 3;

cases! {
    processes only, device: [3],
    threads_use_their_own_communicators: [1, 3],
    a_thread_inside_one_worker_stops_no_other: [2, 3],
    a_wait_or_a_poll_advances_the_other_workers: [1, 3],
    regions_work_across_communicators_while_their_owner_computes: [2, 3],
}

macro_rules! whole_jobs_of_processes {
    ($($case:ident),+) => {$(mod $case {
        tests!([shm rxe mixed ofi], [3], Script::WholeJob(super::$case));
    })+};
}

whole_jobs_of_processes!(a_fault_on_one_worker_fails_all, a_rank_leaves_workers_that_it_never_used);

/// A communicator on each worker, by its number.
fn one_on_each(world: &Comm) -> [Comm; COUNT] {
    let mut comms = [(); COUNT].map(|()| world.dup());
    comms.sort_by_key(|comm| comm.team().transport().number());
    assert!(comms.iter().map(|comm| comm.team().transport().number()).eq(0..COUNT));
    comms
}

/// Sends a short and a long message round the ranks, and sums.
fn trade(comm: &Comm, round: usize) -> Result<()> {
    let (rank, size, worker) = (comm.rank(), comm.size(), comm.team().transport().number());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    for len in [8, 100_000] {
        let send = || comm.send(next, 0, &pattern((worker, rank, round), len));
        (rank == 0).then(send).transpose()?;
        let mut heard = vec![0; len];
        comm.recv_into(previous, 0, &mut heard)?;
        assert_same(&heard, &pattern((worker, previous, round), len), (worker, round));
        (rank != 0).then(send).transpose()?;
    }
    let mut sum = comm.plan_allreduce::<u64>(1, Op::Sum)?;
    sum.send_buf()?[0] = worker as u64;
    sum.start()?;
    assert_eq!(sum.wait()?, [(worker * size) as u64]);
    Ok(())
}

fn threads_use_their_own_communicators(world: &Comm, lab: &Lab) -> Result<()> {
    let (comms, rounds) = (one_on_each(world), lab.times(30));
    thread::scope(|scope| {
        for comm in &comms {
            scope.spawn(move || (0..rounds).try_for_each(|round| trade(comm, round)).unwrap());
        }
    });
    world.barrier()
}

fn a_thread_inside_one_worker_stops_no_other(world: &Comm, lab: &Lab) -> Result<()> {
    let ([_, held, free], meeting) = (one_on_each(world), Barrier::new(2));
    trade(&free, 0)?; // connecting needs the agent, which may come to wait for the held worker
    lab.settle(&held)?;
    held.team().transport().test(|_| Ok(true))?; // so that it has nothing left to be helped with
    // If they share too few queue pairs, the free worker must wait for the held one's, and then go on.
    let is_independent = lab.keeps_connections();
    let end = || match is_independent {
        true => _ = meeting.wait(),
        false => thread::sleep(Duration::from_millis(100)),
    };
    thread::scope(|scope| {
        scope.spawn(|| held.team().transport().with(|_| (meeting.wait(), end())));
        meeting.wait();
        let traded = (1..4).try_for_each(|round| trade(&free, round));
        end();
        traded
    })
}

/// It takes so many more steps, and none in the background.
struct NeedsTheProgram(usize);

impl Task for NeedsTheProgram {
    fn advance(&mut self, worker: &mut Worker) -> bool {
        let moves = !worker.is_in_background();
        self.0 -= usize::from(moves);
        LEFT.store(self.0, Relaxed);
        moves
    }

    fn is_active(&self) -> bool {
        self.0 > 0
    }

    fn name_peers(&self, _: &mut Worker) {}

    fn end(&mut self, _: &mut Worker) {}
}

/// The steps that the one such task has left, for a look that enters no worker.
static LEFT: AtomicUsize = AtomicUsize::new(0);

fn a_wait_or_a_poll_advances_the_other_workers(world: &Comm, _: &Lab) -> Result<()> {
    let ([_, other, _], first) = (one_on_each(world), world.team().transport());
    let start = || {
        LEFT.store(5, Relaxed);
        TaskHandle::new(other.team().transport().clone(), NeedsTheProgram(5))
    };
    let is_done = || LEFT.load(Relaxed) == 0;
    for (is_foreign, polls) in [(false, false), (false, true), (true, false), (true, true)] {
        let _task =
            if is_foreign { thread::scope(|it| it.spawn(start).join().unwrap()) } else { start() };
        if polls {
            while !is_done() {
                first.test(|_| Ok(true))?;
            }
        } else {
            first.wait(|_| Ok(is_done().then_some(())))?;
        }
    }
    world.barrier()
}

fn regions_work_across_communicators_while_their_owner_computes(
    world: &Comm,
    lab: &Lab,
) -> Result<()> {
    let ([first, second, third], origin) = (one_on_each(world), lab.size - 1);
    let data = second.expose(vec![0u64; 2], Access::Write);
    let counter = third.expose(vec![0u64], Access::Write);
    if lab.rank == 0 {
        world.send(origin, 0, &[data.key(), counter.key()])?;
    }
    let keys = (lab.rank == origin).then(|| world.recv::<[Key; 2]>(0, 0)).transpose()?;
    lab.meet();
    if let Some(keys) = keys {
        let (data, counter) = (first.attach::<u64>(keys[0])?, second.attach::<u64>(keys[1])?);
        data.put_signal(0, &[7], &counter, 0)?;
        data.put(1, &[8])?;
        first.flush_all()?;
    }
    lab.meet();
    if lab.rank == 0 {
        let (mut values, mut count) = ([0; 2], [0]);
        data.read(0, &mut values).and_then(|()| counter.read(0, &mut count))?;
        assert_eq!((values, count), ([7, 8], [1]));
    }
    world.barrier()
}

fn a_fault_on_one_worker_fails_all(lab: &Lab) {
    let outcome = lab.run(|world| {
        let comms = one_on_each(world);
        comms.iter().try_for_each(|comm| trade(comm, 0))?;
        lab.meet();
        if lab.rank == 0 {
            let fault = error!(Resource, "a fault of this test");
            comms[2].team().transport().with(|worker| worker.fail(fault));
            lab.meet(); // so it is the agent that tells the peers of the other workers
        }
        let kind = if lab.rank == 0 { ErrorKind::Resource } else { ErrorKind::PeerFailed(0) };
        assert_fails(comms[1].recv::<u8>(0, 0), kind, "");
        comms.iter().for_each(|comm| assert_fails(comm.send(0, 0, &[0u8]), kind, ""));
        if lab.rank != 0 {
            lab.meet();
        }
        Ok(())
    });
    assert!(outcome.is_err());
}

fn a_rank_leaves_workers_that_it_never_used(lab: &Lab) {
    let outcome = lab.run(|world| {
        if lab.rank == lab.size - 1 {
            lab.compute(Duration::from_millis(10));
            for comm in one_on_each(world) {
                assert_fails(comm.recv::<u8>(0, 0), ErrorKind::PeerLeft(0), "");
            }
        }
        Ok(())
    });
    outcome.unwrap();
}
