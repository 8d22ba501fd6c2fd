//! Pure functions from a [`Collective`] and a rank's [`Shape`] to its [`Schedule`].
//!
//! Each collective's module has a table of algorithms. An algorithm is an estimate, from which the
//! cost model chooses, and a function that adds one rank's steps to a [`Builder`]. A reduction for
//! which none keeps to the budget is *frugal*.
//!
//! Invariant: the algorithm, the segment and the order of reduction follow from values that all
//! ranks share. An estimate is given nothing else.
//!
//! Algorithms cannot deadlock on streams, for this reason: where there is a stream, every wait is
//! by segment, and the steps of all ranks have one order in which each waits only for earlier ones.
//! So segment k of all steps can finish once the segments before it have.

mod across;
mod allgather;
mod allreduce;
mod alltoall;
mod barrier;
mod blocks;
mod broadcast;
mod call;
mod cube;
mod exchange;
mod frugal;
mod gather;
mod model;
mod reduce;
mod reduce_scatter;
mod relay;
mod scan;
mod shape;
mod shares;
mod tree;

pub use across::{Across, Crossing, Root};
pub use exchange::Side;
pub use farside_transport::settings::{ALGORITHMS, Overrides};
pub use model::{ELEMENT_MAX, MEMORY_BUDGET, NETWORK_SEGMENT, NODE_SEGMENT};
pub use relay::{BUNDLE_MAX, Relayed};
pub use shape::Shape;

use crate::Collective;
use crate::schedule::{Builder, Schedule};
use call::Call;
use model::{Choice, Estimate, Terms};
use std::time::Duration;

/// One way to do a collective.
pub(crate) struct Algorithm {
    name: &'static str,
    /// What it would take, if it can serve the call.
    estimate: fn(&Terms) -> Option<Estimate>,
    build: fn(&mut Builder, &Call),
}

/// A collective's name in `FARSIDE_COLL`, and the algorithms to choose from.
pub(crate) fn family(collective: Collective<'_>) -> (&'static str, &'static [Algorithm]) {
    match collective {
        Collective::Barrier => ("barrier", barrier::BARRIER),
        Collective::Broadcast { .. } => ("broadcast", broadcast::BROADCAST),
        Collective::Gather { .. } => ("gather", gather::GATHER),
        Collective::Gatherv { .. } => ("gatherv", &gather::GATHER[..1]),
        Collective::Scatter { .. } => ("scatter", gather::SCATTER),
        Collective::Scatterv { .. } => ("scatterv", &gather::SCATTER[..1]),
        Collective::Allgather { .. } => ("allgather", allgather::ALLGATHER),
        Collective::Allgatherv { .. } => ("allgatherv", allgather::ALLGATHER),
        Collective::Alltoall { .. } => ("alltoall", alltoall::ALLTOALL),
        Collective::Alltoallv { .. } => ("alltoallv", alltoall::UNRELAYED),
        Collective::Relayed(_) => ("alltoallv", alltoall::RELAYED),
        Collective::Reduce { .. } => ("reduce", reduce::REDUCE),
        Collective::Allreduce { .. } => ("allreduce", allreduce::ALLREDUCE),
        Collective::ReduceScatterBlock { .. } | Collective::ReduceScatter { .. } => {
            ("reduce_scatter", reduce_scatter::REDUCE_SCATTER)
        }
        Collective::Scan { .. } => ("scan", scan::SCAN),
        Collective::Exscan { .. } => ("exscan", scan::EXSCAN),
        Collective::Exchange(_) => ("exchange", &[]),
        Collective::Across(_) => ("intercommunicator", &[]),
    }
}

/// The schedule of a collective whose arguments have been checked.
pub(crate) fn schedule(collective: Collective<'_>, shape: Shape, in_place: bool) -> Schedule {
    let (call, choice) = match collective {
        Collective::Exchange(sides) => return exchange::exchange(shape, sides),
        Collective::Across(across) => return across.schedule(shape),
        _ => choose(collective, shape, in_place).expect("the others have tables"),
    };
    let [send_len, recv_len] = collective.buffer_lens(shape, in_place);
    let b = Builder::new(choice.algorithm.name, choice.segment, send_len, recv_len);
    let mut b = b.synchronizing(call.synchronizing).frugal(choice.algorithm.name == frugal::NAME);
    (choice.algorithm.build)(&mut b, &call);
    b.finish()
}

/// What the cost model expects a collective to take, by the algorithm that it gets. Exchanges and
/// collectives between two groups have no model, nor has a call with wrong arguments.
pub fn modelled_time(collective: Collective<'_>, shape: Shape) -> Option<Duration> {
    collective.check(shape).ok()?;
    let (_, choice) = choose(collective, shape, false)?;
    Some(Duration::from_nanos((choice.time / 1000).try_into().ok()?))
}

fn choose(collective: Collective<'_>, shape: Shape, in_place: bool) -> Option<(Call, Choice)> {
    let (name, algorithms) = Some(family(collective)).filter(|(_, all)| !all.is_empty())?;
    let call = Call::new(collective, shape, in_place, collective.buffer_lens(shape, in_place));
    let wanted = shape.overrides.algorithm(name, call.size_for_rules());
    let choice = model::choose(algorithms, &call.terms, wanted)
        .filter(|_| wanted != Some(frugal::NAME))
        .unwrap_or_else(|| frugal::choice(collective, &call.terms));
    // Where each round waits for the scheduler, fewer rounds give the same bits sooner.
    let funnels = shape.shares_cores && shape.size > 2 && wanted.is_none();
    if funnels && (name, choice.algorithm.name) == ("allreduce", "recursive_doubling") {
        return model::choose(algorithms, &call.terms, Some("funnel")).map(|it| (call, it));
    }
    Some((call, choice))
}

/// The algorithm of a team's alltoallvs, if they may be relayed. Their lengths have no say.
fn alltoallv_algorithm(shape: Shape) -> &'static str {
    let any = Collective::Alltoallv { send_lens: &[], recv_lens: &[] };
    let call = Call::new(any, shape, false, [0, 0]);
    let wanted = shape.overrides.algorithm("alltoallv", call.size_for_rules());
    let choice = model::choose(alltoall::ALLTOALLV, &call.terms, wanted);
    choice.expect("any alltoallv can go directly").algorithm.name
}

/// ⌈log₂ `n`⌉.
fn log(n: usize) -> usize {
    n.next_power_of_two().ilog2() as usize
}

/// The powers of two below `limit`: the distances to a rank's partners, round by round.
fn doublings(limit: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..log(limit)).map(|round| 1 << round)
}
