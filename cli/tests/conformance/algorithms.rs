//! Every algorithm, forced by `FARSIDE_COLL`, through the real engine and against the reference.

use crate::every::{FORMS, Form, check_model};
use crate::lab::{Lab, Lane};
use crate::reference::{Kind, Model, Operation};
use crate::runner::{Case, Script, Test};
use farside::{Comm, Result};
use farside_collectives::algorithms::{self, ALGORITHMS, Shape};
use farside_collectives::{Collective, Operands};

/// Elements in a block that fits a slot, and in one whose sixth does not.
const LENS: [usize; 2] = [7, 4100];

const OF_TWO_LEVELS: [&str; 2] = ["two_level", "rails"];

/// Values of `FARSIDE_COLL`. The k-th names the k-th algorithm of each collective that has one.
fn every_algorithm() -> Vec<String> {
    let rules = |k: usize| {
        let rule = |(name, all): &(&str, &[&str])| Some(format!("{name}:{}", all.get(k)?));
        Vec::from_iter(ALGORITHMS.iter().filter_map(rule)).join(",")
    };
    (0..).map(rules).take_while(|rules| !rules.is_empty()).collect()
}

/// The same for just the algorithms that need several nodes.
fn of_two_levels() -> Vec<String> {
    let rules = |algorithm: &str| {
        let able = ALGORITHMS.iter().filter(|(_, all)| all.contains(&algorithm));
        Vec::from_iter(able.map(|(name, _)| format!("{name}:{algorithm}"))).join(",")
    };
    OF_TWO_LEVELS.map(rules).into()
}

