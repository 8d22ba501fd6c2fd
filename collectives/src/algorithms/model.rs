//! The cost model, which chooses an algorithm and a segment size.
//!
//! Invariant: it computes in integers, from [`Terms`] alone, so all ranks choose alike.

use super::Algorithm;
use crate::Operands;
use crate::schedule::{SLOT_MAX, WINDOW};
use farside_transport::Slab;

/// The most bytes in a segment on one node, unless an element has more: few enough to stay in cache.
pub const NODE_SEGMENT: usize = 128 << 10;

/// The same across nodes: enough to hide a message's cost.
pub const NETWORK_SEGMENT: usize = 256 << 10;

/// What a reduction's [`memory_bound`](crate::schedule::Schedule::memory_bound) stays within,
/// unless two elements are more.
pub const MEMORY_BUDGET: usize = 48 << 20;

/// Longer elements are always reduced frugally, since the user's operation may unpack two more.
pub const ELEMENT_MAX: usize = 4 << 20;

/// An edge is cut into this many segments if it can be, so that its two ends work at once.
const SEGMENTS: usize = 4;

/// The segment where ranks do not share the edges' lengths, and the length that they are taken to have.
pub(super) const UNSHARED_SEGMENT: usize = 64 << 10;
pub(super) const UNSHARED_LEN: usize = SEGMENTS * UNSHARED_SEGMENT;

/// The most bytes in all blocks, for an algorithm that keeps them in whole scratch buffers.
const SMALL_TOTAL_MAX: usize = 16 << 20;

/// Picoseconds.
pub(super) type Time = u128;

/// What it takes to move bytes between two ranks.
#[derive(Clone, Copy)]
pub(super) struct Link {
    /// From a send to its arrival.
    latency: Time,
    /// From one message of a rank to its next.
    gap: Time,
    byte: Time,
}

const NODE: Link = Link { latency: 50_000, gap: 20_000, byte: 40 };
const NETWORK: Link = Link { latency: 1_500_000, gap: 250_000, byte: 80 };

/// What reducing a byte adds to receiving it.
const FOLD: Time = 20;

/// A long edge takes this many messages in a row: an offer, a read, and its answer.
const HANDSHAKE: Time = 3;

/// What a step that copies a few bytes takes.
pub(super) const COPY: Time = 10_000;

/// What it takes to close a connection and open another: a handshake, and several commands to the
/// adapter at each end.
const RECONNECT: Time = 200_000_000;

impl Link {
    /// The same for bytes that are reduced as they arrive.
    pub fn folding(self) -> Self {
        Self { byte: self.byte + FOLD, ..self }
    }

    /// The same when so many ranks use it at once.
    fn shared_by(self, ranks: usize) -> Self {
        Self { gap: self.gap * ranks as Time, byte: self.byte * ranks as Time, ..self }
    }

    /// A round in which a rank has so many `edges`, of `bytes` each, in one direction.
    pub fn round(self, edges: usize, bytes: usize) -> Time {
        let trips = if bytes > SLOT_MAX { HANDSHAKE } else { 1 };
        let each = trips * self.gap + bytes as Time * self.byte;
        if edges == 0 { 0 } else { trips * self.latency + edges as Time * each }
    }

    /// `rounds` such rounds, one after the other.
    pub fn rounds(self, rounds: usize, edges: usize, bytes: usize) -> Time {
        self.round(edges, bytes).saturating_mul(rounds as Time)
    }

    /// The same if each follows the one before by a segment.
    pub fn pipeline(self, rounds: usize, edges: usize, bytes: usize, segment: usize) -> Time {
        let first = bytes.min(segment);
        let rest = edges as Time * (bytes - first) as Time * self.byte;
        let handshakes = self.round(edges, bytes) - self.round(edges, first) - rest;
        rounds as Time * (self.round(edges, first) + handshakes) + rest
    }
}

/// What the ranks know of each other's lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lengths {
    Even,
    Listed,
    Unshared,
}

/// What all ranks know of a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub ranks: usize,
    /// At most `ranks`.
    pub node_size: usize,
    pub connections: usize,
    pub lengths: Lengths,
    /// Of the mean block, or else of the vector.
    pub bytes: usize,
    /// Of the longest block.
    pub longest: usize,
    pub operands: Option<Operands>,
    /// On a node, edges of up to this many bytes have segments that fit slabs.
    pub traded_max: usize,
}

impl Terms {
    pub fn nodes(&self) -> usize {
        self.ranks.div_ceil(self.node_size)
    }

    /// Whether there are several nodes, with several ranks.
    pub fn has_levels(&self) -> bool {
        1 < self.node_size && self.node_size < self.ranks
    }

    pub fn commutes(&self) -> bool {
        self.operands.is_some_and(|of| of.commutes)
    }

