//! Opening and closing epochs, and flushing inside them (MPI 5.0, sections 12.5 and 12.7).
//!
//! In the separate model, a call publishes before it lets peers in, and refreshes after they have
//! finished or been shut out.

use super::epochs::Epochs;
use super::signals::Counter;
use super::{CLOSED, PASSIVE, RawWindow, Reach, Target};
use crate::{Flow, Lock, LockWord, Model};
use farside_collectives::Group;
use farside_transport::{Completion, Rank, Remote, Result, Signal, Worker, error};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

impl<R: Reach> RawWindow<R> {
    /// Waits until `rank` has brought its counter on this rank's signal area to `least`.
    #[inline]
    pub(super) fn wait_for(&self, counter: Counter, least: u64, rank: Rank) -> Result<()> {
        if self.signals.has(counter, least)? {
            return Ok(());
        }
        let writer = self.targets[rank].job_rank;
        let what = |_: &mut Worker| format!("rank {writer} to call {} on a window", counter.call());
        self.transport
            .wait_for(what, |e| Ok(self.signals.expect(e, (counter, least), writer)?.then_some(())))
    }

    /// The signal area of the rank that this one signals in a `round` of a fence.
    #[inline]
    fn partner(&self, round: u32) -> Result<&Remote> {
        let to = self.rank + (1 << round);
        self.targets[to.checked_sub(self.size()).unwrap_or(to)].signals.get(&self.transport)
    }

    /// Runs the dissemination barrier of fence `number`. `unproven` says that puts to the first
    /// round's partner have not been flushed. The signal to that partner is ordered after them, so
    /// the flush overlaps with it.
    #[inline]
    pub(super) fn meet(&self, number: u64, unproven: bool) -> Result<()> {
        let (rank, size) = (self.rank, self.size());
        (0..size.next_power_of_two().ilog2()).try_for_each(|round| {
            let counter = Counter::Fences(round);
            self.signals.signal(self.partner(round)?, counter, Signal::Set(number))?;
            if unproven && round == 0 {
                self.transport.flush_all(Completion::Remote)?;
            }
            let from = rank.checked_sub(1 << round).unwrap_or(rank + size - (1 << round));
            self.wait_for(counter, number, from)
        })
    }

    /// Closes the epoch state of a target, and returns whether it was open.
    #[inline(always)]
    fn close(&self, rank: Rank) -> bool {
        let state = &self.targets[rank].state;
        let was_open = state.load(Relaxed) != CLOSED;
        state.store(CLOSED, Relaxed);
        was_open
    }

    /// Completes what this rank has started on `rank`, whose epoch state has been open.
    #[inline(always)]
    fn finish(&self, rank: Rank, completion: Completion) -> Result<()> {
        let target @ Target { job_rank, .. } = &self.targets[rank];
        match (self.attached(target), completion) {
            (Some(data), Completion::Remote) => data.bytes().flush(),
            (Some(data), Completion::Local) => data.bytes().flush_local(),
            (None, _) => self.finish_all_of(*job_rank, completion),
        }
    }

    #[inline(never)]
    fn finish_all_of(&self, job_rank: Rank, completion: Completion) -> Result<()> {
        self.transport.flush_ranks(completion, |owner| owner == job_rank)
    }

    /// Translates the members of `group` to ranks of the window.
    fn ranks_of(&self, group: &Group) -> Result<impl Iterator<Item = Rank>> {
        if let Some(stranger) = group.job_ranks().find(|&rank| !self.group.contains(rank)) {
            return Err(error!(
                Argument,
                "the group has job rank {stranger}, which the window lacks: make the group from \
                 the window's own"
            ));
        }
        Ok(group.job_ranks().filter_map(|rank| self.group.rank_of(rank)))
    }

