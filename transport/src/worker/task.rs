//! Work of the layers above that goes on in the background, such as a started collective.
//!
//! A task lives on the heap from its handle's creation until that is dropped or, if it is detached,
//! until it is no longer active. It is touched only by
//! the thread that is inside the lock: through the handle, or through the list of active tasks.
//!
//! A task may own a value of the user's, whose drop may call the library. So none is dropped inside
//! the lock: a detached one that has ended waits until the program next detaches one, or ends the job.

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

    /// Gives back what it has from the worker, before it is dropped.
    fn end(&mut self, worker: &mut Worker);
}

impl Worker<'_> {
    /// What a wait for `task` waits for, in words.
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
    /// Whether it is in [`Tasks::listed`].
    listed: bool,
    /// Whether its handle is gone, so that the list owns it.
    detached: bool,
    task: T,
}

pub(crate) struct Tasks {
    /// Every active task, and those that have been since the last round of progress.
    listed: Vec<NonNull<Entry<dyn Task>>>,
    active: usize,
    total: usize,
    /// Those that go on with no handle.
    pub detached: usize,
    /// Those that had none when they ended, and are still to be dropped.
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

// SAFETY: the pointers are to tasks, which are `Send`.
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

    /// The accounts of all tasks, ended or not, if they were kept. They are kept no longer.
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

    #[inline]
    pub fn advance(&mut self, worker: &mut Worker) -> bool {
        let (mut busy, mut index) = (false, 0);
        while let Some(pointer) = self.listed.get_mut(index) {
            // SAFETY: a listed entry is alive, and `&mut self` is had only inside the lock.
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

    /// Takes a task that is not active off the list, before its end can panic.
    #[inline]
    fn unlist(&mut self, index: usize, worker: &mut Worker) {
        let mut pointer = self.listed.remove(index);
        // SAFETY: as for `advance`.
        let entry = unsafe { pointer.as_mut() };
        entry.listed = false;
        if entry.detached {
            (self.total, self.detached) = (self.total - 1, self.detached - 1);
            self.books.iter_mut().for_each(|books| books.close(entry));
            // SAFETY: its handle leaked this box and is gone, and it has left the list.
            let mut entry = unsafe { Box::from_raw(pointer.as_ptr()) };
            entry.task.end(worker);
            self.ended.push(entry);
        }
    }

    pub fn active(&mut self) -> impl Iterator<Item = &dyn Task> {
        // SAFETY: as for `advance`.
        let entries = self.listed.iter().map(|entry| unsafe { entry.as_ref() });
        entries.filter(|entry| entry.counted).map(|entry| &entry.task)
    }
}

impl Transport {
    /// Whether `FARSIDE_STATS` is on.
    pub fn keeps_accounts(&self) -> bool {
        self.0.lock.enter().tasks.books.is_some()
    }

    /// Counts a collective that no [`Task::account`] will.
    pub fn enter_account(&self, account: Account) {
        self.0.lock.enter().tasks.books.iter_mut().for_each(|it| it.ended.enter(Some(account)));
    }

    /// Drops the detached tasks that have ended.
    pub(crate) fn drop_ended_tasks(&self) {
        let ended = std::mem::take(&mut self.0.lock.enter().tasks.ended);
        drop(ended);
    }
}

/// The owner's way to a task. Dropping it ends the task.
pub struct TaskHandle<T: Task> {
    transport: Transport,
    entry: NonNull<Entry<T>>,
    is_detached: bool,
    /// A shared handle lends `&mut T`, so it must not convert to a handle of a supertype.
    invariant: PhantomData<fn(T) -> T>,
}

// SAFETY: the task is `Send`, and only the thread inside the lock touches it.
unsafe impl<T: Task> Send for TaskHandle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Task> Sync for TaskHandle<T> {}

impl<T: Task> TaskHandle<T> {
    /// Hands over a task, to be advanced whenever it is active.
    pub fn new(transport: Transport, task: T) -> Self {
        let entry = NonNull::from(Box::leak(Box::new(Entry {
            counted: false,
            listed: false,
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
        // SAFETY: as in `lend`.
        let entry = unsafe { self.entry.as_mut() };
        (entry.detached, self.is_detached) = (entry.counted, entry.counted);
        tasks.detached += usize::from(entry.counted);
    }

    /// `core` is that of this handle's transport.
    #[inline(always)]
    fn lend<R>(&self, core: &mut Core, work: impl FnOnce(&mut T, &mut Worker) -> R) -> R {
        // SAFETY: the entry lives as long as `self`. `core` shows that this thread is inside the
        // lock, and `work` cannot reach the list of tasks.
        let entry = unsafe { &mut *self.entry.as_ptr() };
        let result = work(&mut entry.task, &mut core.worker);
        entry.recount(&mut core.tasks.active);
        if entry.counted && !entry.listed {
            entry.listed = true;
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

    /// Makes progress until `ready` is true of the task or gives an error, or the job fails.
    #[inline(always)]
    pub fn wait(&self, ready: impl Fn(&T) -> Result<bool>) -> Result<()> {
        self.wait_after(|_, _| Ok(()), ready)
    }

    /// The same after `start`, in one visit to the library if the wait is short.
    #[inline(always)]
    pub fn wait_after(
        &self,
        start: impl FnOnce(&mut T, &mut Worker) -> Result<()>,
        ready: impl Fn(&T) -> Result<bool>,
    ) -> Result<()> {
        // Most waits are short, so the first polls skip the other tasks and stay inside the lock.
        let polls = if self.transport.0.crowded { 0 } else { 4 * BURST };
        let finished = self.with(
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
        if finished { Ok(()) } else { self.wait_longer(&ready) }
    }

    #[inline(never)]
    fn wait_longer(&self, ready: &dyn Fn(&T) -> Result<bool>) -> Result<()> {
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
        core.tasks.listed.retain(|entry| entry.addr() != self.entry.addr());
        // SAFETY: `new` leaked this box, and it is no longer listed.
        let mut entry = unsafe { Box::from_raw(self.entry.as_ptr()) };
        core.tasks.active -= usize::from(entry.counted);
        core.tasks.total -= 1;
        core.tasks.books.iter_mut().for_each(|books| books.close(&*entry));
        entry.task.end(&mut core.worker);
        core.announce();
        drop(guard);
        drop(entry);
    }
}
