//! One reliable connection: frames under credit, one-sided transfers and flushes.
//!
//! A frame costs one credit, which the receiver owes from the moment that it has handled the frame.
//! What is owed rides on the next frame back, or goes alone once it is half the window. A return
//! costs no credit, and since the window has only two halves, at most two are ever unhandled.

use super::device::{Buffer, Verb};
use super::nic::Nic;
use super::replies::Replies;
use super::send_queue::{SendQueue, Slot};
use super::wire::{Address, Header, Offer, Stage};
use crate::lane::network::{Channel, Rdma, Transfer};
use crate::lane::{BODY_MAX, HEAD_MAX};
use crate::{Rank, Raw, Result};
use std::mem::MaybeUninit;

/// The longest frame that goes inline, whatever the device would take.
pub(super) const INLINE_MAX: usize = 512;

pub(super) struct Connection {
    pub rank: Rank,
    pub address: Address,
    /// How far our end has come, or `None` once it is broken.
    pub stage: Option<Stage>,
    /// The other end, from [`Stage::Listening`] on.
    pub peer: Offer,
    pub queue: SendQueue,
    /// The longest single read, which is at most the longest request.
    pub read_max: usize,
    /// Frames that we have sent and have no credit back for.
    spent: u16,
    /// Frames that we have handled and returned no credit for.
    owed: u16,
    /// Whether the peer should be sent a hello.
    pub owes_hello: bool,
    /// Whether it is on the lane's list of debtors.
    pub listed: bool,
    /// Times that the device has found no way to the peer.
    pub setbacks: u8,
}

impl Connection {
    pub fn new(nic: &mut Nic, channel: Channel, rank: Rank, address: Address) -> Result<Self> {
        Ok(Self {
            rank,
            address,
            stage: Some(Stage::Calling),
            peer: Offer::default(),
            queue: SendQueue::new(nic, channel)?,
            read_max: nic.limits.message,
            spent: 0,
            owed: 0,
            owes_hello: false,
            listed: false,
            setbacks: 0,
        })
    }

    #[inline]
    pub fn is_ready(&self) -> bool {
        self.stage == Some(Stage::Ready)
    }

    #[inline]
    pub fn is_broken(&self) -> bool {
        self.stage.is_none()
    }

    /// Books a header that arrived, and returns whether the peer kept the rules of credit.
    #[inline]
    pub fn book(&mut self, header: Header, window: u16) -> bool {
        let Some(spent) = self.spent.checked_sub(header.credits) else { return false };
        self.spent = spent;
        self.owed += u16::from(header.head_len != 0);
        self.owed <= window
    }

    /// Whether the credits that we owe should not wait for a frame to ride on.
    #[inline]
    pub fn owes_credits(&self, window: u16) -> bool {
        self.owed >= window.div_ceil(2)
    }

    /// Returns the credits that we owe, if there is room.
    pub fn return_credits(&mut self, nic: &mut Nic) -> Result<bool> {
        // SAFETY: there is no body.
        unsafe { self.post_send(nic, &[], Raw::EMPTY, None) }
    }

    /// See [`Network::send`](crate::lane::network::Network::send).
    ///
    /// # Safety
    /// `body` must be valid for reads during the call.
    #[inline]
    pub unsafe fn send(
        &mut self,
        nic: &mut Nic,
        head: &[u8],
        body: Raw,
        serial: Option<u64>,
    ) -> Result<bool> {
        debug_assert!((8..=HEAD_MAX).contains(&head.len()) && head.len().is_multiple_of(8));
        debug_assert!(body.len() <= BODY_MAX);
        if !self.is_ready() {
            return Ok(self.is_broken());
        }
        // SAFETY: the caller's contract.
        let sent =
            self.spent < self.peer.window && unsafe { self.post_send(nic, head, body, serial) }?;
        self.spent += u16::from(sent);
        Ok(sent)
    }

    /// # Safety
    /// `body` must be valid for reads during the call.
    #[inline]
    unsafe fn post_send(
        &mut self,
        nic: &mut Nic,
        head: &[u8],
        body: Raw,
        serial: Option<u64>,
    ) -> Result<bool> {
        if !self.queue.has_room(nic) {
            return Ok(false);
        }
        let len = Header::LEN + head.len() + body.len();
        let mut stack = MaybeUninit::<[u64; INLINE_MAX / 8]>::uninit();
        let mut slot = Slot { serial, ..Slot::EMPTY };
        let buffer = if len <= self.queue.queue_pair.inline.min(INLINE_MAX) {
            Buffer { bytes: Raw::new(stack.as_mut_ptr().cast(), len), key: None }
        } else {
            let Some(bounce) = self.queue.take_bounce(nic) else { return Ok(false) };
            slot.bounce = Some(bounce);
            nic.bounces.part(bounce, len)
        };
        let header =
            Header { channel: self.peer.channel, credits: self.owed, head_len: head.len() as u16 };
        let head_part = buffer.bytes.slice(Header::LEN, head.len());
        // SAFETY: the buffer is ours and holds header and head, and the body is readable by the
        // contract. The stack is copied during the post, and a bounce buffer is held by its slot.
        unsafe {
            buffer.bytes.ptr().cast::<[u8; Header::LEN]>().write(header.encode());
            head_part.ptr().copy_from_nonoverlapping(head.as_ptr(), head.len());
            buffer.bytes.skip(Header::LEN + head.len()).copy_from(body);
            self.queue.post(nic, Verb::Send, &[buffer], serial.is_some(), slot)?;
        }
        self.owed = 0;
        nic.stats.staged_bytes += body.len() as u64;
        Ok(true)
    }

