//! The lane: its channels, and what it does with each completion.
//!
//! What the lane owes its peers (credits, news of rings and FINs) is paid at the end of the poll that made room
//! for it, before the caller can take that room. So no amount of traffic starves it.

use super::admission::Admission;
use super::budget::{Budget, Share};
use super::connection::{Connection, INLINE_MAX};
use super::device::{BATCH, Completion, Device, GRH_LEN};
use super::inbound::BROKEN_PROTOCOL;
use super::nic::Nic;
use super::replies::{PROBE_WORD, Replies};
use super::wire::{Address, Hello, Offer, Place, Stage, Warning};
use super::work::{FLUSHED, Work, explain};
use crate::job::settings::Settings;
use crate::lane::Payload;
use crate::lane::gather::Gather;
use crate::lane::network::{
    Channel, Event, Network, Registration, RemoteAddress, Rights, Transfer,
};
use crate::{Rank, Raw, Result, Stats, error};
use std::collections::{HashMap, VecDeque};
use std::fmt::Display;
use std::os::fd::OwnedFd;
use std::time::Duration;

/// How often one more closed channel is asked if its peer lives.
const ROLL_CALL: Duration = Duration::from_secs(1);

/// A [`Network`] on one port of an RDMA device. A peer costs nothing until it is connected.
pub(crate) struct VerbsLane {
    pub(super) nic: Nic,
    /// After `nic`, so that queue pairs are gone before their permits are free.
    pub(super) share: Share,
    pub(super) admission: Admission,
    pub(super) rank: Rank,
    pub(super) size: usize,
    pub(super) job: u64,
    pub(super) place: Place,
    /// By channel.
    pub(super) connections: Vec<Connection>,
    pub(super) channels: HashMap<Rank, Channel>,
    /// Channels that may be waiting for a hello.
    pub(super) retries: Vec<Channel>,
    pub(super) jitter: fastrand::Rng,
    /// Channels that owe their peers a datagram. It has the capacity for all.
    pub(super) mail: VecDeque<Channel>,
    /// Channels that owe their peers something. It has the capacity for all.
    pub(super) debtors: Vec<Channel>,
    /// What the next poll reports, beside completions.
    reports: Vec<Event<'static>>,
    /// Whether there may be any of those, or mail, or something to admit or to close.
    pub(super) has_chores: bool,
    /// How many polls have begun.
    pub(super) polls: u64,
    /// The time of the last tick.
    pub(super) now: Duration,
    /// When the roll call goes on, and with which channel.
    roll_call: (Duration, Channel),
    /// Whether a peer has been woken since the last tick.
    has_woken: bool,
    /// Whether a wake-up has come that has not been [passed on](Self::pass_on_wake_up).
    was_woken: bool,
    /// The rank that has failed the job, once peers are warned of it.
    pub(super) culprit: Option<Rank>,
    /// Whether the job has ended well.
    pub(super) has_finished: bool,
    completions: [Completion; BATCH],
    inline_max: usize,
}

impl VerbsLane {
    /// Opens the lane of `rank`, in the job `job` of `size` ranks.
    pub fn open(
        device: Box<dyn Device>,
        rank: Rank,
        size: usize,
        job: u64,
        settings: &Settings,
    ) -> Result<Self> {
        let mut nic = Nic::open(device, size, settings)?;
        // Only creating a queue pair tells how much it takes inline.
        let sample = nic.device.create_queue_pair(nic.sizes.send_depth)?;
        nic.device.destroy_queue_pair(sample.handle);
        Ok(Self {
            share: Budget::new(settings, 1).join(nic.address, nic.device.capacity().queue_pairs),
            admission: Admission::default(),
            nic,
            rank,
            size,
            job,
            place: Place::default(),
            connections: Vec::new(),
            channels: HashMap::new(),
            retries: Vec::new(),
            debtors: Vec::new(),
            jitter: fastrand::Rng::with_seed(rank as u64),
            mail: VecDeque::new(),
            reports: Vec::new(),
            has_chores: false,
            polls: 0,
            now: Duration::ZERO,
            roll_call: (ROLL_CALL, 0),
            has_woken: false,
            was_woken: false,
            culprit: None,
            has_finished: false,
            completions: [Completion::default(); BATCH],
            inline_max: sample.inline.min(INLINE_MAX),
        })
    }

