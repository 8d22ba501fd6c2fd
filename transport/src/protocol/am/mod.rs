//! Active messages: what ranks say to each other, on any lane.
//!
//! Each travels as a frame, with a head of little-endian 64-bit words and a body of bytes. The first word
//! holds the kind in its low byte, and small arguments in the rest. An endpoint delivers them in order.

pub(crate) mod dispatch;

use crate::lane::network::RemoteAddress;
use crate::lane::{Encode, HEAD_MAX, Head};
use crate::protocol::rma::accumulate::wire::Header;
use crate::{Access, ByteOrder, Rank};

const WORDS_MAX: usize = HEAD_MAX / 8;

/// A byte of an exposed region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RegionOffset {
    pub region: u64,
    pub offset: u64,
}

/// A change to an 8-byte word that tells its owner that data has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Stores the value, after the data that it travels with. Flushes do not cover either.
    Set(u64),
    /// Adds the value, after everything that this rank has put to the owner so far.
    Add(u64),
}

/// How an origin reaches a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// By requests to the owner.
    Served,
    /// By mapping the owner's shared file from this offset.
    Mapped(u64),
    /// Through the owner's NIC.
    Nic(RemoteAddress),
}

/// An owner's leave for one peer to use a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grant {
    /// Never 0, and never used twice by one owner.
    pub id: u64,
    pub region: u64,
    pub len: u64,
    pub label: u32,
    pub access: Access,
    pub order: ByteOrder,
    /// The region's address in its owner's process.
    pub address: u64,
    pub reach: Reach,
}

/// What a message is matched by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub context: u64,
    pub source: u32,
    pub tag: u32,
}

/// The way to a message that waits at its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Offer {
    /// The sender's id for it.
    pub send: u64,
    pub reach: Reach,
}

impl Reach {
    fn encode(self) -> [u64; 3] {
        match self {
            Self::Served => [0, 0, 0],
            Self::Mapped(offset) => [1, offset, 0],
            Self::Nic(start) => [2, start.address, start.key],
        }
    }

    fn decode(way: u64, address: u64, key: u64) -> Option<Self> {
        let nic = Self::Nic(RemoteAddress { address, key });
        [Self::Served, Self::Mapped(address), nic].get(usize::try_from(way).ok()?).copied()
    }
}

impl Label {
    #[inline(always)]
    pub fn encode(self) -> [u64; 2] {
        [self.context, u64::from(self.source) << 32 | u64::from(self.tag)]
    }

