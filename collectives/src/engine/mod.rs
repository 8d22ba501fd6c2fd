//! The engine: a state machine that runs one rank's schedule, again and again.
//!
//! Each step counts the segments that it has finished in this run, and may work on as many as the
//! steps before it allow. Everything that ranks tell each other is a number that only grows, in a
//! word of the other's *board*, so nothing needs resetting between runs.
//!
//! A planned engine's edges are [slots](slot) or [direct]. One that runs once sends [messages](message).
//!
//! The `unsafe` blocks of this module rest on one invariant. Every address in a step lies in the
//! engine's [`Holdings`] or in memory that the caller has lent, and stays valid until that step's
//! transfers are over or the job has failed; every attachment came from the worker that drives the
//! engine; and the schedule's dependencies, the plan's phases and the edges' protocols give each
//! byte one writer and no reader meanwhile.

mod assembly;
mod description;
mod direct;
mod edge;
mod holdings;
mod message;
mod parts;
mod roving;
mod site;
mod slot;
mod spot;
mod step;
mod unplanned;
mod workshop;

pub(crate) use assembly::assemble;
pub(crate) use unplanned::improvise;

use crate::algorithms::{Shape, family};
use crate::schedule::Schedule;
use crate::{Call, Reducer};
use edge::Stride;
use farside_transport::{Account, Error, Memory, RegionId, Result, Task, Ticket, Worker, error};
use holdings::Holdings;
use step::{Mover, Step};
use workshop::Workshop;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Idle,
    /// Only receives that wait for nothing may run.
    Receiving,
    Running,
}

pub(crate) struct Engine {
    /// The collective, in words.
    name: String,
    /// The kind of collective, and the algorithm.
    labels: [&'static str; 2],
    steps: Box<[Step]>,
    /// The steps that may run before `start`.
    early: Box<[usize]>,
    holdings: Holdings,
    workshop: Workshop,
    roving: Option<Box<roving::Roving>>,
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
    /// A fault to report once the run is over.
    complaint: Option<Error>,
}

impl Engine {
    fn new(
        name: String,
        call: &Call<'_>,
        shape: Shape,
        schedule: Schedule,
        movers: Vec<Mover>,
        holdings: Holdings,
    ) -> Self {
        let (segment, labels) = (schedule.segment, [family(call.collective).0, schedule.algorithm]);
        let window = schedule.window() as u64;
        let (steps, early) = step::link(schedule, movers, call.input(shape));
        Self {
            name,
            labels,
            is_segmented: steps.iter().any(|step| step.segments > 1),
            steps,
            early,
            holdings,
            workshop: Workshop::new(call.reducer.as_ref()),
            roving: None,
            segment,
            window,
            run: 0,
            stage: Stage::Idle,
            first: 0,
            receiving: 0,
            failure: None,
            complaint: None,
        }
    }

    /// Reduces by another operation from the next run on. It must have the same operands.
    ///
    /// A failure then fails the job: all ranks keep this plan for later calls, so none can replace it.
    pub fn equip(&mut self, reducer: &Reducer) {
        self.holdings.fails_job = true;
        self.workshop.equip(reducer);
    }

    /// How an unplanned run that has finished went, and the memory that it was given.
    pub fn outcome(&mut self) -> Result<Vec<Memory>> {
        self.complaint.take().map_or_else(|| Ok(std::mem::take(&mut self.holdings.kept)), Err)
    }

