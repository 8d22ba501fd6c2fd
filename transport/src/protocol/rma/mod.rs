//! One-sided operations, on whichever path an attachment has.
//!
//! | File | Its job |
//! |---|---|
//! | this one | What an attachment admits, and contiguous put and get. |
//! | `layout` | Puts and gets with gaps on either side. |
//! | `signal` | Puts that tell their target. |
//! | `origin` | Accumulates and other atomics. |
//! | `serve` | What the owner does for origins that send it those. |
//! | `flush` | Completing all of them. |
//!
//! Each operation has the same contract, so it is stated once, here. The attachment and any
//! registered [`Local`] must come from this worker, and the local memory must stay valid and
//! registered until the ticket is done or the worker has closed.

pub(crate) mod attachment;
mod flush;
pub(crate) mod key;
mod layout;
mod origin;
pub(crate) mod part;
pub(crate) mod region;
mod serve;
mod signal;
pub(crate) mod update;

pub use attachment::{Attachment, GrantId};
pub use flush::Flush;
pub(crate) use layout::check_sizes;
pub use region::{Exposure, RegionId};
pub(super) use serve::Wholes;

use super::Worker;
use crate::endpoint::{Body, EndpointId, Ticket, Work};
use crate::lane::Route;
use crate::lane::network::{Network, Rdma, RemoteAddress, Transfer};
use crate::lane::shm::ShmLane;
use crate::memory::word::misaligned;
use crate::protocol::am::Am;
use crate::protocol::rma::key::Usage;
use crate::{Error, Raw, Result, error};
use attachment::Path;
use std::sync::atomic::{Ordering::Acquire, fence};

/// Memory of this rank that an operation reads or writes.
#[derive(Clone, Copy, Debug)]
pub struct Local {
    pub(crate) bytes: Raw,
    pub(crate) key: Option<u64>,
}

impl Local {
    /// Where it is.
    #[inline]
    pub fn bytes(self) -> Raw {
        self.bytes
    }

    /// A part of it, as by [`Raw::slice`].
    #[inline]
    #[track_caller]
    pub fn slice(self, offset: usize, len: usize) -> Self {
        Self { bytes: self.bytes.slice(offset, len), ..self }
    }
}

/// Memory that is not registered.
impl From<Raw> for Local {
    #[inline]
    fn from(bytes: Raw) -> Self {
        Self { bytes, key: None }
    }
}

