//! The registration cache: it keeps the program's memory registered between operations.
//!
//! A registration holds pages, not addresses. Invariant: an entry is served only while its addresses
//! still lead to those pages. So memory is watched before it is registered, a lookup first applies
//! every change that the [`monitor`] has logged, and what cannot be watched is not kept. A mapping
//! that `shmat` has replaced raises no event, so a hit also checks that the watch is still there.
//! The one exception leaves no trace at all: guard pages that are installed and removed again.
//!
//! An entry covers exactly the bytes that it was asked for, and lets peers read them at most.

mod monitor;
mod system;
mod table;
#[cfg(test)]
mod tests;
mod userfault;

pub(crate) use table::{Keys, Lease};

use crate::lane::network::{Network, Registration, Rights};
use crate::{Raw, Result, Stats};
use monitor::Monitor;
use std::collections::VecDeque;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use system::FileId;
use table::{Entry, Table, span};

/// The name of the monitor's thread.
pub(crate) const MONITOR_NAME: &str = "farside-memory";

/// The most entries. A miss takes time in proportion to their number.
const ENTRIES_MAX: usize = 1024;

/// How many unwatchable ranges are remembered, and for how many lookups. No event tells when one is
/// unmapped, and looking costs far more than a copy.
const REFUSALS_MAX: usize = 16;
const REFUSALS_LAST: u64 = 4096;

/// What a new entry may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    /// Only room that is free. Memory that pays only by being used again must not cycle through.
    IfRoom,
    /// The entries that have gone unused for longest.
    Evicting,
}

/// Every method takes the same network, and dropping that ends the registrations.
pub(crate) struct Cache {
    table: Table,
    /// The table's entries, and those that are closed but still in use.
    held: Vec<(Arc<Entry>, Registration)>,
    /// The most bytes that they may pin, as set.
    capacity: u64,
    memlock_left: fn() -> Option<u64>,
    shared: Option<FileId>,
    /// How many of the monitor's changes have been applied.
    seen: u64,
    refusals: VecDeque<Range<u64>>,
    hits: u64,
    misses: u64,
}

impl Cache {
    /// A cache of at most `capacity` bytes, for private memory and for this rank's `shared`.
    pub fn new(capacity: usize, shared: BorrowedFd<'_>) -> Self {
        Self {
            table: Table::new(),
            held: Vec::new(),
            capacity: capacity as u64,
            memlock_left: system::memlock_left,
            shared: FileId::of(shared),
            seen: 0,
            refusals: VecDeque::new(),
            hits: 0,
            misses: 0,
        }
    }

    /// A registration of `bytes`, which are not empty, from the cache or new in it.
    ///
    /// # Safety
    /// `bytes` must stay valid for `rights` until the lease or the network is dropped.
    pub unsafe fn lease(
        &mut self,
        network: &mut impl Network,
        bytes: Raw,
        rights: Rights,
        admission: Admission,
    ) -> Option<Lease> {
        if self.capacity == 0 || rights.remote_write || rights.remote_atomic {
            return None;
        }
        let monitor = Monitor::get().filter(|monitor| monitor.is_current());
        if let Some(monitor) = monitor {
            self.apply_changes(monitor, network);
            let found = self.table.lease(&span(bytes), rights);
            if let Some(lease) = found.and_then(|it| it.verify(|pages| monitor.is_watching(pages)))
            {
                self.hits += 1;
                return Some(lease);
            }
        }
        self.misses += 1;
        // SAFETY: the same contract.
        unsafe { self.admit(monitor?, network, bytes, rights, admission) }
    }

    #[inline(never)]
    unsafe fn admit(
        &mut self,
        monitor: &Monitor,
        network: &mut impl Network,
        bytes: Raw,
        rights: Rights,
        admission: Admission,
    ) -> Option<Lease> {
        let wanted = span(bytes);
        if self.misses.is_multiple_of(REFUSALS_LAST) {
            self.refusals.clear();
        }
        if self.refusals.iter().any(|it| it.start < wanted.end && wanted.start < it.end) {
            return None;
        }
        let room = self.budget().checked_sub(footprint(&wanted))?;
        let victims = self.victims(room, ENTRIES_MAX - 1)?;
        if admission == Admission::IfRoom && !victims.is_empty() {
            return None;
        }
        let pieces = self.watch(monitor, &wanted)?;
        self.evict(network, victims);

        // SAFETY: the bytes are valid during each lease, and a peer reads them only while
        // the message that it was told of holds one.
        let registration = unsafe { self.register(network, bytes, rights) }.ok()?;
        let keys = Keys { local: registration.local_key, start: registration.start };
        let entry = Entry::new(wanted.clone(), pieces, rights, keys);
        let superseded = self.entries().filter(|old| entry.covers(&old.bytes, old.rights));
        superseded.for_each(|old| old.close());
        self.held.push((entry, registration));
        self.publish();
        self.bury(network);
        self.table.lease(&wanted, rights)
    }