    /// Stops for good. Returns the caller's regions, revoked, and the transfers that may use them.
    pub fn surrender(&mut self, worker: &mut Worker) -> (Vec<RegionId>, Vec<Ticket>) {
        self.stage = Stage::Idle;
        self.holdings.revoke(worker);
        (std::mem::take(&mut self.holdings.callers), self.in_flight(worker))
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
            let stride = self.stride(&self.steps[self.early[index]]);
            let opened = match &mut self.steps[self.early[index]].mover {
                Mover::DirectReceiver(edge) => edge.open(worker, stride, ahead),
                Mover::MessageReceiver(edge) => edge.post(worker, stride),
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

    /// Whether a run should begin with a poll, to find the permits and offers that have come.
    pub fn hears_by_frame(&self) -> bool {
        self.steps.iter().any(|step| match &step.mover {
            Mover::DirectSender(edge) => edge.hears_by_frame(),
            Mover::DirectReceiver(edge) => edge.hears_by_frame(),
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
    fn stride(&self, step: &Step) -> Stride {
        let &Step { len, segments, done, .. } = step;
        let allowed = if done < segments { self.allowed(step) } else { done };
        let (run, segment, is_started) = (self.run, self.segment, self.stage == Stage::Running);
        Stride { run, segment, len, segments, done, allowed, is_started }
    }

    /// Works on one step, and returns whether it finished any segment.
    #[inline(always)]
    fn advance_step(&mut self, worker: &mut Worker, index: usize) -> Result<bool> {
        let stride @ Stride { run, done, segments, allowed, .. } = self.stride(&self.steps[index]);
        if allowed == done {
            return Ok(false);
        }
        let (step, later) = self.steps[index..].split_first_mut().expect("it was just read");
        let workshop = &mut self.workshop;
        step.done = match &mut step.mover {
            Mover::SlotSender(edge) => edge.advance(worker, run)?.into(),
            Mover::SlotReceiver(edge) => edge.advance(worker, workshop, run)?.into(),
            Mover::DirectSender(edge) => edge.advance(worker, stride)?,
            Mover::DirectReceiver(edge) => {
                let echo = step.echo.and_then(|at| later[at - index - 1].mover.as_direct_sender());
                edge.advance(worker, workshop, stride, echo)?
            }
            Mover::MessageSender(edge) => edge.advance(worker, stride)?,
            Mover::MessageReceiver(edge) => {
                edge.advance(worker, workshop, stride, &mut self.complaint)?
            }
            // One segment at a time, so that edges keep moving meanwhile.
            Mover::Copy(from, into) => {
                // SAFETY: by the module's invariant.
                unsafe { workshop.copy(from, into, stride.at(done)) };
                worker.count_staged(if step.stages { stride.at(done).1 } else { 0 });
                done + 1
            }
            Mover::Combine(spots) => {
                // SAFETY: by the module's invariant.
                unsafe { workshop.combine(spots, stride.at(done)) }?;
                done + 1
            }
        };
        if step.done == segments {
            self.receiving -= usize::from(step.uses_recv);
        } else if step.done == done
            && self.stage == Stage::Running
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
        let (first, run) = (self.first, self.run);
        while let Some(step) = self.steps.get_mut(self.first).filter(|step| step.done == 0) {
            let finished = match &mut step.mover {
                Mover::SlotSender(edge) => edge.advance(worker, run)?,
                Mover::SlotReceiver(edge) => edge.advance(worker, &mut self.workshop, run)?,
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
        if self.workshop.needs_caller() && worker.is_in_background() {
            return Ok(false);
        }
        if self.stage != Stage::Running {
            return self.advance_early(worker);
        }
        let mut busy = self.advance_in_order(worker)?;
        match &self.steps[self.first..] {
            [] => {}
            [Step { mover: Mover::SlotReceiver(edge), done: 0, .. }]
                if edge.wire.peer.is_live() =>
            {
                return Ok(busy);
            }
            _ => busy |= self.advance_any(worker)?,
        }
        if self.first == self.steps.len() {
            (self.stage, busy) = (Stage::Idle, true);
        }
        Ok(busy)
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
        if self.holdings.fails_job {
            worker.fail(error.clone());
        }
        self.holdings.revoke(worker);
        self.failure.get_or_insert(worker.check().err().unwrap_or(error)).clone()
    }
}

impl Task for Engine {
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
        std::mem::take(&mut self.holdings).give_back(worker, &in_flight);
    }

    fn describe(&self) -> String {
        match &*self.name {
            "" => format!("a collective ({})", self.labels[0]),
            name => name.into(),
        }
    }

    fn account(&self) -> Option<Account> {
        let [collective, algorithm] = self.labels;
        let bytes = self.steps.iter().filter(|step| step.sends()).map(|step| step.len as u64).sum();
        Some(Account { collective, algorithm, runs: self.run, bytes })
    }

    fn name_peers(&self, worker: &mut Worker) {
        if self.stage == Stage::Running {
            let blocked =
                self.steps[self.first..].iter().filter(|step| self.allowed(step) > step.done);
            blocked.for_each(|step| step.want_peer(worker));
        }
    }
}