impl Worker<'_> {
    #[inline]
    pub(crate) fn admit(
        &self,
        to: &Attachment,
        usage: Usage,
        offset: usize,
        len: usize,
    ) -> Result<()> {
        if to.admits(usage, offset, len) {
            return Ok(());
        }
        Err(self.refusal(to, usage, offset, len))
    }

    #[inline]
    pub(crate) fn admit_word(&self, to: &Attachment, usage: Usage, offset: usize) -> Result<()> {
        self.admit(to, usage, offset, 8)?;
        if offset.wrapping_add(to.grant.address as usize).is_multiple_of(8) {
            return Ok(());
        }
        Err(misaligned())
    }

    #[cold]
    fn refusal(&self, to: &Attachment, usage: Usage, offset: usize, len: usize) -> Error {
        let (owner, access, size) = (to.owner(), to.access(), to.size());
        if let Err(closed) = self.check() {
            closed
        } else if !to.is_live() {
            error!(
                Key,
                "rank {owner} has revoked this region. It must wait until its peers are done"
            )
        } else if !access.allows(usage) {
            let operation = match usage {
                Usage::Get => "a get",
                Usage::Put => "a put or signal",
                Usage::Atomic => "an atomic",
            };
            error!(
                Access,
                "rank {owner} exposed this region with Access::{access:?}, and {operation} needs \
                 other access, such as Access::Write"
            )
        } else {
            error!(Range, "{len} bytes at {offset} are outside rank {owner}'s region of {size}")
        }
    }

    /// Starts to copy `from` to `offset` of a region. The ticket is for local completion.
    ///
    /// # Safety
    /// The attachment and any registration must come from this worker. The local memory must stay
    /// valid and registered until the ticket is done or the worker has closed.
    #[inline]
    pub unsafe fn put(&mut self, to: &Attachment, offset: usize, from: Local) -> Result<Ticket> {
        self.admit(to, Usage::Put, offset, from.bytes.len())?;
        self.mark_written(to.endpoint, to.path);
        // SAFETY: the same contract, and the range was admitted.
        unsafe { self.write(to, offset, from) }
    }

    #[inline]
    unsafe fn write(&mut self, to: &Attachment, offset: usize, from: Local) -> Result<Ticket> {
        // SAFETY: the caller has admitted the range, and vouches for `from`.
        unsafe {
            match to.path {
                Path::Mapped(bytes) => {
                    bytes.slice(offset, from.bytes.len()).copy_from(from.bytes);
                    Ok(Ticket::DONE)
                }
                Path::Nic(start) => self.rdma(to.endpoint, Rdma::Write, start, offset, from),
                Path::Served => self.send(to.endpoint, Am::Put(to.spot(offset)), from.bytes),
            }
        }
    }

    /// Starts to copy from `offset` of a region to `into`.
    ///
    /// # Safety
    /// See [`Worker::put`].
    #[inline]
    pub unsafe fn get(&mut self, from: &Attachment, offset: usize, into: Local) -> Result<Ticket> {
        let len = into.bytes.len();
        self.admit(from, Usage::Get, offset, len)?;
        // SAFETY: the range was admitted, and the caller vouches for `into`.
        unsafe {
            match from.path {
                Path::Mapped(bytes) => {
                    into.bytes.copy_from(bytes.slice(offset, len));
                    fence(Acquire); // it is complete, so later reads must not pass it
                    Ok(Ticket::DONE)
                }
                Path::Nic(start) => self.rdma(from.endpoint, Rdma::Read, start, offset, into),
                Path::Served => {
                    let request = Am::Get { from: from.spot(offset), len: len as u64 };
                    self.send(from.endpoint, request, Raw::EMPTY)?;
                    Ok(self.state.endpoints.expect_reply(from.endpoint, into.bytes.into()))
                }
            }
        }
    }

    /// Puts a frame straight into a mailbox, if it fits and would pass no queued work.
    ///
    /// # Safety
    /// `body` must be valid for reads.
    #[inline(always)]
    unsafe fn send_now(&mut self, endpoint: EndpointId, frame: Am, body: Raw) -> bool {
        let endpoint = &self.state.endpoints[endpoint];
        let Route::Shm(member) = endpoint.route else { return false };
        let fits = endpoint.is_clear() && body.len() <= ShmLane::BODY_MAX;
        // SAFETY: the same contract.
        fits && unsafe { self.lanes.shm.send(member, frame.encode().bytes(), body) }
    }

    /// Gives the NIC a write that goes inline, if it would pass no queued work.
    ///
    /// # Safety
    /// `local` must be valid for reads.
    #[inline(never)]
    unsafe fn write_now(
        &mut self,
        endpoint: EndpointId,
        remote: RemoteAddress,
        local: Raw,
    ) -> bool {
        let (endpoint, network) = (&self.state.endpoints[endpoint], self.lanes.network());
        let Route::Network(channel) = endpoint.route else { return false };
        if !endpoint.is_clear() || !(1..=network.inline_max()).contains(&local.len()) {
            return false;
        }
        let write = Transfer { op: Rdma::Write, local, local_key: None, remote, fenced: false };
        // SAFETY: the same contract. With no key it is copied during the call, and reports no serial.
        let taken = unsafe { network.transfer(channel, &write, 0) };
        taken.map_err(|fault| self.fail(fault)).is_ok_and(|taken| taken == local.len())
    }

    /// Does all of a put that is one frame or one inline write, if it can go now, or else nothing.
    ///
    /// # Safety
    /// See [`Worker::put`].
    #[inline]
    pub(crate) unsafe fn put_now(&mut self, to: &Attachment, offset: usize, from: Raw) -> bool {
        // SAFETY: the same contract. No attachment is live once the worker has closed.
        let sent = unsafe {
            match to.path {
                _ if !to.admits(Usage::Put, offset, from.len()) => false,
                Path::Served => self.send_now(to.endpoint, Am::Put(to.spot(offset)), from),
                Path::Nic(start) => self.write_now(to.endpoint, start.skip(offset), from),
                Path::Mapped(_) => false,
            }
        };
        if sent {
            self.mark_written(to.endpoint, to.path);
        }
        sent
    }

    #[inline(never)]
    unsafe fn send(&mut self, endpoint: EndpointId, frame: Am, body: Raw) -> Result<Ticket> {
        // SAFETY: the caller vouches for `body`.
        unsafe { self.submit(endpoint, Work::Am(frame.encode(), Body::Borrowed(body))) }
    }

    #[inline(never)]
    pub(super) unsafe fn rdma(
        &mut self,
        endpoint: EndpointId,
        op: Rdma,
        start: RemoteAddress,
        offset: usize,
        local: Local,
    ) -> Result<Ticket> {
        if local.bytes.is_empty() {
            return Ok(Ticket::DONE);
        }
        let transfer = self.transfer_of(op, start, offset, local);
        // SAFETY: the caller vouches for `local`.
        unsafe { self.submit(endpoint, Work::Transfer(transfer)) }
    }

    #[inline]
    fn transfer_of(
        &mut self,
        op: Rdma,
        start: RemoteAddress,
        offset: usize,
        Local { bytes, key }: Local,
    ) -> Transfer {
        let inline = op == Rdma::Write && bytes.len() <= self.lanes.network().inline_max();
        let remote = start.skip(offset);
        Transfer { op, local: bytes, local_key: key.filter(|_| !inline), remote, fenced: false }
    }
}
