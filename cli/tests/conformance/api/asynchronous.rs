//! Requests as futures. The library's thread for them cannot be simulated, so the ranks are processes.

use super::{LONG, block, neighbours};
use crate::data::assert_fails;
use crate::lab::Lab;
use farside::{Access, Collective, Comm, ErrorKind, Op::Sum, Result};
use futures::executor::block_on;
use futures::future::{poll_fn, try_join_all};
use futures::{FutureExt, try_join};
use std::time::Duration;

cases! {
    processes only, device: [2],
    any_executor_drives_every_kind_of_request: [1, 2, 3],
    tasks_on_several_threads_are_each_woken: [2],
    a_waiting_future_is_not_polled_and_its_rank_sleeps: [2],
}

mod a_future_learns_of_its_peers_end {
    tests!([shm], [2], Script::WholeJob(super::a_future_learns_of_its_peers_end));
}

fn tokio() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap()
}

async fn every_kind(world: &Comm, lab: &Lab) -> Result<()> {
    let (me, (next, previous)) = (lab.rank, neighbours(lab));
    let region = world.expose(block(me, me, LONG), Access::Read);
    let remote = world.attach::<u64>(world.allgatherv(&[region.key()])?[next])?;
    let mut plan = world.plan_allreduce::<usize>(LONG / 8, Sum)?;
    let mut inbox = world.plan_recv(previous, 1, vec![0])?;
    for step in 0..lab.times(20) {
        lab.dawdle();
        plan.send_buf()?.fill(step);
        plan.start()?;
        inbox.start()?;
        let (row, sum, (received, _), .., status) = try_join!(
            remote.start_get(0, vec![0; LONG])?,
            world.start_in_place(&Collective::allreduce(1, Sum), vec![1])?,
            world.start_recv(previous, 0, vec![0; LONG])?,
            world.start_send(next, 0, block(me, next, LONG))?,
            world.start_send(next, 1, vec![step])?,
            &mut plan,
            &mut inbox,
        )?;
        assert!(row == block(next, next, LONG) && received == block(previous, me, LONG));
        assert_eq!((sum[0], plan.recv_buf()?[0]), (lab.size, step * lab.size));
        assert_eq!((status.source, inbox.buf()?[0]), (previous, step));
    }
    world.start_barrier()?.await
}

fn any_executor_drives_every_kind_of_request(world: &Comm, lab: &Lab) -> Result<()> {
    block_on(every_kind(world, lab))?;
    tokio().block_on(every_kind(world, lab))?;
    let ((next, previous), mut inbox) = (neighbours(lab), [0]);
    world.scope(|scope| {
        let receive = scope.recv(previous, 0, &mut inbox)?;
        lab.dawdle();
        scope.send(next, 0, &[7])?;
        block_on(receive).map(|(inbox, _)| assert_eq!(inbox, &[7]))
    })
}

fn tasks_on_several_threads_are_each_woken(world: &Comm, lab: &Lab) -> Result<()> {
    let (peer, runtime, rounds) = (lab.above(1), tokio(), lab.times(40));
    let rally = |comm: Comm| async move {
        for round in 0..rounds {
            let receive = comm.start_recv(peer, 0, vec![0])?;
            if round % 8 == 0 {
                tokio::time::sleep(Duration::from_millis(comm.rank() as u64)).await;
            }
            comm.start_send(peer, 0, vec![round])?.await?;
            assert_eq!(receive.await?.0, [round]);
            comm.start_barrier()?.await?;
        }
        Result::<()>::Ok(())
    };
    let tasks = Vec::from_iter((0..6).map(|_| runtime.spawn(rally(world.dup()))));
    runtime.block_on(try_join_all(tasks)).unwrap().into_iter().try_for_each(|outcome| outcome)?;

    // A receive that times out is cancelled, and takes no later message.
    let late = world.start_recv(peer, 1, vec![0u8])?;
    assert!(
        runtime
            .block_on(async { tokio::time::timeout(Duration::from_millis(5), late).await })
            .is_err()
    );
    world.barrier()?;
    world.sendrecv((peer, 1, &[1u8]), (peer, 1, &mut [0u8])).map(drop)
}

fn processor_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime).try_into().unwrap()
}

fn a_waiting_future_is_not_polled_and_its_rank_sleeps(world: &Comm, lab: &Lab) -> Result<()> {
    const DELAY: Duration = Duration::from_millis(300);
    world.barrier()?;
    if lab.rank == 0 {
        lab.meet();
        lab.compute(DELAY);
        world.send(1, 0, &[1u8])?;
        return world.start_barrier()?.wait();
    }
    let mut both =
        futures::future::try_join(world.start_recv(0, 0, vec![0u8])?, world.start_barrier()?);
    lab.meet();
    let (before, mut polls) = (processor_time(), 0);
    block_on(poll_fn(|context| {
        polls += 1;
        both.poll_unpin(context)
    }))?;
    assert!(polls < 20, "{polls} polls");
    let used = processor_time() - before;
    assert!(!lab.is_quick() || used < DELAY / 3, "it used the processor for {used:?}");
    Ok(())
}

fn a_future_learns_of_its_peers_end(lab: &Lab) {
    let outcome = lab.run(|world| {
        if lab.rank == 0 {
            lab.compute(Duration::from_millis(20));
            return Ok(());
        }
        assert_fails(
            block_on(world.start_recv(0, 0, vec![0u8])?),
            ErrorKind::PeerLeft(0),
            "rank 0",
        );
        Ok(())
    });
    outcome.unwrap();
}