    /// Collective. Completes all ranks' accesses. If `opens` is true, it then allows new accesses
    /// to any rank.
    #[inline]
    pub fn fence(&self, opens: bool) -> Result<()> {
        let close = |epochs: &mut Epochs| {
            let number = epochs.fence(opens)?;
            let touched = std::iter::from_fn(|| epochs.next_target());
            Result::<_>::Ok((number, touched.filter(|&rank| self.close(rank)).count()))
        };
        let (number, touched) = self.epochs.with(close)?;
        let unproven = match touched {
            0 => false,
            _ if self.size() == 1 => {
                self.transport.flush_all(Completion::Remote).map(|()| false)?
            }
            _ => self.partner(0)?.flush_all_ahead()?,
        };
        self.home.carry(Flow::Publish)?;
        self.meet(number, unproven)?;
        if self.transport.is_checking() {
            self.check_fenced(touched > 0)?;
        }
        self.home.carry(Flow::Refresh)
    }

    /// Lets `origins` access this rank, until they have all completed. It waits for none of them.
    pub fn post(&self, origins: &Group) -> Result<()> {
        let origins = self.ranks_of(origins)?;
        self.epochs.with(|epochs| epochs.post(origins))?;
        self.home.carry(Flow::Publish)?;
        let tell = |rank: Rank, number| {
            let theirs = self.targets[rank].signals.get(&self.transport)?;
            self.signals.signal(theirs, Counter::Posts(self.rank), Signal::Set(number))
        };
        self.all_origins(|rank, number| tell(rank, number).map(|()| true)).map(drop)
    }

    /// Whether `holds` is true for every origin of the exposure epoch. It is given the origin, and
    /// how many posts have named that origin.
    #[inline]
    fn all_origins(&self, holds: impl Fn(Rank, u64) -> Result<bool>) -> Result<bool> {
        let mut index = 0;
        while let Some((rank, number)) = self.epochs.with(|epochs| epochs.origin(index))? {
            if !holds(rank, number)? {
                return Ok(false);
            }
            index += 1;
        }
        Ok(true)
    }

    /// Allows accesses to `targets`. The first to each waits for that rank's post.
    pub fn start(&self, targets: &Group) -> Result<()> {
        let ranks = self.ranks_of(targets)?;
        self.epochs.with(|epochs| epochs.start(ranks))?;
        if self.transport.is_checking() {
            self.ranks_of(targets)?.for_each(|rank| drop(self.take_journal(rank)));
        }
        Ok(())
    }

    /// Ends the epoch that [`start`](Self::start) opened. Its accesses are then locally complete.
    pub fn complete(&self) -> Result<()> {
        self.epochs.with(Epochs::complete)?;
        // A signal is ordered only after earlier operations on its own endpoint. Within a node, the
        // NIC's atomics use another, so they must be flushed first.
        let completion =
            if self.home.has_nic_atomics() { Completion::Remote } else { Completion::Local };
        let next = |epochs: &mut Epochs| epochs.next_target().map(|it| (it, epochs.starts(it)));
        while let Some((rank, number)) = self.epochs.with(next) {
            let (target, was_open) = (&self.targets[rank], self.close(rank));
            if was_open {
                self.finish(rank, completion)?;
            }
            if self.transport.is_checking() {
                self.show_completed(rank)?;
            }
            // The counter can be set by a plain store only if no earlier increment is still in
            // flight. The target's post, which opened this epoch, shows that none is.
            let is_stored =
                was_open && self.attached(target).is_some_and(|it| it.bytes().is_stored_to());
            let signal = if is_stored { Signal::Set(number) } else { Signal::Add(1) };
            let theirs = target.signals.get(&self.transport)?;
            self.signals.signal(theirs, Counter::Completions(self.rank), signal)?;
        }
        Ok(())
    }

    /// Waits until all origins of the [`post`](Self::post) have completed, and ends that epoch.
    pub fn wait(&self) -> Result<()> {
        let wait = |rank, number| self.wait_for(Counter::Completions(rank), number, rank);
        self.end_exposure(|rank, number| wait(rank, number).map(|()| true)).map(drop)
    }

