//! An attached region with what C keeps in its handle: the guarantees, and the locks that are held.

use crate::flags::Guarantees;
use farside_rma::{Lock, LockWord};
use farside_transport::{Guarded, Key, Raw, Remote, Ticket, Transport, Update};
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

    /// Changes that, if the flags are valid.
    pub fn set_guarantees(&self, flags: c_int) -> Option<()> {
        Guarantees::of(flags).map(|_| self.guarantees.store(flags, Relaxed))
    }

    /// `update`, with those guarantees.
    #[inline(always)]
    pub fn guarantee(&self, update: Update) -> Update {
        let guarantees = self.guarantees();
        update.ordering(guarantees.ordering).atomicity(guarantees.atomicity)
    }

    /// Starts a compare-and-swap whose two operands lie apart.
    ///
    /// # Safety
    /// As for [`Remote::start_update_one`]. All three must be one element of `update`.
    #[inline(always)]
    pub unsafe fn start_compare_swap(
        &self,
        update: Update,
        offset: usize,
        [new, expected, result]: [Raw; 3],
    ) -> Result<Ticket> {
        let mut room = [0; 64];
        let operands = Raw::of_mut(&mut room).take(2 * new.len());
        // SAFETY: the same contract, and the operands are copied before the call returns.
        unsafe {
            operands.copy_from(new);
            operands.skip(new.len()).copy_from(expected);
            self.inner.start_update_one(update, offset, operands, result)
        }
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
        LockWord::new(&self.inner, offset).flush_and_release(lock)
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
