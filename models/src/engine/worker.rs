//! Stands in for a worker whose regions are all mapped.

use crate::atomic::{AtomicU64, Ordering::Release};
use crate::library::{Raw, Result};

pub struct Attachment(pub Raw);

impl Attachment {
    pub fn is_live(&self) -> bool {
        true
    }

    pub fn mapped(&self) -> Option<Raw> {
        Some(self.0)
    }
}

#[derive(Clone, Copy)]
pub struct Local(pub Raw);

impl Local {
    pub fn bytes(self) -> Raw {
        self.0
    }
}

pub enum Signal {
    Set(u64),
}

#[derive(Clone, Copy)]
pub struct Ticket;

impl Ticket {
    pub const DONE: Self = Self;
}

type Place<'a> = (&'a Attachment, usize);

pub struct Worker;

impl Worker {
    /// A copy of the way that the real `put_signal` takes in mapped memory.
    ///
    /// # Safety
    /// All the memory must be valid, and the word aligned.
    pub unsafe fn put_signal(
        &mut self,
        (to, offset): Place,
        from: Local,
        word: Place,
        signal: Signal,
    ) -> Result<Ticket> {
        // SAFETY: the same contract.
        unsafe {
            to.0.skip(offset).copy_from(from.0);
            self.signal(word, signal).map(|()| Ticket::DONE)
        }
    }

    /// # Safety
    /// The word must be valid and aligned.
    pub unsafe fn signal(&mut self, (words, at): Place, Signal::Set(value): Signal) -> Result<()> {
        // SAFETY: the same contract.
        unsafe { AtomicU64::from_ptr(words.0.slice(at, 8).ptr().cast()) }.store(value, Release);
        Ok(())
    }

    /// # Safety
    /// It has the contract of the real one, and is never called.
    pub unsafe fn get(&mut self, _: &Attachment, _: usize, _: Local) -> Result<Ticket> {
        unreachable!("only a network needs it")
    }

    pub fn is_done(&self, _: Ticket) -> bool {
        true
    }

    pub fn is_in_background(&self) -> bool {
        false
    }

    pub fn count_staged(&mut self, _: usize) {}
}
