//! The send queue of one reliable queue pair: which requests are signalled, and what each holds.
//!
//! A slot is free only once its own completion or a later one has been polled. So that nothing
//! waits for a completion that never comes:
//!
//! - a request that holds a bounce buffer or reports a serial is signalled, and so is a fetch that
//!   is waited for in place of a fence;
//! - the unsignalled requests at the end of a queue never fill it;
//! - those at the ends of all queues never take more than half the completion queue's room.

use super::device::{Buffer, QueuePair, Request, Verb};
use super::nic::Nic;
use super::replies::Replies;
use super::work::Work;
use crate::Result;
use crate::lane::network::Channel;
use std::collections::VecDeque;

/// The most unsignalled requests in a row.
const UNSIGNALLED_MAX: u32 = 31;

/// What must be done when a request completes.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub serial: Option<u64>,
    pub bounce: Option<u32>,
    /// Whether it fetches bytes that a later request might change first, unless that is fenced.
    pub fetches: bool,
    /// Whether its bounce buffer gets the result of an atomic.
    pub atomic: bool,
}

impl Slot {
    pub const EMPTY: Self = Self { serial: None, bounce: None, fetches: false, atomic: false };
}

pub(super) struct SendQueue {
    pub queue_pair: QueuePair,
    pub replies: Replies,
    /// Whether the device may be asked to fence. Otherwise an ordered request is posted later.
    pub can_fence: bool,
    channel: Channel,
    /// Outstanding requests, oldest first. It never grows past its first capacity.
    slots: VecDeque<Slot>,
    /// The sequence number of the oldest.
    oldest: u32,
    /// How many of the newest are unsignalled.
    uncovered: u32,
    /// How many fetch.
    fetches: u32,
    /// How many hold a bounce buffer.
    bounces: u32,
}

impl SendQueue {
    pub fn new(nic: &mut Nic, channel: Channel) -> Result<Self> {
        let depth = nic.sizes.send_depth;
        Ok(Self {
            queue_pair: nic.device.create_queue_pair(depth)?,
            replies: Replies::Untested,
            can_fence: true,
            channel,
            slots: VecDeque::with_capacity(depth as usize),
            oldest: 0,
            uncovered: 0,
            fetches: 0,
            bounces: 0,
        })
    }

    #[inline]
    pub fn has_room(&self, nic: &Nic) -> bool {
        self.has_room_for(nic, 1)
    }

    /// Whether a request can be posted now, which if `ordered` must follow earlier fetches.
    #[inline]
    pub fn takes(&self, nic: &Nic, ordered: bool) -> bool {
        self.has_room(nic) && (!ordered || self.can_fence || self.fetches == 0)
    }

    #[inline]
    pub fn has_room_for(&self, nic: &Nic, requests: u32) -> bool {
        self.slots.len() as u32 + requests <= nic.sizes.send_depth && nic.has_room(requests)
    }

    /// Whether a completion is on its way.
    pub fn is_busy(&self) -> bool {
        self.slots.len() > self.uncovered as usize
    }

    /// Takes a bounce buffer for the next request. One slow peer cannot hold them all.
    #[inline]
    pub fn take_bounce(&self, nic: &mut Nic) -> Option<u32> {
        if self.bounces < nic.sizes.bounces / 4 { nic.bounces.take() } else { None }
    }

    /// Posts a request that it [takes](Self::takes). If `ordered`, it waits for earlier fetches.
    ///
    /// # Safety
    /// `buffers` must be valid as [`Device::post`](super::device::Device::post) requires, and the
    /// destinations of the bounce buffer for writes until the slot is retired or the queue closed.
    #[inline]
    pub unsafe fn post(
        &mut self,
        nic: &mut Nic,
        verb: Verb,
        buffers: &[Buffer],
        ordered: bool,
        slot: Slot,
    ) -> Result<()> {
        let request = self.enter(nic, (verb, buffers[0], slot), ordered);
        nic.stats.doorbells += 1;
        // SAFETY: the buffers are valid, by the contract.
        unsafe { nic.device.post(self.queue_pair.number, &request, &buffers[1..]) }
    }

