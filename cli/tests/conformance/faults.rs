//! Ranks that are killed or stopped while others depend on them.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::attach_one;
use crate::lab::{Lab, Lane, PASSED};
use farside::ErrorKind::PeerFailed;
use farside::Lock::Exclusive;
use farside::{Access, Comm, Key, Op, Rank, Result};
use nix::sys::signal::{SigHandler, Signal, raise, signal};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use std::time::Duration;

/// Each waits out a device's retries, so only the long tests run them on one.
macro_rules! faults {
    ($($case:ident: $ranks:expr,)+) => {$(
        mod $case {
            tests!([shm simulated], $ranks, Script::WholeJob(super::$case));
            tests!([ofi], [3], Script::WholeJob(super::$case));

            mod full_only {
                tests!([rxe mixed], [3], Script::WholeJob(super::super::$case));
            }
        }
    )+};
}

faults! {
    every_wait_names_a_killed_rank: [crate::faults::WAYS + 1],
    a_rank_that_computes_passes_on_the_death_of_a_locks_holder: [3],
    a_stopped_rank_is_not_taken_for_dead: [3],
}

mod a_rank_is_killed_in_the_middle_of_an_atomic {
    tests!([shm], [3], Script::WholeJob(super::a_rank_is_killed_in_the_middle_of_an_atomic));
}

const VICTIM: Rank = 0;
const WAYS: usize = 13;

/// How soon a death is known.
fn promised(lab: &Lab) -> Duration {
    Duration::from_secs(match lab.lane {
        Lane::Shm => 2,
        Lane::Rxe | Lane::Mixed => 30, // by FARSIDE_ACK_TIMEOUT, which the other lanes do not have
        _ => 10,
    })
}

fn now(world: &Comm) -> Duration {
    world.team().transport().now()
}

/// The victim dies with locks on rank 1. Each other rank begins with a different way to wait for it,
/// and then tries the rest.
fn every_wait_names_a_killed_rank(lab: &Lab) {
    let outcome = lab.run(|world| {
        let (victim, comms) = (world.group().include([VICTIM])?, [(); 6].map(|()| world.dup()));
        let windows = [(); 5].map(|()| world.window(vec![0u64]).unwrap());
        let (state, mut sums) = (world.expose(vec![0u64, 7], Access::Write), vec![0u32; 20_000]);
        let word = attach_one::<u64>(world, 1, &state)?;
        let mut plan = world.plan_allreduce::<u32>(sums.len(), Op::Sum)?;
        comms[0].allreduce(&mut [0u8], Op::Sum)?;
        if lab.rank == VICTIM {
            windows[..2].iter().try_for_each(|window| window.lock(1, Exclusive))?;
            std::mem::forget(word.lock(0, Exclusive)?);
        }
        world.barrier()?;
        lab.meet();
        if lab.rank == VICTIM {
            lab.die();
            return Ok(());
        }

        let began = now(world);
        let mut waits: [&mut dyn FnMut() -> Result<()>; WAYS] = [
            &mut || windows[0].lock(1, Exclusive),
            &mut || windows[1].lock_all().and_then(|()| windows[1].put(1, 0, &[1])),
            &mut || word.lock(0, Exclusive).map(drop),
            &mut || windows[2].fence(),
            &mut || windows[3].post(&victim).and_then(|()| windows[3].wait()),
            &mut || windows[4].start(&victim).and_then(|()| windows[4].put(VICTIM, 0, &[1])),
            &mut || comms[0].allreduce(&mut [0u8], Op::Sum),
            &mut || comms[1].allreduce(&mut sums, Op::Sum),
            &mut || plan.start().and_then(|()| plan.wait().map(drop)),
            &mut || comms[2].start_barrier()?.wait(),
            &mut || comms[3].split(Some(0), 0).map(drop),
            &mut || comms[4].window(vec![0u8]).map(drop),
            &mut || comms[5].recv(None, 0),
        ];
        waits.rotate_left((lab.seed as usize + lab.rank) % WAYS);
        let first = waits[0]().expect_err("the victim took no part");
        assert!(now(world) - began < promised(lab), "it took {:?}", now(world) - began);
        assert_fails::<()>(Err(first.clone()), PeerFailed(VICTIM), "rank 0");
        let later = waits[1..].iter_mut().map(|wait| wait());
        for outcome in later.chain([world.send(lab.rank, 0, &[0u8]), word.flush()]) {
            assert_fails(outcome, first.kind(), &first.to_string());
        }
        assert_eq!(state.revoke()?[1], 7, "the rank's own state is still there to save");
        Ok(())
    });
    if lab.rank != VICTIM {
        assert_fails(outcome, PeerFailed(VICTIM), "rank 0");
    }
}

