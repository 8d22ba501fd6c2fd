//! What a rank tells each of its partners when they plan, as little-endian 64-bit words.

use crate::Team;
use crate::schedule::Few;
use farside_transport::{Envelope, Fit, GrantId, Rank, Result, Selector, Transport, Worker, error};

/// One end of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct End {
    pub sends: bool,
    /// Whether its step waits for no other.
    pub prompt: bool,
    /// Whether its bytes are a room of the edge's own, and so not read by anyone else.
    pub has_room: bool,
    pub tag: u32,
    pub len: usize,
    /// Where its part of the signal area starts.
    pub area: usize,
    /// The bytes that the other end may use directly, if any.
    pub bytes: Option<Share>,
}

/// Bytes of a region that a partner was granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Share {
    pub grant: GrantId,
    pub offset: usize,
    pub len: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Description<'a> {
    /// The collective, in words.
    pub name: &'a [u8],
    pub area: GrantId,
    /// The ends of the edges with this partner: those that receive and then those that send, each by tag
    /// and then in the order of their steps.
    pub ends: Few<End>,
}

const END_WORDS: usize = 6;

impl<'a> Description<'a> {
    /// The signal area, the number of ends, the ends, and the name.
    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(8 * (2 + END_WORDS * self.ends.len()) + self.name.len());
        bytes.extend([self.area.0, self.ends.len() as u64].map(u64::to_le_bytes).as_flattened());
        for end in &self.ends {
            let flags = u64::from(end.tag) << 32
                | u64::from(end.has_room) << 2
                | u64::from(end.prompt) << 1
                | u64::from(end.sends);
            let [grant, offset, room] =
                end.bytes.map_or([0; 3], |it| [it.grant.0, it.offset as u64, it.len as u64]);
            let words: [_; END_WORDS] =
                [flags, end.len as u64, end.area as u64, grant, offset, room];
            bytes.extend(words.map(u64::to_le_bytes).as_flattened());
        }
        bytes.extend(self.name);
        bytes
    }

    fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (head, rest) = bytes.as_chunks().0.split_first_chunk()?;
        let [area, count] = head.map(u64::from_le_bytes);
        let ends = rest.as_chunks::<END_WORDS>().0.get(..count.try_into().ok()?)?;
        let name = &bytes[8 * (2 + END_WORDS * ends.len())..];
        let ends = ends.iter().map(|words| words.map(u64::from_le_bytes));
        let ends = ends.map(|[flags, len, area, grant, offset, room]| End {
            sends: flags & 1 != 0,
            prompt: flags & 2 != 0,
            has_room: flags & 4 != 0,
            tag: (flags >> 32) as u32,
            len: len as usize,
            area: area as usize,
            bytes: (grant != 0).then_some(Share {
                grant: GrantId(grant),
                offset: offset as usize,
                len: room as usize,
            }),
        });
        Some(Self { name, area: GrantId(area), ends: ends.collect() })
    }
}

/// Carries the descriptions of one plan, between job ranks.
pub(super) struct Post<'a> {
    transport: &'a Transport,
    context: u64,
    tag: u32,
    /// The last one that was received.
    received: Vec<u8>,
}

impl<'a> Post<'a> {
    pub fn new(team: &'a Team) -> Self {
        let (context, tag) = team.next_planning();
        Self { transport: team.transport(), context, tag, received: Vec::new() }
    }

    pub fn send(&self, to: Rank, description: &Description<'_>) -> Result<()> {
        let source = self.transport.rank() as u32;
        let to = Envelope { peer: to, context: self.context, source, tag: self.tag };
        self.transport.send_detached(to, description.encode())
    }

    fn selector(&self, peer: Option<Rank>) -> Selector {
        Selector { peer, context: self.context, tag: Some(self.tag) }
    }

    /// The next description from any rank. Until one comes, it fails as a receive from `rank` would.
    pub fn recv(&mut self, rank: Rank) -> Result<(Rank, Description<'_>)> {
        let (anyone, awaited) = (self.selector(None), self.selector(Some(rank)));
        let transport = self.transport;
        let what = |_: &mut Worker| format!("rank {rank} to make the same collective call");
        let found = transport.wait_for(what, |worker| {
            match worker.probe(awaited)?.map_or_else(|| worker.probe(anyone), |it| Ok(Some(it)))? {
                None => worker.check_senders(awaited).map(|()| None),
                found => Ok(found),
            }
        })?;
        let rank = found.source as Rank;
        self.received.resize(found.sent, 0);
        transport.recv(self.selector(Some(rank)), &mut self.received, None, Fit::Cut)?;
        let description = Description::decode(&self.received);
        Ok((
            rank,
            description.ok_or_else(|| error!(Mismatch, "rank {rank} sent a malformed plan"))?,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_survives_the_wire_and_a_cut_one_is_refused() {
        let end = End {
            sends: true,
            prompt: false,
            has_room: true,
            tag: 7,
            len: 1 << 40,
            area: 128,
            bytes: None,
        };
        let ends = smallvec::smallvec![
            end,
            End {
                sends: false,
                prompt: true,
                has_room: false,
                bytes: Some(Share { grant: GrantId(3), offset: 9, len: 5 }),
                ..end
            },
        ];
        let description = Description { name: b"a barrier", area: GrantId(2), ends };
        let bytes = description.encode();
        assert_eq!(Description::decode(&bytes), Some(description));
        assert!((0..14 * 8).all(|len| Description::decode(&bytes[..len]).is_none()));
    }
}
