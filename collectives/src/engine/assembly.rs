//! Planning: from a schedule to an engine whose edges know their other ends.
//!
//! A rank exposes a board and the bytes of its long edges, grants them to the partners that need
//! them, and swaps one description with each partner. It waits for nobody else. From
//! [`Assembly::lay_out`] on, every rank is a job rank.

use super::description::{Description, End, Post, Share};
use super::direct::{DirectReceiver, DirectSender, FarEnd, Preference};
use super::edge::{LINE, Wire};
use super::parts::{Part, carve, peer_of, resolve, window};
use super::roving::Roving;
use super::site::Site;
use super::slot::{SlotReceiver, SlotSender, Slots};
use super::spot::Spot;
use super::{Engine, Mover};
use crate::buffers::Buffers;
use crate::schedule::{Action, Buffer, Peer, Place, Schedule, Step};
use crate::{Call, Team, View};
use farside_transport::{Access, Attachment, Error, ErrorKind, Local, Rank, Result, error};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

/// # Safety
/// Memory that `buffers` does not own must stay valid until the engine has given it back, or the
/// job has failed. A plan that `roves` keeps to its buffers only for a run.
pub(crate) unsafe fn assemble(
    team: &Team,
    call: &Call<'_>,
    buffers: Buffers,
    roves: bool,
) -> Result<Engine> {
    let schedule = call.schedule(team.shape())?;
    let transport = team.transport();
    let is_far = |step: &Step| peer_of(step).is_some_and(|(peer, _)| !team.is_near(peer.rank));
    let registers = schedule.steps.iter().any(|step| !schedule.is_short(step.len) && is_far(step));
    let mut site = Site::new(transport, registers);
    site.holdings.fails_job = buffers.owned.is_empty();
    let accesses = [Access::Read, Access::Write].into_iter().skip(2 - buffers.owned.len());
    buffers.owned.into_iter().zip(accesses).for_each(|(memory, access)| site.adopt(memory, access));

    let name = call.to_string();
    let mut assembly =
        Assembly { team, name: &name, schedule: &schedule, views: &buffers.views, roves, site };
    // SAFETY: the same contract.
    let movers = unsafe { assembly.build(call) };
    let holdings = assembly.site.holdings;
    match movers {
        Ok(movers) => {
            let roving = roves.then(|| Box::new(Roving::new(schedule.clone(), call.in_place)));
            Ok(Engine {
                roving,
                ..Engine::new(name, call, team.shape(), schedule, movers, holdings)
            })
        }
        // No partner touches a buffer before this rank has opened a run.
        Err(error) => transport.with(|worker| {
            holdings.give_back(worker, &[]);
            Err(error)
        }),
    }
}

/// This rank's end of an edge.
struct Edge {
    rank: Rank,
    is_near: bool,
    end: End,
    /// Present if the edge is short.
    slots: Option<Slots>,
    /// The size of its staging or landing area, if it needs one; and then that area.
    room_len: usize,
    room: Option<Local>,
}

impl Edge {
    fn board_len(&self) -> usize {
        self.slots.filter(|_| !self.end.sends).map_or(LINE, Slots::board_len)
    }
}

fn holds(region: &Attachment, offset: usize, len: usize) -> bool {
    offset.checked_add(len).is_some_and(|end| end <= region.size())
}

/// What a partner has described: its board, and its ends by (whether it sends, tag).
struct Partner {
    board: Arc<Attachment>,
    ends: BTreeMap<(bool, u32), VecDeque<End>>,
}

struct Assembly<'a> {
    team: &'a Team,
    name: &'a str,
    schedule: &'a Schedule,
    views: &'a [View; 2],
    roves: bool,
    site: Site<'a>,
}

