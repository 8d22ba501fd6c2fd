//! All ranks' schedules, joined at their edges.

use crate::{Verdict, ensure};
use farside_collectives::schedule::{Action, Buffer, Place, SLOT_MAX, Schedule, Step};
use std::ops::Range;

/// One step, numbered across the team: rank 0's steps come first.
pub struct Node {
    pub rank: usize,
    /// Its index in that rank's schedule.
    pub index: usize,
    pub step: Step,
    /// How many segments it has. An empty step has one.
    pub segments: usize,
    /// The node at the other end of its edge.
    pub partner: Option<usize>,
    /// Whether it is a send that waits for a free slot.
    pub has_credits: bool,
    /// The nodes that wait for it.
    pub followers: Vec<usize>,
}

impl Node {
    pub fn is_send(&self) -> bool {
        matches!(self.step.action, Action::Send { .. })
    }

    /// Whether both ends of its edge must meet for each segment.
    pub fn is_rendezvous(&self) -> bool {
        self.partner.is_some() && self.step.len > SLOT_MAX
    }

    /// Whether its sender may fill it before its rank has started.
    pub fn fills_early(&self) -> bool {
        let is_recv = matches!(self.step.action, Action::Recv { .. });
        is_recv && self.is_rendezvous() && self.step.after.is_empty()
    }

    /// The place on its own rank that it reads.
    pub fn source(&self) -> Option<Place> {
        match self.step.action {
            Action::Send { from, .. } | Action::Copy { from, .. } => Some(from),
            Action::Fold { with, .. } => Some(with),
            Action::Recv { .. } | Action::Combine { .. } => None,
        }
    }

    /// The place that it writes.
    pub fn target(&self) -> Option<Place> {
        match self.step.action {
            Action::Recv { into, .. } | Action::Fold { into, .. } | Action::Copy { into, .. } => {
                Some(into)
            }
            Action::Send { .. } | Action::Combine { .. } => None,
        }
    }

    /// Its edge's sender, receiver and tag.
    fn edge(&self) -> Option<(usize, usize, u32)> {
        match self.step.action {
            Action::Send { to, .. } => Some((self.rank, to.rank, to.tag)),
            Action::Recv { from, .. } | Action::Fold { from, .. } => {
                Some((from.rank, self.rank, from.tag))
            }
            Action::Copy { .. } | Action::Combine { .. } => None,
        }
    }
}

/// Well-formed schedules in which every edge has two ends.
pub struct Team {
    pub nodes: Vec<Node>,
    /// Each rank's nodes.
    pub ranks: Vec<Range<usize>>,
    pub segment: usize,
    pub synchronizing: bool,
    /// The longest send buffer.
    pub stride: usize,
}

impl Team {
    pub fn new(schedules: &[Schedule], element_size: usize) -> Verdict<Self> {
        let Schedule { algorithm, segment, synchronizing, .. } = schedules[0];
        ensure!(segment >= SLOT_MAX && segment % element_size == 0, "bad segment size {segment}");
        let stride = schedules.iter().map(|schedule| schedule.send_len).max().unwrap_or(0);
        let mut team = Self { nodes: vec![], ranks: vec![], segment, synchronizing, stride };
        for (rank, own) in schedules.iter().enumerate() {
            ensure!(
                (own.algorithm, own.segment, own.synchronizing)
                    == (algorithm, segment, synchronizing),
                "ranks 0 and {rank} chose differently"
            );
            team.add_rank(own, element_size)?;
        }
        team.join_edges()?;
        Ok(team)
    }

    /// The bytes of `node`'s segment `k` at `place`.
    pub fn bytes(&self, node: &Node, place: Place, k: usize) -> Range<usize> {
        place.offset + k * self.segment..place.offset + node.step.len.min((k + 1) * self.segment)
    }

    fn add_rank(&mut self, schedule: &Schedule, element_size: usize) -> Verdict {
        let (rank, first) = (self.ranks.len(), self.nodes.len());
        for (index, step) in schedule.steps.iter().enumerate() {
            let node = Node {
                rank,
                index,
                step: step.clone(),
                segments: step.len.div_ceil(self.segment).max(1),
                partner: None,
                has_credits: false,
                followers: Vec::new(),
            };
            check_form(&node, schedule, element_size)
                .map_err(|fault| format!("rank {rank}, step {index}: {fault}"))?;
            for wait in &step.after {
                self.nodes[first + wait.step].followers.push(first + index);
            }
            self.nodes.push(node);
        }
        self.ranks.push(first..self.nodes.len());
        Ok(())
    }

    fn join_edges(&mut self) -> Verdict {
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for (id, node) in self.nodes.iter().enumerate() {
            let ends = if node.is_send() { &mut sends } else { &mut receives };
            ends.extend(node.edge().map(|edge| (edge, id)));
        }
        ensure!(sends.len() == receives.len(), "an edge has no partner");
        sends.sort_unstable();
        receives.sort_unstable();
        for (&(edge, send), &(other, receive)) in sends.iter().zip(&receives) {
            ensure!(edge == other, "edge {:?} has no partner", edge.min(other));
            ensure!(
                self.nodes[send].step.len == self.nodes[receive].step.len,
                "the ends of edge {edge:?} differ in length"
            );
            let is_answered =
                || sends.binary_search_by_key(&(edge.1, edge.0), |(it, _)| (it.0, it.1)).is_ok();
            self.nodes[send].has_credits = !self.synchronizing && !is_answered();
            self.nodes[send].partner = Some(receive);
            self.nodes[receive].partner = Some(send);
        }
        Ok(())
    }
}

/// Checks what the schedule types require of one step.
fn check_form(node: &Node, schedule: &Schedule, element_size: usize) -> Verdict {
    let Step { len, ref after, action, .. } = node.step;
    ensure!(after.iter().all(|wait| wait.step < node.index), "it waits for a later step");
    ensure!(node.edge().is_none_or(|(from, to, _)| from != to), "its peer is its own rank");
    for Place { buffer, offset } in [node.source(), node.target()].into_iter().flatten() {
        let limit = if buffer == Buffer::Send { schedule.send_len } else { schedule.recv_len };
        ensure!(offset + len <= limit, "it goes past its buffer");
        ensure!(offset % element_size == 0 && len % element_size == 0, "it splits an element");
    }
    if let Some(into) = node.target() {
        ensure!(into.buffer == Buffer::Recv, "it writes the send buffer");
        let allowed = |from: Place| {
            from.buffer != into.buffer
                || from.offset.abs_diff(into.offset) >= len
                || (from == into && matches!(action, Action::Fold { .. }))
        };
        ensure!(node.source().is_none_or(allowed), "its operands overlap");
    }
    Ok(())
}
