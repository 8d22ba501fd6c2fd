//! The phases of a plan: who owns each buffer, and who moves the bytes when.

use crate::data::assert_fails;
use crate::exposed::{hear, tell};
use crate::lab::Lab;
use crate::trial::{Home, Task, Trial};
use farside::{Comm, ErrorKind, Result, Stats};
use farside_collectives::Plan;

cases! {
    device: [2, 3],
    a_call_in_the_wrong_phase_changes_nothing: [1, 2, 3],
    testing_alone_makes_progress: [2, 3, 5],
    a_started_plan_advances_while_its_rank_computes: [2, 3, 5],
    after_start_recv_the_sender_writes_in_place: [2],
    start_recv_fetches_from_a_sender_that_came_first: [2],
    a_late_receiver_does_not_wait_for_a_computing_sender: [2, 3],
    a_plan_may_be_dropped_or_forgotten_in_any_phase: [1, 2, 3],
    a_dropped_plan_fails_the_ranks_that_need_it: [2, 3, 5],
}

/// Too long for a slot, and short enough for the root of three ranks to send to both others.
const LONG: usize = 60_000;

/// Makes every call that is not `allowed`, and those allowed ones that only lend a buffer.
fn allows_only(plan: &mut Plan, allowed: &[&str]) {
    type Call = fn(&mut Plan) -> Result<()>;
    let calls: [(&str, Call); 7] = [
        ("send_buf", |plan| plan.send_buf().map(drop)),
        ("recv_buf", |plan| plan.recv_buf().map(drop)),
        ("buffers", |plan| plan.buffers().map(drop)),
        ("start_recv", Plan::start_recv),
        ("start", Plan::start),
        ("wait_recv", |plan| plan.wait_recv().map(drop)),
        ("wait", |plan| plan.wait().map(drop)),
    ];
    for (name, call) in calls {
        if !allowed.contains(&name) {
            assert_fails(call(plan), ErrorKind::Phase, &format!("{name} is not allowed"));
        } else if name.contains("buf") {
            call(plan).unwrap();
        }
    }
}

fn a_call_in_the_wrong_phase_changes_nothing(world: &Comm, lab: &Lab) -> Result<()> {
    for task in [8, 5000].into_iter().flat_map(Task::all).chain([Task::Barrier]) {
        let mut trial = Trial::new(world, lab, task, Home::Library)?;
        for _ in 0..2 {
            let plan = &mut trial.plan;
            allows_only(plan, &["send_buf", "recv_buf", "buffers", "start_recv", "start", "wait"]);
            plan.wait()?;
            assert!(!plan.test_recv()?);
            plan.start_recv()?;
            assert!(!plan.test_recv()?);
            allows_only(plan, &["send_buf", "start"]);
            trial.start()?;
            allows_only(&mut trial.plan, &["wait_recv", "wait"]);
            trial.plan.wait_recv()?;
            allows_only(&mut trial.plan, &["recv_buf", "wait_recv", "wait"]);
            assert!(trial.plan.test_recv()?);
            trial.plan.wait_recv()?;
            trial.finish()?;
        }
    }
    Ok(())
}

/// Nobody waits until everybody has received.
fn testing_alone_makes_progress(world: &Comm, lab: &Lab) -> Result<()> {
    for task in [8, LONG].into_iter().flat_map(Task::all) {
        let mut trial = Trial::new(world, lab, task, Home::Either)?;
        trial.start()?;
        while !trial.plan.test_recv()? {}
        trial.check()?;
        lab.meet();
        trial.finish()?;
    }
    Ok(())
}

/// One rank comes late and waits, when all the others have started and gone to compute.
fn a_started_plan_advances_while_its_rank_computes(world: &Comm, lab: &Lab) -> Result<()> {
    for task in [8, LONG].into_iter().flat_map(Task::all).chain([Task::Barrier]) {
        let mut trial = Trial::new(world, lab, task, Home::Either)?;
        if lab.agree(lab.size) == lab.rank {
            lab.meet();
            trial.start()?;
            trial.finish()?;
        } else {
            trial.start()?;
            lab.meet();
        }
        lab.meet();
        trial.finish()?;
    }
    Ok(())
}

/// Asserts that this rank has staged nothing, and that its NIC moved `moved` bytes for each peer
/// in a broadcast from rank 0.
#[track_caller]
fn assert_direct(world: &Comm, lab: &Lab, before: Stats, moved: usize) {
    let peers = lab.others().filter(|&rank| rank == 0 || lab.rank == 0);
    let moved = moved * peers.filter(|&rank| lab.are_apart(rank, lab.rank)).count();
    let now = world.stats();
    if lab.registers_everything() {
        assert_eq!(now.staged_bytes, before.staged_bytes);
        assert_eq!(now.rdma_bytes - before.rdma_bytes, moved as u64);
    }
}

