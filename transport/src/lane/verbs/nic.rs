//! The device, with the buffers and the completion queue room that all connections share.

use super::credits::Senders;
use super::device::{BATCH, Buffer, Device, GRH_LEN, Limits, Receives};
use super::partners::Rings;
use super::pool::Pool;
use super::replies::PROBE_WORD;
use super::sizes::Sizes;
use super::wire::{Address, FRAME_MAX};
use super::work::Work;
use crate::job::settings::Settings;
use crate::lane::network::Rights;
use crate::{Error, Raw, Result, Stats, error};

/// The longest datagram, which is the smallest MTU.
const DATAGRAM_MAX: usize = 256;

/// The bytes that a flush reads.
const PROBE_LEN: usize = 8;
/// How many bounce buffers are added at a time.
const RELIEF: u32 = 3;

pub(super) struct Nic {
    /// First, so that it is dropped before the pools that it reaches.
    pub device: Box<dyn Device>,
    pub frames_in: Pool,
    /// How many those are.
    pub receives: u32,
    pub senders: Senders,
    /// Those of `frames_in` that are about to go to the device.
    emptied: Vec<(u64, Buffer)>,
    pub bounces: Pool,
    /// For each bounce buffer that is being fetched into, where its bytes go, in order.
    pub destinations: Vec<Vec<Raw>>,
    pub datagrams_in: Pool,
    pub datagrams_out: Pool,
    /// Two words: peers' flushes and self-tests read the first, and ours read into the second.
    pub probes: Pool,
    pub rings: Rings,
    pub limits: Limits,
    pub sizes: Sizes,
    pub address: Address,
    /// Requests that may still yield a completion. At most `sizes.requests + sizes.reserve`.
    pub outstanding: u32,
    /// Those of them that no signalled request follows, so that only a new request can free them.
    pub unsignalled: u32,
    /// Those of them whose queue pair is gone. Their completions may still wait to be polled.
    pub orphans: u32,
    /// Whether no bounce buffer has come back since they were all found to be taken.
    pub is_starved: bool,
    pub stats: Stats,
}

impl Nic {
    /// Creates the shared queues and fills those that receive.
    pub fn open(mut device: Box<dyn Device>, ranks: usize, settings: &Settings) -> Result<Self> {
        let limits = device.limits();
        let sizes = Sizes::new((&limits, device.capacity()), settings, ranks).ok_or_else(|| {
            error!(
                Device,
                "{} lacks the queues, RDMA reads or {FRAME_MAX}-byte messages that farside needs \
                 ({limits:?}). Choose another with FARSIDE_DEVICE",
                device.describe()
            )
        })?;
        let mut port = device.port();
        port.mtu = port.mtu.min(settings.mtu.unwrap_or(u32::MAX));
        let address = Address { port, queue_pair: device.create_queues(sizes.shared)? };

        let mut stats = Stats::default();
        let mut pool = |count, stride, rights| {
            stats.registrations += 1;
            // SAFETY: no work is posted until the pool is in a `Nic`, which drops the device first.
            unsafe { Pool::new(&mut *device, count, stride, rights) }.map_err(|cause| {
                let remedy = "FARSIDE_RECV_DEPTH and FARSIDE_SEND_DEPTH size these buffers";
                Error::new(cause.kind(), format!("{cause}. {remedy}"))
            })
        };
        let mut nic = Self {
            frames_in: pool(sizes.receives, FRAME_MAX, Rights::PRIVATE)?,
            receives: 0,
            senders: Senders::default(),
            emptied: Vec::with_capacity(BATCH),
            bounces: pool(sizes.bounces, FRAME_MAX, Rights::PRIVATE)?,
            destinations: (0..sizes.bounces).map(|_| Vec::with_capacity(1)).collect(),
            datagrams_in: pool(sizes.shared.datagrams, GRH_LEN + DATAGRAM_MAX, Rights::PRIVATE)?,
            datagrams_out: pool(sizes.shared.datagrams, DATAGRAM_MAX, Rights::PRIVATE)?,
            probes: pool(
                2,
                PROBE_LEN,
                Rights { remote_read: true, remote_atomic: limits.atomics, ..Rights::PRIVATE },
            )?,
            // SAFETY: no work is posted until the rings are in a `Nic`, which drops the device first.
            rings: unsafe { Rings::new(&mut *device, ranks, &mut stats) },
            device,
            limits,
            sizes,
            address,
            outstanding: 0,
            unsignalled: 0,
            is_starved: false,
            orphans: 0,
            stats,
        };
        // SAFETY: the pool is ours, and no peer knows of it yet.
        unsafe { nic.probes.buffer(0).bytes.copy_from(Raw::of(&PROBE_WORD.to_ne_bytes())) };
        nic.add_receives()?;
        (0..sizes.shared.datagrams).try_for_each(|buffer| nic.expect_datagram(buffer))?;
        Ok(nic)
    }