impl Assembly<'_> {
    unsafe fn build(&mut self, call: &Call<'_>) -> Result<Vec<Mover>> {
        let (schedule, reducer) = (self.schedule, call.reducer.as_ref());
        let (mut edges, board_len) = self.lay_out();
        let board = self.site.allocate(board_len, true)?;
        let mut parts = resolve(schedule, self.views, reducer, |len| match self.roves {
            true => self.site.holdings.add_scratch(len),
            false => self.site.allocate(len, false),
        })?;
        self.make_room(&mut edges, &parts)?;

        let mut descriptions = BTreeMap::new();
        for ((edge, part), step) in edges.iter_mut().zip(&mut parts).zip(&schedule.steps) {
            let Some(edge) = edge else { continue };
            let board = self.site.share(board.bytes(), Access::Write, edge.rank)?.0.grant;
            if edge.slots.is_none() {
                // SAFETY: the caller vouches for the views.
                unsafe { self.share(edge, part, step) }?;
            }
            let new = || Description { name: self.name.into(), board, ends: Vec::new() };
            descriptions.entry(edge.rank).or_insert_with(new).ends.push(edge.end);
        }
        let mut partners = self.swap(descriptions)?;
        let movers = edges.into_iter().zip(parts).map(|(edge, part)| match (edge, part) {
            (_, Part::Local(mover)) => Ok(mover),
            (edge, part) => self.mover(edge.expect("it has a peer"), part, board, &mut partners),
        });
        let movers = movers.collect::<Result<_>>()?;
        let unmet = |partner: &Partner| partner.ends.values().any(|ends| !ends.is_empty());
        match partners.iter().find(|(_, partner)| unmet(partner)) {
            Some((&rank, _)) => Err(self.disagreement(rank)),
            None => Ok(movers),
        }
    }

    /// The edge of each step that has one, and the size of the board that they need.
    fn lay_out(&self) -> (Vec<Option<Edge>>, usize) {
        let Schedule { steps, synchronizing, .. } = self.schedule;
        let ways: BTreeSet<_> =
            steps.iter().filter_map(peer_of).map(|(peer, sends)| (peer.rank, sends)).collect();
        let mut board_len = 0;
        let edges = steps.iter().map(|step| {
            let (Peer { rank, tag }, sends) = peer_of(step)?;
            let paced = *synchronizing || ways.contains(&(rank, !sends));
            let prompt = step.after.is_empty();
            let edge = Edge {
                rank: self.team.group().job_rank(rank).expect("a schedule keeps to its team"),
                is_near: self.team.is_near(rank),
                end: End {
                    sends,
                    prompt,
                    has_room: false,
                    tag,
                    len: step.len,
                    board: board_len,
                    bytes: None,
                },
                slots: self.schedule.is_short(step.len).then(|| Slots::new(step.len, !paced)),
                room_len: 0,
                room: None,
            };
            board_len += edge.board_len();
            Some(edge)
        });
        (edges.collect(), board_len)
    }

    /// Whether the peer of `edge` can use `spot` directly.
    fn is_in_reach(&self, edge: &Edge, spot: &Spot) -> bool {
        spot.room()
            .filter(|_| !self.roves)
            .is_some_and(|room| !edge.is_near || self.team.transport().is_library(room.bytes()))
    }

    /// Gives each edge that needs one its staging or landing area.
    fn make_room(&mut self, edges: &mut [Option<Edge>], parts: &[Part]) -> Result<()> {
        for (edge, part) in edges.iter_mut().zip(parts) {
            let Some(edge) = edge else { continue };
            let needs_room = match (part, edge.slots) {
                (Part::Send(_, from), Some(_)) => self.roves || from.room().is_none(),
                (Part::Send(_, from), None) => !self.is_in_reach(edge, from),
                (Part::Receive(_, sink), None) => {
                    !edge.is_near && (sink.fold.is_some() || sink.into.room().is_none())
                }
                _ => false,
            };
            edge.room_len = if needs_room { window(self.schedule, edge.end.len) } else { 0 };
        }
        let needy: Vec<_> = edges.iter_mut().flatten().filter(|edge| edge.room_len > 0).collect();
        let rooms =
            carve(needy.iter().map(|edge| edge.room_len), |len| self.site.allocate(len, false))?;
        needy.into_iter().zip(rooms).for_each(|(edge, room)| edge.room = Some(room));
        Ok(())
    }

    /// Grants the peer of a long edge the bytes that it may read or write, if there are any.
    unsafe fn share(&mut self, edge: &mut Edge, part: &mut Part, step: &Step) -> Result<()> {
        let (spot, access, folds) = match part {
            Part::Send(_, from) => (from, Access::Read, false),
            Part::Receive(_, sink) => (&mut sink.into, Access::Write, sink.fold.is_some()),
            Part::Local(_) => unreachable!("it has an edge"),
        };
        let direct = spot.room().filter(|_| !folds && self.is_in_reach(edge, spot));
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
                self.site.borrow(view.run_around(offset).expect("the step has no gaps"), access)
            };
        }
        let (share, registered) = self.site.share(room.bytes(), access, edge.rank)?;
        edge.end.bytes = Some(share);
        match edge.room {
            // A staged sender had better write.
            Some(_) => (edge.end.prompt, edge.end.has_room) = (false, true),
            None => *spot = Spot::within(registered, step.len),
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
            Partner { board: self.site.claim(rank, theirs.board)?, ends: BTreeMap::new() };
        for end in theirs.ends {
            end.bytes.map(|share| self.site.claim(rank, share.grant)).transpose()?;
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

    fn mover(
        &mut self,
        edge: Edge,
        part: Part,
        board: Local,
        partners: &mut BTreeMap<Rank, Partner>,
    ) -> Result<Mover> {
        let (rank, len) = (edge.rank, edge.end.len);
        let partner = partners.get_mut(&rank).expect("every peer was met");
        let theirs = self.counterpart(&edge, partner)?;
        let their_board = edge.slots.filter(|_| edge.end.sends).map_or(LINE, Slots::board_len);
        if !theirs.board.is_multiple_of(LINE) || !holds(&partner.board, theirs.board, their_board) {
            return Err(self.disagreement(rank));
        }
        let mine = board.bytes().slice(edge.end.board, edge.board_len());
        let wire = Wire { mine, peer: partner.board.clone(), theirs: theirs.board };
        let far = theirs.bytes.map(|share| -> Result<_> {
            let (buffer, Share { offset, len: room, .. }) =
                (self.site.claim(rank, share.grant)?, share);
            let is_ring = room > 0 && room.is_multiple_of(self.schedule.segment);
            match (room == len || is_ring) && holds(&buffer, offset, room) {
                true => Ok(FarEnd { buffer, offset, len: room, is_room: theirs.has_room }),
                false => Err(self.disagreement(rank)),
            }
        });
        let (far, room) = (far.transpose()?, edge.room.map(|room| Spot::within(room, len)));
        Ok(match (part, edge.slots) {
            (Part::Send(_, from), Some(slots)) => {
                Mover::SlotSender(SlotSender::new(wire, slots, from, edge.room))
            }
            (Part::Receive(_, sink), Some(slots)) => {
                Mover::SlotReceiver(SlotReceiver { wire, slots, sink, len })
            }
            (Part::Send(_, from), None) => {
                Mover::DirectSender(DirectSender::new(wire, from, room, far))
            }
            (Part::Receive(_, sink), None) => {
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
                    Some(_) => Preference::Written,
                };
                Mover::DirectReceiver(DirectReceiver::new(wire, sink, from, room, preference))
            }
            (Part::Local(_), _) => unreachable!("it has an edge"),
        })
    }
}
