//! Whom a collective waits for, shown by holding one rank back.

use crate::every::{FORMS, Form};
use crate::lab::Lab;
use crate::reference::Kind::{self, *};
use crate::reference::{Model, Operation};
use farside::Boundary::Periodic;
use farside::{Comm, Result};
use std::time::Duration;

cases! {
    device: [4],
    these_wait_until_every_rank_has_started: [2, 4, 5],
    a_neighbourhood_waits_for_neighbours_only: [4, 5],
    none_waits_for_a_rank_that_has_started_and_computes: [2, 4],
}

fn model(lab: &Lab, kind: Kind) -> Model {
    let operation = [Operation::Builtin, Operation::Ordered][lab.agree(2)];
    let (len, root) = ([1, 2000][lab.agree(2)], lab.agree(lab.size));
    Model { kind, size: lab.size, len, root, operation, has_zeros: false, salt: 0 }
}

/// Runs a collective once, and calls `at` with "planned" before it starts, and "started" after.
fn run(comm: &Comm, model: Model, form: Form, mut at: impl FnMut(&str)) -> Result<()> {
    let (collective, input) = (model.describe(comm), model.input(comm.rank(), 0));
    let expected = model.output(comm.rank(), 0).unwrap_or_else(|| vec![0; model.len]);
    let mut result = vec![0; expected.len()];
    match form {
        Form::Blocking => {
            at("planned");
            comm.run(&collective, &input, &mut result)?;
        }
        Form::Nonblocking => {
            at("planned");
            let pending = comm.start(&collective, input, result)?;
            at("started");
            result = pending.wait()?.1;
        }
        Form::Persistent => {
            let mut plan = comm.plan_on(&collective, input, result)?;
            at("planned");
            plan.start()?;
            at("started");
            result = plan.wait()?.into();
        }
    }
    assert!(result == expected, "{model:?} {form:?}");
    Ok(())
}

/// The pairs of `kinds` and `forms` to test: all where time allows, and otherwise a random sample of
/// at least one.
fn some(lab: &Lab, kinds: &[Kind], forms: &[Form]) -> Vec<(Kind, Form)> {
    let all = kinds.iter().flat_map(|&kind| forms.iter().map(move |&form| (kind, form)));
    let sure = lab.agree(kinds.len() * forms.len());
    let is_chosen = |index| lab.is_quick() || index == sure || lab.agree(6) == 0;
    all.enumerate().filter(|it| is_chosen(it.0)).map(|it| it.1).collect()
}

fn these_wait_until_every_rank_has_started(world: &Comm, lab: &Lab) -> Result<()> {
    let kinds =
        [Allgather, Allgatherv, Alltoall, Alltoallv, Allreduce, ReduceScatterBlock, ReduceScatter];
    for (kind, form) in some(lab, &kinds, &FORMS) {
        let (model, late) = (model(lab, kind), lab.agree(lab.size));
        run(world, model, Form::Blocking, |_| ())?; // or else planning would do the waiting
        run(world, model, form, |moment| {
            if moment == "planned" {
                lab.compute(Duration::from_millis(3 * u64::from(lab.rank == late)));
                lab.arrive();
            }
        })?;
        assert!(lab.all_have_arrived(), "{kind:?} {form:?} finished before rank {late} started");
    }
    Ok(())
}

/// Rank 2 stays out of the library until rank 0, two edges away, has finished.
fn a_neighbourhood_waits_for_neighbours_only(world: &Comm, lab: &Lab) -> Result<()> {
    let ring = world.cartesian([0], [Periodic])?;
    let meet_if = |rank| _ = (lab.rank == rank).then(|| lab.meet());
    let pass = || _ = (lab.rank != 0 && lab.rank != 2).then(|| lab.arrive());
    for kind in [NeighbourAlltoall, NeighbourAllgather] {
        let model = model(lab, kind);
        for form in FORMS {
            pass();
            run(&ring, model, form, |moment| _ = (moment == "planned").then(|| meet_if(2)))?;
            meet_if(0);
            world.barrier()?;
        }
        pass();
        meet_if(2);
        let _plan = ring.plan(&model.describe(&ring))?;
        meet_if(0);
        world.barrier()?;
    }
    Ok(())
}

/// The busy rank may be the first to start or the last, and may have to forward or reduce.
fn none_waits_for_a_rank_that_has_started_and_computes(world: &Comm, lab: &Lab) -> Result<()> {
    let ring = world.cartesian([0], [Periodic])?;
    for (kind, form) in some(lab, &Kind::ALL, &FORMS[1..]) {
        let (model, is_busy) = (model(lab, kind), lab.agree(lab.size) == lab.rank);
        run(&ring, model, form, |moment| match moment {
            "started" if is_busy => lab.meet(),
            _ => lab.dawdle(),
        })?;
        if !is_busy {
            lab.meet();
        }
    }
    Ok(())
}
