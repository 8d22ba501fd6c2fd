//! A rank's workers, and the little that they do for each other.
//!
//! Each has its own lock, mailbox, matching and network lane, and talks only to the worker of the
//! same number on other ranks. So threads that use different workers share nothing. They meet only
//! when a wait stalls, which advances the others, and when one fails, which fails them all.
//!
//! Invariant: a thread that is inside one worker enters only another with a higher number.

use crate::job::bootstrap::Aborter;
use crate::protocol::rma::Outstanding;
use crate::protocol::wake::Urgency;
use crate::worker::{Core, Shared};
use crate::{Error, Result, StallTimer, Stats, Transport, Worker, error};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock, Weak};

/// What a rank's workers know of each other. The job keeps them alive.
#[derive(Default)]
pub(crate) struct Pool {
    workers: OnceLock<Box<[Weak<Shared>]>>,
    /// Each worker's flag of unflushed operations, so that a flush can skip a worker without
    /// locking it.
    outstanding: OnceLock<Box<[Outstanding]>>,
    /// A bit for each worker that the program has used. The others need only the agent.
    in_use: AtomicU32,
    /// Whether all workers have closed because of a fault.
    has_failed: AtomicBool,
    aborter: OnceLock<Aborter>,
}

impl Pool {
    /// Ends start-up. The first worker is in use from then on.
    pub fn fill(&self, workers: &[Transport], aborter: Aborter) {
        self.aborter.get_or_init(|| aborter);
        self.workers.get_or_init(|| workers.iter().map(|it| Arc::downgrade(&it.0)).collect());
        self.outstanding
            .get_or_init(|| workers.iter().map(|it| it.0.outstanding.clone()).collect());
        self.in_use.store(1, Relaxed);
    }

    #[inline]
    fn all(&self) -> &[Weak<Shared>] {
        self.workers.get().map_or(&[], |workers| workers)
    }

    pub fn has_several(&self) -> bool {
        self.all().len() > 1
    }
}

impl Shared {
    /// A bit for each other worker that is in use.
    #[inline(always)]
    fn others_in_use(&self) -> u32 {
        self.pool.in_use.load(Relaxed) & !(1 << self.number)
    }

    /// Whether another worker may have one-sided operations to flush.
    #[inline(always)]
    pub fn others_have_outstanding(&self) -> bool {
        self.others_in_use() != 0
            && self.pool.outstanding.get().is_some_and(|all| {
                all.iter().enumerate().any(|(number, it)| number != self.number && it.is_set())
            })
    }

    fn others(&self) -> impl Iterator<Item = Arc<Self>> {
        let (bits, all) = (self.others_in_use(), self.pool.all().iter().enumerate());
        all.filter(move |(number, _)| bits >> number & 1 != 0).filter_map(|(_, it)| it.upgrade())
    }

    /// Advances the other worker whose `turn` it is, if its lock favours this thread. So a program
    /// with one thread advances all its work, and disturbs no other thread's. Returns whether
    /// anything happened. The caller must be outside this worker.
    pub(super) fn advance_another(&self, turn: u32) -> bool {
        let mut bits = self.others_in_use();
        if bits == 0 {
            return false;
        }
        (0..turn % bits.count_ones()).for_each(|_| bits &= bits - 1);
        let other = self.pool.all()[bits.trailing_zeros() as usize].upgrade();
        other.is_some_and(|other| other.lock.try_enter().is_some_and(|mut core| core.progress()))
    }

    /// Advances every other worker that has work to do and no waiter, whichever thread it favours.
    /// Returns whether anything happened in one that nobody else has advanced since the last visit.
    pub(super) fn visit_others(&self) -> bool {
        let visit = |other: Arc<Self>| {
            let mut core = other.lock.visit();
            let is_unattended = core.rounds == core.rounds_at_visit;
            let busy = core.progress();
            core.wake_peers(Urgency::Network, other.node.host().now());
            core.rounds_at_visit = core.rounds;
            busy && is_unattended
        };
        self.others().filter(|other| other.needs_help()).map(visit).fold(false, |a, b| a | b)
    }

    /// Whether another worker has work that may need this thread, and that will not wake it.
    pub(super) fn others_need_help(&self) -> bool {
        self.others().any(|other| other.needs_help())
    }

    fn needs_help(&self) -> bool {
        self.node.me().mailbox().needs_agent()
    }

    /// Closes every worker because of `fault`. If this thread is inside one, as in a callback, it
    /// does nothing.
    pub fn fail_all(&self, fault: &Error) {
        let all = || self.pool.all().iter().filter_map(Weak::upgrade);
        if !all().any(|worker| worker.lock.is_held_here()) {
            all().for_each(|worker| _ = worker.lock.visit().worker.fail(fault.clone()));
            self.pool.has_failed.store(true, Release);
        }
    }