    pub fn element(&self) -> usize {
        self.operands.map_or(1, |of| of.size)
    }

    /// The bytes of so many blocks.
    pub fn of(&self, blocks: usize) -> usize {
        self.bytes.saturating_mul(blocks)
    }

    /// Whether the blocks may be kept in whole scratch buffers.
    pub fn is_small(&self) -> bool {
        self.bytes <= SLOT_MAX && self.of(self.ranks) <= SMALL_TOTAL_MAX
    }

    /// The link within a node.
    pub fn near(&self) -> Link {
        NODE
    }

    /// The slowest link that the team has, for a node's only user.
    pub fn far(&self) -> Link {
        self.at(1)
    }

    /// The slowest link when each rank sends to the one `distance` away.
    pub fn at(&self, distance: usize) -> Link {
        if self.nodes() == 1 { NODE } else { NETWORK.shared_by(distance.min(self.node_size)) }
    }

    /// The same if that one differs from it in just one `bit`.
    pub fn at_bit(&self, bit: usize) -> Link {
        let is_aligned = self.node_size.is_power_of_two() && self.ranks.is_power_of_two();
        if is_aligned && bit < self.node_size { NODE } else { self.at(bit) }
    }

    /// The same when all ranks send everywhere.
    pub fn crowded(&self) -> Link {
        self.at(self.ranks)
    }

    /// What so many `partners` on other nodes add. If a rank cannot stay connected to them all, it has
    /// closed each connection by the time that it needs it again.
    pub fn reconnecting(&self, partners: usize) -> Time {
        if partners > self.connections { partners as Time * RECONNECT } else { 0 }
    }

    /// The segment for edges of `len` bytes, before rounding to elements.
    pub fn segment(&self, len: usize) -> usize {
        let (least, most) = match self.nodes() {
            1 => (16 << 10, if len <= self.traded_max { Slab::LEN } else { NODE_SEGMENT }),
            _ => (32 << 10, NETWORK_SEGMENT),
        };
        len.div_ceil(SEGMENTS).clamp(least, most).next_multiple_of(SLOT_MAX)
    }
}

/// What an algorithm would take.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub time: Time,
    /// The most bytes in an edge or a stream.
    pub len: usize,
    /// The most edges and streams that any rank has.
    pub rooms: usize,
    /// The most bytes in any rank's whole scratch buffers.
    pub whole: usize,
}

impl Estimate {
    /// For an algorithm with no whole scratch buffer.
    pub fn new(time: Time, len: usize, rooms: usize) -> Self {
        Self { time, len, rooms, whole: 0 }
    }

    /// The same for an algorithm in which some rank has an edge to every other.
    pub fn reaching_all(self, terms: &Terms) -> Self {
        let reconnecting = terms.reconnecting(terms.ranks - terms.node_size);
        Self { time: self.time.saturating_add(reconnecting), ..self }
    }

    /// The best segment that keeps to the budget, or else the shortest that there can be.
    pub fn segment(&self, terms: &Terms) -> usize {
        let (mut target, element) = (terms.segment(self.len), terms.element());
        if self.memory(target) > MEMORY_BUDGET {
            let affordable = MEMORY_BUDGET.saturating_sub(self.whole) / (WINDOW * self.rooms + 2);
            target = affordable - affordable % SLOT_MAX;
        }
        (target - target % element).max(SLOT_MAX.next_multiple_of(element))
    }

    fn memory(&self, segment: usize) -> usize {
        let room = self.len.min(segment.saturating_mul(WINDOW));
        let parts = [self.whole, room.saturating_mul(self.rooms), segment, segment];
        parts.into_iter().fold(0, usize::saturating_add)
    }
}

pub(super) struct Choice {
    pub algorithm: &'static Algorithm,
    pub segment: usize,
    pub time: Time,
}

/// Being `wanted` counts first, then time, and then the order of the table. A reduction gets only
/// an algorithm that keeps to the budget, and so perhaps none.
pub(super) fn choose(
    algorithms: &'static [Algorithm],
    terms: &Terms,
    wanted: Option<&str>,
) -> Option<Choice> {
    let mut best: Option<Choice> = None;
    let rank = |algorithm: &Algorithm, time| (wanted != Some(algorithm.name), time);
    for algorithm in algorithms {
        let Some(estimate @ Estimate { time, .. }) = (algorithm.estimate)(terms) else { continue };
        if best.as_ref().is_some_and(|it| rank(it.algorithm, it.time) <= rank(algorithm, time)) {
            continue;
        }
        let segment = estimate.segment(terms);
        let fits =
            |of: Operands| of.size <= ELEMENT_MAX && estimate.memory(segment) <= MEMORY_BUDGET;
        if terms.operands.is_none_or(fits) {
            best = Some(Choice { algorithm, segment, time });
        }
    }
    best
}
