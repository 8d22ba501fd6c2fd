//! The node's [slabs](crate::lane::shm::slabs), for layers that stage long segments for a neighbour.
//!
//! Such a layer hands a slab over by sending its word, with Release after the bytes. One that is dropped,
//! or whose word is never read, is lost to the node, which costs only speed.

use super::Worker;
use super::slots::SlotPeer;
use crate::Raw;
use crate::lane::shm::{ShmLane, slabs};

/// A buffer that is its holder's alone, and that goes to whoever is sent its bytes.
pub struct Slab {
    name: slabs::Slab,
    bytes: Raw,
}

impl Slab {
    /// The most bytes in one.
    pub const LEN: usize = ShmLane::BODY_MAX;

    /// As many as were asked for.
    #[inline]
    pub fn bytes(&self) -> Raw {
        self.bytes
    }

    /// What names it to the node. It is not 0, and under 2^16.
    #[inline]
    pub fn into_word(self) -> u64 {
        self.name.0.get().into()
    }
}

impl Worker<'_> {
    /// One for `len` bytes to `peer`, if that sends long segments too and this rank has any.
    #[inline]
    pub fn take_slab(&mut self, peer: SlotPeer, len: usize) -> Option<Slab> {
        let name = (len <= Slab::LEN).then(|| self.lanes.shm.take_slab(peer.member()))??;
        Some(Slab { name, bytes: self.lanes.shm.slab(name).take(len) })
    }

    /// The first `len` bytes of the slab that `word` names, if it names one.
    ///
    /// # Safety
    /// A slab's word must have been sent to this worker, and the result be [kept](Self::keep_slab) once
    /// at most.
    #[inline]
    pub unsafe fn slab_of(&self, word: u64, len: usize) -> Option<Slab> {
        let name = slabs::Slab(u16::try_from(word).ok()?.try_into().ok()?);
        Some(Slab { name, bytes: self.lanes.shm.slab(name).slice(0, len) })
    }

    /// Notes that a long segment from `peer` has been read, and keeps the slab that it came in, if any.
    ///
    /// # Safety
    /// The slab must be from this worker, and its bytes must not be used again.
    #[inline]
    pub unsafe fn keep_slab(&mut self, peer: SlotPeer, slab: Option<Slab>) {
        self.lanes.shm.keep_slab(peer.member(), slab.map(|it| it.name));
    }
}
