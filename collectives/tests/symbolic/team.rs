//! All ranks' schedules, joined at their edges, in few enough bytes for millions of steps.

use crate::memory::Memory;
use crate::{Verdict, ensure};
use farside_collectives::Operands;
use farside_collectives::schedule::{Action, Buffer, Place, SLOT_MAX, Schedule, Step};
use std::ops::Range;

/// The numbers of a rank's buffers. Its scratch follows.
pub const SEND: usize = 0;
pub const RECV: usize = 1;

/// One rank's schedule, with what it must do.
#[derive(Clone)]
pub struct Part {
    pub schedule: Schedule,
    pub duty: Duty,
}

#[derive(Clone, Default)]
pub struct Duty {
    /// The send and the receive buffer at `start`.
    pub inputs: [Memory; 2],
    /// The receive buffer after a run.
    pub expected: Memory,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Send,
    Recv,
    Fold { theirs_first: bool },
    Combine,
    Copy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spot {
    pub buffer: u16,
    is_stream: bool,
    offset: u32,
}

/// One step, numbered across the team: rank 0's steps come first.
pub struct Node {
    pub kind: Kind,
    /// Whether it is a send that waits for a free slot.
    pub has_credits: bool,
    is_short: bool,
    rank: u32,
    len: u32,
    partner: u32,
    /// The places on its own rank that it reads.
    pub sources: [Option<Spot>; 2],
    pub target: Option<Spot>,
}

impl Node {
    pub fn rank(&self) -> usize {
        self.rank as usize
    }

    /// The node at the other end of its edge.
    pub fn partner(&self) -> Option<usize> {
        (self.partner != u32::MAX).then_some(self.partner as usize)
    }

    /// Whether both ends of its edge must meet for each segment.
    pub fn is_rendezvous(&self) -> bool {
        self.partner().is_some() && !self.is_short
    }
}

/// Which segment of another node a node's segment k waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lag {
    Last,
    Same,
    /// The one a window before k, if there is one.
    Window,
}

/// A list for each node.
struct Lists<T> {
    ends: Vec<u32>,
    items: Vec<T>,
}

impl<T> Lists<T> {
    fn new() -> Self {
        Self { ends: vec![0], items: Vec::new() }
    }

    fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.ends.push(self.items.len() as u32);
    }

    fn of(&self, id: usize) -> &[T] {
        &self.items[self.ends[id] as usize..self.ends[id + 1] as usize]
    }
}

pub struct Member {
    pub nodes: Range<usize>,
    pub buffers: usize,
    pub duty: Duty,
}

/// An edge's sender, receiver and tag, and the node at one end of it.
type End = ([u32; 3], u32);

/// Well-formed schedules in which every edge has two ends.
pub struct Team {
    pub nodes: Vec<Node>,
    waits: Lists<(u32, Lag)>,
    followers: Lists<u32>,
    pub ranks: Vec<Member>,
    pub algorithm: &'static str,
    pub segment: usize,
    window: usize,
    pub synchronizing: bool,
    pub operands: Operands,
}

impl Team {
    pub fn new(parts: impl IntoIterator<Item = Part>, operands: Operands) -> Verdict<Self> {
        let mut parts = parts.into_iter().peekable();
        let Schedule { algorithm, segment, synchronizing, .. } = parts.peek().unwrap().schedule;
        ensure!(segment >= SLOT_MAX && segment % operands.size == 0, "bad segment size {segment}");
        let window = parts.peek().unwrap().schedule.window();
        let (nodes, waits, followers, ranks) = (vec![], Lists::new(), Lists::new(), vec![]);
        let mut team = Self {
            nodes,
            waits,
            followers,
            ranks,
            algorithm,
            segment,
            window,
            synchronizing,
            operands,
        };
        let mut ends = [Vec::new(), Vec::new()];
        for (rank, part) in parts.enumerate() {
            let own = &part.schedule;
            ensure!(
                (own.algorithm, own.segment, own.window(), own.synchronizing)
                    == (algorithm, segment, window, synchronizing),
                "ranks 0 and {rank} chose differently"
            );
            team.add_rank(part, &mut ends)?;
        }
        team.join_edges(ends)?;
        Ok(team)
    }

