//! Operations that are over at once, mostly by loads and stores to a mapped region in this machine's
//! byte order.
//!
//! Invariant: each does just what the general way would have done, or nothing at all. Being inside
//! the library keeps the attachment from being revoked meanwhile.

use super::Remote;
use crate::memory::word::word;
use crate::protocol::rma::key::Usage;
use crate::{Access, Change, Raw, Update};
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

impl Remote {
    /// Copies `from` to `offset`, and returns whether it did.
    ///
    /// # Safety
    /// `from` must be valid for reads.
    #[inline(always)]
    pub unsafe fn put_at_once(&self, offset: usize, from: Raw) -> bool {
        let Some(_inside) = self.transport.0.lock.try_enter() else { return false };
        let Some(to) = self.native(Usage::Put, offset, from.len()) else { return false };
        // SAFETY: the same contract, and the range was checked.
        unsafe { to.copy_from(from) };
        true
    }

    /// The same by one frame to an owner on this node, or by one inline write.
    ///
    /// # Safety
    /// `from` must be valid for reads.
    #[inline(never)]
    pub(super) unsafe fn send_put_at_once(&self, offset: usize, from: Raw) -> bool {
        let Some(mut core) = self.transport.0.lock.try_enter() else { return false };
        // SAFETY: the same contract, and the attachment is this worker's.
        unsafe { core.worker.put_now(self, offset, from) }
    }

    /// Fills `into` from `offset`, and returns whether it did.
    ///
    /// # Safety
    /// `into` must be valid for writes.
    #[inline(always)]
    pub unsafe fn get_at_once(&self, offset: usize, into: Raw) -> bool {
        let Some(_inside) = self.transport.0.lock.try_enter() else { return false };
        let Some(from) = self.native(Usage::Get, offset, into.len()) else { return false };
        // SAFETY: the same contract, and the range was checked.
        unsafe { into.copy_from(from) };
        fence(Acquire); // it is complete, so later reads must not pass it
        true
    }

    /// Updates the word at `offset` atomically, and returns what it held.
    #[inline(always)]
    pub fn change_at_once(&self, offset: usize, change: Change) -> Option<u64> {
        let core = self.transport.0.lock.try_enter()?;
        self.native(Usage::Atomic, offset, 8)?;
        // SAFETY: that has checked all three.
        let before = unsafe { self.site(&self.transport.0.node)?.change(offset, change) }?;
        core.worker.alert(self);
        Some(before)
    }

    /// Runs `work` inside the library on the word at `offset`, if its atomics are the processor's own.
    #[inline(always)]
    pub(crate) fn with_word<R>(
        &self,
        offset: usize,
        work: impl FnOnce(&AtomicU64) -> Option<R>,
    ) -> Option<R> {
        let core = self.transport.0.lock.try_enter()?;
        let bytes =
            self.native(Usage::Atomic, offset, 8).filter(|_| self.access().is_for_words())?;
        // SAFETY: the range was checked, and the borrow ends inside the library.
        work(unsafe { word(bytes) }?).inspect(|_| core.worker.alert(self))
    }

    /// Updates the adjacent elements at `offset` by those of `operand`, and returns whether it did.
    /// A rank that has died with a lock may leave it half done, but then the job has failed.
    ///
    /// # Safety
    /// `operand` must be valid for reads.
    #[inline(never)]
    pub unsafe fn accumulate_at_once(&self, update: Update, offset: usize, operand: Raw) -> bool {
        let len = operand.len();
        let is_plain =
            update.operand_len(len) == len && !update.tight && self.access() == Access::Write;
        let Some(mut core) = self.transport.0.lock.try_enter() else { return false };
        let site = self.native(Usage::Atomic, offset, len).and(self.site(&self.transport.0.node));
        let Some(site) = site.filter(|_| is_plain && update.floor(len) == len) else {
            return false;
        };
        let pass = site.begin(update, offset..offset + len);
        // SAFETY: the same contract, and the range was checked.
        match pass.and_then(|mut pass| unsafe { pass.stretch((offset, len), operand, Raw::EMPTY) })
        {
            Ok(()) => core.worker.alert(self),
            Err(fault) => drop(core.worker.fail(fault)),
        }
        core.worker.check().is_ok()
    }

    /// Whether a fence would complete all that this rank has started on the region.
    #[inline(always)]
    pub fn needs_only_a_fence(&self) -> bool {
        self.is_stored_to()
    }

    /// Does what [`Remote::flush`] does, and returns whether it did.
    #[inline(always)]
    pub fn flush_at_once(&self) -> bool {
        self.is_stored_to().then(|| fence(SeqCst)).is_some()
    }

    /// The same for a region that its owner serves, on a node with a core for each rank.
    #[inline]
    pub(super) fn flush_by_watching(&self) -> bool {
        let core = self.transport.0.lock.try_enter().filter(|_| !self.transport.0.crowded);
        core.is_some_and(|mut core| core.worker.flush_by_watching(self))
    }

    #[inline(always)]
    fn native(&self, usage: Usage, offset: usize, len: usize) -> Option<Raw> {
        self.shortcut(usage, offset, len).filter(|_| !self.order().is_foreign())
    }
}
