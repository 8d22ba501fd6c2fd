//! Collectives between the two groups of an intercommunicator, as schedules over the team of both.
//!
//! A vector crosses once, between the root and the other group's first rank or between the two
//! first ranks, and passes along a tree within each group. Blocks go straight to their owners.
//!
//! Invariant: a rank knows nothing of the other group but its size. Reductions keep to rank order.

use super::blocks::Blocks;
use super::model::{Estimate, Lengths, Terms};
use super::shape::Row;
use super::tree::{Form, Tree};
use super::{Shape, Side, broadcast, exchange, reduce};
use crate::collective::sum;
use crate::schedule::{Buffer, Builder, Bytes, SLOT_MAX, Schedule};
use crate::{Collective, Operands};
use farside_transport::{Result, error};
use std::fmt;
use std::ops::Range;

/// A collective in which each of a team's two groups gets the other's data. It is never in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Across<'a> {
    /// How many of the team's first ranks are one group. The rest are the other.
    pub low_size: usize,
    /// This rank's part.
    pub crossing: Crossing<'a>,
}

/// Where the root is. The other ranks of its group have an exchange with no sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// It is this rank.
    Here,
    /// It has this place in the other group.
    There(usize),
}

/// What passes between two groups. The arguments are as in [`Collective`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Crossing<'a> {
    /// Any gather, scatter, allgather or alltoall. Its sides name ranks of the team.
    Exchange(&'a [Side]),
    /// The root's bytes go to all of the other group.
    Broadcast { root: Root, bytes: usize },
    /// The root gets the reduction of the other group's inputs.
    Reduce { root: Root, count: usize, of: Operands },
    /// Every rank does.
    Allreduce { count: usize, of: Operands },
    /// Every rank gets a block of it. Both groups' inputs are equally long.
    ReduceScatterBlock { count: usize, of: Operands },
    /// The same, with a count for each rank of this group.
    ReduceScatter { counts: &'a [usize], of: Operands },
}

use Crossing::*;

impl Across<'_> {
    /// The ranks of this one's group, and those of the other.
    fn groups(&self, shape: Shape) -> [Range<usize>; 2] {
        let (low, high) = (0..self.low_size, self.low_size..shape.size);
        if shape.rank < self.low_size { [low, high] } else { [high, low] }
    }

    pub(crate) fn operands(&self) -> Option<Operands> {
        match self.crossing {
            Exchange(_) | Broadcast { .. } => None,
            Reduce { of, .. }
            | Allreduce { of, .. }
            | ReduceScatterBlock { of, .. }
            | ReduceScatter { of, .. } => Some(of),
        }
    }

    pub(crate) fn check(&self, shape: Shape) -> Result<()> {
        let [own, other] = self.groups(shape).map(|group| group.len());
        let fault = match self.crossing {
            _ if own == 0 || other == 0 => "each group needs a rank".into(),
            Exchange(sides) => return Collective::Exchange(sides).check(shape),
            Broadcast { root: Root::There(root), .. } | Reduce { root: Root::There(root), .. }
                if root >= other =>
            {
                format!("there is no root {root} among the other group's {other} ranks")
            }
            ReduceScatterBlock { count, .. } if !(count % other * own).is_multiple_of(other) => {
                format!(
                    "{own} blocks of {count} do not divide among the other group's {other} ranks"
                )
            }
            ReduceScatter { counts, .. } if counts.len() != own => {
                format!("{own} ranks need a count each, but there are {}", counts.len())
            }
            _ => return Ok(()),
        };
        Err(error!(Argument, "in {self}, {fault}"))
    }

    pub(crate) fn buffer_lens(&self, shape: Shape) -> [usize; 2] {
        let [own, _] = self.groups(shape);
        let counts = match self.crossing {
            Exchange(sides) => Collective::Exchange(sides).buffer_lens(shape, false),
            Broadcast { root: Root::Here, bytes } => [bytes, 0],
            Broadcast { bytes, .. } => [0, bytes],
            Reduce { root: Root::Here, count, .. } => [0, count],
            Reduce { count, .. } => [count, 0],
            Allreduce { count, .. } => [count; 2],
            ReduceScatterBlock { count, .. } => [count.saturating_mul(own.len()), count],
            ReduceScatter { counts, .. } => {
                [sum(counts), counts.get(shape.rank - own.start).copied().unwrap_or(0)]
            }
        };
        counts.map(|count| count.saturating_mul(self.operands().map_or(1, |of| of.size)))
    }

    /// The schedule, once the arguments have been checked.
    pub(super) fn schedule(&self, shape: Shape) -> Schedule {
        let ([own, other], [send_len, recv_len]) = (self.groups(shape), self.buffer_lens(shape));
        let (input, output) = (Buffer::Send.at(0..send_len), Buffer::Recv.at(0..recv_len));
        let bytes = send_len.max(recv_len);
        let form = if bytes <= SLOT_MAX { Form::Binomial } else { Form::Binary };
        // The first rank's parent is in the other group.
        let tree_below = |place: usize| {
            let row =
                Row { first: own.start, step: 1, size: own.len(), at: shape.rank - own.start };
            let tree = Tree::over(form, row, 0);
            Tree { parent: tree.parent.or(Some(other.start + place)), ..tree }
        };
        let up = |b: &mut Builder, tree: &Tree| {
            let room = if tree.children.is_empty() { input } else { b.stream(bytes) };
            reduce::up(b, tree, shape.rank, input, room);
        };

        let mut b = Builder::new("across", self.segment(shape, bytes), send_len, recv_len);
        match self.crossing {
            Exchange(sides) => return exchange::exchange(shape, sides),
            Broadcast { root: Root::Here, .. } => b.send(other.start, input),
            Broadcast { root: Root::There(root), .. } => {
                broadcast::down(&mut b, &tree_below(root), output)
            }
            Reduce { root: Root::Here, .. } => b.recv(other.start, output),
            Reduce { root: Root::There(root), .. } => up(&mut b, &tree_below(root)),
            Allreduce { .. } => {
                let tree = tree_below(0);
                up(&mut b, &tree);
                broadcast::down(&mut b, &tree, output);
            }
            ReduceScatterBlock { .. } => swap_blocks(&mut b, other.clone(), input, output),
            ReduceScatter { counts, of } => {
                up(&mut b, &tree_below(0));
                if shape.rank == own.start {
                    let whole = b.scratch(bytes);
                    b.recv(other.start, whole);
                    hand_out(&mut b, own.clone(), &Blocks::listed(counts, of.size), whole, output);
                } else {
                    b.recv(own.start, output);
                }
            }
        }
        b.finish()
    }

    /// For a vector of `bytes`.
    fn segment(&self, shape: Shape, bytes: usize) -> usize {
        let (ranks, node_size, operands) = (shape.size, shape.node_size, self.operands());
        let terms = Terms {
            traded_max: 0,
            ranks,
            node_size,
            connections: shape.connections,
            lengths: Lengths::Even,
            bytes,
            longest: bytes,
            operands,
        };
        let rooms = match self.crossing {
            ReduceScatterBlock { .. } => 2 * self.low_size.max(ranks - self.low_size),
            _ => 2 * Form::Binary.edges(ranks) + 1,
        };
        Estimate::new(0, bytes, rooms).segment(&terms)
    }
}

