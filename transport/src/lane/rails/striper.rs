//! Cutting long transfers into shares, and making the events of all rails those of one lane.

use super::FURTHER_MAX;
use super::introduction::Introduction;
use super::keys::{self, Directory, Entry};
use super::order::{Order, Share};
use super::rail::{News, Rail, feed};
use crate::lane::network::{
    Channel, Event, LANE_FRAME, Network, Rdma, Registration, RemoteAddress, Rights, Transfer,
};
use crate::lane::verbs::VerbsLane;
use crate::{Rank, Raw, Result, Stats};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Shares end on multiples of this in the peer's memory, so that no two adapters write one cache line.
const ALIGN: usize = 128;

/// With no share under way, further rails can only have handshakes. So of this many polls, one looks.
const IDLE_POLLS: u32 = 256;

/// The serial of a read from a peer's directory. The protocols count theirs up from 1.
const LOOKUP: u64 = u64::MAX - 1;

/// The most entries of peers' directories that are remembered.
const KNOWN_MAX: usize = 4096;

/// A peer with which there has been a long transfer, either way.
struct Peer {
    /// On the first rail.
    channel: Channel,
    theirs: Option<Introduction>,
    /// Whether this rank has had a transfer to stripe.
    is_wanted: bool,
    /// The key whose entry is being read, and where the first rail puts that.
    lookup: Option<u64>,
    landing: Arc<[AtomicU64; FURTHER_MAX]>,
    order: Order,
}

/// What the first rail has done for the striper, and not for the program.
#[derive(Default)]
pub(super) struct Overhead(Stats);

impl Overhead {
    fn of<R>(&mut self, first: &mut VerbsLane, work: impl FnOnce(&mut VerbsLane) -> R) -> R {
        let (before, outcome, after) = (first.stats(), work(first), first.stats());
        self.0.work_requests += after.work_requests - before.work_requests;
        self.0.rdma_bytes += after.rdma_bytes - before.rdma_bytes;
        self.0.staged_bytes += after.staged_bytes - before.staged_bytes;
        outcome
    }

    pub fn discount(&self, all: Stats) -> Stats {
        Stats {
            probes: all.probes + self.0.work_requests,
            rdma_bytes: all.rdma_bytes - self.0.rdma_bytes,
            staged_bytes: all.staged_bytes - self.0.staged_bytes,
            ..all
        }
    }
}

pub(super) struct Striper {
    /// First, so that they are dropped before any memory.
    rails: Vec<Rail>,
    directory: Directory,
    /// The shortest transfer that is cut.
    from: usize,
    memlock_left: fn() -> Option<u64>,
    /// By the first rail's channel.
    ranks: Vec<Rank>,
    peers: FxHashMap<Rank, Peer>,
    /// Peers that are owed this rank's introduction.
    strangers: Vec<Channel>,
    /// Peers whose introduction has just come.
    introduced: Vec<Rank>,
    /// Entries of peers' directories, by their keys.
    known: FxHashMap<(Rank, u64), Entry>,
    /// How many shares are under way.
    shares: usize,
    /// How many more polls may pass further rails by.
    rest: u32,
    pub overhead: Overhead,
}

impl Striper {
    /// # Safety
    /// `first` must be the lane that every method is given, and be dropped before this.
    pub unsafe fn new(
        first: &mut VerbsLane,
        further: Vec<VerbsLane>,
        from: usize,
        memlock_left: fn() -> Option<u64>,
    ) -> Result<Self> {
        Ok(Self {
            rails: further
                .into_iter()
                .zip(1..)
                .map(|(lane, at)| Rail::new(lane.on_rail(at)))
                .collect(),
            // SAFETY: the caller drops the lane first.
            directory: unsafe { Directory::new(first) }?,
            from,
            memlock_left,
            ranks: Vec::new(),
            peers: FxHashMap::default(),
            strangers: Vec::new(),
            introduced: Vec::new(),
            known: FxHashMap::default(),
            shares: 0,
            rest: 0,
            overhead: Overhead::default(),
        })
    }

