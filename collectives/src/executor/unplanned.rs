//! An executor for collectives that have no plan. It involves no other rank until it starts.
//!
//! It is built for a [`Pattern`], and then serves any call of that pattern: on any team, with any
//! buffers, and if the collective is irregular, with any lengths. Before a run it is *bound* to
//! those, which allocates nothing and is skipped if they are the last run's.

use super::buffer::StepBuffer;
use super::local::Sink;
use super::message::{Channel, MessageReceiver, MessageSender};
use super::opening::Opening;
use super::parts::{Places, lay_out, peer_of, rooms_in};
use super::resources::{Resources, Scratch};
use super::sequel::Sequel;
use super::step::Step;
use super::{Executor, StepKind};
use crate::algorithms::Shape;
use crate::context::mix;
use crate::pattern::{Outline, Pattern, Scale};
use crate::schedule::{Action, SLOT_MAX, Schedule};
use crate::{Call, Operation, Reducer, Team, View};
use farside_transport::{Local, Result, Worker};
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) struct Unplanned {
    pub executor: Executor,
    pub pattern: Pattern,
    /// Its first place in the [cache](crate::cache).
    pub home: usize,
    /// About the most bytes of memory that it keeps between runs. If it must not be kept, too many.
    pub weight: usize,
    pub sequel: Option<Box<Sequel>>,
    /// If there is an outline, each block has one byte here.
    schedule: Schedule,
    outline: Option<Outline>,
    /// Present if the schedule's count is rounded up.
    scale: Option<Scale>,
    opening: Opening,
    scratch: Scratch,
    scratch_len: usize,
    /// The scratch buffers of the schedule.
    rooms: Vec<Local>,
    /// The context of the team that its edges lead to.
    team: Option<u64>,
    /// The count, and the buffers' addresses and sizes, that it is bound to, if they have no gaps.
    bound: Option<[u64; 5]>,
    /// Whether a run may allocate more than is worth keeping.
    is_long: bool,
}

