//! What callers say of a message and learn of it: envelopes, selectors, contexts and statuses.

use crate::Rank;
use crate::protocol::am::Label;

/// Where a message goes, and what it is matched by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The receiver's rank in the job.
    pub peer: Rank,
    /// Keeps the traffic of different layers and communicators apart.
    pub context: u64,
    /// The sender's rank among those that share the context. The receiver gets it in its status.
    pub source: u32,
    /// Chosen by the sender.
    pub tag: u32,
}

impl Envelope {
    #[inline(always)]
    pub(super) fn label(self) -> Label {
        Label { context: self.context, source: self.source, tag: self.tag }
    }
}

/// A context that follows from `context`, for a protocol's own messages. It is as unlikely to be
/// any other as two communicators' are to be the same.
pub fn context_beside(context: u64, protocol: Aside) -> u64 {
    let number = match protocol {
        Aside::Checks => u64::MAX,
        Aside::Leaders => 1,
        Aside::PartitionShapes => 2,
        Aside::Partitions(channel) => channel.wrapping_add(3),
    };
    context.wrapping_add(number.wrapping_mul(0x9e37_79b9_7f4a_7c14))
}

/// The protocols whose messages must not meet a program's receives.
#[derive(Clone, Copy, Debug)]
pub enum Aside {
    /// What ranks compare under `FARSIDE_CHECK`.
    Checks,
    /// The leaders of two groups that make an intercommunicator.
    Leaders,
    /// The first message of a partitioned send.
    PartitionShapes,
    /// The data of the partitioned send with that number.
    Partitions(u64),
}

/// The messages that a receive or a probe may match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selector {
    /// The sender's rank in the job, or any.
    pub peer: Option<Rank>,
    /// As in the envelope.
    pub context: u64,
    /// As in the envelope, or any.
    pub tag: Option<u32>,
}

/// What a receive does with a message of another size than its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Takes any, and drops what it has no room for.
    Cut,
    /// Takes whole elements of this size that it has room for. Any other message stays queued.
    Elements(usize),
    /// Takes exactly its own size. Any other message stays queued.
    Exact,
}

impl Fit {
    /// Whether a receive with `room` bytes leaves a message of `sent` queued.
    #[inline(always)]
    pub(crate) fn refuses(self, sent: usize, room: usize) -> bool {
        match self {
            Self::Cut => false,
            Self::Elements(size) => sent > room || !sent.is_multiple_of(size),
            Self::Exact => sent != room,
        }
    }

    /// The status of a receive with `room` bytes that has matched a message of `sent`.
    #[inline(always)]
    pub(super) fn status(self, label: &Label, sent: usize, room: usize) -> Status {
        let refused = self.refuses(sent, room);
        let received = if refused { 0 } else { sent.min(room) };
        Status { source: label.source, tag: label.tag, sent, received, refused, cancelled: false }
    }
}

/// What a receive or a probe found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender's [`Envelope::source`].
    pub source: u32,
    /// The message's tag.
    pub tag: u32,
    /// The bytes in the message.
    pub sent: usize,
    /// The bytes that were stored: fewer than `sent` if the message was cut.
    pub received: usize,
    /// Whether the message did not [`Fit`], and so is still to be received.
    pub refused: bool,
    /// Whether it was cancelled before it was matched.
    pub cancelled: bool,
}