    /// Passes on the `error` of a call. If the job has failed, it closes every worker now, so
    /// that later calls fail too. The agent would do the same, but only after a delay.
    #[cold]
    #[inline(never)]
    pub fn spread_failure(&self, error: Error) -> Error {
        if let Some(fault) = self.node.failure().filter(|_| !self.pool.has_failed.load(Acquire)) {
            self.fail_all(fault);
        }
        error
    }
}

impl Transport {
    /// The number of its worker among those of the rank, from 0.
    #[inline(always)]
    pub fn number(&self) -> usize {
        self.0.number
    }

    /// The worker that is `steps` after this one, wrapping around. Every rank has the same number
    /// of workers, so ranks that take the same steps arrive at workers that talk to each other.
    pub fn after(&self, steps: u32) -> Self {
        let count = self.0.pool.all().len();
        self.sibling((self.number() + steps as usize) % count).unwrap_or_else(|| self.clone())
    }

    /// The worker with that number, if there is one and the job still has it.
    pub(crate) fn sibling(&self, number: usize) -> Option<Self> {
        let (pool, sibling) = (&self.0.pool, self.0.pool.all().get(number)?.upgrade()?);
        let bit = 1 << number;
        if pool.in_use.load(Relaxed) & bit == 0 && pool.in_use.fetch_or(bit, Relaxed) & bit == 0 {
            sibling.node.back_mailbox();
            sibling.lock.claim();
        }
        Some(Self(sibling))
    }

    /// Whether the two are workers of one rank in one job.
    pub(crate) fn is_sibling_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.pool, &other.0.pool)
    }

    /// Runs `work` on each other worker that is in use, until it fails.
    #[inline(always)]
    pub fn try_for_others(&self, mut work: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        match self.0.others_in_use() {
            0 => Ok(()),
            _ => self.0.others().try_for_each(|other| work(&Self(other))),
        }
    }

    /// Fails the job, and asks its launcher to end every rank and exit with `code`. The caller
    /// should exit next; the launcher may not wait for that. In the child of a fork it does nothing.
    ///
    /// From a callback or a signal handler that has interrupted the library, it tells only the
    /// launcher. Peers then find out from the exit.
    pub fn abort(&self, code: i32) {
        let Shared { lock, pool, rank, .. } = &*self.0;
        if lock.is_shut() {
            return;
        }
        // The launcher hears first, so that it reports `code` and not a peer's failure.
        pool.aborter.get().into_iter().for_each(|abort| abort(code));
        // If this thread was interrupted inside the library, it may hold the allocator's lock too,
        // so not even the error may be built.
        if !pool.all().iter().filter_map(Weak::upgrade).any(|it| it.lock.is_held_here()) {
            self.fail(&error!(PeerFailed(*rank), "rank {rank} aborted the job with code {code}"));
        }
    }

    /// Fails the job because of `fault`. No lane touches any memory afterwards.
    pub fn fail(&self, fault: &Error) {
        self.0.fail_all(fault);
    }

    /// What this rank has done so far, on all its workers.
    pub fn stats(&self) -> Stats {
        let others = self.0.others().map(|other| other.lock.visit().worker.stats());
        others.fold(self.with(|worker| worker.stats()), Stats::plus)
    }

    /// Makes progress on this worker and on `others`, until `ready` is true of one of them or the
    /// job fails. Nothing that happens on the others wakes this thread, so it sleeps only briefly.
    ///
    /// # Panics
    /// If another's number is not higher than this one's.
    #[inline(always)]
    pub fn wait_among<'a>(
        &self,
        others: impl Iterator<Item = &'a Self> + Clone,
        stall: &mut StallTimer,
        mut ready: impl FnMut(&mut Worker) -> bool,
    ) -> Result<()> {
        self.0.wait(stall, Core::describe, |core| {
            let is_ready = ready(&mut core.worker)
                || others.clone().any(|other| {
                    assert!(other.number() > self.number(), "workers are entered in order");
                    core.worker.is_watching = true;
                    other.0.poll_within_a_wait(&mut ready)
                });
            Ok(is_ready.then_some(()))
        })
    }
}

impl Worker<'_> {
    /// As [`Transport::number`].
    #[inline(always)]
    pub fn number(&self) -> usize {
        self.state.node.worker()
    }
}

#[cfg(test)]
mod tests {
    use crate::job::settings::Settings;
    use crate::{Envelope, Job, error};

    /// The agent is woken for the same purpose, but seldom comes first.
    #[test]
    fn once_a_call_has_reported_a_fault_no_worker_takes_another() {
        for _ in 0..20 {
            let job = Job::alone(&Settings { workers: Some(3), ..Settings::default() });
            let send = |steps| {
                let to = Envelope { peer: 0, context: 0, source: 0, tag: 0 };
                job.transport().after(steps).send(to, &[0], None, false)
            };
            (0..3).for_each(|steps| send(steps).unwrap());
            job.workers()[1].with(|worker| worker.fail(error!(Resource, "a fault of this test")));
            for steps in [1, 2, 0] {
                assert_eq!(send(steps).unwrap_err().to_string(), "a fault of this test");
            }
        }
    }
}
