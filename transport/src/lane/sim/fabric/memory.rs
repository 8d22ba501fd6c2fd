//! One device's registered memory.
//!
//! Invariant: the fabric reaches memory only through here, and each access looks its key up
//! afresh. So nothing is touched after it is deregistered, whatever is still on the agenda.

use crate::Raw;
use crate::lane::sim::{Buffer, Keys, Rdma, Rights, misuse};
use std::collections::BTreeMap;

/// Tells a remote key from its local one, so that neither works in place of the other.
const REMOTE: u32 = 1 << 31;

/// Bytes that a request names, with the local key that should cover them.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub key: u32,
    pub address: u64,
    pub len: usize,
}

impl Span {
    /// A buffer without a key gets one that no registration has.
    pub fn local(buffer: Buffer) -> Self {
        let Buffer { bytes, key } = buffer;
        Self { key: key.unwrap_or(0), address: bytes.address(), len: bytes.len() }
    }

    pub fn remote(key: u32, address: u64, len: usize) -> Self {
        Self { key: key ^ REMOTE, address, len }
    }

    pub fn part(self, offset: usize, len: usize) -> Self {
        Self { address: self.address + offset as u64, len, ..self }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.address < other.address + other.len as u64
            && other.address < self.address + self.len as u64
    }
}

/// Who wants to do what.
#[derive(Clone, Copy)]
pub enum Access {
    LocalRead,
    LocalWrite,
    Remote(Rdma),
}

impl Access {
    fn is_allowed(self, rights: Rights) -> bool {
        match self {
            Self::LocalRead => true,
            Self::LocalWrite => rights.local_write || rights.remote_write || rights.remote_atomic,
            Self::Remote(Rdma::Read) => rights.remote_read,
            Self::Remote(Rdma::Write) => rights.remote_write,
            Self::Remote(Rdma::FetchAdd(_) | Rdma::CompareSwap { .. }) => rights.remote_atomic,
        }
    }
}

/// Why an access is refused.
pub type Denial = &'static str;

#[derive(Default)]
pub struct Memory {
    regions: BTreeMap<u32, (Raw, Rights)>,
    /// Registered bytes. Overlaps count twice.
    pub pinned: usize,
}

impl Memory {
    /// # Safety
    /// `bytes` must stay valid for the accesses in `rights` until `key` is removed, or the device
    /// is killed.
    pub unsafe fn insert(&mut self, key: u32, bytes: Raw, rights: Rights) -> Keys {
        if rights.relaxed && rights.remote_atomic {
            misuse(format_args!("memory for atomics must not have relaxed ordering"));
        }
        self.regions.insert(key, (bytes, rights));
        self.pinned += bytes.len();
        Keys { local: key, remote: key ^ REMOTE }
    }

    /// Returns whether `key` was registered.
    pub fn remove(&mut self, key: u32) -> bool {
        self.regions.remove(&key).map(|(bytes, _)| self.pinned -= bytes.len()).is_some()
    }

    /// Whether writes under `key` may pass earlier ones to the same bytes.
    pub fn is_relaxed(&self, key: u32) -> bool {
        self.regions.get(&key).is_some_and(|(_, rights)| rights.relaxed)
    }

    /// An empty span touches no memory, and needs no key.
    pub fn check(&self, span: Span, access: Access) -> Result<Raw, Denial> {
        if span.len == 0 {
            return Ok(Raw::EMPTY);
        }
        let &(region, rights) = self.regions.get(&span.key).ok_or("no memory has that key")?;
        if !access.is_allowed(rights) {
            return Err("the memory was registered without that right");
        }
        span.address
            .checked_sub(region.address())
            .and_then(|offset| region.get(usize::try_from(offset).ok()?, span.len))
            .ok_or("the bytes lie outside the key's memory")
    }

    pub fn read(&self, span: Span, access: Access) -> Result<Vec<u8>, Denial> {
        let source = self.check(span, access)?;
        let mut bytes = vec![0; span.len];
        // SAFETY: `source` is registered, so it is valid for reads; `bytes` is ours.
        unsafe { Raw::of_mut(&mut bytes).copy_from(source) };
        Ok(bytes)
    }

    /// Stores `bytes` at the start of `span`, which was checked when they were accepted.
    pub fn write(&self, span: Span, bytes: &[u8]) {
        let target =
            self.check(span, Access::LocalWrite).expect("bytes land before their key ends");
        // SAFETY: `target` is registered with a right to write, so it is valid for writes.
        unsafe { target.copy_from(Raw::of(bytes)) };
    }
}
