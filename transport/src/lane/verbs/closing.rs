//! Closing a connection, so that the channel can go on with another later.
//!
//! 1. An end that closes takes no more work. Once all that it awaits is complete, it sends a *FIN*,
//!    the last thing that it ever writes or sends there.
//! 2. An end that learns of that, by the FIN or by a hello, closes too.
//! 3. An end destroys its queue pair once it has received a FIN, and its own needs the queue pair no
//!    more: it has completed or failed, or the peer has moved on.
//!
//! A receive completes only once the earlier writes of its queue pair are visible, and the next
//! connection needs new queue pairs at both ends. So all that went through one connection is in
//! place and handled before anything enters the next, even if the last acknowledgement is lost.

use super::budget::Permit;
use super::connection::Connection;
use super::device::Verb;
use super::lane::VerbsLane;
use super::nic::Nic;
use super::wire::{Header, Note, Stage};
use crate::Result;
use crate::lane::network::Channel;

/// How far a connection has come in these rules.
#[derive(Clone, Copy, Default)]
pub(super) struct Fins {
    /// Whether the peer is known to be closing.
    pub is_asked: bool,
    received: bool,
    sent: bool,
}

impl Fins {
    /// Whether neither end can lose anything by the end of the queue pair, without noticing.
    pub fn have_crossed(self) -> bool {
        self.sent && self.received
    }
}

impl VerbsLane {
    /// Rule 1. The end that goes `first` wakes the other.
    pub(super) fn begin_closing(&mut self, channel: Channel, first: bool) {
        self.set_stage(channel, Some(Stage::Closing));
        self.list_debtor(channel);
        if first {
            self.owe_hello(channel, false);
        }
    }

    /// Rule 2.
    #[cold]
    pub(super) fn hear_closing(&mut self, channel: Channel, by_fin: bool) {
        let fins = &mut self.connections[channel].fins;
        (fins.is_asked, fins.received) = (true, fins.received || by_fin);
        self.list_debtor(channel);
    }

    /// Takes the next steps of a connection that either end is closing. Returns whether none is left.
    #[cold]
    pub(super) fn go_on_closing(&mut self, channel: Channel) -> Result<bool> {
        let connection = &self.connections[channel];
        if connection.is_ready() {
            if connection.turn.opened_in == self.polls {
                return Ok(false);
            }
            self.begin_closing(channel, false);
        }
        let connection = &mut self.connections[channel];
        if !connection.fins.sent && !connection.queue.is_busy() {
            connection.fins.sent = connection.send_fin(&mut self.nic)?;
        }
        let is_over = connection.fins.have_crossed()
            && (!connection.queue.is_busy() || connection.has_peer_moved_on());
        if is_over {
            self.release(channel);
        }
        Ok(is_over)
    }

    /// Destroys a channel's queue pair, and tells the peer. The channel is as new.
    pub(super) fn release(&mut self, channel: Channel) {
        self.destroy_queue_pair(channel);
        self.set_stage(channel, Some(Stage::Closed));
        self.owe_hello(channel, false);
        if self.connections[channel].is_called() {
            self.queue_answer(channel);
        }
    }

    /// Gives back all that a channel with a queue pair holds.
    pub(super) fn destroy_queue_pair(&mut self, channel: Channel) {
        self.connections[channel].close(&mut self.nic, channel);
        self.share.give_back(Permit::QueuePair);
        self.admission.is_refused = false;
        self.wake_siblings(true);
    }
}

impl Connection {
    fn send_fin(&mut self, nic: &mut Nic) -> Result<bool> {
        let header = Header { channel: self.peer.channel, credits: 0, head_len: 0 };
        let frame = [header.encode(), Note::FIN];
        self.post_copy(nic, Verb::Send, frame.as_flattened())
    }
}
