//! The entries of one cache.
//!
//! Invariant: `open` lists exactly the entries that may gain users, by first byte. A closed entry
//! stays until its last user has gone.

use crate::Raw;
use crate::memory::registration::{Registration, RemoteAddress, Rights};
use slab::Slab;
use std::ops::Range;

/// The addresses of `bytes`.
#[inline]
pub(super) fn span(bytes: Raw) -> Range<u64> {
    bytes.address()..bytes.address() + bytes.len() as u64
}

/// The pages that a registration of `bytes` pins, in bytes.
pub(super) fn footprint(bytes: &Range<u64>) -> u64 {
    let page = rustix::param::page_size() as u64;
    bytes.end.next_multiple_of(page) - bytes.start / page * page
}

pub(super) fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

/// What names registered bytes to the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Keys {
    pub local: u64,
    /// The first byte, for peers.
    pub start: RemoteAddress,
}

/// The use of an entry, which stays registered until this is given back to its cache.
#[must_use]
pub(crate) struct Lease(usize);

struct Entry {
    registration: Registration,
    footprint: u64,
    users: usize,
    last_use: u64,
}

/// What a search reads of an entry.
#[derive(Clone)]
struct Open {
    bytes: Range<u64>,
    rights: Rights,
    id: usize,
}

#[inline]
fn covers(outer: (&Range<u64>, Rights), inner: (&Range<u64>, Rights)) -> bool {
    outer.0.start <= inner.0.start && inner.0.end <= outer.0.end && outer.1.include(inner.1)
}

#[derive(Default)]
pub(super) struct Table {
    entries: Slab<Entry>,
    open: Vec<Open>,
    closed: Vec<usize>,
    size: u64,
    clock: u64,
}

impl Table {
    /// The number of entries, open or closed.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The bytes that they pin.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Takes an open entry that covers `bytes` and `rights`, and gives the keys of `bytes` in it.
    #[inline]
    pub fn lease(&mut self, bytes: &Range<u64>, rights: Rights) -> Option<(Lease, Keys)> {
        let before = &self.open[..self.open.partition_point(|it| it.bytes.start <= bytes.start)];
        let found = before.iter().rfind(|it| covers((&it.bytes, it.rights), (bytes, rights)))?;
        let entry = &mut self.entries[found.id];
        self.clock += 1;
        (entry.users, entry.last_use) = (entry.users + 1, self.clock);
        let start = entry.registration.start.skip((bytes.start - found.bytes.start) as usize);
        Some((Lease(found.id), Keys { local: entry.registration.local_key, start }))
    }

    #[inline]
    pub fn release(&mut self, Lease(id): Lease) {
        self.entries[id].users -= 1;
    }

    /// Adds an entry, and closes those that it can stand in for.
    pub fn insert(&mut self, bytes: Range<u64>, rights: Rights, registration: Registration) {
        self.close_if(|old| covers((&bytes, rights), (&old.bytes, old.rights)));
        let footprint = footprint(&bytes);
        let id = self.entries.insert(Entry { registration, footprint, users: 0, last_use: 0 });
        let place = self.open.partition_point(|it| it.bytes.start <= bytes.start);
        self.open.insert(place, Open { bytes, rights, id });
        self.size += footprint;
    }

    /// Closes the entries that have a byte in `changed`.
    pub fn close_within(&mut self, changed: &Range<u64>) {
        self.close_if(|it| overlap(&it.bytes, changed));
    }

    fn close_if(&mut self, mut is_closed: impl FnMut(&Open) -> bool) {
        self.closed.extend(self.open.extract_if(.., |it| is_closed(it)).map(|it| it.id));
    }

    /// The idle entries that must go for at most `size` bytes in `count` entries to remain, least
    /// recently used first. If that cannot be, the error has all that are idle.
    pub fn victims(&self, size: u64, count: usize) -> Result<Vec<usize>, Vec<usize>> {
        let (mut left, mut victims) = (self.size, Vec::new());
        let fits = |left, gone: usize| left <= size && self.count() - gone <= count;
        if fits(left, 0) {
            return Ok(victims);
        }
        let mut idle = Vec::from_iter(self.entries.iter().filter(|(_, it)| it.users == 0));
        idle.sort_unstable_by_key(|(_, entry)| entry.last_use);
        for (id, entry) in idle {
            victims.push(id);
            left -= entry.footprint;
            if fits(left, victims.len()) {
                return Ok(victims);
            }
        }
        Err(victims)
    }

    pub fn close(&mut self, victims: &[usize]) {
        self.close_if(|it| victims.contains(&it.id));
    }

    /// Takes out the entries that are closed and have no user.
    pub fn take_dead(&mut self, mut each: impl FnMut(Registration)) {
        self.closed.retain(|&id| {
            let is_used = self.entries[id].users != 0;
            if !is_used {
                let entry = self.entries.remove(id);
                self.size -= entry.footprint;
                each(entry.registration);
            }
            is_used
        });
    }
}
