//! Whether the other ranks of this node are alive, whichever lane reaches them.

use super::mailbox::{Fate, MappedMailbox};
use crate::error::peer_failed;
use crate::{Error, ErrorKind, Rank, Result, error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::os::fd::OwnedFd;

/// The processes that one system call looks at. They fit the stack, as no wait may allocate.
const POLL_BATCH: usize = 64;

pub(super) struct Life {
    pub rank: Rank,
    pub mailbox: MappedMailbox,
    /// Readable once the process has ended, and not while it is only stopped.
    pub process: OwnedFd,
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
        Fate::Running if !process.revents().is_empty() => Err(error!(
            PeerFailed(*rank),
            "rank {rank} died: its process ended before the job did. See its output"
        )),
        Fate::Running | Fate::Finished => Ok(()),
    })
}
