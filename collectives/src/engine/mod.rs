//! The engine: a state machine that runs one rank's schedule, again and again.
//!
//! Each step counts the segments that it has finished in this run, and may work on as many as the
//! steps before it allow. Everything that ranks tell each other is a number that only grows, in a
//! word of the other's *board*, so nothing needs resetting between runs.
//!
//! The `unsafe` blocks of this module rest on one invariant. Every address in a step lies in a
//! region of the engine's [`Holdings`], which stays until that step's transfers are over; every
//! attachment came from the endpoint that drives the engine; and the schedule's dependencies,
//! the plan's phases and the edges' protocols give each byte one writer and no reader meanwhile.

mod assembly;
mod description;
mod direct;
mod edge;
mod slot;

pub(crate) use assembly::assemble;

use crate::schedule::After;
use direct::{DirectReceiver, DirectSender};
use edge::{Stride, Wire};
use farside_transport::{Attachment, Endpoint, Error, Raw, RegionId, Result, Task, Ticket, error};
use slot::{SlotReceiver, SlotSender};
use std::sync::Arc;

/// How a step moves its bytes.
enum Mover {
    Copy { from: Raw, into: Raw },
    SlotSender(SlotSender),
    SlotReceiver(SlotReceiver),
    DirectSender(DirectSender),
    DirectReceiver(DirectReceiver),
}

struct Step {
    mover: Mover,
    after: Box<[After]>,
    /// At least one.
    segments: u64,
    done: u64,
    uses_recv: bool,
    /// For a fold, a later step that only sends its result.
    echo: Option<usize>,
}

impl Step {
    #[inline]
    fn wire(&self) -> Option<&Wire> {
        match &self.mover {
            Mover::Copy { .. } => None,
            Mover::SlotSender(edge) => Some(&edge.wire),
            Mover::SlotReceiver(edge) => Some(&edge.wire),
            Mover::DirectSender(edge) => Some(&edge.wire),
            Mover::DirectReceiver(edge) => Some(&edge.wire),
        }
    }

    /// The peer of a step that has stalled, if it will never go on. Its signals come before its
    /// leaving, so they have all been seen.
    #[inline]
    fn deserter(&self, endpoint: &Endpoint) -> Option<usize> {
        let gone = self.wire().filter(|wire| !wire.peer.is_live())?;
        self.in_flight().iter().all(|&ticket| endpoint.is_done(ticket)).then(|| gone.peer.owner())
    }

    /// Transfers that may still be using this rank's memory.
    fn in_flight(&self) -> [Ticket; 2] {
        match &self.mover {
            Mover::Copy { .. } | Mover::SlotReceiver(_) => [Ticket::DONE; 2],
            Mover::SlotSender(edge) => [edge.ticket; 2],
            Mover::DirectSender(edge) => [edge.ticket; 2],
            Mover::DirectReceiver(edge) => edge.tickets,
        }
    }
}

/// What an engine has from its endpoint, and must give back.
#[derive(Default)]
struct Holdings {
    regions: Vec<RegionId>,
    attachments: Vec<Arc<Attachment>>,
}

impl Holdings {
    fn give_back(self, endpoint: &mut Endpoint, in_flight: &[Ticket]) {
        self.attachments.iter().for_each(|attachment| endpoint.detach(attachment));
        self.regions.into_iter().for_each(|region| endpoint.release(region, in_flight.to_vec()));
    }
}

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
    steps: Box<[Step]>,
    /// The steps that may run before `start`.
    early: Box<[usize]>,
    holdings: Holdings,
    segment: usize,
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
}

