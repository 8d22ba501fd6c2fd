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
use crate::schedule::{Action, Buffer, Few, Peer, Place, Schedule, Step, WINDOW};
use crate::stretch::Stretch;
use crate::{Call, Team, View};
use farside_transport::{Access, Attachment, Error, ErrorKind, Local, Rank, Result, error};
use smallvec::SmallVec;
use std::fmt::Write;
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

    let mut name = String::with_capacity(128);
    write!(name, "{call}").expect("a string takes any text");
    let mut assembly =
        Assembly { team, name: &name, schedule: &schedule, views: &buffers.views, memory };
    // SAFETY: the caller keeps lent views valid until the executor gives them back or the job
    // fails, and `memory` has adopted the owned ones.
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
    /// The other end, once its rank has described it.
    theirs: Option<Counterpart>,
}

struct Counterpart {
    end: End,
    area: Arc<Attachment>,
    /// The region of the end's bytes, if it has any.
    buffer: Option<Arc<Attachment>>,
}

/// The rank that a step's edge leads to, whether it sends, its tag, and the step. Sorted, these are in
/// the order of a [`Description`].
type Way = (Rank, bool, u32, usize);

fn by_partner(ways: &[Way]) -> impl Iterator<Item = &[Way]> {
    ways.chunk_by(|one, other| one.0 == other.0)
}

impl Edge {
    fn area_len(&self) -> usize {
        self.slots.filter(|_| !self.end.sends).map_or(LINE, Slots::area_len)
    }
}

fn holds(region: &Attachment, offset: usize, len: usize) -> bool {
    offset.checked_add(len).is_some_and(|end| end <= region.size())
}

struct Assembly<'a> {
    team: &'a Team,
    name: &'a str,
    schedule: &'a Schedule,
    views: &'a [View; 2],
    memory: PlanMemory<'a>,
}

