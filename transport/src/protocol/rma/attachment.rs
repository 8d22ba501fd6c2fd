//! The regions of other ranks that this one may use.
//!
//! An attachment settles how a region is reached and what may be done to it, so an operation only
//! checks its range. When the owner takes the grant back, the attachment dies, and the owner is told
//! after everything that was started on it.

use crate::endpoint::{EndpointId, Endpoints, Ticket, Unflushed, Work};
use crate::lane::Route;
use crate::lane::network::{Network, RemoteAddress};
use crate::lane::shm::mailbox::MappedMailbox;
use crate::memory::headroom::Need;
use crate::memory::mapping::Mapping;
use crate::memory::word::misaligned;
use crate::protocol::State;
use crate::protocol::am::{Am, Grant, Reach, RegionOffset};
use crate::protocol::rma::hazard;
use crate::protocol::rma::key::Usage;
use crate::{Access, ByteOrder, Error, Key, Rank, Raw, Result, Worker, error};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::{
    AtomicBool, AtomicUsize,
    Ordering::{Acquire, Relaxed, Release},
    fence,
};

/// Names a grant to the rank that it was made to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GrantId(pub u64);

/// A region that this rank may use, until it is detached or revoked.
pub struct Attachment {
    pub(crate) path: Path,
    pub(crate) endpoint: EndpointId,
    pub(crate) grant: Grant,
    owner: Rank,
    /// Changed only by the thread that holds the worker.
    live: AtomicBool,
    /// For each [`Usage`], what the end of an access must stay under: 0 if none is allowed.
    limits: [AtomicUsize; 3],
    /// The region, if it is mapped.
    pub(super) bytes: Raw,
    /// Whether threads may be using the mapping without the worker, under [`hazard`] pointers.
    is_shared: AtomicBool,
    /// Whether it is live, and stores have been the only way that it was written.
    stored_to: AtomicBool,
    /// How many operations have been accepted for it, but not started.
    holds: AtomicUsize,
    /// The owner's mailbox and its index in the node, if the region is mapped.
    pub(super) neighbour: Option<(MappedMailbox, usize)>,
    _mapping: Option<Arc<Mapping>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Path {
    Mapped(Raw),
    Nic(RemoteAddress),
    Served,
}

impl Attachment {
    /// The rank whose memory it is.
    pub fn owner(&self) -> Rank {
        self.owner
    }

    /// The grant under which it is used.
    pub fn grant(&self) -> GrantId {
        GrantId(self.grant.id)
    }

    /// What all attachments of one region have in common.
    pub(crate) fn region(&self) -> (Rank, u64) {
        (self.owner, self.grant.region)
    }

    /// The region's size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.grant.len as usize
    }

    /// What the owner allows.
    #[inline]
    pub fn access(&self) -> Access {
        self.grant.access
    }

    /// The byte order of the values in it.
    #[inline]
    pub fn order(&self) -> ByteOrder {
        self.grant.order
    }

    /// The label that the owner gave it.
    pub fn label(&self) -> u32 {
        self.grant.label
    }

    /// Whether it can still be used.
    #[inline]
    pub fn is_live(&self) -> bool {
        self.live.load(Relaxed)
    }

    /// The region's bytes, if loads and stores reach them. They may be used only while the caller
    /// holds the worker and has seen [`Attachment::is_live`] since it last made progress.
    #[inline]
    pub fn mapped(&self) -> Option<Raw> {
        match self.path {
            Path::Mapped(bytes) => Some(bytes),
            Path::Nic(_) | Path::Served => None,
        }
    }

    /// Lets threads use the mapping under hazard pointers. The worker must be held.
    pub(crate) fn share(&self) {
        self.is_shared.store(true, Relaxed);
    }

    /// Whether it is live, has the bytes, and allows them to be used so.
    #[inline(always)]
    pub(crate) fn admits(&self, usage: Usage, offset: usize, len: usize) -> bool {
        offset.checked_add(len).is_some_and(|end| end < self.limits[usage as usize].load(Relaxed))
    }

    /// The same, with the reason if it does not.
    #[inline(always)]
    pub(crate) fn admit(&self, usage: Usage, offset: usize, len: usize) -> Result<()> {
        if self.admits(usage, offset, len) { Ok(()) } else { Err(self.refusal(usage, offset, len)) }
    }

