//! Exposed bytes under either memory model (MPI 5.0, section 12.4).
//!
//! In the separate model, peers reach a *public* copy, and the owner uses a *private* one. A *twin*
//! holds what the two last agreed on. Publishing and refreshing each write only the bytes that differ
//! from the twin, so a store never overwrites a put to its neighbour, nor a put a store.
//!
//! Invariant: where the private copy differs from the twin, the owner has stored since it last
//! published. Where the public one does, a peer has written since the last refresh.

use farside_transport::{Exposure, Key, Memory, Raw, Region, Result, Transport, error};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

/// How an owner's loads and stores relate to its peers' accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// There is one copy, which all of them reach.
    Unified,
    /// The owner has a private copy, and peers access a public one. The owner's stores are
    /// *published* by `unlock`, `unlock_all`, `fence`, `post` and `sync`. Peers' writes are
    /// *refreshed* by `lock`, `lock_all`, `fence`, `wait`, `sync` and `free`. Each call covers all
    /// of the caller's memory, whichever target it names.
    Separate,
}

/// Which way bytes go between the copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The owner's stores go to the public copy.
    Publish,
    /// Peers' writes go to the private copy.
    Refresh,
}

/// Exposed bytes under either memory model, as their owner holds them.
pub struct WindowMemory {
    public: Region,
    /// What the owner loads and stores.
    own: Raw,
    copies: Option<Copies>,
}

struct Copies {
    public: Raw,
    private: Memory,
    twin: Mutex<Memory>,
}

impl WindowMemory {
    /// Exposes `memory` itself, or else a public copy of it in library memory.
    pub fn expose(
        transport: &Transport,
        memory: Memory,
        exposure: Exposure,
        model: Model,
    ) -> Result<Self> {
        let own = memory.bytes();
        if model == Model::Unified {
            return Ok(Self { public: transport.expose(memory, exposure), own, copies: None });
        }
        let allocate = || transport.allocate(own.len());
        let (mut public, mut twin) = match allocate().and_then(|it| Ok((it, allocate()?))) {
            Ok(copies) => copies,
            Err(refusal) => return Err(refusal.with_memory(vec![memory])),
        };
        twin.as_mut_slice().copy_from_slice(memory.as_slice());
        public.as_mut_slice().copy_from_slice(twin.as_slice());
        let copies = Copies { public: public.bytes(), private: memory, twin: Mutex::new(twin) };
        Ok(Self { public: transport.expose(public, exposure), own, copies: Some(copies) })
    }

    /// What a peer needs in order to attach.
    pub fn key(&self) -> Key {
        self.public.key()
    }

    /// [`Region::wait_until`], on what peers reach. It refreshes nothing.
    pub fn wait_until(&self, offset: usize, ready: impl Fn(u64) -> bool) -> Result<u64> {
        self.public.wait_until(offset, ready)
    }

    /// What the owner loads and stores. It is valid while this lives.
    pub fn own(&self) -> Raw {
        self.own
    }

    /// Copies the owner's bytes at `offset` into `into`. It panics if they are out of range.
    pub(crate) fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: `slice` checks the range, and the bytes live as long as `self`. Lending them
        // mutably takes `&mut self`, so no such reference exists. The copy tolerates a concurrent
        // write by a peer or NIC.
        unsafe { Raw::of_mut(into).copy_from(self.own.slice(offset, into.len())) };
        fence(Acquire); // it may have been a flag, which later reads must not pass
    }

    /// Copies `from` to the owner's bytes at `offset`. It panics if they are out of range.
    pub(crate) fn write(&self, offset: usize, from: &[u8]) {
        // SAFETY: `slice` checks the range, and the bytes live as long as `self`. No reference
        // covers them: `Separate` never calls this, and `Window` lends the private copy only
        // through `&mut self`. The copy tolerates concurrent accesses by a peer or NIC.
        unsafe { self.own.slice(offset, from.len()).copy_from(Raw::of(from)) };
    }

    /// The private copy, if there is one. A wrapper that lends this slice out through `&self` must
    /// require `&mut self` for [sync](Self::sync) and [write](Self::write), which change it.
    pub(crate) fn private(&self) -> Option<&[u8]> {
        self.copies.as_ref().map(|copies| copies.private.as_slice())
    }

    pub(crate) fn private_mut(&mut self) -> Option<&mut [u8]> {
        self.copies.as_mut().map(|copies| copies.private.as_mut_slice())
    }

    /// Brings one copy of the bytes in `range` up to date. In the unified model it is only a fence.
    pub fn sync(&self, flow: Flow, range: Range<usize>) -> Result<()> {
        let Range { start, end } = range;
        let size = self.own.len();
        if start > end || end > size {
            return Err(error!(Range, "bytes {start} to {end} are not inside a region of {size}"));
        }
        fence(SeqCst);
        if let Some(copies) = &self.copies {
            // SAFETY: `self.public` owns the public copy, and is alive.
            unsafe { copies.sync(flow, range) };
            fence(SeqCst);
        }
        Ok(())
    }

    /// Waits until no peer can reach it, and returns the owner's memory with all that they wrote.
    pub fn revoke(self) -> Result<Memory> {
        let public = self.public.revoke()?;
        let Some(copies) = self.copies else { return Ok(public) };
        // SAFETY: revoking has moved the public copy into `public`, which is still alive.
        unsafe { copies.sync(Flow::Refresh, 0..public.bytes().len()) };
        Ok(copies.private)
    }
}

impl Copies {
    /// # Safety
    /// The public copy must be valid.
    unsafe fn sync(&self, flow: Flow, range: Range<usize>) {
        let [private, public] =
            [self.private.bytes(), self.public].map(|copy| copy.slice(range.start, range.len()));
        let (from, to) = if flow == Flow::Publish { (private, public) } else { (public, private) };
        let mut twin = self.twin.lock();
        // SAFETY: `self` owns the private copy, and the caller guarantees that the public one is
        // valid. All three slices have the length of `range`. No reference to the private copy
        // exists, because `Window` and `Separate` need `&mut self` either to lend it or to sync it.
        unsafe { carry_changes(from, &mut twin.as_mut_slice()[range], to) }
    }
}

/// Copies to `twin` and `to` the bytes in which `from` differs from `twin`. It reads each byte of
/// `from` once, so one that changes meanwhile still differs next time.
///
/// # Safety
/// `from` must be valid for reads and `to` for writes. Both have the length of `twin`.
unsafe fn carry_changes(from: Raw, twin: &mut [u8], to: Raw) {
    const BLOCK: usize = 1024;
    let mut snapshot = [0; BLOCK];
    for (at, old) in (0..).step_by(BLOCK).zip(twin.chunks_mut(BLOCK)) {
        let new = &mut snapshot[..old.len()];
        // SAFETY: the caller guarantees that `from` is readable, and `new` is a local buffer of the
        // slice's length.
        unsafe { Raw::of_mut(new).copy_from(from.slice(at, old.len())) };
        if new != old {
            let to = to.slice(at, old.len()).ptr();
            for index in (0..old.len()).filter(|&index| new[index] != old[index]) {
                // SAFETY: the caller guarantees that `to` is writable, and `index` is inside the
                // checked slice of it.
                unsafe { farside_datatype::racing::Chunk::store(new[index], to.add(index)) };
            }
            old.copy_from_slice(new);
        }
    }
}
