//! The requests of collectives.

use crate::error::{Error, Result};
use crate::job::User;
use crate::message::Outcome;
use crate::op::progress::NeedsCalls;
use crate::request::{Operation, State};
use crate::status::Status;
use farside_collectives::{Call, Phase, Plan, Reducer, Started};
use farside_transport::{ErrorKind, Transport};

/// Whether a call reduces by an operation that the agent may not run.
fn needs_calls(call: &Call<'_>) -> bool {
    matches!(&call.reducer, Some(Reducer::Custom(it)) if !it.runs_in_background())
}

/// It has its run until that is finished.
pub struct Nonblocking {
    run: Option<Started>,
    _need: Option<NeedsCalls>,
    /// Whether `MPI_Request_get_status` has called it complete. Then the program may free it.
    is_seen_over: bool,
}

impl Nonblocking {
    pub fn new(started: Started, call: &Call<'_>) -> Self {
        Self {
            run: Some(started),
            _need: needs_calls(call).then(NeedsCalls::begin),
            is_seen_over: false,
        }
    }
}

impl Operation for Nonblocking {
    #[inline(always)]
    fn into_state(self) -> State {
        State::Nonblocking(self)
    }

    fn is_over(&mut self, _: &Transport) -> bool {
        self.run.as_ref().is_none_or(Started::is_over)
    }

    #[inline(never)]
    fn finish(&mut self, _: &Transport) -> Outcome {
        let outcome = self.run.take().map_or(Ok(()), |started| started.wait().map(drop));
        (Status::EMPTY, outcome.map_err(Into::into))
    }

    fn peek(&mut self, _: &Transport) -> Result<Status> {
        self.is_seen_over = true;
        Ok(Status::EMPTY)
    }

    fn release(&mut self, transport: &Transport, _: User) -> Result<()> {
        if !self.is_seen_over {
            return Err(still_active());
        }
        self.finish(transport).1
    }
}

#[cold]
fn still_active() -> Error {
    error!(MPI_ERR_REQUEST, "the collective is active. Complete it first")
}

/// Whether a run is past `MPI_Start`, and has not been completed.
#[inline]
pub fn is_started(plan: &Plan) -> bool {
    matches!(plan.phase(), Phase::Started | Phase::Received)
}

pub struct Persistent {
    /// Present until the request is freed.
    plan: Option<Plan>,
    /// Whether a run has ended in an error, and so will never be over.
    has_failed: bool,
    needs_calls: bool,
    /// Present during a run, if it needs calls.
    need: Option<NeedsCalls>,
    /// Whether `MPI_Request_get_status` has called this run complete. Then the program may free it.
    is_seen_over: bool,
}

impl Persistent {
    pub fn new(plan: Plan, call: &Call<'_>) -> Self {
        let needs_calls = needs_calls(call);
        Self { plan: Some(plan), needs_calls, need: None, has_failed: false, is_seen_over: false }
    }

    #[inline]
    pub fn plan(&mut self) -> &mut Plan {
        self.plan.as_mut().expect("a freed request is dropped")
    }
}

impl Operation for Persistent {
    fn into_state(self) -> State {
        State::Persistent(Box::new(self))
    }

    fn is_persistent(&self) -> bool {
        true
    }

    /// The receive phase alone does not make it active: it has yet to start, and may be freed.
    #[inline]
    fn is_active(&self) -> bool {
        self.plan.as_ref().is_some_and(is_started) && !self.has_failed
    }

    #[inline(never)]
    fn start(&mut self, _: &Transport) -> Result<()> {
        self.is_seen_over = false;
        self.need = self.needs_calls.then(NeedsCalls::begin);
        Ok(self.plan().start()?)
    }

    fn peek(&mut self, _: &Transport) -> Result<Status> {
        self.is_seen_over = true;
        Ok(Status::EMPTY)
    }

    fn is_over(&mut self, _: &Transport) -> bool {
        self.plan().is_over()
    }

    #[inline(never)]
    fn finish(&mut self, _: &Transport) -> Outcome {
        let outcome = self
            .plan()
            .wait()
            .inspect_err(|error| self.has_failed |= error.kind() != ErrorKind::Phase);
        self.need = None;
        (Status::EMPTY, outcome.map_err(Into::into))
    }

    /// Takes back a permission to write, and unpins the buffers. It fails only with the job, and then
    /// nothing reaches them.
    fn release(&mut self, _: &Transport, _: User) -> Result<()> {
        if self.is_active() && !self.is_seen_over {
            return Err(still_active());
        }
        drop(self.plan.take().map(Plan::close));
        Ok(())
    }
}
