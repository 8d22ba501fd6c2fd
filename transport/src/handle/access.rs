//! The calls that expose and attach regions.

use crate::{
    Completion, Exposure, GrantId, Key, Memory, Rank, Region, RegionId, Remote, Result, Transport,
};

impl Transport {
    /// Waits until nothing can reach a region that was [revoked](crate::Worker::revoke), and returns its
    /// memory. It fails as [`Region::revoke`] does.
    pub fn take_back(&self, region: RegionId) -> Result<Memory> {
        let memory = self.wait(|worker| Ok(worker.reclaim(&region)));
        memory.inspect_err(|_| self.with(|worker| worker.release(region, [])))
    }

    /// Lets peers use `memory`, as [`crate::Worker::expose`] does, until the result is revoked or dropped.
    pub fn expose(&self, memory: Memory, exposure: Exposure) -> Region {
        Region::new(self.clone(), memory, exposure)
    }

    /// Asks a key's owner for access. The owner's program need not take part.
    pub fn attach(&self, key: Key) -> Result<Remote> {
        // A region belongs to one worker of its owner, and only the worker with the same number can
        // reach that from here.
        let number = key.job().wrapping_sub(self.0.job).wrapping_add(self.number() as u64);
        let worker = usize::try_from(number).ok().and_then(|number| self.sibling(number));
        Remote::attach(worker.unwrap_or_else(|| self.clone()), key)
    }

    /// As [`Transport::flush_ranks`] with remote completion, on each of the rank's other workers.
    /// Flush this one afterwards, which also fences what all have stored.
    #[inline]
    pub fn flush_others(&self, wanted: impl Fn(Rank) -> bool) -> Result<()> {
        if !self.0.others_have_outstanding() {
            return Ok(());
        }
        self.try_for_others(|other| other.flush_ranks(Completion::Remote, &wanted))
    }

    /// Attaches a region for which `owner` has already called [`Region::grant`]. It needs no round
    /// trip.
    pub fn claim(&self, owner: Rank, grant: GrantId) -> Result<Remote> {
        Remote::claim(self.clone(), owner, grant)
    }
}