    /// Posts two requests that wait for no fetch, for which there is room, with one doorbell.
    ///
    /// # Safety
    /// As for [`SendQueue::post`].
    #[inline]
    pub unsafe fn post_chain(
        &mut self,
        nic: &mut Nic,
        chain: [(Verb, Buffer, Slot); 2],
    ) -> Result<()> {
        let requests = chain.map(|work| self.enter(nic, work, false));
        nic.stats.doorbells += 1;
        // SAFETY: the buffers are valid, by the contract.
        unsafe { nic.device.post_chain(self.queue_pair.number, &requests) }
    }

    /// Gives a request its slot. If it then cannot be posted, the whole lane has failed.
    #[inline]
    fn enter(
        &mut self,
        nic: &mut Nic,
        (verb, buffer, slot): (Verb, Buffer, Slot),
        ordered: bool,
    ) -> Request {
        debug_assert!(self.has_room(nic));
        let signalled = slot.serial.is_some()
            || slot.bounce.is_some()
            || slot.fetches && !self.can_fence
            || self.uncovered >= UNSIGNALLED_MAX.min(nic.sizes.send_depth / 4)
            || nic.uncovered >= nic.sizes.requests / 2;
        let sequence = self.oldest.wrapping_add(self.slots.len() as u32);
        let id = Work::Request { channel: self.channel, sequence }.id();
        let request = Request { id, verb, buffer, signalled, fenced: ordered && self.fetches > 0 };

        self.slots.push_back(slot);
        self.fetches += u32::from(slot.fetches);
        self.bounces += u32::from(slot.bounce.is_some());
        nic.outstanding += 1;
        nic.stats.work_requests += 1;
        if signalled {
            nic.uncovered -= std::mem::take(&mut self.uncovered);
        } else {
            self.uncovered += 1;
            nic.uncovered += 1;
        }
        request
    }

    /// Frees every slot up to `sequence`, which has succeeded, and returns that one's serial. The
    /// slots before it were unsignalled, so they hold nothing.
    #[inline]
    pub fn retire(&mut self, nic: &mut Nic, sequence: u32) -> Option<u64> {
        let count = sequence.wrapping_sub(self.oldest) + 1;
        let mut last = Slot::EMPTY;
        for _ in 0..count {
            last = self.slots.pop_front().expect("only a posted request completes");
            self.fetches -= u32::from(last.fetches);
        }
        self.oldest = sequence.wrapping_add(1);
        nic.outstanding -= count;
        if let Some(bounce) = last.bounce {
            let mut fetched = nic.bounces.buffer(bounce).bytes;
            if last.atomic {
                let word = fetched.ptr().cast::<u64>();
                // SAFETY: the device has let go of the buffer, which has room for a word.
                unsafe { word.write_unaligned(self.replies.interpret(word.read_unaligned())) };
            }
            for destination in nic.destinations[bounce as usize].drain(..) {
                // SAFETY: the device has let go of the buffer, and the destination is valid until
                // now, by the contract of `post`.
                unsafe { destination.copy_from(fetched.take(destination.len())) };
                fetched = fetched.skip(destination.len());
            }
            nic.bounces.give_back(bounce);
            self.bounces -= 1;
        }
        last.serial
    }

    /// Destroys the queue pair and abandons its requests.
    pub fn close(&mut self, nic: &mut Nic) {
        nic.device.destroy_queue_pair(self.queue_pair.number);
        nic.orphans += self.slots.len() as u32;
        nic.uncovered -= std::mem::take(&mut self.uncovered);
        for bounce in std::mem::take(&mut self.slots).into_iter().filter_map(|slot| slot.bounce) {
            nic.destinations[bounce as usize].clear();
            nic.bounces.give_back(bounce);
        }
    }
}
