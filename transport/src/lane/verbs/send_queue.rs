//! The send queue of one reliable queue pair: which requests are signalled, and what each holds.
//!
//! A request keeps its place in the queue until its own completion or a later one has been polled.
//! So that nothing waits for a completion that never comes:
//!
//! - a request that has a [`Slot`] is signalled;
//! - the unsignalled requests at the end of a queue never fill it;
//! - those at the ends of all queues never take more than half the completion queue's shared room.
//!
//! A peer that has stopped keeps what its requests hold. So no queue may take the last of anything:
//! past the shared room each has one signalled request at a time, and its share of bounce buffers
//! shrinks with the number that are free.

use super::device::{Buffer, QueuePair, Request, Verb};
use super::nic::Nic;
use super::replies::Replies;
use crate::Result;
use crate::lane::network::Rdma;

/// The most unsignalled requests in a row.
const UNSIGNALLED_MAX: u32 = 31;

/// What must be done when a signalled request completes.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub serial: Option<u64>,
    pub bounce: Option<u32>,
    /// Whether its bounce buffer gets the result of an atomic.
    pub atomic: bool,
    /// Whether it is a read or an atomic, whose completion proves that earlier writes are visible.
    pub proves: bool,
}

impl Slot {
    pub const EMPTY: Self = Self { serial: None, bounce: None, atomic: false, proves: false };

    /// The slot of a request, unless its completion would leave nothing to do.
    #[inline(always)]
    pub fn if_needed(self) -> Option<Self> {
        (self.serial.is_some() || self.bounce.is_some() || self.proves).then_some(self)
    }
}

/// A queue that its user never overfills, so that adding to it takes no test and no call.
#[derive(Default)]
struct Slots {
    places: Box<[(u64, Slot)]>,
    pushed: usize,
    popped: usize,
}

impl Slots {
    fn new(depth: u32) -> Self {
        Self {
            places: vec![(0, Slot::EMPTY); depth.next_power_of_two() as usize].into(),
            pushed: 0,
            popped: 0,
        }
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.pushed == self.popped
    }

    #[inline(always)]
    fn push(&mut self, count: u64, slot: Slot) {
        self.places[self.pushed & (self.places.len() - 1)] = (count, slot);
        self.pushed += 1;
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<(u64, Slot)> {
        (!self.is_empty()).then(|| {
            self.popped += 1;
            self.places[(self.popped - 1) & (self.places.len() - 1)]
        })
    }
}

/// Requests are counted from 1, and each count here is that of the last request of its kind.
pub(super) struct SendQueue {
    pub queue_pair: QueuePair,
    pub replies: Replies,
    /// Whether the device may be asked to fence. Otherwise an ordered request is posted later.
    pub can_fence: bool,
    /// What its completions carry.
    pub id: u64,
    /// The signalled requests that are outstanding, oldest first, each with its count.
    slots: Slots,
    posted: u64,
    signalled: u64,
    retired: u64,
    /// The last read or atomic whose bytes a later request might change first, unless it is fenced.
    fetched: u64,
    /// The last write of data, and the last request that the peer cannot see before earlier writes.
    written: u64,
    proven: u64,
    depth: u64,
    unsignalled_max: u64,
    /// How many slots hold a bounce buffer.
    bounces: usize,
}

impl SendQueue {
    /// One with no queue pair and no room, to which no completion or receive belongs.
    pub fn closed() -> Self {
        Self {
            queue_pair: QueuePair {
                number: u32::MAX,
                handle: 0,
                doorbell: None,
                inline: 0,
                pieces: 0,
            },
            replies: Replies::Untested,
            can_fence: true,
            id: 0,
            slots: Slots::default(),
            posted: 0,
            signalled: 0,
            retired: 0,
            fetched: 0,
            written: 0,
            proven: 0,
            depth: 0,
            unsignalled_max: 0,
            bounces: 0,
        }
    }

    /// Gives a closed one a queue pair, whose completions will carry `id`.
    pub fn open(&mut self, nic: &mut Nic, id: u64) -> Result<()> {
        let depth = nic.sizes.send_depth;
        self.queue_pair = nic.device.create_queue_pair(depth)?;
        (self.id, self.slots, self.depth) = (id, Slots::new(depth), depth.into());
        self.unsignalled_max = UNSIGNALLED_MAX.min(depth / 4).into();
        Ok(())
    }

    pub fn posted(&self) -> u64 {
        self.posted
    }

    #[inline(always)]
    pub fn has_room(&self, nic: &Nic) -> bool {
        self.posted - self.retired < self.depth
            && (nic.outstanding < nic.sizes.requests || self.may_use_reserve(nic))
    }

    #[cold]
    fn may_use_reserve(&self, nic: &Nic) -> bool {
        !self.is_busy() && nic.outstanding < nic.sizes.requests + nic.sizes.reserve
    }

    #[inline]
    pub fn has_room_for_chain(&self, nic: &Nic) -> bool {
        self.posted - self.retired + 2 <= self.depth && nic.outstanding + 2 <= nic.sizes.requests
    }

    /// Whether a request can be posted now, which if `ordered` must follow earlier fetches.
    #[inline(always)]
    pub fn takes(&self, nic: &Nic, ordered: bool) -> bool {
        self.has_room(nic) && (!ordered || self.can_fence || self.fetched <= self.retired)
    }

    /// Whether a completion is on its way.
    pub fn is_busy(&self) -> bool {
        !self.slots.is_empty()
    }

    /// Notes that the request which was posted last moves data of the protocols.
    #[inline(always)]
    pub fn note(&mut self, op: Rdma) {
        *(if op == Rdma::Write { &mut self.written } else { &mut self.fetched }) = self.posted;
    }

