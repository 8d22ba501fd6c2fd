//! The thread that waits on behalf of a worker's futures, and wakes each when it can go on.
//!
//! It waits as a thread of the program does, so it sleeps when nothing happens. It starts with the
//! first future that must wait, and ends once none has for a while.
//!
//! Invariant: wakers are the program's code, so none is cloned, woken or dropped under a lock.

use crate::job::host::{REACTOR_NAME, without_signals};
use crate::lane::shm::mailbox::sleeper;
use crate::worker::watch::Condition;
use crate::{Result, Transport, error};
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;
use std::time::Duration;

/// How long the thread stays with nothing to wait for.
const IDLE_MAX: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Reactor {
    state: Mutex<State>,
    has_work: Condvar,
    /// Whether any future is waiting. It is only a hint, so it needs no ordering.
    is_busy: AtomicBool,
}

#[derive(Default)]
struct State {
    /// By what each waits for and its addresses, so that a future polled twice has one entry.
    wakers: FxHashMap<(Condition, [usize; 2]), Waker>,
    is_running: bool,
    /// Whether a future has come since the wait began. A new wait wakes its peers promptly.
    has_news: bool,
}

impl Reactor {
    /// Whether any future is waiting.
    pub fn is_busy(&self) -> bool {
        self.is_busy.load(Relaxed)
    }

    /// Returns once a future is waiting, or false if the thread must end.
    fn await_work(&self) -> bool {
        let mut state = self.state.lock();
        self.has_work.wait_while_for(&mut state, |state| state.wakers.is_empty(), IDLE_MAX);
        state.is_running = !state.wakers.is_empty();
        state.is_running
    }

    fn run(&self, transport: &Transport) {
        while self.await_work() {
            // Once the job has failed or ended, every condition holds.
            let due = transport.wait(|worker| {
                let State { wakers, has_news, .. } = &mut *self.state.lock();
                let due = wakers.extract_if(|(condition, _), _| condition.holds(worker));
                let due = Vec::from_iter(due.map(|(_, waker)| waker));
                self.is_busy.store(!wakers.is_empty(), Relaxed);
                Ok((std::mem::take(has_news) || !due.is_empty()).then_some(due))
            });
            // One executor's panic, which its hook has reported, must not strand the other futures.
            let wake = |waker: Waker| _ = catch_unwind(AssertUnwindSafe(|| waker.wake()));
            due.into_iter().flatten().for_each(wake);
        }
    }
}

impl Transport {
    /// Has `waker` woken once `condition` holds, even if it does already.
    #[cold]
    pub(super) fn wake_when(&self, condition: Condition, waker: &Waker) -> Result<()> {
        let (reactor, waker) = (&self.0.reactor, waker.clone());
        let addresses = [waker.data().addr(), std::ptr::from_ref(waker.vtable()).addr()];
        let mut state = reactor.state.lock();
        if !state.is_running {
            let transport = self.clone();
            let run = move || transport.0.reactor.run(&transport);
            without_signals(|| std::thread::Builder::new().name(REACTOR_NAME.into()).spawn(run))
                .map_err(|cause| {
                    error!(
                        Resource,
                        "cannot start the thread that wakes futures: {cause}. Raise `ulimit -u`"
                    )
                })?;
            state.is_running = true;
        }
        let replaced = state.wakers.insert((condition, addresses), waker);
        reactor.is_busy.store(true, Relaxed);
        state.has_news |= replaced.is_none();
        drop(state);
        if replaced.is_none() {
            reactor.has_work.notify_one();
            // This is no event: counting it would wake the futures that wait for one, without end.
            self.0.node.alert(self.0.node.index(), sleeper::WAITER);
        }
        Ok(())
    }
}
