//! How an origin finds the region that an address of a dynamic window lies in.
//!
//! The owner appends each region that it attaches to an exposed *log*, whose key is in its signal
//! area. Whenever an origin does not know an address, it reads the entries that are new to it. A
//! full log is replaced by one that lists only the regions that are still attached.
//!
//! Invariant: detaching a region revokes its key, so a stale entry gives no access to memory.

use super::signals::SignalArea;
use crate::WindowMemory;
use bytemuck::{Pod, Zeroable};
use farside_transport::{
    Access, ErrorKind, Exposure, Key, Memory, Region, Remote, Result, Transport, error,
};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Origins read this many entries at a time. A log's capacity is a multiple of it.
const BATCH: usize = 64;

/// One attached region in the log. Its numbers are little-endian.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    start: u64,
    end: u64,
    key: Key,
    /// A hash of the other fields. It tells a valid entry from one that is still empty, or was read
    /// while it was being written.
    seal: u64,
}

impl Entry {
    fn of(exposed: &WindowMemory) -> Self {
        let Range { start, end } = addresses(exposed);
        let [start, end] = [start, end].map(|address| (address as u64).to_le());
        let entry = Self { start, end, key: exposed.key(), seal: 0 };
        Self { seal: entry.digest(), ..entry }
    }

    fn digest(&self) -> u64 {
        let sealed = &bytemuck::bytes_of(self)[..std::mem::offset_of!(Self, seal)];
        let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        sealed.iter().fold(1, mix).to_le()
    }
}

fn addresses(exposed: &WindowMemory) -> Range<usize> {
    let start = exposed.own().ptr().addr();
    start..start + exposed.own().len()
}

/// What this rank has attached.
#[derive(Default)]
pub(super) struct Directory {
    /// The attached regions, by their first address.
    pub memories: BTreeMap<usize, WindowMemory>,
    log: Option<Region>,
    logged: usize,
}

impl Directory {
    /// Fails if `bytes` overlap what is attached.
    pub fn check_vacant(&self, bytes: Range<usize>) -> Result<()> {
        let before = self.memories.range(..bytes.end.max(bytes.start + 1)).next_back();
        match before.map(|(_, exposed)| addresses(exposed)) {
            Some(taken) if taken.end > bytes.start || taken.start == bytes.start => Err(error!(
                Argument,
                "the memory at {bytes:#x?} overlaps {taken:#x?}, which is attached. Detach that first"
            )),
            _ => Ok(()),
        }
    }

    pub fn insert(
        &mut self,
        transport: &Transport,
        signals: &SignalArea,
        exposed: WindowMemory,
    ) -> Result<()> {
        let (entry, at) = (Entry::of(&exposed), self.logged * size_of::<Entry>());
        self.memories.insert(addresses(&exposed).start, exposed);
        if let Some(log) = self.log.as_ref().filter(|log| at < log.size()) {
            self.logged += 1;
            return log.write(at, bytemuck::bytes_of(&entry));
        }
        let mut entries: Vec<_> = self.memories.values().map(Entry::of).collect();
        self.logged = entries.len();
        entries.resize((2 * self.logged).next_multiple_of(BATCH), Entry::zeroed());
        let exposure = Exposure { register: false, ..Exposure::new(Access::Write) };
        let log = transport.expose(Memory::from_vec(entries), exposure);
        signals.show_directory(log.key())?;
        self.log = Some(log);
        Ok(())
    }
}

/// What an origin knows of one target's directory.
pub(super) struct Listing<R> {
    log: Option<(Key, Remote)>,
    read: usize,
    /// The known regions, by their first address. They do not overlap.
    regions: BTreeMap<u64, Listed<R>>,
}

struct Listed<R> {
    end: u64,
    key: Key,
    remote: Option<Arc<R>>,
}

impl<R> Default for Listing<R> {
    fn default() -> Self {
        Self { log: None, read: 0, regions: BTreeMap::new() }
    }
}

/// Turns the error for a stale key into `None`.
fn unless_stale<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Key => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl<R: super::Reach> Listing<R> {
    /// The attached region that holds `address`, with all its addresses.
    pub fn find(&mut self, signals: &Remote, address: u64) -> Result<Option<(Arc<R>, Range<u64>)>> {
        if let Some(found) = self.recall(signals.transport(), address)? {
            return Ok(Some(found));
        }
        let mut key = SignalArea::directory_of(signals)?;
        while unless_stale(self.read_on(signals.transport(), key))?.is_none() {
            // The owner has replaced the log meanwhile, or else it has none.
            let tried = std::mem::replace(&mut key, SignalArea::directory_of(signals)?);
            if key == tried {
                break;
            }
        }
        self.recall(signals.transport(), address)
    }

    fn recall(
        &mut self,
        transport: &Transport,
        address: u64,
    ) -> Result<Option<(Arc<R>, Range<u64>)>> {
        let before = self.regions.range_mut(..=address).next_back();
        let Some((&start, listed)) = before.filter(|(_, listed)| address < listed.end) else {
            return Ok(None);
        };
        if listed.remote.is_none() {
            listed.remote = unless_stale(R::attach(transport, listed.key))?.map(Arc::new);
        }
        let end = listed.end;
        let live = listed.remote.clone().filter(|remote| remote.bytes().is_live());
        if live.is_none() {
            self.regions.remove(&start);
        }
        Ok(live.map(|remote| (remote, start..end)))
    }

    fn read_on(&mut self, transport: &Transport, key: Key) -> Result<()> {
        if self.log.as_ref().is_none_or(|log| log.0 != key) {
            (self.log, self.read) = (Some((key, transport.attach(key)?)), 0);
            self.regions.retain(|_, it| it.remote.as_ref().is_some_and(|it| it.bytes().is_live()));
        }
        loop {
            let (_, log) = self.log.as_ref().expect("it has just been attached");
            let unread = log.size() / size_of::<Entry>() - self.read;
            let batch = &mut [Entry::zeroed(); BATCH][..unread.min(BATCH)];
            log.get(self.read * size_of::<Entry>(), bytemuck::cast_slice_mut(batch))?;
            let whole = batch.iter().take_while(|entry| entry.seal == entry.digest());
            if whole.map(|entry| self.note(entry)).count() < BATCH {
                return Ok(());
            }
        }
    }

    /// Records the next entry of the log. Any known region that it overlaps must have been
    /// detached, and is forgotten.
    fn note(&mut self, &Entry { start, end, key, .. }: &Entry) {
        self.read += 1;
        let (start, end) = (u64::from_le(start), u64::from_le(end));
        if self.regions.get(&start).is_some_and(|listed| listed.key == key) {
            return;
        }
        while let Some((&other, listed)) = self.regions.range(..end).next_back()
            && listed.end > start
        {
            self.regions.remove(&other);
        }
        self.regions.insert(start, Listed { end, key, remote: None });
    }
}
