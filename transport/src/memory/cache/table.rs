//! The entries of the cache, which any thread can search without a lock.
//!
//! A search reads an immutable list under an epoch, and may find an entry that has since been taken
//! out. So an entry has one word for its users and for being closed. Invariant: a closed entry gains
//! no user, and only a closed entry without users is deregistered.

use crate::Raw;
use crate::lane::network::{RemoteAddress, Rights};
use crossbeam_epoch::{self as epoch, Atomic, Owned};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const CLOSED: u64 = 1 << 63;

/// The addresses of `bytes`.
pub(super) fn span(bytes: Raw) -> Range<u64> {
    bytes.address()..bytes.address() + bytes.len() as u64
}

/// What names registered bytes to the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Keys {
    pub local: u64,
    /// The first byte, for peers.
    pub start: RemoteAddress,
}

pub(super) struct Entry {
    pub bytes: Range<u64>,
    pub rights: Rights,
    /// Its pages, in a piece for each mapping.
    pieces: Vec<Range<u64>>,
    keys: Keys,
    state: AtomicU64,
    last_use: AtomicU64,
}

impl Entry {
    pub fn new(
        bytes: Range<u64>,
        pieces: Vec<Range<u64>>,
        rights: Rights,
        keys: Keys,
    ) -> Arc<Self> {
        Arc::new(Self { bytes, rights, pieces, keys, state: 0.into(), last_use: 0.into() })
    }

    /// Whether it can stand in for a registration of `bytes` with `rights`.
    pub fn covers(&self, bytes: &Range<u64>, rights: Rights) -> bool {
        self.bytes.start <= bytes.start
            && bytes.end <= self.bytes.end
            && self.rights.include(rights)
    }

    pub fn overlaps(&self, bytes: &Range<u64>) -> bool {
        self.bytes.start < bytes.end && bytes.start < self.bytes.end
    }

    pub fn last_use(&self) -> u64 {
        self.last_use.load(Relaxed)
    }

    pub fn is_in_use(&self) -> bool {
        self.state.load(Relaxed) & !CLOSED != 0
    }

    /// Admits no more users.
    pub fn close(&self) {
        self.state.fetch_or(CLOSED, Relaxed);
    }

    /// Whether it is closed and its last user has gone.
    pub fn is_dead(&self) -> bool {
        self.state.load(Acquire) == CLOSED
    }
}

/// The use of an entry, which stays registered until this is dropped.
pub(crate) struct Lease(Arc<Entry>);

impl Lease {
    /// Keeps it if every piece of its entry passes `is_intact`, and otherwise closes the entry.
    pub(super) fn verify(self, is_intact: impl FnMut(&Range<u64>) -> bool) -> Option<Self> {
        if self.0.pieces.iter().all(is_intact) {
            return Some(self);
        }
        self.0.close();
        None
    }

    /// The keys of `bytes`, which the lease was taken for.
    pub fn keys(&self, bytes: Raw) -> Keys {
        let Keys { local, start } = self.0.keys;
        Keys { local, start: start.skip((bytes.address() - self.0.bytes.start) as usize) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.state.fetch_sub(1, Release);
    }
}

pub(super) struct Table {
    /// By first byte. Never null.
    entries: Atomic<Vec<Arc<Entry>>>,
    clock: AtomicU64,
}

impl Table {
    pub fn new() -> Self {
        Self { entries: Atomic::new(Vec::new()), clock: 0.into() }
    }

    /// Takes an open entry that covers `bytes` and `rights`.
    pub fn lease(&self, bytes: &Range<u64>, rights: Rights) -> Option<Lease> {
        let guard = epoch::pin();
        // SAFETY: the list is never null, and a replaced one outlasts the guard.
        let entries = unsafe { self.entries.load(Acquire, &guard).deref() };
        let candidates = &entries[..entries.partition_point(|it| it.bytes.start <= bytes.start)];
        let join = |state| (state & CLOSED == 0).then_some(state + 1);
        let entry = candidates.iter().rfind(|entry| {
            entry.covers(bytes, rights) && entry.state.fetch_update(Acquire, Relaxed, join).is_ok()
        })?;
        entry.last_use.store(self.clock.fetch_add(1, Relaxed), Relaxed);
        Some(Lease(entry.clone()))
    }

    /// Replaces all entries.
    pub fn publish(&self, mut entries: Vec<Arc<Entry>>) {
        entries.sort_by_key(|entry| entry.bytes.start);
        let guard = epoch::pin();
        let old = self.entries.swap(Owned::new(entries), AcqRel, &guard);
        // SAFETY: the swap gave the old list to this thread alone, and no new search can reach it.
        unsafe { guard.defer_destroy(old) };
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        // SAFETY: the list is never null, and no search outlasts its borrow of the table.
        drop(unsafe { std::mem::take(&mut self.entries).into_owned() });
    }
}