    /// Has the monitor watch whole mappings. A watch on a part would split one, and `mremap` fails
    /// across a split. Returns the pages of `bytes` in each.
    fn watch(&mut self, monitor: &Monitor, bytes: &Range<u64>) -> Option<Vec<Range<u64>>> {
        let pages = pages(bytes);
        let watch_one = |mapping: Range<u64>| {
            let piece = mapping.start.max(pages.start)..mapping.end.min(pages.end);
            if !monitor.is_watching(&piece) {
                // These are of a mapping that went without an event, and would pass for valid next.
                self.entries().filter(|old| old.overlaps(&mapping)).for_each(|old| old.close());
            }
            if monitor.watch(mapping.clone()) { Ok(piece) } else { Err(mapping) }
        };
        let mappings = system::watchable(bytes.clone(), self.shared);
        let refused = match mappings.and_then(|all| all.into_iter().map(watch_one).collect()) {
            Ok(pieces) => return Some(pieces),
            Err(refused) => refused,
        };
        self.refusals.truncate(REFUSALS_MAX - 1);
        self.refusals.push_front(refused);
        None
    }

    /// Registers `bytes` outside the cache. If that fails, idle entries give way, oldest first.
    ///
    /// # Safety
    /// As for [`Network::register`].
    pub unsafe fn register(
        &mut self,
        network: &mut impl Network,
        bytes: Raw,
        rights: Rights,
    ) -> Result<Registration> {
        let mut shortfall = footprint(&span(bytes));
        loop {
            // SAFETY: the same contract.
            let outcome = unsafe { network.register(bytes, rights) };
            let is_short = outcome.as_ref().is_err_and(|e| e.kind() == crate::ErrorKind::Resource);
            if !is_short || !self.shrink_to(network, self.size().saturating_sub(shortfall)) {
                return outcome;
            }
            shortfall = shortfall.saturating_mul(2);
        }
    }

    /// Gives back what the memlock limit no longer leaves room for.
    pub fn trim(&mut self, network: &mut impl Network) {
        if !self.held.is_empty() {
            self.shrink_to(network, self.budget());
        }
    }

    /// Deregisters what is known to be stale, so that freed memory does not stay pinned.
    pub fn sweep(&mut self, network: &mut impl Network) {
        if !self.held.is_empty()
            && let Some(monitor) = Monitor::get()
        {
            self.apply_changes(monitor, network);
            self.bury(network);
        }
    }

    pub fn count(&self, stats: &mut Stats) {
        stats.cache_hits += self.hits;
        stats.cache_misses += self.misses;
    }

    fn apply_changes(&mut self, monitor: &Monitor, network: &mut impl Network) {
        if self.seen != monitor.count() {
            monitor.replay(&mut self.seen, |changed| {
                let stale = self.held.iter().filter(|(entry, _)| entry.overlaps(&changed));
                stale.for_each(|(entry, _)| entry.close());
            });
            self.bury(network);
        }
    }

    fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.held.iter().map(|(entry, _)| entry)
    }

    fn size(&self) -> u64 {
        self.entries().map(|entry| footprint(&entry.bytes)).sum()
    }

    /// The most that entries may pin. Of what the memlock limit leaves after everything else, half
    /// stays free for new connections, exposed regions and other libraries.
    fn budget(&self) -> u64 {
        (self.memlock_left)().map_or(u64::MAX, |left| (left + self.size()) / 2).min(self.capacity)
    }

    /// The idle entries, least recently used first.
    fn idle(&self) -> impl Iterator<Item = Arc<Entry>> {
        let mut idle: Vec<_> = self.entries().filter(|it| !it.is_in_use()).cloned().collect();
        idle.sort_by_cached_key(|entry| entry.last_use());
        idle.into_iter()
    }

    /// Who must go for at most `bytes` in `count` entries to remain, if that is possible.
    fn victims(&self, bytes: u64, count: usize) -> Option<Vec<Arc<Entry>>> {
        let (mut size, mut idle, mut victims) = (self.size(), self.idle(), Vec::new());
        while size > bytes || self.held.len() - victims.len() > count {
            let victim = idle.next()?;
            size -= footprint(&victim.bytes);
            victims.push(victim);
        }
        Some(victims)
    }

    /// Comes as close to `bytes` as entries in use allow. Returns whether any entry went.
    fn shrink_to(&mut self, network: &mut impl Network, bytes: u64) -> bool {
        let victims = self.victims(bytes, ENTRIES_MAX).unwrap_or_else(|| self.idle().collect());
        self.evict(network, victims)
    }

    fn evict(&mut self, network: &mut impl Network, victims: Vec<Arc<Entry>>) -> bool {
        victims.iter().for_each(|victim| victim.close());
        self.bury(network)
    }

    /// Deregisters the dead entries, and returns whether there were any.
    fn bury(&mut self, network: &mut impl Network) -> bool {
        let dead = self.held.extract_if(.., |(entry, _)| entry.is_dead());
        let any = dead.map(|(_, registration)| network.deregister(registration)).count() != 0;
        if any {
            self.publish();
        }
        any
    }

    fn publish(&self) {
        self.table.publish(self.entries().cloned().collect());
    }
}

/// The pages that a registration pins.
fn pages(bytes: &Range<u64>) -> Range<u64> {
    let page = rustix::param::page_size() as u64;
    bytes.start / page * page..bytes.end.next_multiple_of(page)
}

/// Their size.
fn footprint(bytes: &Range<u64>) -> u64 {
    let pages = pages(bytes);
    pages.end - pages.start
}
