//! Counts of what a rank has done.

/// What one rank has done since it started. Tests use these to pin the cost of an operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Frames put into the mailboxes of this node's ranks.
    pub shm_frames: u64,
    /// Work requests posted to reliable connections, apart from probes.
    pub work_requests: u64,
    /// Calls that gave those to the device. A chain of requests takes one.
    pub doorbells: u64,
    /// Requests that carried nothing for the program: they asked a silent peer for a sign of life, or
    /// told a frequent partner where to write.
    pub probes: u64,
    /// Frames that took a receive of the NIC and its completion. The others were found by polling memory.
    pub receives: u64,
    /// Bytes that this rank's NIC wrote to peers or read from them.
    pub rdma_bytes: u64,
    /// Payload bytes that the CPU copied into or out of a mailbox, slot or bounce buffer.
    pub staged_bytes: u64,
    /// Memory registrations with the device.
    pub registrations: u64,
    /// Those of them that have been ended.
    pub deregistrations: u64,
    /// Buffers that the registration cache held already.
    pub cache_hits: u64,
    /// Buffers that it was asked for and did not hold.
    pub cache_misses: u64,
    /// Reliable connections made.
    pub connections: u64,
    /// Times that a waiting thread gave up its core.
    pub yields: u64,
    /// Times that the agent woke and made progress for this rank.
    pub agent_rounds: u64,
}

impl Stats {
    /// The counts of two workers together.
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            shm_frames: self.shm_frames + other.shm_frames,
            work_requests: self.work_requests + other.work_requests,
            doorbells: self.doorbells + other.doorbells,
            probes: self.probes + other.probes,
            receives: self.receives + other.receives,
            rdma_bytes: self.rdma_bytes + other.rdma_bytes,
            staged_bytes: self.staged_bytes + other.staged_bytes,
            registrations: self.registrations + other.registrations,
            deregistrations: self.deregistrations + other.deregistrations,
            cache_hits: self.cache_hits + other.cache_hits,
            cache_misses: self.cache_misses + other.cache_misses,
            connections: self.connections + other.connections,
            yields: self.yields + other.yields,
            agent_rounds: self.agent_rounds + other.agent_rounds,
        }
    }
}

/// The part of a rank's [`Stats`] that each lane has counted.
pub(crate) struct ByLane {
    pub shm: Stats,
    pub network: Option<(&'static str, Stats)>,
}
