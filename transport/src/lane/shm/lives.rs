//! Whether the other ranks of this node are alive, whichever lane reaches them.

use super::mailbox::{Fate, MappedMailbox};
use crate::error::peer_failed;
use crate::{Error, ErrorKind, Rank, Result, error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open, test_kill_process};
use std::os::fd::{OwnedFd, RawFd};
use std::time::Duration;

/// The processes that one system call looks at. They fit the stack, as no wait may allocate.
const POLL_BATCH: usize = 64;

pub(super) struct Life {
    pub rank: Rank,
    pub mailbox: MappedMailbox,
    /// From [`watch`].
    pub process: OwnedFd,
}

/// A descriptor that has an event once the process has ended, and not while it is only stopped.
///
/// Valgrind 3.19 and some containers' filters refuse `pidfd_open`. The process's `lifeline` then
/// serves: a pipe that hangs up when it has ended, and so has any child that it forked without `exec`.
pub(super) fn watch(process: Pid, lifeline: RawFd) -> Result<OwnedFd, Errno> {
    match pidfd_open(process, PidfdFlags::empty()) {
        Err(Errno::NOSYS | Errno::PERM) => {
            let path = format!("/proc/{}/fd/{lifeline}", process.as_raw_pid());
            let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
            rustix::fs::open(path, flags, Mode::empty())
        }
        opened => opened,
    }
}

pub(super) fn died(rank: Rank) -> Error {
    error!(
        PeerFailed(rank),
        "rank {rank} died: its process ended before the job did. See its output"
    )
}

/// Whether a process has ended, or does within a second. One that is exiting closes its
/// descriptors before the kernel shows it as ended.
pub(super) fn ends_soon(process: Pid) -> bool {
    let has_ended = || {
        let status = std::fs::read(format!("/proc/{}/stat", process.as_raw_pid()));
        // The state follows the name, which is in brackets and may itself hold any.
        let state =
            status.ok().and_then(|it| it.rsplit(|&byte| byte == b')').next()?.get(1).copied());
        matches!(state, Some(b'Z' | b'X')) || test_kill_process(process) == Err(Errno::SRCH)
    };
    (0..100).any(|_| {
        has_ended() || {
            std::thread::sleep(Duration::from_millis(10));
            false
        }
    })
}

pub(super) struct Lives(pub Vec<Life>);

impl Lives {
    pub fn check(&self) -> Result<()> {
        self.0.chunks(POLL_BATCH).try_for_each(check_batch)
    }

    pub fn trace(&self, fault: Error) -> Error {
        let blamed = self.0.iter().find(|life| fault.kind() == ErrorKind::PeerFailed(life.rank));
        match blamed.map(|life| (life.rank, life.mailbox.fate())) {
            Some((blamed, Fate::Failed(culprit))) if culprit != blamed => peer_failed(culprit),
            _ => fault,
        }
    }
}

fn check_batch(lives: &[Life]) -> Result<()> {
    let watch = |index: usize| PollFd::new(&lives[index % lives.len()].process, PollFlags::IN);
    let mut processes: [_; POLL_BATCH] = std::array::from_fn(watch);
    let _ = poll(&mut processes[..lives.len()], Some(&Timespec::default()));
    // A rank records its fate before its process ends, so the fate is read second.
    lives.iter().zip(&processes).try_for_each(|(Life { rank, mailbox, .. }, process)| match mailbox
        .fate()
    {
        Fate::Failed(culprit) => Err(peer_failed(culprit)),
        Fate::Running if !process.revents().is_empty() => Err(died(*rank)),
        Fate::Running | Fate::Finished => Ok(()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_has_ended_whether_or_not_it_has_been_reaped() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        assert!(ends_soon(Pid::from_child(&child)));
        child.wait().unwrap();
        assert!(ends_soon(Pid::from_child(&child)));
        assert!(!ends_soon(rustix::process::getpid()));
    }
}
