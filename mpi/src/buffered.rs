//! Buffered sends, and the buffers of the process, of sessions and of communicators.
//!
//! A buffer's size limits the bytes that wait to leave, but the copies are in the library's own
//! memory. So the program's is never touched, and whatever frees a buffer's owner need not wait.

use crate::abi::*;
use crate::argument::{Count, Out};
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::error::Result;
use crate::handle::Handle;
use crate::job::User;
use crate::job::running;
use crate::message::{Outcome, envelope};
use crate::request::{Operation, Request, Workers};
use crate::session::Session;
use crate::status::Status;
use farside_transport::{Data, Envelope, ErrorKind, SendBuffer, Transport, Worker};
use parking_lot::Mutex;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

static PROCESS: Slot = Slot(Mutex::new(None));

/// A place to attach a buffer.
#[derive(Default)]
pub struct Slot(Mutex<Option<Attached>>);

struct Attached {
    address: usize,
    size: usize,
    buffer: Arc<SendBuffer>,
}

/// The slot of the session that a group or communicator comes from, if any.
pub type SessionSlot = Option<Arc<Slot>>;

/// Where a communicator's sends look for a buffer, before they try that of the process.
#[derive(Clone)]
pub struct Slots {
    pub own: Arc<Slot>,
    pub session: SessionSlot,
}

impl Slot {
    fn buffer(&self) -> Option<Arc<SendBuffer>> {
        self.0.lock().as_ref().map(|attached| attached.buffer.clone())
    }

    fn attach(&self, address: *mut c_void, size: impl Count) -> Result<()> {
        let (address, is_automatic) = (address as usize, address as usize == MPI_BUFFER_AUTOMATIC);
        let size = if is_automatic { 0 } else { size.count("size")? };
        if address == 0 && size > 0 {
            return Err(error!(MPI_ERR_BUFFER, "`buffer` is a null pointer, and `size` is not 0"));
        }
        let (transport, mut slot) = (running()?.transport.clone(), self.0.lock());
        if slot.is_some() {
            return Err(error!(MPI_ERR_BUFFER, "a buffer is attached already. Detach it first"));
        }
        let buffer = SendBuffer::new(transport, if is_automatic { usize::MAX } else { size });
        *slot = Some(Attached { address, size, buffer: Arc::new(buffer) });
        Ok(())
    }

    /// With no buffer attached, it gives a null pointer and 0.
    fn detach<N: Count>(&self, address: Out<usize>, size: Out<N>) -> Result<()> {
        let flushed = self.flush();
        let attached = self.0.lock().take();
        address.set(attached.as_ref().map_or(0, |it| it.address));
        size.set(N::or_undefined(attached.map_or(0, |it| it.size)));
        flushed
    }

    /// Drops the buffer. Its messages go on.
    pub fn clear(&self) {
        drop(self.0.lock().take());
    }

    fn start_flush(&self) -> Flush {
        Flush(self.buffer().map(|buffer| (buffer.mark(), buffer)))
    }

    fn flush(&self) -> Result<()> {
        self.start_flush().finish(&running()?.transport).1
    }
}

/// A wait for the messages before a mark.
struct Flush(Option<(u64, Arc<SendBuffer>)>);

impl Operation for Flush {
    fn is_over(&mut self, _: &Transport) -> bool {
        self.0.as_ref().is_none_or(|(mark, buffer)| buffer.is_flushed(*mark).unwrap_or(true))
    }

    fn finish(&mut self, _: &Transport) -> Outcome {
        let flushed = self.0.take().map_or(Ok(()), |(mark, buffer)| buffer.flush(mark));
        (Status::EMPTY, flushed.map_err(Into::into))
    }

    fn has_hope(&mut self, worker: &mut Worker) -> bool {
        let is_pending = |(mark, buffer): &(u64, Arc<SendBuffer>)| {
            matches!(buffer.is_flushed_on(worker, *mark), Ok(false))
        };
        self.0.as_ref().is_some_and(is_pending)
    }

    fn release(&mut self, _: &Transport, _: User) -> Result<()> {
        Ok(())
    }
}

/// A buffered send, with its arguments checked. A run is over as soon as it has started.
struct Bsend {
    transport: Transport,
    to: Option<Envelope>,
    data: Data,
    slots: Slots,
    is_active: bool,
}

