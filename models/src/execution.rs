//! One execution of a model: its threads, and loom's objects.
//!
//! The library keeps its atomics in statics and in zeroed memory, where loom's cannot be. So each
//! address is given a *shadow* on first use, from a stock that is made before any thread starts.

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicU64;
use loom::sync::{Mutex, MutexGuard};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// How often a thread may be stopped where it could go on, unless `LOOM_MAX_PREEMPTIONS` says.
const PREEMPTIONS: usize = 2;

pub struct Stock<T> {
    addresses: RefCell<Vec<usize>>,
    shadows: Vec<T>,
}

impl<T> Stock<T> {
    fn new(len: usize, make: fn() -> T) -> Self {
        Self { addresses: RefCell::default(), shadows: (0..len).map(|_| make()).collect() }
    }

    pub fn of<U>(&self, place: *const U) -> &T {
        let mut addresses = self.addresses.borrow_mut();
        let index = addresses.iter().position(|&it| it == place.addr()).unwrap_or_else(|| {
            addresses.push(place.addr());
            addresses.len() - 1
        });
        self.shadows.get(index).expect("the stock is large enough")
    }
}

type Held = Cell<Option<MutexGuard<'static, ()>>>;

pub struct Shadows {
    pub words: Stock<AtomicU64>,
    pub is_swapped: Stock<Cell<bool>>,
    pub is_published: Stock<Cell<bool>>,
    pub mutexes: Stock<(Mutex<()>, Held)>,
    data: Stock<UnsafeCell<()>>,
}

thread_local! {
    // loom runs all its threads on one of the system's.
    static SHADOWS: RefCell<Option<Rc<Shadows>>> = const { RefCell::new(None) };
    static EXECUTIONS: Cell<usize> = const { Cell::new(0) };
}

pub fn shadows() -> Rc<Shadows> {
    SHADOWS.with_borrow(Clone::clone).expect("a model is running")
}

/// Notes a plain read of what starts at `place`. It fails if that races with a write.
pub fn read<T>(place: *const T) {
    shadows().data.of(place).with(|_| ());
}

/// The same for a write, which must race with nothing.
pub fn write<T>(place: *const T) {
    shadows().data.of(place).with_mut(|_| ());
}

fn spawn(work: &dyn Fn()) -> loom::thread::JoinHandle<()> {
    struct Job(*const dyn Fn());
    // SAFETY: only one of loom's threads runs at a time.
    unsafe impl Send for Job {}
    // SAFETY: callers join the thread while `work` is still borrowed.
    let job = Job(unsafe { std::mem::transmute::<&dyn Fn(), &'static dyn Fn()>(work) });
    // SAFETY: only the new thread follows the pointer, and it is joined before the borrow of `work`
    // ends.
    let run = |job: Job| unsafe { (*job.0)() };
    loom::thread::Builder::new().stack_size(1 << 15).spawn(move || run(job)).unwrap()
}

/// Runs the first job on this thread and each other on a new one, and waits for all.
pub fn together(jobs: &[&dyn Fn()]) {
    let others = Vec::from_iter(jobs[1..].iter().map(|job| spawn(job)));
    jobs[0]();
    others.into_iter().for_each(|thread| thread.join().unwrap());
}

/// Lets other threads run until `holds`.
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    while !holds() {
        loom::thread::yield_now();
    }
}

/// Runs `model` in every way that loom finds, and returns how many those are.
pub fn explore(model: fn()) -> usize {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(PREEMPTIONS);
    builder.check(move || {
        EXECUTIONS.set(EXECUTIONS.get() + 1);
        SHADOWS.set(Some(Rc::new(Shadows {
            words: Stock::new(32, || AtomicU64::new(0)),
            is_swapped: Stock::new(32, Cell::default),
            is_published: Stock::new(8, Cell::default),
            mutexes: Stock::new(3, Default::default),
            data: Stock::new(24, || UnsafeCell::new(())),
        })));
        spawn(&model).join().unwrap(); // the first thread's stack is too small
    });
    EXECUTIONS.get()
}