    /// Notes that the request which was posted last is a frame that waits for earlier writes.
    #[inline(always)]
    pub fn note_send(&mut self) {
        self.proven = self.posted;
    }

    /// Whether the peer could see a new write before some data that was written earlier.
    #[inline(always)]
    pub fn has_writes_in_flight(&self) -> bool {
        self.written > self.proven
    }

    /// Takes a bounce buffer for the next request: up to a quarter of those that others leave.
    #[inline(always)]
    pub fn take_bounce(&self, nic: &mut Nic) -> Option<u32> {
        if 3 * self.bounces < nic.bounces.free() { nic.bounces.take() } else { None }
    }

    /// Posts a request that it [takes](Self::takes). If `ordered`, it waits for earlier fetches.
    ///
    /// # Safety
    /// The buffers must be valid until the request completes or, if inline, during the call. What the
    /// slot copies to must be writable until it is retired or the queue closed.
    #[inline(always)]
    pub unsafe fn post(
        &mut self,
        nic: &mut Nic,
        verb: Verb,
        (buffer, more): (Buffer, &[Buffer]),
        ordered: bool,
        slot: Option<Slot>,
    ) -> Result<()> {
        let request = self.enter(nic, (verb, buffer, slot), ordered);
        nic.stats.doorbells += 1;
        // SAFETY: the caller keeps the buffers valid for as long as the device uses them. Closing the
        // queue takes the doorbell away as it destroys the queue pair.
        unsafe {
            match self.queue_pair.doorbell {
                Some(doorbell) => {
                    doorbell.post(&request, more).map_err(|cause| nic.refused(&cause))
                }
                // Built anew, so that only this way has it in memory.
                None => nic.device.post(self.queue_pair.handle, &Request { ..request }, more),
            }
        }
    }

    /// Posts two requests that wait for no fetch, for which there is room, with one doorbell.
    ///
    /// # Safety
    /// Each buffer must be valid until its request completes or, if inline, during the call. What a
    /// slot copies to must be writable until it is retired or the queue closed.
    #[inline]
    pub unsafe fn post_chain(
        &mut self,
        nic: &mut Nic,
        chain: [(Verb, Buffer, Option<Slot>); 2],
    ) -> Result<()> {
        let requests = chain.map(|work| self.enter(nic, work, false));
        nic.stats.doorbells += 1;
        // SAFETY: the caller keeps the buffers valid for as long as the device uses them.
        unsafe { nic.device.post_chain(self.queue_pair.handle, &requests) }
    }

    /// Gives a request its place. If it then cannot be posted, the whole lane has failed.
    #[inline(always)]
    fn enter(
        &mut self,
        nic: &mut Nic,
        (verb, buffer, slot): (Verb, Buffer, Option<Slot>),
        ordered: bool,
    ) -> Request {
        debug_assert!(self.has_room(nic));
        let unsignalled = self.posted - self.signalled;
        self.posted += 1;
        nic.outstanding += 1;
        nic.stats.work_requests += 1;
        let signalled = slot.is_some()
            || unsignalled >= self.unsignalled_max
            || nic.outstanding >= nic.sizes.requests
            || nic.unsignalled >= nic.sizes.requests / 2;
        if signalled {
            let slot = slot.unwrap_or(Slot::EMPTY);
            self.bounces += usize::from(slot.bounce.is_some());
            self.slots.push(self.posted, slot);
            self.signalled = self.posted;
            nic.unsignalled -= unsignalled as u32;
        } else {
            nic.unsignalled += 1;
        }
        let fenced = ordered && self.fetched > self.retired;
        Request { id: self.id, verb, buffer, signalled, fenced }
    }

    /// Ends the oldest signalled request, which has succeeded, and all before it. Returns its serial.
    #[inline]
    pub fn retire(&mut self, nic: &mut Nic) -> Option<u64> {
        let (count, slot) = self.slots.pop().expect("only a signalled request succeeds");
        nic.outstanding -= (count - self.retired) as u32;
        self.retired = count;
        if slot.proves {
            self.proven = self.proven.max(count);
        }
        if let Some(bounce) = slot.bounce {
            let mut fetched = nic.bounces.buffer(bounce).bytes;
            if slot.atomic {
                let word = fetched.ptr().cast::<u64>();
                // SAFETY: the device has let go of the buffer, which has room for a word.
                unsafe { word.write_unaligned(self.replies.interpret(word.read_unaligned())) };
            }
            for destination in nic.destinations[bounce as usize].drain(..) {
                // SAFETY: the device has let go of the buffer, and the caller of `post` keeps the
                // destination valid until now.
                unsafe { destination.copy_from(fetched.take(destination.len())) };
                fetched = fetched.skip(destination.len());
            }
            nic.bounces.give_back(bounce);
            nic.is_starved = false;
            self.bounces -= 1;
        }
        slot.serial
    }

    /// Destroys the queue pair and abandons its requests.
    pub fn close(&mut self, nic: &mut Nic) {
        nic.device.destroy_queue_pair(self.queue_pair.handle);
        nic.orphans += (self.posted - self.retired) as u32;
        nic.unsignalled -= (self.posted - self.signalled) as u32;
        for bounce in std::iter::from_fn(|| self.slots.pop()).filter_map(|it| it.1.bounce) {
            nic.destinations[bounce as usize].clear();
            nic.bounces.give_back(bounce);
        }
        let is_tested = self.replies != Replies::Testing;
        *self = Self {
            replies: if is_tested { self.replies } else { Replies::Untested },
            ..Self::closed()
        };
    }
}