    /// Reopens a channel that has been connected before, if there is room to spare.
    pub fn reconnect_if_room(&mut self, channel: Channel) -> Result<()> {
        let connection = &self.connections[channel];
        let is_known = connection.is_closed() && connection.peer != Offer::default();
        if is_known && self.has_room_to_spare() { self.reopen(channel) } else { Ok(()) }
    }

    /// Has a new lane take its queue pairs from `budget`, and not from one of its own.
    pub fn sharing(mut self, budget: &Budget) -> Self {
        self.share = budget.join(self.nic.address, self.nic.device.capacity().queue_pairs);
        self
    }

    /// Makes a new lane one of that worker's, and not of the first's.
    pub fn of_worker(mut self, worker: usize) -> Self {
        self.place.worker = worker as u32;
        self
    }

    /// Makes a new lane that rail of its worker, and not the first.
    pub fn on_rail(mut self, rail: usize) -> Self {
        self.place.rail = rail as u32;
        self
    }

    /// Has the next poll of the `others` act on a wake-up that this lane has had, if any. Its sender
    /// may want their queue pairs, and cannot reach their ports.
    pub fn pass_on_wake_up<'a>(&mut self, others: impl Iterator<Item = &'a mut Self>) {
        if std::mem::take(&mut self.was_woken) {
            others.for_each(|other| other.has_chores = true);
        }
    }

    /// Readies it for a job that may have a wire between two of its ports.
    pub fn spanning_hosts(mut self, spans_hosts: bool) -> Self {
        self.nic.limits.atomics &= !spans_hosts || self.nic.limits.retries_well;
        self
    }

    /// Whether a channel's connection stands, so that what it is given starts at once.
    pub fn stands(&self, channel: Channel) -> bool {
        self.connections[channel].is_ready()
    }

    /// Returns whether it was progress. A wake-up is not, or a waiter would keep itself awake.
    #[inline]
    fn complete(&mut self, done: Completion, sink: &mut impl FnMut(Event<'_>)) -> Result<bool> {
        match Work::of(done.id) {
            Work::Request(channel) if done.id != self.connections[channel].queue.id => {}
            Work::Request(channel) if done.status != 0 => {
                if self.connections[channel].fins.have_crossed() {
                    self.release(channel);
                } else {
                    self.fail(channel, explain(done.status));
                }
            }
            Work::Request(channel) => {
                let connection = &mut self.connections[channel];
                if let Some(serial) = connection.queue.retire(&mut self.nic) {
                    sink(Event::Completed { channel, serial });
                } else if let Replies::Garbled(fetched) = connection.queue.replies {
                    let cause = format!(
                        "an atomic fetched {fetched:#x} from a word of {PROBE_WORD:#x}. Expose regions \
                         with Access::Write, which needs no atomics of the NIC"
                    );
                    self.fail(channel, cause);
                }
            }
            Work::FrameIn(buffer) => {
                if done.status != 0 {
                    self.blame(done.queue_pair, &explain(done.status));
                } else if self.deliver(buffer, done, sink).is_none() {
                    self.blame(done.queue_pair, BROKEN_PROTOCOL);
                }
                self.nic.recycle_frame(buffer);
            }
            // Any other failure is a stranger's datagram that did not fit.
            Work::DatagramIn(buffer) if done.status != FLUSHED => {
                let len = if done.status == 0 { done.len } else { 0 };
                // SAFETY: the receive has completed, and what is decoded is a copy.
                let bytes = unsafe { self.nic.datagrams_in.received(buffer, len) };
                let hello = bytes.get(GRH_LEN..).and_then(Hello::decode);
                let warning = bytes.get(GRH_LEN..).and_then(Warning::decode);
                self.nic.expect_datagram(buffer)?;
                match (hello, warning) {
                    (Some(hello), _) => return Ok(self.hear(&hello, sink)),
                    (_, Some(Warning { job, culprit }))
                        if job == self.job && culprit < self.size =>
                    {
                        sink(Event::Warned { culprit });
                    }
                    _ => {
                        self.has_chores = true; // another lane may want a queue pair
                        self.was_woken = true;
                        return Ok(false);
                    }
                }
            }
            Work::DatagramOut(buffer) if done.status == 0 => {
                self.nic.datagrams_out.give_back(buffer);
                return Ok(false);
            }
            Work::DatagramIn(_) | Work::DatagramOut(_) => {
                let (device, cause) = (self.nic.device.describe(), explain(done.status));
                return Err(error!(Device, "datagrams have failed on {device}: {cause}"));
            }
        }
        Ok(true)
    }

    pub(super) fn list_debtor(&mut self, channel: Channel) {
        if !std::mem::replace(&mut self.connections[channel].listed, true) {
            self.debtors.push(channel);
        }
    }

    /// Sends what is owed, as far as there is room.
    pub(super) fn pay_debts(&mut self) -> Result<()> {
        let mut unpaid = 0;
        for at in 0..self.debtors.len() {
            let channel = self.debtors[at];
            if self.pay(channel)? {
                self.connections[channel].listed = false;
            } else {
                self.debtors[unpaid] = channel;
                unpaid += 1;
            }
        }
        self.debtors.truncate(unpaid);
        Ok(())
    }

    fn pay(&mut self, channel: Channel) -> Result<bool> {
        let connection = &mut self.connections[channel];
        match connection.stage {
            Some(Stage::Ready) if !connection.fins.is_asked => {}
            Some(Stage::Ready | Stage::Closing) => return self.go_on_closing(channel),
            _ => return Ok(true),
        }
        let told = connection.pay_partner(&mut self.nic)?;
        if connection.credits.are_due() && self.nic.sizes.is_shared {
            connection.credits.adapt(&mut self.nic);
        }
        let credited =
            !connection.credits.are_due() || connection.send_headless(&mut self.nic, &[])?;
        Ok(told && credited)
    }

    /// Admits, closes and sends datagrams, as far as there is room.
    #[cold]
    pub(super) fn do_chores(&mut self) -> Result<()> {
        self.admit()?;
        self.pay_debts()?;
        self.send_mail();
        self.has_chores =
            self.admission.is_waiting() || !self.mail.is_empty() || !self.reports.is_empty();
        Ok(())
    }

    /// Notes that a channel has not taken some work, which opens it if it is closed.
    #[inline(always)]
    fn note_miss(&mut self, channel: Channel) -> Result<()> {
        let connection = &self.connections[channel];
        if connection.is_closed() && !connection.turn.has_work {
            self.reopen(channel)
        } else {
            Ok(())
        }
    }

    #[cold]
    #[inline(never)]
    fn reopen(&mut self, channel: Channel) -> Result<()> {
        if self.culprit.is_none() {
            self.queue_call(channel);
        }
        self.do_chores()
    }

    /// A flush needs no connection if the peer has closed the last: it had received all by then.
    #[cold]
    fn flush_later(&mut self, channel: Channel, serial: u64) -> Result<bool> {
        let connection = &self.connections[channel];
        if connection.is_closed() && connection.has_peer_moved_on() {
            self.report(Event::Completed { channel, serial });
            return Ok(true);
        }
        self.note_miss(channel).map(|()| false)
    }

    fn report(&mut self, event: Event<'static>) {
        self.reports.push(event);
        self.has_chores = true;
    }

    /// Breaks a channel, unless it is broken already. The next poll reports it.
    #[cold]
    pub(super) fn fail(&mut self, channel: Channel, cause: impl Display) {
        let (ours, rank) = (self.rank, self.connections[channel].rank);
        let device = self.nic.device.describe();
        let error = error!(
            PeerFailed(rank),
            "rank {ours} cannot reach rank {rank} through {device}: {cause}"
        );
        self.end(channel, Event::Broken { channel, error });
    }

    /// The same, with any event that says why.
    pub(super) fn end(&mut self, channel: Channel, why: Event<'static>) {
        let Some(stage) = self.connections[channel].stage else { return };
        if stage != Stage::Closed {
            self.destroy_queue_pair(channel);
        }
        self.set_stage(channel, None);
        self.report(why);
    }

    /// Wakes the peers that may hold the room which a waiter needs. Sends to them stall while their
    /// receive queues are empty.
    fn wake_holders(&mut self) {
        if self.nic.bounces.is_exhausted() || self.nic.outstanding >= self.nic.sizes.requests {
            for place in 0..self.admission.open.len() {
                let channel = self.admission.open[place];
                if self.connections[channel].queue.is_busy() {
                    self.owe_wake_up(channel);
                }
            }
        }
    }

    /// Finds, in the end, a dead peer that no rank is connected to and none is waiting for by name.
    fn call_roll(&mut self) {
        let (due, last) = self.roll_call;
        if self.now >= due && !self.connections.is_empty() {
            let channel = (last + 1) % self.connections.len();
            self.roll_call = (self.now + ROLL_CALL, channel);
            if self.connections[channel].is_closed() {
                self.inquire(channel);
            }
        }
    }

    /// Breaks the channel of a queue pair.
    #[cold]
    fn blame(&mut self, queue_pair: u32, cause: &str) {
        let owns = |it: &Connection| it.queue.queue_pair.number == queue_pair;
        if let Some(channel) = self.connections.iter().position(owns) {
            self.fail(channel, cause);
        }
    }
}

