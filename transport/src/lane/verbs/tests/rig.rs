//! A job's lanes, their clock, and a record of what each has reported.

use crate::job::settings::Settings;
use crate::lane::network::{Channel, Event, Network, Rdma, RemoteAddress, Rights, Transfer};
use crate::lane::sim::{Sim, Switch};
use crate::lane::verbs::VerbsLane;
use crate::lane::verbs::device::Device;
use crate::{Error, Rank, Raw, Stats};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

pub const JOB: u64 = 0x1234_5678_9abc_def0;

const SEEDS: u64 = 48;

/// Runs `test` for many seeds. One in four has the roomy limits of a real NIC.
pub fn for_seeds(ranks: usize, adjust: impl Fn(Sim) -> Sim, test: impl Fn(&mut Rig)) {
    for_some_seeds(0..SEEDS, ranks, adjust, test);
}

pub fn for_some_seeds(
    seeds: std::ops::Range<u64>,
    ranks: usize,
    adjust: impl Fn(Sim) -> Sim,
    test: impl Fn(&mut Rig),
) {
    for seed in seeds {
        let sim = if seed % 4 == 3 { Sim::new(seed).gentle() } else { Sim::new(seed) };
        let (switch, devices) = adjust(sim.atomics(true)).devices(ranks);
        let run = || test(&mut Rig::new(devices, Some(switch), &Settings::default()));
        assert!(catch_unwind(AssertUnwindSafe(run)).is_ok(), "with seed {seed}");
    }
}

#[track_caller]
pub fn assert_says(error: &Error, parts: &[&str]) {
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
}

pub fn pattern(seed: usize, len: usize) -> Vec<u8> {
    (0..len).map(|at| ((seed * 31 + at) % 251) as u8).collect()
}

/// One rank, and what its lane has reported about each peer.
#[derive(Default)]
pub struct End {
    pub lane: Option<VerbsLane>,
    /// Whether it neither polls nor ticks.
    pub stopped: bool,
    pub channels: BTreeMap<Rank, Channel>,
    pub frames: VecDeque<(Rank, Vec<u8>, Vec<u8>)>,
    pub completed: BTreeMap<Rank, Vec<u64>>,
    pub broken: BTreeMap<Rank, Error>,
    pub culprits: Vec<Rank>,
    pub finished: Vec<Rank>,
}

impl End {
    pub fn poll(&mut self, now: Duration) -> bool {
        let Some(lane) = self.lane.as_mut().filter(|_| !self.stopped) else { return false };
        lane.tick(now).unwrap();
        let mut sink = |event: Event<'_>| {
            let rank_of = |channel| {
                let (&rank, _) = self.channels.iter().find(|(_, it)| **it == channel).unwrap();
                assert!(!self.broken.contains_key(&rank), "a broken channel reports nothing");
                rank
            };
            match event {
                Event::Opened { channel, rank } => {
                    assert_eq!(channel, self.channels.len());
                    assert_eq!(self.channels.insert(rank, channel), None);
                }
                Event::Frame { channel, head, body } => {
                    assert_eq!((head.as_ptr().addr() % 8, body.as_ptr().addr() % 8), (0, 0));
                    self.frames.push_back((rank_of(channel), head.to_vec(), body.to_vec()));
                }
                Event::Completed { channel, serial } => {
                    self.completed.entry(rank_of(channel)).or_default().push(serial);
                }
                Event::Finished { channel } => self.finished.push(rank_of(channel)),
                Event::Warned { culprit } => self.culprits.push(culprit),
                Event::Broken { channel, error } => {
                    let rank = rank_of(channel);
                    self.broken.insert(rank, error);
                }
            }
        };
        lane.poll(&mut sink).unwrap()
    }
}

/// Registered memory that lasts as long as its rig.
#[derive(Clone, Copy)]
pub struct Memory {
    pub bytes: Raw,
    pub local_key: Option<u64>,
    pub remote: RemoteAddress,
}

impl Memory {
    pub fn part(self, offset: usize, len: usize) -> Self {
        let remote = RemoteAddress { address: self.remote.address + offset as u64, ..self.remote };
        Self { bytes: self.bytes.slice(offset, len), remote, ..self }
    }

    /// The same, but without its local key unless `keyed`.
    pub fn keyed(self, keyed: bool) -> Self {
        Self { local_key: self.local_key.filter(|_| keyed), ..self }
    }

