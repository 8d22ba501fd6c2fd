//! The memory that this rank exposes.
//!
//! A peer uses a region under a *grant*. To revoke a region, its owner takes every grant back; each
//! peer's library finishes what it had started and detaches. The memory is released only when no
//! grant is left and none of this rank's own operations still uses it.

use crate::endpoint::{EndpointId, Ticket};
use crate::lane::Route;
use crate::lane::network::{Network, Registration, RemoteAddress, Rights};
use crate::lane::shm::node::Node;
use crate::protocol::State;
use crate::protocol::am::{Am, Grant, Reach, RegionOffset};
use crate::protocol::rma::accumulate::target::TargetMemory;
use crate::protocol::rma::key::Usage;
use crate::{Access, ByteOrder, GrantId, Key, Local, Memory, Rank, Raw, Result, Worker};
use slab::Slab;
use smallvec::SmallVec;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

/// How to expose memory.
#[derive(Clone, Copy, Debug)]
pub struct Exposure {
    /// What peers may do.
    pub access: Access,
    /// A number that peers see when they attach, such as a code for the element type.
    pub label: u32,
    /// Whether to register it with the NIC. Without that, other nodes go through this rank's CPU.
    pub register: bool,
    /// The byte order of the values in it.
    pub order: ByteOrder,
}

impl Exposure {
    /// Registered memory with no label, in this machine's byte order.
    pub const fn new(access: Access) -> Self {
        Self { access, label: 0, register: true, order: ByteOrder::NATIVE }
    }
}

/// Names an exposed region to its owner's worker.
#[derive(Debug)]
pub struct RegionId {
    id: u64,
    /// As in the key. Another job of this process uses the same ids, but not the same secrets.
    secret: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// The owner waits to have the memory back.
    Revoking,
    /// The memory is dropped once nothing can reach it.
    Released,
}

struct Region {
    /// The index in the table, under a serial number that makes stale ids miss.
    id: u64,
    secret: u64,
    memory: Memory,
    exposure: Exposure,
    /// Where it lies in this rank's shared file, if it does.
    in_shared_file: Option<u64>,
    registration: Option<Share>,
    grants: SmallVec<[(u64, EndpointId); 1]>,
    /// Operations of this rank that use the memory and that no grant covers.
    uses: SmallVec<[Ticket; 2]>,
    phase: Phase,
}

/// A region's use of a registration. It may be that of a region which covers this one.
#[derive(Clone)]
struct Share {
    registration: Arc<Registration>,
    rights: Rights,
    /// The region's first byte.
    start: RemoteAddress,
}

/// How many of the regions that start at or before a new one are asked whether they cover it.
const NEIGHBOURS: usize = 16;

#[derive(Default)]
pub(crate) struct Regions {
    table: Slab<Region>,
    /// The address and index of each registered region.
    registered: BTreeSet<(usize, usize)>,
    /// The registration of each step of the arena that has needed one. It lasts as long as the lane.
    steps: Vec<Option<Share>>,
    /// Indices of the regions in [`Phase::Revoking`].
    revoking: BTreeSet<usize>,
    /// How many are released.
    released: usize,
    /// Indices of those that have no grant left. After a failure, of all that are released.
    settling: Vec<usize>,
    serial: u64,
    secrets: RandomState,
    warned: bool,
}

fn index(id: u64) -> usize {
    id as u32 as usize
}