    #[inline(always)]
    pub fn decode(context: u64, rest: u64) -> Self {
        Self { context, source: (rest >> 32) as u32, tag: rest as u32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Am {
    /// The body is the start of a message of `len` bytes, all of which come unasked.
    Eager {
        label: Label,
        len: u32,
    },
    /// Request to send. The body is the start of the `lead` bytes that come unasked.
    Rts {
        label: Label,
        len: u64,
        lead: u32,
        offer: Offer,
    },
    /// The body is the next part of what an `Eager` or an `Rts` began.
    More,
    /// Clear to send: asks for the bytes from the lead to `end`.
    Cts {
        send: u64,
        receive: u64,
        end: u64,
    },
    /// The body is the next of those bytes.
    Data {
        receive: u64,
    },
    /// The receiver needs no more of an offered message.
    Fin {
        send: u64,
    },
    /// Asks for an offered message to be dropped, unless a receive has matched it.
    Cancel {
        send: u64,
    },
    /// It has been dropped.
    Cancelled {
        send: u64,
    },
    /// So much more credit has been earned back by receiving messages.
    Credit(u64),
    /// Asks for a grant. The reply is its id, or 0.
    Attach {
        region: u64,
        secret: u64,
    },
    Grant(Grant),
    /// Takes a grant back.
    Revoke {
        grant: u64,
    },
    /// The sender has done with a grant, asked or not.
    Detach {
        region: u64,
        grant: u64,
    },
    /// The body goes there.
    Put(RegionOffset),
    /// The reply is `len` bytes from there.
    Get {
        from: RegionOffset,
        len: u64,
    },
    /// The body, if any, goes to `data`, and then `word` changes.
    Signal {
        data: RegionOffset,
        word: RegionOffset,
        signal: Signal,
    },
    /// A part of an accumulate, or of a put or get with gaps.
    Accumulate(Header),
    /// The reply is empty, and says that all earlier frames have taken effect.
    Flush,
    /// The body is the next part of the answer to the oldest open request.
    Reply,
    /// The sender's program is over, and sends no more messages.
    Left,
    /// That round of the job's last barrier.
    Farewell(u8),
    /// That rank has failed, and with it the job.
    Failed(Rank),
}

#[inline(always)]
fn head<const N: usize>(kind: u8, small: u64, rest: [u64; N]) -> Head {
    Head::new(u64::from(kind) | small << 8, rest, continuation)
}

fn continuation(last: &[u8], sent: usize) -> Head {
    let next = match Am::decode(last) {
        Some(Am::Put(mut to)) => {
            to.offset += sent as u64;
            Am::Put(to)
        }
        Some(Am::Eager { .. } | Am::Rts { .. } | Am::More) => Am::More,
        Some(same @ (Am::Reply | Am::Data { .. })) => same,
        _ => unreachable!("no other body is longer than a frame"),
    };
    next.encode()
}

impl Encode for Am {
    #[inline(always)]
    fn encode(&self) -> Head {
        self.encode()
    }
}

impl Am {
    #[inline(always)]
    pub fn encode(&self) -> Head {
        match *self {
            Self::Eager { label, len } => head(1, u64::from(len) << 24, label.encode()),
            Self::Attach { region, secret } => head(2, 0, [region, secret]),
            Self::Grant(Grant { id, region, len, label, access, order, address, reach }) => {
                let [way, at, key] = reach.encode();
                let details = u64::from(label) << 32 | u64::from(address as u32);
                head(
                    3,
                    address >> 32 << 24 | (order as u64) << 16 | (access as u64) << 8 | way,
                    [id, region, len, details, at, key],
                )
            }
            Self::Revoke { grant } => head(4, 0, [grant]),
            Self::Detach { region, grant } => head(5, 0, [region, grant]),
            Self::Put(to) => head(6, 0, [to.region, to.offset]),
            Self::Get { from, len } => head(7, 0, [from.region, from.offset, len]),
            Self::Signal { data, word, signal } => {
                let (adds, value) = match signal {
                    Signal::Set(value) => (0, value),
                    Signal::Add(value) => (1, value),
                };
                head(8, adds, [data.region, data.offset, word.region, word.offset, value])
            }
            Self::Flush => head(10, 0, []),
            Self::Reply => head(11, 0, []),
            Self::Left => head(12, 0, []),
            Self::Failed(rank) => head(13, 0, [rank as u64]),
            Self::Farewell(round) => head(14, round.into(), []),
            Self::Rts { label, len, lead, offer: Offer { send, reach } } => {
                let ([context, rest], [way, at, key]) = (label.encode(), reach.encode());
                let small = u64::from(lead) << 8 | way;
                match reach {
                    // A few bytes of a synchronous send then share the head's cache line.
                    Reach::Served => head(15, small, [context, rest, send, len]),
                    _ => head(15, small, [context, rest, send, len, at, key]),
                }
            }
            Self::More => head(20, 0, []),
            Self::Cts { send, receive, end } => head(16, 0, [send, receive, end]),
            Self::Cancel { send } => head(18, 1, [send]),
            Self::Cancelled { send } => head(18, 2, [send]),
            Self::Data { receive } => head(17, 0, [receive]),
            Self::Fin { send } => head(18, 0, [send]),
            Self::Credit(bytes) => head(19, 0, [bytes]),
            Self::Accumulate(Header { code, runs, at, len, spacing }) => {
                let small = u64::from(runs) << 32 | u64::from(code);
                match spacing {
                    [0, 0] => head(9, small, [at.region, at.offset, len]),
                    [stride, block] => head(9, small, [at.region, at.offset, len, stride, block]),
                }
            }
        }
    }

    /// The label and length of an [`Am::Eager`], which is the message that must be quickest.
    #[inline(always)]
    pub fn decode_eager(head: &[u8]) -> Option<(Label, u32)> {
        let (&[first, context, rest], []) = head.as_chunks() else { return None };
        let [first, context, rest] = [first, context, rest].map(u64::from_le_bytes);
        (first as u32 == 1).then(|| (Label::decode(context, rest), (first >> 32) as u32))
    }

    #[inline]
    pub fn decode(head: &[u8]) -> Option<Self> {
        let (chunks @ [_, ..], []) = head.as_chunks::<8>() else { return None };
        let mut words = [0; WORDS_MAX];
        let words = words.get_mut(..chunks.len())?;
        words.iter_mut().zip(chunks).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
        let place = |region, offset| RegionOffset { region, offset };
        Some(match (words[0] as u8, words[0] >> 8, &words[1..]) {
            (1, ..) => Self::decode_eager(head).map(|(label, len)| Self::Eager { label, len })?,
            (2, 0, &[region, secret]) => Self::Attach { region, secret },
            (3, small, &[id, region, len, details, at, key]) => {
                let reach = Reach::decode(small & 0xff, at, key)?;
                let access = *Access::ALL.get(usize::from((small >> 8) as u8))?;
                let (label, address) =
                    ((details >> 32) as u32, small >> 24 << 32 | u64::from(details as u32));
                let order = if small >> 16 & 1 == 0 { ByteOrder::Little } else { ByteOrder::Big };
                Self::Grant(Grant { id, region, len, label, access, order, address, reach })
            }
            (4, 0, &[grant]) => Self::Revoke { grant },
            (5, 0, &[region, grant]) => Self::Detach { region, grant },
            (6, 0, &[region, offset]) => Self::Put(place(region, offset)),
            (7, 0, &[region, offset, len]) => Self::Get { from: place(region, offset), len },
            (8, adds @ (0 | 1), &[region, offset, word_region, word_offset, value]) => {
                Self::Signal {
                    data: place(region, offset),
                    word: place(word_region, word_offset),
                    signal: if adds == 1 { Signal::Add(value) } else { Signal::Set(value) },
                }
            }
            (10, 0, []) => Self::Flush,
            (11, 0, []) => Self::Reply,
            (12, 0, []) => Self::Left,
            (13, 0, &[rank]) => Self::Failed(rank.try_into().ok()?),
            (14, round @ ..64, []) => Self::Farewell(round as u8),
            (15, small, &[context, rest, send, len, ref way @ ..]) => {
                let reach = match (small & 0xff, way) {
                    (0, []) => Reach::Served,
                    (way @ 1.., &[address, key]) => Reach::decode(way, address, key)?,
                    _ => return None,
                };
                let offer = Offer { send, reach };
                let lead = (small >> 8).try_into().ok()?;
                Self::Rts { label: Label::decode(context, rest), len, lead, offer }
            }
            (20, 0, []) => Self::More,
            (16, 0, &[send, receive, end]) => Self::Cts { send, receive, end },
            (18, 1, &[send]) => Self::Cancel { send },
            (18, 2, &[send]) => Self::Cancelled { send },
            (17, 0, &[receive]) => Self::Data { receive },
            (18, 0, &[send]) => Self::Fin { send },
            (19, 0, &[bytes]) => Self::Credit(bytes),
            (9, small, &[region, offset, len, ref rest @ ..]) => {
                let spacing = if rest.is_empty() { [0; 2] } else { rest.try_into().ok()? };
                let (code, runs) = (small as u32, (small >> 32) as u16);
                Self::Accumulate(Header { code, runs, at: place(region, offset), len, spacing })
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_decodes_encodes_to_the_same_frame() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut kinds = std::collections::BTreeSet::new();
        for _ in 0..100_000 {
            let mut head = vec![random.u8(..22), random.u8(..4), 0, 0, 0, 0, 0, 0];
            head.resize_with(random.usize(..=HEAD_MAX + 9), || random.u8(..3));
            if let Some(frame) = Am::decode(&head) {
                assert_eq!(Am::decode(frame.encode().bytes()), Some(frame));
                kinds.insert(head[0]);
            }
        }
        assert!(kinds.into_iter().eq(1..=20));
    }

    #[test]
    fn heads_are_little_endian() {
        let head = Am::Revoke { grant: 0x0102 }.encode();
        assert_eq!(head.bytes(), [4, 0, 0, 0, 0, 0, 0, 0, 2, 1, 0, 0, 0, 0, 0, 0]);
    }
}
