//! A biased lock, which costs the thread that usually holds it only two plain stores.
//!
//! The lock *favours* at most one thread. That thread enters by marking its [`Seat`], and then
//! finding that it is still favoured. Any other takes the mutex, ends the favour, and waits for the
//! mark to clear. That is Dekker's protocol, which needs a full fence between the store and the
//! load on both sides. The other thread pays for both, with `membarrier`.
//!
//! A visitor, such as the agent, restores the favour when it leaves. A second thread of the program
//! does not, so the lock is then an ordinary mutex, until some thread has had it to itself for
//! [`STREAK`] entries. That thread is favoured next.
//!
//! A thread that has lost the favour may not know it yet, and mark its seat much later. So threads
//! never share a seat, and seats last as long as the lock.

use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicPtr, AtomicUsize, compiler_fence};
use crate::sync::lock_api::RawMutex as _;
use crate::sync::{MembarrierCommand, RawMutex, membarrier, this_thread, yield_now};
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};

/// How many consecutive entries earn a thread the favour. By then the mutex has cost it a few times
/// as much as the `membarrier` that may end the favour again.
const STREAK: u32 = if cfg!(loom) { 2 } else { 1024 };

/// No thread has this number.
const NOBODY: usize = 0;
/// The holder of a lock that is [shut](BiasedLock::shut). No thread has this number either.
const PARENT: usize = usize::MAX;

/// A mutex that is nearly free while only one thread uses it.
pub struct BiasedLock<T> {
    /// The thread that may enter without the mutex. It is written with the mutex held.
    favoured: AtomicUsize,
    /// The seat of the thread that was favoured last, if any. It is written with the mutex held.
    seat: AtomicPtr<Seat>,
    /// A bare futex: a mutex that parks threads allocates the first time that it is contended.
    mutex: RawMutex,
    /// The thread that is inside by way of the mutex.
    holder: AtomicUsize,
    /// How many threads wait for the mutex.
    queued: AtomicUsize,
    history: UnsafeCell<History>,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a `BiasedGuard`, and at most one exists at a time. The
// history is reached only with the mutex held.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

/// Where one thread shows whether it is inside. It has a cache line to itself.
#[repr(align(64))]
struct Seat {
    /// Equals `thread` while that thread is outside the lock, and [`NOBODY`] while it is inside. So
    /// one comparison tells a thread both that the seat is its own, and that it is not re-entering.
    /// Only that thread writes it.
    outside: AtomicUsize,
    thread: usize,
    next: Option<Arc<Seat>>,
}

/// What decides who is favoured next.
struct History {
    /// A list of the seats of all threads that have been favoured.
    seats: Option<Arc<Seat>>,
    /// The last thread of the program to take the mutex, and how many times in a row it has done so
    /// with no other waiting.
    last: usize,
    streak: u32,
    /// The thread that is favoured again when the visitor leaves.
    suspended: usize,
    /// Whether nobody is ever to be favoured.
    is_plain: bool,
}

/// Sole access to a lock's value.
pub struct BiasedGuard<'a, T> {
    lock: &'a BiasedLock<T>,
    /// The seat that this thread has marked. Without one, it holds the mutex.
    seat: Option<&'a Seat>,
    on_its_thread: PhantomData<*mut T>,
}

impl<T> BiasedLock<T> {
    /// A lock that favours this thread.
    pub fn new(value: T) -> Self {
        let lock = Self::unowned(value);
        lock.claim();
        lock
    }

    /// A lock that favours no thread yet. Apart from `value`, it is zeroes.
    pub const fn unowned(value: T) -> Self {
        let history =
            History { seats: None, last: NOBODY, streak: 0, suspended: NOBODY, is_plain: false };
        Self {
            favoured: AtomicUsize::new(NOBODY),
            seat: AtomicPtr::new(std::ptr::null_mut()),
            mutex: RawMutex::INIT,
            holder: AtomicUsize::new(NOBODY),
            queued: AtomicUsize::new(0),
            history: UnsafeCell::new(history),
            value: UnsafeCell::new(value),
        }
    }

    /// Favours this thread at once, if the lock has never favoured any.
    pub fn claim(&self) {
        if self.last_seat().is_none() {
            self.with_mutex(|history| {
                if history.seats.is_none() {
                    self.favour(history);
                }
            });
        }
    }

