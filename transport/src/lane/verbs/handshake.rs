//! Making connections, by datagrams that may be lost, repeated or late.
//!
//! Both ends run the same rules, so it does not matter who calls first, or whether both do. An end
//! counts its queue pairs for the channel, and each of these *incarnations* only advances through the
//! [`Stage`]s. Every hello carries both, and the whole [`Offer`], so a late one is known by them.
//!
//! 1. A closed end that is called, or has work, is [admitted](super::admission) and then calls.
//! 2. A calling end connects its queue pair and listens, once the peer calls or has connected to it.
//! 3. A hello from an end that has connected to it, or a frame, makes a listening end ready.
//! 4. An end that waits for the other repeats its hello, and asks for an answer.
//! 5. A calling end may withdraw, to free its queue pair. An end that listens to it then does too.
//!
//! Only a ready end posts requests, so none ever meets a queue pair that cannot receive.
//!
//! A closed end *inquires*, by a hello that asks for an answer, to wake its peer or to see if it lives.

use super::budget::Permit;
use super::connection::Connection;
use super::device::Path;
use super::lane::VerbsLane;
use super::wire::{Address, Hello, NUMBER_MAX, Offer, Stage};
use crate::lane::network::{Channel, Event};
use crate::{Error, Rank, Result};
use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// How long a peer may leave hellos unanswered. It may be starting late, or held by a debugger.
pub(super) const PATIENCE: Duration = Duration::from_secs(300);

/// How long the device may fail to find a way to a peer. On RoCE it asks ARP, which times out now
/// and then while a large job starts, and during an outage.
const UNREACHABLE_MAX: Duration = Duration::from_secs(15);

/// How long a call may keep others waiting. That doubles each time that it is withdrawn, so often.
const CALL_MAX: Duration = Duration::from_millis(250);
const DOUBLINGS_MAX: u32 = 5;

/// How long a connection may take to close before each repeated hello comes with a probe. Only that
/// finds a peer which has lost its FIN and destroyed its queue pair.
const CLOSING_GRACE: Duration = Duration::from_millis(500);

/// The shortest time between inquiries that are meant to wake the peer.
const INQUIRY_INTERVAL: Duration = Duration::from_millis(100);

/// One channel's part in these rules.
#[derive(Default)]
pub(super) struct Handshake {
    /// How many queue pairs the channel has given up.
    pub incarnation: u32,
    /// The peer's latest offer, and its stage.
    pub heard: (Offer, Stage),
    /// Whether our end holds a permit to call.
    holds_permit: bool,
    withdrawals: u32,
    is_inquiring: bool,
    next_inquiry: Duration,
    retry: Retry,
    /// The sum of the pauses since the peer was heard, so that time in which this rank was stopped is
    /// not held against it.
    waited: Duration,
    /// The sum of those that began with a failure to reach the peer.
    unreachable: Duration,
    is_set_back: bool,
    /// Whether it is on the lane's list of retries.
    is_listed: bool,
}

/// When to repeat the hello of one stage.
#[derive(Default)]
struct Retry {
    /// The present pause and its end, from the first tick on.
    pause: Option<(Duration, Duration)>,
    /// The sum of the pauses that are over.
    age: Duration,
}

impl Connection {
    /// Whether our end is closed, and the other is calling.
    pub fn is_called(&self) -> bool {
        self.is_closed() && self.handshake.heard.1 == Stage::Calling
    }

    /// Whether the peer has destroyed the queue pair that ours was last connected to.
    pub fn has_peer_moved_on(&self) -> bool {
        self.handshake.heard.0.incarnation > self.peer.incarnation
    }

    fn awaits_peer(&self) -> bool {
        match self.stage {
            Some(Stage::Closed) => self.handshake.is_inquiring && !self.turn.has_work,
            Some(Stage::Calling | Stage::Listening | Stage::Closing) => true,
            Some(Stage::Ready | Stage::Finished) | None => false,
        }
    }
}

