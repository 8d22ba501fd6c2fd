//! Work of the layers above that goes on in the background, such as a started collective.
//!
//! A task lives on the heap until its handle is dropped or, if it was detached, until it is no
//! longer active. Only the thread that holds the worker's lock touches it, through the handle or
//! through the list of active tasks.
//!
//! A task may own a user's value whose destructor calls the library, so no task is dropped while
//! the lock is held. A detached task that has ended is kept until the program next detaches one, or
//! ends the job.

use crate::job::stall::list;
use crate::worker::report::Accounts;
use crate::worker::wait::BURST;
use crate::worker::{Core, Tripwire};
use crate::{Account, Result, StallTimer, Transport, Worker};
use std::collections::HashMap;
use std::marker::PhantomData;
use std::ptr::NonNull;

/// A state machine that every wait advances, and the agent too. It must never wait itself.
pub trait Task: Send + 'static {
    /// Does all that can be done now, and returns whether that was anything.
    fn advance(&mut self, worker: &mut Worker) -> bool;

    /// Whether there is anything left to advance.
    fn is_active(&self) -> bool;

    /// Calls [`Worker::want`] for each peer that it waits for.
    fn name_peers(&self, worker: &mut Worker);

    /// What it is, for the report of a stall.
    fn describe(&self) -> String {
        "an operation that it has started".into()
    }

    /// What it has done so far, if it is a collective.
    fn account(&self) -> Option<Account> {
        None
    }

    /// Releases the worker's resources that it holds. It is called once, before the task is
    /// dropped.
    fn end(&mut self, worker: &mut Worker);
}

impl Worker<'_> {
    /// Describes `task` and the ranks that it is waiting for, for the report of a stall.
    pub fn describe_task(&mut self, task: &dyn Task) -> String {
        self.take_wanted();
        task.name_peers(self);
        match &self.take_wanted()[..] {
            [] => task.describe(),
            ranks => format!("{}, which needs {}", task.describe(), list(ranks, ", ")),
        }
    }
}

struct Entry<T: ?Sized> {
    /// Whether it is counted in [`Tasks::active`].
    counted: bool,
    /// Its place in [`Tasks::listed`], if it has one.
    place: Option<usize>,
    /// Whether its handle is gone, so that the list owns it.
    detached: bool,
    task: T,
}

pub(crate) struct Tasks {
    /// Every active task, and those that have become inactive since the last round of progress.
    listed: Vec<NonNull<Entry<dyn Task>>>,
    active: usize,
    total: usize,
    /// The number of active tasks that have no handle.
    pub detached: usize,
    /// Detached tasks that have ended, and are waiting to be dropped outside the lock.
    ended: Vec<Box<Entry<dyn Task>>>,
    /// How often a round of progress has found a task that could go on.
    pub moves: u64,
    /// Present under `FARSIDE_STATS`.
    books: Option<Books>,
}

#[derive(Default)]
struct Books {
    /// Every task, by its address.
    open: HashMap<usize, NonNull<Entry<dyn Task>>>,
    ended: Accounts,
}

impl Books {
    #[cold]
    fn close(&mut self, entry: &Entry<dyn Task>) {
        self.open.remove(&std::ptr::from_ref(entry).addr());
        self.ended.enter(entry.task.account());
    }
}

// SAFETY: the pointers lead only to tasks, which are `Send`, and are dereferenced only under the
// worker's lock.
unsafe impl Send for Tasks {}

impl<T: Task + ?Sized> Entry<T> {
    /// Brings a count of active tasks up to date with this one.
    #[inline]
    fn recount(&mut self, active: &mut usize) {
        let is_active = self.task.is_active();
        *active = *active + usize::from(is_active) - usize::from(self.counted);
        self.counted = is_active;
    }
}

#[cold]
#[inline(never)]
fn poll_again(worker: &mut Worker, times: usize) {
    for _ in 0..times {
        worker.poll();
    }
}

impl Tasks {
    pub fn new(keeps_accounts: bool) -> Self {
        let books = keeps_accounts.then(Books::default);
        Self {
            listed: Vec::new(),
            ended: Vec::new(),
            active: 0,
            total: 0,
            detached: 0,
            moves: 0,
            books,
        }
    }

    /// Returns the statistics of all tasks, ended or not, if they were being kept, and stops
    /// keeping them.
    pub fn close_accounts(&mut self) -> Option<Accounts> {
        let Books { open, mut ended } = self.books.take()?;
        // SAFETY: an entry leaves the books before it is freed, and this is inside the lock.
        open.values().for_each(|entry| ended.enter(unsafe { entry.as_ref() }.task.account()));
        Some(ended)
    }

    #[inline]
    pub fn any_active(&self) -> bool {
        self.active != 0
    }

