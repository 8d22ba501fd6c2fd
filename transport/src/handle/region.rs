//! The owner's safe handle on exposed memory.

use crate::memory::word::word;
use crate::{
    Access, ByteOrder, Exposure, GrantId, Key, Memory, Rank, Raw, RegionId, Result, Transport,
    Worker, error,
};
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

/// Exposed memory. Dropping it revokes it without waiting; the memory is freed when that is done.
pub struct Region {
    transport: Transport,
    /// Present until it is revoked.
    id: Option<RegionId>,
    key: Key,
    bytes: Raw,
    access: Access,
    order: ByteOrder,
}

impl Region {
    pub(crate) fn new(transport: Transport, memory: Memory, exposure: Exposure) -> Self {
        let bytes = memory.bytes();
        let (key, id) = transport.with(|worker| {
            let id = worker.expose(memory, exposure);
            (worker.key(&id), id)
        });
        Self { transport, id: Some(id), key, bytes, access: exposure.access, order: exposure.order }
    }

    /// What peers need in order to attach.
    pub fn key(&self) -> Key {
        self.key
    }

    /// Grants `rank` access before it asks. It can [claim](Transport::claim) the grant once it has
    /// received any later message directly from this rank.
    pub fn grant(&self, rank: Rank) -> Result<GrantId> {
        let id = self.id.as_ref().expect("only revoking takes the id");
        self.transport.attempt(|worker| worker.grant(id, rank))
    }

    /// Its address and length. Peers may be reading and writing those bytes.
    pub fn bytes(&self) -> Raw {
        self.bytes
    }

    /// The byte order of its values. [`Region::read`] and [`Region::write`] do not convert.
    pub fn order(&self) -> ByteOrder {
        self.order
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The bytes, if nobody can change them.
    pub fn as_slice(&self) -> Option<&[u8]> {
        // SAFETY: the memory lives as long as `self`. The slice is made only under `Access::Read`,
        // where neither peers nor `write` can change it.
        let bytes = || unsafe { std::slice::from_raw_parts(self.bytes.ptr(), self.bytes.len()) };
        (self.access == Access::Read).then(bytes)
    }

    fn part(&self, offset: usize, len: usize) -> Result<Raw> {
        self.bytes.get(offset, len).ok_or_else(|| {
            error!(Range, "{len} bytes at {offset} are outside this region of {}", self.size())
        })
    }

    /// Copies bytes out. Those that a peer is writing meanwhile are unspecified.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        let part = self.part(offset, into.len())?;
        // SAFETY: `part` lies inside the region, which lives as long as `self`, and `into` is
        // borrowed exclusively. The copy tolerates a concurrent write by a peer or NIC.
        unsafe { Raw::of_mut(into).copy_from(part) };
        fence(Acquire); // it may have been a flag, which later reads must not pass
        Ok(())
    }

    /// Copies bytes in. Those that a peer is reading or writing meanwhile are unspecified.
    pub fn write(&self, offset: usize, from: &[u8]) -> Result<()> {
        if self.access == Access::Read {
            return Err(error!(
                Access,
                "a region with Access::Read cannot change: revoke it first"
            ));
        }
        let part = self.part(offset, from.len())?;
        // SAFETY: `part` lies inside the region, which lives as long as `self`. No Rust reference
        // covers it, because a writable region lends no slice. The copy tolerates concurrent
        // accesses by a peer or NIC.
        unsafe { part.copy_from(Raw::of(from)) };
        fence(SeqCst);
        Ok(())
    }

    /// Waits until `ready` is true of the word at `offset`, and returns the word. The data of the
    /// signals that changed it is then visible. `ready` runs inside the library.
    ///
    /// A signal or a processor's atomic wakes a sleeping waiter. A put or a NIC's atomic cannot, so
    /// a waiter looks again after 2 ms at most.
    pub fn wait_until(&self, offset: usize, ready: impl Fn(u64) -> bool) -> Result<u64> {
        if self.access == Access::Read {
            return Err(error!(
                Access,
                "nothing can change a word with Access::Read, so do not wait on it"
            ));
        }
        // SAFETY: the 8 bytes lie inside the region, which lives as long as `self`. No plain
        // reference covers them, because a writable region lends no slice. Peers may write them
        // meanwhile, and they are only loaded atomically.
        let word = unsafe { word(self.part(offset, 8)?) }
            .ok_or_else(|| error!(Argument, "a word needs an address that is a multiple of 8"))?;
        let what =
            |_: &mut Worker| format!("any rank to change the word at byte {offset} of its region");
        self.transport.wait_for(what, |worker| {
            worker.is_watching = true;
            let forsaken = worker.last_to_leave();
            match (self.order.convert(word.load(Acquire)), forsaken) {
                (value, _) if ready(value) => Ok(Some(value)),
                (value, Some(rank)) => Err(error!(
                    PeerLeft(rank),
                    "rank {rank} has finished, like all the others, and the word that this rank waits \
                     on is still {value}"
                )),
                (_, None) => Ok(None),
            }
        })
    }

    /// Waits until no peer can reach the memory, and returns it. Peers' programs need not take part.
    ///
    /// This fails only for library memory, if the job has failed while a rank of this node had it
    /// mapped. That memory is dropped.
    pub fn revoke(mut self) -> Result<Memory> {
        let id = self.id.as_ref().expect("only this takes the id");
        self.transport.with(|worker| worker.revoke(id));
        let memory = self.transport.wait(|worker| Ok(worker.reclaim(id)))?;
        self.id = None;
        Ok(memory)
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            self.transport.with(|worker| worker.release(id, []));
        }
    }
}
