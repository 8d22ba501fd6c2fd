//! The executor keeps to a schedule's bound on scratch, which the symbolic tests hold to the budget.

use crate::{arenas, take_turn};
use farside_collectives::algorithms::{ALGORITHMS, MEMORY_BUDGET, Overrides};
use farside_collectives::{Call, Collective, Reducer, Team, View};
use farside_datatype::{Element, Op};
use farside_transport::sim::Sim;
use farside_transport::{Job, Raw};

const RANKS: usize = 5;

/// Doubles in the vector: 160 MiB, whose pages are never touched.
const COUNT: usize = RANKS << 22;

/// What a rank's signal area, and rounding to pages, may add.
const SLACK: usize = 3 * (64 << 10);

/// The shared memory that all ranks' plans take together, and the sum of their bounds. `None` if
/// the algorithm does not serve the call.
fn planned(name: &str, algorithm: &str, in_place: bool) -> Option<[usize; 2]> {
    let sum = Reducer::Builtin(Element::F64, Op::Sum);
    let (count, of) = (COUNT, sum.operands());
    let collective = match name {
        "reduce" => Collective::Reduce { root: 1, count, of },
        "allreduce" => Collective::Allreduce { count, of },
        "reduce_scatter" => Collective::ReduceScatterBlock { count: count / RANKS, of },
        "scan" => Collective::Scan { count, of },
        "exscan" => Collective::Exscan { count, of },
        _ => return None,
    };
    let call = Call { collective, in_place, reducer: Some(sum) };
    let ranks = Sim::new(0).gentle().run(RANKS, |mut node| {
        node.coll = Overrides::parse(&format!("{name}:{algorithm}")).unwrap();
        let job = Job::start_simulated(node).unwrap();
        let team = Team::world(job.transport().clone());
        let measure = || {
            team.barrier().unwrap();
            (arenas::bytes(), team.barrier().unwrap()).0
        };
        let schedule = collective.schedule(team.shape(), in_place).unwrap();
        let mut buffers = [schedule.send_len, schedule.recv_len].map(Vec::<u8>::with_capacity);
        let views =
            buffers.each_mut().map(|it| View::from(Raw::new(it.as_mut_ptr(), it.capacity())));
        let before = measure();
        // SAFETY: the buffers are apart, and outlive the plan, which never runs.
        let plan = unsafe { team.plan_lent(&call, views) }.unwrap();
        let taken = measure() - before;
        plan.close().unwrap();
        job.finish().unwrap();
        assert!(schedule.memory_bound() <= MEMORY_BUDGET);
        (schedule.algorithm == algorithm).then_some([taken, schedule.memory_bound()])
    });
    Some([ranks[0]?[0], ranks.iter().flatten().map(|[_, bound]| bound).sum()])
}

#[test]
fn no_reduction_plans_more_scratch_than_its_bound() {
    let _turn = take_turn();
    let mut served = 0;
    for &(name, algorithms) in ALGORITHMS {
        for (algorithm, in_place) in algorithms.iter().flat_map(|it| [(it, false), (it, true)]) {
            if let Some([taken, bound]) = planned(name, algorithm, in_place) {
                assert!(taken <= bound + RANKS * SLACK, "{name} by {algorithm}: {taken} > {bound}");
                served += 1;
            }
        }
    }
    // All but those of two levels, and the one for short blocks.
    assert!(served >= 2 * 18, "only {served} were measured");
}
