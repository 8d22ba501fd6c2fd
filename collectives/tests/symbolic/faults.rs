//! Breaks right schedules, to show that each check can fail.

use crate::case::Case;
use crate::executor::Adversary;
use farside_collectives::algorithms::{
    NODE_SEGMENT, Shape, allgather, allreduce, barrier, broadcast,
};
use farside_collectives::schedule::{Action, After, Buffer, Builder, SLOT_MAX, Schedule};

/// The fault that is found in `case` once `damage` has been done to its schedules.
#[track_caller]
fn fault(case: &Case, damage: impl FnOnce(&mut [Schedule])) -> String {
    let mut case = case.clone();
    damage(&mut case.schedules);
    case.verify(&Adversary::ALL, 0).expect_err("the damage went unnoticed")
}

#[track_caller]
fn assert_finds(words: &str, case: &Case, damage: impl FnOnce(&mut [Schedule])) {
    let fault = fault(case, damage);
    assert!(fault.contains(words), "{fault}");
}

fn small_allreduce(size: usize) -> Case {
    Case::allreduce(allreduce::recursive_doubling, (size, true), 4, 8)
}

/// This also shows that the builder adds no needless wait to these schedules.
#[test]
fn every_dropped_dependency_is_caught() {
    let long = 3 * NODE_SEGMENT;
    let cases = [
        small_allreduce(6),
        Case::allreduce(allreduce::direct, (4, true), long, 4),
        Case::allreduce(allreduce::rabenseifner, (5, true), long, 4),
        Case::allgather(allgather::bruck, (7, true), 8),
        Case::allgather(allgather::ring, (4, true), long),
        Case::broadcast(broadcast::binomial, (8, true), 3, long),
    ];
    let mut dropped = 0;
    for case in &cases {
        for (rank, schedule) in case.schedules.iter().enumerate() {
            for (index, step) in schedule.steps.iter().enumerate() {
                for wait in 0..step.after.len() {
                    fault(case, |all| _ = all[rank].steps[index].after.remove(wait));
                    dropped += 1;
                }
            }
        }
    }
    assert!(dropped > 50, "only {dropped} dependencies");
}

#[test]
fn a_send_that_does_not_wait_reads_too_early() {
    let case = Case::broadcast(broadcast::chain, (3, true), 0, 8);
    assert_finds("read too early", &case, |all| all[1].steps[1].after.clear());
}

#[test]
fn a_wait_by_segment_for_other_bytes_is_caught() {
    let case = Case::allreduce(allreduce::rabenseifner, (4, true), NODE_SEGMENT, 8);
    let whole = |wait: &&mut After| !wait.by_segment;
    fault(&case, |all| {
        let mut waits = all[0].steps.iter_mut().flat_map(|step| &mut step.after);
        waits.find(whole).unwrap().by_segment = true;
    });
}

#[test]
fn a_barrier_that_signals_early_does_not_synchronize() {
    let case = Case::barrier(barrier, (4, true));
    assert_finds("before all have started", &case, |all| all[1].steps[2].after.clear());
}

#[test]
fn a_sender_without_credits_overruns_its_slots() {
    let case = Case::broadcast(broadcast::chain, (8, true), 0, 8);
    assert_finds("slot is overwritten", &case, |all| {
        all.iter_mut().for_each(|schedule| schedule.synchronizing = true);
    });
}

#[test]
fn receiving_only_after_a_long_send_deadlocks() {
    let case = Case::allgather(allgather::ring, (3, true), SLOT_MAX + 1);
    assert_finds("deadlock", &case, |all| {
        for schedule in all {
            schedule.steps[1].after.push(After { step: 0, by_segment: true });
        }
    });
}

#[test]
fn edges_must_match() {
    assert_finds("no partner", &small_allreduce(2), |all| _ = all[0].steps.pop());
    assert_finds("differ in length", &small_allreduce(2), |all| all[0].steps[0].len -= 8);
}

#[test]
fn a_missing_block_is_a_wrong_result() {
    let case = Case::allgather(allgather::ring, (3, true), 8);
    assert_finds("wrong result", &case, |all| _ = all[2].steps.pop());
}

#[test]
fn swapped_operands_are_out_of_order() {
    assert_finds("out of rank order", &small_allreduce(2), |all| {
        let Action::Fold { theirs_first, .. } = &mut all[0].steps[1].action else { panic!() };
        *theirs_first = true;
    });
}

#[test]
fn ranks_that_bracket_differently_are_caught() {
    /// Every rank folds all inputs, outwards from its own.
    fn outwards(Shape { rank, size, .. }: Shape, count: usize, element_size: usize) -> Schedule {
        let bytes = count * element_size;
        let (input, result) = (Buffer::Send.at(0..bytes), Buffer::Recv.at(0..bytes));
        let mut b = Builder::new("outwards", NODE_SEGMENT, bytes, bytes);
        for (turn, peer) in (0..rank).rev().chain(rank + 1..size).enumerate() {
            b.send(peer, input);
            b.fold(peer, if turn == 0 { input } else { result }, result, peer < rank);
        }
        b.finish()
    }
    assert_finds("trees differ", &Case::allreduce(outwards, (3, true), 1, 8), |_| ());
}
