//! Which peers have a [ring](super::ring): the few that this rank hears from most.
//!
//! Rings come in pairs, because each end says in the other's whether it is polling. A write wakes
//! nobody, so a rank says no before it sleeps, and its partners then send their frames.
//!
//! 1. An end that has received enough short frames takes a free ring, and *offers* it.
//! 2. An end that is offered one answers with an offer, unless it has made one, or else *releases* it.
//! 3. A release promises to write no more. Its receiver frees its ring, and releases any that it was offered.
//! 4. An end that lacks a free ring releases that of a partner which has fallen silent.

use super::connection::Connection;
use super::device::Device;
use super::lane::VerbsLane;
use super::nic::Nic;
use super::pool::Pool;
use super::ring::{POLLING, RING_LEN, Ring};
use super::wire::RingOffer;
use crate::lane::network::{Channel, RemoteAddress, Rights};
use crate::{Result, Stats};

/// Every poll looks at each ring, which is what limits their number.
const RINGS_MAX: usize = 16;
/// The short frames that a peer must send before it is offered a ring, or told to use it again.
const FREQUENT: u16 = 16;
/// The same after an attempt that came to nothing, so that many peers do not swap rings all the time.
const PERSISTENT: u16 = 256;

/// The rings of a lane.
pub(super) struct Rings {
    /// Absent if it could not be registered.
    pool: Option<Pool>,
    /// The channels that have one, each with its number in the pool.
    pub polled: Vec<(Channel, u32)>,
    /// The place in `polled` that is looked at next for a silent partner.
    hand: usize,
}

impl Rings {
    /// # Safety
    /// `device` must be dropped before the rings, or never be given any work.
    pub unsafe fn new(device: &mut dyn Device, ranks: usize, stats: &mut Stats) -> Self {
        let (count, rights) =
            (ranks.min(RINGS_MAX), Rights { remote_write: true, ..Rights::PRIVATE });
        // SAFETY: the pool is part of the rings, which the caller keeps for longer than the device.
        let pool = unsafe { Pool::new(device, count as u32, RING_LEN, rights) }.ok();
        stats.registrations += u64::from(pool.is_some());
        Self { pool, polled: Vec::with_capacity(count), hand: 0 }
    }

    fn take(&mut self, channel: Channel) -> Option<Ring> {
        let pool = self.pool.as_mut()?;
        let number = pool.take()?;
        self.polled.push((channel, number));
        // SAFETY: the pool is page-aligned and lasts as long as the lane's connections. Whoever had
        // this ring before has released it, or lost its queue pair.
        Some(unsafe { Ring::new(pool.buffer(number).bytes) })
    }

    fn give_back(&mut self, channel: Channel) {
        let place = self.polled.iter().position(|it| it.0 == channel);
        if let Some((place, pool)) = place.zip(self.pool.as_mut()) {
            pool.give_back(self.polled.swap_remove(place).1);
        }
    }
}

/// One connection's part in these rules.
pub(super) struct Partner {
    /// Our ring, from its offer until the peer releases it.
    pub inbox: Option<Ring>,
    /// The peer's, from its offer until we release it.
    pub outbox: Option<RemoteAddress>,
    /// Whether a frame has passed through either since the last search for a silent partner.
    pub is_used: bool,
    /// The short frames that must still be received before the peer is asked to write them.
    countdown: u16,
    is_polling: bool,
    /// What the peer has been told of that.
    said_polling: bool,
    /// A ring that is being released while it still says that we poll.
    owes_retraction: Option<RemoteAddress>,
    owes_release: bool,
    owes_offer: bool,
}

impl Partner {
    pub const STRANGER: Self = Self {
        inbox: None,
        outbox: None,
        is_used: false,
        countdown: FREQUENT,
        is_polling: false,
        said_polling: false,
        owes_retraction: None,
        owes_release: false,
        owes_offer: false,
    };

    /// The peer's ring, if the peer is polling it.
    #[inline(always)]
    pub fn polled_outbox(&self) -> Option<RemoteAddress> {
        self.inbox.filter(|ring| ring.is_peer_polling()).and(self.outbox)
    }

    /// Counts a short frame that took a receive, and returns whether that makes the peer frequent.
    #[inline(always)]
    pub fn counts_down(&mut self) -> bool {
        self.countdown -= 1;
        self.countdown == 0
    }

