//! The verbs that the lane uses, as a trait, so that the same lane runs on a NIC and on `sim`.
//!
//! A device here is one port with one protection domain, one completion queue, one shared receive
//! queue and one datagram queue pair. It adds no policy: it promises what verbs promise, no more.

use crate::lane::network::{Rdma, RemoteAddress, Rights};
use crate::{Raw, Result};
use std::os::fd::OwnedFd;

/// A received datagram starts this far into its buffer, after the space for a routing header.
pub const GRH_LEN: usize = 40;

/// The most local buffers in a request, whatever the device would take.
pub const PIECES_MAX: usize = 32;

/// The most completions that one poll fetches, and so the most receives that are posted at once.
pub const BATCH: usize = 32;

/// How often an unanswered request is repeated. On Soft-RoCE, 7 would be without end.
pub const RETRIES: u8 = 6;

/// What a device can do.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The longest single request, in bytes.
    pub message: usize,
    /// The most local buffers in a write or send: 1 to [`PIECES_MAX`].
    pub pieces: usize,
    /// The most in a read: 1 to `pieces`.
    pub read_pieces: usize,
    /// Whether atomics, fences and reads of several packets are safe on a wire that loses or reorders them.
    pub retries_well: bool,
    /// The deepest send queue.
    pub send_depth: u32,
    /// The deepest shared receive queue.
    pub recv_depth: u32,
    /// The deepest completion queue.
    pub completions: u32,
    /// Reads and atomics that one queue pair may have outstanding as their initiator.
    pub initiator_reads: u8,
    /// Reads and atomics that one queue pair can serve at a time.
    pub responder_reads: u8,
    /// Whether it has 8-byte atomics. They exclude each other, and not the CPU's.
    pub atomics: bool,
}

/// What a device has for all its users.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// The queue pairs that it claims to have. It may refuse one sooner.
    pub queue_pairs: usize,
    /// The bytes that this process may pin.
    pub locked_memory: usize,
}

/// How peers reach a port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Port {
    /// The InfiniBand local identifier; 0 on RoCE.
    pub lid: u16,
    /// The chosen global identifier.
    pub gid: [u8; 16],
    /// Whether packets to and from it need a global routing header. On RoCE they always do.
    pub global: bool,
    /// Its MTU in bytes: a power of two from 256 to 4096.
    pub mtu: u32,
}

/// The depths of the queues that all connections share.
#[derive(Clone, Copy, Debug)]
pub struct Depths {
    /// The completion queue. Overrunning it is fatal.
    pub completions: u32,
    /// The shared receive queue.
    pub receives: u32,
    /// Each of the datagram queue pair's two queues.
    pub datagrams: u32,
}

/// A reliable queue pair.
#[derive(Clone, Copy, Debug)]
pub struct QueuePair {
    /// Its number, unique on the device.
    pub number: u32,
    /// What the device's other calls know it by.
    pub handle: u32,
    /// A way to post to it with no call through [`Device`], if the device has one.
    pub(crate) doorbell: Option<super::Doorbell>,
    /// The most bytes that it takes inline.
    pub inline: usize,
    /// The most local buffers in one of its requests, which may be less than the device's limit.
    pub pieces: usize,
}

/// What a reliable queue pair must know of its other end.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    /// The peer's port.
    pub port: Port,
    /// The peer's queue pair.
    pub queue_pair: u32,
    /// The path's MTU in bytes. Both ends must give the same.
    pub mtu: u32,
    /// Our first packet sequence number (24 bits).
    pub send_psn: u32,
    /// The peer's first packet sequence number.
    pub recv_psn: u32,
    /// Reads and atomics that we may have outstanding: no more than the peer serves.
    pub initiator_reads: u8,
    /// Reads and atomics that we serve at a time.
    pub responder_reads: u8,
}

/// The keys of registered memory.
#[derive(Clone, Copy, Debug)]
pub struct Keys {
    /// For this device's own requests. Unique among live registrations.
    pub local: u32,
    /// For peers.
    pub remote: u32,
}

/// Local memory for a request.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// The bytes.
    pub bytes: Raw,
    /// Their local key. Without one they go inline: the device copies them during the post.
    pub key: Option<u32>,
}

/// What a request does.
#[derive(Clone, Copy, Debug)]
pub enum Verb {
    /// Delivers the buffer into the peer's next shared receive.
    Send,
    /// Acts on the peer's memory at `address`.
    Rdma {
        /// The operation.
        op: Rdma,
        /// Where, in the peer's address space.
        address: u64,
        /// The remote key.
        key: u32,
    },
}

impl Verb {
    #[inline(always)]
    pub(super) fn rdma(op: Rdma, at: RemoteAddress) -> Self {
        Self::Rdma { op, address: at.address, key: at.key as u32 }
    }
}

