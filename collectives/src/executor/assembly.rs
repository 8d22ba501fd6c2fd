//! Planning: from a schedule to an executor whose edges know their other ends.
//!
//! A rank exposes a signal area and the bytes of its long edges, grants them to the partners that need
//! them, and swaps one description with each partner. It waits for nobody else. From
//! [`Assembly::lay_out`] on, every rank is a job rank.

use super::buffer::StepBuffer;
use super::description::{Description, End, Post, Share};
use super::direct::{DirectReceiver, DirectSender, FarEnd, Preference};
use super::edge::{LINE, Signals};
use super::parts::{Part, Places, lay_out, peer_of, rooms_in};
use super::plan_memory::PlanMemory;
use super::slot::{SlotReceiver, SlotSender, Slots};
use super::{Executor, StepKind};
use crate::buffers::Buffers;
use crate::pattern::Stretch;
use crate::schedule::{Action, Buffer, Peer, Place, Schedule, Step, WINDOW};
use crate::{Call, Team, View};
use farside_transport::{Access, Attachment, Error, ErrorKind, Local, Rank, Result, error};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

/// # Safety
/// Memory that `buffers` does not own must stay valid until the executor has given it back, or the
/// job has failed.
pub(crate) unsafe fn assemble(team: &Team, call: &Call<'_>, buffers: Buffers) -> Result<Executor> {
    let schedule = match call.schedule(team.shape()) {
        Ok(schedule) => schedule,
        Err(refusal) => return Err(refusal.with_memory(buffers.owned)),
    };
    let owned = buffers.owned.len();
    let transport = team.transport();
    let is_far = |step: &Step| peer_of(step).is_some_and(|(peer, _)| !team.is_near(peer.rank));
    let registers = schedule.steps.iter().any(|step| !schedule.is_short(step.len) && is_far(step));
    let mut memory = PlanMemory::new(transport, registers);
    memory.resources.fails_job = buffers.owned.is_empty();
    let accesses = [Access::Read, Access::Write].into_iter().skip(2 - buffers.owned.len());
    buffers.owned.into_iter().zip(accesses).for_each(|(owned, access)| memory.adopt(owned, access));

    let name = call.to_string();
    let mut assembly =
        Assembly { team, name: &name, schedule: &schedule, views: &buffers.views, memory };
    // SAFETY: the same contract.
    let kinds = unsafe { assembly.build(call) };
    let mut resources = assembly.memory.resources;
    match kinds {
        Ok(kinds) => Ok(Executor::new(name, call, team.shape(), &schedule, kinds, resources)),
        // No partner touches a buffer before this rank has opened a run.
        Err(error) => {
            let owned = transport.with(|worker| {
                resources.revoke(worker);
                let owned = Vec::from_iter(resources.callers.drain(..owned));
                resources.give_back(worker, &[]);
                owned
            });
            let owned = Vec::from_iter(owned.into_iter().map(|it| transport.take_back(it)));
            Err(error.with_memory(owned.into_iter().collect::<Result<_>>().unwrap_or_default()))
        }
    }
}

/// This rank's end of an edge.
struct Edge {
    rank: Rank,
    is_near: bool,
    /// Whether the two ranks also have an edge the other way.
    is_mutual: bool,
    end: End,
    /// Present if the edge is short.
    slots: Option<Slots>,
    /// The size of its staging or landing area, if it needs one; and then that area.
    room_len: usize,
    room: Option<Local>,
}

impl Edge {
    fn area_len(&self) -> usize {
        self.slots.filter(|_| !self.end.sends).map_or(LINE, Slots::area_len)
    }
}

fn holds(region: &Attachment, offset: usize, len: usize) -> bool {
    offset.checked_add(len).is_some_and(|end| end <= region.size())
}

/// What a partner has described: its signal area, and its ends by (whether it sends, tag).
struct Partner {
    area: Arc<Attachment>,
    ends: BTreeMap<(bool, u32), VecDeque<End>>,
}

struct Assembly<'a> {
    team: &'a Team,
    name: &'a str,
    schedule: &'a Schedule,
    views: &'a [View; 2],
    memory: PlanMemory<'a>,
}

