//! The handle through which the layers above use a worker.

use crate::lane::shm::mailbox::sleeper;
use crate::memory::arena::Block;
use crate::worker::{Core, Shared, Tripwire};
use crate::{Memory, Rank, Raw, Result, StallTimer, Ticket, Worker};
use std::sync::Arc;

/// A handle on one worker. Clones share the worker, and any thread may use them.
///
/// Only one thread is inside a worker at a time. That costs two plain stores while one thread
/// has it to itself, and a mutex while several take turns.
#[derive(Clone)]
pub struct Transport(pub(crate) Arc<Shared>);

impl Transport {
    /// This process's rank.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.0.rank
    }

    /// The number of ranks in the job.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// The ranks that share memory with this one, itself included, in rising order.
    pub fn node_ranks(&self) -> impl ExactSizeIterator<Item = Rank> {
        self.0.node.members().iter().map(|member| member.rank)
    }

    /// Whether `FARSIDE_MEMORY_MODEL` is `separate`.
    pub fn prefers_separate_model(&self) -> bool {
        self.0.separate
    }

    /// The number of consecutive ranks that algorithms assume to share each node, which is the size
    /// of rank 0's node. It is the same on all ranks. Only speed may depend on its being right.
    pub fn node_size(&self) -> usize {
        self.0.node_size
    }

    /// How many ranks of other nodes a rank can be expected to stay connected to. All ranks have the
    /// same number, whatever their own bounds are.
    pub fn connections(&self) -> usize {
        self.0.connections
    }

    /// Whether this machine's ranks outnumber their cores. They all have the same answer.
    pub fn shares_cores(&self) -> bool {
        self.0.shares_cores
    }

    /// Whether polling without yielding would keep another rank from its core.
    pub fn is_crowded(&self) -> bool {
        self.0.crowded
    }

    /// The job's `FARSIDE_COLL`.
    pub fn overrides(&self) -> crate::job::settings::Overrides {
        self.0.overrides
    }

    /// Zeroed, page-aligned memory that the ranks of this node can map.
    pub fn allocate(&self, len: usize) -> Result<Memory> {
        match len {
            0 => Ok(Memory::EMPTY),
            _ => Ok(Memory::library(self.0.node.shared_file().allocate(len)?, len)),
        }
    }

    /// Zeroed memory from this rank's arena, aligned to [`BLOCK_ALIGN`](crate::BLOCK_ALIGN) bytes.
    /// In the steady state it takes no system call or registration to carve it, expose it, attach
    /// to it or drop it. Past [`BLOCK_MAX`](crate::BLOCK_MAX) or the arena's bound, it comes from
    /// [`Transport::allocate`].
    pub fn carve(&self, len: usize) -> Result<Memory> {
        self.clear_or_allocate(self.0.node.arena().carve(len), len)
    }

    /// Page-aligned like [`Transport::allocate`], and from the arena if it is small.
    pub fn carve_pages(&self, len: usize) -> Result<Memory> {
        self.clear_or_allocate(self.0.node.arena().carve_pages(len), len)
    }

    fn clear_or_allocate(&self, block: Option<Block>, len: usize) -> Result<Memory> {
        let Some(block) = block else { return self.allocate(len) };
        let mut memory = Memory::carved(block, len);
        memory.as_mut_slice().fill(0);
        Ok(memory)
    }

    /// Whether `bytes` lie in memory from [`Transport::allocate`].
    pub fn is_library(&self, bytes: Raw) -> bool {
        self.0.node.shared_file().locate(bytes).is_some()
    }

    /// Runs `work` inside the library, where it must not use a `Transport` or its handles: that
    /// aborts the process. A panic fails the job.
    ///
    /// `work` must not swap the worker for another job's, because handles rely on finding their
    /// own. That is why no safe call of the `farside` crate gives out a `Transport`.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut Worker) -> R) -> R {
        let tripwire = Tripwire(&self.0);
        let result = work(&mut self.0.lock.enter().worker);
        tripwire.disarm();
        result
    }

    /// Like [`Transport::with`], for `work` whose error the program gets. If that is the job's
    /// failure, all later calls fail too, on every worker.
    #[inline(always)]
    pub fn attempt<R>(&self, work: impl FnOnce(&mut Worker) -> Result<R>) -> Result<R> {
        self.with(work).map_err(|error| self.0.spread_failure(error))
    }

    /// Makes progress until `ready` gives a value or an error, or the job fails.
    #[inline]
    pub fn wait<R>(&self, ready: impl FnMut(&mut Worker) -> Result<Option<R>>) -> Result<R> {
        self.wait_on(&mut StallTimer::default(), ready)
    }

    /// Like [`Transport::wait`], as one part of a longer wait that `stall` is timing.
    #[inline]
    pub fn wait_on<R>(
        &self,
        stall: &mut StallTimer,
        mut ready: impl FnMut(&mut Worker) -> Result<Option<R>>,
    ) -> Result<R> {
        self.0.wait(stall, Core::describe, |core| ready(&mut core.worker))
    }

    /// Like [`Transport::wait`], but with its own report of a stall. `what` completes the sentence
    /// "rank N has waited for", and should name a rank of the job.
    #[inline]
    pub fn wait_for<R>(
        &self,
        what: impl Fn(&mut Worker) -> String,
        mut ready: impl FnMut(&mut Worker) -> Result<Option<R>>,
    ) -> Result<R> {
        let what = |core: &mut Core| what(&mut core.worker);
        self.0.wait(&mut StallTimer::default(), what, |core| ready(&mut core.worker))
    }

    /// Lets a polling loop report a stall. Call it in each iteration. `what` completes the sentence
    /// "rank N has waited for", and should name a rank of the job.
    pub fn note_wait(&self, stall: &mut StallTimer, what: impl FnOnce() -> String) {
        self.0.node.note_wait(stall, 0, what);
    }

    /// Makes one round of progress, and asks `ready`. It fails if that is false and the job has failed.
    #[inline]
    pub fn test(&self, ready: impl FnOnce(&mut Worker) -> Result<bool>) -> Result<bool> {
        self.0.test(|core| ready(&mut core.worker))
    }

    /// Wakes this worker's waiting threads, after a change that was made outside a round of
    /// progress.
    pub fn wake(&self) {
        self.with(|worker| worker.events += 1);
        self.0.node.alert(self.0.node.index(), sleeper::WAITER);
    }

    /// Waits until an operation is locally complete. Even after an error, the operation no longer
    /// uses its buffers.
    #[inline]
    pub fn complete(&self, ticket: Ticket) -> Result<()> {
        if ticket.was_instant() { Ok(()) } else { self.complete_later(ticket) }
    }

    #[inline(never)]
    fn complete_later(&self, ticket: Ticket) -> Result<()> {
        self.wait_for(
            |worker| worker.describe_ticket(ticket),
            |worker| Ok(worker.is_done(ticket).then_some(())),
        )
    }
}
