//! Memory that a device may reach, and what names it there.

use crate::{Raw, Result};

/// What peers may do to registered memory. The local device may always read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights {
    /// The local device may write it. Remote writes and atomics imply this.
    pub local_write: bool,
    /// Peers may read it.
    pub remote_read: bool,
    /// Peers may write it.
    pub remote_write: bool,
    /// Peers may run atomics on it.
    pub remote_atomic: bool,
    /// The device's writes to it may pass earlier ones, even to the same bytes. A completion, a flush or
    /// a frame still proves that they are visible. It suits bulk data, and never flags or atomics.
    pub relaxed: bool,
}

impl Rights {
    /// The local device may read it, and that is all.
    pub const NONE: Self = Self {
        local_write: false,
        remote_read: false,
        remote_write: false,
        remote_atomic: false,
        relaxed: false,
    };

    /// The local device may read and write it, and no peer may touch it.
    pub const PRIVATE: Self = Self { local_write: true, ..Self::NONE };

    /// Whether these allow all that `other` does, and keep all the order that it keeps.
    #[inline]
    pub(crate) fn include(self, other: Self) -> bool {
        self.local_write >= other.local_write
            && self.remote_read >= other.remote_read
            && self.remote_write >= other.remote_write
            && self.remote_atomic >= other.remote_atomic
            && self.relaxed <= other.relaxed
    }
}

/// Registered memory. It stays pinned until it is given back to `deregister`, or the lane closes.
#[derive(Debug)]
pub(crate) struct Registration {
    pub local_key: u64,
    pub start: RemoteAddress,
}

/// A byte of a peer's registered memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RemoteAddress {
    pub address: u64,
    pub key: u64,
}

impl RemoteAddress {
    /// The byte that is `count` further on.
    #[inline]
    pub fn skip(self, count: usize) -> Self {
        Self { address: self.address.wrapping_add(count as u64), ..self }
    }
}

/// What the cache needs of a device.
pub(crate) trait Registrar {
    /// Registers `memory`, which is not empty. An error leaves the device usable.
    ///
    /// # Safety
    /// `memory` must stay valid for the accesses in `rights` until it is unpinned.
    unsafe fn pin(&mut self, memory: Raw, rights: Rights) -> Result<Registration>;

    /// Deregisters memory that no unfinished operation uses.
    fn unpin(&mut self, registration: Registration);
}
