//! The one frame of this lane: where a rank's further rails are, and its directory of keys.
//!
//! Two ranks swap them over the first rail, at the first long transfer between them. So start-up
//! publishes nothing for further rails, and peers that only trade short messages pay nothing.

use super::FURTHER_MAX;
use crate::lane::network::{LANE_FRAME, RemoteAddress};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Introduction {
    pub directory: RemoteAddress,
    /// Of each further rail, in order.
    pub addresses: Vec<Vec<u8>>,
}

impl Introduction {
    /// A head of little-endian words, and a body in which each address follows its length.
    pub fn encode(&self) -> (Vec<u8>, Vec<u8>) {
        let words = [LANE_FRAME.into(), self.directory.address, self.directory.key];
        let counted = |address: &Vec<u8>| [&[address.len() as u8], &address[..]].concat();
        let head = words.into_iter().flat_map(u64::to_le_bytes).collect();
        (head, self.addresses.iter().flat_map(counted).collect())
    }

    pub fn decode(head: &[u8], mut body: &[u8]) -> Option<Self> {
        let (&[_, address, key], []) = head.as_chunks() else { return None };
        let [address, key] = [address, key].map(u64::from_le_bytes);
        let mut addresses = Vec::new();
        while let Some(&len) = body.split_off_first() {
            addresses.push(body.split_off(..usize::from(len))?.into());
        }
        let directory = RemoteAddress { address, key };
        (addresses.len() <= FURTHER_MAX).then_some(Self { directory, addresses })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_introduction_is_read_back_whole_or_not_at_all() {
        let directory = RemoteAddress { address: 1 << 40, key: 7 };
        let ours = Introduction { directory, addresses: vec![vec![1; 28], vec![2; 5]] };
        let (head, body) = ours.encode();
        assert_eq!(Introduction::decode(&head, &body), Some(ours));
        assert_eq!(Introduction::decode(&head[..16], &body), None);
        assert_eq!(Introduction::decode(&head, &body[..body.len() - 1]), None);
        assert_eq!(Introduction::decode(&head, &[0; FURTHER_MAX + 1]), None);
    }
}
