//! The process's one watch on its mappings, which serves every cache.
//!
//! Two sources write to its [`Log`]. The [`hooks`] see what goes through libc, before the kernel
//! does, and are required. The kernel's events, where there is a userfaultfd, add the system calls
//! that a program makes by itself.
//!
//! Whoever raises an event sleeps until a thread has read it, and may hold any lock meanwhile: the
//! library's, or the allocator's. So that thread takes no lock, and neither allocates nor frees. It
//! raises a flag, reads, logs, and lowers the flag. It lasts as long as the process: a child of a
//! fork keeps the descriptor open, so closing it here would not end the watches, and the next
//! `munmap` would sleep for ever.

use super::hooks::{self, Hooks};
use super::log::{EVERYTHING, Log};
use super::system;
use super::userfault::Userfault;
use crate::job::host::{MONITOR_NAME, without_signals};
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{LazyLock, OnceLock};
use std::thread;

/// The changes that the log holds. A cache that falls further behind loses all its entries.
pub(super) const LOG_LEN: usize = 4096;

/// The log has every change that has been made.
const IDLE: u8 = 0;
/// The thread is starting, or may have read an event that is not yet in the log.
const BUSY: u8 = 1;
/// A source has failed, or this is the child of a fork.
const ENDED: u8 = 2;

static LOG: LazyLock<Log<LOG_LEN>> = LazyLock::new(Log::new);
static STATE: AtomicU8 = AtomicU8::new(IDLE);

/// Logs a change. It neither locks nor allocates once the monitor has started.
pub(super) fn record(changed: Range<u64>) {
    LOG.append(changed);
}

pub(super) struct Monitor {
    pub log: &'static Log<LOG_LEN>,
    hooks: Hooks,
    events: Option<&'static Userfault>,
}

impl Monitor {
    /// The process's monitor, which starts on first use, or why there can be none.
    pub fn get() -> Result<&'static Self, &'static str> {
        static MONITOR: OnceLock<Result<Monitor, String>> = OnceLock::new();
        if STATE.load(SeqCst) == ENDED {
            return Err("the watch on memory has ended, as it does in the child of a fork");
        }
        MONITOR.get_or_init(Self::start).as_ref().map_err(String::as_str)
    }

    fn start() -> Result<Self, String> {
        let (log, events) = (LazyLock::force(&LOG), Userfault::open().ok());
        if events.is_none() && hooks::a_sanitizer_allocates() {
            return Err("there is no userfaultfd, and a sanitizer frees memory without libc".into());
        }
        // The allocator's lock orders changes of the heap's end, so their events are never late.
        let hooks = Hooks::install(events.is_none())?;
        let in_parent = (!system::forks_leave_pins()).then_some(lose_all as unsafe extern "C" fn());
        // SAFETY: both handlers only store to atomics, and `Hooks::install` keeps them loaded.
        if unsafe { libc::pthread_atfork(None, in_parent, Some(end)) } != 0 {
            return Err("there is no memory for a handler of forks".into());
        }
        let events = events.map(|events| &*Box::leak(Box::new(events)));
        if let Some(events) = events {
            // A thread allocates as it starts, so nothing may be watched until it has.
            STATE.store(BUSY, SeqCst);
            let thread = thread::Builder::new().name(MONITOR_NAME.into());
            without_signals(|| thread.spawn(|| read_events(events)))
                .map_err(|cause| format!("its thread cannot start: {cause}. Raise `ulimit -u`"))?;
        }
        Ok(Self { log, hooks, events })
    }

    pub fn has_events(&self) -> bool {
        self.events.is_some()
    }

    /// Whether nothing has changed since the log's count was `seen`. If in doubt, something has.
    #[inline]
    pub fn is_quiet_since(&self, seen: u64) -> bool {
        // Both the thread and a repair log before they let the first two tests pass.
        STATE.load(SeqCst) == IDLE && self.hooks.seem_intact() && self.log.count() == seen
    }

    /// Makes sure that the log has every change so far, and will get the next. It may fail for good.
    pub fn catch_up(&self) -> bool {
        loop {
            match STATE.load(SeqCst) {
                IDLE => break,
                BUSY => thread::yield_now(),
                _ => return false,
            }
        }
        let repaired = self.hooks.repair();
        if let Err(cause) = &repaired
            && STATE.swap(ENDED, SeqCst) != ENDED
        {
            super::say_it_is_off(cause);
        }
        repaired.is_ok()
    }

    /// Logs later changes to `bytes` in `mapping`, until they are unmapped. Returns whether it can.
    pub fn watch(&self, mapping: &Range<u64>, bytes: &Range<u64>) -> bool {
        match self.events {
            Some(events) => events.watch(mapping.clone()).is_ok(),
            // The dynamic loader does not use libc's calls.
            None => !system::is_in_a_library(bytes),
        }
    }
}

extern "C" fn lose_all() {
    record(EVERYTHING);
}

extern "C" fn end() {
    STATE.store(ENDED, SeqCst);
}

fn read_events(events: &Userfault) {
    // After the end it only keeps reading, so that nobody sleeps for ever.
    let turn = |from, to| _ = STATE.compare_exchange(from, to, SeqCst, SeqCst);
    let record_next = || {
        turn(BUSY, IDLE);
        events.wait()?;
        turn(IDLE, BUSY);
        events.next().map(|changed| changed.into_iter().for_each(record))
    };
    while record_next().is_ok() {}
    end();
}
