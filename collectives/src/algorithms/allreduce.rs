//! Allreduce: every rank gets the elementwise reduction of all ranks' vectors.
//!
//! Invariant: each element has one expression tree on all ranks, and therefore the same bits. Except
//! in the ring, a partial result covers consecutive ranks, and a fold joins two adjacent ones with
//! the lower on the left. Partial results live in the receive buffer.

use super::cube::Cube;
use super::model::{COPY, Estimate, Link, Time};
use super::shape::Row;
use super::shares::Shares;
use super::tree::{Form, Tree, TreeCost};
use super::{Algorithm, Call, Terms, allgather, broadcast, doublings, log, reduce, reduce_scatter};
use crate::schedule::{Builder, Bytes, SLOT_MAX};

pub(super) const ALLREDUCE: &[Algorithm] = &[
    Algorithm {
        name: "recursive_doubling",
        estimate: |t| {
            // On a node, `direct` makes its two rounds in one pass, with half the work or less.
            let is_outdone = t.nodes() == 1 && t.bytes > SLOT_MAX;
            let time = doubling_time(t.ranks, t.bytes, |bit| t.at_bit(bit));
            Some(Estimate::new(
                if is_outdone { Time::MAX } else { time },
                t.bytes,
                3 * log(t.ranks),
            ))
        },
        build: |b, call| recursive_doubling(b, call.shape.all(), call.input, call.output),
    },
    Algorithm {
        name: "direct",
        estimate: |t| {
            Some(
                by_shares(t, t.crowded(), |link, share| link.round(t.ranks - 1, share))?
                    .reaching_all(t),
            )
        },
        build: |b, call| split(b, call, call.shape.all(), Builder::copy),
    },
    Algorithm {
        name: "rabenseifner",
        estimate: |t| {
            let time = rabenseifner_time(t.ranks, t.bytes, |bit| t.at_bit(bit));
            Some(Estimate::new(time, t.bytes, 4 * log(t.ranks)))
        },
        build: |b, call| rabenseifner(b, call, call.shape.all(), call.input, call.output),
    },
    Algorithm {
        name: "ring",
        estimate: |t| {
            by_shares(t, t.far(), |link, share| link.rounds(t.ranks - 1, 1, share))
                .filter(|_| t.commutes())
        },
        build: ring,
    },
    Algorithm {
        name: "binomial",
        estimate: |t| by_tree(t, Form::Binomial),
        build: |b, call| {
            up_and_down(b, call, Tree::new(Form::Binomial, call.shape, 0), Builder::copy)
        },
    },
    Algorithm {
        name: "binary_tree",
        estimate: |t| by_tree(t, Form::Binary),
        build: |b, call| {
            up_and_down(b, call, Tree::new(Form::Binary, call.shape, 0), Builder::copy)
        },
    },
    Algorithm {
        name: "chain",
        estimate: |t| by_tree(t, Form::Chain),
        build: |b, call| up_and_down(b, call, Tree::new(Form::Chain, call.shape, 0), Builder::copy),
    },
    Algorithm {
        name: "two_level",
        estimate: |t| {
            let [_, form] = t.has_levels().then(|| Form::for_levels(t))?;
            let within = TreeCost::on_node(form, t);
            let time = within.folding + across_time(t, t.far(), t.bytes) + within.plain;
            Some(Estimate::new(time, t.bytes, 2 * within.edges + 4 * log(t.nodes())))
        },
        build: |b, call| {
            let tree = Tree::on_node(Form::for_levels(&call.terms)[1], call.shape);
            up_and_down(b, call, tree, |b, partial, total| across(b, call, partial, total));
        },
    },
    Algorithm {
        name: "rails",
        estimate: |t| {
            let is_even = t.has_levels() && t.ranks.is_multiple_of(t.node_size);
            let (others, share) =
                (t.node_size - 1, is_even.then(|| Shares::new(t, t.node_size))?.longest());
            let within = t.near().folding().round(others, share) + t.near().round(others, share);
            let time = within + across_time(t, t.crowded(), share);
            Some(Estimate::new(time, share, 4 * (others + log(t.nodes()))))
        },
        build: |b, call| {
            split(b, call, call.shape.node(), |b, partial, total| across(b, call, partial, total))
        },
    },
    Algorithm {
        name: "funnel",
        estimate: |t| {
            let others = t.ranks - 1;
            let time = t.crowded().folding().rounds(2, others, t.bytes) + others as Time * COPY;
            let whole = t.of(t.ranks);
            let estimate = Estimate { whole, ..Estimate::new(time, t.bytes, 2 * others) };
            t.is_small().then(|| estimate.reaching_all(t))
        },
        build: funnel,
    },
];

/// A reduce-scatter and then an allgather, each of which takes `phase`.
fn by_shares(t: &Terms, link: Link, phase: impl Fn(Link, usize) -> Time) -> Option<Estimate> {
    let share = Shares::new(t, t.ranks).longest();
    let time = phase(link.folding(), share) + phase(link, share);
    Some(Estimate::new(time, share, 4 * (t.ranks - 1)))
}

fn by_tree(t: &Terms, form: Form) -> Option<Estimate> {
    let cost = TreeCost::new(form, t);
    Some(Estimate::new(cost.folding + cost.plain, t.bytes, 2 * cost.edges))
}

/// For the ranks outside a hypercube to give their input and get the result.
fn outsiders_time(ranks: usize, bytes: usize, link: Link) -> Time {
    let edges = usize::from(!ranks.is_power_of_two());
    link.folding().round(edges, bytes) + link.round(edges, bytes)
}

fn doubling_time(ranks: usize, bytes: usize, link: impl Fn(usize) -> Link) -> Time {
    let rounds = doublings(1 << ranks.ilog2()).map(|bit| link(bit).folding().round(1, bytes));
    rounds.sum::<Time>() + outsiders_time(ranks, bytes, link(1))
}

