//! What an engine has from its worker and its caller, and must give back.

use farside_transport::{Attachment, Local, Memory, Raw, RegionId, Result, Ticket, Worker, error};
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

    pub(super) fn revoke(&self, worker: &mut Worker) {
        self.regions.iter().chain(&self.callers).for_each(|region| worker.revoke(region));
    }

    pub(super) fn give_back(self, worker: &mut Worker, in_flight: &[Ticket]) {
        self.attachments.iter().for_each(|attachment| worker.detach(attachment));
        for region in self.regions.into_iter().chain(self.callers) {
            worker.release(region, in_flight.to_vec());
        }
    }
}