    /// The same for an aligned word.
    #[inline(always)]
    pub(crate) fn admit_word(&self, usage: Usage, offset: usize) -> Result<()> {
        self.admit(usage, offset, 8)?;
        if offset.wrapping_add(self.grant.address as usize).is_multiple_of(8) {
            return Ok(());
        }
        Err(misaligned())
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn refusal(&self, usage: Usage, offset: usize, len: usize) -> Error {
        let (owner, access, size) = (self.owner, self.access(), self.size());
        fence(Acquire); // so that a limit of 0 is not seen before the death that caused it
        if !self.is_live() {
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

    /// The earlier writes on its endpoint that its signals and atomics cannot pass.
    #[inline]
    pub(crate) fn follows(&self) -> Unflushed {
        match self.path {
            Path::Mapped(_) => Unflushed::Nothing,
            _ if self.has_nic_atomics() => Unflushed::Rdma,
            Path::Nic(_) | Path::Served => Unflushed::Served,
        }
    }

    /// Whether what is sent to the two regions travels in one order.
    #[inline]
    pub(crate) fn shares_an_endpoint_with(&self, other: &Self) -> bool {
        self.endpoint == other.endpoint
    }

    /// Whether its atomics are its owner's NIC's.
    #[inline]
    pub fn has_nic_atomics(&self) -> bool {
        self.is_through_nic() && self.access().is_for_words()
    }

    #[inline]
    pub(crate) fn is_through_nic(&self) -> bool {
        matches!(self.path, Path::Nic(_))
    }

    /// Whether a fence is all that it takes to flush it.
    #[inline]
    pub fn is_stored_to(&self) -> bool {
        self.stored_to.load(Relaxed)
    }

    /// Notes that a frame writes to it.
    pub(crate) fn use_frames(&self) {
        self.stored_to.store(false, Relaxed);
    }

    /// Keeps its owner from taking it back, until [`Attachment::let_go`]. The worker must be held.
    pub(crate) fn hold(&self) {
        self.holds.fetch_add(1, Relaxed);
    }

    pub(crate) fn let_go(&self) {
        self.holds.fetch_sub(1, Relaxed);
    }

    /// Afterwards no thread is using the region, and none will.
    fn kill(&self) {
        self.live.store(false, Relaxed);
        self.stored_to.store(false, Relaxed);
        self.limits.iter().for_each(|limit| limit.store(0, Release));
        if self.is_shared.load(Relaxed) {
            hazard::wait_until_unused(self);
        }
    }

    #[inline]
    pub(crate) fn at(&self, offset: usize) -> RegionOffset {
        RegionOffset { region: self.grant.region, offset: offset as u64 }
    }
}

enum Entry {
    Offered(Grant, EndpointId),
    /// Revoked before it was claimed.
    Withdrawn(Grant, EndpointId),
    Claimed(Arc<Attachment>),
}

#[derive(Default)]
pub(crate) struct Attachments {
    /// By owner and grant.
    table: FxHashMap<(Rank, u64), Entry>,
    /// Those that their owners want back, but that were held.
    recalled: Vec<Arc<Attachment>>,
}

fn say_detached(endpoints: &mut Endpoints, endpoint: EndpointId, grant: &Grant) {
    endpoints.tell_last(endpoint, Am::Detach { region: grant.region, grant: grant.id });
}

impl Attachments {
    pub fn offer(&mut self, owner: Rank, endpoint: EndpointId, grant: Grant) {
        self.table.insert((owner, grant.id), Entry::Offered(grant, endpoint));
    }

    /// Answers an owner that wants a grant back, unless its attachment is held.
    pub fn recall(&mut self, endpoints: &mut Endpoints, endpoint: EndpointId, grant: u64) {
        match self.table.get(&(endpoints[endpoint].rank, grant)) {
            Some(Entry::Claimed(it)) if it.holds.load(Relaxed) > 0 => {
                self.recalled.push(it.clone())
            }
            _ => self.revoke(endpoints, endpoint, grant),
        }
    }

    /// The attachments that were recalled while they were held. Whoever holds them must detach them.
    pub fn take_recalled(&mut self) -> Vec<Arc<Attachment>> {
        std::mem::take(&mut self.recalled)
    }

    /// Gives a grant back. If it is unknown, that has happened already.
    pub fn revoke(&mut self, endpoints: &mut Endpoints, endpoint: EndpointId, grant: u64) {
        let name = (endpoints[endpoint].rank, grant);
        match self.table.remove(&name) {
            Some(Entry::Offered(grant, endpoint)) => {
                say_detached(endpoints, endpoint, &grant);
                self.table.insert(name, Entry::Withdrawn(grant, endpoint));
            }
            Some(Entry::Claimed(attachment)) => {
                attachment.kill();
                say_detached(endpoints, attachment.endpoint, &attachment.grant);
            }
            Some(Entry::Withdrawn(..)) | None => {}
        }
    }

    /// Gives every grant back, because the program is over.
    pub fn return_all(&mut self, endpoints: &mut Endpoints) {
        let claimed = self.table.values().filter_map(|entry| match entry {
            Entry::Claimed(attachment) => Some((attachment.endpoint, attachment.grant.id)),
            Entry::Offered(..) | Entry::Withdrawn(..) => None,
        });
        let mut claimed: Vec<_> = claimed.collect();
        claimed.sort_unstable(); // so that a simulated run follows from its seed
        claimed.into_iter().for_each(|(endpoint, grant)| self.revoke(endpoints, endpoint, grant));
    }

    /// Kills every attachment without a word to its owner.
    pub fn clear(&mut self) {
        for (_, entry) in self.table.drain() {
            if let Entry::Claimed(attachment) = entry {
                attachment.kill();
            }
        }
    }
}

impl State {
    /// A way to a region that is not through the NIC.
    fn path_on_cpu(&mut self, endpoint: EndpointId, grant: &Grant) -> (Path, Option<Arc<Mapping>>) {
        match (self.endpoints[endpoint].route, grant.reach) {
            (Route::Shm(member), _) if member == self.node.index() => {
                (self.regions.whole(grant.region).map_or(Path::Served, Path::Mapped), None)
            }
            (Route::Shm(member), Reach::Mapped(offset)) => {
                // If the address space is short, the owner's library can still do the work.
                match self.node.members()[member].view(offset, grant.len as usize, Need::Optional) {
                    Ok((bytes, mapping)) => (Path::Mapped(bytes), Some(mapping)),
                    Err(_) => (Path::Served, None),
                }
            }
            _ => (Path::Served, None),
        }
    }
}

impl Worker<'_> {
    /// Asks a key's owner for a grant, whose id will go to `answer`, or 0 if it refuses.
    ///
    /// # Safety
    /// `answer` must be 8 bytes that are valid until the ticket is done or this has closed.
    pub(crate) unsafe fn ask(&mut self, key: Key, answer: Raw) -> Result<(Rank, Ticket)> {
        let (owner, region, secret) = key.open(self.state.me.job, self.state.me.size)?;
        let endpoint = self.endpoint_to(owner)?;
        // SAFETY: the request names no memory, and the caller vouches for `answer`.
        unsafe {
            self.submit(endpoint, Work::bare(Am::Attach { region, secret }))?;
            Ok((owner, self.state.endpoints.expect_reply(endpoint, answer.into())))
        }
    }

    /// Takes up a grant that `owner` has made to this rank. If the owner has revoked it since, the
    /// attachment is dead.
    pub fn claim(&mut self, owner: Rank, id: GrantId) -> Result<Arc<Attachment>> {
        self.check()?;
        if self.state.leaving {
            // An owner takes its memory back from a rank that has left, without an answer.
            return Err(error!(Ended, "the job is ending, so no region can be attached"));
        }
        let name = (owner, id.0);
        let (grant, mut endpoint, live) = match self.state.attachments.table.get(&name) {
            Some(&Entry::Offered(grant, endpoint)) => (grant, endpoint, true),
            Some(&Entry::Withdrawn(grant, endpoint)) => (grant, endpoint, false),
            Some(Entry::Claimed(_)) | None => {
                return Err(error!(
                    Key,
                    "rank {owner} does not know this key: it is corrupt, or its region was revoked"
                ));
            }
        };
        let has_atomics = self.lanes.network.as_ref().is_some_and(Network::has_atomics);
        let (path, _mapping) = match grant.reach {
            _ if !live => (Path::Served, None),
            // Serving them instead would mix a CPU's atomics with a NIC's.
            Reach::Nic(_) if grant.access.is_for_words() && !has_atomics => {
                return Err(error!(
                    Device,
                    "rank {owner} leaves atomics to its RDMA device, but this rank's has none that \
                     are reliable. Use one kind of device on all nodes, or set FARSIDE_TRANSPORT=ofi"
                ));
            }
            Reach::Nic(start) => {
                endpoint = self.network_endpoint_to(owner)?;
                (Path::Nic(start), None)
            }
            Reach::Mapped(_) | Reach::Served => self.state.path_on_cpu(endpoint, &grant),
        };
        let (mapped, neighbour) = match (path, self.state.endpoints[endpoint].route) {
            (Path::Mapped(bytes), Route::Shm(member)) => {
                (Some(bytes), Some((self.state.node.members()[member].mailbox().clone(), member)))
            }
            _ => (None, None),
        };
        let end = (grant.len as usize).saturating_add(1);
        let limit = |usage| if live && grant.access.allows(usage) { end } else { 0 };
        let attachment = Arc::new(Attachment {
            path,
            endpoint,
            grant,
            owner,
            live: live.into(),
            limits: [Usage::Get, Usage::Put, Usage::Atomic].map(|usage| limit(usage).into()),
            bytes: mapped.unwrap_or(Raw::EMPTY),
            is_shared: false.into(),
            stored_to: mapped.is_some().into(),
            holds: 0.into(),
            neighbour,
            _mapping,
        });
        let table = &mut self.state.attachments.table;
        match live {
            true => table.insert(name, Entry::Claimed(attachment.clone())),
            false => table.remove(&name),
        };
        Ok(attachment)
    }

    /// Gives an attachment back. What was started on it still takes effect.
    pub fn detach(&mut self, attachment: &Attachment) {
        if attachment.is_live() {
            let State { attachments, endpoints, .. } = &mut self.state;
            attachments.revoke(endpoints, attachment.endpoint, attachment.grant.id);
            self.pump();
        }
    }
}
