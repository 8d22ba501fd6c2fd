//! The signals that end a job, read from a descriptor. It also turns readable when a child ends.

use crate::failure::Result;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitCode;

pub const ENDING: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP];

pub struct Signals {
    fd: SignalFd,
    caught: SigSet,
    inherited_mask: SigSet,
}

#[derive(Clone, Copy)]
pub struct Caught {
    pub signal: Signal,
    /// Absent for the terminal's Ctrl-C, which the ranks have received as well.
    pub sender: Option<u32>,
}

impl Signals {
    /// Must come before any other thread starts, so that each inherits the mask.
    pub fn catch() -> Result<Self> {
        let mut caught = SigSet::from_iter(ENDING) | Signal::SIGCHLD;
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

    /// Takes all the signals that have come. `None` if there were none, not even for a child's end.
    pub fn pending(&self) -> Result<Option<Vec<Caught>>> {
        let mut pending: Option<Vec<_>> = None;
        while let Some(info) = self.fd.read_signal()? {
            let signal = Signal::try_from(info.ssi_signo as i32)?;
            let typed = signal == Signal::SIGINT && info.ssi_code == libc::SI_KERNEL;
            let caught = Caught { signal, sender: (!typed).then_some(info.ssi_pid) };
            pending.get_or_insert_default().extend((signal != Signal::SIGCHLD).then_some(caught));
        }
        Ok(pending)
    }

    /// Lets the signals end the launcher itself again.
    pub fn release(self) -> Result<()> {
        Ok(self.caught.thread_unblock()?)
    }

    /// Dying of the signal tells a shell to abandon its loop or script too.
    pub fn die_of(self, signal: Signal) -> Result<ExitCode> {
        self.release()?;
        signal::raise(signal)?;
        Ok((128 + signal as u8).into())
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