/// A request on a reliable queue pair.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Comes back in the completion.
    pub id: u64,
    /// What to do.
    pub verb: Verb,
    /// The source of a send or write, or the destination of a read or atomic.
    pub buffer: Buffer,
    /// Whether success completes too. A slot of the send queue is free only once its own
    /// completion, or a later one of that queue, has been polled.
    pub signalled: bool,
    /// Whether it waits for earlier reads and atomics, which it might otherwise overtake.
    pub fenced: bool,
}

/// A queue of receive buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receives {
    /// For sends on any reliable queue pair. While it is empty, senders retry without end.
    Shared,
    /// For datagrams. While it is empty, they are lost.
    Datagram,
}

/// The end of a request or receive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Completion {
    /// As posted.
    pub id: u64,
    /// An `ibv_wc_status`: 0 is success. A failure puts the queue pair into the error state, where
    /// all its other requests complete, signalled or not, with status 5 (flushed).
    pub status: u32,
    /// The local queue pair.
    pub queue_pair: u32,
    /// Bytes received, [`GRH_LEN`] included for a datagram. Valid only for a successful receive.
    pub len: u32,
}

/// One port of an RDMA device. Dropping it destroys every queue pair, then every registration.
pub trait Device: Send {
    /// Device, port and GID index, for error messages.
    fn describe(&self) -> String;

    /// What it can do.
    fn limits(&self) -> Limits;

    /// What it has.
    fn capacity(&self) -> Capacity;

    /// How peers reach it.
    fn port(&self) -> Port;

    /// Creates the shared queues, once, and returns the number of the datagram queue pair.
    fn create_queues(&mut self, depths: Depths) -> Result<u32>;

    /// Pins `memory`, which is not empty.
    ///
    /// # Safety
    /// `memory` must stay valid for the accesses in `rights` until it is deregistered.
    unsafe fn register(&mut self, memory: Raw, rights: Rights) -> Result<Keys>;

    /// Ends the registration with this local key.
    fn deregister(&mut self, key: u32);

    /// Creates a reliable queue pair with `depth` send slots. An error here leaves the device usable.
    fn create_queue_pair(&mut self, depth: u32) -> Result<QueuePair>;

    /// Makes it ready to receive and to send. A request to an end that is not yet ready is
    /// retried for a short time only, and then fails with status 12.
    fn connect(&mut self, handle: u32, path: &Path) -> Result<()>;

    /// Destroys it. It touches no memory afterwards, though old completions may still be polled.
    fn destroy_queue_pair(&mut self, handle: u32);

    /// Posts a request to a connected queue pair that has a free slot. Unless it is inline or
    /// atomic, its buffer may continue in `more`, which all have keys.
    ///
    /// # Safety
    /// The buffers must be valid until the request completes or, if inline, during the call.
    unsafe fn post(&mut self, handle: u32, request: &Request, more: &[Buffer]) -> Result<()>;

    /// Posts two requests, in order, with one doorbell.
    ///
    /// # Safety
    /// The buffers of each must be valid until it completes or, if inline, during the call.
    unsafe fn post_chain(&mut self, handle: u32, requests: &[Request; 2]) -> Result<()> {
        // SAFETY: the caller keeps each buffer valid until its request completes or, if inline, is
        // posted.
        requests.iter().try_for_each(|request| unsafe { self.post(handle, request, &[]) })
    }

    /// Posts a signalled, solicited datagram of at most 256 bytes. It may be lost, repeated or
    /// late, and completes successfully all the same.
    ///
    /// # Safety
    /// The buffer must be registered, and valid until the request completes.
    unsafe fn post_datagram(&mut self, id: u64, to: &Port, number: u32, from: Buffer)
    -> Result<()>;

    /// Posts a receive buffer.
    ///
    /// # Safety
    /// The buffer must be registered, and left to the device until the receive completes.
    unsafe fn post_receive(&mut self, queue: Receives, id: u64, into: Buffer) -> Result<()>;

    /// Posts 1 to 32 buffers, each with its id, to the shared receive queue by one call.
    ///
    /// # Safety
    /// Each buffer must be registered, and left to the device until its receive completes.
    unsafe fn post_receives(&mut self, receives: &[(u64, Buffer)]) -> Result<()> {
        // SAFETY: the caller has registered each buffer, and leaves it to the device until its
        // receive completes.
        let post = |&(id, into)| unsafe { self.post_receive(Receives::Shared, id, into) };
        receives.iter().try_for_each(post)
    }

    /// Fills the start of `completions`, and returns how many there were.
    fn poll(&mut self, completions: &mut [Completion]) -> Result<usize>;

    /// Descriptors that turn readable on an event. A simulated device has none, and tells its host.
    fn event_fds(&self) -> Result<Vec<OwnedFd>>;

    /// Consumes pending events, and asks for one more when the next completion is added: a failure
    /// or a solicited receive, or with `everything` any. Fails if the device itself has.
    fn arm(&mut self, everything: bool) -> Result<()>;
}
