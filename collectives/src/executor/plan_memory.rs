//! The memory of a plan under construction: what is exposed, and to whom it is granted.

use super::description::Share;
use super::resources::Resources;
use crate::schedule::Few;
use farside_transport::{
    Access, Attachment, Exposure, GrantId, Local, Memory, Rank, Raw, RegionId, Result, Transport,
};
use std::sync::Arc;

/// A region in the resources.
#[derive(Clone, Copy)]
struct Exposed {
    local: Local,
    access: Access,
    is_callers: bool,
    index: usize,
    /// Its last grant.
    granted: Option<(Rank, GrantId)>,
}

pub(super) struct PlanMemory<'a> {
    transport: &'a Transport,
    pub resources: Resources,
    /// Whether a NIC will move any long edge.
    registers: bool,
    exposed: Few<Exposed>,
}

impl<'a> PlanMemory<'a> {
    pub fn new(transport: &'a Transport, registers: bool) -> Self {
        Self { transport, resources: Resources::default(), registers, exposed: Few::new() }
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
        self.exposed.push(Exposed { local, access, is_callers, index: list.len(), granted: None });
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
            // SAFETY: the caller keeps `whole` valid until the resources have it back or the job
            // has failed. The executor makes no reference to it, and writes it only if it is a
            // receive buffer.
            self.adopt(unsafe { Memory::borrowed(whole) }, access);
        }
    }

    /// Lets `rank` use bytes that are exposed. Returns what to tell it, and the bytes as registered.
    /// Calls for one rank that follow each other share their grants.
    pub fn share(&mut self, bytes: Raw, access: Access, rank: Rank) -> Result<(Share, Local)> {
        let (index, offset) = self.find(bytes, access).expect("what is shared is exposed");
        let grant = match self.exposed[index].granted {
            Some((last, grant)) if last == rank => grant,
            _ => self.transport.attempt(|worker| worker.grant(self.region(index), rank))?,
        };
        self.exposed[index].granted = Some((rank, grant));
        let len = bytes.len();
        Ok((Share { grant, offset, len }, self.exposed[index].local.slice(offset, len)))
    }

    /// Takes up a grant of `rank`. Calls for one rank must follow each other.
    pub fn claim(&mut self, rank: Rank, grant: GrantId) -> Result<Arc<Attachment>> {
        let attachments = &mut self.resources.attachments;
        let mut theirs = attachments.iter().rev().take_while(|it| it.owner() == rank);
        if let Some(attachment) = theirs.find(|it| it.grant() == grant) {
            return Ok(attachment.clone());
        }
        let attachment = self.transport.attempt(|worker| worker.claim(rank, grant))?;
        attachments.push(attachment.clone());
        Ok(attachment)
    }
}
