//! Small tagged messages. Those from one rank with one context and tag arrive in order.

use super::link::{Body, LinkId, Ticket, Work};
use super::{Endpoint, State};
use crate::frame::Frame;
use crate::lane::BODY_MAX;
use crate::{Rank, Raw, Result, error};
use std::collections::VecDeque;

/// The longest message, in bytes.
pub const MESSAGE_MAX: usize = BODY_MAX;

/// What a message is matched by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The other rank.
    pub peer: Rank,
    /// Keeps the traffic of different layers and communicators apart. The highest is taken.
    pub context: u64,
    /// Chosen by the sender.
    pub tag: u64,
}

/// Messages that have arrived and not been received, oldest first.
pub(super) type Inbox = VecDeque<(Envelope, Vec<u8>)>;

impl State {
    #[inline]
    pub(super) fn store_message(&mut self, link: LinkId, context: u64, tag: u64, body: &[u8]) {
        let mut bytes = self.links.buffer();
        bytes.extend_from_slice(body);
        self.inbox.push_back((Envelope { peer: self.links[link].rank, context, tag }, bytes));
    }
}

impl Endpoint {
    /// # Safety
    /// `bytes` must be valid until the ticket is done or this has closed.
    #[inline]
    pub(crate) unsafe fn send_message(&mut self, to: Envelope, bytes: Raw) -> Result<Ticket> {
        if bytes.len() > MESSAGE_MAX {
            return Err(error!(
                Argument,
                "a message holds at most {MESSAGE_MAX} bytes, not {}. Expose the data, and send \
                 its key",
                bytes.len()
            ));
        }
        let link = self.link_to(to.peer)?;
        let frame = Frame::Message { context: to.context, tag: to.tag };
        // SAFETY: the same contract.
        unsafe { self.submit(link, Work::Frame(frame, Body::Borrowed(bytes))) }
    }

    /// Who sent the oldest message with this context and tag.
    pub(crate) fn first_sender(&self, context: u64, tag: u64) -> Option<Rank> {
        let mut envelopes = self.state.inbox.iter().map(|(envelope, _)| envelope);
        envelopes.find(|it| (it.context, it.tag) == (context, tag)).map(|it| it.peer)
    }

    /// Hands the oldest matching message to `read`, which takes it by returning `Ok`.
    #[inline]
    pub(crate) fn take_message<R>(
        &mut self,
        from: Envelope,
        read: impl FnOnce(&[u8]) -> Result<R>,
    ) -> Result<Option<R>> {
        // Connecting is what lets this rank hear that the peer has left or died.
        let link = self.link_to(from.peer)?;
        let State { inbox, links, .. } = &mut self.state;
        let Some(index) = inbox.iter().position(|(envelope, _)| *envelope == from) else {
            let Envelope { peer, tag, .. } = from;
            if links[link].left && from.context != super::ending::FAREWELL {
                return Err(error!(
                    PeerLeft(peer),
                    "rank {peer} finished without sending the message (tag {tag}) that this rank \
                     waits for. Every receive needs a send"
                ));
            }
            return Ok(None);
        };
        let value = read(&inbox[index].1)?;
        links.recycle(inbox.remove(index).expect("it was just read").1);
        Ok(Some(value))
    }
}