    /// Gives the device the buffers that `frames_in` has just gained.
    fn add_receives(&mut self) -> Result<()> {
        for buffer in self.receives..self.receives + self.sizes.receives {
            self.expect_frames()?;
            self.recycle_frame(buffer);
        }
        self.receives += self.sizes.receives;
        self.expect_frames()
    }

    /// Adds receive buffers if so many `connections` need more, and returns the window that each can have.
    pub fn provide_for(&mut self, connections: u32) -> Result<u16> {
        let Sizes { receives: step, window, shared, .. } = self.sizes;
        let is_short = self.sizes.window_among(connections, self.receives) < window;
        if is_short && self.receives < shared.receives {
            // SAFETY: this drops the device before the pool.
            match unsafe {
                self.frames_in.grow(&mut *self.device, step, FRAME_MAX, Rights::PRIVATE)
            } {
                Ok(_) => {
                    self.stats.registrations += 1;
                    self.add_receives()?;
                }
                Err(_) => self.sizes.shared.receives = self.receives,
            }
        }
        Ok(self.sizes.window_among(connections, self.receives))
    }

    /// Sets a buffer of `frames_in` aside for [`Nic::expect_frames`], which takes a [`BATCH`].
    #[inline]
    pub fn recycle_frame(&mut self, buffer: u32) {
        self.emptied.push((Work::FrameIn(buffer).id(), self.frames_in.buffer(buffer)));
    }

    /// Gives those buffers to the device.
    #[inline]
    pub fn expect_frames(&mut self) -> Result<()> {
        if self.emptied.is_empty() {
            return Ok(());
        }
        // SAFETY: the buffers are registered, outlast the device, and are read only on completion.
        let posted = unsafe { self.device.post_receives(&self.emptied) };
        self.emptied.clear();
        posted
    }

    /// Gives a buffer of `datagrams_in` to the device.
    pub fn expect_datagram(&mut self, buffer: u32) -> Result<()> {
        let (id, into) = (Work::DatagramIn(buffer).id(), self.datagrams_in.buffer(buffer));
        // SAFETY: the buffer is registered, outlasts the device, and is read only on completion.
        unsafe { self.device.post_receive(Receives::Datagram, id, into) }
    }

    /// Sends a datagram. If `datagrams_out` is exhausted, it is lost.
    pub fn send_datagram(&mut self, to: &Address, bytes: &[u8]) -> Result<()> {
        let Some(buffer) = self.datagrams_out.take() else { return Ok(()) };
        let (id, from) =
            (Work::DatagramOut(buffer).id(), self.datagrams_out.part(buffer, bytes.len()));
        // SAFETY: the buffer is registered, was free, and is given back only on completion.
        let posted = unsafe {
            from.bytes.copy_from(Raw::of(bytes));
            self.device.post_datagram(id, &to.port, to.queue_pair, from)
        };
        posted.inspect_err(|_| self.datagrams_out.give_back(buffer))
    }

    #[cold]
    pub fn refused(&self, cause: &std::io::Error) -> Error {
        error!(Device, "cannot post a request on {}: {cause}", self.device.describe())
    }

    /// Whether so many wait that a sender with credit could find no receive.
    #[inline]
    pub fn lags(&self) -> bool {
        self.emptied.len() > self.sizes.lag
    }

    /// Adds a few bounce buffers if stopped peers seem to hold them all. Call it now and then.
    pub fn relieve_starvation(&mut self) {
        if std::mem::replace(&mut self.is_starved, self.bounces.is_exhausted()) {
            // SAFETY: this drops the device before the pool.
            let grown =
                unsafe { self.bounces.grow(&mut *self.device, RELIEF, FRAME_MAX, Rights::PRIVATE) };
            if grown.is_ok() {
                self.destinations.extend((0..RELIEF).map(|_| Vec::with_capacity(1)));
                self.stats.registrations += 1;
                self.is_starved = false;
            }
        }
    }

    /// Notes that the completion queue was found empty, and returns whether that made room.
    #[inline]
    pub fn forget_orphans(&mut self) -> bool {
        self.outstanding -= self.orphans;
        std::mem::take(&mut self.orphans) > 0
    }
}
