//! Memory that can be exposed, with whatever keeps it alive.

pub(crate) mod arena;
pub(crate) mod cache;
pub(crate) mod crossing;
pub(crate) mod cursor;
pub(crate) mod data;
pub(crate) mod headroom;
pub(crate) mod mapping;
pub(crate) mod raw;
pub(crate) mod registration;
pub(crate) mod shared;
mod vector;
pub(crate) mod word;

use crate::Raw;
use crate::memory::arena::{Arena, Block};
use crate::memory::shared::{Segment, SharedFile};
use crate::memory::vector::Vector;
use bytemuck::Pod;
use std::sync::Arc;

/// Initialized bytes that stay in place while this value lives.
pub struct Memory {
    bytes: Raw,
    keeper: Keeper,
}

enum Keeper {
    Library(Segment),
    Carved(Block),
    Vector(Vector),
    Caller,
}

impl Memory {
    /// No bytes.
    pub const EMPTY: Self = Self { bytes: Raw::EMPTY, keeper: Keeper::Caller };

    pub(crate) fn library(segment: Segment, len: usize) -> Self {
        Self { bytes: segment.bytes().slice(0, len), keeper: Keeper::Library(segment) }
    }

    /// The first `len` bytes of a block.
    pub(crate) fn carved(block: Block, len: usize) -> Self {
        Self { bytes: block.bytes().slice(0, len), keeper: Keeper::Carved(block) }
    }

    /// If it was carved from `arena`, the index and the bytes of the step that it lies in.
    pub(crate) fn step_in(&self, arena: &Arc<Arena>) -> Option<(usize, Raw)> {
        if let Keeper::Carved(block) = &self.keeper { block.step_in(arena) } else { None }
    }

    /// Takes ownership of a vector, whose elements stay where they are.
    #[inline]
    pub fn from_vec<T: Pod + Send + Sync>(vector: Vec<T>) -> Self {
        let (vector, bytes) = Vector::new(vector);
        Self { bytes, keeper: Keeper::Vector(vector) }
    }

    /// Memory that the caller keeps alive.
    ///
    /// # Safety
    /// `bytes` must be initialized and valid for reads until this value has been dropped or has come
    /// back from a revocation. If they are exposed for more than reading, or reach
    /// [`as_mut_slice`](Self::as_mut_slice), they must also take writes of any value, and be behind
    /// no reference.
    pub unsafe fn borrowed(bytes: Raw) -> Self {
        Self { bytes, keeper: Keeper::Caller }
    }

    /// The vector that [`Memory::from_vec`] took, if it was one of `T`.
    #[inline]
    pub fn into_vec<T: Pod>(self) -> Option<Vec<T>> {
        match self.keeper {
            Keeper::Vector(vector) => vector.into_vec(),
            Keeper::Library(_) | Keeper::Carved(_) | Keeper::Caller => None,
        }
    }

    /// Its address and length.
    #[inline]
    pub fn bytes(&self) -> Raw {
        self.bytes
    }

    /// Its contents. Exposing consumes the `Memory`, so no peer can reach the bytes while anyone
    /// has it.
    #[inline]
    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: the keeper holds the bytes for as long as `self` lives, and they are initialized.
        // They are not exposed, so no peer or NIC writes them.
        unsafe { std::slice::from_raw_parts(self.bytes.ptr(), self.bytes.len()) }
    }

    /// Its contents, to change.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: the keeper holds the bytes for as long as `self` lives, and they are initialized.
        // They are not exposed, and `&mut self` excludes other references. If they are a vector's
        // elements, those are `Pod`, so any bytes are valid.
        unsafe { std::slice::from_raw_parts_mut(self.bytes.ptr(), self.bytes.len()) }
    }

    /// Its offset in `shared`, if the node's ranks can map it from there. That includes borrowed
    /// memory which turns out to be library memory.
    pub(crate) fn offset_in(&self, shared: &Arc<SharedFile>) -> Option<u64> {
        match &self.keeper {
            Keeper::Library(segment) => segment.offset_in(shared),
            Keeper::Carved(block) => block.offset_in(shared),
            Keeper::Caller if !self.bytes.is_empty() => shared.locate(self.bytes),
            Keeper::Vector(_) | Keeper::Caller => None,
        }
    }
}
