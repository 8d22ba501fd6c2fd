//! One send or receive, from its checked arguments to its status.

use crate::abi::*;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::status::Status;
use farside_transport::{Data, Envelope, Fit, Rank, Request, Selector, Transport, Worker};
use std::any::Any;
use std::ffi::c_int;

/// `None` in place of an envelope or selector is `MPI_PROC_NULL`.
#[derive(Clone)]
pub enum Message<D = Data> {
    Send { to: Option<Envelope>, data: D, synchronous: bool },
    Recv { from: Option<Selector>, data: D },
}

/// Evaluates `$work` with the bytes of each buffer under its name. It is compiled twice, so that dense
/// bytes stay in registers: a `Data` may own a layout, which keeps it in memory.
macro_rules! with_bytes {
    ($($buffer:ident),+ => $work:expr) => {
        match ($($buffer.dense(),)+) {
            ($(Some($buffer),)+) => $work,
            _ => $crate::message::apart(move || {
                $(let $buffer = $buffer.data()?;)+
                $work
            }),
        }
    };
}
pub(crate) use with_bytes;

#[cold]
#[inline(never)]
pub fn apart<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[inline(always)]
fn rank(comm: &Comm, rank: c_int, name: &str) -> Result<Rank> {
    #[cold]
    fn outside(rank: c_int, name: &str, size: usize) -> Error {
        error!(MPI_ERR_RANK, "`{name}` is {rank}, and the communicator has ranks 0 to {}", size - 1)
    }
    let size = comm.inner.peers();
    Rank::try_from(rank).ok().filter(|&it| it < size).ok_or_else(|| outside(rank, name, size))
}

#[inline(always)]
pub fn tag(tag: c_int) -> Result<u32> {
    tag.try_into().map_err(move |_| error!(MPI_ERR_TAG, "the tag is {tag}, but cannot be negative"))
}

#[inline(always)]
pub fn envelope(comm: &Comm, dest: c_int, with: c_int) -> Result<Option<Envelope>> {
    let with = tag(with)?;
    match dest {
        MPI_PROC_NULL => Ok(None),
        _ => Ok(Some(comm.inner.envelope(rank(comm, dest, "dest")?, with)?)),
    }
}

#[inline(always)]
pub fn selector(comm: &Comm, source: c_int, wanted: c_int) -> Result<Option<Selector>> {
    let wanted = (wanted != MPI_ANY_TAG).then(|| tag(wanted)).transpose()?;
    let source = match source {
        MPI_PROC_NULL => return Ok(None),
        MPI_ANY_SOURCE => None,
        _ => Some(rank(comm, source, "source")?),
    };
    Ok(Some(comm.inner.selector(source, wanted)?))
}

impl<D: Into<Data>> Message<D> {
    #[inline(always)]
    pub fn send(data: D, dest: c_int, with: c_int, comm: &Comm, synchronous: bool) -> Result<Self> {
        Ok(Self::Send { to: envelope(comm, dest, with)?, data, synchronous })
    }

    #[inline(always)]
    pub fn recv(data: D, source: c_int, tag: c_int, comm: &Comm) -> Result<Self> {
        Ok(Self::Recv { from: selector(comm, source, tag)?, data })
    }

    /// The same in the one form that can be kept.
    #[inline(always)]
    pub fn kept(self) -> Message {
        match self {
            Self::Send { to, data, synchronous } => {
                Message::Send { to, data: data.into(), synchronous }
            }
            Self::Recv { from, data } => Message::Recv { from, data: data.into() },
        }
    }

    /// Starts it, and waits for it.
    #[inline(always)]
    pub fn run(self, transport: &Transport) -> Outcome {
        if let Self::Recv { from: Some(from), data } = self {
            // SAFETY: the standard has the program leave its buffer alone until the call returns.
            return received(unsafe { transport.recv_data(from, data, Fit::Cut) });
        }
        match self.start(transport) {
            Ok(started) => started.finish(transport),
            Err(error) => (Status::EMPTY, Err(error)),
        }
    }

