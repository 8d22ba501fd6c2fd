//! An alltoall(v) of two levels, in which a rank talks to about one rank of each other node.
//!
//! A rank sends its blocks for another node back to back, as *bundles*, to the rank that has its own
//! place there. That *relay* forwards each block to its owner. Two nodes swap their bundles in one
//! round, as two ranks do in a pairwise exchange. A block that is too long for a bundle is worth a
//! connection, and goes straight to its owner.
//!
//! In an alltoallv, a relay must know what the ranks of its node expect. They tell it beforehand, in
//! an exchange that stays on the node. So an empty block costs nothing on the network.
//!
//! It cannot deadlock, even in place, where a block arrives only once its like has left. Order blocks
//! by round, then by their rank on the later node, then by that on the earlier. Every relay takes its
//! bundles in that order, so a step waits only for steps of earlier blocks, or for the way back of its own.

use super::alltoall::{incoming, keep_own, outgoing};
use super::model::{Estimate, Lengths};
use super::{Call, Shape, Side, Terms};
use crate::Collective;
use crate::schedule::{Builder, Peer};
use farside_transport::{Result, error};
use std::ops::Range;

/// The most bytes in a bundle.
pub const BUNDLE_MAX: usize = 1 << 20;

/// How many bundles a relay has room for, and how many rounds a rank may send ahead.
const ROOMS: usize = 4;

/// The tags of edges. That of a forwarded block has its sender's rank added.
const STRAIGHT: u32 = 0;
const BUNDLED: u32 = 1;
const FORWARDED: u32 = 2;

/// An alltoallv of two levels, once the ranks of each node have made the [exchange](Self::exchange).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relayed<'a> {
    /// As in [`Collective::Alltoallv`].
    pub send_lens: &'a [usize],
    /// As in [`Collective::Alltoallv`].
    pub recv_lens: &'a [usize],
    /// What this rank has received in the exchange.
    pub expected: &'a [usize],
}

impl<'a> Relayed<'a> {
    /// The algorithm's name in `FARSIDE_COLL`.
    pub(crate) const NAME: &'static str = "two_level";

    /// Whether the alltoallvs of a team are relayed. All its ranks have the same answer.
    pub fn suits(shape: Shape) -> bool {
        Nodes::of(shape).is_some() && super::alltoallv_algorithm(shape) == Self::NAME
    }

    /// The sides and the send buffer of the exchange in which each relay learns what its node's ranks
    /// expect from the ranks that it serves.
    ///
    /// # Panics
    /// Unless there are two full nodes of several ranks, and a length for each rank.
    pub fn exchange(shape: Shape, recv_lens: &[usize]) -> (Vec<Side>, Vec<usize>) {
        let nodes = Nodes::of(shape).expect("a relayed alltoallv has two levels");
        let home = nodes.ranks(nodes.around(shape.rank));
        let served = |relay| nodes.served_by(relay).map(|source| recv_lens[source]);
        let side = |other: usize| Side {
            to: nodes.is_relay(other).then_some(other),
            from: nodes.is_relay(shape.rank).then_some(other),
            send_len: nodes.served_by(other).len() * size_of::<usize>(),
            recv_len: nodes.served_by(shape.rank).len() * size_of::<usize>(),
            send_tag: 0,
            recv_tag: 0,
        };
        (home.clone().map(side).collect(), home.flat_map(served).collect())
    }

    /// The call that it stands for.
    pub(crate) fn plain(&self) -> Collective<'a> {
        Collective::Alltoallv { send_lens: self.send_lens, recv_lens: self.recv_lens }
    }

    pub(crate) fn check(&self, shape: Shape) -> Result<()> {
        let due =
            |it: Nodes| it.ranks(it.around(shape.rank)).len() * it.served_by(shape.rank).len();
        if Nodes::of(shape).map(due) != Some(self.expected.len()) {
            return Err(error!(Argument, "a relayed alltoallv needs the lengths of a whole node"));
        }
        self.plain().check(shape)
    }
}

/// A team's nodes. A last one that is not full counts as part of the one before, whose ranks relay for
/// it. Otherwise its few ranks would talk to nearly all.
#[derive(Clone, Copy)]
struct Nodes {
    ranks: usize,
    each: usize,
    count: usize,
}

impl Nodes {
    /// If there are at least two, of several ranks.
    fn new(ranks: usize, each: usize) -> Option<Self> {
        (each > 1 && ranks >= 2 * each).then(|| Self { ranks, each, count: ranks / each })
    }

    fn of(shape: Shape) -> Option<Self> {
        Self::new(shape.size, shape.node_size)
    }

    fn around(self, rank: usize) -> usize {
        (rank / self.each).min(self.count - 1)
    }

    fn ranks(self, node: usize) -> Range<usize> {
        node * self.each..if node + 1 < self.count { (node + 1) * self.each } else { self.ranks }
    }

    /// The rank of `node` that takes the bundles of `source`.
    fn relay(self, node: usize, source: usize) -> usize {
        node * self.each + source % self.each
    }

    fn is_relay(self, rank: usize) -> bool {
        rank < self.count * self.each
    }

