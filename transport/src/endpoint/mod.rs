//! What this rank has asked of each peer, and how far that has got.
//!
//! Work for a peer is numbered as it is submitted, and goes to the lane in that order. What the
//! lane has no room for waits in the endpoint's outbox, so submitting never waits. Completions and
//! replies come in order too. So three counters say what is done, and a [`Ticket`] is just a number.

mod awaited;
mod proxy;
mod ticket;
mod work;

pub use ticket::Ticket;
pub(crate) use work::{Body, Stream, Work};

use crate::lane::network::{Channel, Network, Transfer};
use crate::lane::{Encode, Head, Lanes, Payload, Route};
use crate::{Data, Rank, Raw, Result};
use proxy::Proxies;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use ticket::Stage;

pub(crate) type EndpointId = usize;

/// The most emptied buffers that are kept for reuse.
const SPARES_MAX: usize = 64;
/// Each has at least this much room, so a small operation allocates nothing whichever it gets.
const SPARE_LEN: usize = 128;

/// What it takes to be sure that earlier puts have arrived. Each covers those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unflushed {
    Nothing,
    /// A round trip to the peer's NIC.
    Rdma,
    /// A round trip to the peer's library.
    Served,
}

pub(crate) struct Endpoint {
    pub rank: Rank,
    pub route: Route,
    outbox: VecDeque<Work>,
    submitted: u64,
    pub completed: u64,
    /// Where the replies that are still to come will go, oldest first.
    replies: VecDeque<Data>,
    /// The bytes of the oldest that have come.
    replied: usize,
    answered: u64,
    /// What puts since the last flush need.
    pub unflushed: Unflushed,
    /// Whether it is in [`Endpoints::written`].
    pub listed: bool,
    /// Of the one-sided operations that flushes cover, the last to end at each stage.
    pub started: [Ticket; 3],
    /// How many of those have been started, and the one that began the present batch.
    pub batch: (usize, Ticket),
    /// Whether something waits for the peer's library, since peers were last woken.
    wanted: bool,
    /// Whether it is in [`Endpoints::awaited`].
    is_awaited: bool,
    /// Whether anything came from the peer since it was last woken.
    pub heard: bool,
    /// Whether the peer's program is over.
    pub left: bool,
    /// Whether the connection broke while the job was ending.
    pub gone: bool,
    /// Whether that was because the peer had passed the last barrier.
    pub finished: bool,
}

impl Endpoint {
    fn new(rank: Rank, route: Route) -> Self {
        Self {
            rank,
            route,
            outbox: VecDeque::new(),
            submitted: 0,
            completed: 0,
            replies: VecDeque::new(),
            replied: 0,
            answered: 0,
            unflushed: Unflushed::Nothing,
            listed: false,
            started: [Ticket::DONE; 3],
            batch: (0, Ticket::DONE),
            wanted: false,
            is_awaited: false,
            heard: false,
            left: false,
            gone: false,
            finished: false,
        }
    }

    #[inline]
    fn sent(&self) -> u64 {
        self.submitted - self.outbox.len() as u64
    }

    /// Whether new work would be the next to go.
    #[inline]
    pub fn is_clear(&self) -> bool {
        self.outbox.is_empty()
    }

    /// Whether this rank waits for room or for a reply.
    pub fn is_held_up(&self) -> bool {
        !self.outbox.is_empty() || !self.replies.is_empty()
    }

    /// Puts the next part of a reply in place. Returns false if nothing asked for it.
    #[inline]
    pub fn take_reply(&mut self, part: &[u8]) -> bool {
        let end = self.replied + part.len();
        let Some(into) = self.replies.front().filter(|into| end <= into.size()) else {
            return false;
        };
        // SAFETY: `Endpoints::expect_reply` has the caller keep this valid until it is answered.
        unsafe { into.unpack(self.replied, Raw::of(part)) };
        self.replied = end;
        if end == into.size() {
            self.replies.pop_front();
            self.replied = 0;
            self.answered += 1;
        }
        true
    }
}

const CACHED_RANKS: usize = 256;