    #[inline]
    pub fn detour_from(&self) -> usize {
        if self.shares > 0 { 0 } else { self.from }
    }

    pub fn lanes(&self) -> impl Iterator<Item = &VerbsLane> {
        self.rails.iter().map(|rail| &rail.lane)
    }

    /// The further lanes, which the next poll will look at.
    pub fn rouse(&mut self) -> impl Iterator<Item = &mut VerbsLane> {
        self.rest = 0;
        self.rails.iter_mut().map(|rail| &mut rail.lane)
    }

    pub fn add_channel(&mut self, channel: Channel, rank: Rank) {
        debug_assert_eq!(channel, self.ranks.len());
        self.ranks.push(rank);
    }

    /// Registers long memory on the further rails too. Each counts against the memlock limit again, so
    /// none takes more than half of what is left.
    ///
    /// # Safety
    /// `memory` must stay valid for `rights` until it is [retracted](Self::retract).
    pub unsafe fn extend(
        &mut self,
        first: Registration,
        memory: Raw,
        rights: Rights,
    ) -> Registration {
        if memory.len() < self.from {
            return first;
        }
        // Only shares use these keys.
        let local_write = rights.local_write || rights.remote_atomic;
        let rights = Rights { local_write, remote_atomic: false, relaxed: true, ..rights };
        let fits = || (self.memlock_left)().is_none_or(|left| memory.len() as u64 <= left / 2);
        self.directory.enter(first, |rail| {
            let rail = self.rails.get_mut(rail).filter(|_| fits())?;
            // SAFETY: the caller keeps the memory valid until `retract` ends this.
            unsafe { rail.lane.register(memory, rights) }.ok()
        })
    }

    pub fn retract(&mut self, registration: &Registration) {
        for (rail, further) in
            self.rails.iter_mut().zip(self.directory.remove(registration.local_key))
        {
            further.into_iter().for_each(|registration| rail.lane.deregister(registration));
        }
    }

    /// Whether a frame or an atomic must wait for shares.
    #[cold]
    #[inline(never)]
    pub fn holds(&self, channel: Channel, fenced: bool) -> bool {
        self.peers.get(&self.ranks[channel]).is_some_and(|peer| peer.order.holds(fenced))
    }

    /// Whether a transfer is long, and both ends have registered its memory on further rails.
    pub fn suits(&self, transfer: &Transfer) -> bool {
        transfer.local.len() >= self.from
            && transfer.local_key.is_some_and(keys::is_tagged)
            && keys::is_tagged(transfer.remote.key)
    }

    /// Gives the further rails their shares from the front, and the first rail the rest. So the first
    /// rail is the one that reports `serial`.
    ///
    /// # Safety
    /// `transfer.local` must be valid until the operation completes or the lane is dropped.
    pub unsafe fn transfer(
        &mut self,
        first: &mut VerbsLane,
        channel: Channel,
        transfer: &Transfer,
        serial: u64,
    ) -> Result<usize> {
        let mut rest = *transfer;
        // SAFETY: the caller keeps the memory valid until `serial` completes, which follows every share.
        unsafe {
            let may_start = match transfer.op.is_atomic() || transfer.fenced {
                true => !self.holds(channel, transfer.fenced),
                false => {
                    !self.suits(transfer) || self.share_out(first, channel, &mut rest, serial)?
                }
            };
            if may_start {
                feed(first, channel, &mut rest, serial)?;
            }
        }
        Ok(transfer.local.len() - rest.local.len())
    }

