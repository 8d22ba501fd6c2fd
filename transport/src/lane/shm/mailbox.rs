//! In the first pages of every shared file: each worker's queue, and what its node needs to know of its state.
//!
//! Waking needs no fence from the sender. It stores its data and then loads `alarm`, and the two
//! may pass each other. So a sleeper that has only just set the alarm sleeps briefly and looks
//! again, by when the data has arrived or the alarm is seen. No sleep is endless in any case.

use super::queue::{Line, Queue};
use crate::lane::shm::locks::Locks;
use crate::memory::mapping::Mapping;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicU32, AtomicU64, fence};
use crate::{Rank, Raw};
use std::ops::Deref;
use std::sync::Arc;

/// All zeroes is a fresh mailbox.
#[repr(C)]
pub(crate) struct Mailbox {
    /// Who wants waking, in the low bits, under a count of wake-ups. Waiters sleep on this word.
    alarm: Line<AtomicU32>,
    activity: Line<AtomicU32>,
    fate: Line<AtomicU64>,
    /// How many ranks are having the kernel copy to or from its heap.
    visitors: Line<AtomicU32>,
    /// Shows a peer that it opened the right file.
    pub(super) nonce: AtomicU64,
    pub(super) queue: Queue,
    /// Only those of a rank's first mailbox are used.
    locks: Locks,
}

/// A mailbox of some rank, mapped here. Clones share the mapping.
#[derive(Clone)]
pub(crate) struct MappedMailbox {
    /// Where it lies in the mapping, without a visit to the heap.
    start: Raw,
    /// The rank's first mailbox, which may be this one.
    first: Raw,
    mapping: Arc<Mapping>,
}

impl MappedMailbox {
    /// The first of those in `mapping`.
    pub(super) fn new(mapping: Mapping) -> Self {
        let first = mapping.bytes().slice(0, size_of::<Mailbox>());
        Self { start: first, first, mapping: Arc::new(mapping) }
    }

    /// The one at `offset` of the same mapping.
    pub(super) fn at(&self, offset: usize) -> Self {
        assert!(offset.is_multiple_of(align_of::<Mailbox>()));
        Self { start: self.mapping.bytes().slice(offset, size_of::<Mailbox>()), ..self.clone() }
    }

    /// The locks for updates of the rank's exposed memory. All its workers share them, since their
    /// regions may overlap.
    #[inline(always)]
    pub fn locks(&self) -> &Locks {
        // SAFETY: the mapping is page-aligned, holds a whole mailbox and lives as long as `self`.
        // Any bytes are a valid mailbox, and the locks are atomics.
        &unsafe { &*self.first.ptr().cast::<Mailbox>() }.locks
    }
}

impl Deref for MappedMailbox {
    type Target = Mailbox;

    #[inline(always)]
    fn deref(&self) -> &Mailbox {
        // SAFETY: `start` is aligned, and inside a mapping that lives as long as `self`. Any bytes
        // are a valid mailbox, and all of it is atomics or cells.
        unsafe { &*self.start.ptr().cast() }
    }
}

/// Bits of the alarm.
pub(crate) mod sleeper {
    /// A thread of the program, on the futex.
    pub const WAITER: u32 = 1;
    /// The agent, on its pipe.
    pub const AGENT: u32 = 2;
    pub const ANY: u32 = WAITER | AGENT;
}

/// Whether waking a rank's agent could help.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    /// Only unread frames need it.
    Idle,
    /// It has started work that others may wait for.
    Engaged,
    /// One of its threads is making progress already.
    Waiting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Running,
    Finished,
    /// It stopped because that rank, which may be itself, failed.
    Failed(Rank),
}

impl Mailbox {
    pub fn alarm(&self) -> &AtomicU32 {
        &self.alarm.0
    }

    /// Asks to be woken. Returns the alarm's value, and whether the request is new.
    pub fn set_alarm(&self, sleeper: u32) -> (u32, bool) {
        let before = self.alarm.0.fetch_or(sleeper, SeqCst);
        (before | sleeper, before & sleeper == 0)
    }

    pub fn clear_alarm(&self, sleeper: u32) {
        self.alarm.0.fetch_and(!sleeper, Relaxed);
    }

    #[inline]
    pub fn has_alarm(&self, sleepers: u32) -> bool {
        self.alarm.0.load(Relaxed) & sleepers != 0
    }

    /// Which of `sleepers` asked to be woken. The caller must now wake them.
    pub fn take_alarm(&self, sleepers: u32) -> u32 {
        let raised = |alarm: u32| Some(alarm.wrapping_add(sleeper::ANY + 1) & !sleepers);
        self.alarm.0.fetch_update(SeqCst, Relaxed, raised).map_or(0, |before| before & sleepers)
    }

    #[inline]
    pub fn set_activity(&self, activity: Activity) {
        self.activity.0.store(activity as u32, Relaxed);
    }

    /// Whether the rank has work to do and no thread of the program to do it.
    pub fn needs_agent(&self) -> bool {
        let activity = self.activity.0.load(Relaxed);
        activity == Activity::Engaged as u32
            || activity == Activity::Idle as u32 && self.queue.is_unread()
    }

    /// Whether its program is away, and its agent asleep on duty.
    #[inline]
    pub fn is_unattended(&self) -> bool {
        self.has_alarm(sleeper::AGENT) && self.activity.0.load(Relaxed) != Activity::Waiting as u32
    }

    /// Does `work` on the rank's heap, unless the rank has stopped. Either this sees its fate, or it
    /// sees [this visit](Self::has_visitors).
    pub fn visit<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        self.visitors.0.fetch_add(1, Relaxed);
        fence(SeqCst);
        let outcome = (self.fate() == Fate::Running).then(work);
        self.visitors.0.fetch_sub(1, Release);
        outcome
    }

    /// For the rank itself, once it has set its fate: whether another may yet touch its heap.
    pub fn has_visitors(&self) -> bool {
        fence(SeqCst);
        self.visitors.0.load(Acquire) != 0
    }

    pub fn set_fate(&self, fate: Fate) {
        let word = match fate {
            Fate::Running => 0,
            Fate::Finished => 1,
            Fate::Failed(rank) => 2 + rank as u64,
        };
        self.fate.0.store(word, Release);
    }

    pub fn fate(&self) -> Fate {
        match self.fate.0.load(Acquire) {
            0 => Fate::Running,
            1 => Fate::Finished,
            word => Fate::Failed((word - 2) as Rank),
        }
    }
}
