//! One key for memory that is registered on every rail.
//!
//! Each adapter gives keys of its own, and the protocols carry one word. Its low half is the first
//! rail's key. Its high half is a *tag*, or 0 if there are no further keys. The tag names an entry of
//! the owner's *directory*, which a peer reads by RDMA, once, and then remembers.
//!
//! Invariant: no tag is given twice, so what a peer remembers is never wrong. An entry changes only
//! while no operation uses its memory.

use super::FURTHER_MAX;
use crate::lane::network::{Network, Registration, RemoteAddress, Rights};
use crate::lane::verbs::VerbsLane;
use crate::memory::mapping::Mapping;
use crate::{Raw, Result};
use rustc_hash::FxHashMap;

/// The most tagged registrations at a time: those of a full cache, and as many regions.
const ENTRIES: usize = 2048;

/// For each further rail, one more than the remote key, or 0. In the directory it is little-endian.
pub(super) type Entry = [u64; FURTHER_MAX];

/// The remote key that an entry gives for a further rail.
pub(super) fn remote_key(entry: &Entry, rail: usize) -> Option<u64> {
    u64::from_le(entry[rail]).checked_sub(1)
}

#[inline]
pub(super) fn is_tagged(key: u64) -> bool {
    key >> 32 != 0
}

fn place(key: u64) -> usize {
    (key >> 32) as usize % ENTRIES
}

/// Where in its owner's directory the entry of a tagged key is.
pub(super) fn entry_in(directory: RemoteAddress, key: u64) -> RemoteAddress {
    directory.skip(place(key) * size_of::<Entry>())
}

pub(super) struct Directory {
    memory: Mapping,
    pub address: RemoteAddress,
    /// The registrations on further rails, by the place of their entry.
    further: FxHashMap<usize, [Option<Registration>; FURTHER_MAX]>,
    tags: std::ops::RangeInclusive<u32>,
}

impl Directory {
    /// # Safety
    /// `first` must be dropped before the directory.
    pub unsafe fn new(first: &mut VerbsLane) -> Result<Self> {
        let memory = Mapping::private(ENTRIES * size_of::<Entry>(), "the keys of rails")?;
        let rights = Rights { remote_read: true, ..Rights::NONE };
        // A page that has never been written is the kernel's shared one, and must not be what is pinned.
        // SAFETY: the mapping is ours, and the caller keeps it for longer than the lane.
        let address = unsafe {
            memory.bytes().ptr().write_bytes(0, memory.bytes().len());
            first.register(memory.bytes(), rights)?.start
        };
        Ok(Self { memory, address, further: FxHashMap::default(), tags: 1..=u32::MAX })
    }

    /// Tags `first`, and enters what `register` gives for each further rail, if there is room.
    pub fn enter(
        &mut self,
        first: Registration,
        register: impl FnMut(usize) -> Option<Registration>,
    ) -> Registration {
        let Self { further, tags, .. } = self;
        let mut tags = tags.map(|tag| u64::from(tag) << 32).take(ENTRIES);
        let Some(tag) = tags.find(|&tag| !further.contains_key(&place(tag))) else { return first };
        let others = std::array::from_fn(register);
        if others.iter().all(Option::is_none) {
            return first;
        }
        let word = |it: &Option<Registration>| it.as_ref().map_or(0, |it| it.start.key + 1).to_le();
        let entry: Entry = others.each_ref().map(word);
        let room = self.memory.bytes().slice(place(tag) * size_of::<Entry>(), size_of::<Entry>());
        // SAFETY: the mapping is ours, and peers only read an entry once they have been told its tag.
        unsafe { room.copy_from(Raw::of(bytemuck::bytes_of(&entry))) };
        self.further.insert(place(tag), others);
        let start = RemoteAddress { key: tag | first.start.key, ..first.start };
        Registration { local_key: tag | first.local_key, start }
    }

    /// Takes out the further registrations of a local key.
    pub fn remove(&mut self, key: u64) -> [Option<Registration>; FURTHER_MAX] {
        is_tagged(key).then(|| self.further.remove(&place(key))).flatten().unwrap_or_default()
    }

    /// What stands for a tagged local key on a further rail.
    pub fn local_key(&self, key: u64, rail: usize) -> Option<u64> {
        Some(self.further.get(&place(key))?[rail].as_ref()?.local_key)
    }
}
