//! Sends and receives. A ready send is a standard one, as the standard allows.

use crate::argument::Out;
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::error::Result;
use crate::handle::Handle;
use crate::message::{Message, with_bytes};
use crate::request::Request;
use crate::status::OutStatus;
use farside_transport::Data;
use std::ffi::{c_int, c_void};

/// Runs a message to its end.
#[inline(always)]
fn run(message: Message<impl Into<Data>>, comm: &Comm, status: OutStatus) -> Result<()> {
    status.report(message.run(comm.team().transport()))
}

/// Exports the blocking, nonblocking and persistent form of one mode of sending.
macro_rules! sends {
    ($($blocking:ident, $nonblocking:ident, $persistent:ident: synchronous = $synchronous:literal;)*) => {$(export!(
        fn $blocking<N>(buf: *const c_void, count: N, datatype: Handle<Datatype>, dest: c_int, tag: c_int, comm: &Comm) -> Result<()> {
            let buffer = Buffer::of((buf, count, datatype), "datatype")?;
            with_bytes!(buffer => run(Message::send(buffer, dest, tag, comm, $synchronous)?, comm, OutStatus::IGNORE))
        }

        fn $nonblocking<N>(
            buf: *const c_void, count: N, datatype: Handle<Datatype>, dest: c_int, tag: c_int, comm: &Comm,
            request: Out<Handle<Request>>,
        ) -> Result<()> {
            let buffer = Buffer::of((buf, count, datatype), "datatype")?;
            with_bytes!(buffer => request.give(Request::once(comm, Message::send(buffer, dest, tag, comm, $synchronous)?)?))
        }

        fn $persistent<N>(
            buf: *const c_void, count: N, datatype: Handle<Datatype>, dest: c_int, tag: c_int, comm: &Comm,
            request: Out<Handle<Request>>,
        ) -> Result<()> {
            let message = Message::send(Buffer::of((buf, count, datatype), "datatype")?.data()?, dest, tag, comm, $synchronous)?;
            request.give(Request::persistent(comm, message)?)
        }
    );)*};
}

sends! {
    MPI_Send, MPI_Isend, MPI_Send_init: synchronous = false;
    MPI_Rsend, MPI_Irsend, MPI_Rsend_init: synchronous = false;
    MPI_Ssend, MPI_Issend, MPI_Ssend_init: synchronous = true;
}

export!(
    fn MPI_Recv<N>(
        buf: *mut c_void,
        count: N,
        datatype: Handle<Datatype>,
        source: c_int,
        tag: c_int,
        comm: &Comm,
        status: OutStatus,
    ) -> Result<()> {
        let buffer = Buffer::of((buf, count, datatype), "datatype")?;
        with_bytes!(buffer => run(Message::recv(buffer, source, tag, comm)?, comm, status))
    }

    fn MPI_Irecv<N>(
        buf: *mut c_void,
        count: N,
        datatype: Handle<Datatype>,
        source: c_int,
        tag: c_int,
        comm: &Comm,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        let buffer = Buffer::of((buf, count, datatype), "datatype")?;
        with_bytes!(buffer => request.give(Request::once(comm, Message::recv(buffer, source, tag, comm)?)?))
    }

    fn MPI_Recv_init<N>(
        buf: *mut c_void,
        count: N,
        datatype: Handle<Datatype>,
        source: c_int,
        tag: c_int,
        comm: &Comm,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        let message = Message::recv(
            Buffer::of((buf, count, datatype), "datatype")?.data()?,
            source,
            tag,
            comm,
        )?;
        request.give(Request::persistent(comm, message)?)
    }
);
