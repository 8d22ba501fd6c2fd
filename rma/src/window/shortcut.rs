//! Shortcuts through a passive epoch, for a target that loads and stores reach.
//!
//! Invariant: each does just what the general way would have done and returns true, or does nothing.

use super::{PASSIVE, RawWindow, Reach, SHUT, Target};
use crate::{Lock, LockWord, Model};
use farside_transport::{Rank, Remote};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

impl<R: Reach> RawWindow<R> {
    /// The region of a target in a passive epoch, once it has been attached.
    #[inline(always)]
    fn passive_data<'a>(&'a self, target: &'a Target<R>) -> Option<&'a Remote> {
        self.data(target).1.get().filter(|_| target.door.load(Acquire) == PASSIVE).map(R::bytes)
    }

    #[inline(always)]
    fn lockable(&self, rank: Rank) -> Option<(&Target<R>, LockWord<'_>)> {
        let target = self.targets.get(rank).filter(|_| self.home.model == Model::Unified)?;
        Some((target, LockWord::new(target.lock.1.get()?, 0)))
    }

    /// [`RawWindow::flush`] to the target, if a fence is all that it takes.
    #[inline(always)]
    pub fn flush_at_once(&self, rank: Rank) -> bool {
        self.targets
            .get(rank)
            .and_then(|it| self.passive_data(it))
            .is_some_and(Remote::flush_at_once)
    }

    /// [`RawWindow::lock`], if the lock is free and no epoch is open.
    #[inline(always)]
    pub fn lock_at_once(&self, rank: Rank, lock: Lock) -> bool {
        let Some((target, word)) = self.lockable(rank) else { return false };
        if self.epochs.at_once(|epochs| epochs.lock_first(rank, lock)).is_none() {
            return false;
        }
        if !word.acquire_at_once(lock) {
            let _ = self.epochs.with(|epochs| epochs.unlock(rank));
            return false;
        }
        target.door.store(PASSIVE, Release);
        fence(Acquire);
        true
    }

    /// [`RawWindow::unlock`] of the only lock, if all accesses were loads and stores.
    #[inline(always)]
    pub fn unlock_at_once(&self, rank: Rank) -> bool {
        let Some((target, word)) = self.lockable(rank) else { return false };
        let is_flushed = self.passive_data(target).is_some_and(Remote::needs_only_a_fence);
        let Some(lock) = self.epochs.at_once(|it| is_flushed.then(|| it.unlock_last(rank))?) else {
            return false;
        };
        if !cfg!(target_arch = "x86_64") {
            fence(SeqCst); // there the atomic that follows is one
        }
        target.door.store(SHUT, Relaxed);
        if !word.release_at_once(lock) {
            target.door.store(PASSIVE, Relaxed);
            let _ = self.epochs.with(|epochs| epochs.lock(rank, Some(lock)));
            return false;
        }
        true
    }
}
