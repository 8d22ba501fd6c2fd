//! The objects of one kind, found by their handles with no lock.
//!
//! A handle's low 24 bits are the index of its slot. A predefined handle is nothing more, so it
//! takes the same path as any other. A created one also has its kind in bits 24 to 30, and the
//! number of its slot's earlier objects in the high half.
//!
//! Invariant: a slot's `mark` is the handle of the object in it with `LIVE` set, stored with Release
//! once the object is there. An empty slot's is the high half of its next handle. Slots are never
//! deallocated, so any number can be looked up.
//!
//! Vacant slots are in several lists, so that threads which make and free their own objects share no
//! lock. A slot always returns to the same list, so a list grows only with the objects that its
//! threads have made and that are alive at once.

use farside_transport::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use farside_transport::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicUsize};
use farside_transport::sync::thread_number;
use farside_transport::{BiasedGuard, BiasedLock};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;

/// Slots are allocated this many at a time. The first chunk holds the predefined objects.
pub const CHUNK: usize = if cfg!(loom) { 2 } else { 1 << 10 };
/// The number of slots.
pub const CAPACITY: usize = if cfg!(loom) { 8 } else { 1 << 24 };
/// The first slots lie in the table itself, which saves most lookups a load.
const NEAR: usize = 2 * CHUNK;
/// The first list of vacant slots is that of the first thread. Others take the rest in turn.
const LISTS: usize = if cfg!(loom) { 2 } else { 33 };
/// A list gets this many new slots at a time, so that few share a cache line with another list's.
const RUN: usize = if cfg!(loom) { 1 } else { 32 };
const INDEX: usize = CAPACITY - 1;
/// One more in the high half of a word.
const TURN: usize = 1 << 32;
const LIVE: usize = 1 << 63;

struct Slot<T> {
    mark: AtomicUsize,
    /// While the slot is vacant, the index of the next that is, or 0.
    next: AtomicU32,
    /// The number of its list.
    list: AtomicU8,
    value: UnsafeCell<MaybeUninit<T>>,
}

impl<T> Slot<T> {
    const fn new() -> Self {
        let value = UnsafeCell::new(MaybeUninit::uninit());
        Self { mark: AtomicUsize::new(0), next: AtomicU32::new(0), list: AtomicU8::new(0), value }
    }

    /// Returns the object's handle.
    ///
    /// # Safety
    /// The slot must be empty, and this thread's alone.
    #[inline(always)]
    unsafe fn fill(&self, kind: u8, index: usize, make: impl FnOnce(usize) -> T) -> usize {
        let handle = self.mark.load(Relaxed) | usize::from(kind) << 24 | index;
        // SAFETY: the caller has this empty slot to itself, and no lookup finds it until the store
        // below.
        unsafe { (*self.value.get()).write(make(handle)) };
        self.mark.store(handle | LIVE, Release);
        handle
    }

    #[inline(always)]
    fn has(&self, handle: usize) -> bool {
        self.mark.load(Acquire) == handle | LIVE
    }

    /// The handle of its object, if it has one whose low half is `low`.
    #[inline(always)]
    fn handle_ending(&self, low: u32) -> Option<usize> {
        let mark = self.mark.load(Relaxed);
        (mark as u32 == low && mark & LIVE != 0).then_some(mark ^ LIVE)
    }
}

/// A stack of vacant slots: the index of its top, or 0.
#[repr(align(128))]
struct List(BiasedLock<u32>);

/// Objects by their handles. It is meant for a `static`, where it is all zeroes and so takes memory
/// only as it fills. It never frees that.
pub struct Table<T> {
    near: [Slot<T>; NEAR],
    chunks: [AtomicPtr<Slot<T>>; CAPACITY / CHUNK],
    lists: [List; LISTS],
    /// How many slots after the first chunk have been given to a list.
    used: BiasedLock<usize>,
}

// SAFETY: a slot is marked live, with Release, only once its value is whole, and threads then share
// that only by reference. Any thread may take it out, which `Send` allows.
unsafe impl<T: Send + Sync> Sync for Table<T> {}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Table<T> {
    /// An empty table.
    pub const fn new() -> Self {
        Self {
            near: [const { Slot::new() }; NEAR],
            chunks: [const { AtomicPtr::new(std::ptr::null_mut()) }; CAPACITY / CHUNK],
            lists: [const { List(BiasedLock::unowned(0)) }; LISTS],
            used: BiasedLock::unowned(0),
        }
    }

