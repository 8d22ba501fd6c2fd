//! Planning: from a schedule to an engine whose edges know their other ends.
//!
//! A rank exposes its buffers and a board, grants them to the partners that need them, and swaps
//! one description with each partner. It waits for nobody else. From [`lay_out`] on, every rank is
//! a job rank.

use super::description::{Description, End, Post};
use super::direct::{DirectReceiver, DirectSender, FarEnd};
use super::edge::{Fold, LINE, Sink, Wire};
use super::slot::{SlotReceiver, SlotSender, Slots};
use super::{Engine, Holdings, Mover, Stage, Step};
use crate::schedule::{self, Action, Buffer, Peer, Place, SLOT_MAX, Schedule};
use crate::{Group, Team};
use farside_datatype::Kernel;
use farside_transport::{
    Access, Attachment, ErrorKind, Exposure, GrantId, Local, Memory, Rank, Result, error,
};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

/// The order of an engine's regions. The board is revoked first, which is how partners see it go.
const BOARD: usize = 0;
const fn region_of(buffer: Buffer) -> usize {
    match buffer {
        Buffer::Send => 1,
        Buffer::Recv => 2,
        Buffer::Scratch(_) => unreachable!(),
    }
}

pub(crate) fn assemble(
    team: &Team,
    name: String,
    schedule: &Schedule,
    kernel: Option<Kernel>,
    buffers: [Memory; 2],
) -> Result<Engine> {
    let (holdings, locals, claims) = Default::default();
    let mut assembly = Assembly { team, name, schedule, kernel, holdings, locals, claims };
    let steps = assembly.build(buffers);
    let Assembly { name, holdings, .. } = assembly;
    let steps = match steps {
        Ok(steps) => steps,
        Err(error) => {
            team.transport().with(|endpoint| holdings.give_back(endpoint, &[]));
            return Err(error);
        }
    };
    let is_early = |step: &schedule::Step| {
        matches!(step.action, Action::Recv { .. }) && step.len > SLOT_MAX && step.after.is_empty()
    };
    Ok(Engine {
        name,
        early: (0..steps.len()).filter(|&index| is_early(&schedule.steps[index])).collect(),
        is_segmented: steps.iter().any(|step| step.segments > 1),
        steps: steps.into(),
        holdings,
        segment: schedule.segment,
        run: 0,
        stage: Stage::Idle,
        first: 0,
        receiving: 0,
        failure: None,
    })
}

/// This rank's end of an edge.
struct Edge {
    peer: Peer,
    end: End,
    /// Present if the edge is short.
    slots: Option<Slots>,
    /// The bytes that the peer may use directly.
    shared: Option<Place>,
}

/// The edge of each step that has one, and the size of the board that they need.
fn lay_out(schedule: &Schedule, group: &Group) -> (Vec<Option<Edge>>, usize) {
    let ends = schedule.steps.iter().map(|step| match step.action {
        Action::Send { to, from } => Some((to, true, Some(from))),
        Action::Recv { from, into } => Some((from, false, Some(into))),
        Action::Fold { from, .. } => Some((from, false, None)),
        Action::Copy { .. } | Action::Combine { .. } => None,
    });
    let ways: BTreeSet<_> =
        ends.clone().flatten().map(|(peer, sends, _)| (peer.rank, sends)).collect();
    let mut board_len = 0;
    let edges = ends.zip(&schedule.steps).map(|(end, step)| {
        let (peer, sends, place) = end?;
        let paced = schedule.synchronizing || ways.contains(&(peer.rank, !sends));
        let slots = (step.len <= SLOT_MAX).then(|| Slots::new(step.len, !paced));
        let rank = group.job_rank(peer.rank).expect("a schedule keeps to its team");
        let (board, prompt) = (board_len, step.after.is_empty());
        let end = End { sends, prompt, tag: peer.tag, len: step.len, board, buffer: None };
        let shared = place.filter(|_| slots.is_none());
        let edge = Edge { peer: Peer { rank, ..peer }, end, slots, shared };
        board_len += edge.board_len();
        Some(edge)
    });
    (edges.collect(), board_len)
}

impl Edge {
    fn board_len(&self) -> usize {
        self.slots.filter(|_| !self.end.sends).map_or(LINE, Slots::board_len)
    }
}

/// Points each fold to the first send that takes just its result and waits for nothing else.
fn add_echoes(schedule: &Schedule, steps: &mut [Step]) {
    for (index, send) in schedule.steps.iter().enumerate().rev() {
        if let (Action::Send { from, .. }, [after]) = (send.action, &send.after[..])
            && let fold = &schedule.steps[after.step]
            && matches!(fold.action, Action::Fold { into, .. } if into == from && fold.len == send.len)
        {
            steps[after.step].echo = Some(index);
        }
    }
}

