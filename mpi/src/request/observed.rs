//! A request that tells a callback when it starts, completes and ends. With it, a language's bindings
//! can run an operation on a copy of the program's data.

use super::{Operation, Request, State};
use crate::argument::Callback;
use crate::error::Result;
use crate::handle::Handle;
use crate::job::User;
use crate::message::Outcome;
use crate::status::Status;
use farside_transport::{Transport, Worker};
use std::ffi::{c_int, c_void};

type Function = unsafe extern "C" fn(c_int, usize);

/// The `MPIX_EVENT_*` of `mpix.h`.
enum Event {
    Start = 1,
    Complete = 2,
    Free = 3,
}

struct Observer {
    function: Function,
    state: usize,
}

impl Observer {
    fn tell(&self, event: Event) {
        // SAFETY: the program gave this function for that purpose.
        unsafe { (self.function)(event as c_int, self.state) }
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.tell(Event::Free);
    }
}

/// The fields are dropped in this order, so the observer's memory outlasts the operation.
struct Observed {
    inner: State,
    observer: Observer,
    /// Whether a run has started, and the observer has not been told of its completion.
    is_running: bool,
}

impl Observed {
    fn complete(&mut self) {
        if std::mem::take(&mut self.is_running) {
            self.observer.tell(Event::Complete);
        }
    }
}

impl Operation for Observed {
    fn is_active(&self) -> bool {
        dispatch!(&self.inner, it => it.is_active())
    }

    fn is_over(&mut self, transport: &Transport) -> bool {
        dispatch!(&mut self.inner, it => it.is_over(transport))
    }

    fn finish(&mut self, transport: &Transport) -> Outcome {
        let outcome = dispatch!(&mut self.inner, it => it.finish(transport));
        self.complete();
        outcome
    }

    fn peek(&mut self, transport: &Transport) -> Result<Status> {
        dispatch!(&mut self.inner, it => it.peek(transport)).inspect(|_| self.complete())
    }

    fn has_hope(&mut self, worker: &mut Worker) -> bool {
        dispatch!(&mut self.inner, it => it.has_hope(worker))
    }

    fn is_persistent(&self) -> bool {
        dispatch!(&self.inner, it => it.is_persistent())
    }

    fn start(&mut self, transport: &Transport) -> Result<()> {
        self.observer.tell(Event::Start);
        dispatch!(&mut self.inner, it => it.start(transport)).map(|()| self.is_running = true)
    }

    fn cancel(&mut self, transport: &Transport) -> Result<()> {
        dispatch!(&mut self.inner, it => it.cancel(transport))
    }

    fn release(&mut self, transport: &Transport, user: User) -> Result<()> {
        if self.is_running {
            return Err(error!(
                MPI_ERR_REQUEST,
                "the request is active, and works on a copy. Complete it first"
            ));
        }
        dispatch!(&mut self.inner, it => it.release(transport, user))
    }
}

/// What a request holds while its operation is being wrapped.
struct Vacant;

impl Operation for Vacant {
    fn is_over(&mut self, _: &Transport) -> bool {
        true
    }

    fn finish(&mut self, _: &Transport) -> Outcome {
        (Status::EMPTY, Ok(()))
    }
}

export!(
    fn MPIX_Request_observe(
        request: Handle<Request>,
        function: Callback<Function>,
        extra_state: *mut c_void,
    ) -> Result<()> {
        let function = function.0.ok_or_else(|| error!(MPI_ERR_ARG, "`function` is null"))?;
        let mut state = request.named("request")?.state.lock();
        let observer = Observer { function, state: extra_state as usize };
        if request == Request::DONE {
            observer.tell(Event::Complete);
            return Ok(());
        }
        let inner = std::mem::replace(&mut *state, State::Boxed(Box::new(Vacant)));
        let is_running = dispatch!(&inner, it => it.is_active());
        *state = State::Boxed(Box::new(Observed { inner, observer, is_running }));
        Ok(())
    }
);
