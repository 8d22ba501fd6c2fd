//! One-sided operations, on whichever path an attachment has.
//!
//! | File | Its job |
//! |---|---|
//! | this one | Contiguous put and get. |
//! | `attachment`, `region` | What origins and owners keep, and grants between them. |
//! | `mapped`, `hazard` | Operations by loads and stores, and what lets them do without the worker. |
//! | `layout` | Puts and gets with gaps on either side. |
//! | `signal` | Puts that tell their target. |
//! | `origin` | Accumulates and other atomics. |
//! | `serve` | What the owner does for origins that send it those. |
//! | `unattended` | Puts and gets by the kernel, to the heap of a neighbour that computes. |
//! | `flush` | Completing all of them. |
//!
//! Each operation has the same contract, so it is stated once, here. The attachment and any
//! registered [`Local`] must come from this worker, and the local memory must stay valid and
//! registered until the ticket is done or the worker has closed.

pub(crate) mod accumulate;
pub(crate) mod attachment;
mod flush;
pub(crate) mod hazard;
pub(crate) mod key;
mod layout;
mod mapped;
mod origin;
pub(crate) mod part;
pub(crate) mod region;
mod serve;
mod signal;
mod unattended;

pub use attachment::{Attachment, GrantId};
pub(crate) use flush::Outstanding;
pub use flush::{Flight, Flush};
pub(crate) use layout::check_sizes;
pub use region::{Exposure, RegionId};
pub(super) use serve::Wholes;

use super::Worker;
use crate::endpoint::{EndpointId, Ticket};
use crate::lane::network::{Network, Rdma, RemoteAddress, Transfer};
use crate::protocol::am::Am;
use crate::protocol::rma::key::Usage;
use crate::{Error, ErrorKind, Raw, Result};
use attachment::Path;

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
    #[inline(always)]
    pub(crate) fn admit(
        &mut self,
        to: &Attachment,
        usage: Usage,
        at: usize,
        len: usize,
    ) -> Result<()> {
        to.admit(usage, at, len).map_err(|cause| self.explain(cause))
    }

    /// The error for an operation that failed with `cause`. Closing revokes every attachment, and
    /// the death of a rank that may hold a lock fails the job.
    #[cold]
    #[inline(never)]
    pub(crate) fn explain(&mut self, cause: Error) -> Error {
        match cause.kind() {
            ErrorKind::PeerFailed(_) => self.fail(cause),
            _ => self.check().err().unwrap_or(cause),
        }
    }

    /// Starts to copy `from` to `offset` of a region. The ticket is for local completion.
    ///
    /// # Safety
    /// The attachment and any registration must come from this worker. The local memory must stay
    /// valid and registered until the ticket is done or the worker has closed.
    #[inline(always)]
    pub unsafe fn put(&mut self, to: &Attachment, offset: usize, from: Local) -> Result<Ticket> {
        self.admit(to, Usage::Put, offset, from.bytes.len())?;
        self.mark_written(to.endpoint, to.path);
        // SAFETY: the range was admitted, and the caller vouches for `from`.
        unsafe { self.write(to, offset, from) }
    }

    /// # Safety
    /// The range must have been admitted by this worker. `from` must stay valid and registered
    /// until the ticket is done or the worker has closed.
    #[inline(always)]
    unsafe fn write(&mut self, to: &Attachment, offset: usize, from: Local) -> Result<Ticket> {
        // SAFETY: the caller has admitted the range, and vouches for `from`.
        unsafe {
            match to.path {
                Path::Mapped(_) => {
                    to.copy_mapped(Rdma::Write, offset, from.bytes);
                    Ok(Ticket::DONE)
                }
                Path::Nic(start) => self.rdma(to.endpoint, Rdma::Write, start, offset, from),
                Path::Served if self.copy_unattended(Rdma::Write, (to, offset), from.bytes) => {
                    Ok(Ticket::DONE)
                }
                Path::Served => self.send(to.endpoint, move || Am::Put(to.at(offset)), from.bytes),
            }
        }
    }

    /// Starts to copy from `offset` of a region to `into`.
    ///
    /// # Safety
    /// The attachment and any registration must be this worker's. `into` must stay valid and registered
    /// until the ticket is done or the worker has closed.
    #[inline(always)]
    pub unsafe fn get(&mut self, from: &Attachment, offset: usize, into: Local) -> Result<Ticket> {
        let len = into.bytes.len();
        self.admit(from, Usage::Get, offset, len)?;
        // SAFETY: the range was admitted, and the caller vouches for `into`.
        unsafe {
            match from.path {
                Path::Mapped(_) => {
                    from.copy_mapped(Rdma::Read, offset, into.bytes);
                    Ok(Ticket::DONE)
                }
                Path::Nic(start) => self.rdma(from.endpoint, Rdma::Read, start, offset, into),
                Path::Served if self.copy_unattended(Rdma::Read, (from, offset), into.bytes) => {
                    Ok(Ticket::DONE)
                }
                Path::Served => {
                    let request = move || Am::Get { from: from.at(offset), len: len as u64 };
                    self.send(from.endpoint, request, Raw::EMPTY)?;
                    Ok(self.state.endpoints.expect_reply(from.endpoint, into.bytes.into()))
                }
            }
        }
    }

    /// # Safety
    /// `local` must stay valid and registered until the ticket is done or the worker has closed.
    #[inline(always)]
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
        unsafe { self.transfer(endpoint, transfer) }
    }

    #[inline(always)]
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
