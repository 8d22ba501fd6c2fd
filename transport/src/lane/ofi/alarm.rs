//! When the agent wakes.
//!
//! Under manual progress a rank must poll even to be read or written, and a provider's descriptor
//! cannot tell a wake-up from other traffic. An agent that always listened to it would fight the
//! program for every message. So while the program is in the library, a timer has the agent look
//! in now and then. Once it finds the program gone, or a waiter sleeps, it listens.
//!
//! The timer runs then too, ever more slowly. It stands in for a descriptor that is missing or
//! not to be trusted yet.

use crate::job::limits::exhausted;
use crate::{Error, Result};
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

/// The time between looks at a program that was last seen in the library.
const LOOK_IN: Duration = Duration::from_millis(4);
/// The first and the longest pause between polls, when only the timer can cause one.
const POLLING: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(25)];
/// The same when the descriptor should.
const LISTENING: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(250)];

pub(super) struct Alarm {
    /// Readable when the timer has run out, or the descriptor is readable and listened to.
    events: OwnedFd,
    timer: OwnedFd,
    is_listening: bool,
    pause: Duration,
}

impl Alarm {
    pub fn new(descriptor: Option<BorrowedFd<'_>>) -> Result<Self> {
        let events = epoll::create(epoll::CreateFlags::CLOEXEC).map_err(failure)?;
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC);
        let timer = timer.map_err(failure)?;
        epoll::add(&events, &timer, EventData::new_u64(0), EventFlags::IN).map_err(failure)?;
        if let Some(fd) = descriptor {
            epoll::add(&events, fd, EventData::new_u64(0), EventFlags::empty()).map_err(failure)?;
        }
        Ok(Self { events, timer, is_listening: false, pause: POLLING[0] })
    }

    pub fn fd(&self) -> Result<OwnedFd> {
        rustix::io::fcntl_dupfd_cloexec(&self.events, 0).map_err(failure)
    }

    /// Notes traffic, after which more is likely.
    #[inline]
    pub fn stir(&mut self) {
        self.pause = POLLING[0];
    }

    /// Leaves progress to the program for a while.
    pub fn look_in_later(&mut self, descriptor: Option<BorrowedFd<'_>>) -> Result<()> {
        self.set(descriptor, false, LOOK_IN)
    }

    /// Goes off at the next sign of work. `suffices` says whether the descriptor will show it.
    pub fn listen(&mut self, descriptor: Option<BorrowedFd<'_>>, suffices: bool) -> Result<()> {
        let [least, most] = if suffices { LISTENING } else { POLLING };
        let pause = self.pause.clamp(least, most);
        self.pause = (2 * self.pause).min(LISTENING[1]);
        self.set(descriptor, true, pause)
    }

    fn set(&mut self, fd: Option<BorrowedFd<'_>>, listen: bool, pause: Duration) -> Result<()> {
        if let Some(fd) = fd.filter(|_| self.is_listening != listen) {
            let interest = if listen { EventFlags::IN } else { EventFlags::empty() };
            epoll::modify(&self.events, fd, EventData::new_u64(0), interest).map_err(failure)?;
            self.is_listening = listen;
        }
        let it_value = Timespec { tv_sec: 0, tv_nsec: pause.subsec_nanos().into() };
        let once = Itimerspec { it_interval: Timespec::default(), it_value };
        let set = time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once);
        set.map(drop).map_err(failure)
    }
}

fn failure(cause: rustix::io::Errno) -> Error {
    exhausted("watch libfabric for events", cause)
}
