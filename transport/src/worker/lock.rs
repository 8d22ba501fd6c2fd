//! A lock that costs its usual thread two plain stores.
//!
//! The thread that creates or claims a lock is its *owner*. It enters by setting `inside` and finding
//! `barred` clear. Any other thread takes the mutex, sets `barred`, and waits for `inside` to
//! clear. That is Dekker's protocol, which needs a full fence between the store and the load on
//! both sides. The other thread pays for both, with `membarrier`.
//!
//! The agent lifts the bar when it leaves. A second thread of the program leaves it in place, so
//! from then on the lock is an ordinary mutex and nobody calls `membarrier` again.

use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use crate::sync::lock_api::RawMutex as _;
use crate::sync::{MembarrierCommand, RawMutex, membarrier, this_thread, yield_now};
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

/// A mutex that is nearly free for as long as only its owner uses it.
pub struct BiasedLock<T> {
    /// 0 while it has none. It changes only from that, with the mutex held.
    owner: AtomicUsize,
    /// Written by the owner alone.
    inside: AtomicBool,
    /// Written with the mutex held.
    barred: AtomicBool,
    /// A bare futex: a mutex that parks threads allocates the first time that it is contended.
    mutex: RawMutex,
    /// The thread that holds the mutex, or 0.
    holder: AtomicUsize,
    /// Threads that wait for the mutex.
    queued: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a `BiasedGuard`, and at most one exists at a time.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

/// Sole access to a lock's value.
pub struct BiasedGuard<'a, T> {
    lock: &'a BiasedLock<T>,
    way: Way,
    on_its_thread: PhantomData<*mut T>,
}

/// How a thread got in, and so how it must leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    Fast,
    Locked,
    /// It also set the bar, and will lift it.
    Barring,
}

impl<T> BiasedLock<T> {
    /// A lock that this thread owns.
    pub fn new(value: T) -> Self {
        let lock = Self::unowned(value);
        lock.claim();
        lock
    }

    /// An ordinary mutex, until a thread [claims](Self::claim) it. Apart from `value`, it is zeroes.
    pub const fn unowned(value: T) -> Self {
        Self {
            owner: AtomicUsize::new(0),
            inside: AtomicBool::new(false),
            barred: AtomicBool::new(false),
            mutex: RawMutex::INIT,
            holder: AtomicUsize::new(0),
            queued: AtomicUsize::new(0),
            value: UnsafeCell::new(value),
        }
    }

    /// Makes this thread the owner, unless there is one or the kernel has no `membarrier`.
    #[inline]
    pub fn claim(&self) {
        if self.owner.load(Relaxed) == 0 {
            self.become_owner();
        }
    }

    #[cold]
    fn become_owner(&self) {
        static CAN_BAR: LazyLock<bool> =
            LazyLock::new(|| membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok());
        if *CAN_BAR {
            let _guard = self.guard(self.acquire(true));
            let _ = self.owner.compare_exchange(0, this_thread(), Relaxed, Relaxed);
        }
    }

    #[inline(always)]
    fn is_owner(&self, thread: usize) -> bool {
        thread == self.owner.load(Relaxed)
    }

