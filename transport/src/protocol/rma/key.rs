//! What names an exposed region to other ranks.

use crate::{Rank, Result, error};
use bytemuck::{Pod, Zeroable};

/// Thirty-two bytes that name a job, one of its ranks, and a region that this rank exposed.
///
/// A key is plain data: send it by any means. Its owner checks it when a peer attaches, so a
/// corrupt or stale key gives an error and reaches no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Key([[u8; 8]; 4]);

impl Key {
    pub(crate) fn new(job: u64, owner: Rank, region: u64, secret: u64) -> Self {
        Self([job, owner as u64, region, secret].map(u64::to_le_bytes))
    }

    /// The job, which tells an owner's workers apart too.
    pub(crate) fn job(self) -> u64 {
        u64::from_le_bytes(self.0[0])
    }

    /// The owner, the region and its secret.
    pub(crate) fn open(self, this_job: u64, size: usize) -> Result<(Rank, u64, u64)> {
        let [job, owner, region, secret] = self.0.map(u64::from_le_bytes);
        if job != this_job || owner >= size as u64 {
            return Err(error!(
                Key,
                "the key is corrupt or from another job: get it from its owner"
            ));
        }
        Ok((owner as Rank, region, secret))
    }
}

/// What peers may do with an exposed region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Get.
    Read,
    /// Get, put, signals, and atomics on any element. The atomics run on a CPU of the owner's node.
    Write,
    /// Atomics on 8-byte integers, and nothing else. Where the job uses a NIC that has atomics,
    /// all of them go through it and need no CPU at the owner.
    Counter,
    /// Get and put, and atomics as for [`Access::Counter`].
    Words,
}

impl Access {
    pub(crate) const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Counter, Self::Words];

    /// Whether its atomics are a processor's or a NIC's own, and so need no locks.
    #[inline]
    pub(crate) fn is_for_words(self) -> bool {
        matches!(self, Self::Counter | Self::Words)
    }

    #[inline]
    pub(crate) fn allows(self, usage: Usage) -> bool {
        matches!(
            (self, usage),
            (Self::Write | Self::Words, _)
                | (Self::Read, Usage::Get)
                | (Self::Counter, Usage::Atomic)
        )
    }
}

/// The order of the bytes in a region's values. Typed operations convert to it and from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// The least significant byte comes first.
    Little,
    /// The most significant byte comes first.
    Big,
}

impl ByteOrder {
    /// This machine's.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };
    /// The other one.
    pub const FOREIGN: Self = if cfg!(target_endian = "big") { Self::Little } else { Self::Big };

    /// Whether it is not this machine's.
    #[inline]
    pub fn is_foreign(self) -> bool {
        self != Self::NATIVE
    }

    /// Turns a word from this machine's order into this one, or back.
    #[inline]
    pub(crate) fn convert(self, word: u64) -> u64 {
        if self.is_foreign() { word.swap_bytes() } else { word }
    }
}

/// The kinds of operation that an [`Access`] tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    Get,
    Put,
    Atomic,
}