    pub fn read(self) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes.len()];
        // SAFETY: the rig keeps the memory.
        unsafe { Raw::of_mut(&mut bytes).copy_from(self.bytes) };
        bytes
    }

    pub fn word(self) -> u64 {
        u64::from_ne_bytes(self.read().try_into().unwrap())
    }

    pub fn write(self, bytes: &[u8]) {
        // SAFETY: the rig keeps the memory.
        unsafe { self.bytes.copy_from(Raw::of(bytes)) };
    }
}

pub struct Rig {
    /// Before `memory`, so that the devices let go of it first.
    pub ends: Vec<End>,
    memory: Vec<Vec<u64>>,
    pub switch: Option<Switch>,
    began: Instant,
    skipped: Duration,
    /// How far simulated time jumps if nothing happens.
    lull: Duration,
    serial: u64,
}

impl Rig {
    pub fn new(devices: Vec<Box<dyn Device>>, switch: Option<Switch>, settings: &Settings) -> Self {
        let size = devices.len();
        let open = |(rank, device)| {
            let lane = VerbsLane::open(device, rank, size, JOB, settings).unwrap();
            End { lane: Some(lane), ..End::default() }
        };
        let ends = devices.into_iter().enumerate().map(open).collect();
        let (began, skipped, lull) = (Instant::now(), Duration::ZERO, Duration::ZERO);
        Self { ends, memory: Vec::new(), switch, began, skipped, lull, serial: 0 }
    }

    /// Lanes on the node's device, with queues short enough to fill.
    #[cfg(feature = "verbs")]
    pub fn real(ranks: usize) -> Self {
        Self::real_with(
            ranks,
            &Settings { send_depth: 16, recv_depth: 32, ack_timeout: 16, ..Settings::default() },
        )
    }

    #[cfg(feature = "verbs")]
    pub fn real_with(ranks: usize, settings: &Settings) -> Self {
        let devices = (0..ranks).map(|_| crate::lane::verbs::open_device(settings, &[]).unwrap());
        Self::new(devices.collect(), None, settings)
    }

    /// Adds the lane of the next rank.
    pub fn add(&mut self, lane: VerbsLane) {
        self.ends.push(End { lane: Some(lane), ..End::default() });
    }

    pub fn lane(&mut self, rank: Rank) -> &mut VerbsLane {
        self.ends[rank].lane.as_mut().unwrap()
    }

    pub fn stats(&mut self, rank: Rank) -> Stats {
        let mut stats = Stats::default();
        self.lane(rank).count(&mut stats);
        stats
    }

    pub fn now(&self) -> Duration {
        self.skipped + self.switch.as_ref().map_or_else(|| self.began.elapsed(), Switch::now)
    }

    /// Moves the lanes' clock, but not the devices'.
    pub fn skip(&mut self, time: Duration) {
        self.skipped += time;
    }

    /// Lets simulated time pass with nobody polling.
    pub fn let_devices_work(&self, time: Duration) {
        self.switch.as_ref().unwrap().advance(time);
    }

    /// Polls every running rank once.
    pub fn step(&mut self) {
        let now = self.now();
        let busy = self.ends.iter_mut().fold(false, |busy, end| end.poll(now) | busy);
        let longer = (2 * self.lull).clamp(Duration::from_nanos(100), Duration::from_millis(20));
        self.lull = if busy { Duration::ZERO } else { longer };
        match &self.switch {
            Some(switch) => switch.advance(self.lull),
            None => std::thread::yield_now(),
        }
    }