impl Network for VerbsLane {
    fn address(&self) -> Vec<u8> {
        self.nic.address.encode()
    }

    fn has_atomics(&self) -> bool {
        self.nic.limits.atomics
    }

    fn inline_max(&self) -> usize {
        self.inline_max
    }

    fn connect(&mut self, rank: Rank, address: &[u8]) -> Result<Channel> {
        debug_assert!(rank < self.size && !self.channels.contains_key(&rank));
        self.call(rank, Address::decode(rank, address)?)
    }

    unsafe fn register(&mut self, memory: Raw, rights: Rights) -> Result<Registration> {
        // SAFETY: the caller keeps `memory` valid for `rights` until it is deregistered.
        let keys = unsafe { self.nic.device.register(memory, rights) }?;
        self.nic.stats.registrations += 1;
        let start = RemoteAddress { address: memory.address(), key: keys.remote.into() };
        Ok(Registration { local_key: keys.local.into(), start })
    }

    fn deregister(&mut self, registration: Registration) {
        self.nic.stats.deregistrations += 1;
        self.nic.device.deregister(registration.local_key as u32);
    }

    #[inline(always)]
    unsafe fn send(
        &mut self,
        channel: Channel,
        head: &[u8],
        body: impl Payload,
        serial: Option<u64>,
    ) -> Result<bool> {
        // SAFETY: the caller keeps `body` readable during the call, which copies it.
        if unsafe { self.connections[channel].send(&mut self.nic, head, body, serial) }? {
            return Ok(true);
        }
        self.note_miss(channel).map(|()| false)
    }

