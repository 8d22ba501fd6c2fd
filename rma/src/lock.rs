//! A fair shared or exclusive lock in one exposed word.
//!
//! It uses only fetch-add and compare-swap, so it works wherever those do: on mapped memory, in the
//! owner's library, and on a NIC with no CPU at the owner. Taking a free lock is one atomic.
//!
//! | Bits | Field |
//! |---|---|
//! | 0 to 20 | The readers that hold it, or that take it as soon as its writer leaves. |
//! | 21 | Whether a writer holds it. |
//! | 22 to 42 | The length of the queue. |
//! | 43 to 63 | The ticket of the queue's head. |
//!
//! A queue hands the lock to a waiter that may not be running, and when waiters outnumber cores
//! each turn then waits for the scheduler. So a request from the word's own node first tries a few
//! times to find the lock free and the queue empty, which lets a queue die out.
//!
//! Invariant: while the queue is not empty, only its head takes the lock, apart from readers that
//! [pass](LockWord::pass). The head's ticket is 0 while it is empty, so a free lock is 0.

#[cfg(not(loom))]
use crate::shape::{self, Word};
use farside_transport::{Remote, Result, StallTimer};
use std::time::Duration;

const FIELD: u64 = (1 << 21) - 1;
const READER: u64 = 1;
const WRITER: u64 = 1 << 21;
const QUEUED: u64 = 1 << 22;
const TICKET: u64 = 1 << 43;

/// A waiter leaves the word alone this long for each one that is ahead of it.
const PAUSE_PER_PLACE: Duration = Duration::from_nanos(500);
const PAUSE_MAX: Duration = Duration::from_millis(10);
/// During a pause up to this long, a waiter only yields its core. During a longer one it may sleep.
const YIELDING_MAX: Duration = Duration::from_micros(50);
/// How many times a request from the word's own node tries to take the lock before it queues, and
/// how many of those tries spin instead of yielding.
const TRIES: u32 = if cfg!(loom) { 1 } else { 64 };
const SPINS: u32 = if cfg!(loom) { 0 } else { 4 };

/// The mode in which a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Other shared holders may have it at the same time.
    Shared,
    /// Nobody else may have it.
    Exclusive,
}

impl Lock {
    /// What a holder adds to the word.
    fn weight(self) -> u64 {
        match self {
            Self::Shared => READER,
            Self::Exclusive => WRITER,
        }
    }

    /// The bits of the word that must be clear before the lock can be taken in this mode.
    fn rivals(self) -> u64 {
        match self {
            Self::Shared => WRITER,
            Self::Exclusive => WRITER | (FIELD * READER),
        }
    }
}

fn queued(word: u64) -> u64 {
    (word / QUEUED) & FIELD
}

fn head(word: u64) -> u64 {
    word / TICKET
}

/// `word` after its queue's head has taken the lock.
fn admit(word: u64, lock: Lock) -> u64 {
    let holders = word % QUEUED + lock.weight();
    match queued(word) - 1 {
        0 => holders,
        rest => (holders + rest * QUEUED).wrapping_add((head(word) + 1).wrapping_mul(TICKET)),
    }
}

/// The lock at an offset of a region.
#[derive(Clone, Copy)]
pub struct LockWord<'a> {
    remote: &'a Remote,
    offset: usize,
}

impl<'a> LockWord<'a> {
    /// The word must start as 0, and must be used only as a lock.
    #[inline]
    pub fn new(remote: &'a Remote, offset: usize) -> Self {
        Self { remote, offset }
    }

    #[inline(always)]
    fn add(self, amount: u64) -> Result<u64> {
        self.remote.fetch_add(self.offset, amount)
    }

    /// Takes the lock, waiting behind any requests that are already queued.
    #[inline(always)]
    pub fn acquire(self, lock: Lock) -> Result<()> {
        let is_taken = match lock {
            Lock::Exclusive => self.remote.compare_swap(self.offset, 0, WRITER)? == 0,
            Lock::Shared => self.add(READER)? < WRITER,
        };
        if is_taken { Ok(()) } else { self.contend(lock) }
    }

    /// Continues after the first attempt has failed. A reader's failed attempt has left it counted
    /// as a holder, which is undone here.
    #[inline(never)]
    fn contend(self, lock: Lock) -> Result<()> {
        let counted = if lock == Lock::Shared { READER } else { 0 };
        if !self.remote.is_near() {
            return self.queue(lock, QUEUED - counted);
        }
        let mut word = self.add(counted.wrapping_neg())?.wrapping_sub(counted);
        for attempt in 0..TRIES {
            word = if queued(word) == 0 && word & lock.rivals() == 0 {
                match self.remote.compare_swap(self.offset, word, word + lock.weight())? {
                    found if found == word => return Ok(()),
                    found => found,
                }
            } else if word < WRITER {
                break; // readers may overlap for ever, and only the queue stops new ones
            } else {
                match attempt.checked_sub(SPINS) {
                    None => (0..8 << attempt).for_each(|_| std::hint::spin_loop()),
                    Some(_) => self.remote.transport().yield_now()?,
                }
                self.add(0)?
            };
        }
        self.queue(lock, QUEUED)
    }

    /// Takes it as [`Lock::Shared`], and waits only for a writer that holds it now.
    ///
    /// Ranks that gather shared locks in any order must do so. If they queued behind waiting
    /// writers, each could end up waiting for a lock that the other holds.
    pub fn pass(self) -> Result<()> {
        let (mut word, mut since) = (self.add(READER)?, None);
        while word & WRITER != 0 {
            word = self.look_again(&mut since, 0)?;
        }
        Ok(())
    }

