//! Generalized requests, which the program itself completes.
//!
//! `MPI_Grequest_complete` may come from a callback, or from a thread while another waits. So it finds
//! its request in a list of its own, and takes no request's lock. It may also follow
//! `MPI_Request_free`, so a request keeps its handle until then: Fortran's integer for a freed handle
//! would name the next request.

use super::{Operation, Request};
use crate::argument::{Callback, Out};
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::job::User;
use crate::job::running;
use crate::message::Outcome;
use crate::status::Status;
use farside_transport::Transport;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

type QueryFn = unsafe extern "C" fn(usize, *mut Status) -> c_int;
type FreeFn = unsafe extern "C" fn(usize) -> c_int;
type CancelFn = unsafe extern "C" fn(usize, c_int) -> c_int;

/// Those that are not complete, by their handles.
static INCOMPLETE: Mutex<BTreeMap<usize, Incomplete>> = Mutex::new(BTreeMap::new());

struct Incomplete {
    general: Arc<General>,
    is_freed: bool,
}

const COMPLETE: u8 = 1;
const RELEASED: u8 = 2;

struct General {
    query: Option<QueryFn>,
    free: Option<FreeFn>,
    cancel: Option<CancelFn>,
    state: usize,
    /// `COMPLETE` and `RELEASED`. Whoever sets the second of them calls `free`.
    events: AtomicU8,
}

impl General {
    fn is_complete(&self) -> bool {
        self.events.load(Acquire) & COMPLETE != 0
    }

    fn record(&self, event: u8) -> Result<()> {
        let is_last = self.events.fetch_or(event, AcqRel) == (COMPLETE | RELEASED) ^ event;
        // SAFETY: the program gave this function for that purpose.
        let code = self.free.filter(|_| is_last).map_or(0, |free| unsafe { free(self.state) });
        Error::check_callback(code, "the request's free_fn")
    }

    fn query(&self) -> Outcome {
        let mut status = Status::EMPTY;
        // SAFETY: the program gave this function for that purpose.
        let code = self.query.map_or(0, |query| unsafe { query(self.state, &mut status) });
        (status, Error::check_callback(code, "the request's query_fn"))
    }
}

impl Operation for Arc<General> {
    fn is_over(&mut self, transport: &Transport) -> bool {
        self.is_complete() || transport.with(|worker| worker.check().is_err())
    }

    fn finish(&mut self, transport: &Transport) -> Outcome {
        let (status, outcome) = match transport.wait(|_| Ok(self.is_complete().then_some(()))) {
            Ok(()) => self.query(),
            Err(error) => (Status::EMPTY, Err(error.into())),
        };
        (status, outcome.and(self.record(RELEASED)))
    }

    fn peek(&mut self, transport: &Transport) -> Result<Status> {
        transport.attempt(|worker| worker.check())?;
        let (status, outcome) = self.query();
        outcome.map(|()| status)
    }

    fn cancel(&mut self, _: &Transport) -> Result<()> {
        let is_complete = self.is_complete().into();
        // SAFETY: the program gave this function for that purpose.
        let code = self.cancel.map_or(0, |cancel| unsafe { cancel(self.state, is_complete) });
        Error::check_callback(code, "the request's cancel_fn")
    }

    fn release(&mut self, _: &Transport, _: User) -> Result<()> {
        self.record(RELEASED)
    }
}

impl Request {
    /// Leaves its freeing to `MPI_Grequest_complete`, if that is still to come, and says so.
    pub(super) fn defer_free(&self, handle: Handle<Self>) -> bool {
        let is_general = self.state.lock().downcast::<Arc<General>>().is_some();
        is_general
            && INCOMPLETE.lock().get_mut(&handle.raw()).map(|it| it.is_freed = true).is_some()
    }
}

export!(
    fn MPI_Grequest_start(
        query_fn: Callback<QueryFn>,
        free_fn: Callback<FreeFn>,
        cancel_fn: Callback<CancelFn>,
        extra_state: *mut c_void,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        running()?;
        let (query, free, cancel, state) =
            (query_fn.0, free_fn.0, cancel_fn.0, extra_state as usize);
        let general = Arc::new(General { query, free, cancel, state, events: 0.into() });
        let handle = Request::unowned(&running()?.transport, general.clone())?;
        INCOMPLETE.lock().insert(handle.raw(), Incomplete { general, is_freed: false });
        request.give(handle)
    }

    fn MPI_Grequest_complete(request: Handle<Request>) -> Result<()> {
        let transport = &running()?.transport;
        let Some(Incomplete { general, is_freed }) = INCOMPLETE.lock().remove(&request.raw())
        else {
            return Err(error!(
                MPI_ERR_REQUEST,
                "`request` is not from MPI_Grequest_start, or is complete already"
            ));
        };
        let recorded = general.record(COMPLETE);
        transport.wake();
        if is_freed { super::MPI_Request_free(&mut { request }) } else { recorded }
    }
);
