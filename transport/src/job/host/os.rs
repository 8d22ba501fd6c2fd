//! The real clock, futexes and an agent thread.

use super::threads::Threads;
use super::{AgentRound, Host};
use crate::job::limits::show;
use crate::{Result, error};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Resource;
use rustix::thread::futex;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU32;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub(crate) struct OsHost {
    epoch: Instant,
    threads: Threads,
    agent: Mutex<Option<JoinHandle<()>>>,
}

impl OsHost {
    /// Threads that appear between this and the start of the agent count as the library's.
    pub fn new() -> Self {
        Self { epoch: Instant::now(), threads: Threads::new(), agent: Mutex::new(None) }
    }
}

impl Host for OsHost {
    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn is_parallel(&self) -> bool {
        true
    }

    fn has_other_threads(&self) -> bool {
        self.threads.has_others()
    }

    fn yield_now(&self) {
        thread::yield_now();
    }

    // The futexes are not private, because the node's other ranks wake them too. Every error
    // (changed word, signal, timeout) just ends the sleep.
    fn sleep(&self, word: &AtomicU32, expected: u32, timeout: Duration) {
        let timeout = Timespec::try_from(timeout).ok();
        let _ = futex::wait(word, futex::Flags::empty(), expected, timeout.as_ref());
    }

    fn wake(&self, word: &AtomicU32) {
        let _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
    }

    fn start_agent(&self, events: Vec<OwnedFd>, mut round: AgentRound) -> Result<()> {
        let agent = move || {
            let mut events: Vec<_> =
                events.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
            while let Some(timeout) = round() {
                let _ = poll(&mut events, Timespec::try_from(timeout).ok().as_ref());
            }
        };
        let thread = without_signals(|| thread::Builder::new().name("farside".into()).spawn(agent))
            .map_err(|cause| {
                let [tasks, memory] = [show(Resource::Nproc, ""), show(Resource::As, " bytes")];
                error!(
                    Resource,
                    "cannot start the agent thread: {cause}. Raise the limit on processes \
                     ({tasks}) with `ulimit -u`, or on address space ({memory}) with `ulimit -v`"
                )
            })?;
        *self.agent.lock() = Some(thread);
        self.threads.claim_new();
        Ok(())
    }

    fn join_agent(&self) {
        if let Some(thread) = self.agent.lock().take() {
            let _ = thread.join(); // a panic there has been printed, and has failed the job
        }
    }
}

/// Runs `spawn` with all signals blocked, so that the new thread never takes the program's.
pub(crate) fn without_signals<R>(spawn: impl FnOnce() -> R) -> R {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` fills `all`, and `pthread_sigmask` then fills `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = spawn();
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    result
}