/// One endpoint for each rank of the node, this one included, then one for each network channel.
pub(crate) struct Endpoints {
    all: Vec<Endpoint>,
    first_channel: EndpointId,
    /// The endpoint for each rank's frames.
    by_rank: FxHashMap<Rank, EndpointId>,
    /// A direct-mapped cache of that.
    cached: [(u32, u32); CACHED_RANKS],
    /// The network's endpoints, which ranks of this node may have too.
    over_network: FxHashMap<Rank, EndpointId>,
    /// Those with something in their outbox.
    backlogged: Vec<EndpointId>,
    /// Those that may be wanted or held up. It has the capacity for all.
    awaited: Vec<EndpointId>,
    /// The channel that is probed next.
    next_probed: Channel,
    /// Those that a flush may have something to do for.
    pub written: Vec<EndpointId>,
    spares: Vec<Vec<u8>>,
    pub proxies: Proxies,
}

impl Endpoints {
    pub fn new(node: impl Iterator<Item = Rank>) -> Self {
        let all: Vec<_> =
            node.zip(0..).map(|(rank, i)| Endpoint::new(rank, Route::Shm(i))).collect();
        let mut this = Self {
            first_channel: all.len(),
            awaited: Vec::with_capacity(all.len()),
            next_probed: 0,
            all,
            by_rank: FxHashMap::default(),
            cached: std::array::from_fn(|place| (place as u32 + 1, 0)), // no rank is in that place
            over_network: FxHashMap::default(),
            backlogged: Vec::new(),
            written: Vec::new(),
            spares: Vec::from_iter((0..SPARES_MAX / 8).map(|_| Vec::with_capacity(SPARE_LEN))),
            proxies: Proxies::default(),
        };
        this.ids().for_each(|id| this.enter(id));
        this
    }

    /// Makes it the endpoint for its rank's frames, unless there is one.
    fn enter(&mut self, id: EndpointId) {
        let rank = self.all[id].rank;
        let first = *self.by_rank.entry(rank).or_insert(id);
        self.cached[rank % CACHED_RANKS] = (rank as u32, first as u32);
    }

    pub fn add(&mut self, rank: Rank, channel: Channel) -> EndpointId {
        let id = self.of_channel(channel);
        assert_eq!(id, self.all.len(), "channels are numbered in order");
        self.all.push(Endpoint::new(rank, Route::Network(channel)));
        self.awaited.reserve(self.all.len());
        self.over_network.insert(rank, id);
        self.enter(id);
        id
    }

    #[inline]
    pub fn of_channel(&self, channel: Channel) -> EndpointId {
        self.first_channel + channel
    }

    /// The endpoint for frames to `rank`, if there is one yet.
    #[inline(always)]
    pub fn of_rank(&self, rank: Rank) -> Option<EndpointId> {
        let (cached, id) = self.cached[rank % CACHED_RANKS];
        if cached as Rank == rank { Some(id as EndpointId) } else { self.look_up(rank) }
    }

    #[inline(never)]
    fn look_up(&self, rank: Rank) -> Option<EndpointId> {
        self.by_rank.get(&rank).copied()
    }

    pub fn over_network(&self, rank: Rank) -> Option<EndpointId> {
        self.over_network.get(&rank).copied()
    }

    pub fn ids(&self) -> std::ops::Range<EndpointId> {
        0..self.all.len()
    }

    /// An empty vector with room for `len` bytes, from an earlier frame or message if there is one.
    #[inline]
    pub fn buffer(&mut self, len: usize) -> Vec<u8> {
        if len == 0 {
            return Vec::new();
        }
        let mut buffer = self.spares.pop().unwrap_or_default();
        buffer.reserve(len.max(SPARE_LEN));
        buffer
    }

    #[inline]
    pub fn recycle(&mut self, mut buffer: Vec<u8>) {
        if self.spares.len() < SPARES_MAX && buffer.capacity() >= SPARE_LEN {
            buffer.clear();
            self.spares.push(buffer);
        }
    }

    #[inline]
    fn retire(&mut self, work: Work) {
        if let Work::Am(_, Body::Owned(buffer)) = work {
            self.recycle(buffer);
        }
    }

