//! What a completion says: which work it ends, and how.

use crate::lane::network::Channel;

/// The status of work that was abandoned because its queue pair had already failed.
pub(super) const FLUSHED: u32 = 5;

/// The meaning of an id that was posted to the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Work {
    /// A request on a connection. Those that are signalled complete in order. See [`Work::id_in`].
    Request(Channel),
    /// A buffer of the shared receive queue.
    FrameIn(u32),
    /// A buffer that receives a datagram.
    DatagramIn(u32),
    /// A buffer that a datagram is sent from.
    DatagramOut(u32),
}

impl Work {
    #[inline]
    pub fn id(self) -> u64 {
        let (kind, index) = match self {
            Self::FrameIn(buffer) => (0, buffer),
            Self::DatagramIn(buffer) => (1, buffer),
            Self::DatagramOut(buffer) => (2, buffer),
            Self::Request(channel) => (3, channel as u32),
        };
        kind << 32 | u64::from(index)
    }

    /// An id that also tells a channel's queue pairs apart, since completions may outlast them.
    pub fn id_in(self, incarnation: u32) -> u64 {
        self.id() | u64::from(incarnation) << 34
    }

    #[inline]
    pub fn of(id: u64) -> Self {
        let index = id as u32;
        match id >> 32 {
            0 => Self::FrameIn(index),
            1 => Self::DatagramIn(index),
            2 => Self::DatagramOut(index),
            _ => Self::Request(index as Channel),
        }
    }
}

/// A failed `ibv_wc_status` in words.
#[cold]
pub(super) fn explain(status: u32) -> String {
    let words = match status {
        1 => "a message did not fit its buffer",
        2 => "the device could not run a request",
        4 => "local memory was not registered for the access",
        FLUSHED => "the queue pair was already in the error state",
        7 => "the peer sent a bad response",
        8 => "the peer broke the protection of local memory",
        9 => "the peer refused a request as invalid",
        10 => "the peer refused access to its memory",
        11 => "the peer could not complete a request",
        12 => {
            "the peer did not answer. Its process has ended, or the fabric does not carry packets \
             between the two ports"
        }
        13 => "the peer had no receive buffer for too long",
        16 => "the peer aborted a request",
        19 => "the device had a fatal error",
        20 => "the peer did not answer in time",
        _ => "the device reported a fault",
    };
    format!("{words} (completion status {status})")
}
