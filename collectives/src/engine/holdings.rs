//! What an engine has from its endpoint and its caller, and must give back.

use farside_transport::{
    Attachment, Endpoint, Local, Memory, Raw, RegionId, Result, Ticket, error,
};
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Holdings {
    /// The library's own. The board is first, and so is revoked first, which is how partners see it go.
    pub(super) regions: Vec<RegionId>,
    /// The caller's memory: that which was handed over, in its order, and then what is only lent.
    pub(super) callers: Vec<RegionId>,
    pub(super) attachments: Vec<Arc<Attachment>>,
    /// The caller's memory and the library's, in a run that exposes nothing.
    pub(super) kept: Vec<Memory>,
    pub(super) scratch: Vec<Memory>,
    /// Whether a failure must end the job, as when nothing else takes the memory out of all reach.
    pub(super) fails_job: bool,
}

impl Holdings {
    /// Zeroed memory that only this process can reach. `len` is a multiple of a line.
    pub(super) fn add_scratch(&mut self, len: usize) -> Result<Local> {
        if len == 0 {
            return Ok(Raw::EMPTY.into());
        }
        let words = bytemuck::try_zeroed_vec::<u128>(len / size_of::<u128>())
            .map_err(|()| error!(Resource, "there is no memory for {len} bytes of scratch"))?;
        self.scratch.push(Memory::from_vec(words));
        Ok(self.scratch[self.scratch.len() - 1].bytes().into())
    }

    pub(super) fn revoke(&self, endpoint: &mut Endpoint) {
        self.regions.iter().chain(&self.callers).for_each(|region| endpoint.revoke(region));
    }

    pub(super) fn give_back(self, endpoint: &mut Endpoint, in_flight: &[Ticket]) {
        self.attachments.iter().for_each(|attachment| endpoint.detach(attachment));
        for region in self.regions.into_iter().chain(self.callers) {
            endpoint.release(region, in_flight.to_vec());
        }
    }
}