    /// Releases the lock, which this rank must hold in that mode. It does not flush.
    #[inline]
    pub fn release(self, lock: Lock) -> Result<()> {
        self.add(lock.weight().wrapping_neg()).map(drop)
    }

    /// Completes this rank's operations on `guarded`, or on all regions if that is `None`, and then
    /// releases the lock.
    #[inline(always)]
    pub fn flush_and_release(self, lock: Lock, guarded: Option<&Remote>) -> Result<()> {
        self.remote.add_after(self.offset, lock.weight().wrapping_neg(), guarded)
    }

    /// Joins the queue by adding `entry`, and takes the lock in its turn.
    #[inline(never)]
    fn queue(self, lock: Lock, entry: u64) -> Result<()> {
        let before = self.add(entry)?;
        let ticket = head(before) + queued(before);
        let (mut word, mut since) = (before.wrapping_add(entry), None);
        loop {
            let ahead = ticket.wrapping_sub(head(word)) & FIELD;
            let found = if ahead == 0 && word & lock.rivals() == 0 && queued(word) > 0 {
                match self.remote.compare_swap(self.offset, word, admit(word, lock))? {
                    found if found == word => return Ok(()),
                    found => found,
                }
            } else {
                self.look_again(&mut since, ahead as u32)?
            };
            if head(found) != head(word) {
                since = None;
            }
            word = found;
        }
    }

    /// Pauses, and reads the word again. The pause is an eighth of the time `since` the queue last
    /// moved, plus a little for each waiter that is `ahead`.
    fn look_again(self, since: &mut Option<(Duration, StallTimer)>, ahead: u32) -> Result<u64> {
        let transport = self.remote.transport();
        let now = transport.now();
        let (since, stall) = since.get_or_insert((now, StallTimer::default()));
        let (still, owner) = (now - *since, self.remote.owner());
        transport.note_wait(stall, || format!("the holder of a lock on rank {owner} to unlock it"));
        let pause = (still / 8 + PAUSE_PER_PLACE * ahead).min(PAUSE_MAX);
        if pause > YIELDING_MAX {
            transport.pause(pause)?;
        } else {
            transport.yield_now()?;
            while !cfg!(loom) && transport.now() < now + pause {
                transport.yield_now()?;
            }
        }
        self.add(0)
    }
}

/// Fast paths that cannot fail or panic. Each either does its whole job on a mapped word, or
/// changes nothing and returns `None`.
#[cfg(not(loom))]
impl LockWord<'_> {
    /// Takes the lock if it is free.
    #[inline(always)]
    pub(crate) fn try_acquire(self, lock: Lock) -> Option<()> {
        (self.remote.try_compare_swap(self.offset, 0, lock.weight())? == 0).then_some(())
    }

    /// Releases the lock, ordered after all of this thread's loads and stores.
    #[inline(always)]
    pub(crate) fn try_release(self, lock: Lock) -> Option<()> {
        if !cfg!(target_arch = "x86_64") {
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst); // on x86-64 the atomic is a fence
        }
        self.remote.try_fetch_add(self.offset, lock.weight().wrapping_neg()).map(drop)
    }
}

#[cfg(not(loom))]
impl<W: Word> crate::Remote<W> {
    /// Uses the element at `index` as a lock, and waits until this rank holds it. The element must
    /// start as 0, and must be used only as a lock. The owner's program need not take part.
    ///
    /// A lock guards whatever its users agree on, at any ranks. Everything that earlier holders did
    /// before they unlocked is visible. It is not reentrant, and has room for 2²¹ − 1 holders and
    /// as many waiters.
    ///
    /// Requests are granted in the order in which they join the lock's queue, so neither mode
    /// starves, and consecutive shared requests hold it together. A request from the word's own
    /// node first tries up to 64 times to find it free and the queue empty. A waiter polls, with
    /// pauses of up to 10 ms, and gets an error if the job fails or the region is revoked.
    pub fn lock(&self, index: usize, lock: Lock) -> Result<Locked<'_>> {
        let word = LockWord::new(&self.bytes, shape::offset::<W>(index, 1, self.len())?);
        word.acquire(lock).map(|()| Locked { word, lock })
    }
}

/// A lock that is held. Dropping it unlocks; forgetting it leaves others waiting.
#[must_use = "dropping it unlocks"]
pub struct Locked<'a> {
    word: LockWord<'a>,
    lock: Lock,
}

impl Locked<'_> {
    #[inline]
    fn give_up(&self) -> Result<()> {
        self.word.remote.transport().flush_others(|_| true)?;
        self.word.flush_and_release(self.lock, None)
    }

    /// Completes all one-sided operations that this rank has started, and gives the lock up.
    pub fn unlock(self) -> Result<()> {
        std::mem::ManuallyDrop::new(self).give_up()
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // This fails only if the job has failed or the region is revoked. Waiters then get an error
        // too.
        let _ = self.give_up();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tickets_wrap_without_touching_the_other_fields() {
        let word = admit(FIELD * TICKET + 3 * QUEUED + 5 * READER, Lock::Shared);
        assert_eq!(word, 2 * QUEUED + 6 * READER);
    }

    #[test]
    fn the_last_in_the_queue_leaves_only_its_hold() {
        assert_eq!(admit(77 * TICKET + QUEUED, Lock::Exclusive), WRITER);
    }
}
