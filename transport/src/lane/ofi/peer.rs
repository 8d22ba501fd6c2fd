//! The lane's state for one peer: sequence numbers and credits for frames (active messages), and any
//! pending control message.
//!
//! Invariant: `sent - confirmed <= WINDOW`. So a peer never has more than a window of our frames to
//! buffer, and one that arrives early is at most a window ahead of `taken`.

use super::slots::Slot;
use super::wire::{Header, Kind, WINDOW};
use crate::lane::network::RemoteAddress;
use crate::{Error, Rank};
use std::time::Duration;

pub(super) struct Peer {
    pub rank: Rank,
    /// Its `fi_addr_t` in the address vector.
    pub number: u64,
    pub flush_word: RemoteAddress,
    /// Whether a message has come from it, which shows that it knows this rank.
    pub is_heard: bool,
    /// Whether the provider has ever accepted a request for it.
    pub was_reached: bool,
    /// Frames sent to it, and how many of them it is known to have taken.
    pub sent: u32,
    confirmed: u32,
    /// Frames taken from it, and how many of them it has been told of.
    pub taken: u32,
    pub told: u32,
    /// Messages that arrived out of order, with their sequence numbers.
    pub early: Vec<(u32, Vec<u8>)>,
    /// The number of frames that it reports having sent, while some of them may not have arrived.
    expected: Option<u32>,
    /// The frame that was last found missing, and for how long it has been.
    missing: (u32, Duration),
    /// The control message that is waiting to be sent to it. If there is one, the peer is in the
    /// lane's `control_queue`.
    pub control: Option<Kind>,
    /// For how long the provider has refused that message, with nothing else in flight.
    pub refused_for: Duration,
    /// Requests posted to the provider and not yet complete: all of them, and the reads and writes
    /// among them.
    pub in_flight: usize,
    pub reads: usize,
    pub writes: usize,
    /// The first and last of the requests that retire in order, and their number.
    pub queue: Option<(Slot, Slot)>,
    pub queued: usize,
    /// The highest serial that was reported complete.
    pub reported: u64,
    /// Whether it has sent its last message, and whether this rank has.
    pub said_goodbye: bool,
    pub told_goodbye: bool,
    /// Why the channel broke.
    pub fault: Option<Error>,
}

impl Peer {
    pub fn new(rank: Rank, number: u64, flush_word: RemoteAddress) -> Self {
        Self {
            rank,
            number,
            flush_word,
            is_heard: false,
            was_reached: false,
            sent: 0,
            confirmed: 0,
            taken: 0,
            told: 0,
            early: Vec::new(),
            expected: None,
            missing: (0, Duration::ZERO),
            control: None,
            refused_for: Duration::ZERO,
            in_flight: 0,
            reads: 0,
            writes: 0,
            queue: None,
            queued: 0,
            reported: 0,
            said_goodbye: false,
            told_goodbye: false,
            fault: None,
        }
    }

    /// Whether it knows this rank, and has not been lost.
    pub fn is_in_touch(&self) -> bool {
        self.said_goodbye || (self.is_heard || self.was_reached) && self.fault.is_none()
    }

    /// Whether no more messages will go to it, or come from it.
    pub fn has_parted(&self) -> bool {
        let is_sending = !self.told_goodbye || self.in_flight > self.reads;
        !self.is_in_touch() || self.said_goodbye && !is_sending
    }

    #[inline]
    pub fn has_credit(&self) -> bool {
        self.sent.wrapping_sub(self.confirmed) < WINDOW
    }

    /// Whether it has taken the first `count` of our frames.
    #[inline]
    pub fn has_confirmed(&self, count: u32) -> bool {
        self.confirmed.wrapping_sub(count) as i32 >= 0
    }

    /// Whether it will soon run out of credit unless it hears from this rank.
    #[inline]
    pub fn needs_receipt(&self) -> bool {
        self.taken.wrapping_sub(self.told) >= WINDOW / 2
    }

    /// Records the acknowledgement in a header from it. Returns `None` if that covers frames that were
    /// never sent.
    #[inline]
    pub fn hear(&mut self, header: Header) -> Option<()> {
        (self.is_heard, self.refused_for) = (true, Duration::ZERO);
        if !self.has_confirmed(header.taken) {
            (self.sent.wrapping_sub(header.taken) < WINDOW).then_some(())?;
            self.confirmed = header.taken;
        }
        Some(())
    }

    /// Records that the peer reports having sent `sent` frames.
    #[inline]
    pub fn expect(&mut self, sent: u32) {
        if self.is_ahead(sent) {
            self.expected = Some(sent);
        }
    }

    #[inline]
    fn is_ahead(&self, count: u32) -> bool {
        (1..=WINDOW).contains(&count.wrapping_sub(self.taken))
    }

    /// Advances the timer by `step`, and returns how long the next frame has been missing: known to be
    /// sent, but not received.
    pub fn missing_for(&mut self, step: Duration) -> Option<Duration> {
        self.expected = self.expected.filter(|&sent| self.is_ahead(sent));
        let is_missing =
            self.fault.is_none() && (self.expected.is_some() || !self.early.is_empty());
        let is_same = is_missing && self.missing.0 == self.taken;
        self.missing = (self.taken, if is_same { self.missing.1 + step } else { Duration::ZERO });
        is_missing.then_some(self.missing.1)
    }

    /// Whether the frame or goodbye `number` may come before its turn.
    pub fn may_be_early(&self, kind: Kind, number: u32) -> bool {
        let has_credit = kind == Kind::Goodbye || self.is_ahead(number.wrapping_add(1));
        has_credit && self.is_ahead(number) && self.early.iter().all(|(at, _)| *at != number)
    }

    /// The early message whose turn has come.
    #[inline]
    pub fn take_early(&mut self) -> Option<Vec<u8>> {
        let at = self.early.iter().position(|(number, _)| *number == self.taken)?;
        Some(self.early.swap_remove(at).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_goodbye_may_come_a_whole_window_early() {
        let mut peer = Peer::new(0, 0, RemoteAddress { address: 0, key: 0 });
        peer.taken = u32::MAX - 1;
        for (kind, most) in [(Kind::Frame, WINDOW - 1), (Kind::Goodbye, WINDOW)] {
            let may = |ahead: &u32| peer.may_be_early(kind, peer.taken.wrapping_add(*ahead));
            assert!((0..2 * WINDOW).filter(may).eq(1..=most), "{kind:?}");
        }
    }
}
