//! Handing a connection's frames on in order, whether they were written to its ring or sent.
//!
//! A receive completes only once the earlier writes of its queue pair are visible. So the frames
//! that precede a sent one are all in the ring by then, and end at that one's empty slot.

use super::device::Completion;
use super::lane::VerbsLane;
use super::ring::{Written, written_len};
use super::wire::{Header, Note};
use crate::lane::HEAD_MAX;
use crate::lane::network::{Channel, Event};

pub(super) const BROKEN_PROTOCOL: &str = "the peer sent a frame that breaks the protocol";

impl VerbsLane {
    /// Passes on the frames in all rings, and returns whether there were any.
    #[inline(always)]
    pub(super) fn poll_rings(&mut self, sink: &mut impl FnMut(Event<'_>)) -> bool {
        let (mut busy, mut place) = (false, 0);
        while let Some(&(channel, _)) = self.nic.rings.polled.get(place) {
            let connection = &self.connections[channel];
            if connection.partner.inbox.is_some_and(|ring| ring.has_begun(connection.received)) {
                busy |= self.drain_ring(channel, sink);
            }
            place += 1;
        }
        busy
    }

    /// Passes on the frames in one ring, which its credits keep to a window.
    #[inline]
    fn drain_ring(&mut self, channel: Channel, sink: &mut impl FnMut(Event<'_>)) -> bool {
        let connection = &mut self.connections[channel];
        let Some(ring) = connection.partner.inbox else { return false };
        let mut any = false;
        while let Some(Written { credits, head, body }) = ring.frame(connection.received) {
            let is_head = (8..=HEAD_MAX).contains(&head.len()) && head.len().is_multiple_of(8);
            if !is_head || !connection.credits.book(credits, true) {
                self.fail(channel, BROKEN_PROTOCOL);
                return true;
            }
            sink(Event::Frame { channel, head, body });
            ring.empty_before(connection.received);
            connection.received.advance();
            (connection.partner.is_used, any) = (true, true);
        }
        if connection.credits.are_due() {
            self.list_debtor(channel);
        }
        any
    }

    /// Passes on what a receive holds, or returns `None` if that breaks the protocol.
    #[inline]
    pub(super) fn deliver(
        &mut self,
        buffer: u32,
        done: Completion,
        sink: &mut impl FnMut(Event<'_>),
    ) -> Option<()> {
        // SAFETY: the pool lasts as long as the lane. The receive has completed, and is posted again
        // only after this call.
        let bytes = unsafe { self.nic.frames_in.received(buffer, done.len) };
        let (header, head, body) = Header::split(bytes)?;
        let channel = header.channel as Channel;
        let connection = self.connections.get(channel)?;
        (connection.queue.queue_pair.number == done.queue_pair).then_some(())?;
        if connection.partner.inbox.is_some_and(|ring| ring.has_begun(connection.received)) {
            self.drain_ring(channel, sink);
        }
        if !self.connections[channel].is_ready() {
            self.become_ready(channel);
            if self.connections[channel].is_broken() {
                return Some(());
            }
        }
        let connection = &mut self.connections[channel];
        connection.credits.book(header.credits, !head.is_empty()).then_some(())?;
        if head.is_empty() {
            match Note::decode(body)? {
                Note::Empty => {}
                Note::Ring(offer) => self.hear_offer(channel, offer),
                Note::Fin => self.hear_closing(channel, true),
            }
            return Some(());
        }
        sink(Event::Frame { channel, head, body });
        connection.partner.inbox.inspect(|ring| ring.empty_before(connection.received));
        connection.received.advance();
        self.nic.stats.receives += 1;
        let is_frequent = written_len(bytes.len()).is_some_and(|len| len <= connection.inline_max)
            && connection.partner.counts_down();
        if connection.credits.are_due() {
            self.list_debtor(channel);
        }
        if is_frequent {
            self.invite(channel);
        }
        Some(())
    }
}