    /// See [`Network::transfer`](crate::lane::network::Network::transfer).
    ///
    /// # Safety
    /// `transfer.local` must be valid until the operation completes or the queue is closed.
    #[inline]
    pub unsafe fn transfer(
        &mut self,
        nic: &mut Nic,
        transfer: &Transfer,
        serial: u64,
    ) -> Result<usize> {
        let Transfer { op, local, local_key, remote, fenced } = *transfer;
        let (fetches, atomic) = (op != Rdma::Write, op.is_atomic());
        debug_assert!(!atomic || (local.len() == 8 && remote.address.is_multiple_of(8)));
        if !self.is_ready() {
            return Ok(if self.is_broken() { local.len() } else { 0 });
        }
        if atomic && self.queue.replies == Replies::Untested && !self.test_atomics(nic)? {
            return Ok(0);
        }
        // The result of an atomic may need swapping, which is done in its bounce buffer.
        let key = local_key.filter(|_| !atomic).map(|key| key as u32);
        let longest = if fetches { self.read_max } else { nic.limits.message };
        let chunk_max = if key.is_some() { longest } else { longest.min(BODY_MAX) };
        let mut done = 0;
        while done < local.len() && self.queue.has_room(nic) {
            let chunk = local.skip(done).take(chunk_max);
            let reports = done + chunk.len() == local.len() && (fetches || key.is_some());
            let mut slot =
                Slot { serial: reports.then_some(serial), fetches, atomic, ..Slot::EMPTY };
            let mut buffer = Buffer { bytes: chunk, key };
            if key.is_none() && (fetches || chunk.len() > self.queue.queue_pair.inline) {
                let Some(bounce) = self.queue.take_bounce(nic) else { break };
                slot.bounce = Some(bounce);
                buffer = nic.bounces.part(bounce, chunk.len());
                if fetches {
                    nic.destinations[bounce as usize].push(chunk);
                } else {
                    // SAFETY: the bounce buffer is ours, and the chunk valid by the contract.
                    unsafe { buffer.bytes.copy_from(chunk) };
                }
            }
            let address = remote.address.wrapping_add(done as u64);
            let verb = Verb::Rdma { op, address, key: remote.key as u32 };
            // SAFETY: the chunk is valid by the contract, and a bounce buffer is held by its slot.
            unsafe { self.queue.post(nic, verb, &[buffer], fenced, slot) }?;
            done += chunk.len();
        }
        nic.stats.rdma_bytes += done as u64;
        nic.stats.staged_bytes += if key.is_none() { done as u64 } else { 0 };
        Ok(done)
    }

    /// Starts the [self-test](super::replies), if there is room.
    #[cold]
    fn test_atomics(&mut self, nic: &mut Nic) -> Result<bool> {
        let bounce = self.queue.has_room(nic).then(|| self.queue.take_bounce(nic)).flatten();
        let Some(buffer) = bounce.map(|bounce| nic.bounces.part(bounce, 8)) else {
            return Ok(false);
        };
        let Offer { probe_address: address, probe_key: key, .. } = self.peer;
        let verb = Verb::Rdma { op: Rdma::FetchAdd(0), address, key };
        let slot = Slot { bounce, fetches: true, atomic: true, ..Slot::EMPTY };
        self.queue.replies = Replies::Testing;
        // SAFETY: the bounce buffer is held by its slot.
        unsafe { self.queue.post(nic, verb, &[buffer], false, slot) }.map(|()| true)
    }

    /// Reads the peer's probe word. The response cannot pass the writes before it.
    #[inline]
    pub fn flush(&mut self, nic: &mut Nic, serial: u64) -> Result<bool> {
        if !self.is_ready() || !self.queue.has_room(nic) {
            return Ok(self.is_broken());
        }
        let Offer { probe_address: address, probe_key: key, .. } = self.peer;
        let verb = Verb::Rdma { op: Rdma::Read, address, key };
        let slot = Slot { serial: Some(serial), ..Slot::EMPTY };
        // SAFETY: the word outlasts the device, and nothing reads it.
        unsafe { self.queue.post(nic, verb, &[nic.probes.buffer(1)], false, slot) }?;
        Ok(true)
    }
}