impl VerbsLane {
    /// Opens a channel to `rank`. It connects only if there is room, since it may never be used.
    pub(super) fn call(&mut self, rank: Rank, address: Address) -> Result<Channel> {
        let channel = self.add_channel(rank, address);
        if self.has_room() {
            self.queue_call(channel);
            self.do_chores()?;
        } else {
            self.await_answer(channel);
        }
        Ok(channel)
    }

    /// Acts on a hello, unless it is for another job, rank or lane. Returns whether it was news.
    pub(super) fn hear(&mut self, hello: &Hello, sink: &mut impl FnMut(Event<'_>)) -> bool {
        let is_for_us = (hello.job, hello.to, hello.place) == (self.job, self.rank, self.place);
        if !is_for_us || hello.from >= self.size {
            return false;
        }
        let (channel, is_new) = match self.channels.get(&hello.from) {
            Some(&channel) => (channel, false),
            None if hello.stage <= Stage::Calling => {
                let channel = self.add_channel(hello.from, hello.address);
                sink(Event::Opened { channel, rank: hello.from });
                (channel, true)
            }
            None => return false,
        };
        if hello.asks {
            self.owe_hello(channel, false);
        }
        let Handshake { heard, waited, is_inquiring, .. } =
            &mut self.connections[channel].handshake;
        (*waited, *is_inquiring) = (Duration::ZERO, false);
        let order = (hello.offer.incarnation, hello.stage).cmp(&(heard.0.incarnation, heard.1));
        if order.is_ge() {
            *heard = (hello.offer, hello.stage);
            self.advance(channel, hello.partner);
        }
        is_new || order.is_gt()
    }

    /// Acts on what was last heard from a peer that has connected to the incarnation `partner`, if to any.
    fn advance(&mut self, channel: Channel, partner: Option<u32>) {
        use Stage::{Calling, Closed, Closing, Finished, Listening, Ready};
        let connection = &mut self.connections[channel];
        let Some(ours) = connection.stage else { return };
        let is_ours = partner == Some(connection.handshake.incarnation);
        match (ours, connection.handshake.heard.1) {
            (_, Finished) => self.end(channel, Event::Finished { channel }),
            (Closed, Calling) => self.queue_answer(channel),
            (Calling, Calling) => self.listen(channel, false),
            (Calling, _) if is_ours => self.listen(channel, true),
            (Listening, _) if connection.has_peer_moved_on() => self.release(channel),
            (Listening | Ready, theirs) if is_ours => {
                self.become_ready(channel);
                if theirs == Closing {
                    self.hear_closing(channel, false);
                }
            }
            _ => {}
        }
    }

    fn add_channel(&mut self, rank: Rank, address: Address) -> Channel {
        let channel = self.connections.len();
        self.connections.push(Connection::new(rank, address));
        self.channels.insert(rank, channel);
        self.debtors.reserve(self.connections.len());
        self.mail.reserve(self.connections.len());
        channel
    }

    /// Rule 1, for a channel that has been given a queue pair, and maybe a permit to call.
    pub(super) fn begin_handshake(&mut self, channel: Channel, holds_permit: bool) {
        self.set_stage(channel, Some(Stage::Calling));
        self.connections[channel].handshake.holds_permit = holds_permit;
        if self.connections[channel].rank == self.rank {
            // The queue pair is its own other end, which listens as soon as it does.
            self.connections[channel].handshake.heard = (self.offer(channel), Stage::Listening);
            self.listen(channel, true);
        } else if self.connections[channel].handshake.heard.1 == Stage::Calling {
            self.listen(channel, false);
        }
        if self.connections[channel].stage == Some(Stage::Calling) {
            self.owe_hello(channel, false);
        }
    }

    /// Rule 2.
    fn listen(&mut self, channel: Channel, is_peer_listening: bool) {
        let (ours, connection) = (self.offer(channel), &mut self.connections[channel]);
        let (theirs, port) = (connection.handshake.heard.0, connection.address.port);
        let path = Path {
            port,
            queue_pair: theirs.queue_pair,
            mtu: port.mtu.min(self.nic.address.port.mtu),
            send_psn: ours.first_psn,
            recv_psn: theirs.first_psn,
            initiator_reads: theirs.responder_reads.min(self.nic.limits.initiator_reads),
            responder_reads: ours.responder_reads,
        };
        if let Err(cause) = self.nic.device.connect(connection.queue.queue_pair.handle, &path) {
            return self.set_back(channel, &cause);
        }
        self.nic.stats.connections += 1;
        // Packets between two ranks of one port are never lost, but a busy machine still repeats some.
        connection.queue.can_fence = self.nic.limits.retries_well;
        let reads_whole = self.nic.limits.retries_well || port.gid == self.nic.address.port.gid;
        connection.read_max = if reads_whole { self.nic.limits.message } else { path.mtu as usize };
        connection.credits.accept(&theirs);
        (connection.peer, connection.handshake.unreachable) = (theirs, Duration::ZERO);
        self.set_stage(channel, Some(Stage::Listening));
        if is_peer_listening {
            self.become_ready(channel);
        } else {
            self.owe_hello(channel, true);
        }
    }

    /// Rule 3. It does nothing in any other stage.
    #[cold]
    pub(super) fn become_ready(&mut self, channel: Channel) {
        let Connection { stage, handshake, .. } = &mut self.connections[channel];
        if *stage == Some(Stage::Listening) {
            handshake.heard.1 = handshake.heard.1.max(Stage::Listening);
            handshake.withdrawals = 0;
            self.set_stage(channel, Some(Stage::Ready));
            self.note_open(channel);
        }
    }

    /// The only way in which a stage changes.
    pub(super) fn set_stage(&mut self, channel: Channel, stage: Option<Stage>) {
        let connection = &mut self.connections[channel];
        let before = std::mem::replace(&mut connection.stage, stage);
        self.admission.closing += usize::from(stage == Some(Stage::Closing));
        self.admission.closing -= usize::from(before == Some(Stage::Closing));
        connection.handshake.retry = Retry::default();
        if std::mem::take(&mut connection.handshake.holds_permit) {
            self.share.give_back(Permit::Call);
            self.wake_siblings(true);
        }
        self.list_retry(channel);
    }

    fn list_retry(&mut self, channel: Channel) {
        let connection = &mut self.connections[channel];
        if connection.awaits_peer() && !std::mem::replace(&mut connection.handshake.is_listed, true)
        {
            self.retries.push(channel);
        }
    }

    /// Inquires of the peer of a closed channel, unless that would tell neither end anything.
    pub(super) fn inquire(&mut self, channel: Channel) {
        let Connection { handshake, turn, .. } = &mut self.connections[channel];
        if !handshake.is_inquiring && !turn.has_work && self.now >= handshake.next_inquiry {
            handshake.next_inquiry = self.now + INQUIRY_INTERVAL;
            handshake.retry = Retry::default();
            self.await_answer(channel);
            self.owe_hello(channel, true);
        }
    }

    fn await_answer(&mut self, channel: Channel) {
        self.connections[channel].handshake.is_inquiring = true;
        self.list_retry(channel);
    }

    /// Rule 4, for all channels.
    pub(super) fn repeat_hellos(&mut self) -> Result<()> {
        for channel in std::mem::take(&mut self.retries) {
            self.connections[channel].handshake.is_listed = false;
            if self.connections[channel].awaits_peer() {
                self.repeat_hello(channel)?;
                self.list_retry(channel);
            }
        }
        Ok(())
    }

    fn repeat_hello(&mut self, channel: Channel) -> Result<()> {
        let Connection { stage, handshake, .. } = &mut self.connections[channel];
        let over = match handshake.retry.pause {
            Some((_, end)) if self.now < end => return Ok(()),
            pause => pause.map(|(pause, _)| pause),
        };
        // With jitter, callers that began together do not all find the same queue full again.
        let mean = (FIRST_PAUSE + handshake.retry.age).min(LONGEST_PAUSE);
        let pause = mean.mul_f32(0.5 + self.jitter.f32());
        handshake.retry.pause = Some((pause, self.now + pause));
        let Some(over) = over else { return Ok(()) };
        handshake.retry.age += over;
        handshake.unreachable += over * u32::from(std::mem::take(&mut handshake.is_set_back));
        // The peer of a connection that is closing is alive for as long as its device answers.
        handshake.waited += over * u32::from(*stage != Some(Stage::Closing));
        let is_overdue = *stage == Some(Stage::Closing) && handshake.retry.age >= CLOSING_GRACE;
        if handshake.waited >= PATIENCE {
            let cause = format_args!(
                "the peer did not answer for {} s. Check that it is running, and that \
                 FARSIDE_DEVICE, FARSIDE_GID_INDEX and FARSIDE_PKEY put both on one network",
                PATIENCE.as_secs()
            );
            self.fail(channel, cause);
        } else if self.must_withdraw(channel) {
            self.connections[channel].handshake.withdrawals += 1;
            self.release(channel);
            self.await_answer(channel);
        } else {
            self.owe_hello(channel, true);
        }
        if is_overdue { self.connections[channel].check_life(&mut self.nic) } else { Ok(()) }
    }

    /// Rule 5: a peer that has stopped, or that waits for this rank in turn, must not hold up others.
    fn must_withdraw(&self, channel: Channel) -> bool {
        let Connection { stage, handshake, .. } = &self.connections[channel];
        let longest = CALL_MAX * (1 << handshake.withdrawals.min(DOUBLINGS_MAX));
        let is_in_the_way = || {
            let permits = [Permit::QueuePair, Permit::Call];
            self.admission.is_waiting() || permits.iter().any(|&it| self.share.is_awaited(it))
        };
        *stage == Some(Stage::Calling)
            && (handshake.retry.age >= longest && is_in_the_way()
                || self.share.is_overdrawn(Permit::Call))
    }

    pub(super) fn hello(&self, channel: Channel, asks: bool) -> Hello {
        let connection = &self.connections[channel];
        let stage = connection.stage.expect("a broken channel sends no hello");
        Hello {
            address: self.nic.address,
            job: self.job,
            from: self.rank,
            to: connection.rank,
            place: self.place,
            stage: if self.has_finished { Stage::Finished } else { stage },
            asks,
            partner: (stage >= Stage::Listening).then_some(connection.peer.incarnation),
            offer: self.offer(channel),
        }
    }

    fn offer(&self, channel: Channel) -> Offer {
        let (nic, connection) = (&self.nic, &self.connections[channel]);
        let queue_pair = connection.queue.queue_pair.number & NUMBER_MAX;
        let incarnation = connection.handshake.incarnation;
        // Packets of an earlier job or connection that had the same queue pair number will not fit in.
        let origins = [self.job as u32, channel as u32, incarnation, queue_pair];
        let mixed = origins.iter().fold(0, |hash, it| (hash ^ it).wrapping_mul(0x9e37_79b1));
        Offer {
            channel: channel as u32,
            incarnation,
            queue_pair,
            first_psn: mixed >> 8,
            responder_reads: nic.limits.responder_reads,
            window: nic.sizes.window,
            credits: connection.credits.window(),
            probe_address: nic.probes.buffer(0).bytes.address(),
            probe_key: nic.probes.remote_key(),
        }
    }

    /// Treats a failure to reach the peer as a lost datagram, for a while.
    #[cold]
    pub(super) fn set_back(&mut self, channel: Channel, cause: &Error) {
        let handshake = &mut self.connections[channel].handshake;
        handshake.is_set_back = true;
        if handshake.unreachable >= UNREACHABLE_MAX {
            self.fail(channel, format_args!("the peer did not answer: {cause}"));
        }
    }
}