    /// How many segments a node has. An empty one has one.
    pub fn segments(&self, id: usize) -> usize {
        (self.nodes[id].len as usize).div_ceil(self.segment).max(1)
    }

    /// The nodes that segment `k` of a node waits for, each with how many segments it must have done.
    pub fn needs(&self, id: usize, k: usize) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.waits.of(id).iter().filter_map(move |&(other, lag)| {
            let count = match lag {
                Lag::Last => usize::MAX,
                Lag::Same => k + 1,
                Lag::Window => k.checked_sub(self.window)? + 1,
            };
            Some((other as usize, count.min(self.segments(other as usize))))
        })
    }

    /// The nodes that wait for one.
    pub fn followers(&self, id: usize) -> impl Iterator<Item = usize> {
        self.followers.of(id).iter().map(|&id| id as usize)
    }

    /// Whether a node's sender may fill it before its rank has started.
    pub fn fills_early(&self, id: usize) -> bool {
        let node = &self.nodes[id];
        node.kind == Kind::Recv && node.is_rendezvous() && self.needs(id, 0).next().is_none()
    }

    /// The memory that a node's segment `k` has at `spot`.
    pub fn bytes(&self, id: usize, spot: Spot, k: usize) -> Range<usize> {
        let start =
            spot.offset as usize + if spot.is_stream { k % self.window } else { k } * self.segment;
        start..start + self.segment.min(self.nodes[id].len as usize - k * self.segment)
    }

    pub fn name(&self, id: usize) -> String {
        let rank = self.nodes[id].rank();
        format!("rank {rank}, step {}", id - self.ranks[rank].nodes.start)
    }

    fn add_rank(&mut self, part: Part, [sends, receives]: &mut [Vec<End>; 2]) -> Verdict {
        let (rank, first, steps) =
            (self.ranks.len() as u32, self.nodes.len(), &part.schedule.steps);
        let mut followers = vec![Vec::new(); steps.len()];
        for (index, step) in steps.iter().enumerate() {
            check_form(index, &part, self.operands.size)
                .map_err(|fault| format!("rank {rank}, step {index}: {fault}"))?;
            let id = (first + index) as u32;
            match step.action {
                Action::Send { to, .. } => sends.push(([rank, to.rank as u32, to.tag], id)),
                Action::Recv { from, .. } | Action::Fold { from, .. } => {
                    receives.push(([from.rank as u32, rank, from.tag], id))
                }
                Action::Combine { .. } | Action::Copy { .. } => {}
            }
            let after = step
                .after
                .iter()
                .map(|it| (it.step, if it.by_segment { Lag::Same } else { Lag::Last }));
            let waits = after.chain(step.trailed_by.iter().map(|&it| (it, Lag::Window)));
            waits.clone().for_each(|(other, _)| followers[other].push(id));
            self.waits.push(waits.map(|(other, lag)| ((first + other) as u32, lag)));

            let (kind, sources, target) = parts_of(step);
            let spot = |place: Option<Place>| place.map(|place| spot(place, &part.schedule));
            let (sources, target) = (sources.map(spot), spot(target));
            let len = step.len.try_into().expect("the tests keep under 4 GiB");
            self.nodes.push(Node {
                kind,
                has_credits: false,
                is_short: part.schedule.is_short(step.len),
                rank,
                len,
                partner: u32::MAX,
                sources,
                target,
            });
        }
        followers.into_iter().for_each(|list| self.followers.push(list));
        let buffers = 2 + part.schedule.scratch.len();
        self.ranks.push(Member { nodes: first..self.nodes.len(), buffers, duty: part.duty });
        Ok(())
    }

    fn join_edges(&mut self, [mut sends, mut receives]: [Vec<End>; 2]) -> Verdict {
        ensure!(sends.len() == receives.len(), "an edge has no partner");
        sends.sort_unstable();
        receives.sort_unstable();
        for (&(edge @ [from, to, _], send), &(other, receive)) in sends.iter().zip(&receives) {
            ensure!(edge == other, "edge {:?} has no partner", edge.min(other));
            ensure!(from != to, "rank {from} is its own peer");
            let [sender, receiver] =
                self.nodes.get_disjoint_mut([send as usize, receive as usize]).unwrap();
            ensure!(sender.len == receiver.len, "the ends of edge {edge:?} differ in length");
            let is_answered =
                || sends.binary_search_by_key(&[to, from], |(it, _)| [it[0], it[1]]).is_ok();
            sender.has_credits = !self.synchronizing && !is_answered();
            (sender.partner, receiver.partner) = (receive, send);
        }
        Ok(())
    }
}