/// Rank 2 never talks to the victim, and rank 1 stays out of the library until rank 2 has its error.
fn a_rank_that_computes_passes_on_the_death_of_a_locks_holder(lab: &Lab) {
    let outcome = lab.run(|world| {
        if lab.rank == 1 {
            let region = world.expose(vec![0u64], Access::Counter);
            [VICTIM, 2].into_iter().try_for_each(|rank| world.send(rank, 0, &[region.key()]))?;
            lab.meet();
            lab.meet();
            return Ok(());
        }
        let word = world.attach::<u64>(world.recv::<Key>(1, 0)?)?;
        if lab.rank == VICTIM {
            std::mem::forget(word.lock(0, Exclusive)?);
            lab.meet();
            lab.arrive();
            lab.die();
        } else {
            lab.meet();
            let began = now(world);
            assert_fails(word.lock(0, Exclusive), PeerFailed(VICTIM), "rank 0");
            assert!(now(world) - began < promised(lab), "it took {:?}", now(world) - began);
            lab.arrive();
        }
        Ok(())
    });
    assert!(outcome.is_err());
}

/// It is stopped for longer than a death takes to find, and is sent more than any queue holds.
fn a_stopped_rank_is_not_taken_for_dead(lab: &Lab) {
    let seconds = match lab.lane {
        _ if lab.is_simulated() => 30,
        Lane::Shm => 1,
        _ => 5,
    };
    let messages = if lab.is_simulated() { 80 } else { lab.times(6000) };
    let outcome = lab.run(|world| {
        let region = world.expose(vec![0u64], Access::Write);
        let counter = attach_one::<u64>(world, VICTIM, &region)?;
        let mut sum = [1u32];
        world.allreduce(&mut sum, Op::Sum)?;
        lab.meet();
        if lab.rank == VICTIM {
            lab.stop_for(Duration::from_secs(seconds));
            for (from, number) in lab.others().flat_map(|it| (0..messages).map(move |n| (it, n))) {
                assert_same(&world.recv_vec(from, 0)?.0, &pattern((from, number), 300), number);
            }
        } else {
            for number in 0..messages {
                world.send(VICTIM, 0, &pattern((lab.rank, number), 300))?;
                counter.accumulate(0, &[1], Op::Sum)?;
            }
            counter.flush()?;
        }
        world.allreduce(&mut sum, Op::Sum)?;
        assert_eq!((sum, counter.load(0)?), ([9], 2 * messages as u64));
        world.barrier()
    });
    outcome.unwrap();
}

/// The victim's operand cannot be read, so it faults while it holds the lock on the others' word.
fn a_rank_is_killed_in_the_middle_of_an_atomic(lab: &Lab) {
    extern "C" fn linger_and_die(_: libc::c_int) {
        std::thread::sleep(Duration::from_millis(300));
        let _ = raise(Signal::SIGKILL);
    }
    let outcome = lab.run::<()>(|world| {
        let region = world.expose(world.allocate::<u64>(64)?, Access::Write);
        let remote = attach_one::<u64>(world, 1, &region)?;
        world.barrier()?;
        lab.meet();
        if lab.rank == VICTIM {
            println!("{PASSED}");
            // SAFETY: the handler only sleeps and dies, so the fault never returns to the reader.
            let operand = unsafe {
                signal(Signal::SIGSEGV, SigHandler::Handler(linger_and_die)).unwrap();
                let page =
                    mmap_anonymous(std::ptr::null_mut(), 1, ProtFlags::empty(), MapFlags::PRIVATE);
                std::slice::from_raw_parts(page.unwrap().cast(), 64)
            };
            remote.accumulate(0, operand, Op::Sum)?;
            println!("{PASSED} twice, which fails the test");
        }
        let first =
            std::iter::repeat_with(|| remote.fetch_add(0, 1)).find_map(Result::err).unwrap();
        assert_fails(world.barrier(), first.kind(), &first.to_string());
        Err(first)
    });
    assert_fails(outcome, PeerFailed(VICTIM), "rank 0");
}