    /// Advances all tasks, and returns whether any moved.
    ///
    /// One poll can bring news for just a few. So after news, many tasks first wait for as many polls as
    /// cost about the same. Otherwise the time to finish them all would grow as the square of their
    /// number.
    #[inline]
    pub fn advance(&mut self, worker: &mut Worker, has_news: bool) -> bool {
        const FEW: usize = 32;
        const EACH_POLL: usize = 4;
        if self.listed.is_empty() {
            return false;
        }
        if has_news && self.listed.len() > FEW {
            poll_again(worker, (self.listed.len() - FEW) / EACH_POLL);
        }
        let (mut busy, mut index) = (false, 0);
        while let Some(pointer) = self.listed.get_mut(index) {
            // SAFETY: an entry is removed from the list before it is freed, so this one is alive.
            // `&mut self` shows that this thread holds the worker's lock, so nothing else refers to
            // it.
            let entry = unsafe { pointer.as_mut() };
            if entry.counted && entry.task.advance(worker) {
                (busy, self.moves) = (true, self.moves + 1);
                entry.recount(&mut self.active);
            }
            if entry.counted {
                index += 1;
            } else {
                self.unlist(index, worker);
            }
        }
        busy
    }

    /// Removes an inactive task from the list, and ends it if it is detached. The removal comes
    /// first, because [`Task::end`] may panic.
    #[inline]
    fn unlist(&mut self, index: usize, worker: &mut Worker) {
        let mut pointer = self.remove(index);
        // SAFETY: the entry was listed until now, so it is alive. `&mut self` shows that this
        // thread holds the worker's lock, so nothing else refers to it.
        let entry = unsafe { pointer.as_mut() };
        entry.place = None;
        if entry.detached {
            (self.total, self.detached) = (self.total - 1, self.detached - 1);
            self.books.iter_mut().for_each(|books| books.close(entry));
            // SAFETY: its handle leaked this box and is gone, and it has left the list.
            let mut entry = unsafe { Box::from_raw(pointer.as_ptr()) };
            entry.task.end(worker);
            self.ended.push(entry);
        }
    }

    /// Takes an entry off the list, and gives its place to the last.
    #[inline]
    fn remove(&mut self, place: usize) -> NonNull<Entry<dyn Task>> {
        let removed = self.listed.swap_remove(place);
        if let Some(moved) = self.listed.get_mut(place) {
            // SAFETY: listed entries are alive. `&mut self` shows that this thread holds the worker's
            // lock, so nothing else refers to that one.
            unsafe { moved.as_mut() }.place = Some(place);
        }
        removed
    }

    pub fn active(&mut self) -> impl Iterator<Item = &dyn Task> {
        // SAFETY: listed entries are alive. The references borrow `self` exclusively, so the
        // worker's lock stays held and nothing changes the entries meanwhile.
        let entries = self.listed.iter().map(|entry| unsafe { entry.as_ref() });
        entries.filter(|entry| entry.counted).map(|entry| &entry.task)
    }
}

impl Transport {
    /// Whether `FARSIDE_STATS` is on.
    pub fn keeps_accounts(&self) -> bool {
        self.0.lock.enter().tasks.books.is_some()
    }

    /// Adds a collective to the statistics, if no [`Task::account`] will report it.
    pub fn enter_account(&self, account: Account) {
        self.0.lock.enter().tasks.books.iter_mut().for_each(|it| it.ended.enter(Some(account)));
    }

    /// Drops the detached tasks that have ended.
    pub(crate) fn drop_ended_tasks(&self) {
        let ended = std::mem::take(&mut self.0.lock.enter().tasks.ended);
        drop(ended);
    }
}

/// The owner's handle on a task. Dropping it ends the task.
pub struct TaskHandle<T: Task> {
    transport: Transport,
    entry: NonNull<Entry<T>>,
    is_detached: bool,
    /// A shared handle lends `&mut T`, so it must not convert to a handle of a supertype.
    invariant: PhantomData<fn(T) -> T>,
}

// SAFETY: the task is `Send`, and only the thread inside the lock touches it.
unsafe impl<T: Task> Send for TaskHandle<T> {}
// SAFETY: every method that reaches the task first takes the worker's lock, so threads that share
// the handle use the task one at a time, which `Send` allows.
unsafe impl<T: Task> Sync for TaskHandle<T> {}

impl<T: Task> TaskHandle<T> {
    /// Hands over a task, to be advanced whenever it is active.
    pub fn new(transport: Transport, task: T) -> Self {
        let entry = NonNull::from(Box::leak(Box::new(Entry {
            counted: false,
            place: None,
            detached: false,
            task,
        })));
        let handle = Self { transport, entry, is_detached: false, invariant: PhantomData };
        let mut core = handle.transport.0.lock.enter();
        let tasks = &mut core.tasks;
        tasks.total += 1;
        tasks.listed.reserve(tasks.total); // so that starting never allocates
        if let Some(books) = &mut tasks.books {
            books.open.insert(entry.addr().get(), entry);
        }
        handle.lend(&mut core, |_, _| ());
        drop(core);
        handle
    }