impl Regions {
    #[inline(always)]
    pub fn are_settling(&self) -> bool {
        !self.settling.is_empty()
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    #[inline]
    fn find(&mut self, id: u64) -> Option<&mut Region> {
        self.table.get_mut(index(id)).filter(|region| region.id == id)
    }

    fn own(&mut self, &RegionId { id, secret }: &RegionId) -> &mut Region {
        self.find(id)
            .filter(|region| region.secret == secret)
            .expect("a region id is used with its own worker, until it is reclaimed")
    }

    /// The bytes that a peer names, if it may use them so.
    #[inline]
    pub fn bytes(&mut self, at: RegionOffset, len: u64, usage: Usage) -> Option<Raw> {
        let region = self.find(at.region).filter(|region| region.exposure.access.allows(usage))?;
        region.memory.bytes().get(at.offset.try_into().ok()?, len.try_into().ok()?)
    }

    /// Where to run the accumulates that peers ask for.
    #[inline]
    pub fn target<'a>(&mut self, id: u64, node: &'a Node) -> Option<TargetMemory<'a>> {
        let Region { memory, exposure, .. } = self.find(id)?;
        let (bytes, locks) = (memory.bytes(), node.me().mailbox().locks());
        let Exposure { access, order, .. } = *exposure;
        Some(TargetMemory { bytes, address: bytes.ptr().addr(), access, order, locks, node })
    }

    /// A share in the registration of a region that covers `bytes`. Only while that region is open
    /// are the registered pages sure to be those at its addresses.
    fn share(&self, bytes: Raw, rights: Rights) -> Option<Share> {
        let address = bytes.ptr().addr();
        let mut nearest = self.registered.range(..=(address, usize::MAX)).rev().take(NEIGHBOURS);
        nearest.find_map(|&(start, index)| {
            let region = Some(&self.table[index]).filter(|region| region.phase == Phase::Open)?;
            let skip = address - start;
            region.memory.bytes().get(skip, bytes.len())?;
            let mut share = region.registration.clone().filter(|it| it.rights.include(rights))?;
            share.start = share.start.skip(skip);
            Some(share)
        })
    }

    /// All the bytes of a region, for its owner's own attachment.
    pub fn whole(&mut self, id: u64) -> Option<Raw> {
        Some(self.find(id)?.memory.bytes())
    }

    /// Ends a grant. Replies that are queued before `replied` may still read the region.
    pub fn detach(&mut self, id: u64, grant: u64, replied: Ticket) -> Option<()> {
        let region = self.find(id)?;
        let index = region.grants.iter().position(|&(known, _)| known == grant)?;
        region.grants.swap_remove(index);
        region.uses.push(replied);
        if region.phase == Phase::Released && region.grants.is_empty() {
            self.settling.push(self::index(id));
        }
        Some(())
    }

    /// The endpoints whose detaching an owner waits for.
    pub fn holdouts(&self) -> impl Iterator<Item = EndpointId> {
        let awaited = self.revoking.iter().map(|&index| &self.table[index]);
        awaited.flat_map(|region| region.grants.iter().map(|&(_, endpoint)| endpoint))
    }
}

impl State {
    pub(crate) fn answer_attach(&mut self, endpoint: EndpointId, id: u64, secret: u64) {
        let is_named = |region: &mut Region| region.secret == secret && region.phase == Phase::Open;
        let valid = self.regions.find(id).is_some_and(is_named);
        let grant = if valid { self.grant(endpoint, id) } else { 0 };
        self.endpoints.tell_with(endpoint, Am::Reply, grant.to_le_bytes().into());
    }

    fn grant(&mut self, endpoint: EndpointId, id: u64) -> u64 {
        let grant = self.regions.next_serial();
        let region = &mut self.regions.table[index(id)];
        let Exposure { access, label, order, .. } = region.exposure;
        let nic = region.registration.as_ref().map(|registration| registration.start);
        let reach = match (self.endpoints[endpoint].route, nic) {
            // A NIC's atomics do not exclude a CPU's, so even this node's ranks use the NIC.
            (_, Some(start)) if access.is_for_words() => Reach::Nic(start),
            (Route::Network(_), Some(start)) => Reach::Nic(start),
            (Route::Network(_), None) => Reach::Served,
            (Route::Shm(_), _) => region.in_shared_file.map_or(Reach::Served, Reach::Mapped),
        };
        let bytes = region.memory.bytes();
        let (len, address) = (bytes.len() as u64, bytes.address());
        region.grants.push((grant, endpoint));
        region.uses.retain(|&mut ticket| !self.endpoints.is_done(ticket));
        let details = Grant { id: grant, region: id, len, label, access, order, address, reach };
        self.endpoints.tell(endpoint, Am::Grant(details));
        grant
    }

    fn close_region(&mut self, index: usize, phase: Phase) {
        let Regions { table, revoking, released, settling, .. } = &mut self.regions;
        let region = &mut table[index];
        if std::mem::replace(&mut region.phase, phase) == Phase::Open && self.closed.is_none() {
            for &(grant, endpoint) in &region.grants {
                self.endpoints.tell(endpoint, Am::Revoke { grant });
            }
        }
        if phase == Phase::Revoking {
            revoking.insert(index);
        } else {
            revoking.remove(&index);
            *released += 1;
            settling.extend((region.grants.is_empty() || self.closed.is_some()).then_some(index));
        }
    }