pub(super) fn halving_time(ranks: usize, bytes: usize, link: impl Fn(usize) -> Link) -> Time {
    doublings(1 << ranks.ilog2()).map(|bit| link(bit).round(1, bytes.div_ceil(2 * bit))).sum()
}

fn rabenseifner_time(ranks: usize, bytes: usize, link: impl Fn(usize) -> Link) -> Time {
    halving_time(ranks, bytes, |bit| link(bit).folding())
        + halving_time(ranks, bytes, &link)
        + outsiders_time(ranks, bytes, link(1))
}

fn across_time(t: &Terms, link: Link, bytes: usize) -> Time {
    match bytes {
        ..=SLOT_MAX => doubling_time(t.nodes(), bytes, |_| link),
        _ => rabenseifner_time(t.nodes(), bytes, |_| link),
    }
}

/// Where to fold a partial result that has just been sent. A long one cannot be overwritten until
/// the peer has taken it, which may wait for the same on the peer.
pub(super) fn after_sending(b: &mut Builder, partial: Bytes, result: Bytes) -> Bytes {
    if partial == result && result.len() > SLOT_MAX { b.stream(result.len()) } else { result }
}

/// ⌊log₂ n⌋ rounds in which partners swap whole vectors, and two more unless n is a power of two.
fn recursive_doubling(b: &mut Builder, row: Row, input: Bytes, result: Bytes) {
    let cube = Cube::new(row);
    if let Some(mut partial) = cube.enter(b, input, result) {
        for (partner, is_lower) in cube.partners() {
            b.send(partner, partial);
            let room = after_sending(b, partial, result);
            partial = b.fold(partner, partial, room, is_lower);
        }
        b.copy(partial, result);
    }
    cube.leave(b, result);
}

/// Two rounds, between which the first rank does all that [`recursive_doubling`] would compute.
fn funnel(b: &mut Builder, call: &Call) {
    let (row, len) = (call.shape.all(), call.input.len());
    if row.at > 0 {
        b.send(0, call.input);
        return b.recv(0, call.output);
    }
    let (cube, all) = (Cube::new(row), b.scratch(row.size * len));
    let of = |rank| all.slice(rank * len..(rank + 1) * len);
    b.copy(call.input, of(0));
    row.others().for_each(|peer| b.recv(peer, of(peer)));
    let first = |corner| cube.positions(corner..corner + 1).start;
    let twins = (0..row.size - cube.size).map(|corner| (2 * corner, 2 * corner + 1));
    let partners = doublings(cube.size).flat_map(|bit| {
        (0..cube.size).step_by(2 * bit).map(move |corner| (first(corner), first(corner + bit)))
    });
    twins.chain(partners).for_each(|(lower, upper)| b.combine(of(lower), of(upper), of(lower)));
    b.copy(of(0), call.output);
    row.others().for_each(|peer| b.send(peer, call.output));
}

/// Rounds that halve the part that a rank reduces, then the same in reverse to gather the parts.
///
/// That is 2⌊log₂ n⌋ rounds, in which a rank sends under twice the vector. Unless n is a power of
/// two, there are two more, each with a whole vector.
fn rabenseifner(b: &mut Builder, call: &Call, row: Row, input: Bytes, result: Bytes) {
    if row.size == 1 {
        return b.copy(input, result);
    }
    let cube = Cube::new(row);
    let shares = Shares::new(&Terms { bytes: result.len(), ..call.terms }, cube.size);
    if let Some(partial) = cube.enter(b, input, result) {
        for round in cube.halve(b, partial, result, |it| shares.of_all(it)).into_iter().rev() {
            b.send(round.partner, result.slice(round.kept));
            b.recv(round.partner, result.slice(round.given));
        }
    }
    cube.leave(b, result);
}

/// An allreduce along this rank's rail, of what its node has reduced.
fn across(b: &mut Builder, call: &Call, partial: Bytes, total: Bytes) {
    match total.len() {
        ..=SLOT_MAX => recursive_doubling(b, call.shape.rail(), partial, total),
        _ => rabenseifner(b, call, call.shape.rail(), partial, total),
    }
}

/// Each rank of `row` folds its share of the row's inputs, has `finish` make the total of that, and
/// sends it to the others.
fn split(b: &mut Builder, call: &Call, row: Row, finish: impl Fn(&mut Builder, Bytes, Bytes)) {
    let shares = Shares::new(&call.terms, row.size);
    let output = |at| call.output.slice(shares.of(at));
    let partial =
        reduce_scatter::direct(b, row, |at| call.input.slice(shares.of(at)), output(row.at));
    finish(b, partial, output(row.at));
    allgather::direct(b, row, output(row.at), output);
}

/// 2(n − 1) rounds, in each of which a rank sends one share to the next rank.
fn ring(b: &mut Builder, call: &Call) {
    let (row, shares) = (call.shape.all(), Shares::new(&call.terms, call.shape.size));
    let output = |at| call.output.slice(shares.of(at));
    let total =
        reduce_scatter::ring(b, row, |at| call.input.slice(shares.of(at)), |_, at| output(at));
    allgather::ring(b, row, total, output);
}

/// A reduce up the tree and a broadcast down it. At the root, `finish` makes the total.
fn up_and_down(
    b: &mut Builder,
    call: &Call,
    tree: Tree,
    finish: impl Fn(&mut Builder, Bytes, Bytes),
) {
    let partial = reduce::up(b, &tree, call.shape.rank, call.input, call.output);
    if tree.parent.is_none() {
        finish(b, partial, call.output);
    }
    broadcast::down(b, &tree, call.output);
}
