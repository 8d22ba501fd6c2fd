//! An attached region with what C keeps in its handle: the guarantees, and the locks that are held.

use crate::flags::Guarantees;
use farside_rma::{Lock, LockWord};
use farside_transport::{Accumulate, Guarded, Key, Remote, Transport};
use farside_transport::{Result, error};
use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

/// A region, as a C program at an origin holds it.
pub struct Origin {
    /// The attachment, which starts the operations.
    pub inner: Remote,
    /// Flags that [`Guarantees::of`] accepts.
    guarantees: AtomicI32,
    /// The locks that are held through it, by their offsets.
    held: Guarded<Vec<(usize, Lock)>>,
}

impl Origin {
    /// Attaches, with MPI's guarantees.
    pub fn attach(transport: &Transport, key: Key) -> Result<Self> {
        let held = Guarded::new(transport.clone(), Vec::new());
        Ok(Self { inner: transport.attach(key)?, guarantees: 0.into(), held })
    }

    /// What its operations promise.
    #[inline(always)]
    pub fn guarantees(&self) -> Guarantees {
        Guarantees::of(self.guarantees.load(Relaxed)).expect("they were checked")
    }

    /// Whether they promise nothing beyond MPI's guarantees.
    #[inline(always)]
    pub fn asks_no_more_than_mpi(&self) -> bool {
        self.guarantees.load(Relaxed) & Guarantees::BEYOND_MPI == 0
    }

    /// Changes what they promise, if the flags are valid.
    pub fn set_guarantees(&self, flags: c_int) -> Option<()> {
        Guarantees::of(flags).map(|_| self.guarantees.store(flags, Relaxed))
    }

    /// `accumulate`, with those guarantees.
    #[inline(always)]
    pub fn guarantee(&self, accumulate: Accumulate) -> Accumulate {
        let guarantees = self.guarantees();
        accumulate.ordering(guarantees.ordering).atomicity(guarantees.atomicity)
    }

    /// Waits for the lock in the word at `offset`.
    pub fn lock(&self, offset: usize, lock: Lock) -> Result<()> {
        LockWord::new(&self.inner, offset).acquire(lock)?;
        self.held.with(|held| held.push((offset, lock)));
        Ok(())
    }

    /// Completes all of this rank's one-sided operations, and gives up a lock, if that is held.
    pub fn unlock(&self, offset: usize, lock: Lock) -> Result<()> {
        let hold = (offset, lock);
        let forget =
            |held: &mut Vec<_>| Some(held.swap_remove(held.iter().rposition(|it| *it == hold)?));
        self.held.with(forget).ok_or_else(|| {
            error!(Epoch, "no lock of that kind at {offset} is held through this handle")
        })?;
        LockWord::new(&self.inner, offset).flush_and_release(lock, None)
    }

    /// Fails while a lock is held through it, unless the region is gone.
    pub fn check_unlocked(&self) -> Result<()> {
        match self.held.with(|held| held.first().copied()).filter(|_| self.inner.is_live()) {
            Some((offset, _)) => {
                Err(error!(Epoch, "the lock at {offset} is held. Unlock it first"))
            }
            None => Ok(()),
        }
    }
}
