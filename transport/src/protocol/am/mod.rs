//! What ranks say to each other, on any lane.
//!
//! A frame is a head of little-endian 64-bit words and a body of bytes. The first word holds the
//! kind in its low byte and one small argument in the next. An endpoint delivers its frames in order.

pub(crate) mod dispatch;

use crate::lane::HEAD_MAX;
use crate::lane::network::RemoteAddress;
use crate::protocol::rma::update::wire::Header;
use crate::{Access, ByteOrder, Rank};

const WORDS_MAX: usize = HEAD_MAX / 8;

/// A byte of an exposed region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spot {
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
    /// The low bits of the region's address in its owner's process.
    pub address: u32,
    pub reach: Reach,
}

/// What a message is matched by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub context: u64,
    pub source: u32,
    pub tag: u32,
}

/// A message that waits at its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Announcement {
    /// The sender's id for it.
    pub send: u64,
    pub len: u64,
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
    #[inline]
    fn encode(self) -> [u64; 2] {
        [self.context, u64::from(self.source) << 32 | u64::from(self.tag)]
    }

    #[inline]
    fn decode(context: u64, rest: u64) -> Self {
        Self { context, source: (rest >> 32) as u32, tag: rest as u32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Am {
    /// The body is a message.
    Message(Label),
    Rts(Label, Announcement),
    /// Asks for the first `len` bytes of an announced message.
    Cts {
        send: u64,
        receive: u64,
        len: u64,
        /// Whether it keeps the message's head, if that was sent unasked.
        keeps_head: bool,
    },
    /// The body is the next of those bytes; or, for receive 0, the head of what was just announced.
    Data {
        receive: u64,
    },
    /// The receiver needs no more of an announced message.
    Fin {
        send: u64,
    },
    /// So many more bytes of eager messages have been received.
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
    Put(Spot),
    /// The reply is `len` bytes from there.
    Get {
        from: Spot,
        len: u64,
    },
    /// The body, if any, goes to `data`, and then `word` changes.
    Signal {
        data: Spot,
        word: Spot,
        signal: Signal,
    },
    /// A part of an update, or of a put or get with gaps.
    Update(Header),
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

/// An encoded head.
pub(crate) struct Head {
    words: [u64; WORDS_MAX],
    count: usize,
}

impl Head {
    #[inline]
    fn new<const N: usize>(kind: u8, small: u64, rest: [u64; N]) -> Self {
        let mut words = [0; WORDS_MAX];
        words[0] = (u64::from(kind) | small << 8).to_le();
        words[1..=N].copy_from_slice(&rest.map(u64::to_le));
        Self { words, count: N + 1 }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words[..self.count])
    }
}

impl Am {
    #[inline(always)]
    pub fn encode(&self) -> Head {
        match *self {
            Self::Message(label) => Head::new(1, 0, label.encode()),
            Self::Attach { region, secret } => Head::new(2, 0, [region, secret]),
            Self::Grant(Grant { id, region, len, label, access, order, address, reach }) => {
                let [way, at, key] = reach.encode();
                let details = u64::from(label) << 32 | u64::from(address);
                Head::new(
                    3,
                    (order as u64) << 16 | (access as u64) << 8 | way,
                    [id, region, len, details, at, key],
                )
            }
            Self::Revoke { grant } => Head::new(4, 0, [grant]),
            Self::Detach { region, grant } => Head::new(5, 0, [region, grant]),
            Self::Put(to) => Head::new(6, 0, [to.region, to.offset]),
            Self::Get { from, len } => Head::new(7, 0, [from.region, from.offset, len]),
            Self::Signal { data, word, signal } => {
                let (adds, value) = match signal {
                    Signal::Set(value) => (0, value),
                    Signal::Add(value) => (1, value),
                };
                Head::new(8, adds, [data.region, data.offset, word.region, word.offset, value])
            }
            Self::Flush => Head::new(10, 0, []),
            Self::Reply => Head::new(11, 0, []),
            Self::Left => Head::new(12, 0, []),
            Self::Failed(rank) => Head::new(13, 0, [rank as u64]),
            Self::Farewell(round) => Head::new(14, round.into(), []),
            Self::Rts(label, Announcement { send, len, reach }) => {
                let ([context, rest], [way, at, key]) = (label.encode(), reach.encode());
                Head::new(15, way, [context, rest, send, len, at, key])
            }
            Self::Cts { send, receive, len, keeps_head } => {
                Head::new(16, keeps_head.into(), [send, receive, len])
            }
            Self::Data { receive } => Head::new(17, 0, [receive]),
            Self::Fin { send } => Head::new(18, 0, [send]),
            Self::Credit(bytes) => Head::new(19, 0, [bytes]),
            Self::Update(Header { code, runs, at, len }) => {
                Head::new(9, u64::from(runs) << 32 | u64::from(code), [at.region, at.offset, len])
            }
        }
    }

    /// The label of a [`Am::Message`], which is the frame that must be quickest.
    #[inline(always)]
    pub fn decode_message(head: &[u8]) -> Option<Label> {
        let (&[kind, context, rest], []) = head.as_chunks() else { return None };
        let [kind, context, rest] = [kind, context, rest].map(u64::from_le_bytes);
        (kind == 1).then(|| Label::decode(context, rest))
    }

    #[inline]
    pub fn decode(head: &[u8]) -> Option<Self> {
        let (chunks @ [_, ..], []) = head.as_chunks::<8>() else { return None };
        let mut words = [0; WORDS_MAX];
        let words = words.get_mut(..chunks.len())?;
        words.iter_mut().zip(chunks).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
        let spot = |region, offset| Spot { region, offset };
        Some(match (words[0] as u8, words[0] >> 8, &words[1..]) {
            (1, 0, &[context, rest]) => Self::Message(Label::decode(context, rest)),
            (2, 0, &[region, secret]) => Self::Attach { region, secret },
            (3, small, &[id, region, len, details, at, key]) => {
                let reach = Reach::decode(small & 0xff, at, key)?;
                let access = *Access::ALL.get(usize::from((small >> 8) as u8))?;
                let (label, address) = ((details >> 32) as u32, details as u32);
                let order = if small >> 16 & 1 == 0 { ByteOrder::Little } else { ByteOrder::Big };
                Self::Grant(Grant { id, region, len, label, access, order, address, reach })
            }
            (4, 0, &[grant]) => Self::Revoke { grant },
            (5, 0, &[region, grant]) => Self::Detach { region, grant },
            (6, 0, &[region, offset]) => Self::Put(spot(region, offset)),
            (7, 0, &[region, offset, len]) => Self::Get { from: spot(region, offset), len },
            (8, adds @ (0 | 1), &[region, offset, word_region, word_offset, value]) => {
                Self::Signal {
                    data: spot(region, offset),
                    word: spot(word_region, word_offset),
                    signal: if adds == 1 { Signal::Add(value) } else { Signal::Set(value) },
                }
            }
            (10, 0, []) => Self::Flush,
            (11, 0, []) => Self::Reply,
            (12, 0, []) => Self::Left,
            (13, 0, &[rank]) => Self::Failed(rank.try_into().ok()?),
            (14, round @ ..64, []) => Self::Farewell(round as u8),
            (15, way, &[context, rest, send, len, address, key]) => {
                let reach = Reach::decode(way, address, key)?;
                Self::Rts(Label::decode(context, rest), Announcement { send, len, reach })
            }
            (16, keeps @ (0 | 1), &[send, receive, len]) => {
                Self::Cts { send, receive, len, keeps_head: keeps == 1 }
            }
            (17, 0, &[receive]) => Self::Data { receive },
            (18, 0, &[send]) => Self::Fin { send },
            (19, 0, &[bytes]) => Self::Credit(bytes),
            (9, small, &[region, offset, len]) => {
                let (code, runs) = (small as u32, (small >> 32) as u16);
                Self::Update(Header { code, runs, at: spot(region, offset), len })
            }
            _ => return None,
        })
    }

    /// Turns this into the frame for the rest of a long body, of which `sent` bytes have gone.
    pub fn skip(&mut self, sent: usize) {
        match self {
            Self::Put(to) => to.offset += sent as u64,
            Self::Reply | Self::Data { .. } => {}
            _ => unreachable!("no other body is longer than a frame"),
        }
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
        assert!(kinds.into_iter().eq(1..=19));
    }

    #[test]
    fn heads_are_little_endian() {
        let head = Am::Revoke { grant: 0x0102 }.encode();
        assert_eq!(head.bytes(), [4, 0, 0, 0, 0, 0, 0, 0, 2, 1, 0, 0, 0, 0, 0, 0]);
    }
}
