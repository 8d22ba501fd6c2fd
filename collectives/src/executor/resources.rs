//! What an executor has from its worker and its caller, and must give back.

use crate::schedule::Few;
use farside_transport::{Attachment, Memory, Raw, RegionId, Result, Ticket, Worker, error};
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Resources {
    /// The library's own. The signal area is first, and so is revoked first, which is how partners see it go.
    pub(super) regions: Few<RegionId>,
    /// The caller's memory: that which was handed over, in its order, and then what is only lent.
    pub(super) callers: Few<RegionId>,
    pub(super) attachments: Few<Arc<Attachment>>,
    /// Whether a failure must end the job, as when nothing else takes the memory out of all reach.
    pub(super) fails_job: bool,
}

impl Resources {
    pub(super) fn revoke(&self, worker: &mut Worker) {
        self.regions.iter().chain(&self.callers).for_each(|region| worker.revoke(region));
    }

    pub(super) fn give_back(self, worker: &mut Worker, in_flight: &[Ticket]) {
        self.attachments.iter().for_each(|attachment| worker.detach(attachment));
        for region in self.regions.into_iter().chain(self.callers) {
            worker.release(region, in_flight.iter().copied());
        }
    }
}

/// Memory that no peer knows of, allocated when it is first needed.
#[derive(Default)]
pub(super) struct Scratch(Option<Memory>);

impl Scratch {
    /// Up to this many bytes are worth keeping between runs. More come from the arena if they can.
    pub const KEPT_MAX: usize = 4096;

    /// At least `len` bytes. They stay the same while `len` does not grow.
    #[inline]
    pub fn provide(&mut self, worker: &Worker, len: usize) -> Result<Raw> {
        match &self.0 {
            Some(memory) if memory.bytes().len() >= len => Ok(memory.bytes()),
            _ => self.grow(worker, len),
        }
    }

    #[inline(never)]
    fn grow(&mut self, worker: &Worker, len: usize) -> Result<Raw> {
        let memory = match (len > Self::KEPT_MAX).then(|| worker.carve_scratch(len)).flatten() {
            Some(carved) => carved,
            None => bytemuck::try_zeroed_vec::<u128>(len.div_ceil(size_of::<u128>()))
                .map(Memory::from_vec)
                .map_err(|()| error!(Resource, "there is no memory for {len} bytes of scratch"))?,
        };
        Ok(self.0.insert(memory).bytes())
    }
}
