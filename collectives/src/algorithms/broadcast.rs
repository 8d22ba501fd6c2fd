//! Broadcast: every rank gets the root's bytes.
//!
//! Each algorithm is a tree, down which segments are passed as they arrive.

use super::model::Estimate;
use super::tree::{Form, Tree, TreeCost};
use super::{Algorithm, Call, Shape, Terms};
use crate::schedule::{Builder, Bytes};

pub(super) const BROADCAST: &[Algorithm] = &[
    Algorithm {
        name: "binomial",
        estimate: |t| estimate(t, TreeCost::new(Form::Binomial, t)),
        build: |b, call| rotated(b, call, Form::Binomial),
    },
    Algorithm {
        name: "binary_tree",
        estimate: |t| estimate(t, TreeCost::new(Form::Binary, t)),
        build: |b, call| rotated(b, call, Form::Binary),
    },
    Algorithm {
        name: "chain",
        estimate: |t| estimate(t, TreeCost::new(Form::Chain, t)),
        build: |b, call| rotated(b, call, Form::Chain),
    },
    Algorithm {
        name: "direct",
        estimate: |t| Some(estimate(t, TreeCost::new(Form::Flat, t))?.reaching_all(t)),
        build: |b, call| rotated(b, call, Form::Flat),
    },
    Algorithm {
        name: "two_level",
        estimate: |t| estimate(t, TreeCost::two_level(t)?),
        build: |b, call| {
            let tree = Tree::two_level(Form::for_levels(&call.terms), call.shape, call.root);
            down(b, &tree, data(call));
        },
    },
];

fn estimate(terms: &Terms, cost: TreeCost) -> Option<Estimate> {
    Some(Estimate::new(cost.plain, terms.bytes, cost.edges))
}

fn data(call: &Call) -> Bytes {
    if call.shape.rank == call.root { call.input } else { call.output }
}

/// A tree whose ranks count up from the root, which so has the fewest children that it can.
fn rotated(b: &mut Builder, call: &Call, form: Form) {
    let mut tree =
        Tree::new(form, Shape { rank: call.shape.all().below(call.root), ..call.shape }, 0);
    for rank in tree.parent.iter_mut().chain(tree.children.iter_mut().map(|it| &mut it.rank)) {
        *rank = (*rank + call.root) % call.shape.size;
    }
    down(b, &tree, data(call));
}

/// Receives from the parent, and sends to the children: first to those with the most below them.
pub(super) fn down(b: &mut Builder, tree: &Tree, data: Bytes) {
    if let Some(parent) = tree.parent {
        b.recv(parent, data);
    }
    tree.children.iter().rev().for_each(|child| b.send(child.rank, data));
}
