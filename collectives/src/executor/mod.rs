//! The executor: a state machine that runs one rank's schedule, again and again.
//!
//! Each step counts the segments that it has finished in this run, and may work on as many as the
//! steps before it allow. Every collective runs here, in whichever form. Only its edges differ:
//!
//! | Edge | In a plan | With no plan |
//! |---|---|---|
//! | Short | A [slot] of the plan's own | A standing slot of the worker, or else a tagged [message] |
//! | Long | RDMA or a mapped copy, [direct] from buffer to buffer | The same, segment by segment |
//!
//! All that the ranks of a plan tell each other is numbers that only grow, in words of the other's
//! *signal area*, so nothing needs resetting between runs.
//!
//! The `unsafe` blocks of this module rest on one invariant. Every address in a step lies in the
//! executor's [`Resources`] or in memory that the caller has lent, and stays valid until that step's
//! transfers are over or the job has failed; every attachment came from the worker that drives the
//! executor; and the schedule's dependencies, the plan's phases and the edges' protocols give each
//! byte one writer and no reader meanwhile.

mod assembly;
mod buffer;
mod description;
mod direct;
mod edge;
mod local;
mod message;
mod opening;
mod parts;
mod plan_memory;
mod resources;
mod sequel;
mod slot;
mod step;
mod unplanned;

pub(crate) use assembly::assemble;
pub(crate) use sequel::Lengths;
pub(crate) use unplanned::Unplanned;

use crate::Call;
use crate::algorithms::{Shape, family};
use crate::schedule::{Few, SLOT_MAX, Schedule};
use edge::Progress;
use farside_transport::{Account, Error, ErrorKind, RegionId, Result, Task, Ticket, Worker, error};
use local::LocalOps;
use message::Run;
use resources::Resources;
use step::{Step, StepKind};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Idle,
    /// Only receives that wait for nothing may run.
    Receiving,
    Running,
}

pub(crate) struct Executor {
    /// The collective, in words.
    name: String,
    /// The kind of collective, and the algorithm.
    labels: [&'static str; 2],
    steps: Box<[Step]>,
    /// The steps that may run before `start`.
    early: Box<[usize]>,
    resources: Resources,
    ops: LocalOps,
    segment: usize,
    /// Segments in a stream's window.
    window: u64,
    /// Whether any step has more than one segment.
    is_segmented: bool,
    /// The number of this run, or the last one, from 1.
    run: u64,
    stage: Stage,
    /// No step before this one is unfinished.
    first: usize,
    /// Unfinished steps that use the receive buffer.
    receiving: usize,
    failure: Option<Error>,
    /// Only edges with no plan use it.
    unplanned: Run,
}

impl Executor {
    fn new(
        name: String,
        call: &Call<'_>,
        shape: Shape,
        schedule: &Schedule,
        kinds: Vec<StepKind>,
        resources: Resources,
    ) -> Self {
        let (segment, labels) = (schedule.segment, [family(call.collective).0, schedule.algorithm]);
        let window = schedule.window() as u64;
        let (steps, early) = step::link(schedule, kinds, call.input(shape));
        Self {
            name,
            labels,
            is_segmented: steps.iter().any(|step| step.segments > 1),
            steps,
            early,
            resources,
            ops: LocalOps::new(call.reducer.as_ref()),
            segment,
            window,
            run: 0,
            stage: Stage::Idle,
            first: 0,
            receiving: 0,
            failure: None,
            unplanned: Run::default(),
        }
    }

    /// Stops for good. Returns the caller's regions, revoked, and the transfers that may use them.
    pub fn surrender(&mut self, worker: &mut Worker) -> (Few<RegionId>, Vec<Ticket>) {
        self.stage = Stage::Idle;
        self.resources.revoke(worker);
        (std::mem::take(&mut self.resources.callers), self.in_flight(worker))
    }

    fn in_flight(&self, worker: &Worker) -> Vec<Ticket> {
        self.steps
            .iter()
            .flat_map(Step::in_flight)
            .filter(|&ticket| !worker.is_done(ticket))
            .collect()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure.as_ref().map_or(Ok(()), |error| Err(error.clone()))
    }

    pub fn start_recv(&mut self, worker: &mut Worker) -> Result<()> {
        self.begin(worker, true)?;
        self.advance(worker);
        self.check()
    }

