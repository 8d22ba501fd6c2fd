//! What a rank tells each of its partners when they plan, as little-endian 64-bit words.

use farside_transport::{Envelope, GrantId, MESSAGE_MAX, Result, Transport, error};

/// One end of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct End {
    pub sends: bool,
    /// Whether its step waits for no other.
    pub prompt: bool,
    pub tag: u32,
    pub len: usize,
    /// Where its part of the board starts.
    pub board: usize,
    /// The buffer that the other end may use directly, if any, and where the bytes lie in it.
    pub buffer: Option<(GrantId, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Description {
    /// The collective, in words.
    pub name: String,
    pub board: GrantId,
    /// The ends of the edges with this partner, in the order of their steps.
    pub ends: Vec<End>,
}

const END_WORDS: usize = 5;

impl Description {
    /// Its length, the board, the number of ends, the ends, and the name.
    fn encode(&self) -> Vec<u8> {
        let len = 8 * (3 + END_WORDS * self.ends.len()) + self.name.len();
        let ends = self.ends.iter().flat_map(|end| -> [u64; END_WORDS] {
            let flags =
                u64::from(end.tag) << 32 | u64::from(end.prompt) << 1 | u64::from(end.sends);
            let (grant, offset) = end.buffer.unwrap_or((GrantId(0), 0));
            [flags, end.len as u64, end.board as u64, grant.0, offset as u64]
        });
        let words = [len as u64, self.board.0, self.ends.len() as u64].into_iter().chain(ends);
        words.flat_map(u64::to_le_bytes).chain(self.name.bytes()).collect()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let (&[_, board, count], rest) = words.split_first_chunk()?;
        let ends = rest.as_chunks::<END_WORDS>().0.get(..count.try_into().ok()?)?;
        let name = String::from_utf8_lossy(&bytes[8 * (3 + END_WORDS * ends.len())..]).into();
        let ends = ends.iter().map(|&[flags, len, board, grant, offset]| End {
            sends: flags & 1 != 0,
            prompt: flags & 2 != 0,
            tag: (flags >> 32) as u32,
            len: len as usize,
            board: board as usize,
            buffer: (grant != 0).then_some((GrantId(grant), offset as usize)),
        });
        Some(Self { name, board: GrantId(board), ends: ends.collect() })
    }

    pub fn send(&self, transport: &Transport, to: Envelope) -> Result<()> {
        self.encode().chunks(MESSAGE_MAX).try_for_each(|part| transport.send(to, part))
    }

    pub fn recv(transport: &Transport, from: Envelope) -> Result<Self> {
        let mut bytes = Vec::new();
        while bytes.first_chunk().is_none_or(|&len| (bytes.len() as u64) < u64::from_le_bytes(len))
        {
            bytes.extend(transport.recv(from, |part| Ok(part.to_vec()))?);
        }
        let rank = from.peer;
        Self::decode(&bytes).ok_or_else(|| error!(Mismatch, "rank {rank} sent a malformed plan"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_survives_the_wire_and_a_cut_one_is_refused() {
        let end =
            End { sends: true, prompt: false, tag: 7, len: 1 << 40, board: 128, buffer: None };
        let ends =
            vec![end, End { sends: false, prompt: true, buffer: Some((GrantId(3), 9)), ..end }];
        let description = Description { name: "a barrier".into(), board: GrantId(2), ends };
        let bytes = description.encode();
        assert_eq!(Description::decode(&bytes), Some(description));
        assert!((0..13 * 8).all(|len| Description::decode(&bytes[..len]).is_none()));
    }
}