    /// [Submits](Self::submit) a frame, or several if the body is long.
    ///
    /// # Safety
    /// The body must be valid for reads until the ticket is done or the endpoints are cleared.
    #[inline(always)]
    pub unsafe fn send(
        &mut self,
        lanes: &mut Lanes,
        id: EndpointId,
        head: &impl Encode,
        body: impl Payload,
    ) -> Result<Ticket> {
        let endpoint = &self.all[id];
        let is_one_frame = endpoint.is_clear() && body.len() <= endpoint.route.body_max();
        // SAFETY: the caller keeps the body valid until the ticket is done.
        unsafe {
            if is_one_frame
                && lanes.send_inline(endpoint.route, head.encode().bytes(), body, None)?
            {
                return Ok(Ticket::DONE);
            }
            self.submit(lanes, id, Work::Am(head.encode(), body.to_data().into()))
        }
    }

    /// [Submits](Self::submit) a transfer to a network's endpoint.
    ///
    /// # Safety
    /// Its local memory must be valid until the ticket is done or the endpoints are cleared.
    #[inline(always)]
    pub unsafe fn transfer(
        &mut self,
        lanes: &mut Lanes,
        id: EndpointId,
        mut transfer: Transfer,
    ) -> Result<Ticket> {
        let endpoint = &mut self.all[id];
        // SAFETY: the caller keeps the memory valid until the ticket is done.
        unsafe {
            if let (Route::Network(channel), true) = (endpoint.route, endpoint.is_clear()) {
                let number = endpoint.submitted + 1;
                let taken = lanes.network().transfer(channel, &transfer, number)?;
                if taken == transfer.local.len() {
                    endpoint.submitted = number;
                    return Ok(Ticket::for_sent(id, Work::last_stage_of(&transfer), number));
                }
                transfer.advance(taken);
            }
            self.submit(lanes, id, Work::Transfer(transfer))
        }
    }

    /// Starts `work` now if there is room, and queues the rest. [`Endpoints::send`] and
    /// [`Endpoints::transfer`] build the work only if the lane does not take all at once.
    ///
    /// # Safety
    /// The memory that it names must be valid until the ticket is done or the endpoints are cleared.
    #[inline(never)]
    pub unsafe fn submit(
        &mut self,
        lanes: &mut Lanes,
        id: EndpointId,
        mut work: Work,
    ) -> Result<Ticket> {
        let endpoint = &mut self.all[id];
        let number = endpoint.submitted + 1;
        // SAFETY: the caller keeps the memory valid until the ticket is done.
        unsafe {
            if !endpoint.is_clear() || !work.start(lanes, endpoint.route, number)? {
                return Ok(self.queue(id, work));
            }
        }
        endpoint.submitted = number;
        let stage = work.last_stage(endpoint.route);
        self.retire(work);
        Ok(Ticket::for_sent(id, stage, number))
    }

    /// Starts a write and a frame as one chain, and returns the write's ticket. If the lane cannot
    /// take them so, it submits neither.
    ///
    /// # Safety
    /// The source of `write` must be valid until the ticket is done or the endpoints are cleared.
    #[inline]
    pub unsafe fn submit_chain(
        &mut self,
        lanes: &mut Lanes,
        id: EndpointId,
        write: &Transfer,
        head: &Head,
    ) -> Result<Option<Ticket>> {
        let endpoint = &mut self.all[id];
        let (Route::Network(channel), true) = (endpoint.route, endpoint.is_clear()) else {
            return Ok(None);
        };
        let number = endpoint.submitted + 1;
        // SAFETY: the caller keeps the write's memory valid until its ticket is done, or until closing
        // drops the lane and clears the endpoints. A write without a key is copied during the call.
        if !unsafe { lanes.network().write_and_send(channel, write, number, head.bytes()) }? {
            return Ok(None);
        }
        endpoint.submitted += 2;
        Ok(Some(
            write.local_key.map_or(Ticket::DONE, |_| Ticket::new(id, Stage::Completed, number)),
        ))
    }

    /// Queues `work` for the next [`Endpoints::pump`].
    ///
    /// # Safety
    /// The memory that it names must be valid until the ticket is done or the endpoints are cleared.
    pub unsafe fn queue(&mut self, id: EndpointId, work: Work) -> Ticket {
        if self.all[id].outbox.is_empty() {
            self.backlogged.push(id);
            self.list_awaited(id);
        }
        let endpoint = &mut self.all[id];
        let stage = work.last_stage(endpoint.route);
        endpoint.outbox.push_back(work);
        endpoint.submitted += 1;
        Ticket::new(id, stage, endpoint.submitted)
    }

