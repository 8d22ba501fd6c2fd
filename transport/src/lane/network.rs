//! What the protocols ask of a network lane.

use super::gather::{Gather, Piece};
use crate::lane::Payload;
use crate::{Error, Rank, Raw, Result, Stats};
use std::os::fd::OwnedFd;
use std::time::Duration;

pub use crate::memory::registration::Rights;
pub(crate) use crate::memory::registration::{Registration, RemoteAddress};

/// A lane's number for its way to one rank. Numbers count up from zero. A lane may close the
/// connection beneath, and opens another when the channel is next offered work.
pub(crate) type Channel = usize;

/// The first byte of a head that a lane sends for itself. No protocol's frame begins with it.
pub(crate) const LANE_FRAME: u8 = 0xff;

/// A one-sided operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rdma {
    /// Copies local bytes to the peer.
    Write,
    /// Copies the peer's bytes here.
    Read,
    /// Adds to an aligned 8-byte word of the peer, and fetches what it held.
    FetchAdd(u64),
    /// Replaces such a word if it holds `expected`, and fetches what it held.
    CompareSwap {
        /// The value to compare with.
        expected: u64,
        /// The value to store.
        new: u64,
    },
}

impl Rdma {
    /// Whether it is neither a write nor a read.
    #[inline]
    pub fn is_atomic(self) -> bool {
        !matches!(self, Self::Write | Self::Read)
    }
}

/// A one-sided operation with its operands. `local` is not empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub op: Rdma,
    pub local: Raw,
    /// The key of `local`. Without one, the lane copies through its own buffers.
    pub local_key: Option<u64>,
    pub remote: RemoteAddress,
    /// Whether it waits for earlier reads and atomics.
    pub fenced: bool,
}

impl Transfer {
    /// Drops the first `count` bytes.
    #[inline]
    pub fn advance(&mut self, count: usize) {
        (self.local, self.remote) = (self.local.skip(count), self.remote.skip(count));
    }
}

/// Something that a poll found.
pub(crate) enum Event<'a> {
    /// `rank` connected first. This comes before any other event of the channel.
    Opened { channel: Channel, rank: Rank },
    /// A frame arrived. Everything that the peer wrote on this channel before it is visible.
    Frame { channel: Channel, head: &'a [u8], body: &'a [u8] },
    /// The operation that was given `serial` is complete, and so are all earlier ones.
    Completed { channel: Channel, serial: u64 },
    /// The channel is dead, and its unfinished operations may never complete. Their memory is safe
    /// from it once the lane has been dropped.
    Broken { channel: Channel, error: Error },
    /// The peer has [departed](Network::depart), so all ranks have left. The channel is as if broken.
    Finished { channel: Channel },
    /// A peer has [warned](Network::warn) that the job has failed through that rank's fault.
    Warned { culprit: Rank },
}

/// Reliable, ordered channels with one-sided operations.
///
/// Frames, atomics and flushes follow a channel's earlier writes. Reads and writes follow nothing: on
/// several rails, or over libfabric, they pass each other.
///
/// Nothing here waits or queues: a call takes what fits now, and the caller tries the rest after
/// a poll. An `Err` means that the whole lane has failed. Dropping the lane closes every channel
/// and then ends every registration, so that afterwards the device reaches no memory.
pub(crate) trait Network: Send {
    /// What peers pass to `connect`.
    fn address(&self) -> Vec<u8>;

    /// Whether the device has 8-byte atomics.
    fn has_atomics(&self) -> bool;

    /// The longest write that is cheaper without its local key, because it travels inline.
    fn inline_max(&self) -> usize;

    /// Starts to connect to `rank`, which has no channel yet and may be this rank itself. The
    /// channel takes nothing until the connection stands.
    fn connect(&mut self, rank: Rank, address: &[u8]) -> Result<Channel>;

    /// Pins `memory`, which is not empty. An error here leaves the lane usable.
    ///
    /// # Safety
    /// `memory` must stay valid for the accesses in `rights` until it is deregistered.
    unsafe fn register(&mut self, memory: Raw, rights: Rights) -> Result<Registration>;

    /// Unpins memory that no unfinished operation uses.
    fn deregister(&mut self, registration: Registration);

    /// Copies a frame out, if there is room. With a `serial`, the frame also waits for earlier
    /// reads and atomics, and completes once the peer's device has it.
    ///
    /// # Safety
    /// `body` must be valid for reads during the call.
    unsafe fn send(
        &mut self,
        channel: Channel,
        head: &[u8],
        body: impl Payload,
        serial: Option<u64>,
    ) -> Result<bool>;

