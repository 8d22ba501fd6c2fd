//! An executor for collectives that have no plan. It involves no other rank until it starts.
//!
//! It is built for a [`Pattern`], and then serves any call of that pattern: on any team, with any
//! buffers, and if the collective is irregular, with any lengths. Before a run it is *bound* to
//! those: its opening at once, and its steps if they have to take over. That allocates nothing, and is
//! skipped if they are the last run's.

use super::buffer::StepBuffer;
use super::local::Sink;
use super::message::{Channel, MessageReceiver, MessageSender};
use super::opening::{Buffers, Opening};
use super::parts::{Places, lay_out, peer_of, rooms_in};
use super::resources::{Resources, Scratch};
use super::sequel::Sequel;
use super::step::Step;
use super::{Executor, StepKind};
use crate::algorithms::Shape;
use crate::context::mix;
use crate::pattern::{Gist, Pattern, are_same};
use crate::schedule::{Action, Buffer, Place, SLOT_MAX, Schedule};
use crate::stretch::{Class, Outline, Stretch};
use crate::{Call, Operation, Reducer, Team, View};
use farside_transport::{Local, Raw, Result, Worker};
use std::collections::BTreeMap;
use std::sync::Arc;

/// No buffer is so long.
const UNBOUND: [u64; 6] = [u64::MAX; 6];

pub(crate) struct Unplanned {
    pub executor: Executor,
    pub pattern: Pattern,
    /// If its pattern is regular: the least count that it serves, and how many more it does.
    counts: (usize, usize),
    /// Its first place in the [cache](crate::cache), and the one that it had last.
    pub home: usize,
    pub place: usize,
    /// About the most bytes of memory that it keeps between runs. If it must not be kept, too many.
    pub weight: usize,
    pub sequel: Option<Box<Sequel>>,
    schedule: Schedule,
    stretch: Stretch,
    opening: Opening,
    scratch: Scratch,
    scratch_len: usize,
    /// The scratch buffers of the schedule.
    rooms: Vec<Local>,
    /// The context of the team that its edges lead to.
    team: Option<u64>,
    /// The team's context, the count, and the buffers' addresses and sizes that its opening is bound
    /// to, if those say all. Otherwise [`UNBOUND`].
    bound: [u64; 6],
    /// Whether its steps are bound to the same.
    are_steps_bound: bool,
    /// Whether a run may allocate more than is worth keeping.
    is_long: bool,
}

impl Unplanned {
    /// One for a call whose arguments have been checked.
    #[cold]
    pub fn new(
        call: &Call<'_>,
        shape: Shape,
        scaled: Option<(Class, (Schedule, Stretch))>,
        (pattern, home): (Pattern, usize),
    ) -> Result<Box<Self>> {
        let count = pattern.count();
        let least = scaled.as_ref().map_or(count, |(class, _)| class.least);
        let (schedule, stretch) = match (scaled, Outline::schedule(call, shape)) {
            (Some((_, scaled)), _) => scaled,
            (None, Some(schedule)) => (schedule?, Stretch::Outline(Outline::default())),
            (None, None) => (call.schedule(shape)?, Stretch::None),
        };
        let (mut earlier, nowhere) = (BTreeMap::new(), StepBuffer::nowhere);
        let kinds = schedule.steps.iter().map(|step| {
            let Some((peer, sends)) = peer_of(step) else {
                return match step.action {
                    Action::Copy { .. } => StepKind::Copy(nowhere(), nowhere()),
                    _ => StepKind::Combine([nowhere(), nowhere(), nowhere()]),
                };
            };
            let turn = earlier.entry((peer.rank, peer.tag, sends)).or_insert(0);
            *turn += 1;
            // A salt and a run's key meet in an XOR, so no salt may be hashed as a key is.
            let channel = Channel::new(mix(mix(u64::MAX, peer.tag.into()), *turn));
            if sends {
                return StepKind::MessageSender(MessageSender::new(channel, nowhere()));
            }
            let sink = Sink { into: nowhere(), fold: None };
            StepKind::MessageReceiver(MessageReceiver { channel, sink, lands: false })
        });
        let (kinds, resources) = (kinds.collect(), Resources { fails_job: true, ..<_>::default() });
        let is_outlined = matches!(stretch, Stretch::Outline(_));
        let room = |len: usize| if is_outlined { SLOT_MAX } else { len.min(SLOT_MAX) };
        let steps = schedule.steps.iter().map(|step| 2 * size_of::<Step>() + room(step.len));
        let scratch_len = lay_out(schedule.rooms());
        let weight = size_of::<Self>() + scratch_len.min(Scratch::KEPT_MAX) + steps.sum::<usize>();
        let executor = Executor::new(String::new(), call, shape, &schedule, kinds, resources);
        Ok(Box::new(Self {
            opening: Opening::new(&schedule),
            counts: (least, count - least),
            home,
            place: home,
            weight: if pattern.is_complete() { weight } else { isize::MAX as usize },
            executor,
            sequel: None,
            pattern,
            scratch: Scratch::default(),
            scratch_len,
            schedule,
            stretch,
            rooms: Vec::new(),
            team: None,
            bound: UNBOUND,
            are_steps_bound: false,
            is_long: scratch_len > Scratch::KEPT_MAX,
        }))
    }