impl Assembly<'_> {
    unsafe fn build(&mut self, call: &Call<'_>) -> Result<Vec<StepKind>> {
        let (schedule, reducer) = (self.schedule, call.reducer.as_ref());
        let (mut edges, area_len) = self.lay_out();
        let area = self.memory.allocate(area_len, true)?;
        let scratch = self.memory.allocate(lay_out(schedule.rooms()), false)?;
        let scratch = Vec::from_iter(rooms_in(scratch, schedule.rooms()));
        let places = Places::new(schedule, self.views, (&scratch, &Stretch::None), reducer);
        let mut parts = Vec::from_iter(schedule.steps.iter().map(|it| places.part(it)));
        self.make_room(&mut edges, &parts)?;

        let mut descriptions = BTreeMap::new();
        for ((edge, part), step) in edges.iter_mut().zip(&mut parts).zip(&schedule.steps) {
            let Some(edge) = edge else { continue };
            let area = self.memory.share(area.bytes(), Access::Write, edge.rank)?.0.grant;
            if edge.slots.is_none() {
                // SAFETY: the caller vouches for the views.
                unsafe { self.share(edge, part, step) }?;
            }
            let new = || Description { name: self.name.into(), area, ends: Vec::new() };
            descriptions.entry(edge.rank).or_insert_with(new).ends.push(edge.end);
        }
        let mut partners = self.swap(descriptions)?;
        let kinds = edges.into_iter().zip(parts).map(|(edge, part)| match (edge, part) {
            (_, Part::Local(kind)) => Ok(kind),
            (edge, part) => self.kind(edge.expect("it has a peer"), part, area, &mut partners),
        });
        let kinds = kinds.collect::<Result<_>>()?;
        let unmet = |partner: &Partner| partner.ends.values().any(|ends| !ends.is_empty());
        match partners.iter().find(|(_, partner)| unmet(partner)) {
            Some((&rank, _)) => Err(self.disagreement(rank)),
            None => Ok(kinds),
        }
    }

    /// The edge of each step that has one, and the size of the signal area that they need.
    fn lay_out(&self) -> (Vec<Option<Edge>>, usize) {
        let Schedule { steps, synchronizing, .. } = self.schedule;
        let ways: BTreeSet<_> =
            steps.iter().filter_map(peer_of).map(|(peer, sends)| (peer.rank, sends)).collect();
        let mut area_len = 0;
        let edges = steps.iter().map(|step| {
            let (Peer { rank, tag }, sends) = peer_of(step)?;
            let is_mutual = ways.contains(&(rank, !sends));
            let paced = *synchronizing || is_mutual;
            let prompt = step.after.is_empty();
            let edge = Edge {
                rank: self.team.group().job_rank(rank).expect("a schedule keeps to its team"),
                is_near: self.team.is_near(rank),
                is_mutual,
                end: End {
                    sends,
                    prompt,
                    has_room: false,
                    tag,
                    len: step.len,
                    area: area_len,
                    bytes: None,
                },
                slots: self.schedule.is_short(step.len).then(|| Slots::new(step.len, !paced)),
                room_len: 0,
                room: None,
            };
            area_len += edge.area_len();
            Some(edge)
        });
        (edges.collect(), area_len)
    }

    /// Whether the peer of `edge` can use `buffer` directly.
    fn is_in_reach(&self, edge: &Edge, buffer: &StepBuffer) -> bool {
        buffer
            .room()
            .is_some_and(|room| !edge.is_near || self.team.transport().is_library(room.bytes()))
    }

    /// Gives each edge that needs one its staging or landing area.
    fn make_room(&mut self, edges: &mut [Option<Edge>], parts: &[Part]) -> Result<()> {
        for (edge, part) in edges.iter_mut().zip(parts) {
            let Some(edge) = edge else { continue };
            let needs_room = match (part, edge.slots) {
                (Part::Send(from), Some(_)) => from.room().is_none(),
                (Part::Send(from), None) => !self.is_in_reach(edge, from),
                (Part::Receive(sink), None) => {
                    !edge.is_near && (sink.fold.is_some() || sink.into.room().is_none())
                }
                _ => false,
            };
            edge.room_len =
                if needs_room { edge.end.len.min(WINDOW * self.schedule.segment) } else { 0 };
        }
        let needy: Vec<_> = edges.iter_mut().flatten().filter(|edge| edge.room_len > 0).collect();
        let lens = Vec::from_iter(needy.iter().map(|edge| edge.room_len));
        let area = self.memory.allocate(lay_out(lens.iter().copied()), false)?;
        let rooms = rooms_in(area, lens.into_iter());
        needy.into_iter().zip(rooms).for_each(|(edge, room)| edge.room = Some(room));
        Ok(())
    }

    /// Grants the peer of a long edge the bytes that it may read or write, if there are any.
    unsafe fn share(&mut self, edge: &mut Edge, part: &mut Part, step: &Step) -> Result<()> {
        let (buffer, access, folds) = match part {
            Part::Send(from) => (from, Access::Read, false),
            Part::Receive(sink) => (&mut sink.into, Access::Write, sink.fold.is_some()),
            Part::Local(_) => unreachable!("it has an edge"),
        };
        let direct = buffer.room().filter(|_| !folds && self.is_in_reach(edge, buffer));
        // A writer needs room for the whole step.
        let suffices = |room: &Local| edge.end.sends || room.bytes().len() == step.len;
        let Some(room) = edge.room.or(direct).filter(suffices) else { return Ok(()) };
        if let (None, Action::Send { from: place, .. } | Action::Recv { into: place, .. }) =
            (edge.room, step.action)
            && let Place { buffer: buffer @ (Buffer::Send | Buffer::Recv), offset } = place
        {
            let (view, access) = match buffer {
                Buffer::Send => (&self.views[0], Access::Read),
                _ => (&self.views[1], Access::Write),
            };
            // SAFETY: the caller vouches for the views.
            unsafe {
                self.memory.borrow(view.run_around(offset).expect("the step has no gaps"), access)
            };
        }
        let (share, registered) = self.memory.share(room.bytes(), access, edge.rank)?;
        edge.end.bytes = Some(share);
        match edge.room {
            // A staged sender had better write.
            Some(_) => (edge.end.prompt, edge.end.has_room) = (false, true),
            None => *buffer = StepBuffer::within(registered, step.len),
        }
        Ok(())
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
        let mut partner =
            Partner { area: self.memory.claim(rank, theirs.area)?, ends: BTreeMap::new() };
        for end in theirs.ends {
            end.bytes.map(|share| self.memory.claim(rank, share.grant)).transpose()?;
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

    fn disagreement(&self, rank: Rank) -> Error {
        let (me, name) = (self.team.transport().rank(), self.name);
        error!(Mismatch, "ranks {me} and {rank} disagree on what they send each other in {name}")
    }

    /// The other end of `edge`, which must be as long.
    fn counterpart(&self, edge: &Edge, partner: &mut Partner) -> Result<End> {
        let (rank, mine) = (edge.rank, edge.end);
        let theirs = partner.ends.get_mut(&(!mine.sends, mine.tag)).and_then(VecDeque::pop_front);
        let theirs = theirs.ok_or_else(|| self.disagreement(rank))?;
        if theirs.len == mine.len {
            return Ok(theirs);
        }
        let (me, name) = (self.team.transport().rank(), self.name);
        let ((from, sent), (to, expected)) = match mine.sends {
            true => ((me, mine.len), (rank, theirs.len)),
            false => ((rank, theirs.len), (me, mine.len)),
        };
        Err(error!(
            Mismatch,
            "in {name}, rank {from} sends {sent} bytes where rank {to} expects {expected}"
        ))
    }

    fn kind(
        &mut self,
        edge: Edge,
        part: Part,
        area: Local,
        partners: &mut BTreeMap<Rank, Partner>,
    ) -> Result<StepKind> {
        let (rank, len) = (edge.rank, edge.end.len);
        let partner = partners.get_mut(&rank).expect("every peer was met");
        let theirs = self.counterpart(&edge, partner)?;
        let their_area = edge.slots.filter(|_| edge.end.sends).map_or(LINE, Slots::area_len);
        if !theirs.area.is_multiple_of(LINE) || !holds(&partner.area, theirs.area, their_area) {
            return Err(self.disagreement(rank));
        }
        let mine = area.bytes().slice(edge.end.area, edge.area_len());
        let signals = Signals { mine, peer: partner.area.clone(), theirs: theirs.area };
        let far = theirs.bytes.map(|share| -> Result<_> {
            let (buffer, Share { offset, len: room, .. }) =
                (self.memory.claim(rank, share.grant)?, share);
            let is_ring = room > 0 && room.is_multiple_of(self.schedule.segment);
            match (room == len || is_ring) && holds(&buffer, offset, room) {
                true => Ok(FarEnd { buffer, offset, len: room, is_room: theirs.has_room }),
                false => Err(self.disagreement(rank)),
            }
        });
        let (far, room) = (far.transpose()?, edge.room.map(|room| StepBuffer::within(room, len)));
        Ok(match (part, edge.slots) {
            (Part::Send(from), Some(slots)) => {
                StepKind::SlotSender(SlotSender::new(signals, slots, from, edge.room))
            }
            (Part::Receive(sink), Some(slots)) => {
                StepKind::SlotReceiver(SlotReceiver { signals, slots, sink, len })
            }
            (Part::Send(from), None) => {
                StepKind::DirectSender(DirectSender::new(signals, from, room, far))
            }
            (Part::Receive(sink), None) => {
                let from = far.ok_or_else(|| self.disagreement(rank))?;
                let is_mapped = from.buffer.mapped().is_some();
                if edge.is_near && !is_mapped && from.buffer.is_live() {
                    return Err(error!(
                        Resource,
                        "rank {rank}'s buffer cannot be mapped. Raise `ulimit -v` or vm.max_map_count"
                    ));
                }
                let preference = match edge.end.bytes {
                    None => Preference::Read,
                    Some(_) if theirs.prompt && is_mapped => Preference::Either,
                    // A sender can write only if all its bytes are in memory at once.
                    Some(_) if !edge.is_near && edge.is_mutual && from.len == len => {
                        Preference::Bound
                    }
                    Some(_) => Preference::Written,
                };
                StepKind::DirectReceiver(DirectReceiver::new(signals, sink, from, room, preference))
            }
            (Part::Local(_), _) => unreachable!("it has an edge"),
        })
    }
}