impl Bsend {
    fn new(buffer: Buffer<'_>, dest: c_int, tag: c_int, comm: &Comm) -> Result<Self> {
        let (to, data) = (envelope(comm, dest, tag)?, buffer.data()?);
        Ok(Self {
            transport: comm.team().transport().clone(),
            to,
            data,
            slots: comm.slots.clone(),
            is_active: false,
        })
    }
}

impl Slots {
    /// Sends through the first buffer that is attached.
    fn send(&self, transport: &Transport, to: Option<Envelope>, data: &Data) -> Result<()> {
        let Some(to) = to else { return Ok(()) };
        let slots = [Some(&*self.own), self.session.as_deref(), Some(&PROCESS)];
        let buffer = slots.into_iter().flatten().find_map(Slot::buffer).ok_or_else(|| {
            error!(MPI_ERR_BUFFER, "no buffer is attached. Call MPI_Buffer_attach first")
        })?;
        // SAFETY: the program vouches for its data.
        unsafe { buffer.send(transport, to, data) }.map_err(|cause| match cause.kind() {
            ErrorKind::Resource => error!(MPI_ERR_BUFFER, "{cause}"),
            _ => cause.into(),
        })
    }
}

impl Operation for Bsend {
    fn is_active(&self) -> bool {
        self.is_active
    }

    fn is_over(&mut self, _: &Transport) -> bool {
        true
    }

    fn finish(&mut self, _: &Transport) -> Outcome {
        self.is_active = false;
        (Status::EMPTY, Ok(()))
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&mut self, _: &Transport) -> Result<()> {
        self.slots.send(&self.transport, self.to, &self.data).map(|()| self.is_active = true)
    }

    fn cancel(&mut self, _: &Transport) -> Result<()> {
        Ok(())
    }

    fn release(&mut self, _: &Transport, _: User) -> Result<()> {
        Ok(())
    }
}

export!(
    fn MPI_Bsend<N>(
        buf: *const c_void,
        count: N,
        datatype: Handle<Datatype>,
        dest: c_int,
        tag: c_int,
        comm: &Comm,
    ) -> Result<()> {
        let buffer = Buffer::of((buf, count, datatype), "datatype")?;
        comm.slots.send(comm.team().transport(), envelope(comm, dest, tag)?, &buffer.data()?)
    }

    fn MPI_Ibsend<N>(
        buf: *const c_void,
        count: N,
        datatype: Handle<Datatype>,
        dest: c_int,
        tag: c_int,
        comm: &Comm,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        MPI_Bsend(buf, count, datatype, dest, tag, comm)?;
        request.give(Request::done(comm)?)
    }

    fn MPI_Bsend_init<N>(
        buf: *const c_void,
        count: N,
        datatype: Handle<Datatype>,
        dest: c_int,
        tag: c_int,
        comm: &Comm,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        let send = Bsend::new(Buffer::of((buf, count, datatype), "datatype")?, dest, tag, comm)?;
        request.give(Request::of(comm, send)?)
    }
);

/// Exports the calls on one kind of slot, whose requests' errors go to `$comm`.
macro_rules! slots {
    ($($attach:ident, $detach:ident, $flush:ident, $iflush:ident: ($($owner:ident: $type:ty)?) => $slot:expr, $comm:expr;)*) => {$(export!(
        fn $attach<N>($($owner: $type,)? buffer: *mut c_void, size: N) -> Result<()> {
            $slot.attach(buffer, size)
        }

        fn $detach<N>($($owner: $type,)? buffer_addr: Out<usize>, size: Out<N>) -> Result<()> {
            $slot.detach(buffer_addr, size)
        }

        fn $flush($($owner: $type)?) -> Result<()> {
            $slot.flush()
        }

        fn $iflush($($owner: $type,)? request: Out<Handle<Request>>) -> Result<()> {
            let home = ($comm, Workers::all(running()?));
            request.give(Request::of_home(home, $slot.start_flush())?)
        }
    );)*};
}

slots! {
    MPI_Buffer_attach, MPI_Buffer_detach, MPI_Buffer_flush, MPI_Buffer_iflush:
        () => PROCESS, Handle::NULL;
    MPI_Comm_attach_buffer, MPI_Comm_detach_buffer, MPI_Comm_flush_buffer, MPI_Comm_iflush_buffer:
        (comm: &Comm) => comm.slots.own, comm.handle;
    MPI_Session_attach_buffer, MPI_Session_detach_buffer, MPI_Session_flush_buffer,
    MPI_Session_iflush_buffer:
        (session: &Session) => session.slot, Handle::NULL;
}
