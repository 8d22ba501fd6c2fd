//! How jobs end. Whatever a rank waits for, it learns which rank will never provide it.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::{Exposed, attach_one, fetch, hear, tell};
use crate::lab::Lab;
use farside::{Access, Comm, Error, ErrorKind, Op, Rank, Result};
use farside_collectives::Collective;
use farside_collectives::algorithms::Side;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

whole_jobs! {
    [rxe mixed]: [3],
    a_rank_returns_early: [2, 3, 9],
    a_rank_returns_an_error: [2, 3, 9],
    a_rank_is_killed: [2, 3, 9],
}

whole_jobs! {
    [mixed]: [3],
    a_rank_panics: [2, 3, 9],
    a_failure_reaches_ranks_that_are_not_its_partners: [3, 5, 8],
    ranks_that_disagree_on_their_partners_do_not_hang: [2, 3, 4, 5, 8],
    a_wait_for_any_rank_ends_when_all_have_finished: [2, 7],
    a_tested_transfer_notices_that_its_peer_has_finished: [2],
    a_dropped_receive_ends_before_its_rank_does: [2],
    a_skipped_blocking_call_is_named: [2],
    handles_that_outlive_the_job_give_errors: [1, 2, 3],
}

tests!([rxm], [3], Script::WholeJob(a_rank_is_killed));

/// The rank that ends first.
const VICTIM: Rank = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Return,
    Error,
    Panic,
    Kill,
}

struct Deliberate;

impl Ending {
    fn happen(self, lab: &Lab) -> Result<()> {
        match self {
            Self::Return => return Ok(()),
            Self::Error => {}
            Self::Panic => resume_unwind(Box::new(Deliberate)),
            Self::Kill => lab.die(),
        }
        Err(Error::new(ErrorKind::Argument, "deliberate"))
    }

    /// Runs a job in which `main` ends the victim in this way, and checks how it ends on each rank.
    fn check(self, lab: &Lab, main: impl FnOnce(&Comm) -> Result<()>) {
        match catch_unwind(AssertUnwindSafe(|| lab.run(main))) {
            Ok(outcome) if self == Self::Return => outcome.unwrap(),
            Ok(outcome) if lab.rank == VICTIM => {
                assert_fails(outcome, ErrorKind::Argument, "deliberate")
            }
            Ok(outcome) => assert_fails(outcome, ErrorKind::PeerFailed(VICTIM), "rank 0"),
            Err(payload) if payload.is::<Deliberate>() => {}
            Err(payload) => resume_unwind(payload),
        }
    }
}

fn a_rank_returns_early(lab: &Lab) {
    Ending::Return.check(lab, |world| wait_for_the_victim(world, lab, Ending::Return));
}

fn a_rank_returns_an_error(lab: &Lab) {
    Ending::Error.check(lab, |world| wait_for_the_victim(world, lab, Ending::Error));
}

fn a_rank_panics(lab: &Lab) {
    Ending::Panic.check(lab, |world| wait_for_the_victim(world, lab, Ending::Panic));
}

fn a_rank_is_killed(lab: &Lab) {
    Ending::Kill.check(lab, |world| wait_for_the_victim(world, lab, Ending::Kill));
}

/// The sides of an exchange in which the victim is every other rank's only neighbour.
fn star(lab: &Lab, len: usize) -> Vec<Side> {
    let side = |rank| Side {
        to: Some(rank),
        from: Some(rank),
        send_len: len,
        recv_len: len,
        send_tag: 0,
        recv_tag: 0,
    };
    lab.others().filter(|&rank| rank == VICTIM || lab.rank == VICTIM).map(side).collect()
}

