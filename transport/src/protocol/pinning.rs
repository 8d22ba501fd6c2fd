//! Registering the program's own memory for an operation, through the cache where that can be done.

use crate::job::settings::Settings;
use crate::lane::network::Network;
use crate::memory::cache::{Admission, Cache, Keys, Lease};
use crate::memory::registration::{Registrar, Registration, RemoteAddress, Rights};
use crate::{Attachment, Local, Raw, Result, Ticket, Worker};
use std::os::fd::BorrowedFd;

/// From this size, registering memory for just one operation costs less than copying it.
const WORTH_PINNING_ONCE: usize = 128 << 10;

impl<N: Network> Registrar for N {
    unsafe fn pin(&mut self, memory: Raw, rights: Rights) -> Result<Registration> {
        // SAFETY: the caller keeps `memory` valid until it is unpinned, which deregisters it.
        unsafe { self.register(memory, rights) }
    }

    fn unpin(&mut self, registration: Registration) {
        self.deregister(registration);
    }
}

pub(super) struct Pinning {
    pub cache: Cache,
    /// The fewest bytes that are pinned at all.
    from: usize,
    /// What is pinned until an operation is done.
    held: Vec<(Ticket, Pinned)>,
}

impl Pinning {
    /// Whether any memory waits to be unpinned.
    #[inline(always)]
    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn new(settings: &Settings, shared: BorrowedFd<'_>) -> Self {
        Self {
            cache: Cache::new(settings.pin_cache, shared),
            from: settings.pin_from,
            held: Vec::new(),
        }
    }
}

/// Memory that is registered until it is given back to [`Worker::unpin`].
pub(crate) struct Pinned {
    pub local: Local,
    /// Its first byte, for peers.
    pub start: RemoteAddress,
    hold: Hold,
}

enum Hold {
    Cached(Lease),
    Own(Registration),
}

impl Worker<'_> {
    /// Whether so many bytes could be worth registering.
    #[inline(always)]
    pub(crate) fn may_pin(&self, len: usize) -> bool {
        len >= self.pinning.from
    }

    /// Registers `bytes`, if there is a network and it pays. Failing costs only speed.
    ///
    /// With `remote_read`, a peer that was told `start` may still be able to read after the unpin.
    ///
    /// # Safety
    /// `bytes` must stay valid for `rights` until they are unpinned or this has closed.
    pub(crate) unsafe fn pin(&mut self, bytes: Raw, rights: Rights) -> Option<Pinned> {
        let Pinning { cache, from, .. } = &mut self.pinning;
        let network = self.lanes.network.as_mut().filter(|_| bytes.len() >= *from)?;
        // Only this rank's own reads ever write to it, and their completions are waited for.
        let rights = Rights { relaxed: true, ..rights };
        let pays_at_once = bytes.len() >= WORTH_PINNING_ONCE;
        let admission = if pays_at_once { Admission::Evicting } else { Admission::IfRoom };
        // SAFETY: the caller keeps `bytes` valid until `unpin` or closing, which drops the network.
        let (keys, hold) = match unsafe { cache.lease(network, bytes, rights, admission) } {
            Some((lease, keys)) => (keys, Hold::Cached(lease)),
            None if pays_at_once => {
                // SAFETY: `unpin` or closing deregisters the bytes, which are valid until then.
                let own = unsafe { cache.register(network, bytes, rights) }.ok()?;
                (Keys { local: own.local_key, start: own.start }, Hold::Own(own))
            }
            None => return None,
        };
        Some(Pinned { local: Local { bytes, key: Some(keys.local) }, start: keys.start, hold })
    }

    /// Starts an operation on `bytes`, which are pinned until it is done if it goes through a NIC
    /// and that pays.
    ///
    /// # Safety
    /// `bytes` must stay valid, for writes too if `written`, until the ticket is done or this has
    /// closed. If `start` fails with the worker open, it must have started nothing.
    #[inline]
    pub(crate) unsafe fn with_pinned(
        &mut self,
        region: &Attachment,
        (bytes, written): (Raw, bool),
        start: impl FnOnce(&mut Self, Local) -> Result<Ticket>,
    ) -> Result<Ticket> {
        let rights = Rights { local_write: written, ..Rights::default() };
        // SAFETY: the caller keeps `bytes` valid until the ticket is done, which unpins them.
        let pinned = region.is_through_nic().then(|| unsafe { self.pin(bytes, rights) }).flatten();
        let started = start(self, pinned.as_ref().map_or(bytes.into(), |pinned| pinned.local));
        self.unpin_after(started.as_ref().copied().unwrap_or(Ticket::DONE), pinned);
        started
    }

    /// Unpins memory once the operation that uses it is done.
    #[inline]
    pub(crate) fn unpin_after(&mut self, ticket: Ticket, pins: impl IntoIterator<Item = Pinned>) {
        for pinned in pins {
            match self.is_done(ticket) {
                true => self.unpin(pinned),
                false => self.pinning.held.push((ticket, pinned)),
            }
        }
    }

    #[inline]
    pub(super) fn settle_pins(&mut self) {
        for at in (0..self.pinning.held.len()).rev() {
            if self.is_done(self.pinning.held[at].0) {
                let (_, pinned) = self.pinning.held.swap_remove(at);
                self.unpin(pinned);
            }
        }
    }

    /// No unfinished operation, here or at a peer, may use the memory.
    pub(crate) fn unpin(&mut self, pinned: Pinned) {
        match (pinned.hold, &mut self.lanes.network) {
            (Hold::Cached(lease), _) => self.pinning.cache.release(lease),
            (Hold::Own(registration), Some(network)) => network.deregister(registration),
            (Hold::Own(_), None) => {}
        }
    }
}