/// What a partner has described: its board, and its ends by (whether it sends, tag).
struct Partner {
    board: Arc<Attachment>,
    ends: BTreeMap<(bool, u32), VecDeque<End>>,
}

struct Assembly<'a> {
    team: &'a Team,
    name: String,
    schedule: &'a Schedule,
    kernel: Option<Kernel>,
    holdings: Holdings,
    /// The bytes of each region in `holdings`.
    locals: Vec<Local>,
    claims: BTreeMap<(Rank, u64), Arc<Attachment>>,
}

impl Assembly<'_> {
    fn build(&mut self, [send, recv]: [Memory; 2]) -> Result<Vec<Step>> {
        let (mut edges, board_len) = lay_out(self.schedule, self.team.group());
        let shares =
            |buffer| edges.iter().flatten().any(|e| e.shared.is_some_and(|p| p.buffer == buffer));
        self.expose(self.team.transport().allocate(board_len)?, Access::Write, false);
        self.expose(send, Access::Read, shares(Buffer::Send));
        self.expose(recv, Access::Write, shares(Buffer::Recv));

        let descriptions = self.describe(&mut edges)?;
        let mut partners = self.swap(descriptions)?;
        let steps = self.schedule.steps.iter().zip(edges).map(|(step, edge)| {
            let mover = self.mover(step, edge, &mut partners)?;
            let uses_recv = match step.action {
                Action::Send { from, .. } => from.buffer == Buffer::Recv && step.len > 0,
                _ => true,
            };
            let segments = step.len.div_ceil(self.schedule.segment).max(1) as u64;
            Ok(Step {
                mover,
                after: step.after[..].into(),
                segments,
                done: 0,
                uses_recv,
                echo: None,
            })
        });
        let mut steps = steps.collect::<Result<Vec<_>>>()?;
        let unmet = |partner: &Partner| partner.ends.values().any(|ends| !ends.is_empty());
        if let Some((&rank, _)) = partners.iter().find(|(_, partner)| unmet(partner)) {
            return Err(self.disagreement(rank));
        }
        self.add_landings(&mut steps)?;
        add_echoes(self.schedule, &mut steps);
        Ok(steps)
    }

    fn expose(&mut self, memory: Memory, access: Access, register: bool) -> Local {
        let (region, local) = self.team.transport().with(|endpoint| {
            let region = endpoint.expose(memory, Exposure { register, ..Exposure::new(access) });
            let local = endpoint.local(&region);
            (region, local)
        });
        self.holdings.regions.push(region);
        self.locals.push(local);
        local
    }

    /// Grants each partner what it needs, and says so in a description for each.
    fn describe(&self, edges: &mut [Option<Edge>]) -> Result<BTreeMap<Rank, Description>> {
        let mut grants = BTreeMap::new();
        let mut grant = |region: usize, rank| -> Result<GrantId> {
            if let Some(&grant) = grants.get(&(region, rank)) {
                return Ok(grant);
            }
            let transport = self.team.transport();
            let grant = transport.with(|e| e.grant(&self.holdings.regions[region], rank))?;
            Ok(*grants.entry((region, rank)).or_insert(grant))
        };
        let mut descriptions = BTreeMap::new();
        for Edge { peer, end, shared, .. } in edges.iter_mut().flatten() {
            let board = grant(BOARD, peer.rank)?;
            if let Some(place) = shared {
                end.buffer = Some((grant(region_of(place.buffer), peer.rank)?, place.offset));
            }
            let new = || Description { name: self.name.clone(), board, ends: Vec::new() };
            descriptions.entry(peer.rank).or_insert_with(new).ends.push(*end);
        }
        Ok(descriptions)
    }

    /// Ranks that disagree may wait for each other in a circle. So descriptions are read as they
    /// come, even from a rank that is no partner, and the first that differs ends the planning.
    fn swap(&mut self, mine: BTreeMap<Rank, Description>) -> Result<BTreeMap<Rank, Partner>> {
        let post = Post::new(self.team);
        for (&rank, description) in &mine {
            post.send(rank, description)?;
        }
        let mut partners = BTreeMap::new();
        while let Some(&awaited) = mine.keys().find(|rank| !partners.contains_key(*rank)) {
            let (rank, theirs) = post.recv(awaited).map_err(|cause| match cause.kind() {
                ErrorKind::PeerLeft(rank) => error!(
                    PeerLeft(rank),
                    "rank {rank} finished without joining {}. Every rank must call each collective",
                    self.name
                ),
                _ => cause,
            })?;
            partners.insert(rank, self.meet(rank, theirs)?);
            if !mine.contains_key(&rank) {
                return Err(self.disagreement(rank));
            }
        }
        Ok(partners)
    }

    fn meet(&mut self, rank: Rank, theirs: Description) -> Result<Partner> {
        let mut partner = Partner { board: self.claim(rank, theirs.board)?, ends: BTreeMap::new() };
        for end in theirs.ends {
            end.buffer.map(|(grant, _)| self.claim(rank, grant)).transpose()?;
            partner.ends.entry((end.sends, end.tag)).or_default().push_back(end);
        }
        if theirs.name != self.name {
            return Err(error!(
                Mismatch,
                "rank {} planned {}, but rank {rank} planned {}. All ranks must plan the same \
                 collectives in the same order",
                self.team.transport().rank(),
                self.name,
                theirs.name
            ));
        }
        Ok(partner)
    }

    fn claim(&mut self, rank: Rank, grant: GrantId) -> Result<Arc<Attachment>> {
        if let Some(attachment) = self.claims.get(&(rank, grant.0)) {
            return Ok(attachment.clone());
        }
        let attachment = self.team.transport().with(|endpoint| endpoint.claim(rank, grant))?;
        self.holdings.attachments.push(attachment.clone());
        Ok(self.claims.entry((rank, grant.0)).or_insert(attachment).clone())
    }

    fn disagreement(&self, rank: Rank) -> farside_transport::Error {
        let (me, name) = (self.team.transport().rank(), &self.name);
        error!(Mismatch, "ranks {me} and {rank} disagree on what they send each other in {name}")
    }

    fn mover(
        &mut self,
        step: &schedule::Step,
        edge: Option<Edge>,
        partners: &mut BTreeMap<Rank, Partner>,
    ) -> Result<Mover> {
        let at = |place: Place| self.locals[region_of(place.buffer)].slice(place.offset, step.len);
        let (local, fold) = match step.action {
            Action::Combine { .. } => unreachable!(),
            Action::Copy { from, into } => {
                return Ok(Mover::Copy { from: at(from).bytes(), into: at(into).bytes() });
            }
            Action::Send { from: place, .. } | Action::Recv { into: place, .. } => {
                (at(place), None)
            }
            Action::Fold { with, into, theirs_first, .. } => {
                let kernel = self.kernel.expect("a schedule that folds has a kernel");
                (at(into), Some(Fold { kernel, with: at(with).bytes(), theirs_first }))
            }
        };
        let edge = edge.expect("every step but a copy has an edge");
        let (rank, mine) = (edge.peer.rank, edge.end);
        let partner = partners.get_mut(&rank).expect("every peer was met");
        let theirs = partner.ends.get_mut(&(!mine.sends, mine.tag)).and_then(VecDeque::pop_front);
        let theirs = theirs.ok_or_else(|| self.disagreement(rank))?;
        if theirs.len != mine.len {
            let (me, name) = (self.team.transport().rank(), &self.name);
            let ((from, sent), (to, expected)) = match mine.sends {
                true => ((me, mine.len), (rank, theirs.len)),
                false => ((rank, theirs.len), (me, mine.len)),
            };
            return Err(error!(
                Mismatch,
                "in {name}, rank {from} sends {sent} bytes where rank {to} expects {expected}"
            ));
        }
        let board = self.locals[BOARD].bytes().slice(mine.board, edge.board_len());
        let wire = Wire { mine: board, peer: partner.board.clone(), theirs: theirs.board };
        let far = theirs.buffer.map(|(grant, offset)| FarEnd {
            buffer: self.claims[&(rank, grant.0)].clone(),
            offset,
        });
        let sink = Sink { into: local, fold };
        Ok(match (edge.slots, mine.sends) {
            (Some(slots), true) => Mover::SlotSender(SlotSender::new(wire, slots, local)),
            (Some(slots), false) => Mover::SlotReceiver(SlotReceiver { wire, slots, sink }),
            (None, true) => Mover::DirectSender(DirectSender::new(wire, local, far)),
            (None, false) => {
                let from = far.ok_or_else(|| self.disagreement(rank))?;
                Mover::DirectReceiver(DirectReceiver::new(wire, sink, from, theirs.prompt))
            }
        })
    }

    /// Gives each fold whose operand is not mapped its part of one landing area.
    fn add_landings(&mut self, steps: &mut [Step]) -> Result<()> {
        let mut total = 0;
        let mut parts = Vec::new();
        for step in steps {
            if let Mover::DirectReceiver(edge) = &mut step.mover
                && let len @ 1.. = edge.landing_len(self.schedule.segment)
            {
                parts.push((edge, total, len));
                total += len.next_multiple_of(LINE);
            }
        }
        if total > 0 {
            let area = self.expose(self.team.transport().allocate(total)?, Access::Read, true);
            parts.into_iter().for_each(|(edge, at, len)| edge.landing = Some(area.slice(at, len)));
        }
        Ok(())
    }
}