/// What a step does, the places that it reads, and the one that it writes.
pub fn parts_of(step: &Step) -> (Kind, [Option<Place>; 2], Option<Place>) {
    match step.action {
        Action::Send { from, .. } => (Kind::Send, [Some(from), None], None),
        Action::Recv { into, .. } => (Kind::Recv, [None, None], Some(into)),
        Action::Fold { with, into, theirs_first, .. } => {
            (Kind::Fold { theirs_first }, [Some(with), None], Some(into))
        }
        Action::Combine { left, right, into } => {
            (Kind::Combine, [Some(left), Some(right)], Some(into))
        }
        Action::Copy { from, into } => (Kind::Copy, [Some(from), None], Some(into)),
    }
}

fn spot(Place { buffer, offset }: Place, schedule: &Schedule) -> Spot {
    let (buffer, is_stream) = match buffer {
        Buffer::Send => (SEND, false),
        Buffer::Recv => (RECV, false),
        Buffer::Scratch(index) => (2 + index, schedule.scratch[index].is_stream),
    };
    Spot { buffer: buffer.try_into().unwrap(), is_stream, offset: offset.try_into().unwrap() }
}

/// Checks what the schedule types require of one step.
fn check_form(index: usize, Part { schedule, duty }: &Part, element_size: usize) -> Verdict {
    let step @ &Step { len, .. } = &schedule.steps[index];
    let (kind, sources, target) = parts_of(step);
    ensure!(step.after.iter().all(|wait| wait.step < index), "it waits for a later step");
    ensure!(step.trailed_by.iter().all(|&other| other > index), "an earlier step trails it");
    for Place { buffer, offset } in sources.into_iter().chain([target]).flatten() {
        let limit = match buffer {
            Buffer::Send => schedule.send_len,
            Buffer::Recv => schedule.recv_len,
            Buffer::Scratch(index) => {
                ensure!(offset == 0 || !schedule.scratch[index].is_stream, "it is inside a stream");
                schedule.scratch[index].len
            }
        };
        ensure!(offset + len <= limit, "it goes past its buffer");
        ensure!(offset % element_size == 0 && len % element_size == 0, "it splits an element");
    }
    let Some(into) = target else { return Ok(()) };
    ensure!(into.buffer != Buffer::Send, "it writes the send buffer");
    let allowed = |from: Place| {
        from.buffer != into.buffer
            || from.offset.abs_diff(into.offset) >= len
            || (from == into && kind != Kind::Copy)
    };
    ensure!(sources.into_iter().flatten().all(allowed), "its operands overlap");
    let is_early = kind == Kind::Recv && !schedule.is_short(len) && step.after.is_empty();
    let hits_input =
        into.buffer == Buffer::Recv && duty.inputs[RECV].has_any(into.offset..into.offset + len);
    ensure!(!(is_early && hits_input), "it may overwrite input before the start");
    Ok(())
}