    /// Whether no peer, device or operation can reach the region any more.
    fn is_quiet(&self, region: &Region) -> bool {
        match &self.closed {
            None => {
                region.grants.is_empty() && region.uses.iter().all(|&u| self.endpoints.is_done(u))
            }
            // The lanes are shut, which leaves only the mappings of ranks that may still be running.
            Some(_) if region.in_shared_file.is_some() => {
                region.grants.iter().all(|&(_, endpoint)| {
                    let endpoint = &self.endpoints[endpoint];
                    endpoint.left
                        || endpoint.rank == self.me.rank
                        || matches!(endpoint.route, Route::Network(_))
                })
            }
            Some(_) => region.grants.is_empty() || !self.node.me().mailbox().has_visitors(),
        }
    }

    /// Takes back the grants of every region that is still open, because the program is over.
    pub(crate) fn revoke_all(&mut self) {
        let open = self.regions.table.iter().filter(|(_, region)| region.phase == Phase::Open);
        for index in open.map(|(index, _)| index).collect::<Vec<_>>() {
            self.close_region(index, Phase::Revoking);
        }
    }
}

impl Worker<'_> {
    /// Lets peers that have the key use `memory`. It involves no other rank.
    ///
    /// Regions on the same memory share one registration. Memory that cannot be registered still
    /// works, more slowly; that draws one warning.
    pub fn expose(&mut self, memory: Memory, exposure: Exposure) -> RegionId {
        // Any word that peers may change could be a flag.
        self.expose_as(memory, exposure, exposure.access == Access::Read)
    }

    /// The same for memory that holds no flag, and in which a put never overwrites another that its
    /// owner has not been told of. A NIC may then write to it in any order, which can be faster.
    pub fn expose_bulk(&mut self, memory: Memory, exposure: Exposure) -> RegionId {
        self.expose_as(memory, exposure, !exposure.access.is_for_words())
    }

    fn expose_as(&mut self, memory: Memory, exposure: Exposure, relaxed: bool) -> RegionId {
        let registration = self.register(&memory, exposure, relaxed).unwrap_or_else(|cause| {
            if !std::mem::replace(&mut self.state.regions.warned, true) {
                let rank = self.state.me.rank;
                crate::error::warn(format_args!(
                    "rank {rank} will copy instead of using RDMA: {cause}"
                ));
            }
            None
        });
        let (regions, in_shared_file) =
            (&mut self.state.regions, memory.offset_in(self.state.node.shared_file()));
        if registration.is_some() {
            regions.registered.insert((memory.bytes().ptr().addr(), regions.table.vacant_key()));
        }
        let id = regions.next_serial() << 32 | regions.table.vacant_key() as u64;
        let (secret, phase) = (regions.secrets.hash_one(id), Phase::Open);
        let (grants, uses) = Default::default();
        regions.table.insert(Region {
            id,
            secret,
            memory,
            exposure,
            in_shared_file,
            registration,
            grants,
            uses,
            phase,
        });
        RegionId { id, secret }
    }

    fn register(
        &mut self,
        memory: &Memory,
        exposure: Exposure,
        relaxed: bool,
    ) -> Result<Option<Share>> {
        let (bytes, Exposure { access, register, .. }) = (memory.bytes(), exposure);
        let for_words = access.is_for_words();
        let Some(network) = &mut self.lanes.network else { return Ok(None) };
        if !register || bytes.is_empty() || for_words && !network.has_atomics() {
            return Ok(None);
        }
        if let Some(step) = memory.step_in(self.state.node.arena()) {
            return self.register_block(step, bytes);
        }
        let rights = Rights {
            local_write: true,
            remote_read: access.allows(Usage::Get),
            remote_write: access.allows(Usage::Put),
            remote_atomic: for_words,
            relaxed,
        };
        if let Some(share) = self.state.regions.share(bytes, rights) {
            return Ok(Some(share));
        }
        // SAFETY: a region keeps its memory until `remove`, and after that nobody is granted or
        // lent the registration for any bytes but those of other regions.
        let registration = unsafe { self.pinning.cache.register(network, bytes, rights) }?;
        self.pinning.cache.trim(network);
        Ok(Some(Share { start: registration.start, rights, registration: Arc::new(registration) }))
    }

    /// A share in the registration of the arena's `step` that holds `bytes`, if there is a network.
    /// One key covers the whole step, so it is the origins' checks that keep them to their blocks.
    fn register_block(&mut self, (index, step): (usize, Raw), bytes: Raw) -> Result<Option<Share>> {
        let Some(network) = &mut self.lanes.network else { return Ok(None) };
        let steps = &mut self.state.regions.steps;
        steps.resize(steps.len().max(index + 1), None);
        let share = match &mut steps[index] {
            Some(share) => share,
            none => {
                let remote_atomic = network.has_atomics();
                let rights = Rights {
                    local_write: true,
                    remote_read: true,
                    remote_write: true,
                    remote_atomic,
                    relaxed: false,
                };
                // SAFETY: the node keeps the arena's steps, and this worker drops its lanes first.
                let it = unsafe { self.pinning.cache.register(network, step, rights) }?;
                none.insert(Share { start: it.start, rights, registration: Arc::new(it) })
            }
        };
        let start = share.start.skip(bytes.ptr().addr() - step.ptr().addr());
        Ok(Some(Share { start, ..share.clone() }))
    }

    /// What peers need in order to attach.
    pub fn key(&self, region: &RegionId) -> Key {
        Key::new(self.state.me.job, self.state.me.rank, region.id, region.secret)
    }

    /// The region as the source or destination of this rank's own operations.
    pub fn local(&mut self, region: &RegionId) -> Local {
        let region = self.state.regions.own(region);
        Local {
            bytes: region.memory.bytes(),
            key: region.registration.as_ref().map(|share| share.registration.local_key),
        }
    }

    /// Attaches `rank` unasked. It can [claim](Worker::claim) the grant as soon as it has
    /// received a later message from this rank, even if the region is revoked by then.
    pub fn grant(&mut self, region: &RegionId, rank: Rank) -> Result<GrantId> {
        let endpoint = self.endpoint_to(rank)?;
        let id = self.state.regions.own(region).id;
        let grant = self.state.grant(endpoint, id);
        self.pump();
        Ok(GrantId(grant))
    }

    /// Starts to take the region out of every peer's reach.
    pub fn revoke(&mut self, region: &RegionId) {
        let id = self.state.regions.own(region).id;
        self.state.close_region(index(id), Phase::Revoking);
        self.pump();
    }

    /// The memory of a revoked region, once nothing can reach it. That ends `region`.
    pub(crate) fn reclaim(&mut self, region: &RegionId) -> Option<Memory> {
        let index = index(self.state.regions.own(region).id);
        self.state.is_quiet(&self.state.regions.table[index]).then(|| self.remove(index))
    }

    /// Revokes the region, and drops its memory once no peer can reach it and `uses` are done.
    pub fn release(&mut self, region: RegionId, uses: impl IntoIterator<Item = Ticket>) {
        self.state.regions.own(&region).uses.extend(uses);
        self.state.close_region(index(region.id), Phase::Released);
        self.pump();
    }

    /// Drops the released regions that have fallen quiet.
    pub(crate) fn settle_regions(&mut self) {
        let Regions { table, released, settling, .. } = &mut self.state.regions;
        if self.state.closed.is_some() && settling.len() != *released {
            let all = table.iter().filter(|(_, region)| region.phase == Phase::Released);
            *settling = all.map(|(index, _)| index).collect();
        }
        for at in (0..self.state.regions.settling.len()).rev() {
            let region = &self.state.regions.table[self.state.regions.settling[at]];
            // After a failure the shared file makes this safe: it never hands out the same pages again.
            let is_retired = self.state.closed.is_some() && region.in_shared_file.is_some();
            if is_retired || self.state.is_quiet(region) {
                let index = self.state.regions.settling.swap_remove(at);
                self.state.regions.released -= 1;
                self.remove(index);
            }
        }
    }

    fn remove(&mut self, index: usize) -> Memory {
        let region = self.state.regions.table.remove(index);
        self.state.regions.revoking.remove(&index);
        if region.registration.is_some() {
            self.state.regions.registered.remove(&(region.memory.bytes().ptr().addr(), index));
        }
        let last = region.registration.and_then(|share| Arc::into_inner(share.registration));
        if let (Some(network), Some(registration)) = (&mut self.lanes.network, last) {
            network.deregister(registration);
        }
        region.memory
    }
}
