//! A send and a receive as one call. The send is not waited for until the receive has started, so
//! that a ring of these cannot deadlock.

use crate::argument::Out;
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::error::Result;
use crate::handle::Handle;
use crate::job::User;
use crate::message::{Message, Outcome, Started, with_bytes};
use crate::request::{Operation, Request};
use crate::status::{OutStatus, Status};
use farside_transport::{Data, Raw, Transport, Worker};
use std::ffi::{c_int, c_void};

struct Swap {
    sending: Started,
    receiving: Started,
    /// What is sent, if the receive replaces the program's data.
    copy: Vec<u8>,
}

/// A call's send, its receive, and any copy that the send reads.
type Halves<D> = (Message<D>, Message<D>, Vec<u8>);

fn replacing(
    buffer: Buffer<'_>,
    to: [c_int; 2],
    from: [c_int; 2],
    comm: &Comm,
) -> Result<Halves<Data>> {
    let mut send = Message::send(buffer.data()?, to[0], to[1], comm, false)?;
    let recv = Message::recv(buffer.data()?, from[0], from[1], comm)?;
    let (Message::Send { data, .. } | Message::Recv { data, .. }) = &mut send;
    // SAFETY: the program vouches for its buffer.
    let copy = unsafe { data.packed() }?;
    *data = Raw::of(&copy).into();
    Ok((send, recv, copy))
}

#[inline(always)]
fn run((send, recv, _copy): Halves<impl Into<Data>>, comm: &Comm, status: OutStatus) -> Result<()> {
    let transport = comm.team().transport();
    let sending = send.start(transport)?;
    let (found, received) = recv.run(transport);
    status.report((found, sending.finish(transport).1.and(received)))
}

impl Swap {
    #[inline(always)]
    fn start((send, recv, copy): Halves<impl Into<Data>>, comm: &Comm) -> Result<Self> {
        let transport = comm.team().transport();
        // A start fails only once the job has, and then nothing touches the memory of the other.
        Ok(Self { sending: send.start(transport)?, receiving: recv.start(transport)?, copy })
    }

    #[inline(always)]
    fn take(&mut self) -> [Started; 2] {
        [&mut self.sending, &mut self.receiving].map(|it| std::mem::replace(it, Started::Done))
    }
}

impl Operation for Swap {
    fn is_over(&mut self, transport: &Transport) -> bool {
        self.sending.is_over(transport) & self.receiving.is_over(transport)
    }

    #[inline(always)]
    fn finish(&mut self, transport: &Transport) -> Outcome {
        let [sending, receiving] = self.take();
        let (status, received) = receiving.finish(transport);
        (status, sending.finish(transport).1.and(received))
    }

    fn peek(&mut self, transport: &Transport) -> Result<Status> {
        self.receiving.peek(transport)
    }

    fn has_hope(&mut self, worker: &mut Worker) -> bool {
        self.sending.has_hope(worker) && self.receiving.has_hope(worker)
    }

    /// Half of it cannot be taken back, so it completes as usual.
    fn cancel(&mut self, _: &Transport) -> Result<()> {
        Ok(())
    }

    fn release(&mut self, transport: &Transport, user: User) -> Result<()> {
        let [sending, receiving] = self.take();
        sending.abandon(transport, user.keeping(std::mem::take(&mut self.copy)));
        receiving.abandon(transport, user.keeping(()));
        Ok(())
    }
}

/// Exports both calls in one form. `$end` gives their last parameter its due.
macro_rules! swaps {
    ($($separate:ident, $replace:ident, $last:ident: $type:ty => |$halves:ident, $comm:ident| $end:expr;)*) => {$(export!(
        fn $separate<N>(
            sendbuf: *const c_void, sendcount: N, sendtype: Handle<Datatype>, dest: c_int, sendtag: c_int,
            recvbuf: *mut c_void, recvcount: N, recvtype: Handle<Datatype>, source: c_int, recvtag: c_int,
            $comm: &Comm, $last: $type,
        ) -> Result<()> {
            let out = Buffer::of((sendbuf, sendcount, sendtype), "sendtype")?;
            let into = Buffer::of((recvbuf, recvcount, recvtype), "recvtype")?;
            with_bytes!(out, into => {
                let send = Message::send(out, dest, sendtag, $comm, false)?;
                let $halves = (send, Message::recv(into, source, recvtag, $comm)?, Vec::new());
                $end
            })
        }

        fn $replace<N>(
            buf: *mut c_void, count: N, datatype: Handle<Datatype>, dest: c_int, sendtag: c_int,
            source: c_int, recvtag: c_int, $comm: &Comm, $last: $type,
        ) -> Result<()> {
            let buffer = Buffer::of((buf, count, datatype), "datatype")?;
            let $halves = replacing(buffer, [dest, sendtag], [source, recvtag], $comm)?;
            $end
        }
    );)*};
}

swaps! {
    MPI_Sendrecv, MPI_Sendrecv_replace, status: OutStatus => |halves, comm| run(halves, comm, status);
    MPI_Isendrecv, MPI_Isendrecv_replace, request: Out<Handle<Request>> =>
        |halves, comm| request.give(Request::of(comm, Swap::start(halves, comm)?)?);
}
