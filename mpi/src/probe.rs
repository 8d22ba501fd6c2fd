//! Probes, and the receives of messages that a probe has matched.

use crate::abi::*;
use crate::argument::Out;
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::error::{Error, Result};
use crate::handle::{Handle, Kind, Object};
use crate::job::running;
use crate::message::{Started, selector};
use crate::request::{Home, Request, Workers, home};
use crate::status::{OutStatus, Status};
use farside_transport::Claimed;
use std::ffi::{c_int, c_void};

/// What an `MPI_Message` names.
pub struct Probed {
    claimed: Claimed,
    /// That of the request that receives it.
    home: Home,
}

impl Object for Probed {
    const KIND: Kind = Kind::MESSAGE;
    own_table!(Probed);
}

/// Hands over a message. `None` is that of `MPI_PROC_NULL`.
fn give(
    claimed: Option<Claimed>,
    comm: &Comm,
    message: Out<Handle<Probed>>,
    status: OutStatus,
) -> Result<()> {
    let found = claimed.as_ref().map_or(Status::FROM_NOBODY, |it| Status::of(&it.status()));
    message.set(match claimed {
        Some(claimed) => Handle::create(|_| Probed { claimed, home: home(comm) })?,
        None => Handle::from_raw(MPI_MESSAGE_NO_PROC),
    });
    status.give(found)
}

/// Starts to receive a message, and gives it to `rest`. A bad buffer leaves the message as it is.
fn receive(
    buffer: Result<Buffer<'_>>,
    message: &mut Handle<Probed>,
    rest: impl FnOnce(Home, Started) -> Result<()>,
) -> Result<()> {
    if message.raw() == MPI_MESSAGE_NO_PROC {
        *message = Handle::NULL;
        return rest((Handle::NULL, Workers::FIRST), Started::FromNobody);
    }
    let home @ (comm, workers) = message.named("message")?.home;
    let start = || {
        let (data, transport) = (buffer?.data()?, workers.lowest(running()?));
        // SAFETY: this call does not borrow the object.
        let claimed = unsafe { message.free() }?.claimed;
        // SAFETY: the standard has the program leave its buffer alone until the receive completes,
        // and this is the worker that claimed the message.
        let request = transport.attempt(|it| unsafe { it.start_recv_claimed(claimed, data) })?;
        rest(home, Started::Receiving(request))
    };
    start().map_err(|error: Error| error.on_handle(comm))
}

export!(
    fn MPI_Probe(source: c_int, tag: c_int, comm: &Comm, status: OutStatus) -> Result<()> {
        match selector(comm, source, tag)? {
            Some(from) => status.give(Status::of(&comm.team().transport().probe(from)?)),
            None => status.give(Status::FROM_NOBODY),
        }
    }

    fn MPI_Iprobe(
        source: c_int,
        tag: c_int,
        comm: &Comm,
        flag: Out<c_int>,
        status: OutStatus,
    ) -> Result<()> {
        let found = match selector(comm, source, tag)? {
            Some(from) => comm.team().transport().try_probe(from)?.as_ref().map(Status::of),
            None => Some(Status::FROM_NOBODY),
        };
        flag.set(found.is_some().into());
        found.map_or(Ok(()), |found| status.give(found))
    }

    fn MPI_Mprobe(
        source: c_int,
        tag: c_int,
        comm: &Comm,
        message: Out<Handle<Probed>>,
        status: OutStatus,
    ) -> Result<()> {
        let claimed =
            selector(comm, source, tag)?.map(|from| comm.team().transport().claim_message(from));
        give(claimed.transpose()?, comm, message, status)
    }

    fn MPI_Improbe(
        source: c_int,
        tag: c_int,
        comm: &Comm,
        flag: Out<c_int>,
        message: Out<Handle<Probed>>,
        status: OutStatus,
    ) -> Result<()> {
        let found = match selector(comm, source, tag)? {
            Some(from) => comm.team().transport().try_claim_message(from)?.map(Some),
            None => Some(None),
        };
        flag.set(found.is_some().into());
        match found {
            Some(claimed) => give(claimed, comm, message, status),
            None => message.give(Handle::NULL),
        }
    }

    fn MPI_Mrecv<N>(
        buf: *mut c_void,
        count: N,
        datatype: Handle<Datatype>,
        message: &mut Handle<Probed>,
        status: OutStatus,
    ) -> Result<()> {
        receive(Buffer::of((buf, count, datatype), "datatype"), message, |(_, workers), run| {
            status.report(run.finish(workers.lowest(running()?)))
        })
    }

    fn MPI_Imrecv<N>(
        buf: *mut c_void,
        count: N,
        datatype: Handle<Datatype>,
        message: &mut Handle<Probed>,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        let buffer = Buffer::of((buf, count, datatype), "datatype");
        receive(buffer, message, |home, run| request.give(Request::started(home, run)?))
    }
);

integer_forms!(Probed: MPI_Message_toint, MPI_Message_fromint; MPI_Message_c2f, MPI_Message_f2c);