    /// Starts some of `transfer`, and returns how many bytes that was: none if there is no room.
    /// If that was the last of it, `serial` completes with it; but a write without a local key has
    /// been copied by then, and reports nothing.
    ///
    /// # Safety
    /// `transfer.local` must be valid until the operation completes or the lane is dropped.
    unsafe fn transfer(
        &mut self,
        channel: Channel,
        transfer: &Transfer,
        serial: u64,
    ) -> Result<usize>;

    /// Starts all of a write, and a frame with no body behind it, by one call of the device. If the
    /// lane cannot do that now, it starts neither. `serial` is the write's.
    ///
    /// # Safety
    /// The write's local memory must be valid until the operation completes or the lane is dropped.
    unsafe fn write_and_send(
        &mut self,
        _channel: Channel,
        _write: &Transfer,
        _serial: u64,
        _head: &[u8],
    ) -> Result<bool> {
        Ok(false)
    }

    /// Starts as much of `gather` as there is room for, advances it, and returns whether that was
    /// all. Then `serial`, which is not 0, completes with it if it [reports](Gather::reports).
    ///
    /// # Safety
    /// Each piece must be valid until the operation completes or the lane is dropped.
    unsafe fn gather(
        &mut self,
        channel: Channel,
        gather: &mut Gather,
        serial: u64,
    ) -> Result<bool> {
        // SAFETY: the caller keeps each piece valid until the operation completes or the lane is
        // dropped.
        unsafe { gather_by_transfers(self, channel, gather, serial) }
    }

    /// Starts, if there is room, an operation that completes once all earlier writes are visible
    /// in the peer's memory. It needs no CPU there, unless it must connect first.
    fn flush(&mut self, channel: Channel, serial: u64) -> Result<bool>;

    /// Tells a dead peer from a slow one, if a connection stands: the channel then breaks. `serial` is
    /// complete already, and may be reported again.
    fn probe(&mut self, channel: Channel, serial: u64) -> Result<()> {
        self.flush(channel, serial).map(drop)
    }

    /// Reports what has happened, and returns whether anything had.
    fn poll(&mut self, sink: &mut impl FnMut(Event<'_>)) -> Result<bool>;

    /// Wakes the peer's agent. A wake-up may be lost, so the caller repeats it.
    fn wake(&mut self, channel: Channel) -> Result<()>;

    /// Wakes the peer's agent with the news that `culprit` has failed the job. That needs no room
    /// on the channel, nor a connection that stands, but it may be lost.
    fn warn(&mut self, _channel: Channel, _culprit: Rank) {}

    /// Tells all peers that the job has ended well, and returns whether that news has left. It may be
    /// lost. Events are discarded from the first call on.
    fn depart(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// Repeats handshakes that are overdue, and returns whether any is still unanswered.
    fn tick(&mut self, now: Duration) -> Result<bool>;

    /// Descriptors that turn readable when the lane has an event for the agent.
    fn event_fds(&self) -> Result<Vec<OwnedFd>>;

    /// Consumes pending events, and asks for the next: a wake-up or a handshake, or with `everything`
    /// any completion. What arrived before this call raises no event, so poll after it.
    fn arm(&mut self, everything: bool) -> Result<()>;

    /// What this lane has done.
    fn stats(&self) -> Stats;

    /// Adds that to `total`.
    fn count(&self, total: &mut Stats) {
        let ours = self.stats();
        total.work_requests += ours.work_requests;
        total.doorbells += ours.doorbells;
        total.probes += ours.probes;
        total.receives += ours.receives;
        total.rdma_bytes += ours.rdma_bytes;
        total.staged_bytes += ours.staged_bytes;
        total.registrations += ours.registrations;
        total.deregistrations += ours.deregistrations;
        total.connections += ours.connections;
    }
}

/// [`Network::gather`] for a lane that has no gather lists: a transfer for each piece.
///
/// # Safety
/// Each piece must be valid until the operation completes or the lane is dropped.
pub(crate) unsafe fn gather_by_transfers(
    network: &mut (impl Network + ?Sized),
    channel: Channel,
    gather: &mut Gather,
    serial: u64,
) -> Result<bool> {
    while let Some(&Piece { bytes: local, key: local_key }) = gather.pieces.front() {
        let transfer =
            Transfer { op: gather.op, local, local_key, remote: gather.remote, fenced: false };
        let reports = gather.op == Rdma::Read || local_key.is_some();
        let ends = reports && gather.pieces.len() == 1;
        // An earlier piece repeats the serial before, which by then is true.
        // SAFETY: the caller keeps this piece valid until the operation completes or the lane is
        // dropped.
        let taken = unsafe { network.transfer(channel, &transfer, serial - u64::from(!ends)) }?;
        gather.advance(taken);
        if taken == 0 || ends && taken == local.len() {
            return Ok(taken != 0);
        }
    }
    if gather.reports { network.flush(channel, serial) } else { Ok(true) }
}