impl Engine {
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure.as_ref().map_or(Ok(()), |error| Err(error.clone()))
    }

    pub fn start_recv(&mut self, endpoint: &mut Endpoint) -> Result<()> {
        self.begin(endpoint, true)?;
        self.advance(endpoint);
        self.check()
    }

    #[inline]
    pub fn start(&mut self, endpoint: &mut Endpoint) -> Result<()> {
        if self.stage == Stage::Idle {
            self.begin(endpoint, false)?;
        } else if let Err(closed) = endpoint.check() {
            return Err(self.fail(endpoint, closed));
        }
        self.check()?;
        self.stage = Stage::Running;
        self.advance(endpoint);
        self.check()
    }

    /// Opens the next run. It is `ahead` of `start` if the user asked for the receive phase.
    #[inline]
    fn begin(&mut self, endpoint: &mut Endpoint, ahead: bool) -> Result<()> {
        if let Err(error) = endpoint.check().and_then(|()| self.check()) {
            return Err(self.fail(endpoint, error));
        }
        (self.run, self.stage, self.first, self.receiving) = (self.run + 1, Stage::Receiving, 0, 0);
        for step in &mut self.steps {
            step.done = 0;
            self.receiving += usize::from(step.uses_recv);
        }
        for index in 0..self.early.len() {
            if let Mover::DirectReceiver(edge) = &mut self.steps[self.early[index]].mover
                && let Err(error) = edge.open(endpoint, self.run, ahead)
            {
                return Err(self.fail(endpoint, error));
            }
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

    /// How many segments of a step the steps before it allow.
    #[inline]
    fn allowed(&self, step: &Step) -> u64 {
        step.after.iter().fold(step.segments, |allowed, after| match &self.steps[after.step] {
            before if before.done == before.segments => allowed,
            before if after.by_segment => allowed.min(before.done),
            _ => 0,
        })
    }

    /// Works on one step, and returns whether it finished any segment.
    #[inline(always)]
    fn advance_step(&mut self, endpoint: &mut Endpoint, index: usize) -> Result<bool> {
        let step = &self.steps[index];
        let (done, segments) = (step.done, step.segments);
        let allowed = if done < segments { self.allowed(step) } else { done };
        if allowed == done {
            return Ok(false);
        }
        let stride = Stride { run: self.run, segment: self.segment, segments, done, allowed };
        let (step, later) = self.steps[index..].split_first_mut().expect("it was just read");
        step.done = match &mut step.mover {
            Mover::SlotSender(edge) => edge.advance(endpoint, stride.run)?.into(),
            Mover::SlotReceiver(edge) => edge.advance(endpoint, stride.run)?.into(),
            Mover::DirectSender(edge) => edge.advance(endpoint, stride)?,
            Mover::DirectReceiver(edge) => match step
                .echo
                .map(|at| &mut later[at - index - 1].mover)
            {
                Some(Mover::DirectSender(echo)) => edge.advance(endpoint, stride, Some(echo))?,
                _ => edge.advance(endpoint, stride, None)?,
            },
            Mover::Copy { from, into } => {
                let (offset, len) = stride.bytes(done..allowed, from.len());
                // SAFETY: by the module's invariant.
                unsafe { into.slice(offset, len).copy_from(from.slice(offset, len)) };
                allowed
            }
        };
        if step.done == segments {
            self.receiving -= usize::from(step.uses_recv);
        } else if step.done == done
            && self.stage == Stage::Running
            && let Some(rank) = step.deserter(endpoint)
        {
            return Err(self.deserted(rank));
        }
        Ok(self.steps[index].done != done)
    }

    /// Short edges mostly finish in the order of their steps. Then all that a step waits for is
    /// behind it, and needs no look. Returns whether any finished.
    #[inline(always)]
    fn advance_in_order(&mut self, endpoint: &mut Endpoint) -> Result<bool> {
        let (first, run) = (self.first, self.run);
        while let Some(step) = self.steps.get_mut(self.first).filter(|step| step.done == 0) {
            let finished = match &mut step.mover {
                Mover::SlotSender(edge) => edge.advance(endpoint, run)?,
                Mover::SlotReceiver(edge) => edge.advance(endpoint, run)?,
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
    fn try_advance(&mut self, endpoint: &mut Endpoint) -> Result<bool> {
        if self.stage != Stage::Running {
            return self.advance_early(endpoint);
        }
        let mut busy = self.advance_in_order(endpoint)?;
        match &self.steps[self.first..] {
            [] => {}
            [Step { mover: Mover::SlotReceiver(edge), done: 0, .. }]
                if edge.wire.peer.is_live() =>
            {
                return Ok(busy);
            }
            _ => busy |= self.advance_any(endpoint)?,
        }
        if self.first == self.steps.len() {
            (self.stage, busy) = (Stage::Idle, true);
        }
        Ok(busy)
    }

    #[inline(never)]
    fn advance_early(&mut self, endpoint: &mut Endpoint) -> Result<bool> {
        let mut busy = false;
        for index in 0..self.early.len() {
            busy |= self.advance_step(endpoint, self.early[index])?;
        }
        Ok(busy)
    }

    #[inline(never)]
    fn advance_any(&mut self, endpoint: &mut Endpoint) -> Result<bool> {
        let mut busy = false;
        loop {
            let mut moved = false;
            for index in self.first..self.steps.len() {
                moved |= self.advance_step(endpoint, index)?;
                let step = &self.steps[index];
                self.first += usize::from(self.first == index && step.done == step.segments);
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
    fn fail(&mut self, endpoint: &mut Endpoint, error: Error) -> Error {
        self.holdings.regions.iter().for_each(|region| endpoint.revoke(region));
        self.failure.get_or_insert(endpoint.check().err().unwrap_or(error)).clone()
    }
}

impl Task for Engine {
    #[inline(always)]
    fn advance(&mut self, endpoint: &mut Endpoint) -> bool {
        self.try_advance(endpoint).unwrap_or_else(|error| {
            self.fail(endpoint, error);
            true
        })
    }

    #[inline]
    fn is_active(&self) -> bool {
        self.stage != Stage::Idle && self.failure.is_none()
    }

    fn end(&mut self, endpoint: &mut Endpoint) {
        let mut in_flight: Vec<_> = self.steps.iter().flat_map(Step::in_flight).collect();
        in_flight.retain(|&ticket| !endpoint.is_done(ticket));
        std::mem::take(&mut self.holdings).give_back(endpoint, &in_flight);
    }

    fn name_peers(&self, endpoint: &mut Endpoint) {
        if self.stage == Stage::Running {
            let blocked =
                self.steps[self.first..].iter().filter(|step| self.allowed(step) > step.done);
            blocked.filter_map(Step::wire).for_each(|wire| endpoint.want(&wire.peer));
        }
    }
}