    /// Like [`wait`](Self::wait), but returns false instead of waiting.
    pub fn test(&self) -> Result<bool> {
        self.end_exposure(|rank, number| {
            let (awaited, writer) =
                ((Counter::Completions(rank), number), self.targets[rank].job_rank);
            self.transport.test(|worker| self.signals.expect(worker, awaited, writer))
        })
    }

    #[inline]
    fn end_exposure(&self, has_completed: impl Fn(Rank, u64) -> Result<bool>) -> Result<bool> {
        let is_over = self.all_origins(has_completed)?;
        if is_over {
            if self.transport.is_checking() {
                self.check_posted()?;
            }
            self.epochs.with(Epochs::unpost);
            self.home.carry(Flow::Refresh)?;
        }
        Ok(is_over)
    }

    /// Takes the lock of `rank`, and allows accesses to it. If `lock` is `None`, as for
    /// `MPI_MODE_NOCHECK`, no lock is taken: the program promises that none conflicts.
    #[inline(always)]
    pub fn lock(&self, rank: Rank, lock: Option<Lock>) -> Result<()> {
        let target = self.target(rank)?;
        self.epochs.with(
            #[inline(always)]
            |epochs| epochs.lock(rank, lock),
        )?;
        if let Some(lock) = lock
            && let Err(error) = self.lock_word(target).and_then(
                #[inline(always)]
                |word| word.acquire(lock),
            )
        {
            return self.forget_lock(rank).and(Err(error));
        }
        target.state.store(PASSIVE, Release);
        fence(Acquire);
        self.home.carry(Flow::Refresh)
    }

    /// Returns a target and its lock word, if the word is already attached and the model is
    /// unified.
    #[inline(always)]
    fn lockable(&self, rank: Rank) -> Option<(&Target<R>, LockWord<'_>)> {
        let target = self.targets.get(rank).filter(|_| self.home.model == Model::Unified)?;
        Some((target, LockWord::new(target.lock.1.get()?, 0)))
    }

    /// The fast path of [`lock`](Self::lock), which cannot fail or panic. It changes nothing and
    /// returns `None` unless the lock is mapped and free, and no epoch is open.
    #[inline(always)]
    pub fn try_lock(&self, rank: Rank, lock: Lock) -> Option<()> {
        let (target, word) = self.lockable(rank)?;
        self.epochs.try_with(
            #[inline(always)]
            |it| {
                it.lock_first(
                    rank,
                    lock,
                    #[inline(always)]
                    || word.try_acquire(lock),
                )
            },
        )?;
        target.state.store(PASSIVE, Release);
        Some(())
    }

    /// The fast path of [`unlock`](Self::unlock), which cannot fail or panic. It changes nothing
    /// and returns `None` unless this is the only lock held, and all accesses were loads and
    /// stores.
    #[inline(always)]
    pub fn try_unlock(&self, rank: Rank) -> Option<()> {
        let (target, word) = self.lockable(rank)?;
        self.attached(target).filter(|data| data.bytes().is_stored_to())?;
        self.epochs.try_with(
            #[inline(always)]
            |epochs| {
                epochs.unlock_last(
                    rank,
                    #[inline(always)]
                    |lock| word.try_release(lock),
                )?;
                target.state.store(CLOSED, Relaxed);
                Some(())
            },
        )
    }

    #[cold]
    fn forget_lock(&self, rank: Rank) -> Result<()> {
        self.epochs.with(|epochs| epochs.unlock(rank)).map(drop)
    }

