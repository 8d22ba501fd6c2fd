//! Fuzz target: any bytes that decode as an address or a message must survive encoding again.

use super::wire::{Address, Header, Kind, NAME_MAX};
use crate::fuzz::Target;
use crate::lane::network::RemoteAddress;

pub(crate) const TARGET: Target = Target { name: "ofi", samples, check };

fn samples() -> Vec<Vec<u8>> {
    let address = Address { flush_word: RemoteAddress { address: 1, key: 2 }, name: vec![3; 16] };
    let header = Header { job: 4, rank: 5, sent: 6, taken: 7, kind: Kind::Frame, head_len: 8 };
    vec![address.encode(), [&header.encode()[..], &[9; 20]].concat()]
}

fn check(bytes: &[u8]) -> bool {
    let message = Header::split(bytes);
    if let Some((header, head, body)) = message {
        assert_eq!(Header::split(&[&header.encode()[..], head, body].concat()), message);
    }
    let address = Address::decode(0, bytes);
    if let Ok(address) = &address {
        assert!(address.name.len() <= NAME_MAX && address.encode() == bytes);
    }
    message.is_some() || address.is_ok()
}
