//! Shortcuts through a passive epoch, for a target that loads and stores reach.
//!
//! Invariant: each does just what the general way would have done and says so, or does nothing.

use super::{PASSIVE, RawWindow, Reach, SHUT, Target};
use crate::{Lock, Model};
use farside_transport::{Rank, Remote};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

impl<R: Reach> RawWindow<R> {
    /// The region of a target in a passive epoch, once it has been attached.
    #[inline(always)]
    fn passive_data<'a>(&'a self, target: &'a Target<R>) -> Option<&'a Remote> {
        self.attached(target).filter(|_| target.door.load(Acquire) == PASSIVE).map(R::bytes)
    }

    /// A target, and its lock's word.
    #[inline(always)]
    fn lockable(&self, rank: Rank) -> Option<(&Target<R>, (&Remote, usize))> {
        let target = self.targets.get(rank).filter(|_| self.home.model == Model::Unified)?;
        Some((target, (target.lock.1.get()?, 0)))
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
    pub fn lock_at_once(&self, rank: Rank, lock: Lock) -> Option<()> {
        let (target, word) = self.lockable(rank)?;
        self.epochs.with_word(
            word,
            #[inline(always)]
            |epochs, word| epochs.lock_first(rank, lock, || lock.try_take(word)),
        )?;
        target.door.store(PASSIVE, Release);
        fence(Acquire);
        Some(())
    }

    /// [`RawWindow::unlock`] of the only lock, if all accesses were loads and stores.
    #[inline(always)]
    pub fn unlock_at_once(&self, rank: Rank) -> Option<()> {
        let (target, word) = self.lockable(rank)?;
        self.passive_data(target).filter(|data| data.needs_only_a_fence())?;
        self.epochs.with_word(
            word,
            #[inline(always)]
            |epochs, word| {
                let lock = epochs.unlock_last(rank)?;
                if !cfg!(target_arch = "x86_64") {
                    fence(SeqCst); // there the atomic that follows is one
                }
                target.door.store(SHUT, Relaxed);
                lock.give_up(word);
                Some(())
            },
        )
    }
}