    #[inline(always)]
    pub fn start(&mut self, worker: &mut Worker) -> Result<()> {
        if self.stage == Stage::Idle {
            self.begin(worker, false)?;
        } else if let Err(closed) = worker.check() {
            return Err(self.fail(worker, closed));
        }
        self.check()?;
        self.stage = Stage::Running;
        self.advance(worker);
        self.check()
    }

    /// Opens the next run. It is `ahead` of `start` if the user asked for the receive phase.
    #[inline]
    fn begin(&mut self, worker: &mut Worker, ahead: bool) -> Result<()> {
        if let Err(error) = worker.check().and_then(|()| self.check()) {
            return Err(self.fail(worker, error));
        }
        (self.run, self.stage, self.first, self.receiving) = (self.run + 1, Stage::Receiving, 0, 0);
        for step in &mut self.steps {
            step.done = 0;
            self.receiving += usize::from(step.uses_recv);
        }
        if self.early.is_empty() { Ok(()) } else { self.open(worker, ahead) }
    }

    #[inline(never)]
    fn open(&mut self, worker: &mut Worker, ahead: bool) -> Result<()> {
        for index in 0..self.early.len() {
            let progress = self.progress(&self.steps[self.early[index]]);
            let opened = match &mut self.steps[self.early[index]].kind {
                StepKind::DirectReceiver(edge) => edge.open(worker, progress, ahead),
                _ => unreachable!("only receives are early"),
            };
            opened.map_err(|error| self.fail(worker, error))?;
        }
        Ok(())
    }

    #[inline]
    pub fn has_received(&self) -> Result<bool> {
        self.check().map(|()| self.stage != Stage::Receiving && self.receiving == 0)
    }

    #[inline]
    pub fn has_finished(&self) -> Result<bool> {
        self.check().map(|()| self.stage == Stage::Idle)
    }

    /// Whether [`Executor::start_recv`] has anything to do that [`Executor::start`] could not.
    pub fn has_receive_phase(&self) -> bool {
        !self.early.is_empty()
    }

    /// Whether a run should begin with a poll, to find the RTS and CTS that have come.
    pub fn hears_by_am(&self) -> bool {
        self.steps.iter().any(|step| match &step.kind {
            StepKind::DirectSender(edge) => edge.hears_by_am(),
            StepKind::DirectReceiver(edge) => edge.hears_by_am(),
            _ => false,
        })
    }

    pub fn is_over(&self, worker: &Worker) -> bool {
        self.has_finished().unwrap_or(true) || worker.check().is_err()
    }

    /// How many segments of a step the other steps allow.
    #[inline]
    fn allowed(&self, step: &Step) -> u64 {
        let lead = step
            .trailed_by
            .iter()
            .map(|&later| &self.steps[later])
            .filter(|later| !later.is_finished());
        let most = lead.fold(step.segments, |most, later| most.min(later.done + self.window));
        step.after.iter().fold(most, |allowed, after| match &self.steps[after.step] {
            before if before.is_finished() => allowed,
            before if after.by_segment => allowed.min(before.done),
            _ => 0,
        })
    }

    #[inline]
    fn progress(&self, step: &Step) -> Progress {
        let &Step { len, segments, done, .. } = step;
        let allowed = if done < segments { self.allowed(step) } else { done };
        let (run, segment, is_started) = (self.run, self.segment, self.stage == Stage::Running);
        Progress { run, segment, len, segments, done, allowed, is_started }
    }

