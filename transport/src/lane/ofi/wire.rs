//! What the lane sends: a header before every message, and a rank's address. Both are
//! little-endian, and checked before use.

use crate::job::census::WIRE_VERSION;
use crate::lane::network::RemoteAddress;
use crate::lane::{BODY_MAX, HEAD_MAX};
use crate::{Rank, Result, error};

/// The longest message.
pub(super) const MESSAGE_MAX: usize = Header::LEN + HEAD_MAX + BODY_MAX;

/// The longest name of an endpoint.
pub(super) const NAME_MAX: usize = 192;

/// How many frames a rank may send beyond those that its peer is known to have taken.
pub(super) const WINDOW: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// Nothing follows: the header is the news.
    Receipt,
    /// The sender's [`Address`] follows. It is the first message of a rank that connects, and always
    /// gets a receipt.
    Hello,
    /// The sender's last message. It takes its turn after the frames, but needs no credit.
    Goodbye,
    /// A frame follows.
    Frame,
    /// A frame follows, and the sender waits to hear that it was taken.
    Registered,
}

/// Messages may arrive in any order, so the counts are totals. They wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub job: u64,
    pub rank: u32,
    /// The frames that the sender had sent to the receiver before this message.
    pub sent: u32,
    /// The frames that it had taken from the receiver.
    pub taken: u32,
    pub kind: Kind,
    pub head_len: u8,
}

impl Header {
    pub const LEN: usize = 24;

    #[inline]
    pub fn encode(self) -> [u8; Self::LEN] {
        let words = [
            self.job,
            u64::from(self.sent) | u64::from(self.taken) << 32,
            u64::from(self.rank) | (self.kind as u64) << 32 | u64::from(self.head_len) << 40,
        ];
        bytemuck::cast(words.map(u64::to_le))
    }

    /// The header of a message, the head of its frame, and the rest.
    #[inline]
    pub fn split(message: &[u8]) -> Option<(Self, &[u8], &[u8])> {
        let (header, rest) = message.split_first_chunk::<{ Self::LEN }>()?;
        let [job, counts, about] = bytemuck::cast::<_, [u64; 3]>(*header).map(u64::from_le);
        let kinds = [Kind::Receipt, Kind::Hello, Kind::Goodbye, Kind::Frame, Kind::Registered];
        let (kind, head_len) = (*kinds.get(usize::from((about >> 32) as u8))?, (about >> 40) as u8);
        let (sent, taken) = (counts as u32, (counts >> 32) as u32);
        let (head, body) = rest.split_at_checked(head_len.into())?;
        Some((Self { job, rank: about as u32, sent, taken, kind, head_len }, head, body))
    }
}

/// How to reach a rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Address {
    /// A word that any peer may read, to flush its writes.
    pub flush_word: RemoteAddress,
    /// The provider's name for the endpoint.
    pub name: Vec<u8>,
}

impl Address {
    pub fn encode(&self) -> Vec<u8> {
        let RemoteAddress { address, key } = self.flush_word;
        [&[WIRE_VERSION][..], &address.to_le_bytes(), &key.to_le_bytes(), &self.name].concat()
    }

    pub fn decode(rank: Rank, bytes: &[u8]) -> Result<Self> {
        let parse = || {
            let (address, rest) = bytes.strip_prefix(&[WIRE_VERSION])?.split_first_chunk()?;
            let (key, name) = rest.split_first_chunk()?;
            let (address, key) = (u64::from_le_bytes(*address), u64::from_le_bytes(*key));
            let flush_word = RemoteAddress { address, key };
            (1..=NAME_MAX).contains(&name.len()).then(|| Self { flush_word, name: name.into() })
        };
        parse().ok_or_else(|| {
            error!(
                Mismatch,
                "rank {rank}'s libfabric address is garbled. Run one build on all ranks"
            )
        })
    }
}
