//! The numbered slots from one rank to another, in memory that both map.
//!
//! The sender fills slots in the order of their numbers, which count from 1. The receiver takes them
//! in any order, by their keys, and says which it has taken.
//!
//! Invariant: slot `n` is filled only once `n - SLOTS` and all before it have been taken. The sender
//! stores a slot's number with Release after its contents, and the receiver stores [`Taken`] with
//! Release after its last access to them. Each loads the other's word with Acquire. A slot also
//! carries its sender's `Taken` for the opposite ring, which its number then releases.

use crate::Raw;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicU32, AtomicU64};
use std::cell::UnsafeCell;

pub(super) const SLOTS: u64 = if cfg!(loom) { 4 } else { 16 };

/// The most bytes that lie in a slot itself.
pub(super) const INLINE_MAX: usize = 96;

/// So many of those share the cache line of its number.
const FIRST_LINE: usize = 32;

/// All zeroes is an empty ring that its receiver has yet to accept.
#[repr(C)]
pub(super) struct Ring {
    receiver: Line,
    slots: [Slot; SLOTS as usize],
}

/// What the receiver tells the sender.
#[repr(C, align(128))]
struct Line {
    taken: AtomicU64,
    /// How many messages it has taken that found no slot. It is only a sign of life, and orders nothing.
    overflow: AtomicU32,
}

#[repr(C, align(128))]
pub(super) struct Slot {
    number: AtomicU64,
    key: AtomicU64,
    /// What the sender has taken from the ring that goes the other way.
    taken_back: AtomicU64,
    note: AtomicU32,
    len: AtomicU32,
    /// The bytes, or else a word that says where they lie.
    body: UnsafeCell<[u64; INLINE_MAX / 8]>,
}

/// Which slots the receiver has taken: all up to a number, and a bit for each of the next. A later
/// value is greater.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Taken(u64);

impl Taken {
    /// None, in a ring that has been accepted.
    pub const NONE: Self = Self(1 << 63);

    #[inline]
    fn up_to(self) -> u64 {
        (self.0 & !Self::NONE.0) >> SLOTS
    }

    #[inline]
    pub fn is_accepted(self) -> bool {
        self.0 != 0
    }

    /// The last number of a slot that may be filled.
    #[inline]
    pub fn limit(self) -> u64 {
        if self.is_accepted() { self.up_to() + SLOTS } else { 0 }
    }

    /// `number` is that of a slot that has been filled.
    #[inline]
    pub fn includes(self, number: u64) -> bool {
        number <= self.up_to() || self.0 >> (number - self.up_to() - 1) & 1 != 0
    }

    /// Whether it frees enough more than `earlier` to be worth telling. A sender that is told only
    /// then still has room once all its slots are taken.
    #[inline]
    pub fn is_news_after(self, earlier: Self) -> bool {
        (self.0 ^ earlier.0) >> SLOTS >= SLOTS / 4
    }

    /// The same with one more.
    #[inline]
    pub fn with(self, number: u64) -> Self {
        if self.0 == Self::NONE.0 | (number - 1) << SLOTS {
            return Self(self.0 + (1 << SLOTS)); // as nearly always
        }
        let bits = (self.0 | 1 << (number - self.up_to() - 1)) & ((1 << SLOTS) - 1);
        let run = bits.trailing_ones();
        Self(Self::NONE.0 | (self.up_to() + u64::from(run)) << SLOTS | bits >> run)
    }
}

impl Ring {
    #[inline]
    pub fn slot(&self, number: u64) -> &Slot {
        &self.slots[(number % SLOTS) as usize]
    }

    /// For the sender.
    #[inline]
    pub fn taken(&self) -> Taken {
        Taken(self.receiver.taken.load(Acquire))
    }

    /// For the receiver.
    #[inline]
    pub fn set_taken(&self, taken: Taken) {
        self.receiver.taken.store(taken.0, Release);
    }

    /// For the sender.
    #[inline]
    pub fn overflow(&self) -> u32 {
        self.receiver.overflow.load(Relaxed)
    }

    /// For the receiver.
    #[inline]
    pub fn set_overflow(&self, count: u32) {
        self.receiver.overflow.store(count, Relaxed);
    }

