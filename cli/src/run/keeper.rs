//! The launcher is two processes, so that SIGKILL of either leaves one to clean up.
//!
//! The one that the user started is the *keeper*. It only passes signals to its child, which runs
//! the job, and ends as that does. Both adopt orphans, so all that ranks start stays below them.

use super::signals::{Caught, ENDING, Signals};
use super::tree;
use crate::failure::{Failure, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{ForkResult, Pid, fork};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, WaitOptions, WaitStatus};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::ExitCode;

/// The keeper, as its child sees it. The descriptor is a pipe that hangs up once it has died.
pub struct Keeper(OwnedFd);

impl Keeper {
    /// Forks, and gives `work` to the child. It must come before any other thread starts.
    pub fn keep(
        signals: Signals,
        work: impl FnOnce(Self, Signals) -> Result<ExitCode>,
    ) -> Result<ExitCode> {
        let (watched_end, keepers_end) = pipe_with(PipeFlags::CLOEXEC)?;
        // A shell may have started these before it became this process.
        let strangers = tree::children();
        tree::adopt_orphans()?;
        // SAFETY: this is the only thread.
        let forked = unsafe { fork() }.map_err(|cause| {
            Failure::new(format!("cannot start a process: {cause}. Raise `ulimit -u`"))
        })?;
        let ForkResult::Parent { child } = forked else {
            drop(keepers_end);
            tree::adopt_orphans()?;
            return work(Self(watched_end), signals);
        };
        let status = follow(child, &signals)?;
        if status.exit_status() != Some(0) {
            tree::kill_all(&strangers);
        }
        let Some(number) = status.terminating_signal() else {
            return Ok((status.exit_status().unwrap_or(1) as u8).into());
        };
        match Signal::try_from(number) {
            Ok(signal) if ENDING.contains(&signal) => signals.die_of(signal),
            _ => Err(Failure {
                message: format!("the launcher was killed by signal {number}, and the job with it"),
                status: 128 + number as u8,
            }),
        }
    }

    /// Has this process die with the keeper, now that it has nothing left to clean up.
    pub fn follow_in_death(&self) -> Result<()> {
        process::set_parent_process_death_signal(Some(process::Signal::KILL))?;
        if poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&Default::default())) == Ok(1) {
            std::process::exit(1);
        }
        Ok(())
    }
}

impl AsFd for Keeper {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Passes signals on until `child` has ended. It has had the terminal's already.
fn follow(child: Pid, signals: &Signals) -> Result<WaitStatus> {
    loop {
        for Caught { signal, sender } in signals.pending()?.unwrap_or_default() {
            if sender.is_some() {
                kill(child, signal)?;
            }
        }
        while let Some((pid, status)) = process::wait(WaitOptions::NOHANG)? {
            if pid.as_raw_pid() == child.as_raw() {
                return Ok(status);
            }
        }
        let _ = poll(&mut [PollFd::new(signals, PollFlags::IN)], None); // it fails only if interrupted
    }
}