impl Unplanned {
    /// One for a call whose arguments have been checked.
    #[cold]
    pub fn new(
        call: &Call<'_>,
        shape: Shape,
        scaled: Option<(Schedule, Scale)>,
        (pattern, home): (Pattern, usize),
    ) -> Result<Box<Self>> {
        let (schedule, outline, scale) = match (scaled, Outline::schedule(call, shape)) {
            (Some((schedule, scale)), _) => (schedule, None, Some(scale)),
            (None, Some(schedule)) => (schedule?, Some(Outline::default()), None),
            (None, None) => (call.schedule(shape)?, None, None),
        };
        let (mut earlier, nowhere) = (BTreeMap::new(), || StepBuffer::of(View::empty()));
        let kinds = schedule.steps.iter().map(|step| {
            let Some((peer, sends)) = peer_of(step) else {
                return StepKind::Copy(nowhere(), nowhere());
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
        let room = |len: usize| if outline.is_some() { SLOT_MAX } else { len.min(SLOT_MAX) };
        let steps = schedule.steps.iter().map(|step| 2 * size_of::<Step>() + room(step.len));
        let scratch_len = lay_out(schedule.rooms());
        let weight = size_of::<Self>() + scratch_len.min(Scratch::KEPT_MAX) + steps.sum::<usize>();
        let executor = Executor::new(String::new(), call, shape, &schedule, kinds, resources);
        Ok(Box::new(Self {
            opening: Opening::new(executor.steps.len(), executor.ops.kernel()),
            home,
            weight: if pattern.is_complete() { weight } else { isize::MAX as usize },
            executor,
            sequel: None,
            pattern,
            scratch: Scratch::default(),
            scratch_len,
            schedule,
            outline,
            scale,
            rooms: Vec::new(),
            team: None,
            bound: None,
            is_long: false,
        }))
    }

    #[inline]
    pub fn is_scaled(&self) -> bool {
        self.scale.is_some()
    }

    /// Readies it for a call of its pattern. An error changes nothing that the peers could notice.
    #[inline(always)]
    pub fn bind(
        &mut self,
        worker: &mut Worker,
        team: &Team,
        (call, count): (&Call<'_>, usize),
        views: &[View; 2],
    ) -> Result<()> {
        if self.team != Some(team.context()) {
            self.bind_peers(worker, team);
        }
        let runs = views[0].as_run().zip(views[1].as_run());
        let bound = runs.map(|(send, recv)| {
            [count as u64, send.address(), send.len() as u64, recv.address(), recv.len() as u64]
        });
        let is_same = |(new, old): ([u64; 5], &[u64; 5])| new.iter().zip(old).all(|(a, b)| a == b);
        let is_resized = self.outline.as_mut().is_some_and(|it| it.measure(call, team.shape()));
        if is_resized || !bound.zip(self.bound.as_ref()).is_some_and(is_same) {
            self.bind_buffers(worker, (call, count), team.shape(), views)?;
            self.bound = bound;
        }
        if let Some(Reducer::Custom(operation)) = &call.reducer {
            self.executor.ops.lend(operation.clone());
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
        self.opening.follow(&self.executor.steps);
    }

    #[inline(never)]
    fn bind_buffers(
        &mut self,
        worker: &Worker,
        (call, count): (&Call<'_>, usize),
        shape: Shape,
        views: &[View; 2],
    ) -> Result<()> {
        self.bound = None;
        call.check(shape, views.each_ref())?;
        let Self { executor, schedule, outline, rooms, .. } = self;
        if rooms.len() < schedule.scratch.len() {
            let area = self.scratch.provide(worker, self.scratch_len)?;
            rooms.extend(rooms_in(area.into(), schedule.rooms()));
        }
        let places = Places::new(schedule, views, rooms, call.reducer.as_ref());
        let mut longest = 0;
        for (step, planned) in executor.steps.iter_mut().zip(&schedule.steps) {
            let (action, len) = match (&outline, self.scale) {
                (Some(outline), _) => outline.stretch(planned),
                (None, Some(scale)) => scale.shrink(planned, count),
                (None, None) => (planned.action, planned.len),
            };
            step.resize(len, schedule.segment);
            longest = longest.max(len);
            // Buffers are replaced where they are, because whole steps are slow to move.
            match (&mut step.kind, action) {
                (StepKind::MessageSender(edge), Action::Send { from, .. }) => {
                    edge.from = places.at(from, len)
                }
                (StepKind::Copy(source, target), Action::Copy { from, into }) => {
                    *source = places.at(from, len);
                    *target = places.at(into, len);
                }
                (StepKind::MessageReceiver(MessageReceiver { sink, lands, .. }), action) => {
                    match action {
                        Action::Recv { into, .. } => sink.into = places.at(into, len),
                        fold => *sink = places.sink_of(fold, len),
                    }
                    // A short send must finish whatever step its receiver is at.
                    let is_held_up = schedule.is_short(len) && !planned.after.is_empty();
                    *lands = sink.fold.is_some() || !sink.into.is_one_piece() || is_held_up;
                }
                (kind, Action::Combine { left, right, into }) => {
                    *kind = StepKind::Combine([left, right, into].map(|it| places.at(it, len)))
                }
                _ => unreachable!("it was built from the same schedule"),
            }
        }
        self.opening.follow(&executor.steps);
        executor.is_segmented = longest > schedule.segment;
        self.is_long = longest > SLOT_MAX || self.scratch_len > Scratch::KEPT_MAX;
        Ok(())
    }

    /// Starts it as the next collective of the team that it is bound to, and polls it so many times.
    /// Returns whether it has finished.
    #[inline(always)]
    pub fn start(&mut self, worker: &mut Worker, team: &Team, polls: u32) -> Result<bool> {
        let run = &mut self.executor.unplanned;
        run.key = mix(team.context(), team.next_unplanned());
        run.signature = self.pattern.signature();
        worker.check()?;
        // SAFETY: it has just been bound to this call's buffers.
        let played = unsafe { self.opening.play(worker, run, polls / 2) };
        if played == self.executor.steps.len() {
            return Ok(true);
        }
        self.executor.take_over(worker, played, polls)
    }

    /// Ends a run that has finished. Returns how it went, and the user's operation, which must not be
    /// dropped inside the library.
    #[inline(always)]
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
            (self.scratch, self.bound) = (Scratch::default(), None);
            self.rooms.clear();
        }
    }
}