impl Assembly<'_> {
    /// # Safety
    /// The views must stay valid until the resources have them back, or the job has failed.
    unsafe fn build(&mut self, call: &Call<'_>) -> Result<Vec<StepKind>> {
        let (schedule, reducer) = (self.schedule, call.reducer.as_ref());
        let way = |(index, step)| {
            let (Peer { rank, tag }, sends) = peer_of(step)?;
            let rank = self.team.group().job_rank(rank).expect("a schedule keeps to its team");
            Some((rank, sends, tag, index))
        };
        let mut ways: SmallVec<[Way; 8]> =
            schedule.steps.iter().enumerate().filter_map(way).collect();
        ways.sort_unstable();
        let (mut edges, area_len) = self.lay_out(&ways);
        let area = self.memory.allocate(area_len, true)?;
        let scratch = self.memory.allocate(lay_out(schedule.rooms()), false)?;
        let scratch = Vec::from_iter(rooms_in(scratch, schedule.rooms()));
        let places = Places::new(schedule, self.views, (&scratch, &Stretch::None), reducer);
        let mut parts = Vec::from_iter(schedule.steps.iter().map(|it| places.part(it)));
        self.make_room(&mut edges, &parts)?;

        let mut post = Post::new(self.team);
        for ways in by_partner(&ways) {
            let (rank, mut ends) = (ways[0].0, Few::new());
            let area = self.memory.share(area.bytes(), Access::Write, rank)?.0.grant;
            for &(.., index) in ways {
                let edge = edges[index].as_mut().expect("it has a peer");
                if edge.slots.is_none() {
                    // SAFETY: the caller vouches for the views.
                    unsafe { self.share(edge, &mut parts[index], &schedule.steps[index]) }?;
                }
                ends.push(edge.end);
            }
            post.send(rank, &Description { name: self.name.as_bytes(), area, ends })?;
        }
        self.meet_partners(&mut post, &ways, &mut edges)?;

        let mut kinds = Vec::with_capacity(parts.len());
        for (edge, part) in edges.into_iter().zip(parts) {
            kinds.push(match part {
                Part::Local(kind) => kind,
                part => self.kind(edge.expect("it has a peer"), part, area)?,
            });
        }
        Ok(kinds)
    }

    /// The edge of each step that has one, and the size of the signal area that they need.
    fn lay_out(&self, ways: &[Way]) -> (Vec<Option<Edge>>, usize) {
        let Schedule { steps, synchronizing, .. } = self.schedule;
        let (mut edges, mut area_len) = (Vec::from_iter(steps.iter().map(|_| None)), 0);
        for ways in by_partner(ways) {
            let is_mutual = ways[0].1 != ways[ways.len() - 1].1;
            let paced = *synchronizing || is_mutual;
            let is_near = peer_of(&steps[ways[0].3]).is_some_and(|it| self.team.is_near(it.0.rank));
            for &(rank, sends, tag, index) in ways {
                let Step { len, ref after, .. } = steps[index];
                let (prompt, area) = (after.is_empty(), area_len);
                let edge = edges[index].insert(Edge {
                    rank,
                    is_near,
                    is_mutual,
                    end: End { sends, prompt, has_room: false, tag, len, area, bytes: None },
                    slots: self.schedule.is_short(len).then(|| Slots::new(len, !paced)),
                    room_len: 0,
                    room: None,
                    theirs: None,
                });
                area_len += edge.area_len();
            }
        }
        (edges, area_len)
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
    ///
    /// # Safety
    /// The views must stay valid until the resources have them back, or the job has failed.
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

    /// Gives each edge its other end.
    ///
    /// Ranks that disagree may wait for each other in a circle. So descriptions are read as they
    /// come, even from a rank that is no partner, and the first of another call ends the planning.
    fn meet_partners(
        &mut self,
        post: &mut Post<'_>,
        ways: &[Way],
        edges: &mut [Option<Edge>],
    ) -> Result<()> {
        let mut unmet: SmallVec<[_; 8]> = by_partner(ways).map(|it| (it[0].0, Some(it))).collect();
        let mut odd_one = None;
        for awaited in 0..unmet.len() {
            while let (rank, Some(_)) = unmet[awaited] {
                let (rank, theirs) = post.recv(rank).map_err(|cause| self.explain(cause))?;
                let mut ends = self.meet(rank, theirs)?;
                let place = unmet.binary_search_by_key(&rank, |it| it.0).ok();
                let ways = place.and_then(|place| unmet[place].1.take());
                let ways = ways.ok_or_else(|| self.disagreement(rank))?;
                // Its sends meet this rank's receives, which come first.
                let receives = ends.partition_point(|it| !it.end.sends);
                ends.rotate_left(receives);
                let theirs = ends.iter().map(|it| (!it.end.sends, it.end.tag));
                if !theirs.eq(ways.iter().map(|it| (it.1, it.2))) {
                    odd_one.get_or_insert(rank);
                }
                for (&(.., index), theirs) in ways.iter().zip(ends) {
                    edges[index].as_mut().expect("it has a peer").theirs = Some(theirs);
                }
            }
        }
        odd_one.map_or(Ok(()), |rank| Err(self.disagreement(rank)))
    }

    /// Takes up a partner's grants, and checks that it has made the same call.
    fn meet(&mut self, rank: Rank, theirs: Description<'_>) -> Result<Few<Counterpart>> {
        let (area, mut ends) = (self.memory.claim(rank, theirs.area)?, Few::new());
        for end in theirs.ends {
            let buffer = end.bytes.map(|share| self.memory.claim(rank, share.grant)).transpose()?;
            ends.push(Counterpart { end, area: area.clone(), buffer });
        }
        if theirs.name != self.name.as_bytes() {
            return Err(error!(
                Mismatch,
                "rank {} planned {}, but rank {rank} planned {}. All ranks must plan the same \
                 collectives in the same order",
                self.team.transport().rank(),
                self.name,
                String::from_utf8_lossy(theirs.name)
            ));
        }
        Ok(ends)
    }

    /// Names the call in the error of a wait for a description.
    #[cold]
    fn explain(&self, cause: Error) -> Error {
        let ErrorKind::PeerLeft(rank) = cause.kind() else { return cause };
        error!(
            PeerLeft(rank),
            "rank {rank} finished without joining {}. Every rank must call each collective",
            self.name
        )
    }

    fn disagreement(&self, rank: Rank) -> Error {
        let (me, name) = (self.team.transport().rank(), self.name);
        error!(Mismatch, "ranks {me} and {rank} disagree on what they send each other in {name}")
    }

    /// Checks that the other end of `edge` is as long.
    fn check_length(&self, edge: &Edge, theirs: End) -> Result<()> {
        let (rank, mine) = (edge.rank, edge.end);
        if theirs.len == mine.len {
            return Ok(());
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

    fn kind(&self, mut edge: Edge, part: Part, area: Local) -> Result<StepKind> {
        let (rank, len) = (edge.rank, edge.end.len);
        let Counterpart { end: theirs, area: peer, buffer } =
            edge.theirs.take().expect("every partner was met");
        self.check_length(&edge, theirs)?;
        let their_area = edge.slots.filter(|_| edge.end.sends).map_or(LINE, Slots::area_len);
        if !theirs.area.is_multiple_of(LINE) || !holds(&peer, theirs.area, their_area) {
            return Err(self.disagreement(rank));
        }
        let mine = area.bytes().slice(edge.end.area, edge.area_len());
        let signals = Signals { mine, peer, theirs: theirs.area };
        let far = theirs.bytes.zip(buffer).map(|(Share { offset, len: room, .. }, buffer)| {
            let is_ring = room > 0 && room.is_multiple_of(self.schedule.segment);
            match (room == len || is_ring) && holds(&buffer, offset, room) {
                true => Ok(FarEnd { buffer, offset, len: room, is_room: theirs.has_room }),
                false => Err(self.disagreement(rank)),
            }
        });
        let (far, room) = (far.transpose()?, edge.room.map(|room| StepBuffer::within(room, len)));
        let near = || self.team.transport().with(|worker| worker.slot_peer(rank));
        Ok(match (part, edge.slots) {
            (Part::Send(from), Some(slots)) => {
                StepKind::SlotSender(SlotSender::new(signals, slots, from, edge.room))
            }
            (Part::Receive(sink), Some(slots)) => {
                StepKind::SlotReceiver(SlotReceiver { signals, slots, sink, len })
            }
            (Part::Send(from), None) => {
                StepKind::DirectSender(DirectSender::new(signals, from, room, far, near()))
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
                StepKind::DirectReceiver(DirectReceiver::new(
                    signals,
                    sink,
                    from,
                    room,
                    preference,
                    near(),
                ))
            }
            (Part::Local(_), _) => unreachable!("it has an edge"),
        })
    }
}
