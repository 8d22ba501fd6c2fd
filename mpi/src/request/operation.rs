//! What a kind of request must say about itself.
//!
//! To add a kind, implement [`Operation`] and pass it to [`Request::of`](super::Request::of).
//! One that cannot afford the allocation or the virtual calls becomes a variant of [`State`].

use crate::collective::{Nonblocking, Persistent};
use crate::error::Result;
use crate::job::User;
use crate::message::Outcome;
use crate::status::Status;
use farside_transport::{Transport, Worker};
use std::any::Any;

/// The work behind a request. Its request is locked during every call.
pub trait Operation: Any + Send {
    /// Whether it has been started and not finished.
    fn is_active(&self) -> bool {
        true
    }

    /// Whether [`finish`](Self::finish) would return at once, as it does if the job has failed.
    /// It makes no progress, and is asked again whenever [`Worker::events`] has changed.
    fn is_over(&mut self, transport: &Transport) -> bool;

    /// Waits for the run, if there is one, and ends it.
    fn finish(&mut self, transport: &Transport) -> Outcome;

    /// The status of a run that is over. It stays active, but its buffers are the program's.
    fn peek(&mut self, _transport: &Transport) -> Result<Status> {
        Ok(Status::EMPTY)
    }

    /// Whether a wait for an active run can end. It may ask for the help of peers' libraries, and
    /// runs inside the library, so it must not use a [`Transport`].
    fn has_hope(&mut self, _worker: &mut Worker) -> bool {
        true
    }

    /// Whether its request outlives a run.
    fn is_persistent(&self) -> bool {
        false
    }

    /// Starts a run. It is called only if it is persistent and not active.
    fn start(&mut self, _transport: &Transport) -> Result<()> {
        unreachable!("it is not persistent")
    }

    /// For `MPI_Cancel`.
    fn cancel(&mut self, _transport: &Transport) -> Result<()> {
        Err(error!(MPI_ERR_REQUEST, "this kind of request cannot be cancelled. Complete it"))
    }

    /// For `MPI_Request_free`, which drops it next unless this fails.
    fn release(&mut self, _transport: &Transport, _: User) -> Result<()> {
        match self.is_active() {
            true => Err(error!(MPI_ERR_REQUEST, "the request is active. Complete it first")),
            false => Ok(()),
        }
    }

    /// The form in which a request keeps it.
    fn into_state(self) -> State
    where
        Self: Sized,
    {
        State::Boxed(Box::new(self))
    }

    /// The operation that it only adds to, for calls that suit one kind.
    fn wrapped(&mut self) -> Option<&mut dyn Any> {
        None
    }
}

/// The operation of a request.
pub enum State {
    Message(super::message::MessageRequest),
    Nonblocking(Nonblocking),
    Persistent(Box<Persistent>),
    Boxed(Box<dyn Operation>),
}

/// Evaluates `$work` on the operation in a `&mut State`, with a direct call for each variant.
macro_rules! dispatch {
    ($state:expr, $operation:ident => $work:expr) => {
        match $state {
            State::Message($operation) => $work,
            State::Nonblocking($operation) => $work,
            State::Persistent($operation) => $work,
            State::Boxed($operation) => $work,
        }
    };
}

impl State {
    /// The operation, if it is a `T` and its kind has calls of its own.
    #[inline(always)]
    pub fn downcast<T: Operation>(&mut self) -> Option<&mut T> {
        match self {
            Self::Persistent(collective) => (&mut **collective as &mut dyn Any).downcast_mut(),
            Self::Boxed(boxed) => (&mut **boxed as &mut dyn Any).downcast_mut(),
            Self::Message(_) | Self::Nonblocking(_) => None,
        }
    }
}
