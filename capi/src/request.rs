//! How a one-sided operation completes: in its call, by a flush, or by a request.

use crate::argument::{Arg, Out};
use crate::datatype::Type;
use crate::exclusive::Exclusive;
use crate::handle::Handle;
use crate::team::Team;
use farside_ffi::access;
use farside_ffi::origin::Origin;
use farside_transport::Flight;
use farside_transport::{Completion, Result, Ticket, Transport, error};
use std::ffi::c_int;

pub const BLOCKING: usize = 1;
pub const BY_FLUSH: usize = 2;

/// What a `farside_request` names: any number of operations of one job.
pub struct Request {
    transport: Transport,
    job_number: u64,
    flights: Exclusive<Vec<Flight>>,
}

object!(Request, 5, "farside_request");

impl Request {
    fn wait(&self) -> Result<()> {
        let finish = |flight: Flight| flight.finish(&self.transport);
        // After an error too, it waits for all: the program may then reuse any of their buffers.
        self.flights.with(|flights| flights.drain(..).map(finish).fold(Ok(()), Result::and))
    }
}

/// How an operation completes.
pub struct Finish {
    /// The call's last argument.
    pub request: Arg<Handle<Request>>,
    /// That of the call's remote.
    pub job_number: &'static u64,
}

impl access::Finish for Finish {
    type Type = Type;

    #[inline(always)]
    fn run(
        self,
        origin: &Origin,
        completion: Completion,
        start: impl FnOnce() -> Result<Ticket>,
    ) -> Result<()> {
        if let way @ (BLOCKING | BY_FLUSH) = self.request.raw.number() {
            let ticket = start()?;
            return if way == BLOCKING { origin.inner.settle(ticket, completion) } else { Ok(()) };
        }
        let request = self
            .request
            .get()
            .map_err(|cause| error!(Argument, "{cause}, FARSIDE_BLOCKING or FARSIDE_BY_FLUSH"))?;
        if request.job_number != *self.job_number {
            return Err(error!(Argument, "`request` and `remote` belong to different jobs"));
        }
        request.flights.with(|flights| {
            let flight = origin.inner.flight(start()?, completion)?;
            let is_done = origin.inner.transport().with(|worker| flight.is_done(worker));
            flights.extend((!is_done).then_some(flight));
            Ok(())
        })
    }
}

export!(
    fn farside_request_create(team: Handle<Team>, request: Out<Handle<Request>>) {
        let team = team.get()?;
        let (transport, job_number) = (team.transport().clone(), team.job_number);
        request
            .create(|| Ok(Request { transport, job_number, flights: Exclusive::new(Vec::new()) }))
    }

    fn farside_request_wait(request: Handle<Request>) {
        request.get()?.wait()
    }

    fn farside_request_test(request: Handle<Request>, done: Out<c_int>) {
        let (Request { transport, flights, .. }, done) = (request.get()?, done.place()?);
        let is_done = flights.with(|flights| {
            transport.test(|worker| {
                while flights.pop_if(|flight| flight.is_done(worker)).is_some() {}
                Ok(flights.is_empty())
            })
        })?;
        done.give(is_done.into())
    }

    fn farside_request_free(request: Out<Handle<Request>>) {
        request.free(|request| request.flights.with(|_| Ok(())), |request| request.wait())
    }
);