    fn take_ring(&mut self, nic: &mut Nic, channel: Channel) {
        if self.inbox.is_none() {
            self.inbox = nic.rings.take(channel);
            (self.owes_offer, self.is_used) = (self.inbox.is_some(), true);
        }
    }

    fn release(&mut self) {
        self.owes_retraction = self.owes_retraction.or(self.outbox.filter(|_| self.said_polling));
        self.owes_release |= self.outbox.take().is_some();
        (self.is_polling, self.said_polling, self.countdown) = (false, false, PERSISTENT);
    }

    /// Frees our ring, which the peer can no longer write.
    pub fn free_ring(&mut self, nic: &mut Nic, channel: Channel) {
        nic.rings.give_back(channel);
        self.inbox = None;
    }
}

impl VerbsLane {
    /// Rules 1 and 4.
    #[cold]
    pub(super) fn invite(&mut self, channel: Channel) {
        let partner = &mut self.connections[channel].partner;
        partner.take_ring(&mut self.nic, channel);
        (partner.is_polling, partner.countdown) = (partner.inbox.is_some(), PERSISTENT);
        if partner.is_polling {
            return self.list_debtor(channel);
        }
        let Rings { polled, hand, .. } = &mut self.nic.rings;
        *hand = (*hand + 1) % polled.len().max(1);
        let Some(&(other, _)) = polled.get(*hand) else { return };
        let partner = &mut self.connections[other].partner;
        if !std::mem::take(&mut partner.is_used) && partner.outbox.is_some() && !partner.owes_offer
        {
            partner.release();
            self.list_debtor(other);
        }
    }

    /// Rules 2 and 3, once all frames that were written before the offer have been handled.
    #[cold]
    pub(super) fn hear_offer(&mut self, channel: Channel, RingOffer(offer): RingOffer) {
        let partner = &mut self.connections[channel].partner;
        if offer.is_some() {
            partner.outbox = offer;
            partner.take_ring(&mut self.nic, channel);
        } else {
            partner.free_ring(&mut self.nic, channel);
            partner.owes_offer = false;
        }
        if partner.inbox.is_none() {
            partner.release();
        }
        self.list_debtor(channel);
    }

    /// Tells all partners to send their frames, so that each raises an event.
    pub(super) fn stop_polling(&mut self) -> Result<()> {
        for place in 0..self.nic.rings.polled.len() {
            let channel = self.nic.rings.polled[place].0;
            let partner = &mut self.connections[channel].partner;
            partner.countdown = FREQUENT;
            if std::mem::take(&mut partner.is_polling) {
                self.list_debtor(channel);
            }
        }
        self.pay_debts()
    }
}

impl Connection {
    /// Tells the peer all that these rules have left to tell, and returns whether there was room.
    pub fn pay_partner(&mut self, nic: &mut Nic) -> Result<bool> {
        let before = nic.stats.work_requests;
        let is_paid = self.tell_partner(nic);
        nic.stats.probes += nic.stats.work_requests - before;
        is_paid
    }

    fn tell_partner(&mut self, nic: &mut Nic) -> Result<bool> {
        // A peer that computes does not see the release before it next writes.
        if let Some(ring) = self.partner.owes_retraction {
            if !self.write_word(nic, ring.skip(POLLING), 0)? {
                return Ok(false);
            }
            self.partner.owes_retraction = None;
        }
        if self.partner.owes_release {
            if !self.send_headless(nic, &RingOffer(None).encode())? {
                return Ok(false);
            }
            self.partner.owes_release = false;
        }
        if self.partner.owes_offer {
            let start = self.partner.inbox.zip(nic.rings.pool.as_ref()).map(|(ring, pool)| {
                RemoteAddress { address: ring.address(), key: pool.remote_key().into() }
            });
            if !self.send_headless(nic, &RingOffer(start).encode())? {
                return Ok(false);
            }
            self.partner.owes_offer = false;
        }
        let Partner { outbox, is_polling, said_polling, .. } = self.partner;
        if let Some(ring) = outbox.filter(|_| is_polling != said_polling) {
            if !self.write_word(nic, ring.skip(POLLING), is_polling.into())? {
                return Ok(false);
            }
            self.partner.said_polling = is_polling;
        }
        Ok(true)
    }
}
