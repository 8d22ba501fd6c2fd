//! The signals that end a job, read from a descriptor.

use crate::failure::Result;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use std::os::fd::{AsFd, BorrowedFd};

pub struct Signals {
    fd: SignalFd,
    caught: SigSet,
    inherited_mask: SigSet,
}

pub struct Caught {
    pub signal: Signal,
    /// It is the terminal's Ctrl-C, which the ranks have received as well.
    pub typed: bool,
}

impl Signals {
    /// Must come before any other thread starts, so that each inherits the mask.
    pub fn catch() -> Result<Self> {
        let mut caught = Signal::SIGINT | Signal::SIGTERM | Signal::SIGHUP;
        let inherited_mask = caught.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: neither setting a default nor ignoring a signal installs a handler.
        unsafe {
            // If SIGCHLD were ignored, the kernel would discard the ranks' exit statuses.
            signal::signal(Signal::SIGCHLD, SigHandler::SigDfl)?;
            // A job under `nohup` outlives its terminal.
            if matches!(signal::signal(Signal::SIGHUP, SigHandler::SigDfl)?, SigHandler::SigIgn) {
                signal::signal(Signal::SIGHUP, SigHandler::SigIgn)?;
                caught.remove(Signal::SIGHUP);
            }
        }
        let fd = SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Self { fd, caught, inherited_mask })
    }

    /// The mask that the launcher started with, and that ranks should.
    pub fn inherited_mask(&self) -> SigSet {
        self.inherited_mask
    }

    pub fn pending(&self) -> Result<Option<Caught>> {
        let Some(info) = self.fd.read_signal()? else { return Ok(None) };
        let signal = Signal::try_from(info.ssi_signo as i32)?;
        let typed = signal == Signal::SIGINT && info.ssi_code == libc::SI_KERNEL;
        Ok(Some(Caught { signal, typed }))
    }

    /// Lets the signals end the launcher itself again.
    pub fn release(self) -> Result<()> {
        Ok(self.caught.thread_unblock()?)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
