//! An origin's handle on a region: another rank's, or its own.
//!
//! | File | Its job |
//! |---|---|
//! | this one | Attaching, and the two ways that an operation can take. |
//! | `copy`, `accumulate`, `signal` | Puts and gets, accumulates and atomics, and notified puts. |
//! | `batch` | Lists of short ones, on several regions at once. |
//! | `flush` | Completing them. |
//! | `foreign`, `nic`, `deferred` | What the other byte order, a NIC's atomics and the checks add. |
//!
//! An operation on a *direct* region, which is mapped and not deferred, runs on the caller's thread
//! under a hazard pointer, with no lock. Any other enters the worker once, which starts it on the
//! attachment's path.

mod accumulate;
mod batch;
mod copy;
mod deferred;
mod flush;
mod foreign;
mod nic;
mod signal;

pub use accumulate::WordAtomic;
pub use batch::Batch;

use crate::lane::shm::node::Node;
use crate::protocol::rma::hazard::{self, Hazard};
use crate::protocol::rma::key::Usage;
use crate::{
    Access, Attachment, Completion, Error, GrantId, Key, Rank, Raw, Result, Ticket, Transport,
    Worker,
};
use std::ops::Deref;
use std::sync::Arc;

/// A region that this rank has attached. Dropping it detaches; what was started still takes effect.
///
/// # Nonblocking calls
///
/// Each call that is named `start_…` returns a [`Ticket`] for *local* completion: its source may be
/// reused, and its result read. There are three ways to complete it:
///
/// | To | Call |
/// |---|---|
/// | Wait for it alone | [`Transport::complete`] |
/// | Test it | `transport.test(\|worker\| Ok(worker.is_done(ticket)))` |
/// | Complete it with all others, locally or at the target | [`Remote::flush`], [`Remote::start_flush`] or [`Transport::flush_all`]. The ticket may be dropped. |
///
/// Their **contract**: the local memory must stay valid until the operation is locally complete,
/// or a call has failed because the job has. Until then a source must not change, and a result
/// must not be used. The [`Data`](crate::Data), [`Part`](crate::Part) and layouts themselves may go at once.
///
/// On a region of the other [byte order](crate::ByteOrder), values are converted by the types of
/// the target's [`Part`](crate::Part), or by the element of the accumulate.
///
/// A call that is refused has changed no memory. None needs the owner's program to take part, but
/// with over 512 operations to one owner unfinished, a start may wait for the oldest.
pub struct Remote {
    transport: Transport,
    attachment: Arc<Attachment>,
    /// Whether its operations wait in the worker, under `FARSIDE_CHAOS` or `FARSIDE_CHECK`.
    is_deferred: bool,
    /// Whether it is mapped, and its operations do not wait.
    is_direct: bool,
    /// Whether an atomic on a word can start at once: the region is writable, has this machine's
    /// byte order, and is not deferred.
    takes_atomics: bool,
    /// As its attachment says, but one load nearer.
    atomics_are_nics: bool,
    /// The accesses of the current epoch, under `FARSIDE_CHECK`.
    journal: Option<Box<parking_lot::Mutex<crate::Journal>>>,
}

impl Remote {
    pub(crate) fn attach(transport: Transport, key: Key) -> Result<Self> {
        let mut answer = [0; 8];
        let into = Raw::of_mut(&mut answer);
        // SAFETY: `answer` outlives the wait for the ticket.
        let (owner, ticket) = transport.attempt(|worker| unsafe { worker.ask(key, into) })?;
        transport.complete(ticket)?;
        Self::claim(transport, owner, GrantId(u64::from_le_bytes(answer)))
    }