    /// Advances `rest` by what the further rails take. Returns false if that must wait for their keys.
    ///
    /// # Safety
    /// The local memory must be valid until `serial` has been reported.
    unsafe fn share_out(
        &mut self,
        first: &mut VerbsLane,
        channel: Channel,
        rest: &mut Transfer,
        serial: u64,
    ) -> Result<bool> {
        let rank = self.ranks[channel];
        self.peer(channel).is_wanted = true;
        self.introduce(first)?;
        let channels = self.reach(rank)?;
        if channels.iter().all(Option::is_none) {
            return Ok(true);
        }
        let Some(&entry) = self.known.get(&(rank, rest.remote.key)) else {
            return self.look_up(first, channel, rest.remote.key).map(|()| false);
        };
        let ways = std::array::from_fn::<_, FURTHER_MAX, _>(|rail| {
            let local_key = self.directory.local_key(rest.local_key?, rail)?;
            Some((rail, channels[rail]?, local_key, keys::remote_key(&entry, rail)?))
        });
        // No share is under half the shortest transfer that is cut.
        let parts = (1 + ways.iter().flatten().count()).min(2 * (rest.local.len() / self.from));
        for ((rail, there, local_key, key), parts) in
            ways.into_iter().flatten().zip((2..=parts).rev())
        {
            let even = rest.local.len() / parts;
            let len = even - rest.remote.skip(even).address as usize % ALIGN;
            let (local, remote) = (rest.local.take(len), RemoteAddress { key, ..rest.remote });
            let share = Transfer { local, local_key: Some(local_key), remote, ..*rest };
            // SAFETY: the order withholds `serial` until the rail has reached the mark.
            let (taken, mark) = unsafe { self.rails[rail].start(there, share) }?;
            if taken > 0 {
                let writes = rest.op == Rdma::Write;
                self.peer(channel).order.add(Share { rail, mark, serial, writes });
                self.shares += 1;
                rest.advance(taken);
            }
        }
        Ok(true)
    }

    /// A new peer is owed an introduction.
    fn peer(&mut self, channel: Channel) -> &mut Peer {
        self.peers.entry(self.ranks[channel]).or_insert_with(|| {
            self.strangers.push(channel);
            self.rest = 0;
            let (theirs, lookup, landing, order) = Default::default();
            Peer { channel, theirs, is_wanted: false, lookup, landing, order }
        })
    }

    /// Sends the introductions that are owed, as far as there is room.
    fn introduce(&mut self, first: &mut VerbsLane) -> Result<()> {
        for at in (0..self.strangers.len()).rev() {
            let addresses = self.lanes().map(Network::address).collect();
            let (head, body) =
                Introduction { directory: self.directory.address, addresses }.encode();
            let (channel, body) = (self.strangers[at], Raw::of(&body));
            // SAFETY: the body is borrowed.
            if self.overhead.of(first, |first| unsafe { first.send(channel, &head, body, None) })? {
                self.strangers.swap_remove(at);
                first.wake(channel)?; // its program may be computing
            }
        }
        Ok(())
    }

    /// For each further rail, the channel to a peer if it stands. The others start to connect.
    fn reach(&mut self, rank: Rank) -> Result<[Option<Channel>; FURTHER_MAX]> {
        let mut channels = [None; FURTHER_MAX];
        let addresses = self.peers[&rank].theirs.iter().flat_map(|theirs| &theirs.addresses);
        for ((rail, address), channel) in self.rails.iter_mut().zip(addresses).zip(&mut channels) {
            *channel = rail.reach(rank, address)?;
        }
        Ok(channels)
    }