macro_rules! forcing {
    ($($(#[$ignore:meta])? $name:ident: $lane:ident, $ranks:expr, $values:expr;)+) => {$(
        #[test]
        $(#[$ignore])?
        fn $name() {
            let path = concat!(module_path!(), "::", stringify!($name));
            let script = Script::Cases(&[cases!(@one forced_algorithms, $ranks)]);
            Test { path, lane: Lane::$lane, ranks: &$ranks, script }.run_forcing(&$values);
        }
    )+};
}

// Only an even number of ranks in pairs has all the algorithms of two levels.
forcing! {
    shm: Shm, [5], every_algorithm();
    ofi_mixed: OfiMixed, [6], of_two_levels();
    ofi_mixed_with_a_rank_over: OfiMixed, [5], ["alltoall:two_level,alltoallv:two_level".into()];
    ofi_mixed_full_only: OfiMixed, [6], every_algorithm();
    sim: Sim, [3, 4], every_algorithm();
    #[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
    mixed: Mixed, [4], ["allreduce:rails".into()];
    #[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
    mixed_full_only: Mixed, [4], every_algorithm();
    #[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
    rxm_full_only: Rxm, [3], every_algorithm();
}

/// Its name in `FARSIDE_COLL`, and the algorithm that it gets if all blocks have `len` elements.
fn choice(model: Model, shape: Shape) -> Option<(&'static str, &'static str)> {
    use Collective::*;
    let Model { len: count, root, .. } = model;
    let (bytes, of) =
        (8 * count, Operands { size: 8, commutes: model.operation != Operation::Ordered });
    let (lens, counts) = (&vec![bytes; model.size][..], &vec![count; model.size][..]);
    let (name, collective) = match model.kind {
        Kind::Broadcast => ("broadcast", Broadcast { root, bytes }),
        Kind::Gather => ("gather", Gather { root, bytes }),
        Kind::Gatherv => ("gatherv", Gatherv { root, own: bytes, lens }),
        Kind::Scatter => ("scatter", Scatter { root, bytes }),
        Kind::Scatterv => ("scatterv", Scatterv { root, own: bytes, lens }),
        Kind::Allgather => ("allgather", Allgather { bytes }),
        Kind::Allgatherv => ("allgatherv", Allgatherv { lens }),
        Kind::Alltoall => ("alltoall", Alltoall { bytes }),
        Kind::Alltoallv if algorithms::Relayed::suits(shape) => {
            return Some(("alltoallv", "two_level"));
        }
        Kind::Alltoallv => ("alltoallv", Alltoallv { send_lens: lens, recv_lens: lens }),
        Kind::Reduce => ("reduce", Reduce { root, count, of }),
        Kind::Allreduce => ("allreduce", Allreduce { count, of }),
        Kind::ReduceScatterBlock => ("reduce_scatter", ReduceScatterBlock { count, of }),
        Kind::ReduceScatter => ("reduce_scatter", ReduceScatter { counts, of }),
        Kind::Scan => ("scan", Scan { count, of }),
        Kind::Exscan => ("exscan", Exscan { count, of }),
        Kind::NeighbourAlltoall | Kind::NeighbourAllgather => return None,
    };
    Some((name, collective.schedule(shape, false).unwrap().algorithm))
}

/// Each collective that a rule names, in each form, wherever its algorithm serves it.
fn forced_algorithms(world: &Comm, lab: &Lab) -> Result<()> {
    let shape = world.team().shape();
    let has_levels = matches!(lab.lane, Lane::Mixed | Lane::OfiMixed);
    let is_slow = lab.is_simulated() || lab.lane == Lane::Mixed;
    let wanted = |name| {
        let can_serve = |it: &&str| has_levels || !OF_TWO_LEVELS.contains(it);
        shape.overrides.algorithm(name, 0).filter(can_serve)
    };
    assert_ne!(shape.overrides.to_string(), "auto");
    world.barrier()?;
    if let Some(algorithm) = wanted("barrier") {
        assert_eq!(Collective::Barrier.schedule(shape, false)?.algorithm, algorithm);
        barriers(world, lab)?;
    }
    for kind in Kind::ALL {
        let operations = [Operation::Builtin, Operation::Ordered];
        let operations = &operations[..1 + usize::from(kind.reduces())];
        let models = LENS.into_iter().flat_map(|len| operations.iter().map(move |&it| (len, it)));
        let models = Vec::from_iter(models.map(|(len, operation)| {
            let (root, salt) = (lab.agree(lab.size), lab.agree(1 << 30));
            Model { kind, size: lab.size, len, root, operation, has_zeros: true, salt }
        }));
        let Some(algorithm) = choice(models[0], shape).and_then(|(name, _)| wanted(name)) else {
            continue;
        };
        let is_served = |model: &Model| choice(*model, shape).unwrap().1 == algorithm;
        assert!(is_served(&models[0]), "a short {kind:?} does not get {algorithm}");
        for model in models.into_iter().filter(is_served) {
            // A slow lane takes long blocks in one form, by its seed.
            let only = (is_slow && model.len > LENS[0]).then(|| FORMS[lab.agree(3)]);
            let mut forms = FORMS.into_iter().filter(|&form| only.is_none_or(|it| it == form));
            forms.try_for_each(|form| check_model(world, lab, model, form))?;
        }
    }
    Ok(())
}

/// In each form, no rank leaves before the last has arrived.
fn barriers(world: &Comm, lab: &Lab) -> Result<()> {
    let mut plan = world.plan_barrier()?;
    for form in FORMS {
        lab.dawdle();
        lab.arrive();
        match form {
            Form::Blocking => world.barrier()?,
            Form::Nonblocking => world.start_barrier()?.wait()?,
            Form::Persistent => plan.start().and_then(|()| plan.wait().map(drop))?,
        }
        assert!(lab.all_have_arrived(), "{form:?}");
        world.barrier()?;
    }
    Ok(())
}

#[test]
fn ranks_that_disagree_on_the_rules_are_told() {
    let script = "[ $PMI_RANK = 0 ] || export FARSIDE_COLL=allreduce:ring";
    let said = crate::libfabric::refusal(&[("FARSIDE_TRANSPORT", "shm")], script);
    assert!(said.contains("must have the same FARSIDE_COLL"), "{said}");
}
