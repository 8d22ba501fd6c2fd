//! The registration cache: it keeps the program's memory registered between operations.
//!
//! A registration holds pages, not addresses. Invariant: an entry is served only while its addresses
//! still lead to those pages. So memory is watched before it is registered, a lookup first applies
//! every change that the [`monitor`] has logged, and what cannot be watched is not kept.
//!
//! Each worker has a cache of its own, and all share the monitor. A hit reads a few of its words,
//! and makes no system call. An entry covers exactly the bytes that it was asked for, and lets peers
//! read them at most.

mod hooks;
mod log;
mod monitor;
mod system;
mod table;
#[cfg(test)]
mod tests;
mod userfault;

pub(crate) use system::memlock_left;
pub(crate) use table::{Keys, Lease};

use super::registration::{Registrar, Registration, Rights};
use crate::job::settings::Settings;
use crate::{Raw, Result, Stats};
use monitor::Monitor;
use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use system::FileId;
use table::{Table, footprint, overlap, span};

/// The most entries. A miss takes time in proportion to their number.
const ENTRIES_MAX: usize = 1024;

/// How many unwatchable ranges are remembered, and for how many lookups. Nothing need tell when one
/// becomes watchable, and looking costs far more than a copy.
const REFUSALS_MAX: usize = 16;
const REFUSALS_LAST: u64 = 4096;

/// Whether this process can cache registrations, and how it learns of changes to their memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    /// By hooks on libc, and by the kernel's events.
    HooksAndEvents,
    /// By hooks on libc alone.
    Hooks,
    /// `FARSIDE_PIN_CACHE` is 0.
    Unwanted,
    /// It cannot, for this reason.
    Impossible(&'static str),
}

impl Caching {
    /// Starts to watch the process's memory, unless the settings want no cache.
    pub fn start(settings: &Settings) -> Self {
        match (settings.pin_cache != 0).then(Monitor::get) {
            None => Self::Unwanted,
            Some(Ok(monitor)) if monitor.has_events() => Self::HooksAndEvents,
            Some(Ok(_)) => Self::Hooks,
            Some(Err(cause)) => Self::Impossible(cause),
        }
    }

    /// Warns if a cache is wanted and there can be none, on the first `rank` of which that is true.
    pub(crate) fn warn_if_impossible(self, rank: crate::Rank) {
        if let Self::Impossible(cause) = self {
            say_it_is_off(&format!("on rank {rank}, and perhaps on later ones, {cause}"));
        }
    }
}

impl fmt::Display for Caching {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HooksAndEvents => write!(f, "on, with hooks on libc and the kernel's events"),
            Self::Hooks => write!(f, "on, with hooks on libc alone: there is no userfaultfd"),
            Self::Unwanted => write!(f, "off, since FARSIDE_PIN_CACHE is 0"),
            Self::Impossible(cause) => write!(f, "off, since {cause}"),
        }
    }
}

fn say_it_is_off(cause: &str) {
    crate::error::warn(format_args!(
        "the registration cache is off, so long transfers are slower: {cause}"
    ));
}

/// What a new entry may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    /// Only room that is free. Memory that pays only by being used again must not cycle through.
    IfRoom,
    /// The entries that have gone unused for longest.
    Evicting,
}

/// Every method takes the same device, and dropping that ends the registrations.
pub(crate) struct Cache {
    table: Table,
    /// It is there once the table has had an entry.
    monitor: Option<&'static Monitor>,
    /// How many of the monitor's changes have been applied.
    seen: u64,
    /// The most bytes that entries may pin, as set.
    capacity: u64,
    memlock_left: fn() -> Option<u64>,
    own_file: Option<FileId>,
    refusals: VecDeque<Range<u64>>,
    hits: u64,
    misses: u64,
}

impl Cache {
    /// A cache of at most `capacity` bytes, for private memory and for this rank's shared file.
    pub fn new(capacity: usize, own_file: BorrowedFd<'_>) -> Self {
        Self {
            table: Table::default(),
            monitor: None,
            seen: 0,
            capacity: capacity as u64,
            memlock_left,
            own_file: FileId::of(own_file),
            refusals: VecDeque::new(),
            hits: 0,
            misses: 0,
        }
    }

    /// A registration of `bytes`, which are not empty, from the cache or new in it.
    ///
    /// # Safety
    /// `bytes` must stay valid for `rights` until the lease is released or the device is dropped.
    #[inline]
    pub unsafe fn lease(
        &mut self,
        device: &mut impl Registrar,
        bytes: Raw,
        rights: Rights,
        admission: Admission,
    ) -> Option<(Lease, Keys)> {
        let is_current = self.monitor.is_some_and(|monitor| monitor.is_quiet_since(self.seen));
        if (is_current || self.catch_up(device))
            && let Some(found) = self.table.lease(&span(bytes), rights)
        {
            self.hits += 1;
            return Some(found);
        }
        // SAFETY: the caller keeps `bytes` valid during the lease.
        unsafe { self.admit(device, bytes, rights, admission) }
    }

    #[inline]
    pub fn release(&mut self, lease: Lease) {
        self.table.release(lease);
    }

