//! Tests of the simulator itself: each liberty is taken for some seed, and each remedy works for all.

mod liberties;
mod refusals;
mod relaxed;
mod scheduling;

use super::*;
use crate::{Raw, Result};

const SEEDS: u64 = 200;

/// The size of an end's memory.
const MEMORY: usize = 32 << 10;

const ALL_RIGHTS: Rights = Rights {
    local_write: true,
    remote_read: true,
    remote_write: true,
    remote_atomic: true,
    relaxed: false,
};

/// Asserts that `happens` is true for some seed and false for another.
#[track_caller]
fn sometimes(happens: impl Fn(u64) -> bool) {
    let count = (0..SEEDS).filter(|&seed| happens(seed)).count() as u64;
    assert!(0 < count && count < SEEDS, "it happened for {count} of {SEEDS} seeds");
}

#[track_caller]
fn never(happens: impl Fn(u64) -> bool) {
    assert_eq!((0..SEEDS).find(|&seed| happens(seed)), None, "it happened for that seed");
}

/// What one end tells the other.
#[derive(Clone, Copy)]
struct Card {
    port: Port,
    queue_pair: u32,
    datagrams: u32,
    address: u64,
    key: u32,
}

/// A device with one queue pair of four slots, and registered memory that starts as zeros.
struct End {
    device: Box<dyn Device>,
    pair: QueuePair,
    keys: Keys,
    memory: Raw,
    card: Card,
    peer: Card,
    posted: u64,
    /// Dropped after the device.
    _words: Vec<u64>,
}

impl End {
    fn new(mut device: Box<dyn Device>) -> Self {
        let mut words = vec![0u64; MEMORY / 8];
        let memory = Raw::new(words.as_mut_ptr().cast(), MEMORY);
        let depths = Depths { completions: 8, receives: 4, datagrams: 4 };
        let datagrams = device.create_queues(depths).unwrap();
        // SAFETY: `words` outlives the device.
        let keys = unsafe { device.register(memory, ALL_RIGHTS) }.unwrap();
        let pair = device.create_queue_pair(4).unwrap();
        let (port, address) = (device.port(), memory.address());
        let card = Card { port, queue_pair: pair.number, datagrams, address, key: keys.remote };
        Self { device, pair, keys, memory, card, peer: card, posted: 0, _words: words }
    }

    /// Connects to `peer` over a path that `spoil` may change.
    fn connect(&mut self, peer: Card, spoil: impl Fn(&mut Path)) -> Result<()> {
        let limits = self.device.limits();
        let mut path = Path {
            port: peer.port,
            queue_pair: peer.queue_pair,
            mtu: 256,
            send_psn: 7,
            recv_psn: 7,
            initiator_reads: if limits.send_depth > 16 { 4 } else { 1 },
            responder_reads: limits.responder_reads,
        };
        spoil(&mut path);
        self.peer = peer;
        self.device.connect(self.pair.number, &path)
    }

    fn buffer(&self, offset: usize, len: usize) -> Buffer {
        Buffer { bytes: self.memory.slice(offset, len), key: Some(self.keys.local) }
    }

    /// A signalled request between the same offsets of both ends' memory.
    fn rdma(&self, op: Rdma, offset: usize, len: usize) -> Request {
        let address = self.peer.address + offset as u64;
        Request { verb: Verb::Rdma { op, address, key: self.peer.key }, ..self.send(offset, len) }
    }

    fn send(&self, offset: usize, len: usize) -> Request {
        let buffer = self.buffer(offset, len);
        Request { id: self.posted, verb: Verb::Send, buffer, signalled: true, fenced: false }
    }

    fn try_post(&mut self, request: Request) -> Result<()> {
        self.try_post_with(request, &[])
    }

    fn try_post_with(&mut self, request: Request, more: &[Buffer]) -> Result<()> {
        self.posted += 1;
        // SAFETY: requests name this end's memory, which outlives the device.
        unsafe { self.device.post(self.pair.number, &request, more) }
    }

    fn post(&mut self, request: Request) {
        self.try_post(request).unwrap();
    }

    fn post_rdma(&mut self, op: Rdma, offset: usize, len: usize) {
        self.post(self.rdma(op, offset, len));
    }

    fn post_datagram(&mut self, offset: usize, len: usize) {
        let (buffer, to) = (self.buffer(offset, len), self.peer);
        // SAFETY: the buffer is registered, and outlives the device.
        unsafe { self.device.post_datagram(0, &to.port, to.datagrams, buffer) }.unwrap();
    }

    fn receive(&mut self, queue: Receives, offset: usize, len: usize) {
        let buffer = self.buffer(offset, len);
        // SAFETY: the buffer is registered, and outlives the device.
        unsafe { self.device.post_receive(queue, offset as u64, buffer) }.unwrap();
    }

    fn poll(&mut self) -> Option<Completion> {
        let mut completions = [Completion::default()];
        (self.device.poll(&mut completions).unwrap() == 1).then_some(completions[0])
    }

    fn next(&mut self) -> Completion {
        std::iter::repeat_with(|| self.poll()).flatten().next().unwrap()
    }

    /// Waits for `count` completions, which must be successes and in order.
    fn complete(&mut self, count: usize) {
        let completions: Vec<_> = (0..count).map(|_| self.next()).collect();
        assert!(completions.iter().all(|completion| completion.status == 0));
        assert!(completions.is_sorted_by_key(|completion| completion.id));
    }

    fn load(&self, offset: usize, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        // SAFETY: both are live memory of this test.
        unsafe { Raw::of_mut(&mut bytes).copy_from(self.memory.slice(offset, len)) };
        bytes
    }

    fn store(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: both are live memory of this test.
        unsafe { self.memory.skip(offset).copy_from(Raw::of(bytes)) };
    }

    fn word(&self, offset: usize) -> u64 {
        bytemuck::pod_read_unaligned(&self.load(offset, 8))
    }

    fn set_word(&self, offset: usize, value: u64) {
        self.store(offset, &value.to_ne_bytes());
    }
}

fn unconnected(sim: Sim) -> (Switch, End, End) {
    let (switch, devices) = sim.devices(2);
    let mut ends = devices.into_iter().map(End::new);
    (switch, ends.next().unwrap(), ends.next().unwrap())
}

fn connected(sim: Sim) -> (Switch, End, End) {
    let (switch, mut a, mut b) = unconnected(sim);
    a.connect(b.card, |_| {}).unwrap();
    b.connect(a.card, |_| {}).unwrap();
    (switch, a, b)
}

/// Lets everything that can happen by itself do so.
fn settle(switch: &Switch) {
    switch.advance(Duration::from_secs(20));
}
