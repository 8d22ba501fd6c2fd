//! Gather lists: as many pieces to a work request as the device takes.
//!
//! Pieces with a key are used where they are. Those without share the request's one bounce buffer,
//! where neighbours count as one piece.

use super::connection::{Connection, INLINE_MAX};
use super::device::{Buffer, PIECES_MAX, Verb};
use super::nic::Nic;
use super::send_queue::Slot;
use crate::lane::BODY_MAX;
use crate::lane::gather::{Gather, Piece};
use crate::lane::network::{Rdma, Transfer};
use crate::{Raw, Result};

impl Connection {
    /// See [`Network::gather`](crate::lane::network::Network::gather).
    ///
    /// # Safety
    /// The pieces must be valid until the operation completes or the queue is closed.
    pub unsafe fn gather(
        &mut self,
        nic: &mut Nic,
        gather: &mut Gather,
        serial: u64,
    ) -> Result<bool> {
        if !self.is_ready() {
            return Ok(self.is_broken());
        }
        let inline = self.inline_max;
        // SAFETY: the caller keeps the pieces valid until the operation completes or the queue is
        // closed.
        unsafe {
            if !gather.reports && gather.fits(inline) {
                return self.gather_inline(nic, gather);
            }
            while !gather.pieces.is_empty() && self.post_next(nic, gather, serial)? {}
        }
        Ok(gather.pieces.is_empty())
    }

    /// # Safety
    /// The pieces must be valid for reads during the call.
    unsafe fn gather_inline(&mut self, nic: &mut Nic, gather: &Gather) -> Result<bool> {
        let (mut stack, mut len) = ([0; INLINE_MAX], 0);
        let packed = Raw::of_mut(&mut stack);
        for piece in &gather.pieces {
            // SAFETY: the stack is ours, and the caller vouches for the piece.
            unsafe { packed.skip(len).copy_from(piece.bytes) };
            len += piece.bytes.len();
        }
        let Gather { op, remote, .. } = *gather;
        let transfer =
            Transfer { op, local: packed.take(len), local_key: None, remote, fenced: false };
        // SAFETY: a write without a key is copied during the call.
        Ok(unsafe { self.transfer(nic, &transfer, 0) }? == len)
    }

    /// Posts one request from the front of `gather`, and returns whether there was room.
    ///
    /// # Safety
    /// The pieces must be valid until the operation completes or the queue is closed.
    unsafe fn post_next(
        &mut self,
        nic: &mut Nic,
        gather: &mut Gather,
        serial: u64,
    ) -> Result<bool> {
        if !self.queue.has_room(nic) {
            return Ok(false);
        }
        let Gather { op, remote, .. } = *gather;
        let fetches = op == Rdma::Read;
        let mut slot = Slot { proves: fetches, ..Slot::EMPTY };
        let limit = if fetches { nic.limits.read_pieces } else { nic.limits.pieces };
        let longest = if fetches { self.read_max } else { nic.limits.message };
        let most = limit.min(self.queue.queue_pair.pieces);

        let mut list = [Buffer { bytes: Raw::EMPTY, key: None }; PIECES_MAX];
        let (mut count, mut len, mut staged, mut ends_staged) = (0, 0, 0, false);
        while let Some(&Piece { bytes, key }) = gather.pieces.front() {
            let joins = ends_staged && key.is_none();
            let room = if key.is_some() { usize::MAX } else { BODY_MAX - staged };
            let bytes = bytes.take(room.min(longest - len));
            if bytes.is_empty() || count == most && !joins {
                break;
            }
            let mut buffer = Buffer { bytes, key: key.map(|key| key as u32) };
            if key.is_none() {
                slot.bounce = slot.bounce.or_else(|| self.queue.take_bounce(nic));
                let Some(bounce) = slot.bounce else { break };
                let filled = nic.bounces.part(bounce, staged + bytes.len());
                if fetches {
                    nic.destinations[bounce as usize].push(bytes);
                } else {
                    // SAFETY: the bounce buffer is ours, and the caller vouches for the piece.
                    unsafe { filled.bytes.skip(staged).copy_from(bytes) };
                }
                count -= usize::from(joins);
                let start = staged - if joins { list[count].bytes.len() } else { 0 };
                buffer = Buffer { bytes: filled.bytes.skip(start), ..filled };
                staged += bytes.len();
            }
            list[count] = buffer;
            (count, len, ends_staged) = (count + 1, len + bytes.len(), key.is_none());
            gather.advance(bytes.len());
        }
        if count == 0 {
            return Ok(false);
        }

        slot.serial = (gather.reports && gather.pieces.is_empty()).then_some(serial);
        let (verb, buffers) = (Verb::rdma(op, remote), (list[0], &list[1..count]));
        // SAFETY: the caller vouches for the pieces, and a bounce buffer is held by its slot.
        unsafe { self.queue.post(nic, verb, buffers, false, slot.if_needed()) }?;
        self.queue.note(op);
        nic.stats.rdma_bytes += len as u64;
        nic.stats.staged_bytes += staged as u64;
        Ok(true)
    }
}