/// Sends each of `peers` its block of `input`, and reduces theirs for this rank.
fn swap_blocks(b: &mut Builder, peers: Range<usize>, input: Bytes, output: Bytes) {
    let blocks = Blocks::Even(input.len() / peers.len());
    peers.clone().for_each(|peer| b.send(peer, input.slice(blocks.of(peer - peers.start))));
    b.recv(peers.start, output);
    peers.skip(1).for_each(|peer| _ = b.fold(peer, output, output, false));
}

/// Gives each of `ranks`, of which this is the first, its block of `whole`.
fn hand_out(b: &mut Builder, ranks: Range<usize>, blocks: &Blocks, whole: Bytes, output: Bytes) {
    b.copy(whole.slice(blocks.of(0)), output);
    ranks.enumerate().skip(1).for_each(|(place, rank)| b.send(rank, whole.slice(blocks.of(place))));
}

/// All that both groups know.
impl fmt::Display for Across<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.crossing {
            Exchange(_) => write!(f, "an exchange of blocks"),
            Broadcast { bytes, .. } => write!(f, "a broadcast of {bytes} bytes"),
            Reduce { count, of, .. } => write!(f, "a reduce of {count} {of}"),
            Allreduce { count, of } => write!(f, "an allreduce of {count} {of}"),
            ReduceScatterBlock { of, .. } => write!(f, "a reduce-scatter in equal blocks of {of}"),
            ReduceScatter { of, .. } => write!(f, "a reduce-scatter of {of}"),
        }?;
        write!(f, " between two groups")
    }
}
