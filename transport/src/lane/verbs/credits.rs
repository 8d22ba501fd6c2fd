//! Flow control for frames, and how senders share the receive queue.
//!
//! A frame costs one credit, which the receiver owes from the moment that it has handled the frame.
//! What is owed rides on the next frame back, or goes alone once it is half the window. A return
//! costs no credit, and since the window has only two halves, at most two are ever unhandled.
//!
//! When more peers are sending than the receive queue has full windows for, the receiver narrows
//! their windows by keeping credits back. It widens them again when fewer send.

use super::nic::Nic;
use super::wire::Offer;

/// The credits of one connection, in both directions.
pub(super) struct Credits {
    /// Those of the peer's full window that we lack.
    pub spent: u16,
    /// Those that the peer should have back.
    pub owed: u16,
    /// Those that the peer has, or that we owe it or will.
    window: u16,
    /// The period of [`Senders`] in which the peer was last counted.
    counted_in: u64,
}

impl Credits {
    pub fn new(window: u16) -> Self {
        Self { spent: 0, owed: 0, window, counted_in: u64::MAX }
    }

    pub fn window(&self) -> u16 {
        self.window
    }

    /// Starts with what the peer offers.
    pub fn accept(&mut self, offer: &Offer) {
        self.spent = offer.window - offer.credits;
    }

    /// Books what has arrived, and returns whether the peer kept the rules.
    #[inline(always)]
    pub fn book(&mut self, returned: u16, is_frame: bool) -> bool {
        let Some(spent) = self.spent.checked_sub(returned) else { return false };
        self.spent = spent;
        self.owed += u16::from(is_frame);
        self.owed <= self.window
    }

    /// Whether those that we owe should not wait for a frame to ride on.
    #[inline(always)]
    pub fn are_due(&self) -> bool {
        2 * self.owed >= self.window
    }

    /// Moves the window of a peer whose credits are due towards its share of the receive queue.
    pub fn adapt(&mut self, nic: &mut Nic) {
        let senders = &mut nic.senders;
        senders.frames += u32::from(self.owed);
        if senders.frames > 2 * nic.receives {
            *senders =
                Senders { period: senders.period + 1, before: senders.now, ..<_>::default() };
        }
        senders.now += u32::from(self.counted_in != senders.period);
        self.counted_in = senders.period;
        let share = nic.sizes.window_among(senders.now.max(senders.before), nic.receives);
        let unowed = self.window - self.owed;
        self.window = share.max(unowed);
        self.owed = self.window - unowed;
    }
}

/// Counts the peers that have used half a window, in periods of twice the receive queue's frames.
#[derive(Default)]
pub(super) struct Senders {
    period: u64,
    frames: u32,
    now: u32,
    /// In the last period.
    before: u32,
}