    /// Completes the accesses to `rank` there, and gives up its lock.
    #[inline(always)]
    pub fn unlock(&self, rank: Rank) -> Result<()> {
        let target = self.target(rank)?;
        let lock = self.epochs.with(
            #[inline(always)]
            |epochs| epochs.unlock(rank),
        )?;
        self.close(rank);
        self.home.carry(Flow::Publish)?;
        match lock.zip(self.attached(target)) {
            Some((lock, data)) => {
                self.lock_word(target)?.flush_and_release(lock, Some(data.bytes()))
            }
            None => self.finish_then_release(rank, lock),
        }
    }

    /// Flushes and unlocks in separate steps. This is for a target that was not really locked, was
    /// never attached, or has several regions.
    #[inline(never)]
    fn finish_then_release(&self, rank: Rank, lock: Option<Lock>) -> Result<()> {
        self.finish(rank, Completion::Remote)?;
        lock.map_or(Ok(()), |lock| self.lock_word(&self.targets[rank])?.release(lock))
    }

    /// Allows accesses to all ranks. If `is_checked`, each is under its shared lock. The locks of
    /// directly mapped memory are taken at once, and the others at the first access.
    pub fn lock_all(&self, is_checked: bool) -> Result<()> {
        self.epochs.with(|epochs| epochs.lock_all(is_checked))?;
        self.near.lock().iter().try_for_each(|&rank| self.enter(rank))?;
        fence(Acquire);
        self.home.carry(Flow::Refresh)
    }

    /// Completes all accesses at their targets, and gives up the locks that were taken.
    pub fn unlock_all(&self) -> Result<()> {
        let is_checked = self.epochs.with(Epochs::unlock_all)?;
        let mut outcome = self.transport.flush_all(Completion::Remote);
        outcome = outcome.and_then(|()| self.home.carry(Flow::Publish));
        while let Some(rank) = self.epochs.with(Epochs::next_target) {
            self.close(rank);
            if is_checked {
                let word = self.lock_word(&self.targets[rank]);
                outcome = outcome.and(word.and_then(|word| word.release(Lock::Shared)));
            }
        }
        outcome
    }

    /// Fails unless a passive epoch includes `rank`. `what` names the call for the error message.
    #[inline(always)]
    pub fn check_passive(&self, what: &str, rank: Rank) -> Result<()> {
        if self.target(rank)?.state.load(Relaxed) == PASSIVE {
            return Ok(());
        }
        self.epochs.with(|epochs| epochs.check_passive(what, Some(rank)))
    }

    /// Completes this rank's accesses to `rank`, in a passive epoch.
    #[inline(always)]
    pub fn flush(&self, rank: Rank, completion: Completion) -> Result<()> {
        if self.target(rank)?.state.load(Acquire) == PASSIVE {
            return self.finish(rank, completion);
        }
        self.flush_untouched(rank)
    }

    /// Returns the region of `rank`, if it has only one and a passive epoch has accessed it.
    /// Flushing that region then flushes the target.
    #[inline(always)]
    pub fn passive_region(&self, rank: Rank) -> Option<&Remote> {
        let target = self.targets.get(rank).filter(|it| it.state.load(Acquire) == PASSIVE)?;
        self.attached(target).map(R::bytes)
    }

    #[inline(never)]
    fn flush_untouched(&self, rank: Rank) -> Result<()> {
        self.check_passive("flush", rank).map(|()| fence(SeqCst))
    }

    /// Completes all of this rank's accesses, in a passive epoch. Its cost depends only on the
    /// ranks that were accessed.
    pub fn flush_all(&self, completion: Completion) -> Result<()> {
        self.epochs.with(|epochs| epochs.check_passive("flush", None))?;
        self.transport.flush_all(completion)
    }

    /// Publishes and refreshes all of this rank's memory, in or out of any epoch. It also makes
    /// progress, so a loop that calls it and polls the memory soon sees a peer's put.
    pub fn sync(&self) -> Result<()> {
        self.transport.test(|worker| worker.check().map(|()| true))?;
        fence(SeqCst);
        self.home.carry(Flow::Publish)?;
        self.home.carry(Flow::Refresh)
    }
}