    /// The transport that advances it.
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// Lets the task go on by itself while it is active, and ends it then.
    pub fn detach(mut self) {
        self.transport.drop_ended_tasks();
        let tasks = &mut self.transport.0.lock.enter().tasks;
        // SAFETY: the entry lives as long as `self`, and this thread holds the worker's lock, so
        // nothing else refers to it.
        let entry = unsafe { self.entry.as_mut() };
        (entry.detached, self.is_detached) = (entry.counted, entry.counted);
        tasks.detached += usize::from(entry.counted);
    }

    /// Runs `work` on the task, and then updates the list of active tasks. `core` must be the
    /// locked state of this handle's own transport.
    #[inline(always)]
    fn lend<R>(&self, core: &mut Core, work: impl FnOnce(&mut T, &mut Worker) -> R) -> R {
        // SAFETY: the entry lives as long as `self`. `core` shows that this thread is inside the
        // lock, and `work` cannot reach the list of tasks.
        let entry = unsafe { &mut *self.entry.as_ptr() };
        let result = work(&mut entry.task, &mut core.worker);
        entry.recount(&mut core.tasks.active);
        if entry.counted && entry.place.is_none() {
            entry.place = Some(core.tasks.listed.len());
            core.tasks.listed.push(self.entry);
        }
        core.announce();
        result
    }

    /// As [`Transport::with`], with the task too.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T, &mut Worker) -> R) -> R {
        let tripwire = Tripwire(&self.transport.0);
        let result = self.lend(&mut self.transport.0.lock.enter(), work);
        tripwire.disarm();
        result
    }

    /// As [`Transport::attempt`], with the task too.
    #[inline(always)]
    pub fn attempt<R>(&self, work: impl FnOnce(&mut T, &mut Worker) -> Result<R>) -> Result<R> {
        self.with(work).map_err(|error| self.transport.0.spread_failure(error))
    }

    /// Makes progress until `ready` is true of the task or gives an error, or the job fails.
    #[inline(always)]
    pub fn wait(&self, ready: impl Fn(&T) -> Result<bool>) -> Result<()> {
        self.wait_after(|_, _| Ok(()), ready)
    }

    /// Runs `start`, and then waits as [`TaskHandle::wait`] does. A short wait takes the lock only
    /// once.
    #[inline(always)]
    pub fn wait_after(
        &self,
        start: impl FnOnce(&mut T, &mut Worker) -> Result<()>,
        ready: impl Fn(&T) -> Result<bool>,
    ) -> Result<()> {
        // Most waits are short, so the first polls skip the other tasks and stay inside the lock.
        let polls = if self.transport.0.crowded { 0 } else { 4 * BURST };
        let finished = self.attempt(
            #[inline(always)]
            |task, worker| {
                start(task, worker)?;
                for _ in 0..polls {
                    if ready(task)? {
                        return Ok(true);
                    }
                    if !task.advance(worker) && worker.has_news() {
                        break;
                    }
                }
                ready(task)
            },
        )?;
        if finished { Ok(()) } else { self.wait_longer(ready) }
    }

    #[inline(never)]
    fn wait_longer(&self, ready: impl Fn(&T) -> Result<bool>) -> Result<()> {
        self.transport.0.wait(
            &mut StallTimer::default(),
            |core| self.lend(core, |task, worker| worker.describe_task(task)),
            |core| Ok(self.lend(core, |task, _| ready(task))?.then_some(())),
        )
    }

    /// Makes one round of progress, and returns whether `ready` is true of the task.
    pub fn test(&self, ready: impl Fn(&T) -> Result<bool>) -> Result<bool> {
        self.transport.0.test(|core| self.lend(core, |task, _| ready(task)))
    }
}

impl<T: Task> Drop for TaskHandle<T> {
    fn drop(&mut self) {
        if self.is_detached {
            return;
        }
        let mut guard = self.transport.0.lock.enter();
        let core = &mut *guard;
        // SAFETY: `new` leaked this box. The only other pointers to it are taken out of the list and
        // the books here, with no use.
        let mut entry = unsafe { Box::from_raw(self.entry.as_ptr()) };
        entry.place.into_iter().for_each(|place| _ = core.tasks.remove(place));
        core.tasks.active -= usize::from(entry.counted);
        core.tasks.total -= 1;
        core.tasks.books.iter_mut().for_each(|books| books.close(&*entry));
        entry.task.end(&mut core.worker);
        core.announce();
        drop(guard);
        drop(entry);
    }
}