    #[inline(always)]
    fn slot(&self, index: usize) -> Option<&Slot<T>> {
        self.near.get(index).or_else(|| {
            let chunk = self.chunks[index / CHUNK].load(Acquire);
            // SAFETY: a chunk has `CHUNK` slots, was stored with Release, and stays for ever.
            (!chunk.is_null()).then(|| unsafe { &*chunk.add(index % CHUNK) })
        })
    }

    #[inline(always)]
    fn find(&self, handle: usize) -> Option<&Slot<T>> {
        Some(&self.near[handle % NEAR])
            .filter(|it| it.has(handle))
            .or_else(|| self.find_far(handle))
    }

    #[cold]
    #[inline(never)]
    fn find_far(&self, handle: usize) -> Option<&Slot<T>> {
        self.slot(handle & INDEX).filter(|slot| slot.has(handle))
    }

    /// The object that `handle` names, if any.
    #[inline(always)]
    pub fn get(&self, handle: usize) -> Option<&T> {
        // SAFETY: `find` saw the live mark, which is stored only once the object is whole. Whoever
        // removes the object must first have ended this borrow.
        self.find(handle).map(|slot| unsafe { (*slot.value.get()).assume_init_ref() })
    }

    /// The same if the object is one of the first, which most are.
    #[inline(always)]
    pub fn get_near(&self, handle: usize) -> Option<&T> {
        let slot = &self.near[handle % NEAR];
        // SAFETY: `has` saw the live mark, which is stored only once the object is whole. Whoever
        // removes the object must first have ended this borrow.
        slot.has(handle).then(|| unsafe { (*slot.value.get()).assume_init_ref() })
    }

    /// The live handle whose low half is `low`, or else `low`.
    #[inline(always)]
    pub fn complete(&self, low: u32) -> usize {
        match self.near[low as usize % NEAR].handle_ending(low) {
            Some(handle) => handle,
            None => self.complete_far(low),
        }
    }

    /// It cannot unwind, so its caller needs no frame.
    #[cold]
    #[inline(never)]
    extern "C" fn complete_far(&self, low: u32) -> usize {
        let slot = self.slot(low as usize & INDEX);
        slot.and_then(|slot| slot.handle_ending(low)).unwrap_or(low as usize)
    }

    /// Adds the object that `make` builds from its handle, unless the table is full.
    #[inline(always)]
    pub fn insert(&self, kind: u8, make: impl FnOnce(usize) -> T) -> Option<usize> {
        let first = self.lists[0].0.try_enter().and_then(|top| self.pop(top));
        let (index, slot) = first.or_else(|| self.pop_own())?;
        // SAFETY: the slot has just been popped.
        Some(unsafe { slot.fill(kind, index, make) })
    }

    /// Adds a predefined object, unless it is there already.
    pub fn predefine(&self, handle: usize, value: T) {
        let slot = &self.near[..CHUNK][handle];
        let _alone = self.used.enter();
        if !slot.has(handle) {
            // SAFETY: the slot is empty, and the lock keeps other writers out.
            unsafe { (*slot.value.get()).write(value) };
            slot.mark.store(handle | LIVE, Release);
        }
    }

    /// Takes an object out.
    ///
    /// # Safety
    /// No borrow of it from [`Table::get`] may be used again, and no other thread may be removing it.
    #[inline(always)]
    pub unsafe fn remove(&self, handle: usize) -> Option<T> {
        // SAFETY: the caller has ended all borrows, and is the only thread that removes the object.
        // `vacate` gives it whole and only once, so it is moved out once.
        unsafe { self.vacate(handle, |value| value.assume_init_read()) }
    }

    /// Drops an object where it lies, which is quicker than moving it out.
    ///
    /// # Safety
    /// No borrow of it from [`Table::get`] may be used again, and no other thread may be removing it.
    #[inline(always)]
    pub unsafe fn destroy(&self, handle: usize) -> Option<()> {
        // SAFETY: the caller has ended all borrows, and is the only thread that removes the object.
        // `vacate` gives it whole and only once, so it is dropped once.
        unsafe { self.vacate(handle, |value| value.assume_init_drop()) }
    }

