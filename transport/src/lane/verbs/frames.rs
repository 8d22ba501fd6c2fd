//! Sending frames on a connection, under [credit](super::credits): by an inline write to the peer's ring, or else by a send.
//!
//! A frame must not be seen before the data that was written ahead of it. Only a send promises that,
//! so the first frame after such a write is always sent.

use super::connection::{Connection, INLINE_MAX};
use super::device::{Buffer, Verb};
use super::nic::Nic;
use super::ring;
use super::send_queue::Slot;
use super::wire::Header;
use crate::lane::network::{Rdma, Transfer};
use crate::lane::{BODY_MAX, HEAD_MAX, Payload, put_head};
use crate::{Raw, Result};
use std::mem::MaybeUninit;

impl Connection {
    /// Returns the credits that we owe, with a note for the peer's lane, if there is room.
    pub fn send_headless(&mut self, nic: &mut Nic, note: &[u8]) -> Result<bool> {
        // SAFETY: the note is borrowed.
        unsafe { self.post_frame(nic, &[], Raw::of(note), None) }
    }

    /// See [`Network::send`](crate::lane::network::Network::send).
    ///
    /// # Safety
    /// `body` must be valid for reads during the call.
    #[inline(always)]
    pub unsafe fn send(
        &mut self,
        nic: &mut Nic,
        head: &[u8],
        body: impl Payload,
        serial: Option<u64>,
    ) -> Result<bool> {
        debug_assert!((8..=HEAD_MAX).contains(&head.len()) && head.len().is_multiple_of(8));
        debug_assert!(body.len() <= BODY_MAX);
        if !self.is_ready() || self.credits.spent >= self.peer.window {
            return Ok(self.is_broken());
        }
        // SAFETY: the caller keeps the body readable.
        let sent = unsafe { self.post_frame(nic, head, body, serial) }?;
        if sent {
            self.count_sent();
            nic.stats.staged_bytes += body.len() as u64;
        }
        Ok(sent)
    }

    #[inline(always)]
    fn count_sent(&mut self) {
        self.credits.spent += 1;
        self.sent.advance();
    }

    /// # Safety
    /// `body` must be valid for reads during the call.
    #[inline(always)]
    unsafe fn post_frame(
        &mut self,
        nic: &mut Nic,
        head: &[u8],
        body: impl Payload,
        serial: Option<u64>,
    ) -> Result<bool> {
        if !self.queue.takes(nic, serial.is_some()) {
            return Ok(false);
        }
        let len = Header::LEN + head.len() + body.len();
        let may_write = !head.is_empty() && serial.is_none() && !self.queue.has_writes_in_flight();
        let mut stack = MaybeUninit::<[u64; INLINE_MAX / 8]>::uninit();
        let stack = stack.as_mut_ptr().cast::<u8>();
        // SAFETY: the caller keeps the body readable, and each buffer has the room that was asked for. The
        // stack is copied during the post, and a bounce buffer is held by its slot.
        unsafe {
            if let Some(ring) = self.partner.polled_outbox().filter(|_| may_write)
                && let Some(room) = ring::written_len(len).filter(|&room| room <= self.inline_max)
                && ring::compose(stack.cast(), self.credits.owed, head, body)
            {
                (self.credits.owed, self.partner.is_used) = (0, true);
                let verb = Verb::rdma(Rdma::Write, ring.skip(self.sent.offset()));
                let buffer = Buffer { bytes: Raw::new(stack, room), key: None };
                return self.queue.post(nic, verb, (buffer, &[]), false, None).map(|()| true);
            }
            let mut slot = Slot { serial, ..Slot::EMPTY };
            let buffer = if len <= self.inline_max {
                Buffer { bytes: Raw::new(stack, len), key: None }
            } else {
                let Some(bounce) = self.queue.take_bounce(nic) else { return Ok(false) };
                slot.bounce = Some(bounce);
                nic.bounces.part(bounce, len)
            };
            self.compose(buffer.bytes, head, body);
            self.queue.post(nic, Verb::Send, (buffer, &[]), serial.is_some(), slot.if_needed())?;
        }
        if !head.is_empty() {
            self.queue.note_send();
        }
        Ok(true)
    }

    /// Writes a frame, which takes the credits that we owe along.
    ///
    /// # Safety
    /// `frame` must be valid for writes and as long as its three parts, and `body` valid for reads.
    #[inline(always)]
    unsafe fn compose(&mut self, frame: Raw, head: &[u8], body: impl Payload) {
        let credits = std::mem::take(&mut self.credits.owed);
        let header = Header { channel: self.peer.channel, credits, head_len: head.len() as u16 };
        // SAFETY: the caller has made room for the three parts, and keeps the body readable.
        unsafe {
            let head_start = frame.ptr().add(Header::LEN);
            frame.ptr().cast::<[u8; Header::LEN]>().write(header.encode());
            put_head(head, head_start);
            body.copy_to(Raw::new(head_start.add(head.len()), body.len()));
        }
    }

    /// See [`Network::write_and_send`](crate::lane::network::Network::write_and_send).
    ///
    /// # Safety
    /// `write.local` must be valid until the write completes or the queue is closed.
    #[inline]
    pub unsafe fn write_and_send(
        &mut self,
        nic: &mut Nic,
        write: &Transfer,
        serial: u64,
        head: &[u8],
    ) -> Result<bool> {
        let Transfer { op, local, local_key, remote, fenced } = *write;
        debug_assert!(op == Rdma::Write && !fenced);
        let (key, mut stack) = (local_key.map(|key| key as u32), [0; Header::LEN + HEAD_MAX]);
        let frame = Raw::of_mut(&mut stack[..Header::LEN + head.len()]);
        let fits = local.len() <= if key.is_some() { nic.limits.message } else { BODY_MAX }
            && frame.len() <= self.inline_max;
        if !(fits
            && self.is_ready()
            && self.credits.spent < self.peer.window
            && self.queue.has_room_for_chain(nic))
        {
            return Ok(false);
        }
        let mut slot = Slot { serial: key.map(|_| serial), ..Slot::EMPTY };
        // SAFETY: the caller keeps the bytes valid, a bounce buffer is held by its slot, and the
        // stack is copied during the post.
        unsafe {
            let Some(data) = self.stage(nic, op, Buffer { bytes: local, key }, &mut slot) else {
                return Ok(false);
            };
            self.compose(frame, head, Raw::EMPTY);
            let send = (Verb::Send, Buffer { bytes: frame, key: None }, None);
            self.queue.post_chain(nic, [(Verb::rdma(op, remote), data, slot.if_needed()), send])?;
        }
        self.queue.note_send();
        self.count_sent();
        nic.stats.rdma_bytes += local.len() as u64;
        nic.stats.staged_bytes += if key.is_none() { local.len() as u64 } else { 0 };
        Ok(true)
    }
}
