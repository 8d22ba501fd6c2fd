//! Trees over ranks, with any root.
//!
//! Invariant: the ranks of a rank's subtree, itself included, are consecutive: they are its *span*.
//! Taken in order, each child's span is next to those of the rank and the children before. So a
//! reduction up a tree keeps to rank order, and a gather moves blocks that lie together.

use super::model::{Link, Terms, Time};
use super::shape::Row;
use super::{Shape, log};
use std::ops::Range;

/// How a tree over a row is shaped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// A rank halves its span again and again: depth ⌈log₂ n⌉, and as many children at most.
    Binomial,
    /// A rank has two children at most: depth about log₂ n.
    Binary,
    /// A line of ranks on each side of the root.
    Chain,
    /// The root is every rank's parent.
    Flat,
}

impl Form {
    /// The estimated time for the whole vector to pass along every edge.
    pub fn time(self, link: Link, ranks: usize, terms: &Terms) -> Time {
        let (bytes, segment, others) = (terms.bytes, terms.segment(terms.bytes), ranks - 1);
        match self {
            Self::Binomial => link.rounds(log(ranks), 1, bytes),
            Self::Binary => link.pipeline(ranks.ilog2() as usize, others.min(2), bytes, segment),
            Self::Chain => link.pipeline(others, others.min(1), bytes, segment),
            Self::Flat => link.round(others, bytes),
        }
    }

    /// The most edges that a rank has.
    pub fn edges(self, ranks: usize) -> usize {
        match self {
            Self::Binomial => log(ranks),
            Self::Binary => 3.min(ranks - 1),
            Self::Chain => 2.min(ranks - 1),
            Self::Flat => ranks - 1,
        }
    }

    /// The fastest forms for the vector: across nodes, and within each.
    pub fn for_levels(terms: &Terms) -> [Self; 2] {
        [(terms.far(), terms.nodes()), (terms.near(), terms.node_size)].map(|(link, ranks)| {
            let forms = [Self::Binomial, Self::Binary, Self::Chain].into_iter();
            forms.min_by_key(|form| form.time(link, ranks, terms)).expect("there are three")
        })
    }

    /// The spans of the children of `top`, whose own span is `span`. The last child comes first.
    fn parts(self, mut span: Range<usize>, top: usize) -> impl Iterator<Item = Range<usize>> {
        let mut has_cut = false;
        std::iter::from_fn(move || {
            let cut = match self {
                _ if span.len() == 1 => return None,
                Self::Binomial => span.start + span.len().div_ceil(2),
                _ if top > span.start => top,
                _ if has_cut || span.len() == 2 => top + 1,
                _ => top + 1 + (span.len() - 1) / 2,
            };
            has_cut = true;
            let (low, high) = (span.start..cut, cut..span.end);
            let part;
            (span, part) = if top < cut { (low, high) } else { (high, low) };
            Some(part)
        })
    }
}

/// A child, and the ranks of its subtree.
#[derive(Clone)]
pub(super) struct Branch {
    pub rank: usize,
    pub span: Range<usize>,
}

/// What one rank sees of a tree.
pub(super) struct Tree {
    pub parent: Option<usize>,
    pub span: Range<usize>,
    pub children: Vec<Branch>,
}

impl Tree {
    /// A tree over all ranks.
    pub fn new(form: Form, shape: Shape, root: usize) -> Self {
        Self::over(form, shape.all(), root)
    }

    /// A tree over the ranks of this one's node, whose root is the first.
    pub fn on_node(form: Form, shape: Shape) -> Self {
        Self::over(form, shape.node(), 0)
    }