fn after_start_recv_the_sender_writes_in_place(world: &Comm, lab: &Lab) -> Result<()> {
    let mut trial = Trial::new(world, lab, Task::Broadcast(0, LONG), Home::Library)?;
    for _ in 0..3 {
        world.barrier()?;
        let before = world.stats();
        if lab.rank == 0 {
            lab.others().try_for_each(|rank| hear(world, rank))?;
            trial.start()?;
            trial.finish()?;
            lab.meet();
            assert_direct(world, lab, before, LONG);
            lab.others().try_for_each(|rank| tell(world, rank))?;
        } else {
            trial.plan.start_recv()?;
            trial.fill()?;
            tell(world, 0)?;
            lab.meet();
            hear(world, 0)?;
            assert!(trial.has_landed() && !trial.plan.test_recv()?);
            trial.plan.start()?;
            trial.finish()?;
            assert_direct(world, lab, before, 0);
        }
    }
    Ok(())
}

fn start_recv_fetches_from_a_sender_that_came_first(world: &Comm, lab: &Lab) -> Result<()> {
    let mut trial = Trial::new(world, lab, Task::Broadcast(0, LONG), Home::Library)?;
    for _ in 0..3 {
        world.barrier()?;
        let before = world.stats();
        if lab.rank == 0 {
            trial.start()?;
            lab.meet();
            trial.finish()?;
            lab.meet();
        } else {
            lab.meet();
            trial.plan.start_recv()?;
            trial.fill()?;
            lab.meet();
            assert!(trial.has_landed());
            trial.plan.start()?;
            trial.finish()?;
        }
        assert_direct(world, lab, before, if lab.rank == 0 { 0 } else { LONG });
    }
    Ok(())
}

fn a_late_receiver_does_not_wait_for_a_computing_sender(world: &Comm, lab: &Lab) -> Result<()> {
    let mut trial = Trial::new(world, lab, Task::Broadcast(0, LONG), Home::Library)?;
    for _ in 0..3 {
        world.barrier()?;
        let before = world.stats();
        if lab.rank == 0 {
            trial.start()?;
            let compute = || (0..2).for_each(|_| lab.meet());
            // Under libfabric's manual progress, it is the agent that serves a read.
            if lab.is_simulated() || lab.is_ofi() {
                compute();
            } else {
                // Holding the worker keeps even the agent from helping.
                world.team().transport().with(|_| compute());
            }
            trial.finish()?;
        } else {
            lab.meet();
            trial.start()?;
            trial.finish()?;
            lab.meet();
        }
        assert_direct(world, lab, before, if lab.rank == 0 { 0 } else { LONG });
    }
    Ok(())
}

/// A rank that drops its plan early may fail its partners' run, but never corrupts it.
fn a_plan_may_be_dropped_or_forgotten_in_any_phase(world: &Comm, lab: &Lab) -> Result<()> {
    let calls: [fn(&mut Trial) -> Result<()>; 4] = [
        |trial| trial.plan.start_recv(),
        Trial::start,
        |trial| trial.plan.wait_recv().map(drop).and_then(|()| trial.check()),
        Trial::finish,
    ];
    let mut survivor = Trial::new(world, lab, Task::Allreduce(5000), Home::Library)?;
    for (phase, size) in (0..=calls.len()).flat_map(|phase| [(phase, 8), (phase, LONG)]) {
        for end in [drop::<Trial>, std::mem::forget] {
            let mut trial = Trial::new(world, lab, Task::all(size)[lab.agree(4)], Home::Either)?;
            if let Err(error) = calls[..phase].iter().try_for_each(|call| call(&mut trial)) {
                assert!(matches!(error.kind(), ErrorKind::PeerLeft(_)), "{error}");
            }
            end(trial);
        }
        survivor.run(lab)?;
    }
    Ok(())
}

/// A rank that is no partner of the deserter learns it from one that had to give up.
fn a_dropped_plan_fails_the_ranks_that_need_it(world: &Comm, lab: &Lab) -> Result<()> {
    let needy = [Task::Allreduce(8), Task::Allreduce(LONG), Task::Allgather(LONG), Task::Barrier];
    for task in needy {
        let deserter = lab.agree(lab.size);
        let mut trial = Trial::new(world, lab, task, Home::Either)?;
        trial.run(lab)?;
        if lab.rank == deserter {
            if lab.choose(2) == 0 {
                trial.plan.start_recv()?;
            }
            lab.dawdle();
            drop(trial);
            lab.meet();
            continue;
        }
        let error = trial.start().and_then(|()| trial.finish()).expect_err("a rank is missing");
        let ErrorKind::PeerLeft(named) = error.kind() else { panic!("{error}") };
        assert!(named == deserter || lab.size > 2 && named != lab.rank, "{error}");
        // Peers may still reach its buffers, so it lends them no more.
        let words = format!("rank {named} dropped");
        assert_fails(trial.plan.buffers(), error.kind(), &words);
        assert_fails(trial.plan.start(), error.kind(), &words);
        assert_fails(trial.plan.wait(), error.kind(), &words);
        lab.meet();
    }
    world.barrier()
}
