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
        if !self.queue.takes(nic, serial.is_some()) {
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
        // SAFETY: the buffer is ours, and the body is readable by the contract. The stack is copied
        // during the post, and a bounce buffer is held by its slot.
        unsafe {
            self.compose(buffer.bytes, head, body);
            self.queue.post(nic, Verb::Send, &[buffer], serial.is_some(), slot)?;
        }
        nic.stats.staged_bytes += body.len() as u64;
        Ok(true)
    }

    /// Writes a frame, which takes the credits that we owe along.
    ///
    /// # Safety
    /// `frame` must be valid for writes and as long as its three parts, and `body` valid for reads.
    #[inline]
    unsafe fn compose(&mut self, frame: Raw, head: &[u8], body: Raw) {
        let credits = std::mem::take(&mut self.owed);
        let header = Header { channel: self.peer.channel, credits, head_len: head.len() as u16 };
        let head_part = frame.slice(Header::LEN, head.len());
        // SAFETY: the caller's contract.
        unsafe {
            frame.ptr().cast::<[u8; Header::LEN]>().write(header.encode());
            head_part.ptr().copy_from_nonoverlapping(head.as_ptr(), head.len());
            frame.skip(Header::LEN + head.len()).copy_from(body);
        }
    }

    /// What the device is given for `chunk`: itself if it has a key or goes inline, and else a
    /// bounce buffer, if one is free. `slot` then holds that.
    ///
    /// # Safety
    /// `chunk` must be valid for reads, unless the slot fetches.
    #[inline]
    unsafe fn stage(&self, nic: &mut Nic, chunk: Buffer, slot: &mut Slot) -> Option<Buffer> {
        let Buffer { bytes, key } = chunk;
        if key.is_some() || !slot.fetches && bytes.len() <= self.queue.queue_pair.inline {
            return Some(chunk);
        }
        let bounce = *slot.bounce.insert(self.queue.take_bounce(nic)?);
        let buffer = nic.bounces.part(bounce, bytes.len());
        if slot.fetches {
            nic.destinations[bounce as usize].push(bytes);
        } else {
            // SAFETY: the bounce buffer is ours, and the chunk valid by the contract.
            unsafe { buffer.bytes.copy_from(bytes) };
        }
        Some(buffer)
    }

    /// See [`Network::write_and_send`](crate::lane::network::Network::write_and_send).
    ///
    /// # Safety
    /// As for [`Connection::transfer`].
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
            && frame.len() <= self.queue.queue_pair.inline;
        if !(fits
            && self.is_ready()
            && self.spent < self.peer.window
            && self.queue.has_room_for(nic, 2))
        {
            return Ok(false);
        }
        let mut slot = Slot { serial: key.map(|_| serial), ..Slot::EMPTY };
        let verb = Verb::Rdma { op, address: remote.address, key: remote.key as u32 };
        // SAFETY: the bytes are valid by the contract, a bounce buffer is held by its slot, and the
        // stack is copied during the post.
        unsafe {
            let Some(data) = self.stage(nic, Buffer { bytes: local, key }, &mut slot) else {
                return Ok(false);
            };
            self.compose(frame, head, Raw::EMPTY);
            let send = (Verb::Send, Buffer { bytes: frame, key: None }, Slot::EMPTY);
            self.queue.post_chain(nic, [(verb, data, slot), send])?;
        }
        self.spent += 1;
        nic.stats.rdma_bytes += local.len() as u64;
        nic.stats.staged_bytes += if key.is_none() { local.len() as u64 } else { 0 };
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
        while done < local.len() && self.queue.takes(nic, fenced) {
            let chunk = local.skip(done).take(chunk_max);
            let reports = done + chunk.len() == local.len() && (fetches || key.is_some());
            let mut slot =
                Slot { serial: reports.then_some(serial), fetches, atomic, ..Slot::EMPTY };
            // SAFETY: the chunk is valid by the contract.
            let Some(buffer) =
                (unsafe { self.stage(nic, Buffer { bytes: chunk, key }, &mut slot) })
            else {
                break;
            };
            let address = remote.skip(done).address;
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
