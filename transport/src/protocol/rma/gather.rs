//! Puts from several local pieces and gets into several, under the contract of [`super`].

use super::Local;
use crate::endpoint::{Ticket, Work};
use crate::lane::gather::{Gather, Piece};
use crate::lane::network::Rdma;
use crate::protocol::rma::attachment::Path;
use crate::protocol::rma::key::Usage;
use crate::{Attachment, Result, Worker};

impl Worker<'_> {
    /// Starts to copy `pieces`, end to end, to `offset` of a region. The ticket is for local
    /// completion.
    ///
    /// # Safety
    /// As for [`Worker::put`], for each piece.
    pub(crate) unsafe fn put_gather(
        &mut self,
        to: &Attachment,
        offset: usize,
        pieces: &[Local],
    ) -> Result<Ticket> {
        self.admit(to, Usage::Put, offset, total(pieces))?;
        self.mark_written(to.endpoint, to.path);
        // SAFETY: the same contract, and the range was admitted.
        unsafe { self.gather(Rdma::Write, to, offset, pieces) }
    }

    /// Starts to fill `pieces`, one after the other, from `offset` of a region.
    ///
    /// # Safety
    /// As for [`Worker::get`], for each piece.
    pub(crate) unsafe fn get_scatter(
        &mut self,
        from: &Attachment,
        offset: usize,
        pieces: &[Local],
    ) -> Result<Ticket> {
        self.admit(from, Usage::Get, offset, total(pieces))?;
        // SAFETY: the same contract, and the range was admitted.
        unsafe { self.gather(Rdma::Read, from, offset, pieces) }
    }

    unsafe fn gather(
        &mut self,
        op: Rdma,
        region: &Attachment,
        mut offset: usize,
        pieces: &[Local],
    ) -> Result<Ticket> {
        if let Path::Nic(start) = region.path
            && total(pieces) != 0
        {
            let pieces = pieces.iter().map(|&Local { bytes, key }| Piece { bytes, key });
            let gather = Gather::new(op, pieces, start.skip(offset));
            // SAFETY: the caller vouches for the pieces.
            return unsafe { self.submit(region.endpoint, Work::Gather(Box::new(gather))) };
        }
        // An endpoint finishes work of one kind in order, so the last ticket stands for all.
        let mut last = Ticket::DONE;
        for &piece in pieces.iter().filter(|piece| !piece.bytes.is_empty()) {
            // SAFETY: the caller vouches for the piece.
            last = unsafe {
                match op {
                    Rdma::Write => self.put(region, offset, piece),
                    _ => self.get(region, offset, piece),
                }
            }?;
            offset += piece.bytes.len();
        }
        Ok(last)
    }
}

fn total(pieces: &[Local]) -> usize {
    pieces.iter().fold(0, |sum, piece| sum.saturating_add(piece.bytes.len()))
}