    /// The ranks that have a relay's place on their nodes, itself among them. Other ranks serve none.
    fn served_by(self, rank: usize) -> impl ExactSizeIterator<Item = usize> {
        (rank % self.each..if self.is_relay(rank) { self.ranks } else { 0 }).step_by(self.each)
    }
}

pub(super) fn estimate(t: &Terms) -> Option<Estimate> {
    let nodes = Nodes::new(t.ranks, t.node_size).filter(|_| t.bytes <= BUNDLE_MAX)?;
    // Most blocks of an alltoallv may be empty, so only its connections speak for bundles.
    let blocks = match t.lengths {
        Lengths::Even => (BUNDLE_MAX / t.bytes.max(1)).min(nodes.each),
        _ => 1,
    };
    let time = t.crowded().rounds((t.ranks - 1).div_ceil(blocks), 1, t.of(blocks))
        + t.near().round(t.ranks - nodes.each, t.bytes)
        + t.reconnecting(nodes.count - 1);
    // Each block may have edges of its own: to its relay, from it, or straight if it is long.
    let rooms = nodes.count + 3 * t.ranks;
    Some(Estimate { time, len: t.of(blocks), rooms, whole: ROOMS * BUNDLE_MAX })
}

/// Cuts the blocks of `owners` into bundles. Yields the owners and the bytes of each.
fn bundles(
    mut owners: Range<usize>,
    len: impl Fn(usize) -> usize,
) -> impl Iterator<Item = (Range<usize>, usize)> {
    std::iter::from_fn(move || {
        let first = owners.find(|&owner| (1..=BUNDLE_MAX).contains(&len(owner)))?;
        let mut bytes = len(first);
        while !owners.is_empty() && len(owners.start) <= BUNDLE_MAX - bytes {
            bytes += len(owners.start);
            owners.start += 1;
        }
        Some((first..owners.start, bytes))
    })
}

pub(super) fn build(b: &mut Builder, call: &Call) {
    let (rank, nodes) = (call.shape.rank, Nodes::of(call.shape).expect("it has an estimate"));
    let (home, sources) = (nodes.around(rank), nodes.served_by(rank).len());
    let owners = nodes.ranks(home);
    let expected = |source: usize, owner: usize| match call.terms.lengths {
        Lengths::Even => call.terms.bytes,
        _ => call.expected[(owner - owners.start) * sources + source / nodes.each],
    };
    let bundles_from = |source| bundles(owners.clone(), move |owner| expected(source, owner));
    let served = nodes.served_by(rank).filter(|&source| nodes.around(source) != home);
    let lens = Vec::from_iter(served.flat_map(bundles_from).map(|(_, len)| len));
    let longest = lens.iter().copied().max().unwrap_or(0);
    let rooms = Vec::from_iter(lens.iter().take(ROOMS).map(|_| b.scratch(longest)));
    let mut rooms = rooms.iter().cycle();
    let forwarded = |rank, source: usize| Peer { rank, tag: FORWARDED + source as u32 };

    // The last receive that had no relay, in each of the last rounds that had one.
    let mut received = [None; ROOMS];
    for node in (0..nodes.count).map(|round| (round + nodes.count - home) % nodes.count) {
        let (peers, mut last) = (nodes.ranks(node), None);
        let others = peers.clone().filter(|&peer| peer != rank);
        let is_straight = |len: usize| len > if node == home { 0 } else { BUNDLE_MAX };
        let far = if node == home { 0..0 } else { peers };

        for (owners, _) in bundles(far.clone(), |owner| call.sent.of(owner).len()) {
            let relay = Peer { rank: nodes.relay(node, rank), tag: BUNDLED };
            b.send_after(relay, call.input.slice(call.sent.of_all(owners)), received[0]);
        }
        for peer in others.clone().filter(|&peer| is_straight(call.sent.of(peer).len())) {
            let block = outgoing(b, call, peer);
            b.send_after(Peer { rank: peer, tag: STRAIGHT }, block, received[0]);
        }

        for source in far.filter(|&source| nodes.relay(home, source) == rank) {
            for (owners, len) in bundles_from(source) {
                let mut rest = rooms.next().expect("a bundle has room").slice(0..len);
                last = Some(b.next_step());
                b.recv(Peer { rank: source, tag: BUNDLED }, rest);
                for owner in owners {
                    let block = rest.slice(0..expected(source, owner));
                    rest = rest.slice(block.len()..rest.len());
                    match owner == rank {
                        true => b.copy(block, incoming(call, source)),
                        false => b.send(forwarded(owner, source), block),
                    }
                }
            }
        }
        for source in others {
            let (block, relay) = (incoming(call, source), nodes.relay(home, source));
            if is_straight(block.len()) {
                last = Some(b.next_step());
                b.recv(Peer { rank: source, tag: STRAIGHT }, block);
            } else if relay != rank {
                b.recv(forwarded(relay, source), block);
            }
        }
        if last.is_some() {
            received[0] = last;
            received.rotate_left(1);
        }
    }
    keep_own(b, call);
}
