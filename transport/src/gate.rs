//! A lock that costs its usual thread two plain stores.
//!
//! The thread that creates a gate is its *owner*. It enters by setting `inside` and finding
//! `barred` clear. Any other thread takes the mutex, sets `barred`, and waits for `inside` to
//! clear. That is Dekker's protocol, which needs a full fence between the store and the load on
//! both sides. The other thread pays for both, with `membarrier`.
//!
//! The agent lifts the bar when it leaves. A second thread of the program leaves it in place, so
//! from then on the gate is an ordinary mutex and nobody calls `membarrier` again.

use rustix::thread::{MembarrierCommand, membarrier};
use rustix_futex_sync::RawMutex;
use rustix_futex_sync::lock_api::RawMutex as _;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::thread;

pub(crate) struct Gate<T> {
    owner: usize,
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

// SAFETY: the value is reached only through a `Pass`, and at most one exists at a time.
unsafe impl<T: Send> Sync for Gate<T> {}

/// Sole access to a gate's value.
pub(crate) struct Pass<'a, T> {
    gate: &'a Gate<T>,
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

/// A number that no other live thread has.
#[inline]
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

impl<T> Gate<T> {
    pub fn new(value: T) -> Self {
        let can_bias = membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok();
        Self {
            owner: this_thread(),
            inside: AtomicBool::new(false),
            barred: AtomicBool::new(!can_bias),
            mutex: RawMutex::INIT,
            holder: AtomicUsize::new(0),
            queued: AtomicUsize::new(0),
            value: UnsafeCell::new(value),
        }
    }

    /// Enters on a thread of the program.
    ///
    /// # Panics
    /// If this thread is inside already.
    #[inline]
    pub fn enter(&self) -> Pass<'_, T> {
        if this_thread() == self.owner && !self.inside.load(Relaxed) {
            self.inside.store(true, Relaxed);
            compiler_fence(SeqCst); // `membarrier` in `lock` makes this a full fence
            if !self.barred.load(Acquire) {
                return self.pass(Way::Fast);
            }
            self.inside.store(false, Release);
        }
        self.pass(self.lock(false))
    }

    /// Enters for a short visit, after which the owner is as fast as before.
    pub fn visit(&self) -> Pass<'_, T> {
        self.pass(self.lock(true))
    }

    /// Makes it an ordinary mutex for good, which suits a visitor that keeps coming.
    pub fn unbias(&self) {
        let _pass = self.pass(self.lock(false));
        self.barred.store(true, SeqCst);
    }

    #[inline]
    fn pass(&self, way: Way) -> Pass<'_, T> {
        Pass { gate: self, way, on_its_thread: PhantomData }
    }

    /// Whether a thread waits to enter. Whoever loops inside should then make way.
    #[inline]
    pub fn is_awaited(&self) -> bool {
        self.queued.load(Relaxed) != 0
    }

    #[cold]
    fn lock(&self, visiting: bool) -> Way {
        let me = this_thread();
        let nested =
            self.holder.load(Relaxed) == me || me == self.owner && self.inside.load(Relaxed);
        assert!(!nested, "farside was called from inside one of its own callbacks");

        self.queued.fetch_add(1, Relaxed);
        self.mutex.lock();
        self.queued.fetch_sub(1, Relaxed);
        self.holder.store(me, Relaxed);

        let must_bar = me != self.owner && !self.barred.load(Relaxed);
        if me == self.owner {
            self.inside.store(true, Relaxed); // so that a nested `enter` comes here and panics
        } else if must_bar {
            self.barred.store(true, SeqCst);
            if membarrier(MembarrierCommand::PrivateExpedited).is_err() {
                eprintln!("farside: membarrier stopped working, so threads cannot be kept apart");
                std::process::abort();
            }
            while self.inside.load(Acquire) {
                thread::yield_now();
            }
        }
        if must_bar && visiting { Way::Barring } else { Way::Locked }
    }

    #[cold]
    fn unlock(&self, way: Way) {
        if this_thread() == self.owner {
            self.inside.store(false, Release);
        }
        if way == Way::Barring {
            self.barred.store(false, Release);
        }
        self.holder.store(0, Relaxed);
        // SAFETY: a pass that came by `lock` holds the mutex, and is dropped once, on its thread.
        unsafe { self.mutex.unlock() };
    }
}

impl<T> Drop for Pass<'_, T> {
    #[inline]
    fn drop(&mut self) {
        match self.way {
            Way::Fast => self.gate.inside.store(false, Release),
            way => self.gate.unlock(way),
        }
    }
}

impl<T> Deref for Pass<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the gate's only pass.
        unsafe { &*self.gate.value.get() }
    }
}

impl<T> DerefMut for Pass<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the gate's only pass.
        unsafe { &mut *self.gate.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hint::black_box;

    fn bump(count: &mut u64) {
        *count = black_box(*count) + 1;
    }

    #[test]
    fn the_owner_and_a_visitor_exclude_each_other() {
        let gate = Gate::new(0);
        let mut own = 0;
        thread::scope(|scope| {
            let visitor = scope.spawn(|| (0..2000).for_each(|_| bump(&mut gate.visit())));
            while !visitor.is_finished() {
                bump(&mut gate.enter());
                own += 1;
            }
        });
        assert_eq!(*gate.enter(), own + 2000);
        assert_eq!(gate.enter().way, Way::Fast, "the owner is fast again");
    }

    #[test]
    fn further_threads_share_the_mutex() {
        let gate = Gate::new(0);
        let work = || (0..50_000).for_each(|_| bump(&mut gate.enter()));
        thread::scope(|scope| {
            scope.spawn(work);
            scope.spawn(work);
            work();
        });
        assert_eq!(*gate.visit(), 150_000);
        assert_eq!(gate.enter().way, Way::Locked);
    }

    #[test]
    #[should_panic(expected = "inside one of its own callbacks")]
    fn entering_twice_panics() {
        let gate = Gate::new(());
        let _first = gate.enter();
        gate.enter();
    }
}
