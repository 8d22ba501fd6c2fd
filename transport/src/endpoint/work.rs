//! What waits in an outbox, and how each kind goes to a lane.

use super::ticket::Stage;
use crate::lane::gather::Gather;
use crate::lane::network::{Network, Rdma, Transfer};
use crate::lane::{Encode, Head, Lanes, Route};
use crate::{Data, Raw, Result};

pub(crate) enum Body {
    /// The submitter keeps it valid until the work is sent.
    Borrowed(Raw),
    /// The same, for bytes that the lane packs.
    Gapped(Data),
    /// It fits one frame.
    Owned(Vec<u8>),
}

impl From<Data> for Body {
    #[inline(always)]
    fn from(data: Data) -> Self {
        match data.contiguous() {
            Some(bytes) => Self::Borrowed(bytes),
            None => Self::Gapped(data),
        }
    }
}

/// A source of frames, for an operation that does not lie in memory as it travels.
pub(crate) trait Stream: Send {
    /// Gives the lane as many frames as it takes, and returns whether that was all.
    ///
    /// # Safety
    /// The memory that the stream names must be valid for reads.
    unsafe fn send(&mut self, lanes: &mut Lanes, route: Route) -> Result<bool>;
}

pub(crate) enum Work {
    /// A frame, or several if the body is long.
    Am(Head, Body),
    /// A frame that follows all earlier reads and atomics, and is complete once it has arrived.
    Fenced(Head),
    Transfer(Transfer),
    Gather(Box<Gather>),
    /// Frames that are made as the lane takes them.
    Stream(Box<dyn Stream>),
    /// See [`Network::flush`].
    Flush,
}

impl Work {
    pub fn bare(head: impl Encode) -> Self {
        Self::Am(head.encode(), Body::Borrowed(Raw::EMPTY))
    }

    #[inline(always)]
    pub(super) fn last_stage(&self, route: Route) -> Stage {
        match (self, route) {
            (_, Route::Shm(_)) | (Self::Am(..) | Self::Stream(_), _) => Stage::Sent,
            (Self::Transfer(transfer), _) => Self::last_stage_of(transfer),
            (Self::Gather(gather), _) if !gather.reports => Stage::Sent,
            _ => Stage::Completed,
        }
    }

    #[inline(always)]
    pub(super) fn last_stage_of(transfer: &Transfer) -> Stage {
        match transfer {
            Transfer { op: Rdma::Write, local_key: None, .. } => Stage::Sent,
            _ => Stage::Completed,
        }
    }

    /// Gives the lane as much as it takes, and returns whether that was all.
    ///
    /// # Safety
    /// The memory that the work names must be valid until its ticket is done.
    pub(super) unsafe fn start(
        &mut self,
        lanes: &mut Lanes,
        route: Route,
        number: u64,
    ) -> Result<bool> {
        // SAFETY: the caller keeps the work's memory valid until its ticket is done. A lane reads a
        // body only during the call, and is done with a transfer or a gather before that ticket is.
        unsafe {
            match (self, route) {
                (Self::Am(head, Body::Borrowed(body)), _) => loop {
                    let part = body.take(route.body_max());
                    let sent = lanes.send(route, head.bytes(), part, None)?;
                    if !sent || part.len() == body.len() {
                        return Ok(sent);
                    }
                    *body = body.skip(part.len());
                    *head = head.continued(part.len());
                },
                (Self::Am(head, Body::Gapped(body)), _) => loop {
                    let len = body.size().min(route.body_max());
                    let sent = lanes.send(route, head.bytes(), &body.part(0, len), None)?;
                    if !sent || len == body.size() {
                        return Ok(sent);
                    }
                    (*head, *body) = (head.continued(len), body.part(len, body.size() - len));
                },
                (Self::Am(head, Body::Owned(body)), _) => {
                    lanes.send(route, head.bytes(), Raw::of(body), None)
                }
                (Self::Stream(stream), _) => stream.send(lanes, route),
                (Self::Fenced(head), _) => {
                    lanes.send(route, head.bytes(), Raw::EMPTY, Some(number))
                }
                (Self::Transfer(transfer), Route::Network(channel)) => loop {
                    let taken = lanes.network().transfer(channel, transfer, number)?;
                    transfer.advance(taken);
                    if taken == 0 || transfer.local.is_empty() {
                        return Ok(taken != 0);
                    }
                },
                (Self::Gather(gather), Route::Network(channel)) => {
                    lanes.network().gather(channel, gather, number)
                }
                (Self::Flush, Route::Network(channel)) => lanes.network().flush(channel, number),
                (Self::Transfer(_) | Self::Gather(_) | Self::Flush, Route::Shm(_)) => {
                    unreachable!("only a network endpoint has RDMA")
                }
            }
        }
    }
}
