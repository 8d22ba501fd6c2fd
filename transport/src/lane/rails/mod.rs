//! Verbs over one port or several. Each port's lane is a *rail*.
//!
//! The first rail carries every frame, atomic and flush, so a region's atomics all meet in one adapter.
//! A long read or write is cut into *shares*, one for each rail whose connection to the peer stands,
//! and what a further rail does not take stays on the first. So nothing depends on a further rail
//! until it has taken a share.
//!
//! | File | Its job |
//! |---|---|
//! | this one | The lane, which is the first rail itself for all that is short. |
//! | `ports` | Which ports become rails, and which is the first. |
//! | `striper` | Cutting transfers, and following the events of all rails. |
//! | `order` | What waits for shares, so that the rails act as one channel. |
//! | `keys` | Registering on every rail, under one key. |
//! | `rail` | A further rail and its connections. |
//! | `introduction` | How a peer learns of those. |

mod introduction;
mod keys;
mod order;
mod ports;
mod rail;
mod striper;

pub(crate) use ports::{Ports, Wiring};

use super::Payload;
use super::gather::Gather;
use super::network::{Channel, Event, Network, Registration, Rights, Transfer};
use super::verbs::VerbsLane;
use super::verbs::device::Device;
use crate::job::settings::{RAILS_MAX, Settings};
use crate::{Rank, Raw, Result, Stats, error};
use std::os::fd::OwnedFd;
use std::time::Duration;
use striper::Striper;

/// The most rails after the first.
const FURTHER_MAX: usize = RAILS_MAX - 1;

/// The depths of a further rail's queues. It carries no frames, and only long requests.
const SEND_DEPTH: u32 = 32;
const RECV_DEPTH: u32 = 8;

pub(crate) struct Rails {
    /// First, so that it is dropped before the striper's memory, which it reaches.
    first: VerbsLane,
    /// The shortest transfer that the striper must see. It is 0 while any share is under way, and
    /// then the striper sees frames too.
    detour_from: usize,
    striper: Option<Box<Striper>>,
}

impl Rails {
    /// Opens a rail on each port that `wiring` leaves. Only the first must succeed.
    pub fn open(
        mut ports: Ports,
        wiring: &mut Wiring<'_>,
        settings: &Settings,
        mut open_lane: impl FnMut(Box<dyn Device>, &Settings) -> Result<VerbsLane>,
    ) -> Result<Self> {
        let chosen = wiring.choose(&mut ports, settings.rails);
        let mut first = open_lane((ports.open)(chosen[0])?, settings)?;
        let send_depth = SEND_DEPTH.min(settings.send_depth);
        let small = Settings { send_depth, recv_depth: RECV_DEPTH, ..settings.clone() };
        let striper = (chosen.len() > 1).then(|| {
            let lanes = chosen[1..].iter().map(|&port| open_lane((ports.open)(port)?, &small));
            let lanes = lanes.collect::<Result<_>>()?;
            // SAFETY: both go into `Self`, which drops the lane first.
            unsafe { Striper::new(&mut first, lanes, settings.stripe_from, ports.memlock_left) }
        });
        let striper = striper.transpose().unwrap_or_else(|cause| {
            if settings.rails.is_some() {
                error::warn(format_args!("using one rail, whatever FARSIDE_RAILS says: {cause}"));
            }
            None
        });
        let detour_from = striper.as_ref().map_or(usize::MAX, Striper::detour_from);
        Ok(Self { first, detour_from, striper: striper.map(Box::new) })
    }

    /// Whether a frame, which may be `fenced`, must wait for shares.
    #[inline(always)]
    fn holds(&self, channel: Channel, fenced: bool) -> bool {
        self.detour_from == 0 && self.striper.as_ref().is_some_and(|it| it.holds(channel, fenced))
    }

    /// Runs `work` on the striper, which must be there, and the first rail.
    #[inline(always)]
    fn with_striper<R>(&mut self, work: impl FnOnce(&mut Striper, &mut VerbsLane) -> R) -> R {
        let striper = self.striper.as_mut().expect("one rail takes no detour");
        let outcome = work(striper, &mut self.first);
        self.detour_from = striper.detour_from();
        outcome
    }

    /// # Safety
    /// `transfer.local` must be valid until the operation completes or the lane is dropped.
    #[cold]
    #[inline(never)]
    unsafe fn stripe(&mut self, to: Channel, transfer: &Transfer, serial: u64) -> Result<usize> {
        // SAFETY: the caller keeps the memory valid until `serial` completes, which follows every share.
        self.with_striper(|striper, first| unsafe { striper.transfer(first, to, transfer, serial) })
    }

