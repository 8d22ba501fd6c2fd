//! Breaks correct schedules, to show that each check can fail.

use crate::case::{Case, InPlace};
use crate::team::Part;
use farside_collectives::schedule::{Action, After, Buffer, Builder, SLOT_MAX, Step};

/// Long enough for four segments in each of four shares.
const LONG: usize = 16 * SLOT_MAX;

/// The fault that is found in `case` once `damage` has been done to its schedules.
#[track_caller]
fn fault(case: Case, damage: impl FnOnce(&mut [Part])) -> String {
    let mut parts: Vec<_> = case.parts().collect();
    damage(&mut parts);
    case.verify(parts).err().unwrap_or_else(|| panic!("the damage to {case:?} went unnoticed"))
}

#[track_caller]
fn assert_finds(words: &str, case: Case, damage: impl FnOnce(&mut [Part])) {
    let fault = fault(case, damage);
    assert!(fault.contains(words), "{fault}");
}

fn steps(parts: &mut [Part], rank: usize) -> &mut Vec<Step> {
    &mut parts[rank].schedule.steps
}

fn small_allreduce(size: usize) -> Case {
    Case::new("allreduce", size, 32).by("recursive_doubling")
}

fn in_place(case: Case) -> Case {
    Case { in_place: InPlace::All, ..case }
}

/// This also shows that the builder adds no needless wait to these schedules.
#[test]
fn every_dropped_dependency_is_caught() {
    let cases = [
        small_allreduce(5),
        Case::new("allreduce", 4, LONG).by("direct"),
        Case::new("allreduce", 5, LONG).by("rabenseifner"),
        Case::new("allgather", 5, 8).by("bruck"),
        Case::new("allgather", 4, LONG).by("ring"),
        Case::new("broadcast", 5, LONG).by("binomial"),
        Case::new("reduce", 5, LONG).by("binomial"),
        Case::new("exscan", 4, LONG).by("chain"),
        in_place(Case::new("alltoall", 3, LONG).by("direct")),
    ];
    let mut dropped = 0;
    for case in cases {
        for (rank, part) in case.parts().enumerate() {
            for (index, step) in part.schedule.steps.iter().enumerate() {
                for wait in 0..step.after.len() {
                    fault(case, |all| _ = steps(all, rank)[index].after.remove(wait));
                    dropped += 1;
                }
            }
        }
    }
    assert!(dropped > 50, "only {dropped} dependencies");
}

#[test]
fn a_send_that_does_not_wait_reads_too_early() {
    let case = Case::new("broadcast", 3, 8).by("chain");
    assert_finds("read too early", case, |all| steps(all, 1)[1].after.clear());
}

#[test]
fn a_wait_by_segment_for_other_bytes_is_caught() {
    let whole = |wait: &&mut After| !wait.by_segment;
    fault(Case::new("allreduce", 4, 100 * LONG).by("rabenseifner"), |all| {
        let mut waits = steps(all, 0).iter_mut().flat_map(|step| &mut step.after);
        waits.find(whole).unwrap().by_segment = true;
    });
}

#[test]
fn a_stream_that_nothing_trails_is_overrun() {
    fault(Case::new("reduce", 3, LONG).by("chain"), |all| steps(all, 1)[0].trailed_by.clear());
}

#[test]
fn waiting_for_all_of_a_stream_deadlocks() {
    let case = Case::new("reduce", 3, LONG).by("chain");
    assert_finds("deadlock", case, |all| steps(all, 1)[1].after[0].by_segment = false);
}

#[test]
fn an_early_receive_must_keep_off_the_input() {
    let case = in_place(Case::new("allreduce", 2, LONG).by("direct"));
    assert_finds("overwrite input", case, |all| steps(all, 0)[3].after.clear());
}

#[test]
fn a_barrier_that_signals_early_does_not_synchronize() {
    let case = Case::new("barrier", 4, 0).by("dissemination");
    assert_finds("before all have started", case, |all| steps(all, 1)[2].after.clear());
}

#[test]
fn a_sender_without_credits_overruns_its_slots() {
    assert_finds("slot is overwritten", Case::new("broadcast", 5, 8).by("chain"), |all| {
        all.iter_mut().for_each(|part| part.schedule.synchronizing = true);
    });
}

#[test]
fn receiving_only_after_a_long_send_deadlocks() {
    assert_finds("deadlock", Case::new("allgather", 3, SLOT_MAX + 1).by("ring"), |all| {
        (0..3).for_each(|rank| steps(all, rank)[1].after.push(After { step: 0, by_segment: true }));
    });
}

#[test]
fn edges_must_match() {
    assert_finds("no partner", small_allreduce(2), |all| _ = steps(all, 0).pop());
    assert_finds("differ in length", small_allreduce(2), |all| steps(all, 0)[0].len -= 8);
}

#[test]
fn a_missing_block_is_a_wrong_result() {
    let case = Case::new("allgather", 3, 8).by("ring");
    assert_finds("wrong result", case, |all| _ = steps(all, 2).pop());
}

#[test]
fn swapped_operands_are_out_of_order() {
    assert_finds("out of rank order", small_allreduce(2), |all| {
        let Action::Fold { theirs_first, .. } = &mut steps(all, 0)[1].action else { panic!() };
        *theirs_first = true;
    });
    assert_finds("out of rank order", Case::new("exscan", 3, 8).by("chain"), |all| {
        let Action::Combine { left, right, .. } = &mut steps(all, 1)[1].action else { panic!() };
        std::mem::swap(left, right);
    });
}

/// Every rank folds all inputs, outwards from its own.
#[test]
fn ranks_that_bracket_differently_are_caught() {
    assert_finds("trees differ", small_allreduce(3), |all| {
        for (rank, part) in all.iter_mut().enumerate() {
            let (input, result) = (Buffer::Send.at(0..32), Buffer::Recv.at(0..32));
            let mut b = Builder::new("outwards", SLOT_MAX, 32, 32);
            (0..rank).rev().chain(rank + 1..3).fold(input, |partial, peer| {
                b.send(peer, input);
                b.fold(peer, partial, result, peer < rank)
            });
            part.schedule = b.finish();
        }
    });
}