/// Each of the other ranks waits in every way, and each begins with a different one.
fn wait_for_the_victim(world: &Comm, lab: &Lab, ending: Ending) -> Result<()> {
    world.team().transport().with(|worker| worker.set_threaded(false)); // as if without the harness
    let plan = |len| {
        world.team().plan(Collective::Exchange(&star(lab, len)).into(), &Default::default(), 1)
    };
    let (mut short, mut long, mut tested) = (plan(8)?, plan(50_000)?, plan(8)?);
    let region = world.expose(vec![7u64; 2], Access::Write);
    let remote = attach_one(world, VICTIM, &region)?;
    let mapped = world.expose(world.allocate::<u64>(1)?, Access::Write);
    mapped.write(0, &[7])?;
    let constant = attach_one(world, VICTIM, &mapped)?;
    world.barrier()?;
    lab.meet();
    if lab.rank == VICTIM {
        lab.compute(Duration::from_micros(1 << lab.choose(14)));
        return ending.happen(lab);
    }
    let mut waits: [&mut dyn FnMut() -> Result<()>; 8] = [
        &mut || world.recv(VICTIM, 0),
        &mut || short.start().and_then(|()| short.wait().map(drop)),
        &mut || long.start().and_then(|()| long.wait().map(drop)),
        &mut || plan(8).map(drop),
        &mut || {
            tested.start()?;
            while !tested.test_recv()? {}
            Ok(())
        },
        &mut || loop {
            remote.fetch_add(0, 1)?;
        },
        &mut || loop {
            assert_eq!(fetch(&constant, 0, 1)?, [7]);
        },
        // A signal could come from any rank that is still running.
        &mut || match ending {
            Ending::Return if lab.size > 2 => hear(world, VICTIM),
            _ => region.wait_until(1, 8).map(drop),
        },
    ];
    let first = (lab.seed as usize + lab.rank) % waits.len();
    waits.rotate_left(first);
    for wait in waits {
        let error = wait().expect_err("the victim did nothing");
        match error.kind() {
            ErrorKind::PeerFailed(VICTIM) if ending != Ending::Return => {}
            // A rank drops its plans and regions before it fails.
            ErrorKind::PeerLeft(VICTIM) | ErrorKind::Key if ending != Ending::Kill => {}
            kind => panic!("{kind:?}: {error}"),
        }
        assert!(error.to_string().contains("rank 0"), "{error}");
    }
    assert_eq!(region.revoke()?, [7; 2]);
    Ok(())
}

/// Every rank passes on the first error that it gets, as most programs do.
fn a_failure_reaches_ranks_that_are_not_its_partners(lab: &Lab) {
    let ending = [Ending::Error, Ending::Kill][lab.agree(2)];
    let outcome = lab.run::<()>(|world| {
        let mut sum = world.plan_allreduce::<u8>([8, 50_000][lab.agree(2)], Op::Sum)?;
        for run in 0.. {
            if run == 3 && lab.rank == VICTIM {
                ending.happen(lab)?;
            }
            sum.send_buf()?.fill(run);
            sum.start()?;
            let result = sum.wait()?;
            assert_same(result, &vec![run * lab.size as u8; result.len()], run);
            assert!(run < 3, "the victim took no part");
        }
        unreachable!()
    });
    let error = outcome.unwrap_err();
    let blames_a_peer = matches!(error.kind(), ErrorKind::PeerFailed(_) | ErrorKind::PeerLeft(_));
    assert_eq!(blames_a_peer, lab.rank != VICTIM, "{error}");
}

/// Each rank takes itself for the root, and so waits for ranks that do not wait for it.
fn ranks_that_disagree_on_their_partners_do_not_hang(lab: &Lab) {
    let outcome = lab.run(|world| {
        world.barrier()?;
        for len in [8, 3 << 20] {
            assert_fails(
                world.plan_broadcast::<u8>(len, lab.rank),
                ErrorKind::Mismatch,
                "from rank",
            );
        }
        world.plan_barrier().map(drop)
    });
    outcome.unwrap();
}

/// Of seven ranks, some have no cause to connect to the one that waits.
fn a_wait_for_any_rank_ends_when_all_have_finished(lab: &Lab) {
    let outcome = lab.run(|world| {
        if lab.rank == 0 {
            // The test harness's own thread might yet send, for all that the library can tell.
            world.team().transport().with(|worker| worker.set_threaded(false));
            let error = world.recv::<u8>(None, 0).unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::PeerLeft(1..)), "{error}");

            // Its own messages still count, even those that one poll does not reach.
            (0..300).try_for_each(|tag| world.send(0, tag, &[tag]))?;
            assert_eq!(world.recv::<u32>(None, 299)?, 299);
        }
        Ok(())
    });
    outcome.unwrap();
}