    #[inline(always)]
    pub fn start(self, transport: &Transport) -> Result<Started> {
        // SAFETY: the standard has the program leave its buffer alone until the operation completes.
        Ok(unsafe {
            match self {
                Self::Send { to: None, .. } => Started::Done,
                Self::Recv { from: None, .. } => Started::FromNobody,
                Self::Send { to: Some(to), data, synchronous } => {
                    match transport.attempt(
                        #[inline(always)]
                        |it| it.start_send(to, data.into(), synchronous),
                    )? {
                        request if request.was_instant() => Started::Done,
                        request => Started::Sending(request),
                    }
                }
                Self::Recv { from: Some(from), data } => Started::Receiving(transport.attempt(
                    #[inline(always)]
                    |it| it.start_recv(from, data.into(), Fit::Cut),
                )?),
            }
        })
    }
}

impl Message {
    /// Starts one that is kept.
    #[inline(always)]
    pub fn start_again(&self, transport: &Transport) -> Result<Started> {
        let (Self::Send { data, .. } | Self::Recv { data, .. }) = self;
        let Some(data) = data.contiguous() else { return apart(|| self.clone().start(transport)) };
        match *self {
            Self::Send { to, synchronous, .. } => {
                Message::Send { to, data, synchronous }.start(transport)
            }
            Self::Recv { from, .. } => Message::Recv { from, data }.start(transport),
        }
    }
}

/// A message that is under way. It fits two registers.
#[must_use]
pub enum Started {
    /// With an empty status.
    Done,
    /// A receive from `MPI_PROC_NULL`.
    FromNobody,
    Sending(Request),
    Receiving(Request),
}

/// How an operation ended. A receive that was cut short has both a status and an error.
pub type Outcome = (Status, Result<()>);

impl Started {
    #[inline]
    pub fn request(&self) -> Option<&Request> {
        match self {
            Self::Done | Self::FromNobody => None,
            Self::Sending(request) | Self::Receiving(request) => Some(request),
        }
    }

    /// Waits for it.
    #[inline(always)]
    pub fn finish(self, transport: &Transport) -> Outcome {
        match self {
            Self::Done => (Status::EMPTY, Ok(())),
            Self::FromNobody => (Status::FROM_NOBODY, Ok(())),
            Self::Sending(request) => match transport.finish(request) {
                Ok(found) => (sent(&found), Ok(())),
                Err(error) => (Status::EMPTY, Err(error.into())),
            },
            Self::Receiving(request) => received(transport.finish(request)),
        }
    }

    /// Whether [`Started::finish`] has nothing to wait for.
    #[inline(always)]
    pub fn is_over(&self, transport: &Transport) -> bool {
        let Some(request) = self.request() else { return true };
        transport.with(
            #[inline(always)]
            |worker| worker.is_complete(request) || worker.is_closed(),
        )
    }

    /// Whether a wait for it can end.
    pub fn has_hope(&self, worker: &mut Worker) -> bool {
        self.request().is_none_or(|it| worker.is_complete(it) || worker.check_hope(it).is_ok())
    }

    /// Its status, once it is over.
    pub fn peek(&self, transport: &Transport) -> Result<Status> {
        Ok(match self {
            Self::Done => Status::EMPTY,
            Self::FromNobody => Status::FROM_NOBODY,
            Self::Sending(send) => sent(&transport.with(|it| it.status(send))),
            Self::Receiving(receive) => {
                Status::of(&transport.attempt(|it| it.check().map(|()| it.status(receive)))?)
            }
        })
    }

    /// Lets it finish unattended. `keeper` is dropped then.
    pub fn abandon(self, transport: &Transport, keeper: impl Any + Send) {
        if let Self::Sending(request) | Self::Receiving(request) = self {
            transport.with(|worker| worker.abandon(request, Box::new(keeper)));
        }
    }
}

/// The status of a send, which only says whether it was cancelled.
#[inline(always)]
fn sent(found: &farside_transport::Status) -> Status {
    if found.cancelled { Status::of(found) } else { Status::EMPTY }
}

/// How a receive ended.
#[inline(always)]
pub fn received(found: farside_transport::Result<farside_transport::Status>) -> Outcome {
    match found {
        Ok(found) if found.sent > found.received => (Status::of(&found), Err(cut(&found))),
        Ok(found) => (Status::of(&found), Ok(())),
        Err(error) => (Status::EMPTY, Err(error.into())),
    }
}

#[cold]
fn cut(found: &farside_transport::Status) -> Error {
    let farside_transport::Status { source, tag, sent, received, .. } = found;
    error!(
        MPI_ERR_TRUNCATE,
        "rank {source} sent {sent} bytes with tag {tag}, and the receive has room for {received}"
    )
}