    /// Enters on a thread of the program.
    ///
    /// # Panics
    /// If this thread is inside already.
    #[inline(always)]
    pub fn enter(&self) -> BiasedGuard<'_, T> {
        self.try_enter().unwrap_or_else(|| self.guard(self.acquire(false)))
    }

    /// Enters if that takes only the two stores.
    #[inline(always)]
    pub fn try_enter(&self) -> Option<BiasedGuard<'_, T>> {
        if self.is_owner(this_thread()) && !self.inside.load(Relaxed) {
            self.inside.store(true, Relaxed);
            compiler_fence(SeqCst); // `membarrier` in `acquire` makes this a full fence
            if !self.barred.load(Acquire) {
                return Some(self.guard(Way::Fast));
            }
            self.inside.store(false, Release);
        }
        None
    }

    /// Enters for a short visit, after which the owner is as fast as before.
    pub(crate) fn visit(&self) -> BiasedGuard<'_, T> {
        self.guard(self.acquire(true))
    }

    /// Makes it an ordinary mutex for good, which suits a visitor that keeps coming.
    pub(crate) fn unbias(&self) {
        let _guard = self.guard(self.acquire(false));
        self.barred.store(true, SeqCst);
    }

    #[inline]
    fn guard(&self, way: Way) -> BiasedGuard<'_, T> {
        BiasedGuard { lock: self, way, on_its_thread: PhantomData }
    }

    /// Whether a thread waits to enter. Whoever loops inside should then make way.
    #[inline]
    pub(crate) fn is_awaited(&self) -> bool {
        self.queued.load(Relaxed) != 0
    }

    /// Whether this thread is inside already, as it is in a callback.
    pub(crate) fn is_held_here(&self) -> bool {
        let me = this_thread();
        self.holder.load(Relaxed) == me || self.is_owner(me) && self.inside.load(Relaxed)
    }

    #[cold]
    #[inline(never)]
    fn acquire(&self, visiting: bool) -> Way {
        let me = this_thread();
        assert!(!self.is_held_here(), "farside was called from inside one of its own callbacks");

        self.queued.fetch_add(1, Relaxed);
        self.mutex.lock();
        self.queued.fetch_sub(1, Relaxed);
        self.holder.store(me, Relaxed);

        let must_bar = !self.is_owner(me) && !self.is_owner(0) && !self.barred.load(Relaxed);
        if self.is_owner(me) {
            self.inside.store(true, Relaxed); // so that a nested `enter` comes here and panics
        } else if must_bar {
            self.barred.store(true, SeqCst);
            if membarrier(MembarrierCommand::PrivateExpedited).is_err() {
                crate::abort("membarrier stopped working, so threads cannot be kept apart");
            }
            while self.inside.load(Acquire) {
                yield_now();
            }
        }
        if must_bar && visiting { Way::Barring } else { Way::Locked }
    }

    #[cold]
    #[inline(never)]
    fn unlock(&self, way: Way) {
        if self.is_owner(this_thread()) {
            self.inside.store(false, Release); // still under the mutex
        }
        if way == Way::Barring {
            self.barred.store(false, Release);
        }
        self.holder.store(0, Relaxed);
        // SAFETY: a guard that came by `acquire` holds the mutex, and is dropped once, on its thread.
        unsafe { self.mutex.unlock() };
    }
}

impl<T> Drop for BiasedGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.way {
            Way::Fast => self.lock.inside.store(false, Release),
            way => self.lock.unlock(way),
        }
    }
}

impl<T> Deref for BiasedGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the lock's only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for BiasedGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the lock's only guard.
        unsafe { &mut *self.lock.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hint::black_box;
    use std::thread;

    fn bump(count: &mut u64) {
        *count = black_box(*count) + 1;
    }

    #[test]
    fn the_owner_and_a_visitor_exclude_each_other() {
        let lock = BiasedLock::new(0);
        let mut own = 0;
        thread::scope(|scope| {
            let visitor = scope.spawn(|| (0..2000).for_each(|_| bump(&mut lock.visit())));
            while !visitor.is_finished() {
                bump(&mut lock.enter());
                own += 1;
            }
        });
        assert_eq!(*lock.enter(), own + 2000);
        assert_eq!(lock.enter().way, Way::Fast, "the owner is fast again");
    }

    #[test]
    fn further_threads_share_the_mutex() {
        let lock = BiasedLock::new(0);
        let work = || (0..50_000).for_each(|_| bump(&mut lock.enter()));
        thread::scope(|scope| {
            scope.spawn(work);
            scope.spawn(work);
            work();
        });
        assert_eq!(*lock.visit(), 150_000);
        assert_eq!(lock.enter().way, Way::Locked);
    }

    #[test]
    #[should_panic(expected = "inside one of its own callbacks")]
    fn entering_twice_panics() {
        let lock = BiasedLock::new(());
        let _first = lock.enter();
        lock.enter();
    }
}