    #[inline(never)]
    fn poll_all(&mut self, sink: &mut impl FnMut(Event<'_>)) -> Result<bool> {
        self.with_striper(|striper, first| striper.poll(first, sink))
    }

    fn further(&self) -> impl Iterator<Item = &VerbsLane> {
        self.striper.iter().flat_map(|striper| striper.lanes())
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut VerbsLane> {
        let further = self.striper.iter_mut().flat_map(|striper| striper.rouse());
        std::iter::once(&mut self.first).chain(further)
    }
}

/// The first rail reads only the low half of a key, so it is given transfers as they come.
impl Network for Rails {
    fn address(&self) -> Vec<u8> {
        self.first.address()
    }

    fn has_atomics(&self) -> bool {
        self.first.has_atomics()
    }

    #[inline(always)]
    fn inline_max(&self) -> usize {
        self.first.inline_max()
    }

    fn connect(&mut self, rank: Rank, address: &[u8]) -> Result<Channel> {
        let channel = self.first.connect(rank, address)?;
        self.striper.iter_mut().for_each(|striper| striper.add_channel(channel, rank));
        Ok(channel)
    }

    unsafe fn register(&mut self, memory: Raw, rights: Rights) -> Result<Registration> {
        // SAFETY: the caller keeps the memory valid until `deregister`, which ends both.
        unsafe {
            let registration = self.first.register(memory, rights)?;
            Ok(match &mut self.striper {
                Some(striper) => striper.extend(registration, memory, rights),
                None => registration,
            })
        }
    }

    fn deregister(&mut self, registration: Registration) {
        self.striper.iter_mut().for_each(|striper| striper.retract(&registration));
        self.first.deregister(registration);
    }

    #[inline(always)]
    unsafe fn send(
        &mut self,
        channel: Channel,
        head: &[u8],
        body: impl Payload,
        serial: Option<u64>,
    ) -> Result<bool> {
        if self.holds(channel, serial.is_some()) {
            return Ok(false);
        }
        // SAFETY: the caller keeps the body readable.
        unsafe { self.first.send(channel, head, body, serial) }
    }

    #[inline(always)]
    unsafe fn transfer(
        &mut self,
        channel: Channel,
        transfer: &Transfer,
        serial: u64,
    ) -> Result<usize> {
        // SAFETY: the caller keeps the memory valid until the operation completes.
        unsafe {
            match transfer.local.len() < self.detour_from {
                true => self.first.transfer(channel, transfer, serial),
                // A copy, so that only this way has it in memory.
                false => self.stripe(channel, &Transfer { ..*transfer }, serial),
            }
        }
    }

    #[inline]
    unsafe fn write_and_send(
        &mut self,
        channel: Channel,
        write: &Transfer,
        serial: u64,
        head: &[u8],
    ) -> Result<bool> {
        let is_striped = |it: &Striper| it.suits(write) || it.holds(channel, false);
        if write.local.len() >= self.detour_from && self.striper.as_deref().is_some_and(is_striped)
        {
            return Ok(false);
        }
        // SAFETY: the caller keeps the memory valid until the write completes.
        unsafe { self.first.write_and_send(channel, write, serial, head) }
    }

    unsafe fn gather(
        &mut self,
        channel: Channel,
        gather: &mut Gather,
        serial: u64,
    ) -> Result<bool> {
        // SAFETY: the caller keeps the pieces valid until the operation completes.
        unsafe { self.first.gather(channel, gather, serial) }
    }

    /// Each share is flushed on its own rail, and the completion of this waits for those.
    #[inline]
    fn flush(&mut self, channel: Channel, serial: u64) -> Result<bool> {
        self.first.flush(channel, serial)
    }

    #[inline(always)]
    fn poll(&mut self, sink: &mut impl FnMut(Event<'_>)) -> Result<bool> {
        if self.striper.is_some() { self.poll_all(sink) } else { self.first.poll(sink) }
    }

    fn wake(&mut self, channel: Channel) -> Result<()> {
        self.first.wake(channel)
    }

    fn probe(&mut self, channel: Channel, serial: u64) -> Result<()> {
        self.first.probe(channel, serial)
    }

    fn depart(&mut self) -> Result<bool> {
        self.all_mut().try_fold(true, |has_left, lane| Ok(lane.depart()? & has_left))
    }

    fn warn(&mut self, channel: Channel, culprit: Rank) {
        self.first.warn(channel, culprit);
    }

    fn tick(&mut self, now: Duration) -> Result<bool> {
        self.all_mut().try_fold(false, |unanswered, lane| Ok(lane.tick(now)? | unanswered))
    }

    fn event_fds(&self) -> Result<Vec<OwnedFd>> {
        let mut all = self.first.event_fds()?;
        self.further().try_for_each(|lane| lane.event_fds().map(|fds| all.extend(fds)))?;
        Ok(all)
    }

    fn arm(&mut self, everything: bool) -> Result<()> {
        self.all_mut().try_for_each(|lane| lane.arm(everything))
    }

    /// Memory counts as registered once, on however many rails.
    fn stats(&self) -> Stats {
        let once =
            |lane: &VerbsLane| Stats { registrations: 0, deregistrations: 0, ..lane.stats() };
        let all = self.further().map(once).fold(self.first.stats(), Stats::plus);
        self.striper.as_ref().map_or(all, |striper| striper.overhead.discount(all))
    }
}