fn a_tested_transfer_notices_that_its_peer_has_finished(lab: &Lab) {
    let outcome = lab.run(|world| {
        if lab.rank != VICTIM {
            let send = world.plan_send_sync(VICTIM, 0, vec![0u8])?;
            for mut transfer in [world.plan_recv(VICTIM, 0, vec![0u8])?, send] {
                transfer.start()?;
                while !transfer.test()? {}
                assert_fails(transfer.wait(), ErrorKind::PeerLeft(VICTIM), "rank 0 finished");
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

fn a_skipped_blocking_call_is_named(lab: &Lab) {
    let outcome = lab.run(|world| {
        (0..9).try_for_each(|_| world.allreduce(&mut [1], Op::Sum))?;
        if lab.rank != VICTIM {
            let words = "rank 0 finished without joining a collective (allreduce)";
            let sum = world.allreduce(&mut [1], Op::Sum);
            // The first rank to find that out fails the job, and a third may hear of that sooner.
            let is_told =
                |it: &Error| lab.size == 3 && it.kind() == ErrorKind::PeerFailed(3 - lab.rank);
            if !sum.as_ref().is_err_and(is_told) {
                assert_fails(sum, ErrorKind::PeerLeft(VICTIM), words);
            }
        }
        Ok(())
    });
    assert!(outcome.is_err(), "the job fails");
}

fn a_dropped_receive_ends_before_its_rank_does(lab: &Lab) {
    let outcome = lab.run(|world| {
        let mut message = pattern(0, 200_000);
        if lab.rank != VICTIM {
            return if lab.rank == 1 { world.send(VICTIM, 0, &message) } else { Ok(()) };
        }
        world.probe(1, 0)?;
        message.fill(0);
        world.plan_recv(1, 0, message)?.start()
    });
    outcome.unwrap();
}

fn handles_that_outlive_the_job_give_errors(lab: &Lab) {
    let handles = lab.run(|world| {
        let mut buffer = world.allocate(5000)?;
        buffer.copy_from_slice(&pattern(0, 5000));
        let mapped = world.expose(buffer, Access::Read);
        let words = world.expose(vec![0u64], Access::Write);
        let remotes = (attach_one(world, 0, &mapped)?, attach_one(world, 0, &words)?);
        remotes.1.fetch_add(0, 1)?;
        let idle = world.plan_allreduce::<u8>(50_000, Op::Sum)?;
        let mut receiving = world.plan_allgather::<u8>(50_000)?;
        receiving.start_recv()?;
        let line = world.cartesian([0], [farside::Boundary::Open])?;
        world.barrier()?;
        Ok((mapped, words, remotes, idle, receiving, line))
    });
    let (mapped, words, remotes, mut idle, mut receiving, line) = handles.unwrap();

    #[track_caller]
    fn ended<T>(outcome: Result<T>) {
        assert_fails(outcome, ErrorKind::Ended, "the job has ended");
    }
    ended(remotes.0.get(0, &mut [0]));
    ended(remotes.1.put(0, &[9]));
    ended(remotes.1.fetch_add(0, 1));
    ended(remotes.1.flush());
    ended(idle.start());
    ended(receiving.start());
    ended(receiving.wait());
    ended(tell(&line, 0));
    ended(hear(&line, 0));
    ended(line.barrier());
    ended(line.flush_all());
    ended(line.attach::<u64>(line.expose(vec![0u64], Access::Write).key()));
    assert!(words.wait_until(0, 99).is_err());

    assert_same(&mapped.contents(), &pattern(0, 5000), "library memory");
    assert_same(&mapped.revoke().unwrap(), &pattern(0, 5000), "library memory");
    assert_eq!(words.revoke().unwrap(), [if lab.rank == 0 { lab.size as u64 } else { 0 }]);
}
