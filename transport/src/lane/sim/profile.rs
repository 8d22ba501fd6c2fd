//! What a seed decides before a run starts: limits, addresses and latencies.

use super::{Limits, Nanos, Port, RETRIES};
use crate::Rank;
use crate::job::settings::Settings;
use fastrand::Rng;

/// As many as there are unicast LIDs.
pub(super) const RANKS_MAX: usize = 0xbfff;

/// How ports are addressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// By GID. Every LID is 0.
    Roce,
    /// By LID.
    InfiniBand,
    /// By LID, with a global routing header that names the GID too.
    InfiniBandGlobal,
}

/// What a test has taken out of the seed's hands.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pins {
    pub gentle: bool,
    pub atomics: Option<bool>,
    pub swaps_replies: bool,
    pub short_reads: bool,
    pub link: Option<Link>,
    pub inline: Option<usize>,
    pub loss: Option<u8>,
    pub locked_memory: Option<usize>,
    pub queue_pairs: Option<(usize, usize)>,
    pub flight: Nanos,
}

/// How long one kind of step takes: mostly up to this many nanoseconds, rarely far longer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace(Nanos);

impl Pace {
    /// What all steps take beside a [flight](Profile::flight).
    pub const BRISK: Self = Self(100);

    /// Paces differ widely, so that each step outruns each other one for some seed.
    pub fn draw(rng: &mut Rng) -> Self {
        Self(pick(rng, [300, 3_000, 30_000]))
    }

    /// That of a step which is slower than most.
    pub fn draw_slow(rng: &mut Rng) -> Self {
        Self(Self::draw(rng).0 * 8)
    }

    pub fn delay(self, rng: &mut Rng) -> Nanos {
        let longest = if rng.u8(..32) == 0 { self.0 * 32 } else { self.0 };
        rng.u64(1..=longest)
    }
}

/// What all devices of a fabric have in common.
#[derive(Clone, Copy, Debug)]
pub(super) struct Profile {
    gentle: bool,
    limits: Limits,
    pub link: Link,
    pub inline: usize,
    /// Whether atomics return what they fetched in the other byte order.
    pub swaps_replies: bool,
    pub locked_memory: usize,
    /// The reliable queue pairs that a device can have at a time, and those that it claims.
    pub queue_pairs: (usize, usize),
    /// Datagrams lost, of a hundred.
    pub loss: u8,
    /// Datagrams repeated, of a hundred.
    pub repeats: u8,
    /// How long a request is retried while nothing answers.
    pub retry_time: Nanos,
    /// What the wire adds to each request and answer. They follow each other without a gap.
    pub flight: Nanos,
    /// From posting a request to its arrival.
    pub transmit: Pace,
    /// From the arrival of bytes to their being visible.
    pub land: Pace,
    /// From the arrival of a read or atomic to its load, and from there to the store.
    pub serve: Pace,
    /// From the target back to the origin.
    pub answer: Pace,
    /// A datagram's time on the wire.
    pub datagram: Pace,
}

impl Profile {
    pub fn draw(rng: &mut Rng, pins: Pins) -> Self {
        let message = pick(rng, [16 << 10, (16 << 10) + 100, 64 << 10, 1 << 30]);
        let [send_depth, recv_depth, completions] =
            [4..=16, 4..=32, 64..=256].map(|it| rng.u32(it));
        let pieces = 1 + completions as usize % 6;
        let tiny = Limits {
            message,
            pieces,
            retries_well: true,
            read_pieces: 1 + recv_depth as usize % pieces,
            send_depth,
            recv_depth,
            completions,
            initiator_reads: 16,
            responder_reads: 16,
            atomics: rng.u8(..4) != 0,
        };
        let link = pick(rng, [Link::Roce, Link::InfiniBand, Link::InfiniBandGlobal]);
        let some_inline = rng.usize(..=256);
        let mut profile = Self {
            gentle: pins.gentle,
            limits: tiny,
            link: pins.link.unwrap_or(link),
            inline: pick(rng, [0, 64, 256, some_inline]),
            swaps_replies: pins.swaps_replies,
            locked_memory: pins.locked_memory.unwrap_or(usize::MAX),
            queue_pairs: pins.queue_pairs.unwrap_or((1 << 17, 1 << 17)),
            loss: pick(rng, [0, 5, 30]),
            repeats: pick(rng, [0, 5, 30]),
            retry_time: pick(rng, [20_000, 5_000_000, 500_000_000]),
            flight: pins.flight,
            transmit: Pace::draw(rng),
            land: Pace::draw_slow(rng),
            serve: Pace::draw(rng),
            answer: Pace::draw(rng),
            datagram: Pace::draw_slow(rng),
        };
        if pins.gentle {
            let limits = Limits {
                message: 1 << 30,
                pieces: 30,
                read_pieces: 16,
                send_depth: 1 << 15,
                recv_depth: (1 << 15) - 1,
                completions: (1 << 22) - 1,
                atomics: true,
                ..tiny
            };
            let retry_time = Nanos::from(RETRIES) * (4096 << Settings::default().ack_timeout);
            profile = Self { limits, inline: 220, loss: 0, repeats: 0, retry_time, ..profile };
        }
        profile.limits.retries_well = !pins.short_reads;
        if pins.flight > 0 {
            let [transmit, land, serve, answer, datagram] = [Pace::BRISK; _];
            profile = Self { transmit, land, serve, answer, datagram, ..profile };
        }
        profile.limits.atomics = pins.atomics.unwrap_or(profile.limits.atomics);
        profile.inline = pins.inline.unwrap_or(profile.inline);
        profile.loss = pins.loss.unwrap_or(profile.loss);
        profile
    }

    /// One device's limits. Read depths differ between devices.
    pub fn limits(&self, rng: &mut Rng) -> Limits {
        let mut depth = || if self.gentle { 16 } else { pick(rng, [1, 2, 4, 16]) };
        Limits { initiator_reads: depth(), responder_reads: depth(), ..self.limits }
    }

    /// One device's port. MTUs differ between devices.
    pub fn port(&self, rng: &mut Rng, rank: Rank) -> Port {
        let number = rank as u16 + 1;
        let prefix: u128 = if self.link == Link::Roce { 0xffff_0a00 << 16 } else { 0xfe80 << 112 };
        Port {
            lid: if self.link == Link::Roce { 0 } else { number },
            gid: (prefix | u128::from(number)).to_be_bytes(),
            global: self.link != Link::InfiniBand,
            mtu: if self.gentle { 4096 } else { 256 << rng.u32(..5) },
        }
    }

    /// The only rank that can have `port`.
    pub fn owner(&self, port: &Port) -> Option<Rank> {
        let number = match self.link {
            Link::Roce => u16::from_be_bytes([port.gid[14], port.gid[15]]),
            Link::InfiniBand | Link::InfiniBandGlobal => port.lid,
        };
        Rank::from(number).checked_sub(1)
    }
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}