    /// The number of the filled slot with `key`, among those that are not `taken`.
    #[inline(always)]
    pub fn find(&self, taken: Taken, key: u64) -> Option<u64> {
        // The first of those is not taken, and is nearly always the one.
        let first = taken.up_to() + 1;
        let is_due = self.key_of(first)? == key;
        if is_due { Some(first) } else { self.find_after(first, taken, key) }
    }

    /// Whether any slot is filled and not `taken`.
    #[inline]
    pub fn has_any(&self, taken: Taken) -> bool {
        self.key_of(taken.up_to() + 1).is_some()
    }

    #[inline(never)]
    fn find_after(&self, first: u64, taken: Taken, key: u64) -> Option<u64> {
        let mut filled = (first + 1..).map_while(|number| Some((number, self.key_of(number)?)));
        filled.find(|&(number, it)| it == key && !taken.includes(number)).map(|it| it.0)
    }

    /// The key of the slot with that number, if it has been filled.
    #[inline(always)]
    fn key_of(&self, number: u64) -> Option<u64> {
        let slot = self.slot(number);
        (slot.number.load(Acquire) == number).then(|| slot.key.load(Relaxed))
    }
}

impl Slot {
    /// Its own bytes, which belong to whichever end has the slot.
    #[inline]
    pub fn body(&self) -> Raw {
        Raw::new(self.body.get().cast(), INLINE_MAX)
    }

    /// Where the bytes lie, in a slot that was found and is too short for them.
    #[inline]
    pub fn word(&self) -> u64 {
        // SAFETY: the sender leaves the body alone until the slot is taken.
        unsafe { (*self.body.get())[0] }
    }

    /// A byte in each of its cache lines that a sender of `len` bytes writes.
    #[inline(always)]
    pub fn lines(&self, len: usize) -> impl Iterator<Item = Raw> {
        let second =
            (FIRST_LINE + 1..=INLINE_MAX).contains(&len).then(|| self.body().slice(FIRST_LINE, 1));
        [self.body()].into_iter().chain(second)
    }

    /// Hands it to the receiver.
    #[inline]
    pub fn publish(&self, number: u64, (key, note): (u64, u32), len: u32, taken_back: Taken) {
        self.taken_back.store(taken_back.0, Relaxed);
        self.key.store(key, Relaxed);
        self.note.store(note, Relaxed);
        self.len.store(len, Relaxed);
        self.number.store(number, Release);
    }

    /// Of a slot that was found.
    #[inline]
    pub fn taken_back(&self) -> Taken {
        Taken(self.taken_back.load(Relaxed))
    }

    /// The note and the length of a slot that was found.
    #[inline]
    pub fn label(&self) -> (u32, usize) {
        (self.note.load(Relaxed), self.len.load(Relaxed) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_found_by_key_and_taken_in_any_order() {
        // SAFETY: a ring is atomics and integers, for which zeroes are valid.
        let ring: Ring = unsafe { std::mem::zeroed() };
        assert_eq!(ring.taken().limit(), 0, "it has yet to be accepted");
        ring.set_taken(Taken::NONE);
        let (mut random, mut sent, mut open) = (fastrand::Rng::with_seed(1), 0, Vec::new());
        for _ in 0..20_000 {
            let taken = ring.taken();
            let oldest = open.first().copied().unwrap_or(sent + 1);
            assert_eq!(taken.limit(), oldest + SLOTS - 1);
            assert!((oldest - 1..=sent).all(|it| taken.includes(it) != open.contains(&it)));
            if random.bool() && sent < taken.limit() {
                sent += 1;
                ring.slot(sent).publish(sent, (!sent, 0), 0, Taken::NONE);
                open.push(sent);
            } else if !open.is_empty() {
                let number = open.remove(random.usize(..open.len()));
                assert_eq!(ring.find(taken, !number), Some(number));
                ring.set_taken(taken.with(number));
                assert!(ring.taken() > taken);
                assert_eq!(ring.find(ring.taken(), !number), None);
            }
        }
        assert!(sent > 100 * SLOTS);
    }
}
