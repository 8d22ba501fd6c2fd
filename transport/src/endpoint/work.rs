//! What waits in an outbox, and how each kind goes to a lane.

use super::ticket::Stage;
use crate::lane::gather::Gather;
use crate::lane::network::{Network, Rdma, Transfer};
use crate::lane::{Lanes, Route};
use crate::protocol::am::Am;
use crate::{Raw, Result};

pub(crate) enum Body {
    /// The submitter keeps it valid until the work is sent.
    Borrowed(Raw),
    /// It fits one frame.
    Owned(Vec<u8>),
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
    Am(Am, Body),
    /// A frame that follows all earlier reads and atomics, and is complete once it has arrived.
    Fenced(Am),
    Transfer(Transfer),
    Gather(Box<Gather>),
    /// Frames that are made as the lane takes them.
    Stream(Box<dyn Stream>),
    /// See [`Network::flush`].
    Flush,
}

impl Work {
    pub fn bare(frame: Am) -> Self {
        Self::Am(frame, Body::Borrowed(Raw::EMPTY))
    }

    #[inline]
    pub(super) fn last_stage(&self, route: Route) -> Stage {
        match (self, route) {
            (_, Route::Shm(_))
            | (
                Self::Am(..)
                | Self::Stream(_)
                | Self::Transfer(Transfer { op: Rdma::Write, local_key: None, .. }),
                _,
            ) => Stage::Sent,
            (Self::Gather(gather), _) if !gather.reports => Stage::Sent,
            _ => Stage::Completed,
        }
    }

    /// Gives the lane as much as it takes, and returns whether that was all.
    ///
    /// # Safety
    /// The memory that the work names must be valid until its ticket is done.
    #[inline]
    pub(super) unsafe fn start(
        &mut self,
        lanes: &mut Lanes,
        route: Route,
        number: u64,
    ) -> Result<bool> {
        // SAFETY: the caller's promise covers every call to a lane here.
        unsafe {
            match (self, route) {
                (Self::Am(frame, Body::Borrowed(body)), _) => loop {
                    let part = body.take(route.body_max());
                    let sent = lanes.send(route, frame.encode().bytes(), part, None)?;
                    if !sent || part.len() == body.len() {
                        return Ok(sent);
                    }
                    *body = body.skip(part.len());
                    frame.skip(part.len());
                },
                (Self::Am(frame, Body::Owned(body)), _) => {
                    lanes.send(route, frame.encode().bytes(), Raw::of(body), None)
                }
                (Self::Stream(stream), _) => stream.send(lanes, route),
                (Self::Fenced(frame), _) => {
                    lanes.send(route, frame.encode().bytes(), Raw::EMPTY, Some(number))
                }
                (Self::Transfer(transfer), Route::Network(channel)) => {
                    let taken = lanes.network().transfer(channel, transfer, number)?;
                    transfer.local = transfer.local.skip(taken);
                    transfer.remote = transfer.remote.skip(taken);
                    Ok(transfer.local.is_empty())
                }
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
