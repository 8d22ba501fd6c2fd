//! Barrier: no rank finishes before all have started.

use super::model::{Estimate, Time};
use super::shape::Row;
use super::tree::{Form, Tree};
use super::{Algorithm, Call, doublings, log};
use crate::schedule::Builder;

pub(super) const BARRIER: &[Algorithm] = &[
    Algorithm {
        name: "dissemination",
        estimate: |t| taking(doublings(t.ranks).map(|distance| t.at(distance).round(1, 0)).sum()),
        build: |b, call| _ = disseminate(b, call.shape.all(), None),
    },
    Algorithm {
        name: "direct",
        estimate: |t| Some(taking(t.crowded().round(t.ranks - 1, 0))?.reaching_all(t)),
        build: direct,
    },
    Algorithm {
        name: "two_level",
        estimate: |t| {
            let within = t.near().rounds(2 * log(t.node_size), 1, 0);
            taking(within + t.far().rounds(log(t.nodes()), 1, 0)).filter(|_| t.has_levels())
        },
        build: two_level,
    },
];

fn taking(time: Time) -> Option<Estimate> {
    Some(Estimate { time, ..Estimate::default() })
}

/// ⌈log₂ n⌉ rounds, each of which doubles how many ranks below it a rank has heard from. It begins
/// after step `heard`, and returns its last.
fn disseminate(b: &mut Builder, row: Row, mut heard: Option<usize>) -> Option<usize> {
    for distance in doublings(row.size) {
        b.signal(row.rank(row.above(distance)), heard);
        heard = Some(b.wait(row.rank(row.below(distance)), heard));
    }
    heard
}

/// One round, in which every rank signals every other.
fn direct(b: &mut Builder, call: &Call) {
    call.shape.all().others().for_each(|peer| b.signal(peer, None));
    call.shape.all().others().rev().for_each(|peer| _ = b.wait(peer, None));
}

/// Each node's first rank hears from the others, disseminates among its like, and lets them go.
fn two_level(b: &mut Builder, call: &Call) {
    let tree = Tree::on_node(Form::Binomial, call.shape);
    let heard = tree.children.iter().fold(None, |heard, child| Some(b.wait(child.rank, heard)));
    let released = match tree.parent {
        None => disseminate(b, call.shape.rail(), heard),
        Some(parent) => {
            b.signal(parent, heard);
            Some(b.wait(parent, None))
        }
    };
    tree.children.iter().rev().for_each(|child| b.signal(child.rank, released));
}