    /// A tree over one rank of each node, each of which is the root of a tree on its node.
    pub fn two_level([across, within]: [Form; 2], shape: Shape, root: usize) -> Self {
        let (node, own) = (shape.node(), shape.rank / shape.node_size);
        let head = |node| match shape.on_node(node) {
            ranks if ranks.contains(&root) => root,
            ranks => ranks.start,
        };
        let mut tree = Self::over(within, node, head(own) - node.first);
        if tree.parent.is_none() {
            let nodes = shape.size.div_ceil(shape.node_size);
            let upper = Self::of_positions(across, nodes, root / shape.node_size, own);
            let branch = |it: Branch| Branch { rank: head(it.rank), span: shape.on_nodes(it.span) };
            tree.children.extend(upper.children.into_iter().map(branch));
            (tree.parent, tree.span) = (upper.parent.map(head), shape.on_nodes(upper.span));
        }
        tree
    }

    /// A tree over consecutive ranks, whose root is at position `root` of the row.
    pub fn over(form: Form, row: Row, root: usize) -> Self {
        debug_assert_eq!(row.step, 1);
        let mut tree = Self::of_positions(form, row.size, root, row.at);
        let ranks = |span: &Range<usize>| row.rank(span.start)..row.rank(span.end);
        for child in &mut tree.children {
            *child = Branch { rank: row.rank(child.rank), span: ranks(&child.span) };
        }
        Self { parent: tree.parent.map(|it| row.rank(it)), span: ranks(&tree.span), ..tree }
    }

    fn of_positions(form: Form, size: usize, root: usize, at: usize) -> Self {
        match form {
            Form::Flat if at == root => {
                let leaves = (0..at).rev().chain(at + 1..size);
                let children = leaves.map(|rank| Branch { rank, span: rank..rank + 1 }).collect();
                Self { parent: None, span: 0..size, children }
            }
            Form::Flat => Self { parent: Some(root), span: at..at + 1, children: Vec::new() },
            Form::Chain => {
                let span = if at > root { at } else { 0 }..if at < root { at + 1 } else { size };
                let down = (span.start < at).then(|| Branch { rank: at - 1, span: 0..at });
                let up = (at + 1 < span.end).then(|| Branch { rank: at + 1, span: at + 1..size });
                let parent = (at != root).then(|| if at < root { at + 1 } else { at - 1 });
                Self { parent, span, children: down.into_iter().chain(up).collect() }
            }
            Form::Binomial | Form::Binary => {
                let (mut parent, mut top, mut span) = (None, root, 0..size);
                while top != at {
                    let own = form.parts(span, top).find(|part| part.contains(&at));
                    span = own.expect("the parts have every other position");
                    (parent, top) = (Some(top), span.start);
                }
                let branch = |span: Range<usize>| Branch { rank: span.start, span };
                let mut children: Vec<_> = form.parts(span.clone(), at).map(branch).collect();
                children.reverse();
                Self { parent, span, children }
            }
        }
    }
}

/// The cost of passing the whole vector along a tree of one or two levels, without and with reduction.
#[derive(Clone, Copy)]
pub(super) struct TreeCost {
    pub plain: Time,
    pub folding: Time,
    /// The most edges that a rank has.
    pub edges: usize,
}

impl TreeCost {
    pub fn new(form: Form, terms: &Terms) -> Self {
        Self::along(form, terms.far(), terms.ranks, terms)
    }

    pub fn on_node(form: Form, terms: &Terms) -> Self {
        Self::along(form, terms.near(), terms.node_size, terms)
    }

    pub fn two_level(terms: &Terms) -> Option<Self> {
        let [across, within] = terms.has_levels().then(|| Form::for_levels(terms))?;
        let (a, b) =
            (Self::along(across, terms.far(), terms.nodes(), terms), Self::on_node(within, terms));
        Some(Self {
            plain: a.plain + b.plain,
            folding: a.folding + b.folding,
            edges: a.edges + b.edges,
        })
    }

    fn along(form: Form, link: Link, ranks: usize, terms: &Terms) -> Self {
        let [plain, folding] = [link, link.folding()].map(|link| form.time(link, ranks, terms));
        Self { plain, folding, edges: form.edges(ranks) }
    }
}
