//! Registering the program's own memory for the length of one operation.

use super::{Endpoint, Local};
use crate::Raw;
use crate::lane::network::{Network, Registration, RemoteAddress, Rights};

/// From this size, registering memory for one operation costs less than copying it.
const WORTH_PINNING: usize = 128 << 10;

/// Memory that is registered until it is given back to [`Endpoint::unpin`].
pub(crate) struct Pinned {
    pub local: Local,
    /// Its first byte, for peers.
    pub start: RemoteAddress,
    registration: Registration,
}

impl Endpoint {
    /// Registers `bytes`, if there is a network and it pays. Failing costs only speed.
    ///
    /// # Safety
    /// `bytes` must stay valid for `rights` until they are unpinned or this has closed.
    pub(crate) unsafe fn pin(&mut self, bytes: Raw, rights: Rights) -> Option<Pinned> {
        let network = self.lanes.network.as_mut().filter(|_| bytes.len() >= WORTH_PINNING)?;
        // SAFETY: the same contract.
        let registration = unsafe { network.register(bytes, rights) }.ok()?;
        let local = Local { bytes, key: Some(registration.local_key) };
        Some(Pinned { local, start: registration.start, registration })
    }

    /// No unfinished operation, here or at a peer, may use the memory.
    pub(crate) fn unpin(&mut self, pinned: Pinned) {
        if let Some(network) = &mut self.lanes.network {
            network.deregister(pinned.registration);
        }
    }
}
