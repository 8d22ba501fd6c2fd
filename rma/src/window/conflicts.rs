//! `FARSIDE_CHECK` for active epochs: at the end of one, each origin sends each target the journal
//! of its accesses, and the target looks for two that conflict.
//!
//! Invariant: a journal is emptied when an active epoch begins, so it holds only that epoch's
//! accesses.

use super::{RawWindow, Reach};
use farside_transport::{
    Aside, Envelope, ErrorKind, Journal, Rank, Result, Selector, context_beside,
};

/// The tags of the two kinds of epoch.
const FENCED: u32 = 0;
const POSTED: u32 = 1;

impl<R: Reach> RawWindow<R> {
    /// The message context for this window's journals. It is a hash of the key of rank 0's signal
    /// area, which all ranks know and no other window shares.
    fn context(&self) -> u64 {
        let words = bytemuck::cast::<_, [u64; 4]>(self.targets[0].signals.0).map(u64::from_le);
        words.into_iter().fold(0, |context, word| context_beside(context ^ word, Aside::Checks))
    }

    pub(super) fn take_journal(&self, rank: Rank) -> Journal {
        self.targets[rank].data.1.get().map(|it| it.bytes().take_journal()).unwrap_or_default()
    }

    /// Empties the journal of accesses to `rank`, and sends it to that rank. If `counts` is false,
    /// it sends an empty one instead.
    fn send_journal(&self, rank: Rank, tag: u32, counts: bool) -> Result<()> {
        let journal = Some(self.take_journal(rank)).filter(|_| counts).unwrap_or_default();
        let (peer, context) = (self.targets[rank].job_rank, self.context());
        self.transport.send_detached(Envelope { peer, context, source: 0, tag }, journal.encode())
    }

    fn compare_journals(&self, origins: impl Iterator<Item = Rank>, tag: u32) -> Result<()> {
        let receive = |rank: Rank| {
            let peer = self.targets[rank].job_rank;
            let from = Selector { peer: Some(peer), context: self.context(), tag: Some(tag) };
            Ok((peer, Journal::decode(&self.transport.recv_vec(from)?.0)))
        };
        let journals = origins.map(receive).collect::<Result<Vec<_>>>()?;
        let Some(clash) = Journal::clash_among(&journals) else { return Ok(()) };
        let epoch = if tag == FENCED { "two fences" } else { "its post and its wait" };
        let finding = format!(
            "{clash} of rank {}'s window between {epoch}. Give them an epoch each, or use atomics",
            self.transport.rank()
        );
        Err(self.transport.with(|worker| worker.report(ErrorKind::Epoch, &finding)))
    }

    /// Exchanges and checks the journals at a fence. If `ends_accesses` is false, this rank's
    /// journals hold only accesses of passive epochs, and are discarded.
    #[cold]
    pub(super) fn check_fenced(&self, ends_accesses: bool) -> Result<()> {
        (0..self.size()).try_for_each(|rank| self.send_journal(rank, FENCED, ends_accesses))?;
        self.compare_journals(0..self.size(), FENCED)
    }

    /// Sends a target its journal at a `complete`. A contiguous shared window is not checked,
    /// because its one region mixes the epochs of several targets.
    #[cold]
    pub(super) fn show_completed(&self, rank: Rank) -> Result<()> {
        self.send_journal(rank, POSTED, !self.is_contiguous)
    }

    /// Checks the origins' journals, once all of them have completed.
    #[cold]
    pub(super) fn check_posted(&self) -> Result<()> {
        let origin = |index| self.epochs.with(|epochs| epochs.origin(index)).ok().flatten();
        self.compare_journals((0..).map_while(origin).map(|(rank, _)| rank), POSTED)
    }
}
