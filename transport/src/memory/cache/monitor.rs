//! The thread that hears of changes to the process's mappings, and its log of them.
//!
//! Whoever changes watched memory sleeps until this thread has read the event, and may hold any lock
//! meanwhile: the library's, or the allocator's. So the thread takes no lock, pins no epoch, and
//! neither allocates nor frees. It raises a flag, reads, writes to a fixed log, and lowers the flag.
//!
//! It lasts as long as the process. A child of a fork keeps the descriptor open, so closing it here
//! would not end the watches, and the next `munmap` would sleep for ever.

use super::userfault::Userfault;
use crate::job::host::without_signals;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::SeqCst};
use std::thread;

/// The changes that the log holds. A reader that falls further behind must assume the worst.
pub(super) const LOG_LEN: usize = 4096;

/// There is no thread: it has failed, or this is the child of a fork.
const ABSENT: u8 = 0;
/// The thread is starting, or may have read an event that is not yet in the log.
const BUSY: u8 = 1;
const IDLE: u8 = 2;

pub(super) struct Monitor {
    events: Userfault,
    /// In a page that a fork leaves zeroed in the child.
    state: &'static AtomicU8,
    /// How many changes there have been. Each is in the log, at its number modulo the length.
    count: AtomicU64,
    log: Box<[[AtomicU64; 2]]>,
}

impl Monitor {
    /// The process's monitor, which starts on first use, if the system allows one.
    pub fn get() -> Option<&'static Self> {
        static MONITOR: OnceLock<Option<&Monitor>> = OnceLock::new();
        MONITOR.get_or_init(Self::start).filter(|monitor| monitor.await_idle())
    }

    fn start() -> Option<&'static Self> {
        let events = Userfault::open().ok()?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the page is new, zeroed, never unmapped, and used for nothing else.
        let state = unsafe {
            let page = mmap_anonymous(std::ptr::null_mut(), 1, access, MapFlags::PRIVATE).ok()?;
            madvise(page, 1, Advice::LinuxWipeOnFork).ok()?;
            AtomicU8::from_ptr(page.cast())
        };
        // A thread allocates as it starts, so nothing may be watched until it has.
        state.store(BUSY, SeqCst);
        let log = (0..LOG_LEN).map(|_| Default::default()).collect();
        let monitor = &*Box::leak(Box::new(Self { events, state, count: AtomicU64::new(0), log }));
        let thread = thread::Builder::new().name(super::MONITOR_NAME.into());
        without_signals(|| thread.spawn(|| monitor.run())).ok().map(|_| monitor)
    }

    fn run(&self) {
        while self.record_next().is_ok() {}
        self.state.store(ABSENT, SeqCst);
    }

    fn record_next(&self) -> rustix::io::Result<()> {
        self.state.store(IDLE, SeqCst);
        self.events.wait()?;
        self.state.store(BUSY, SeqCst);
        if let Some(changed) = self.events.next()? {
            let number = self.count();
            let [start, end] = &self.log[number as usize % LOG_LEN];
            start.store(changed.start, SeqCst);
            end.store(changed.end, SeqCst);
            self.count.store(number + 1, SeqCst);
        }
        Ok(())
    }

    /// Waits until every event that was read is in the log. Returns false if there is no thread.
    fn await_idle(&self) -> bool {
        loop {
            match self.state.load(SeqCst) {
                BUSY => thread::yield_now(),
                state => return state != ABSENT,
            }
        }
    }

    /// Whether the log has every change so far. It is false while another thread is making one.
    pub fn is_current(&self) -> bool {
        self.events.is_drained() && self.await_idle()
    }

    /// Logs later changes to `pages`, until they are unmapped. Returns whether it can.
    pub fn watch(&self, pages: Range<u64>) -> bool {
        self.events.watch(pages).is_ok()
    }

    /// See [`Userfault::is_watching`].
    pub fn is_watching(&self, pages: &Range<u64>) -> bool {
        self.events.is_watching(pages)
    }

    /// How many changes have been logged.
    pub fn count(&self) -> u64 {
        self.count.load(SeqCst)
    }

    /// Gives `changed` each range that was logged since `seen` was the count, and updates `seen`.
    pub fn replay(&self, seen: &mut u64, mut changed: impl FnMut(Range<u64>)) {
        let count = self.count();
        for number in std::mem::replace(seen, count)..count {
            let [start, end] = &self.log[number as usize % LOG_LEN];
            let range = start.load(SeqCst)..end.load(SeqCst);
            if self.count() - number >= LOG_LEN as u64 {
                return changed(0..u64::MAX);
            }
            changed(range);
        }
    }
}