    /// Ends a handle, and has `take` dispose of its object before the slot can be used again.
    ///
    /// # Safety
    /// No borrow of the object may be used again, and no other thread may be removing it.
    #[inline(always)]
    unsafe fn vacate<R>(
        &self,
        handle: usize,
        take: impl FnOnce(&mut MaybeUninit<T>) -> R,
    ) -> Option<R> {
        // With `LIVE` set, a number that is no handle would pass its caller's test for a created one.
        let slot = self.find(handle).filter(|_| handle & LIVE == 0)?;
        slot.mark.store(handle.wrapping_add(TURN) & !LIVE & !(TURN - 1), Relaxed);
        // SAFETY: the handle finds nothing now, the caller has ended all borrows, and the slot is in no
        // list yet. So this is the only reference.
        let taken = take(unsafe { &mut *slot.value.get() });
        if handle & INDEX >= CHUNK {
            self.push(handle & INDEX, slot);
        }
        Some(taken)
    }

    #[inline(always)]
    fn push(&self, index: usize, slot: &Slot<T>) {
        let top = &mut *self.lists[usize::from(slot.list.load(Relaxed))].0.enter();
        slot.next.store(std::mem::replace(top, index as u32), Relaxed);
    }

    #[inline(always)]
    fn pop(&self, mut top: BiasedGuard<'_, u32>) -> Option<(usize, &Slot<T>)> {
        let index = Some(*top as usize).filter(|&index| index != 0)?;
        let slot = self.slot(index)?;
        *top = slot.next.load(Relaxed);
        Some((index, slot))
    }

    /// The number of this thread's list.
    #[inline(always)]
    #[cfg_attr(
        loom,
        expect(clippy::modulo_one, reason = "in a model, further threads share one list")
    )]
    fn own_list(&self) -> usize {
        self.lists[0].0.try_enter().map_or_else(|| 1 + thread_number() % (LISTS - 1), |_| 0)
    }

    #[inline(never)]
    fn pop_own(&self) -> Option<(usize, &Slot<T>)> {
        self.pop(self.lists[self.own_list()].0.enter()).or_else(|| self.grow())
    }

    /// Gives this thread's list slots that have never been used, and returns the first. When there
    /// are none left, it takes one from any list.
    #[cold]
    fn grow(&self) -> Option<(usize, &Slot<T>)> {
        self.lists[0].0.claim();
        let list = self.own_list();
        self.lists[list].0.claim();
        let Some(first) = self.next_run() else {
            return self.lists.iter().find_map(|list| self.pop(list.0.enter()));
        };
        let mut run = (first..first + RUN).filter_map(|index| Some((index, self.slot(index)?)));
        run.clone().for_each(|(_, slot)| slot.list.store(list as u8, Relaxed));
        let taken = run.next();
        run.rev().for_each(|(index, slot)| self.push(index, slot));
        taken
    }

    /// The index of the first of [`RUN`] slots that have never been used.
    fn next_run(&self) -> Option<usize> {
        let used = &mut *self.used.enter();
        let index = Some(CHUNK + *used).filter(|&index| index < CAPACITY)?;
        if index >= NEAR && index.is_multiple_of(CHUNK) {
            let chunk = Vec::leak((0..CHUNK).map(|_| Slot::new()).collect());
            self.chunks[index / CHUNK].store(chunk.as_mut_ptr(), Release);
        }
        *used += RUN;
        Some(index)
    }
}

#[test]
fn slots_that_another_thread_frees_are_used_again() {
    static TABLE: Table<usize> = Table::new();
    let mut slots = std::collections::BTreeSet::new();
    for _ in 0..100 {
        let handles = Vec::from_iter((0..RUN).map(|_| TABLE.insert(1, |it| it).unwrap()));
        slots.extend(handles.iter().map(|handle| handle & INDEX));
        // SAFETY: nothing borrows the objects, and each is removed once.
        let free = |handle| assert_eq!(unsafe { TABLE.remove(handle) }, Some(handle));
        std::thread::spawn(move || handles.into_iter().for_each(free)).join().unwrap();
    }
    assert!(slots.len() <= 2 * RUN, "{} slots", slots.len());
}
