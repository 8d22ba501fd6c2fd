//! Stands in for `std::sync::atomic`. Its atomics have the size of the real ones and start as zero,
//! and their values are in their shadows.

pub use std::sync::atomic::Ordering;

use super::meet_membarrier;
use crate::execution::{read, shadows, write};
use Ordering::Relaxed;
use std::cell::{RefCell, UnsafeCell};
use std::panic::Location;

thread_local! {
    /// The site whose ordering is taken away.
    pub static WEAKENED: RefCell<Option<String>> = const { RefCell::new(None) };
    /// Those that have asked for more than `Relaxed`, and whether each is that one.
    pub static SITES: RefCell<Vec<(&'static Location<'static>, bool)>> = RefCell::default();
}

/// Notes the caller's site, and returns whether it is to keep its ordering.
#[track_caller]
pub fn is_intact() -> bool {
    let site = Location::caller();
    SITES.with_borrow_mut(|sites| {
        if let Some(&(_, is_weak)) = sites.iter().find(|known| std::ptr::eq(known.0, site)) {
            return !is_weak;
        }
        let is_weak = WEAKENED.with_borrow(|weak| *weak == Some(site.to_string()));
        sites.push((site, is_weak));
        !is_weak
    })
}

#[track_caller]
fn granted(order: Ordering) -> Ordering {
    if order != Relaxed && is_intact() { order } else { Relaxed }
}

#[track_caller]
pub fn fence(order: Ordering) {
    if is_intact() {
        loom::sync::atomic::fence(order);
    }
}

/// It orders nothing between threads, except against a `membarrier`.
#[track_caller]
pub fn compiler_fence(_: Ordering) {
    if is_intact() {
        meet_membarrier();
    }
}

/// A value on its way into an atomic, and out.
pub trait Word: Copy {
    fn pack(self) -> u64;
    fn unpack(bits: u64) -> Self;
}

macro_rules! integers {
    ($($name:ident: $type:ty),*) => {$(
        pub type $name = Atomic<$type>;

        impl Word for $type {
            fn pack(self) -> u64 {
                self as _
            }

            fn unpack(bits: u64) -> Self {
                bits as _
            }
        }
    )*};
}

integers!(AtomicU8: u8, AtomicU32: u32, AtomicU64: u64, AtomicUsize: usize);

pub type AtomicBool = Atomic<bool>;

impl Word for bool {
    fn pack(self) -> u64 {
        self.into()
    }

    fn unpack(bits: u64) -> Self {
        bits != 0
    }
}

pub type AtomicPtr<T> = Atomic<*mut T>;

/// Whoever first stores a pointer has written its target, and whoever loads it will read that.
impl<T> Word for *mut T {
    fn pack(self) -> u64 {
        if !self.is_null() && !shadows().is_published.of(self).replace(true) {
            write(self);
        }
        self.expose_provenance() as u64
    }

    fn unpack(bits: u64) -> Self {
        let pointer = std::ptr::with_exposed_provenance_mut(bits as usize);
        read(pointer);
        pointer
    }
}

#[derive(Default)]
#[repr(transparent)]
pub struct Atomic<T>(UnsafeCell<T>);

// SAFETY: the cell is never accessed.
unsafe impl<T> Sync for Atomic<T> {}

impl<T: Word> From<T> for Atomic<T> {
    fn from(zero: T) -> Self {
        Self::new(zero)
    }
}

macro_rules! updates {
    ($($name:ident),*) => {$(
        #[track_caller]
        pub fn $name(&self, value: T, order: Ordering) -> T {
            T::unpack(shadows().words.of(self).$name(value.pack(), granted(order)))
        }
    )*};
}

impl<T: Word> Atomic<T> {
    pub const fn new(zero: T) -> Self {
        Self(UnsafeCell::new(zero))
    }

    /// # Safety
    /// `place` must be aligned, and valid during `'a`.
    pub unsafe fn from_ptr<'a>(place: *mut T) -> &'a Self {
        // SAFETY: the caller keeps `place` aligned and valid during `'a`, and the type is transparent.
        unsafe { &*place.cast() }
    }

    pub fn as_ptr(&self) -> *mut T {
        self.0.get()
    }

    #[track_caller]
    pub fn load(&self, order: Ordering) -> T {
        T::unpack(shadows().words.of(self).load(granted(order)))
    }

    #[track_caller]
    pub fn store(&self, value: T, order: Ordering) {
        let (shadows, order) = (shadows(), granted(order));
        // loom leaves a store unordered with another thread's swap, so a lock would stay taken.
        match shadows.is_swapped.of(self).get() {
            true => _ = shadows.words.of(self).swap(value.pack(), order),
            false => shadows.words.of(self).store(value.pack(), order),
        }
    }

    #[track_caller]
    pub fn swap(&self, value: T, order: Ordering) -> T {
        shadows().is_swapped.of(self).set(true);
        T::unpack(shadows().words.of(self).swap(value.pack(), granted(order)))
    }

    updates!(fetch_add, fetch_sub, fetch_or, fetch_and);

    #[track_caller]
    pub fn compare_exchange(&self, old: T, new: T, won: Ordering, lost: Ordering) -> Result<T, T> {
        let (won, lost) = (granted(won), granted(lost));
        let outcome = shadows().words.of(self).compare_exchange(old.pack(), new.pack(), won, lost);
        outcome.map(T::unpack).map_err(T::unpack)
    }

    #[track_caller]
    pub fn compare_exchange_weak(&self, old: T, new: T, a: Ordering, b: Ordering) -> Result<T, T> {
        self.compare_exchange(old, new, a, b)
    }

    #[track_caller]
    pub fn fetch_update(
        &self,
        won: Ordering,
        lost: Ordering,
        mut update: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let update = |bits| update(T::unpack(bits)).map(T::pack);
        let outcome = shadows().words.of(self).fetch_update(granted(won), granted(lost), update);
        outcome.map(T::unpack).map_err(T::unpack)
    }
}