    /// Starts to read the entry for `key`, if there is room and no other is being read.
    fn look_up(&mut self, first: &mut VerbsLane, channel: Channel, key: u64) -> Result<()> {
        let Peer { theirs: Some(theirs), lookup: None, landing, .. } = self.peer(channel) else {
            return Ok(());
        };
        let local = Raw::new(Arc::as_ptr(landing).cast_mut().cast(), size_of::<Entry>());
        let remote = keys::entry_in(theirs.directory, key);
        let read = Transfer { op: Rdma::Read, local, local_key: None, remote, fenced: false };
        // SAFETY: the landing outlasts the lane, consists of atomics, and is read only on completion.
        if self.overhead.of(first, |first| unsafe { first.transfer(channel, &read, LOOKUP) })? > 0 {
            self.peer(channel).lookup = Some(key);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn poll(
        &mut self,
        first: &mut VerbsLane,
        sink: &mut impl FnMut(Event<'_>),
    ) -> Result<bool> {
        let busy = first.poll(&mut |event| self.filter(event).into_iter().for_each(&mut *sink))?;
        if self.shares == 0 && self.rest > 0 {
            self.rest -= 1;
            return Ok(busy);
        }
        Ok(self.poll_further(first, sink)? || busy)
    }

    /// What the protocols are to hear of an event of the first rail.
    #[inline(always)]
    fn filter<'a>(&mut self, event: Event<'a>) -> Option<Event<'a>> {
        match event {
            Event::Frame { head: [kind, ..], .. } if *kind != LANE_FRAME => Some(event),
            Event::Completed { serial, .. } if self.shares == 0 && serial != LOOKUP => Some(event),
            _ => self.observe(event),
        }
    }

    #[inline(never)]
    fn observe<'a>(&mut self, event: Event<'a>) -> Option<Event<'a>> {
        match event {
            Event::Opened { channel, rank } => self.add_channel(channel, rank),
            Event::Frame { channel, head, body } => {
                // One that makes no sense goes on to the protocols, which refuse it.
                let Some(theirs) = Introduction::decode(head, body) else { return Some(event) };
                self.peer(channel).theirs = Some(theirs);
                self.introduced.push(self.ranks[channel]);
                self.rest = 0;
                return None;
            }
            Event::Completed { channel, serial: LOOKUP } => {
                let peer = self.peer(channel);
                let entry = peer.landing.each_ref().map(|word| word.load(Relaxed));
                let key = peer.lookup.take()?;
                if self.known.len() >= KNOWN_MAX {
                    self.known.clear();
                }
                self.known.insert((self.ranks[channel], key), entry);
                return None;
            }
            Event::Completed { channel, serial } => {
                let peer = self.peers.get_mut(&self.ranks[channel]);
                let serial = peer.map_or(serial, |peer| peer.order.complete(serial));
                return Some(Event::Completed { channel, serial });
            }
            Event::Broken { channel, .. } | Event::Finished { channel } => {
                self.peers.entry(self.ranks[channel]).and_modify(|peer| peer.theirs = None);
            }
            Event::Warned { .. } => {}
        }
        Some(event)
    }

    #[inline(never)]
    fn poll_further(
        &mut self,
        first: &mut VerbsLane,
        sink: &mut dyn FnMut(Event<'_>),
    ) -> Result<bool> {
        first.pass_on_wake_up(self.rouse());
        let mut busy = false;
        for (index, rail) in self.rails.iter_mut().enumerate() {
            busy |= rail.poll(|rank, news| {
                let Some(Peer { channel, order, .. }) = self.peers.get_mut(&rank) else { return };
                match news {
                    News::Reached(mark) => {
                        let (ended, done) = order.retire(index, mark);
                        self.shares -= ended;
                        done.into_iter().for_each(|serial| {
                            sink(Event::Completed { channel: *channel, serial })
                        });
                    }
                    // It has lost nothing, and takes no more shares.
                    News::Ended(_) if !order.uses(index) => {}
                    News::Ended(Some(error)) => sink(Event::Broken { channel: *channel, error }),
                    News::Ended(None) => sink(Event::Finished { channel: *channel }),
                }
            })?;
        }
        self.introduce(first)?;
        while let Some(rank) = self.introduced.pop() {
            if self.peers[&rank].is_wanted {
                self.reach(rank)?;
            }
        }
        // A connection that is reopened for an introduction may be closed again in the next poll.
        self.rest = if busy || !self.strangers.is_empty() { 0 } else { IDLE_POLLS };
        Ok(busy)
    }
}