    /// Enters on a thread of the program.
    ///
    /// # Panics
    /// If this thread is inside already.
    #[inline(always)]
    pub fn enter(&self) -> BiasedGuard<'_, T> {
        self.try_enter().unwrap_or_else(|| self.guard(self.acquire(false)))
    }

    /// Enters if this thread is favoured, and so takes only the two stores.
    #[inline(always)]
    pub fn try_enter(&self) -> Option<BiasedGuard<'_, T>> {
        let me = this_thread();
        if self.favoured.load(Relaxed) != me {
            return None;
        }
        // SAFETY: the pointer is not null, because this thread stored its seat before it first
        // became favoured, and later stores are other seats. Seats live as long as the lock, and
        // the Acquire load makes their contents visible.
        let seat = unsafe { &*self.seat.load(Acquire) };
        if seat.outside.load(Relaxed) != me {
            return None;
        }
        seat.outside.store(NOBODY, Relaxed);
        compiler_fence(SeqCst); // `membarrier` in `end_favour` makes this a full fence
        if self.favoured.load(Acquire) == me {
            return Some(self.guard(Some(seat)));
        }
        seat.outside.store(me, Release);
        None
    }

    /// Enters without taking the favour away for good: the favoured thread gets it back when this
    /// guard is dropped.
    pub(crate) fn visit(&self) -> BiasedGuard<'_, T> {
        self.try_enter().unwrap_or_else(|| self.guard(self.acquire(true)))
    }

    /// Makes it an ordinary mutex for good, which is cheaper if visitors come often.
    pub(crate) fn unbias(&self) {
        self.with_mutex(|history| {
            history.is_plain = true;
            self.end_favour();
        });
    }

    /// Makes any later attempt to enter end the process. It is called in the child of a fork, which
    /// has only one thread.
    pub(crate) fn shut(&self) {
        self.favoured.store(NOBODY, Relaxed);
        self.holder.store(PARENT, Relaxed);
    }

    pub(crate) fn is_shut(&self) -> bool {
        self.holder.load(Relaxed) == PARENT
    }

    /// Whether another thread is waiting to enter. A holder that polls in a loop should then let it
    /// in.
    #[inline]
    pub(crate) fn is_awaited(&self) -> bool {
        self.queued.load(Relaxed) != 0
    }

    /// Whether this thread is inside.
    pub(crate) fn is_held_here(&self) -> bool {
        let me = this_thread();
        let is_marked = |seat: &Seat| seat.thread == me && seat.outside.load(Relaxed) == NOBODY;
        self.holder.load(Relaxed) == me || self.last_seat().is_some_and(is_marked)
    }

    #[inline(always)]
    fn guard<'a>(&'a self, seat: Option<&'a Seat>) -> BiasedGuard<'a, T> {
        BiasedGuard { lock: self, seat, on_its_thread: PhantomData }
    }

    fn last_seat(&self) -> Option<&Seat> {
        // SAFETY: the pointer is null or points to a seat, which lives as long as the lock. The
        // Acquire load makes its contents visible.
        unsafe { self.seat.load(Acquire).as_ref() }
    }

    fn lock_mutex(&self) {
        if self.is_shut() {
            crate::turn_child_away();
        }
        assert!(!self.is_held_here(), "farside was called from inside one of its own callbacks");
        if !self.mutex.try_lock() {
            self.queued.fetch_add(1, Relaxed);
            self.mutex.lock();
            self.queued.fetch_sub(1, Relaxed);
        }
    }

    fn with_mutex(&self, work: impl FnOnce(&mut History)) {
        self.lock_mutex();
        // SAFETY: this thread holds the mutex, which guards the history, until it unlocks it here.
        unsafe {
            work(&mut *self.history.get());
            self.mutex.unlock();
        }
    }

    /// Enters by way of the mutex. If this thread is favoured or now becomes so, it marks its seat,
    /// releases the mutex and returns the seat.
    #[cold]
    #[inline(never)]
    fn acquire(&self, visiting: bool) -> Option<&Seat> {
        self.lock_mutex();
        // SAFETY: this thread holds the mutex, and does not use the history after it has unlocked.
        let (me, history) = (this_thread(), unsafe { &mut *self.history.get() });
        if self.favoured.load(Relaxed) != me {
            let favoured = self.end_favour();
            if visiting {
                history.suspended = favoured;
            } else if history.extend_streak(me, self.is_awaited()) {
                self.favour(history);
            }
        }
        let seat = (self.favoured.load(Relaxed) == me).then(|| self.last_seat()).flatten();
        match seat {
            Some(seat) => {
                seat.outside.store(NOBODY, Relaxed);
                // SAFETY: this thread locked it above. The next to lock it will see the mark.
                unsafe { self.mutex.unlock() };
            }
            None => self.holder.store(me, Relaxed),
        }
        seat
    }

    /// Favours this thread, if the kernel has `membarrier`. Nobody else may be favoured.
    fn favour(&self, history: &mut History) {
        static HAS_MEMBARRIER: LazyLock<bool> =
            LazyLock::new(|| membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok());
        if !history.is_plain && *HAS_MEMBARRIER {
            let me = this_thread();
            self.seat.store(history.seat_of(me).cast_mut(), Release);
            self.favoured.store(me, Relaxed);
        }
    }

    /// Ends the favour, waits until the favoured thread is outside, and returns that thread. The
    /// caller must hold the mutex.
    fn end_favour(&self) -> usize {
        let favoured = self.favoured.load(Relaxed);
        if favoured != NOBODY {
            self.favoured.store(NOBODY, Relaxed);
            if membarrier(MembarrierCommand::PrivateExpedited).is_err() {
                crate::abort("membarrier stopped working, so threads cannot be kept apart");
            }
            while self.last_seat().is_some_and(|seat| seat.outside.load(Acquire) == NOBODY) {
                yield_now();
            }
        }
        favoured
    }

    /// # Safety
    /// This thread must be inside by way of the mutex, and use the value no more.
    #[cold]
    #[inline(never)]
    unsafe fn unlock(&self) {
        // SAFETY: the caller holds the mutex, which guards the history.
        let suspended = std::mem::replace(unsafe { &mut (*self.history.get()).suspended }, NOBODY);
        if suspended != NOBODY {
            self.favoured.store(suspended, Release);
        }
        self.holder.store(NOBODY, Relaxed);
        // SAFETY: the caller guarantees that this thread holds the mutex, and has finished with the
        // value.
        unsafe { self.mutex.unlock() };
    }
}