    /// Works on one step, and returns whether it finished any segment.
    #[inline(always)]
    fn advance_step(&mut self, worker: &mut Worker, index: usize) -> Result<bool> {
        let progress @ Progress { run, done, segments, allowed, .. } =
            self.progress(&self.steps[index]);
        if allowed == done {
            if let StepKind::MessageReceiver(edge) = &mut self.steps[index].kind
                && (edge.lands && done < segments && !edge.skips_messages(&self.unplanned))
            {
                edge.post(worker, &self.unplanned, progress)?;
            }
            return Ok(false);
        }
        let (step, later) = self.steps[index..].split_first_mut().expect("it was just read");
        let ops = &mut self.ops;
        step.done = match &mut step.kind {
            StepKind::SlotSender(edge) => edge.advance(worker, run)?.into(),
            StepKind::SlotReceiver(edge) => edge.advance(worker, ops, run)?.into(),
            StepKind::DirectSender(edge) => edge.advance(worker, progress)?,
            StepKind::DirectReceiver(edge) => {
                let echo = step.echo.and_then(|at| later[at - index - 1].kind.as_direct_sender());
                edge.advance(worker, ops, progress, echo)?
            }
            StepKind::MessageSender(edge) => edge.advance(worker, &mut self.unplanned, progress)?,
            StepKind::MessageReceiver(edge) => {
                let echo = step.echo.and_then(|at| later[at - index - 1].kind.as_message_sender());
                edge.advance(worker, (ops, &mut self.unplanned), progress, echo)?
            }
            // One segment at a time, so that edges keep moving meanwhile.
            StepKind::Copy(from, into) => {
                // SAFETY: both buffers stay valid during the run. The steps before this one have
                // finished the segment, so nothing else writes `from` or uses `into` there.
                unsafe { ops.copy(from, into, progress.at(done)) };
                worker.count_staged(if step.stages { progress.at(done).1 } else { 0 });
                done + 1
            }
            StepKind::Combine(buffers) => {
                // SAFETY: all three buffers stay valid during the run. The steps before this one have
                // finished the segment, so nothing else writes its operands or uses its result.
                unsafe { ops.combine(buffers, progress.at(done)) }?;
                done + 1
            }
        };
        if step.done == segments {
            self.receiving -= usize::from(step.uses_recv);
        } else if step.done == done
            && self.stage == Stage::Running
            && !self.unplanned.is_spinning
            && let Some(rank) = step.deserter(worker)
        {
            return Err(self.deserted(rank));
        }
        Ok(self.steps[index].done != done)
    }

    /// Short edges mostly finish in the order of their steps. Then all that a step waits for is
    /// behind it, and needs no look. Returns whether any finished.
    #[inline(always)]
    fn advance_in_order(&mut self, worker: &mut Worker) -> Result<bool> {
        let (first, run, segment) = (self.first, self.run, self.segment);
        while let Some(step) = self.steps.get_mut(self.first).filter(|step| step.done == 0) {
            let len = step.len;
            let whole =
                Progress { run, segment, len, segments: 1, done: 0, allowed: 1, is_started: true };
            let finished = match &mut step.kind {
                StepKind::SlotSender(edge) => edge.advance(worker, run)?,
                StepKind::SlotReceiver(edge) => edge.advance(worker, &mut self.ops, run)?,
                _ if len > SLOT_MAX => false,
                StepKind::MessageSender(edge) => {
                    edge.advance(worker, &mut self.unplanned, whole)? == 1
                }
                StepKind::MessageReceiver(edge) => {
                    edge.advance(worker, (&mut self.ops, &mut self.unplanned), whole, None)? == 1
                }
                StepKind::Copy(from, into) => {
                    // SAFETY: the steps before it are finished, so both buffers are this step's.
                    unsafe { self.ops.copy(from, into, (0, len)) };
                    worker.count_staged(if step.stages { len } else { 0 });
                    true
                }
                _ => false,
            };
            if !finished {
                break;
            }
            step.done = 1;
            self.receiving -= usize::from(step.uses_recv);
            self.first += 1;
        }
        Ok(self.first != first)
    }

    #[inline(always)]
    fn try_advance(&mut self, worker: &mut Worker) -> Result<bool> {
        worker.check()?;
        if self.ops.needs_caller() && worker.is_in_background() {
            return Ok(false);
        }
        if self.stage != Stage::Running {
            return self.advance_early(worker);
        }
        let mut busy = self.advance_in_order(worker)?;
        match &self.steps[self.first..] {
            [] => {}
            [Step { kind: StepKind::SlotReceiver(edge), done: 0, .. }]
                if edge.signals.peer.is_live() =>
            {
                return Ok(busy);
            }
            [Step { kind: StepKind::MessageReceiver(_), len: ..=SLOT_MAX, done: 0, .. }] => {
                return Ok(busy);
            }
            _ => {
                busy |= self.advance_any(worker)? | std::mem::take(&mut self.unplanned.is_restless)
            }
        }
        if self.first == self.steps.len() {
            (self.stage, busy) = (Stage::Idle, true);
        }
        Ok(busy)
    }

