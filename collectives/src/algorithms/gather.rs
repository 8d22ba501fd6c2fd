//! Gather and scatter: the root gets, or gives, a block for each rank.
//!
//! Each algorithm is a tree, whose edges carry the blocks of a span. A rank between the root and the
//! leaves keeps them in scratch, so only small blocks take more than the direct way. The v forms
//! always take that, since the root alone knows their lengths.

use super::model::{Estimate, Link, Time};
use super::tree::{Form, Tree};
use super::{Algorithm, Call, Terms, doublings, log};
use crate::schedule::{Builder, Bytes};
use std::ops::Range;

pub(super) const GATHER: &[Algorithm] = &[
    Algorithm { name: "direct", estimate: direct, build: |b, call| gather(b, call, flat(call)) },
    Algorithm {
        name: "binomial",
        estimate: binomial,
        build: |b, call| gather(b, call, halving(call)),
    },
    Algorithm {
        name: "two_level",
        estimate: two_level,
        build: |b, call| gather(b, call, by_nodes(call)),
    },
];

pub(super) const SCATTER: &[Algorithm] = &[
    Algorithm { name: "direct", estimate: direct, build: |b, call| scatter(b, call, flat(call)) },
    Algorithm {
        name: "binomial",
        estimate: binomial,
        build: |b, call| scatter(b, call, halving(call)),
    },
    Algorithm {
        name: "two_level",
        estimate: two_level,
        build: |b, call| scatter(b, call, by_nodes(call)),
    },
];

fn direct(t: &Terms) -> Option<Estimate> {
    Some(Estimate::new(t.far().round(t.ranks - 1, t.bytes), t.bytes, t.ranks - 1).reaching_all(t))
}

fn binomial(t: &Terms) -> Option<Estimate> {
    through_scratch(t, doubling_time(t.far(), t.ranks, t.bytes))
}

fn two_level(t: &Terms) -> Option<Estimate> {
    let within = doubling_time(t.near(), t.node_size, t.bytes);
    let across = doubling_time(t.far(), t.nodes(), t.of(t.node_size));
    through_scratch(t, within + across).filter(|_| t.has_levels())
}

fn through_scratch(t: &Terms, time: Time) -> Option<Estimate> {
    let whole = t.of(t.ranks);
    t.is_small().then(|| Estimate { time, len: whole / 2, rooms: log(t.ranks) + 1, whole })
}

/// Rounds that double the blocks of `bytes` that a rank has, until it has those of all `ranks`.
pub(super) fn doubling_time(link: Link, ranks: usize, bytes: usize) -> Time {
    doublings(ranks).map(|held| link.round(1, bytes.saturating_mul(held.min(ranks - held)))).sum()
}

fn flat(call: &Call) -> Tree {
    Tree::new(Form::Flat, call.shape, call.root)
}

fn halving(call: &Call) -> Tree {
    Tree::new(Form::Binomial, call.shape, call.root)
}

fn by_nodes(call: &Call) -> Tree {
    Tree::two_level([Form::Binomial; 2], call.shape, call.root)
}

fn gather(b: &mut Builder, call: &Call, tree: Tree) {
    let held = Held::new(b, call, &tree, call.input, call.output);
    b.copy(call.input, held.own());
    tree.children.iter().for_each(|child| b.recv(child.rank, held.of(child.span.clone())));
    if let Some(parent) = tree.parent {
        b.send(parent, held.all);
    }
}

fn scatter(b: &mut Builder, call: &Call, tree: Tree) {
    let held = Held::new(b, call, &tree, call.output, call.input);
    if let Some(parent) = tree.parent {
        b.recv(parent, held.all);
    }
    tree.children.iter().rev().for_each(|child| b.send(child.rank, held.of(child.span.clone())));
    b.copy(held.own(), call.output);
}

/// The blocks of this rank's span.
struct Held<'a> {
    call: &'a Call,
    span: Range<usize>,
    all: Bytes,
}

impl<'a> Held<'a> {
    /// They lie in the caller's buffer at a leaf and at the root.
    fn new(b: &mut Builder, call: &'a Call, tree: &Tree, at_leaf: Bytes, at_root: Bytes) -> Self {
        let all = match tree.parent {
            None => at_root,
            Some(_) if tree.children.is_empty() => at_leaf,
            Some(_) => b.scratch(call.blocks.of_all(tree.span.clone()).len()),
        };
        Self { call, span: tree.span.clone(), all }
    }

    fn of(&self, ranks: Range<usize>) -> Bytes {
        if ranks == self.span {
            return self.all;
        }
        let first = self.span.start;
        self.all.slice(self.call.blocks.of_all(ranks.start - first..ranks.end - first))
    }

    fn own(&self) -> Bytes {
        self.of(self.call.shape.rank..self.call.shape.rank + 1)
    }
}
