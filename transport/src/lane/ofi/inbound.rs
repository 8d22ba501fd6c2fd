//! Messages from peers: opening channels, and putting frames back in order.

use super::fabric::{Request, Verb};
use super::lane::OfiLane;
use super::slots::Slot;
use super::sys::FI_ADDR_UNSPEC;
use super::wire::{Address, Header, Kind};
use crate::lane::network::{Channel, Event};
use crate::{Rank, Result, error};

impl OfiLane {
    /// Posts the receive slots that are idle, as far as the provider takes them.
    #[inline]
    pub(super) fn post_receives(&mut self) -> Result<()> {
        while let Some(&slot) = self.idle.last() {
            let request = Request {
                verb: Verb::Receive,
                peer: FI_ADDR_UNSPEC,
                bytes: self.slots.buffer(slot),
                local_key: Some(self.keys[slot]),
                context: self.slots.context(slot),
            };
            // SAFETY: the slot is left alone until it completes, and outlives the fabric.
            match unsafe { self.fabric.post(request) } {
                Ok(true) => self.idle.pop(),
                Ok(false) => break,
                Err(cause) => {
                    return Err(error!(Device, "{} cannot receive: {cause}", self.fabric.terms));
                }
            };
        }
        Ok(())
    }

    /// Handles the `len` bytes that arrived in `slot`. What is not of this job is dropped.
    #[inline]
    pub(super) fn receive(
        &mut self,
        slot: Slot,
        len: usize,
        sink: &mut impl FnMut(Event<'_>),
    ) -> Result<()> {
        let bytes = self.slots.buffer(slot).take(len);
        // SAFETY: the receive has completed, and is posted again only after this call.
        let message = unsafe { std::slice::from_raw_parts(bytes.ptr(), bytes.len()) };
        let Some((header, head, body)) = Header::split(message) else { return Ok(()) };
        let rank = header.rank as Rank;
        let channel = match self.channels.get(rank).filter(|_| header.job == self.job) {
            Some(&Some(channel)) => channel as Channel,
            Some(None) if header.kind == Kind::Hello => {
                let channel = self.add_peer(rank, &Address::decode(rank, body)?, Kind::Receipt)?;
                sink(Event::Opened { channel, rank });
                channel
            }
            _ => return Ok(()),
        };
        if self.peers[channel].fault.is_none()
            && self.accept(channel, message, (header, head, body), sink).is_none()
        {
            self.fail(channel, "the peer sent a message that breaks the protocol");
        }
        Ok(())
    }

    /// Returns `None` if the message breaks the protocol.
    #[inline]
    fn accept(
        &mut self,
        channel: Channel,
        message: &[u8],
        parts: (Header, &[u8], &[u8]),
        sink: &mut impl FnMut(Event<'_>),
    ) -> Option<()> {
        let header = parts.0;
        self.peers[channel].hear(header)?;
        self.retire(channel, sink);
        let peer = &mut self.peers[channel];
        if matches!(header.kind, Kind::Hello | Kind::Receipt) {
            peer.expect(header.sent);
            if header.kind == Kind::Hello {
                self.queue_control(channel, Kind::Receipt);
            }
            return Some(());
        }
        if header.sent != peer.taken {
            peer.may_be_early(header.kind, header.sent).then_some(())?;
            // Keeping the slot instead could leave none for the frame that is missing.
            let mut copy = self.copies.pop().unwrap_or_default();
            message.clone_into(&mut copy);
            peer.early.push((header.sent, copy));
            return Some(());
        }
        self.deliver(channel, parts, sink);
        while let Some(copy) = self.peers[channel].take_early() {
            self.deliver(channel, Header::split(&copy)?, sink);
            self.copies.push(copy);
        }
        Some(())
    }

    #[inline]
    fn deliver(
        &mut self,
        channel: Channel,
        (header, head, body): (Header, &[u8], &[u8]),
        sink: &mut impl FnMut(Event<'_>),
    ) {
        if header.kind == Kind::Goodbye {
            return self.hear_goodbye(channel);
        }
        sink(Event::Frame { channel, head, body });
        let peer = &mut self.peers[channel];
        peer.taken = peer.taken.wrapping_add(1);
        if header.kind == Kind::Registered || peer.needs_receipt() {
            self.queue_control(channel, Kind::Receipt);
        }
    }
}