    pub(crate) fn claim(transport: Transport, owner: Rank, grant: GrantId) -> Result<Self> {
        let (is_deferred, journal) = (transport.has_checks(), transport.is_checking());
        let (attachment, is_direct) = transport.attempt(|worker| {
            let attachment = worker.claim(owner, grant)?;
            let is_direct = attachment.mapped().is_some() && !is_deferred;
            // If the region is not direct, its flushes must go through the worker.
            if is_direct {
                attachment.share()
            } else {
                attachment.use_frames()
            }
            Result::<_>::Ok((attachment, is_direct))
        })?;
        let takes_atomics =
            !is_deferred && !attachment.order().is_foreign() && attachment.access() != Access::Read;
        let journal = journal.then(Box::default);
        let atomics_are_nics = attachment.has_nic_atomics();
        Ok(Self {
            transport,
            attachment,
            is_deferred,
            is_direct,
            takes_atomics,
            atomics_are_nics,
            journal,
        })
    }

    /// The transport that completes this region's tickets.
    #[inline]
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// Whether its owner is on this node, and no NIC lies between.
    #[inline]
    pub fn is_near(&self) -> bool {
        let members = self.transport.0.node.members();
        members.binary_search_by_key(&self.owner(), |it| it.rank).is_ok() && !self.is_through_nic()
    }

    /// Checks the rights and the range of an access to a direct region, and runs `work` under a
    /// hazard pointer. The mapping is therefore not revoked meanwhile, so `work` may call the
    /// attachment's `*_mapped` functions on that range.
    #[inline(always)]
    fn directly<R>(
        &self,
        (usage, offset, len): (Usage, usize, usize),
        work: impl FnOnce(&Attachment, &Node) -> Result<R>,
    ) -> Result<R> {
        let attachment = &*self.attachment;
        let hazard = hazard::protect(attachment);
        let outcome = match attachment.admit(usage, offset, len) {
            Ok(()) => work(attachment, &self.transport.0.node),
            Err(cause) => Err(cause),
        };
        drop(hazard);
        outcome.map_err(|cause| self.explain(cause))
    }

    /// The fast path of [`Remote::directly`]. It returns the hazard pointer and the attachment if
    /// the region is direct and the access is valid, and otherwise `None`. It makes no call, so a
    /// caller can inline it and leave every other case to an outlined function.
    #[inline(always)]
    fn try_directly(
        &self,
        usage: Usage,
        offset: usize,
        len: usize,
    ) -> Option<(Hazard<'static>, &Attachment)> {
        if !self.is_direct {
            return None;
        }
        let region = &*self.attachment;
        let hazard = hazard::try_protect(region)?;
        if region.admits(usage, offset, len) { Some((hazard, region)) } else { None }
    }

    /// The error for an operation that failed with `cause` outside the worker.
    #[cold]
    #[inline(never)]
    fn explain(&self, cause: Error) -> Error {
        self.transport.0.spread_failure(self.transport.with(|worker| worker.explain(cause)))
    }

    /// Runs `start` inside the worker, and records the operation for later flushes. If too many are
    /// unfinished, it then waits for an earlier one.
    #[inline(always)]
    fn launch(&self, start: impl FnOnce(&mut Worker) -> Result<Ticket>) -> Result<Ticket> {
        let (ticket, earlier) = self.transport.attempt(
            #[inline(always)]
            |worker| {
                let ticket = start(worker)?;
                worker.track(ticket);
                Ok::<_, crate::Error>((
                    ticket,
                    if ticket.was_instant() { ticket } else { worker.pace(ticket) },
                ))
            },
        )?;
        self.transport.complete(earlier).map(|()| ticket)
    }
}

/// Rebuilds a result that an outlined function returned through memory. This lets the compiler keep
/// the result of the inlined fast path in registers, where the two paths join.
#[inline(always)]
fn in_registers(outcome: Result<Ticket>) -> Result<Ticket> {
    let ticket = outcome?;
    Ok(ticket)
}

impl Deref for Remote {
    type Target = Attachment;

    #[inline]
    fn deref(&self) -> &Attachment {
        &self.attachment
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.transport.with(|worker| {
            // An error can be ignored: it has failed the job, which ends the attachment.
            let _ = worker.release_deferred(Completion::Remote, |to| to.region() == self.region());
            worker.detach(&self.attachment);
        });
    }
}