    #[track_caller]
    pub fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let deadline = self.now() + Duration::from_secs(120);
        // Simulated time all but stands still while the lanes are busy.
        let mut steps = 0..if self.switch.is_some() { 100_000 } else { u64::MAX };
        while !done(self) {
            assert!(self.now() < deadline && steps.next().is_some(), "it hangs");
            self.step();
        }
    }

    /// Polls for long enough that whatever is on its way arrives.
    pub fn settle(&mut self) {
        let end = self.now() + Duration::from_millis(300);
        self.until(|rig| rig.now() >= end);
    }

    /// Whether the lane of `rank` has an event for its agent.
    pub fn has_event(&mut self, rank: Rank) -> bool {
        if let Some(switch) = &self.switch {
            return switch.has_event(rank);
        }
        let fds = self.lane(rank).event_fds().unwrap();
        let mut fds: Vec<_> = fds.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        poll(&mut fds, Some(&Timespec::default())).unwrap() > 0
    }

    /// The lane of `from` and its channel to `to`, which starts to connect if it is new.
    pub fn channel(&mut self, from: Rank, to: Rank) -> (&mut VerbsLane, Channel) {
        if !self.ends[from].channels.contains_key(&to) {
            let address = self.lane(to).address();
            let channel = self.lane(from).connect(to, &address).unwrap();
            assert_eq!(channel, self.ends[from].channels.len());
            self.ends[from].channels.insert(to, channel);
        }
        let channel = self.ends[from].channels[&to];
        (self.lane(from), channel)
    }

    /// Zeroed memory with every right.
    pub fn memory(&mut self, rank: Rank, len: usize) -> Memory {
        let all = Rights {
            local_write: true,
            remote_read: true,
            remote_write: true,
            remote_atomic: true,
            relaxed: false,
        };
        self.memory.push(vec![0; len.div_ceil(8)]);
        let bytes = Raw::new(self.memory.last_mut().unwrap().as_mut_ptr().cast(), len);
        // SAFETY: the memory outlasts the lanes.
        let registration = unsafe { self.lane(rank).register(bytes, all) }.unwrap();
        Memory { bytes, local_key: Some(registration.local_key), remote: registration.start }
    }

    /// A serial that is higher than all before.
    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn try_send(
        &mut self,
        (from, to): (Rank, Rank),
        head: &[u8],
        body: &[u8],
        serial: Option<u64>,
    ) -> bool {
        let (lane, channel) = self.channel(from, to);
        // SAFETY: the body is borrowed.
        unsafe { lane.send(channel, head, Raw::of(body), serial) }.unwrap()
    }

    /// Sends a frame whose head is `number`.
    pub fn send(&mut self, route: (Rank, Rank), number: u64, body: &[u8]) {
        self.until(|rig| rig.try_send(route, &number.to_le_bytes(), body, None));
    }

    /// Waits for the next frame, and returns its sender and number.
    pub fn receive(&mut self, rank: Rank) -> (Rank, u64) {
        self.until(|rig| !rig.ends[rank].frames.is_empty());
        let (from, head, _) = self.ends[rank].frames.pop_front().unwrap();
        (from, u64::from_le_bytes(head.try_into().unwrap()))
    }

    pub fn try_transfer(
        &mut self,
        (from, to): (Rank, Rank),
        op: Rdma,
        (local, remote): (Memory, Memory),
        serial: u64,
    ) -> usize {
        let Memory { bytes: local, local_key, .. } = local;
        let transfer =
            Transfer { op, local, local_key, remote: remote.remote, fenced: op.is_atomic() };
        let (lane, channel) = self.channel(from, to);
        // SAFETY: the memory outlasts the lanes.
        unsafe { lane.transfer(channel, &transfer, serial) }.unwrap()
    }

    /// Starts all of a transfer, and returns its serial.
    pub fn transfer(
        &mut self,
        route: (Rank, Rank),
        op: Rdma,
        local: Memory,
        remote: Memory,
    ) -> u64 {
        let (serial, len, mut done) = (self.serial(), local.bytes.len(), 0);
        self.until(|rig| {
            let rest = (local.part(done, len - done), remote.part(done, len - done));
            done += rig.try_transfer(route, op, rest, serial);
            done == len
        });
        serial
    }

    pub fn start_flush(&mut self, (from, to): (Rank, Rank)) -> u64 {
        let serial = self.serial();
        self.until(|rig| {
            let (lane, channel) = rig.channel(from, to);
            lane.flush(channel, serial).unwrap()
        });
        serial
    }

    #[track_caller]
    pub fn flush(&mut self, route: (Rank, Rank)) {
        let serial = self.start_flush(route);
        self.wait(route, serial);
    }

    #[track_caller]
    pub fn wait(&mut self, (from, to): (Rank, Rank), serial: u64) {
        self.until(|rig| {
            let end = &rig.ends[from];
            assert!(!end.broken.contains_key(&to), "{}", end.broken[&to]);
            end.completed.get(&to).is_some_and(|serials| serials.contains(&serial))
        });
    }

    /// Waits for a channel to break, and returns why it did.
    #[track_caller]
    pub fn failure(&mut self, (from, to): (Rank, Rank)) -> Error {
        self.until(|rig| rig.ends[from].broken.contains_key(&to));
        self.ends[from].broken[&to].clone()
    }
}