    #[inline(always)]
    unsafe fn transfer(
        &mut self,
        channel: Channel,
        transfer: &Transfer,
        serial: u64,
    ) -> Result<usize> {
        // SAFETY: the caller keeps `transfer.local` valid until the operation completes or the lane
        // is dropped. The queue is closed before the channel is reported broken.
        match unsafe { self.connections[channel].transfer(&mut self.nic, transfer, serial) }? {
            0 => self.note_miss(channel).map(|()| 0),
            taken => Ok(taken),
        }
    }

    #[inline]
    unsafe fn write_and_send(
        &mut self,
        channel: Channel,
        write: &Transfer,
        serial: u64,
        head: &[u8],
    ) -> Result<bool> {
        // SAFETY: the caller keeps `write.local` valid until the write completes or the lane is
        // dropped. The queue is closed before the channel is reported broken.
        unsafe { self.connections[channel].write_and_send(&mut self.nic, write, serial, head) }
    }

    unsafe fn gather(
        &mut self,
        channel: Channel,
        gather: &mut Gather,
        serial: u64,
    ) -> Result<bool> {
        // SAFETY: the caller keeps each piece valid until the operation completes or the lane is
        // dropped. The queue is closed before the channel is reported broken.
        if unsafe { self.connections[channel].gather(&mut self.nic, gather, serial) }? {
            return Ok(true);
        }
        self.note_miss(channel).map(|()| false)
    }

