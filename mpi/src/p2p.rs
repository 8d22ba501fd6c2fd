//! Point-to-point calls. A ready send is a standard one, as the standard allows.

use crate::argument::Out;
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::error::Result;
use crate::handle::Handle;
use crate::message::{Message, selector};
use crate::request::Request;
use crate::status::Status;
use farside_transport::Raw;
use std::ffi::{c_int, c_void};

/// Runs a message to its end.
#[inline(always)]
fn run(message: Message, comm: &Comm, status: *mut Status) -> Result<()> {
    let transport = comm.team().transport();
    let (found, outcome) = message.start(transport)?.finish(transport);
    // SAFETY: the program passes a status or `MPI_STATUS_IGNORE`.
    unsafe { found.store(status) };
    outcome
}

/// Starts the send before it waits for the receive, so that a ring of these cannot deadlock.
fn swap(send: Message, recv: Message, comm: &Comm, status: *mut Status) -> Result<()> {
    let transport = comm.team().transport();
    let sending = send.start(transport)?;
    let received = run(recv, comm, status);
    sending.finish(transport).1.and(received)
}

/// Exports the blocking, nonblocking and persistent form of one mode of sending.
macro_rules! sends {
    ($($blocking:ident, $nonblocking:ident, $persistent:ident: synchronous = $synchronous:literal;)*) => {$(export!(
        fn $blocking<N>(buf: *const c_void, count: N, datatype: &Datatype, dest: c_int, tag: c_int, comm: &Comm) -> Result<()> {
            let message = Message::send(Buffer::new(buf, count, datatype)?, dest, tag, comm, $synchronous)?;
            run(message, comm, std::ptr::null_mut())
        }

        fn $nonblocking<N>(
            buf: *const c_void, count: N, datatype: &Datatype, dest: c_int, tag: c_int, comm: &Comm,
            request: Out<Handle<Request>>,
        ) -> Result<()> {
            let message = Message::send(Buffer::new(buf, count, datatype)?, dest, tag, comm, $synchronous)?;
            request.give(Request::once(comm, message)?)
        }

        fn $persistent<N>(
            buf: *const c_void, count: N, datatype: &Datatype, dest: c_int, tag: c_int, comm: &Comm,
            request: Out<Handle<Request>>,
        ) -> Result<()> {
            let message = Message::send(Buffer::new(buf, count, datatype)?, dest, tag, comm, $synchronous)?;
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
        datatype: &Datatype,
        source: c_int,
        tag: c_int,
        comm: &Comm,
        status: *mut Status,
    ) -> Result<()> {
        run(Message::recv(Buffer::new(buf, count, datatype)?, source, tag, comm)?, comm, status)
    }

    fn MPI_Irecv<N>(
        buf: *mut c_void,
        count: N,
        datatype: &Datatype,
        source: c_int,
        tag: c_int,
        comm: &Comm,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        let message = Message::recv(Buffer::new(buf, count, datatype)?, source, tag, comm)?;
        request.give(Request::once(comm, message)?)
    }

    fn MPI_Recv_init<N>(
        buf: *mut c_void,
        count: N,
        datatype: &Datatype,
        source: c_int,
        tag: c_int,
        comm: &Comm,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        let message = Message::recv(Buffer::new(buf, count, datatype)?, source, tag, comm)?;
        request.give(Request::persistent(comm, message)?)
    }

    fn MPI_Sendrecv<N>(
        sendbuf: *const c_void,
        sendcount: N,
        sendtype: &Datatype,
        dest: c_int,
        sendtag: c_int,
        recvbuf: *mut c_void,
        recvcount: N,
        recvtype: &Datatype,
        source: c_int,
        recvtag: c_int,
        comm: &Comm,
        status: *mut Status,
    ) -> Result<()> {
        let send =
            Message::send(Buffer::new(sendbuf, sendcount, sendtype)?, dest, sendtag, comm, false)?;
        let recv =
            Message::recv(Buffer::new(recvbuf, recvcount, recvtype)?, source, recvtag, comm)?;
        swap(send, recv, comm, status)
    }

    fn MPI_Sendrecv_replace<N>(
        buf: *mut c_void,
        count: N,
        datatype: &Datatype,
        dest: c_int,
        sendtag: c_int,
        source: c_int,
        recvtag: c_int,
        comm: &Comm,
        status: *mut Status,
    ) -> Result<()> {
        let buffer = Buffer::new(buf, count, datatype)?;
        let (mut send, mut copy) = (Message::send(buffer, dest, sendtag, comm, false)?, Vec::new());
        let (Message::Send { data, .. } | Message::Recv { data, .. }) = &mut send;
        let size = data.size();
        copy.try_reserve_exact(size)
            .map_err(|_| error!(MPI_ERR_NO_MEM, "cannot copy {size} bytes"))?;
        let packed = Raw::new(copy.as_mut_ptr(), size);
        // SAFETY: the program vouches for its buffer, and `copy` outlives the swap.
        unsafe { data.pack(0, packed) };
        *data = packed.into();
        swap(send, Message::recv(buffer, source, recvtag, comm)?, comm, status)
    }

    fn MPI_Probe(source: c_int, tag: c_int, comm: &Comm, status: *mut Status) -> Result<()> {
        let found = match selector(comm, source, tag)? {
            Some(from) => Status::of(&comm.team().transport().probe(from)?),
            None => Status::FROM_NOBODY,
        };
        // SAFETY: the program passes a status or `MPI_STATUS_IGNORE`.
        unsafe { found.store(status) };
        Ok(())
    }

    fn MPI_Iprobe(
        source: c_int,
        tag: c_int,
        comm: &Comm,
        flag: Out<c_int>,
        status: *mut Status,
    ) -> Result<()> {
        let found = match selector(comm, source, tag)? {
            Some(from) => comm.team().transport().try_probe(from)?.as_ref().map(Status::of),
            None => Some(Status::FROM_NOBODY),
        };
        // SAFETY: the program passes a status or `MPI_STATUS_IGNORE`.
        flag.give(found.map(|found| unsafe { found.store(status) }).is_some().into())
    }
);
