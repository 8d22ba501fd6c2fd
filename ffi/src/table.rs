//! The objects of one kind, found by their handles with no lock.
//!
//! A handle's low 24 bits are the index of its slot. A predefined handle is nothing more, so it
//! takes the same path as any other. A created one also has its kind in bits 24 to 30, and the
//! number of its slot's earlier objects in the high half.
//!
//! Invariant: a slot's `handle` is that of the object in it, stored with Release once the object is
//! there. In an empty slot it has the index inverted, so it equals no number that leads there.
//! Slots are never deallocated, so any number can be looked up.

use parking_lot::Mutex;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

/// Slots are allocated this many at a time. The first chunk holds the predefined objects.
pub const CHUNK: usize = 1 << 10;
/// The number of slots.
pub const CAPACITY: usize = 1 << 24;
const INDEX: usize = CAPACITY - 1;
/// One more in the high half of a word.
const TURN: usize = 1 << 32;

struct Slot<T> {
    handle: AtomicUsize,
    /// While the slot is vacant, the index of the next that is, or 0.
    next: AtomicU32,
    value: UnsafeCell<MaybeUninit<T>>,
}

/// Objects by their handles. It is meant for a `static`, and never frees its memory.
pub struct Table<T> {
    chunks: [AtomicPtr<Slot<T>>; CAPACITY / CHUNK],
    /// A stack of vacant slots: the top's index, below a count of pops that defeats ABA.
    vacant: AtomicU64,
    /// The number of the last chunk. Held while adding a chunk or a predefined object.
    last_chunk: Mutex<usize>,
    objects: PhantomData<T>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Table<T> {
    /// An empty table.
    pub const fn new() -> Self {
        Self {
            chunks: [const { AtomicPtr::new(std::ptr::null_mut()) }; CAPACITY / CHUNK],
            vacant: AtomicU64::new(0),
            last_chunk: Mutex::new(0),
            objects: PhantomData,
        }
    }

    #[inline(always)]
    fn slot(&self, handle: usize) -> Option<&Slot<T>> {
        let chunk = self.chunks[(handle & INDEX) / CHUNK].load(Acquire);
        // SAFETY: a chunk has `CHUNK` slots, was stored with Release, and stays for ever.
        (!chunk.is_null()).then(|| unsafe { &*chunk.add(handle % CHUNK) })
    }

    /// The object that `handle` names, if any.
    #[inline(always)]
    pub fn get(&self, handle: usize) -> Option<&T> {
        let slot = self.slot(handle).filter(|slot| slot.handle.load(Acquire) == handle)?;
        // SAFETY: by the invariant the object is there, and `remove` is not called while it is borrowed.
        Some(unsafe { (*slot.value.get()).assume_init_ref() })
    }

    /// The live handle whose low half is `low`.
    pub fn complete(&self, low: u32) -> Option<usize> {
        let handle = self.slot(low as usize)?.handle.load(Relaxed);
        (handle as u32 == low).then_some(handle)
    }

    /// Adds the object that `make` builds from its handle, unless the table is full.
    #[inline]
    pub fn insert(&self, kind: u8, make: impl FnOnce(usize) -> T) -> Option<usize> {
        let (index, slot) = self.pop()?;
        let handle = slot.handle.load(Relaxed) & !(TURN - 1) | usize::from(kind) << 24 | index;
        // SAFETY: a popped slot is this thread's alone until its handle is stored.
        unsafe { (*slot.value.get()).write(make(handle)) };
        slot.handle.store(handle, Release);
        Some(handle)
    }

    /// Adds a predefined object, unless it is there already.
    pub fn predefine(&self, handle: usize, value: T) {
        assert!(handle < CHUNK);
        let _growing = self.last_chunk.lock();
        let slot = self.slot(handle).unwrap_or_else(|| &self.allocate(0)[handle]);
        if slot.handle.load(Relaxed) != handle {
            // SAFETY: the slot is empty, and the lock keeps other writers out.
            unsafe { (*slot.value.get()).write(value) };
            slot.handle.store(handle, Release);
        }
    }

    /// Takes an object out.
    ///
    /// # Safety
    /// No borrow of it from [`Table::get`] may be used again, and no other thread may be removing it.
    #[inline]
    pub unsafe fn remove(&self, handle: usize) -> Option<T> {
        // SAFETY: the slot is marked empty next, so the object is moved out once.
        let value = unsafe { std::ptr::read(self.get(handle)?) };
        let slot = self.slot(handle)?;
        slot.handle.store((handle ^ INDEX).wrapping_add(TURN), Relaxed);
        if handle >= CHUNK {
            self.push(handle & INDEX, slot);
        }
        Some(value)
    }

    #[inline]
    fn pop(&self) -> Option<(usize, &Slot<T>)> {
        loop {
            let top = self.vacant.load(Acquire);
            let index = top as usize & INDEX;
            if index == 0 {
                self.grow()?;
                continue;
            }
            let slot = self.slot(index)?;
            let below = (top ^ index as u64).wrapping_add(TURN as u64);
            let below = below | u64::from(slot.next.load(Relaxed));
            if self.vacant.compare_exchange_weak(top, below, Acquire, Relaxed).is_ok() {
                return Some((index, slot));
            }
        }
    }

    #[inline]
    fn push(&self, index: usize, slot: &Slot<T>) {
        let _always_ok = self.vacant.fetch_update(Release, Relaxed, |top| {
            slot.next.store(top as u32, Relaxed);
            Some(top & !(INDEX as u64) | index as u64)
        });
    }

    #[cold]
    fn grow(&self) -> Option<()> {
        let mut last = self.last_chunk.lock();
        *last = Some(*last + 1).filter(|&next| next < self.chunks.len())?;
        for (offset, slot) in self.allocate(*last).iter().enumerate().rev() {
            self.push(*last * CHUNK + offset, slot);
        }
        Some(())
    }

    fn allocate(&self, chunk: usize) -> &[Slot<T>] {
        let empty = |offset| Slot {
            handle: AtomicUsize::new((chunk * CHUNK + offset) ^ INDEX),
            next: AtomicU32::new(0),
            value: UnsafeCell::new(MaybeUninit::uninit()),
        };
        let slots: &[_] = Vec::leak((0..CHUNK).map(empty).collect());
        self.chunks[chunk].store(slots.as_ptr().cast_mut(), Release);
        slots
    }
}