    #[inline]
    fn flush(&mut self, channel: Channel, serial: u64) -> Result<bool> {
        Ok(self.connections[channel].flush(&mut self.nic, serial)?
            || self.flush_later(channel, serial)?)
    }

    fn probe(&mut self, channel: Channel, _: u64) -> Result<()> {
        self.connections[channel].check_life(&mut self.nic)
    }

    fn poll(&mut self, sink: &mut impl FnMut(Event<'_>)) -> Result<bool> {
        self.polls += 1;
        self.nic.expect_frames()?;
        let count = self.nic.device.poll(&mut self.completions)?;
        let freed = count == 0 && self.nic.forget_orphans();
        let mut busy = count == self.completions.len(); // more may be waiting
        let handled = (0..count)
            .try_for_each(|at| self.complete(self.completions[at], sink).map(|it| busy |= it));
        handled?;
        busy |= self.poll_rings(sink);
        // Otherwise the caller acts on its frames first.
        if self.nic.lags() {
            self.nic.expect_frames()?;
        }
        if !self.debtors.is_empty() {
            self.pay_debts()?;
        }
        if self.has_chores {
            self.do_chores()?;
            busy |= !self.reports.is_empty();
            self.reports.drain(..).for_each(sink);
        }
        Ok(busy || freed)
    }

    fn wake(&mut self, channel: Channel) -> Result<()> {
        match self.connections[channel].stage {
            Some(Stage::Ready) => self.owe_wake_up(channel),
            Some(Stage::Closed) => self.inquire(channel),
            _ => {} // its hellos wake the peer
        }
        self.has_woken = true;
        self.send_mail();
        Ok(())
    }

    fn warn(&mut self, channel: Channel, culprit: Rank) {
        self.culprit = Some(culprit);
        self.owe_warning(channel);
        self.send_mail();
    }

    fn depart(&mut self) -> Result<bool> {
        if !std::mem::replace(&mut self.has_finished, true) {
            (0..self.connections.len()).for_each(|channel| self.owe_hello(channel, false));
        }
        self.send_mail();
        self.poll(&mut |_| {})?;
        let are_sent = self.nic.datagrams_out.free() == self.nic.sizes.shared.datagrams as usize;
        Ok(self.mail.is_empty() && are_sent)
    }

    fn tick(&mut self, now: Duration) -> Result<bool> {
        self.now = now;
        self.nic.relieve_starvation();
        if std::mem::take(&mut self.has_woken) {
            self.wake_holders();
        }
        self.call_roll();
        self.repeat_hellos()?;
        let is_short = self.relieve_admission();
        if self.has_chores {
            self.do_chores()?;
        }
        Ok(is_short || self.has_chores || !self.retries.is_empty())
    }

    fn event_fds(&self) -> Result<Vec<OwnedFd>> {
        self.nic.device.event_fds()
    }

    fn arm(&mut self, everything: bool) -> Result<()> {
        self.nic.device.arm(everything)?;
        if everything { self.stop_polling() } else { Ok(()) }
    }

    fn stats(&self) -> Stats {
        self.nic.stats
    }
}
