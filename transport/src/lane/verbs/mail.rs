//! The datagrams that a lane owes its peers. They wait for a buffer in order, so none is left out.

use super::lane::VerbsLane;
use super::wire::{WAKE_UP, Warning};
use crate::lane::network::Channel;

/// What one peer is owed. A channel is in the lane's queue while that is anything.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Owed {
    warning: bool,
    /// With whether it asks for an answer.
    hello: Option<bool>,
    wake_up: bool,
}

impl VerbsLane {
    /// The hello tells the stage that the channel has by the time that it leaves.
    pub(super) fn owe_hello(&mut self, channel: Channel, asks: bool) {
        *self.owed(channel).hello.get_or_insert(false) |= asks;
    }

    pub(super) fn owe_wake_up(&mut self, channel: Channel) {
        self.owed(channel).wake_up = true;
    }

    pub(super) fn owe_warning(&mut self, channel: Channel) {
        self.owed(channel).warning = true;
    }

    fn owed(&mut self, channel: Channel) -> &mut Owed {
        let owed = &mut self.connections[channel].owed;
        if *owed == Owed::default() {
            self.mail.push_back(channel);
            self.has_chores = true;
        }
        owed
    }

    /// Sends what is owed, as far as there are buffers.
    pub(super) fn send_mail(&mut self) {
        while let Some(&channel) = self.mail.front()
            && !self.nic.datagrams_out.is_exhausted()
        {
            let connection = &mut self.connections[channel];
            let Owed { warning, hello, .. } = std::mem::take(&mut connection.owed);
            let (to, is_broken) = (connection.address, connection.is_broken());
            // Any datagram wakes the peer.
            let sent = match (self.culprit.filter(|_| warning), hello) {
                (Some(culprit), _) => {
                    connection.owed.hello = hello;
                    self.nic.send_datagram(&to, &Warning { job: self.job, culprit }.encode())
                }
                _ if is_broken => Ok(()),
                (_, Some(asks)) => self.nic.send_datagram(&to, &self.hello(channel, asks).encode()),
                _ => self.nic.send_datagram(&to, WAKE_UP),
            };
            if self.connections[channel].owed == Owed::default() {
                self.mail.pop_front();
            }
            if let Err(cause) = sent {
                self.set_back(channel, &cause);
            }
        }
    }
}
