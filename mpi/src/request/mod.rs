//! Requests: operations that outlive the call that made them.

#[macro_use]
mod operation;

mod checked;
mod complete;
mod general;
mod latch;
mod late;
mod message;
mod observed;
mod peek;

mod sealed;
mod workers;

pub use operation::{Operation, State};
pub use workers::{Watch, Workers, progress};

use crate::abi::MPI_REQUEST_NULL;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::handle::{Handle, Kind, Object};
use crate::job::{self, running};
use crate::message::{Message, Outcome, Started};
use crate::status::Status;
use farside_transport::{Data, Transport};
use latch::Latch;
use message::MessageRequest;
use std::ffi::c_int;

/// What an `MPI_Request` names.
pub struct Request {
    /// Whose handler its errors go to, while that communicator exists.
    comm: Handle<Comm>,
    /// Those whose progress can complete it. Its operation is given the lowest.
    workers: Workers,
    state: Latch<State>,
}

/// The communicator whose handler has a request's errors, if any, and the request's workers.
pub type Home = (Handle<Comm>, Workers);

/// That of a request on `comm`.
#[inline(always)]
pub fn home(comm: &Comm) -> Home {
    (comm.handle, Workers::only(comm.team().transport()))
}

impl Object for Request {
    const KIND: Kind = Kind::REQUEST;
    own_table!(Request);

    fn predefined(handle: usize) -> Option<Self> {
        let state = State::Message(MessageRequest { again: None, run: Some(Started::Done) });
        (handle == Self::DONE.raw()).then(|| Self {
            comm: Handle::NULL,
            workers: Workers::FIRST,
            state: Latch::new(state),
        })
    }
}

impl Request {
    /// The one request of all sends that were complete at once. Ending it only nulls the handle.
    pub const DONE: Handle<Self> = Handle::from_raw(MPI_REQUEST_NULL + 1);

    /// The state is built in its place. To move a new one, the processor would wait for all earlier
    /// stores, and among those are the last message's to a peer's cache lines.
    #[inline(always)]
    fn on((comm, workers): Home, state: impl FnOnce() -> State) -> Result<Handle<Self>> {
        Handle::create(
            #[inline(always)]
            |_| Self { comm, workers, state: Latch::new(state()) },
        )
    }

    /// Starts a message. The request goes when it completes.
    #[inline(always)]
    pub fn once(comm: &Comm, message: Message<impl Into<Data>>) -> Result<Handle<Self>> {
        if comm.team().transport().has_checks() {
            return Self::checked(comm, message.kept(), false);
        }
        match message.start(comm.team().transport())? {
            Started::Done => Ok(Self::DONE),
            run => Self::started(home(comm), run),
        }
    }

    /// The request of a message that is under way.
    #[inline(always)]
    pub fn started(home: Home, run: Started) -> Result<Handle<Self>> {
        Self::on(home, || State::Message(MessageRequest { again: None, run: Some(run) }))
    }

    /// The request of work that has been done already.
    pub fn done(comm: &Comm) -> Result<Handle<Self>> {
        Self::started(home(comm), Started::Done)
    }

    /// As [`Request::of`], for an operation that may belong to no communicator.
    #[inline(always)]
    pub fn of_home(home: Home, operation: impl Operation) -> Result<Handle<Self>> {
        Self::on(home, || operation.into_state())
    }

    /// An inactive persistent message.
    pub fn persistent(comm: &Comm, message: Message) -> Result<Handle<Self>> {
        if comm.team().transport().has_checks() {
            return Self::checked(comm, message, true);
        }
        let again = Some(Box::new(message));
        Self::on(home(comm), || State::Message(MessageRequest { again, run: None }))
    }

    /// A request of any other kind.
    #[inline(always)]
    pub fn of(comm: &Comm, operation: impl Operation) -> Result<Handle<Self>> {
        Self::of_home(home(comm), operation)
    }