    /// Takes over an unplanned run whose `first` steps are finished, and advances it
    /// up to `polls` more times, for as long as nothing but
    /// slots can bring news. Returns whether it has finished.
    #[inline(never)]
    fn take_over(&mut self, worker: &mut Worker, first: usize, polls: u32) -> Result<bool> {
        /// A message that came before the start is looked for only after this many polls in vain.
        const POLLS_BEFORE_MESSAGES: u32 = 4;
        self.begin(worker, false)?;
        (self.stage, self.first, self.unplanned.is_awaited) = (Stage::Running, first, false);
        for step in &mut self.steps[..first] {
            step.done = 1;
            self.receiving -= usize::from(step.uses_recv);
        }
        for poll in 0..=polls {
            self.unplanned.is_spinning = poll != POLLS_BEFORE_MESSAGES.min(polls);
            let is_busy = self.advance(worker);
            if !self.is_active() || !is_busy && worker.has_news() {
                break;
            }
        }
        self.unplanned.is_spinning = false;
        self.has_finished()
    }

    /// Says that a thread with a core to itself has come to wait for an unplanned run.
    pub fn await_run(&mut self) {
        self.unplanned.is_awaited = true;
    }

    /// What so many runs of it amount to.
    pub fn account_of(&self, runs: u64) -> Account {
        let [collective, algorithm] = self.labels;
        let bytes = self.steps.iter().filter(|step| step.sends()).map(|step| step.len as u64).sum();
        Account { collective, algorithm, runs, bytes }
    }

    #[inline(never)]
    fn advance_early(&mut self, worker: &mut Worker) -> Result<bool> {
        let mut busy = false;
        for index in 0..self.early.len() {
            while self.advance_step(worker, self.early[index])? {
                busy = true;
            }
        }
        Ok(busy)
    }

    #[inline(never)]
    fn advance_any(&mut self, worker: &mut Worker) -> Result<bool> {
        let mut busy = false;
        loop {
            let mut moved = false;
            for index in self.first..self.steps.len() {
                moved |= self.advance_step(worker, index)?;
                self.first += usize::from(self.first == index && self.steps[index].is_finished());
            }
            // Steps wait only for earlier ones, so only further segments need another pass.
            busy |= moved;
            if !moved || !self.is_segmented {
                return Ok(busy);
            }
        }
    }

    #[cold]
    fn deserted(&self, rank: usize) -> Error {
        error!(
            PeerLeft(rank),
            "rank {rank} dropped or gave up its plan of {} without doing its part in run {}. \
             Every rank must run a plan equally often",
            self.name,
            self.run
        )
    }

    /// Stops for good, and revokes the buffers so that partners do not wait for this rank.
    #[cold]
    fn fail(&mut self, worker: &mut Worker, error: Error) -> Error {
        let error = match error.kind() {
            ErrorKind::PeerLeft(rank) if self.name.is_empty() && worker.check().is_ok() => error!(
                PeerLeft(rank),
                "rank {rank} finished without joining {}. Every rank must call each collective",
                self.describe()
            ),
            _ => error,
        };
        if self.resources.fails_job {
            worker.fail(error.clone());
        }
        self.resources.revoke(worker);
        self.failure.get_or_insert(worker.check().err().unwrap_or(error)).clone()
    }
}

impl Task for Executor {
    #[inline(always)]
    fn advance(&mut self, worker: &mut Worker) -> bool {
        self.try_advance(worker).unwrap_or_else(|error| {
            self.fail(worker, error);
            true
        })
    }

    #[inline]
    fn is_active(&self) -> bool {
        self.stage != Stage::Idle && self.failure.is_none()
    }

    fn end(&mut self, worker: &mut Worker) {
        let in_flight = self.in_flight(worker);
        std::mem::take(&mut self.resources).give_back(worker, &in_flight);
    }

    fn describe(&self) -> String {
        match &*self.name {
            "" => format!("a collective ({})", self.labels[0]),
            name => name.into(),
        }
    }

    fn account(&self) -> Option<Account> {
        Some(self.account_of(self.run))
    }

    fn name_peers(&self, worker: &mut Worker) {
        if self.stage == Stage::Running {
            let blocked =
                self.steps[self.first..].iter().filter(|step| self.allowed(step) > step.done);
            blocked.for_each(|step| step.want_peer(worker));
        }
    }
}