    #[inline]
    pub fn is_scaled(&self) -> bool {
        matches!(self.stretch, Stretch::Blocks { .. } | Stretch::Ratio { .. })
    }

    /// Whether a regular call on `team` has its pattern.
    #[inline(always)]
    pub fn serves(&self, gist: &Gist, team: &Team) -> bool {
        self.pattern.is_like(gist, team.pattern_words)
            && gist.count.wrapping_sub(self.counts.0) <= self.counts.1
    }

    /// Readies it for a call of its pattern. An error changes nothing that the peers could notice.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        worker: &mut Worker,
        team: &Team,
        (call, count): (&Call<'_>, usize),
        views: &[View; 2],
    ) -> Result<()> {
        let is_bound = match (views[0].as_run(), views[1].as_run()) {
            (Some(send), Some(recv)) => are_same(&words_of(team, count, (send, recv)), &self.bound),
            _ => false,
        };
        if !is_bound {
            self.bind(worker, team, (call, count), views)?;
        }
        if let Some(Reducer::Custom(operation)) = &call.reducer {
            self.executor.ops.lend(operation.clone());
        }
        Ok(())
    }

    #[inline(never)]
    fn bind(
        &mut self,
        worker: &mut Worker,
        team: &Team,
        (call, count): (&Call<'_>, usize),
        views: &[View; 2],
    ) -> Result<()> {
        (self.bound, self.are_steps_bound) = (UNBOUND, false);
        if self.team != Some(team.context()) {
            self.bind_peers(worker, team);
        }
        self.stretch.measure((call, count), &team.shape);
        let Schedule { send_len, recv_len, .. } = self.schedule;
        let fits = |view: &View, buffer, len| {
            view.size() == self.stretch.range(Place { buffer, offset: 0 }, len).1
        };
        let is_outlined = matches!(self.stretch, Stretch::Outline(_));
        // The pattern vouches for all else in a call, except for the lengths of an outline.
        if is_outlined
            || !fits(&views[0], Buffer::Send, send_len)
            || !fits(&views[1], Buffer::Recv, recv_len)
        {
            check(call, team, views)?;
        }
        if self.rooms.len() < self.schedule.scratch.len() {
            self.make_rooms(worker)?;
        }
        self.opening.bind_buffers(&Buffers { views, scratch: &self.rooms, stretch: &self.stretch });
        if let Some(runs) = views[0].as_run().zip(views[1].as_run()).filter(|_| !is_outlined) {
            self.bound = words_of(team, count, runs);
        }
        Ok(())
    }

    #[inline(never)]
    fn bind_peers(&mut self, worker: &mut Worker, team: &Team) {
        for (step, planned) in self.executor.steps.iter_mut().zip(&self.schedule.steps) {
            if let (Some(channel), Some((peer, _))) = (step.kind.channel(), peer_of(planned)) {
                channel.rank = team.group().get(peer.rank).expect("a schedule keeps to its team");
                channel.near = worker.slot_peer(channel.rank);
            }
        }
        self.team = Some(team.context());
        self.opening.bind_peers(&mut self.executor.steps);
    }

    #[inline(never)]
    fn make_rooms(&mut self, worker: &Worker) -> Result<()> {
        let area = self.scratch.provide(worker, self.scratch_len)?;
        self.rooms.extend(rooms_in(area.into(), self.schedule.rooms()));
        Ok(())
    }

    /// Points the steps to the buffers of the call that it has been prepared for.
    #[inline(never)]
    pub fn bind_steps(&mut self, call: &Call<'_>, views: &[View; 2]) {
        if std::mem::replace(&mut self.are_steps_bound, true) {
            return;
        }
        let Self { executor, schedule, stretch, rooms, .. } = self;
        let places = Places::new(schedule, views, (rooms, stretch), call.reducer.as_ref());
        let mut longest = 0;
        for (step, planned) in executor.steps.iter_mut().zip(&schedule.steps) {
            let bind = |buffer: &mut StepBuffer, place| places.bind(buffer, place, planned.len);
            let len = match (&mut step.kind, planned.action) {
                (StepKind::MessageSender(edge), Action::Send { from, .. }) => {
                    bind(&mut edge.from, from)
                }
                (StepKind::MessageReceiver(MessageReceiver { sink, lands, .. }), _) => {
                    let len = places.bind_sink(sink, planned);
                    // A short send must finish whatever step its receiver is at.
                    let is_held_up = schedule.is_short(len) && !planned.after.is_empty();
                    *lands = sink.fold.is_some() || !sink.into.is_one_piece() || is_held_up;
                    len
                }
                (StepKind::Copy(source, target), Action::Copy { from, into }) => {
                    bind(source, from);
                    bind(target, into)
                }
                (StepKind::Combine(buffers), action) => {
                    buffers.iter_mut().zip(action.places()).fold(0, |_, (it, at)| bind(it, at))
                }
                _ => unreachable!("it was built from the same schedule"),
            };
            step.resize(len, schedule.segment);
            longest = longest.max(len);
        }
        executor.is_segmented = longest > schedule.segment;
        self.is_long = longest > SLOT_MAX || self.scratch_len > Scratch::KEPT_MAX;
    }

    /// Starts the call that it has been prepared for, under its team's next `key`, and polls it so
    /// many times. Returns whether it has finished.
    #[inline(always)]
    pub fn start(
        &mut self,
        worker: &mut Worker,
        key: u64,
        (call, views): (&Call<'_>, &[View; 2]),
        polls: u32,
    ) -> Result<bool> {
        let Executor { unplanned: run, ops, .. } = &mut self.executor;
        run.key = key;
        run.signature = self.pattern.signature();
        worker.check()?;
        // SAFETY: it has been bound to the views, which are the caller's for this run.
        match unsafe { self.opening.play(worker, (ops, run), polls / 2) } {
            Ok(played) if played == self.executor.steps.len() => Ok(true),
            Ok(played) => {
                self.bind_steps(call, views);
                self.executor.take_over(worker, played, polls)
            }
            Err(error) => Err(self.executor.fail(worker, error)),
        }
    }

    /// Whether a run that has finished leaves anything for [`Unplanned::end`] to do.
    #[inline(always)]
    pub fn has_remains(&self) -> bool {
        let Executor { unplanned, ops, .. } = &self.executor;
        self.is_long || unplanned.complaint.is_some() || ops.is_lent()
    }

    /// Ends a run that has finished. Returns how it went, and the user's operation, which must not be
    /// dropped inside the library.
    pub fn end(&mut self) -> (Result<()>, Option<Arc<dyn Operation>>) {
        let operation = self.executor.ops.take_back();
        if self.is_long {
            self.shed();
        }
        (self.executor.unplanned.complaint.take().map_or(Ok(()), Err), operation)
    }

    /// Gives up the memory that a long run has needed.
    #[inline(never)]
    fn shed(&mut self) {
        let channels = self.executor.steps.iter_mut().filter_map(|step| step.kind.channel());
        channels.for_each(|channel| channel.room = Scratch::default());
        self.executor.ops.shed();
        if self.scratch_len > Scratch::KEPT_MAX {
            (self.scratch, self.bound) = (Scratch::default(), UNBOUND);
            self.rooms.clear();
        }
    }
}

#[inline(never)]
fn check(call: &Call<'_>, team: &Team, views: &[View; 2]) -> Result<()> {
    call.check(team.shape(), views.each_ref())
}

#[inline(always)]
fn words_of(team: &Team, count: usize, (send, recv): (Raw, Raw)) -> [u64; 6] {
    [
        team.context(),
        count as u64,
        send.address(),
        send.len() as u64,
        recv.address(),
        recv.len() as u64,
    ]
}