    /// The same, for an operation that belongs to no communicator, and that `transport` advances.
    pub fn unowned(transport: &Transport, operation: impl Operation) -> Result<Handle<Self>> {
        Self::of_home((Handle::NULL, Workers::only(transport)), operation)
    }

    /// The worker that its operation is given.
    #[inline(always)]
    pub fn transport<'a>(&self, job: &'a job::Started) -> &'a Transport {
        self.workers.lowest(job)
    }

    /// Runs `work` on its operation, for a call that suits only a `T`, which is `kind` in words.
    #[inline(always)]
    pub fn with<T: Operation, R>(
        &self,
        kind: &str,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let wrong = || Err(error!(MPI_ERR_REQUEST, "the request is not {kind}"));
        let mut state = self.state.lock();
        let outcome = match state.downcast() {
            Some(operation) => work(operation),
            None => dispatch!(&mut *state, it => it.wrapped())
                .and_then(|it| it.downcast_mut())
                .map_or_else(wrong, work),
        };
        drop(state);
        outcome.map_err(|error| self.blame(error))
    }

    #[cold]
    fn blame(&self, error: Error) -> Error {
        error.on_handle(self.comm)
    }

    #[inline(always)]
    fn start(&self, job: &job::Started) -> Result<()> {
        let started = dispatch!(&mut *self.state.lock(), operation => {
            if !operation.is_persistent() {
                Err(error!(MPI_ERR_REQUEST, "the request is not persistent"))
            } else if operation.is_active() {
                Err(error!(MPI_ERR_REQUEST, "the request is active. Complete it before it starts again"))
            } else {
                operation.start(self.transport(job))
            }
        });
        started.map_err(|error| self.blame(error))
    }

    /// Waits for the run, if there is one, and ends the request unless it is persistent.
    #[inline(always)]
    fn finish(handle: &mut Handle<Self>, job: &job::Started) -> Outcome {
        let request = match handle.named("request") {
            Ok(request) => request,
            Err(error) => return (Status::EMPTY, Err(error)),
        };
        let (is_persistent, (status, outcome)) = dispatch!(&mut *request.state.lock(), it => (it.is_persistent(), it.finish(request.transport(job))));
        let outcome = outcome.map_err(|error| request.blame(error));
        // SAFETY: `request` is not used again.
        let freed = if is_persistent { Ok(()) } else { unsafe { handle.destroy() } };
        (status, outcome.and(freed))
    }
}

export!(
    fn MPI_Start(request: &mut Handle<Request>) -> Result<()> {
        request.named("request")?.start(running()?)
    }

    fn MPI_Startall(_count: c_int, #[len(_count)] requests: &mut [Handle<Request>]) -> Result<()> {
        requests.iter_mut().try_for_each(MPI_Start)
    }

    fn MPI_Request_free(request: &mut Handle<Request>) -> Result<()> {
        let (job, found) = (running()?, request.named("request")?);
        if *request == Request::DONE || found.defer_free(*request) {
            *request = Handle::NULL;
            return Ok(());
        }
        let of = |comm: &Comm| job::User::of(comm.slots.session.as_ref());
        let (transport, user) =
            (found.transport(job), found.comm.get().map_or(job::User::UNKNOWN, of));
        let released = dispatch!(&mut *found.state.lock(), it => it.release(transport, user));
        released.map_err(|error| found.blame(error))?;
        // SAFETY: `found` is not used again.
        unsafe { request.destroy() }
    }

    fn MPI_Cancel(request: &mut Handle<Request>) -> Result<()> {
        let (job, found) = (running()?, request.named("request")?);
        let cancelled = dispatch!(&mut *found.state.lock(), it => it.cancel(found.transport(job)));
        cancelled.map_err(|error| found.blame(error))
    }
);

integer_forms!(Request: MPI_Request_toint, MPI_Request_fromint; MPI_Request_c2f, MPI_Request_f2c);