impl History {
    /// Counts an entry of `thread`, and returns whether it has earned the favour.
    fn extend_streak(&mut self, thread: usize, is_opposed: bool) -> bool {
        let continues = std::mem::replace(&mut self.last, thread) == thread && !is_opposed;
        self.streak = if continues { self.streak % STREAK + 1 } else { 1 };
        self.streak == STREAK
    }

    fn seat_of(&mut self, thread: usize) -> *const Seat {
        let mut seats = std::iter::successors(self.seats.as_ref(), |seat| seat.next.as_ref());
        if let Some(seat) = seats.find(|seat| seat.thread == thread) {
            return Arc::as_ptr(seat);
        }
        let seat = Arc::new(Seat { outside: AtomicUsize::new(0), thread, next: self.seats.take() });
        seat.outside.store(thread, Relaxed); // in a model, an atomic can only start as zero
        Arc::as_ptr(self.seats.insert(seat))
    }
}

impl<T> Drop for BiasedGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.seat {
            Some(seat) => seat.outside.store(seat.thread, Release),
            // SAFETY: a guard with no seat holds the mutex, and is dropped once, on its thread.
            None => unsafe { self.lock.unlock() },
        }
    }
}

impl<T> Deref for BiasedGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: at most one guard exists at a time, and the reference cannot outlive it.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for BiasedGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: at most one guard exists at a time, and it is borrowed exclusively for as long as
        // the reference lives.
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

    fn on_another_thread(work: impl FnOnce() + Send) {
        thread::scope(|scope| _ = scope.spawn(work));
    }

    #[test]
    fn the_favoured_thread_and_a_visitor_exclude_each_other() {
        let lock = BiasedLock::new(0);
        let mut own = 0;
        thread::scope(|scope| {
            let visitor = scope.spawn(|| (0..2000).for_each(|_| bump(&mut lock.visit())));
            while !visitor.is_finished() {
                bump(&mut lock.enter());
                own += 1;
            }
        });
        assert_eq!(lock.try_enter().as_deref(), Some(&(own + 2000)));
    }

    #[test]
    fn threads_exclude_each_other_as_the_favour_moves() {
        let lock = BiasedLock::new(0);
        let work = || {
            for _ in 0..50 {
                (0..3 * STREAK).for_each(|_| bump(&mut lock.enter()));
                thread::yield_now();
            }
        };
        thread::scope(|scope| {
            scope.spawn(work);
            scope.spawn(work);
            work();
        });
        assert_eq!(*lock.visit(), 3 * 50 * 3 * u64::from(STREAK));
    }

    #[test]
    fn whichever_thread_is_alone_is_favoured() {
        let lock = BiasedLock::new(());
        let earn = || {
            for _ in 0..STREAK {
                assert!(lock.try_enter().is_none());
                lock.enter();
            }
            assert!(lock.try_enter().is_some());
        };
        for _ in 0..3 {
            on_another_thread(earn);
            earn();
        }
    }

    #[test]
    fn a_plain_lock_favours_nobody() {
        let lock = BiasedLock::new(());
        lock.unbias();
        (0..2 * STREAK).for_each(|_| _ = lock.enter());
        assert!(lock.try_enter().is_none());
    }

    #[test]
    fn entering_twice_panics() {
        for lock in [BiasedLock::new(()), BiasedLock::unowned(())] {
            let _first = lock.enter();
            let again = std::panic::AssertUnwindSafe(|| _ = lock.enter());
            let said = std::panic::catch_unwind(again).unwrap_err();
            assert!(said.downcast_ref::<&str>().unwrap().contains("one of its own callbacks"));
        }
    }
}
