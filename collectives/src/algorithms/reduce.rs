//! Reduce: the root gets the elementwise reduction of all ranks' vectors.
//!
//! Every algorithm keeps to rank order. The other ranks have no receive buffer, so their partial
//! results pass through streams.

use super::model::Estimate;
use super::shares::Shares;
use super::tree::{Form, Tree, TreeCost};
use super::{Algorithm, Call, Terms, reduce_scatter};
use crate::schedule::{Builder, Bytes};

pub(super) const REDUCE: &[Algorithm] = &[
    Algorithm {
        name: "binomial",
        estimate: |t| estimate(t, TreeCost::new(Form::Binomial, t)),
        build: |b, call| along(b, call, Tree::new(Form::Binomial, call.shape, call.root)),
    },
    Algorithm {
        name: "binary_tree",
        estimate: |t| estimate(t, TreeCost::new(Form::Binary, t)),
        build: |b, call| along(b, call, Tree::new(Form::Binary, call.shape, call.root)),
    },
    Algorithm {
        name: "chain",
        estimate: |t| estimate(t, TreeCost::new(Form::Chain, t)),
        build: |b, call| along(b, call, Tree::new(Form::Chain, call.shape, call.root)),
    },
    Algorithm {
        name: "direct",
        estimate: |t| Some(estimate(t, TreeCost::new(Form::Flat, t))?.reaching_all(t)),
        build: |b, call| along(b, call, Tree::new(Form::Flat, call.shape, call.root)),
    },
    Algorithm {
        name: "split",
        estimate: |t| {
            let (others, share) = (t.ranks - 1, Shares::new(t, t.ranks).longest());
            let time = t.crowded().folding().round(others, share) + t.far().round(others, share);
            Some(Estimate::new(time, share, 3 * others + 1).reaching_all(t))
        },
        build: split,
    },
    Algorithm {
        name: "two_level",
        estimate: |t| estimate(t, TreeCost::two_level(t)?),
        build: |b, call| {
            along(b, call, Tree::two_level(Form::for_levels(&call.terms), call.shape, call.root))
        },
    },
];

fn estimate(t: &Terms, cost: TreeCost) -> Option<Estimate> {
    Some(Estimate::new(cost.folding, t.bytes, cost.edges + usize::from(t.ranks > 2)))
}

fn along(b: &mut Builder, call: &Call, tree: Tree) {
    let is_between = tree.parent.is_some() && !tree.children.is_empty();
    let room = if is_between { b.stream(call.input.len()) } else { call.output };
    let partial = up(b, &tree, call.shape.rank, call.input, room);
    if tree.parent.is_none() {
        b.copy(partial, call.output);
    }
}

/// Folds in the children's partial results, in `room`, and sends the whole to the parent. Returns
/// where it is.
pub(super) fn up(b: &mut Builder, tree: &Tree, rank: usize, input: Bytes, room: Bytes) -> Bytes {
    let children = tree.children.iter().map(|child| child.rank);
    let partial = children.fold(input, |partial, child| b.fold(child, partial, room, child < rank));
    if let Some(parent) = tree.parent {
        b.send(parent, partial);
    }
    partial
}

/// Two rounds: each rank folds its share of all ranks' inputs, and sends that to the root.
fn split(b: &mut Builder, call: &Call) {
    let (row, shares) = (call.shape.all(), Shares::new(&call.terms, call.shape.size));
    let input = |rank| call.input.slice(shares.of(rank));
    if row.at == call.root {
        let output = |rank| call.output.slice(shares.of(rank));
        let total = reduce_scatter::direct(b, row, input, output(row.at));
        b.copy(total, output(row.at));
        row.others().for_each(|peer| b.recv(peer, output(peer)));
    } else {
        let stream = b.stream(input(row.at).len());
        reduce_scatter::direct(b, row, input, stream);
        b.send(call.root, stream);
    }
}
