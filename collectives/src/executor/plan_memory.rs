//! The memory of a plan under construction: what is exposed, and to whom it is granted.

use super::description::Share;
use super::resources::Resources;
use farside_transport::{
    Access, Attachment, Exposure, GrantId, Local, Memory, Rank, Raw, RegionId, Result, Transport,
};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A region in the resources.
#[derive(Clone, Copy)]
struct Exposed {
    local: Local,
    access: Access,
    is_callers: bool,
    index: usize,
}

pub(super) struct PlanMemory<'a> {
    transport: &'a Transport,
    pub resources: Resources,
    /// Whether a NIC will move any long edge.
    registers: bool,
    exposed: Vec<Exposed>,
    /// By the index in `exposed`, and the job rank.
    grants: BTreeMap<(usize, Rank), GrantId>,
    claims: BTreeMap<(Rank, u64), Arc<Attachment>>,
}

impl<'a> PlanMemory<'a> {
    pub fn new(transport: &'a Transport, registers: bool) -> Self {
        let (resources, exposed, grants, claims) = Default::default();
        Self { transport, resources, registers, exposed, grants, claims }
    }

    /// Library memory that partners may be granted. A signal area is written by frames, and not registered.
    pub fn allocate(&mut self, len: usize, is_signal_area: bool) -> Result<Local> {
        if len == 0 {
            return Ok(Raw::EMPTY.into());
        }
        Ok(self.expose(self.transport.carve(len)?, Access::Write, false, !is_signal_area))
    }

    /// Takes over memory of the caller.
    pub fn adopt(&mut self, memory: Memory, access: Access) {
        self.expose(memory, access, true, true);
    }

    fn expose(&mut self, memory: Memory, access: Access, is_callers: bool, moves: bool) -> Local {
        let exposure = Exposure { register: moves && self.registers, ..Exposure::new(access) };
        let (region, local) = self.transport.with(|worker| {
            let region = worker.expose_bulk(memory, exposure);
            let local = worker.local(&region);
            (region, local)
        });
        let list =
            if is_callers { &mut self.resources.callers } else { &mut self.resources.regions };
        self.exposed.push(Exposed { local, access, is_callers, index: list.len() });
        list.push(region);
        local
    }

    fn region(&self, exposed: usize) -> &RegionId {
        let Exposed { is_callers, index, .. } = self.exposed[exposed];
        if is_callers { &self.resources.callers[index] } else { &self.resources.regions[index] }
    }

    /// The region that holds `bytes` with that access, and their offset in it.
    fn find(&self, bytes: Raw, access: Access) -> Option<(usize, usize)> {
        self.exposed.iter().enumerate().find_map(|(index, it)| {
            let offset = bytes.ptr().addr().checked_sub(it.local.bytes().ptr().addr())?;
            it.local.bytes().get(offset, bytes.len())?;
            (access == Access::Read || it.access == access).then_some((index, offset))
        })
    }

    /// Exposes `whole`, unless it is exposed already.
    ///
    /// # Safety
    /// It must stay valid until the resources have it back, or the job has failed.
    pub unsafe fn borrow(&mut self, whole: Raw, access: Access) {
        if self.find(whole, access).is_none() {
            // SAFETY: the same contract.
            self.adopt(unsafe { Memory::borrowed(whole) }, access);
        }
    }

    /// Lets `rank` use bytes that are exposed. Returns what to tell it, and the bytes as registered.
    pub fn share(&mut self, bytes: Raw, access: Access, rank: Rank) -> Result<(Share, Local)> {
        let (index, offset) = self.find(bytes, access).expect("what is shared is exposed");
        let grant = match self.grants.get(&(index, rank)) {
            Some(&grant) => grant,
            None => self.transport.attempt(|worker| worker.grant(self.region(index), rank))?,
        };
        self.grants.insert((index, rank), grant);
        let len = bytes.len();
        Ok((Share { grant, offset, len }, self.exposed[index].local.slice(offset, len)))
    }

    pub fn claim(&mut self, rank: Rank, grant: GrantId) -> Result<Arc<Attachment>> {
        if let Some(attachment) = self.claims.get(&(rank, grant.0)) {
            return Ok(attachment.clone());
        }
        let attachment = self.transport.attempt(|worker| worker.claim(rank, grant))?;
        self.resources.attachments.push(attachment.clone());
        Ok(self.claims.entry((rank, grant.0)).or_insert(attachment).clone())
    }
}
