//! Making connections, by datagrams that may be lost, repeated or late.
//!
//! Both ends run the same rules, so it does not matter who calls first, or whether both do. Every
//! hello carries its sender's [`Stage`] and whole [`Offer`], and stages only advance.
//!
//! 1. Any hello lets a calling end connect its queue pair and listen.
//! 2. A hello from an end that is past calling, or a frame, makes a listening end ready.
//! 3. A hello from an end that is not ready is answered.
//! 4. An end that is not ready repeats its hello.
//!
//! Only a ready end posts requests, so none ever meets a queue pair that cannot receive.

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

/// How often the device may fail to find a way to a peer. On RoCE it asks ARP, which times out now
/// and then while a large job starts.
const SETBACKS_MAX: u8 = 4;

/// When to repeat the hello of a channel that is not ready.
pub(super) struct Retry {
    channel: Channel,
    /// Unknown until the first tick.
    due: Option<Duration>,
    pause: Duration,
    /// The sum of the pauses, so that time in which this rank was stopped is not held against
    /// the peer.
    waited: Duration,
}

impl VerbsLane {
    /// Opens a channel to `rank`, and sends the first hello.
    pub(super) fn call(&mut self, rank: Rank, address: Address) -> Result<Channel> {
        let channel = self.add_channel(rank, address)?;
        if rank == self.rank {
            // The queue pair is its own other end, which listens as soon as it does.
            self.advance(channel, &Hello { stage: Stage::Listening, ..self.hello(channel) });
        }
        if !self.connections[channel].is_ready() {
            self.owe_hello(channel);
        }
        self.pay_debts()?;
        Ok(channel)
    }

    /// Acts on a hello, unless it is for another job or rank.
    pub(super) fn hear(&mut self, hello: &Hello, sink: &mut impl FnMut(Event<'_>)) -> Result<()> {
        if hello.job != self.job || hello.to != self.rank || hello.from >= self.size {
            return Ok(());
        }
        let channel = match self.channels.get(&hello.from) {
            Some(&channel) => channel,
            None if hello.stage == Stage::Calling => {
                let channel = self.add_channel(hello.from, hello.address)?;
                sink(Event::Opened { channel, rank: hello.from });
                channel
            }
            None => return Ok(()),
        };
        if self.advance(channel, hello) && hello.stage != Stage::Ready {
            self.owe_hello(channel);
        }
        Ok(())
    }

    /// Repeats the hellos that are due, and gives up on peers that have been silent for too long.
    pub(super) fn repeat_hellos(&mut self, now: Duration) -> Result<()> {
        let mut retries = std::mem::take(&mut self.retries);
        retries.retain_mut(|retry| {
            let connection = &self.connections[retry.channel];
            if connection.is_ready() || connection.is_broken() {
                return false;
            }
            if now < *retry.due.get_or_insert(now + retry.pause) {
                return true;
            }
            retry.waited += retry.pause;
            if retry.waited >= PATIENCE {
                let cause = format_args!(
                    "the peer did not answer for {} s. Check that it is running, and that \
                     FARSIDE_DEVICE, FARSIDE_GID_INDEX and FARSIDE_PKEY put both on one network",
                    PATIENCE.as_secs()
                );
                self.fail(retry.channel, cause);
                return false;
            }
            retry.pause = LONGEST_PAUSE.min(2 * retry.pause);
            retry.due = Some(now + retry.pause);
            self.owe_hello(retry.channel);
            true
        });
        self.retries = retries;
        self.pay_debts()
    }

    /// Sends the hello that a channel owes.
    pub(super) fn greet(&mut self, channel: Channel) {
        let hello = self.hello(channel).encode();
        self.connections[channel].owes_hello = false;
        if let Err(cause) = self.nic.send_datagram(&self.connections[channel].address, &hello) {
            self.set_back(channel, &cause);
        }
    }

    fn add_channel(&mut self, rank: Rank, address: Address) -> Result<Channel> {
        let channel = self.connections.len();
        self.connections.push(Connection::new(&mut self.nic, channel, rank, address)?);
        self.channels.insert(rank, channel);
        self.debtors.reserve(self.connections.len());
        self.retries.push(Retry { channel, due: None, pause: FIRST_PAUSE, waited: Duration::ZERO });
        Ok(channel)
    }

    /// Applies rules 1 and 2, and returns whether the hello came from the channel's other end.
    fn advance(&mut self, channel: Channel, hello: &Hello) -> bool {
        if self.connections[channel].stage == Some(Stage::Calling)
            && let Err(cause) = self.listen(channel, hello)
        {
            self.set_back(channel, &cause);
            return false;
        }
        let connection = &mut self.connections[channel];
        let genuine = !connection.is_broken() && connection.peer == hello.offer;
        if genuine && hello.stage != Stage::Calling {
            connection.stage = Some(Stage::Ready);
        }
        genuine
    }

    fn listen(&mut self, channel: Channel, hello: &Hello) -> Result<()> {
        let (ours, theirs) = (self.hello(channel).offer, hello.offer);
        let path = Path {
            port: hello.address.port,
            queue_pair: theirs.queue_pair,
            mtu: hello.address.port.mtu.min(self.nic.address.port.mtu),
            send_psn: ours.first_psn,
            recv_psn: theirs.first_psn,
            initiator_reads: theirs.responder_reads.min(self.nic.limits.initiator_reads),
            responder_reads: ours.responder_reads,
        };
        self.nic.device.connect(self.connections[channel].queue.queue_pair.handle, &path)?;
        self.nic.stats.connections += 1;
        let connection = &mut self.connections[channel];
        // Packets between two ranks of one port are never lost, but a busy machine still repeats some.
        connection.queue.can_fence = self.nic.limits.retries_well;
        if !self.nic.limits.retries_well && path.port.gid != self.nic.address.port.gid {
            connection.read_max = path.mtu as usize;
        }
        (connection.peer, connection.stage) = (theirs, Some(Stage::Listening));
        Ok(())
    }

    fn hello(&self, channel: Channel) -> Hello {
        let (nic, connection) = (&self.nic, &self.connections[channel]);
        let queue_pair = connection.queue.queue_pair.number;
        let offer = Offer {
            channel: channel as u32,
            queue_pair,
            // Packets of an earlier job that had the same queue pair numbers will not fit in.
            first_psn: (self.job as u32 ^ queue_pair.wrapping_mul(0x9e37_79b1)) & NUMBER_MAX,
            responder_reads: nic.limits.responder_reads,
            window: nic.sizes.window,
            probe_address: nic.probes.buffer(0).bytes.address(),
            probe_key: nic.probes.remote_key(),
        };
        let stage = connection.stage.expect("a broken channel sends no hello");
        Hello {
            address: nic.address,
            job: self.job,
            from: self.rank,
            to: connection.rank,
            stage,
            offer,
        }
    }

    fn owe_hello(&mut self, channel: Channel) {
        self.connections[channel].owes_hello = true;
        self.list_debtor(channel);
    }

    /// Treats a failure to reach the peer as a lost datagram, the first few times.
    #[cold]
    fn set_back(&mut self, channel: Channel, cause: &Error) {
        self.connections[channel].setbacks += 1;
        if self.connections[channel].setbacks >= SETBACKS_MAX {
            self.fail(channel, format_args!("the peer did not answer: {cause}"));
        }
    }
}