    /// Queues a frame with no body.
    #[inline(never)]
    pub fn tell(&mut self, id: EndpointId, head: impl Encode) {
        // SAFETY: the work names no memory.
        unsafe { self.queue(id, Work::bare(head)) };
    }

    /// Queues a frame that follows everything that this rank has started on the endpoint.
    pub fn tell_last(&mut self, id: EndpointId, head: impl Encode) -> Ticket {
        // SAFETY: the work names no memory.
        unsafe { self.queue(id, Work::Fenced(head.encode())) }
    }

    /// Queues one frame with a body.
    pub fn tell_with(&mut self, id: EndpointId, head: impl Encode, body: Vec<u8>) {
        // SAFETY: the work owns its memory.
        unsafe { self.queue(id, Work::Am(head.encode(), Body::Owned(body))) };
    }

    /// Notes that the request which was just submitted will be answered by `into.size()` bytes.
    ///
    /// # Safety
    /// `into` must be valid for writes until the ticket is done or the endpoints are cleared.
    #[inline]
    pub unsafe fn expect_reply(&mut self, id: EndpointId, into: Data) -> Ticket {
        self.list_awaited(id);
        let endpoint = &mut self.all[id];
        endpoint.replies.push_back(into);
        let number = endpoint.answered + endpoint.replies.len() as u64;
        Ticket::new(id, Stage::Answered, number)
    }

    /// Done once the lane has taken all that is now in the outbox.
    pub fn emptied(&self, id: EndpointId) -> Ticket {
        Ticket::new(id, Stage::Sent, self.all[id].submitted)
    }

    #[inline]
    pub fn is_done(&self, ticket: Ticket) -> bool {
        ticket.was_instant() || {
            let (id, stage) = ticket.place();
            let endpoint = &self.all[id];
            // In the order of `Stage`.
            match [endpoint.sent(), endpoint.completed, endpoint.answered].get(stage) {
                Some(&count) => ticket.number() <= count,
                None => self.is_proxy_done(ticket.number()),
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn is_proxy_done(&self, number: u64) -> bool {
        self.proxies.resolve(number).is_some_and(|ticket| self.is_done(ticket))
    }

    #[inline]
    pub fn is_backlogged(&self) -> bool {
        !self.backlogged.is_empty()
    }

    /// Whether work waits for room in a mailbox, of which nobody tells.
    pub fn awaits_a_mailbox(&self) -> bool {
        self.backlogged.iter().any(|&id| id < self.first_channel)
    }

    /// Moves queued work to the lanes, and returns whether any was finished, or a mailbox took a part.
    /// Over a network, each part comes back as an event.
    pub fn pump(&mut self, lanes: &mut Lanes) -> Result<bool> {
        let (mut moved, frames) = (false, lanes.shm.frames());
        for index in (0..self.backlogged.len()).rev() {
            let id = self.backlogged[index];
            loop {
                let endpoint = &mut self.all[id];
                let number = endpoint.sent() + 1;
                let Some(work) = endpoint.outbox.front_mut() else {
                    self.backlogged.swap_remove(index);
                    break;
                };
                // SAFETY: whoever queued the work keeps its memory valid.
                if !unsafe { work.start(lanes, endpoint.route, number)? } {
                    break;
                }
                let work = endpoint.outbox.pop_front().expect("it was just started");
                self.retire(work);
                moved = true;
            }
        }
        Ok(moved || lanes.shm.frames() != frames)
    }

    /// Forgets all queued work and expected replies. Their tickets are never done.
    pub fn clear(&mut self) {
        self.backlogged.clear();
        for endpoint in &mut self.all {
            endpoint.submitted = endpoint.sent();
            endpoint.outbox.clear();
            endpoint.replies.clear();
        }
    }
}

impl Index<EndpointId> for Endpoints {
    type Output = Endpoint;

    #[inline]
    fn index(&self, id: EndpointId) -> &Endpoint {
        &self.all[id]
    }
}

impl IndexMut<EndpointId> for Endpoints {
    #[inline]
    fn index_mut(&mut self, id: EndpointId) -> &mut Endpoint {
        &mut self.all[id]
    }
}
