//! Requests: operations that outlive the call that made them.

mod complete;

use crate::argument::Out;
use crate::collective::Persistent;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::handle::{Handle, Kind, Object};
use crate::job::running;
use crate::message::{Message, Outcome, Started};
use crate::status::Status;
use crate::table::Table;
use farside_transport::Transport;
use parking_lot::Mutex;
use std::ffi::c_int;

/// What an `MPI_Request` names.
pub struct Request {
    /// Whose handler its errors go to, while that communicator exists.
    comm: Handle<Comm>,
    state: Mutex<State>,
}

enum State {
    /// With a message to start again if it is persistent, and its run if it is active.
    Message(Option<Message>, Option<Started>),
    Collective(Box<Persistent>),
}

impl Object for Request {
    const KIND: Kind = Kind::REQUEST;

    #[inline(always)]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Request> = Table::new();
        &TABLE
    }
}

impl Request {
    #[inline]
    fn create(comm: &Comm, state: State) -> Result<Handle<Self>> {
        Handle::create(|_| Self { comm: comm.handle, state: Mutex::new(state) })
    }

    /// Starts a message. The request goes when it completes.
    #[inline]
    pub fn once(comm: &Comm, message: Message) -> Result<Handle<Self>> {
        Self::create(comm, State::Message(None, Some(message.start(comm.team().transport())?)))
    }

    /// An inactive persistent message.
    pub fn persistent(comm: &Comm, message: Message) -> Result<Handle<Self>> {
        Self::create(comm, State::Message(Some(message), None))
    }

    /// An inactive persistent collective.
    pub fn collective(comm: &Comm, collective: Persistent) -> Result<Handle<Self>> {
        Self::create(comm, State::Collective(Box::new(collective)))
    }

    #[cold]
    fn blame(&self, error: Error) -> Error {
        match self.comm.get() {
            Ok(comm) => error.on(comm),
            Err(_) => error,
        }
    }

    #[inline]
    fn start(&self, transport: &Transport) -> Result<()> {
        let started = match &mut *self.state.lock() {
            State::Message(Some(message), run @ None) => {
                message.clone().start(transport).map(|started| *run = Some(started))
            }
            State::Collective(collective) if !collective.is_active() => collective.start(),
            State::Message(None, _) => {
                Err(error!(MPI_ERR_REQUEST, "the request is not persistent"))
            }
            _ => Err(error!(
                MPI_ERR_REQUEST,
                "the request is active. Complete it before it starts again"
            )),
        };
        started.map_err(|error| self.blame(error))
    }

    /// Waits for the run, if there is one, and ends the request unless it is persistent.
    #[inline]
    fn finish(handle: &mut Handle<Self>, transport: &Transport) -> Outcome {
        let request = match handle.named("request") {
            _ if *handle == Handle::NULL => return (Status::EMPTY, Ok(())),
            Ok(request) => request,
            Err(error) => return (Status::EMPTY, Err(error)),
        };
        let (is_persistent, run) = match &mut *request.state.lock() {
            State::Message(message, run) => (message.is_some(), run.take()),
            State::Collective(collective) => {
                return (Status::EMPTY, collective.wait().map_err(|error| request.blame(error)));
            }
        };
        let (status, outcome) = run.map_or((Status::EMPTY, Ok(())), |run| run.finish(transport));
        let outcome = outcome.map_err(|error| request.blame(error));
        // SAFETY: `request` is not used again.
        let freed = if is_persistent { Ok(()) } else { unsafe { handle.free() }.map(drop) };
        (status, outcome.and(freed))
    }
}

export!(
    fn MPI_Start(request: &mut Handle<Request>) -> Result<()> {
        request.named("request")?.start(&running()?.transport)
    }

    fn MPI_Startall(_count: c_int, #[len(_count)] requests: &mut [Handle<Request>]) -> Result<()> {
        requests.iter_mut().try_for_each(MPI_Start)
    }

    /// A message that is under way goes on.
    fn MPI_Request_free(request: &mut Handle<Request>) -> Result<()> {
        let (transport, found) = (&running()?.transport, request.named("request")?);
        match &mut *found.state.lock() {
            State::Message(_, run) => run.take().into_iter().for_each(|run| run.abandon(transport)),
            State::Collective(collective) if collective.is_active() => {
                let error = error!(MPI_ERR_REQUEST, "the collective is active. Complete it first");
                return Err(found.blame(error));
            }
            State::Collective(_) => {}
        }
        // SAFETY: `found` is not used again.
        unsafe { request.free() }.map(drop)
    }

    /// Only a receive that no message has matched is cancelled. Anything else completes as usual.
    fn MPI_Cancel(request: &mut Handle<Request>) -> Result<()> {
        let (transport, found) = (&running()?.transport, request.named("request")?);
        match &*found.state.lock() {
            State::Message(_, Some(Started::Receiving(receive))) => {
                transport.with(|endpoint| endpoint.cancel(receive));
            }
            State::Message(..) => {}
            State::Collective(_) => {
                return Err(
                    found.blame(error!(MPI_ERR_REQUEST, "a collective cannot be cancelled"))
                );
            }
        }
        Ok(())
    }

    fn MPI_Request_get_status(
        request: Handle<Request>,
        flag: Out<c_int>,
        status: *mut Status,
    ) -> Result<()> {
        let found = complete::peek(request)?;
        // SAFETY: the program passes a status or `MPI_STATUS_IGNORE`.
        flag.give(found.map(|found| unsafe { found.store(status) }).is_some().into())
    }

    fn MPI_Request_toint(request: Handle<Request>) -> c_int {
        request.to_int()
    }

    fn MPI_Request_fromint(request: c_int) -> Handle<Request> {
        Handle::from_int(request)
    }
);