    /// Closes the entries whose memory has changed. Returns false if nothing may be cached.
    #[inline(never)]
    fn catch_up(&mut self, device: &mut impl Registrar) -> bool {
        if self.monitor.is_none() && self.capacity != 0 {
            self.monitor = Monitor::get().ok();
        }
        let Some(monitor) = self.monitor.filter(|monitor| monitor.catch_up()) else { return false };
        monitor.log.replay(&mut self.seen, |changed| {
            self.table.close_within(&changed);
            self.refusals.retain(|refused| !overlap(refused, &changed));
        });
        self.bury(device);
        true
    }

    /// # Safety
    /// `bytes` must stay valid for `rights` until the lease is released or the device is dropped.
    #[inline(never)]
    unsafe fn admit(
        &mut self,
        device: &mut impl Registrar,
        bytes: Raw,
        rights: Rights,
        admission: Admission,
    ) -> Option<(Lease, Keys)> {
        if self.capacity == 0 || rights.remote_write || rights.remote_atomic {
            return None;
        }
        self.misses += 1;
        let (monitor, wanted) = (self.catch_up(device).then_some(self.monitor)??, span(bytes));
        if self.misses.is_multiple_of(REFUSALS_LAST) {
            self.refusals.clear();
        }
        if self.refusals.iter().any(|refused| overlap(refused, &wanted)) {
            return None;
        }
        let room = self.budget().checked_sub(footprint(&wanted))?;
        let victims = self.table.victims(room, ENTRIES_MAX - 1).ok()?;
        if admission == Admission::IfRoom && !victims.is_empty() {
            return None;
        }
        if let Err(refused) = self.watch(monitor, &wanted) {
            self.refusals.truncate(REFUSALS_MAX - 1);
            self.refusals.push_front(refused);
            return None;
        }
        self.evict(device, &victims);

        // SAFETY: the bytes are valid during each lease, and a peer reads them only while
        // the message that it was told of holds one.
        let registration = unsafe { self.register(device, bytes, rights) }.ok()?;
        self.table.insert(wanted.clone(), rights, registration);
        self.bury(device);
        self.table.lease(&wanted, rights)
    }

    /// Has the monitor watch the mappings of `bytes`, or else gives a range that cannot be watched.
    ///
    /// It watches them whole: a watch on a part would split one, and `mremap` fails across a split.
    /// A file can lose pages unannounced to any process that has it open, and even shared anonymous
    /// memory is a file. So the only one that will do is our own, which we punch only as we unmap it,
    /// through libc. It needs no events, which older kernels lack for files.
    fn watch(&self, monitor: &Monitor, bytes: &Range<u64>) -> Result<(), Range<u64>> {
        system::mappings(bytes)?.into_iter().try_for_each(|(mapping, file)| {
            let is_own = Some(file) == self.own_file;
            if !is_own && file != FileId::NONE {
                return Err(mapping);
            }
            if monitor.watch(&mapping, bytes) || is_own { Ok(()) } else { Err(bytes.clone()) }
        })
    }

    /// Registers `bytes` outside the cache. If that fails, idle entries give way, oldest first.
    ///
    /// # Safety
    /// `bytes` must stay valid for `rights` until they are deregistered.
    pub unsafe fn register(
        &mut self,
        device: &mut impl Registrar,
        bytes: Raw,
        rights: Rights,
    ) -> Result<Registration> {
        let mut shortfall = footprint(&span(bytes));
        loop {
            // SAFETY: the caller keeps the bytes valid.
            let outcome = unsafe { device.pin(bytes, rights) };
            let is_short = outcome.as_ref().is_err_and(|e| e.kind() == crate::ErrorKind::Resource);
            if !is_short || !self.shrink_to(device, self.table.size().saturating_sub(shortfall)) {
                return outcome;
            }
            shortfall = shortfall.saturating_mul(2);
        }
    }

    /// Gives back what the memlock limit no longer leaves room for.
    pub fn trim(&mut self, device: &mut impl Registrar) {
        if self.table.count() != 0 {
            self.shrink_to(device, self.budget());
        }
    }

    /// Deregisters what is known to be stale, so that freed memory does not stay pinned.
    pub fn sweep(&mut self, device: &mut impl Registrar) {
        if self.table.count() != 0 {
            self.catch_up(device);
        }
    }

    pub fn count(&self, stats: &mut Stats) {
        stats.cache_hits += self.hits;
        stats.cache_misses += self.misses;
    }

    /// The most that entries may pin. Of what the memlock limit leaves after everything else, half
    /// stays free for new connections, exposed regions, other caches and other libraries.
    fn budget(&self) -> u64 {
        let half = |left| (left + self.table.size()) / 2;
        (self.memlock_left)().map_or(u64::MAX, half).min(self.capacity)
    }

    /// Comes as close to `size` as entries in use allow. Returns whether any entry went.
    fn shrink_to(&mut self, device: &mut impl Registrar, size: u64) -> bool {
        let (Ok(victims) | Err(victims)) = self.table.victims(size, ENTRIES_MAX);
        self.evict(device, &victims);
        !victims.is_empty()
    }

    fn evict(&mut self, device: &mut impl Registrar, victims: &[usize]) {
        self.table.close(victims);
        self.bury(device);
    }

    fn bury(&mut self, device: &mut impl Registrar) {
        self.table.take_dead(|registration| device.unpin(registration));
    }
}
