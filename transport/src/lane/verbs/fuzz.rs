//! What must hold of any bytes that come as an address, a handshake or a frame.

use super::device::Port;
use super::wire::{Address, FRAME_MAX, Header, Hello, Offer, Place, Stage};
use crate::fuzz::Target;

pub(crate) const TARGET: Target = Target { name: "verbs", samples, check };

fn samples() -> Vec<Vec<u8>> {
    let port = Port { lid: 1, gid: [2; 16], global: true, mtu: 1024 };
    let address = Address { port, queue_pair: 3 };
    let offer = Offer { responder_reads: 16, window: 64, credits: 8, ..Offer::default() };
    let hello = Hello {
        address,
        job: 4,
        from: 5,
        to: 6,
        place: Place { worker: 1, rail: 2 },
        stage: Stage::Listening,
        asks: true,
        partner: Some(0),
        offer,
    };
    let header = Header { channel: 7, credits: 8, head_len: 8 };
    vec![address.encode(), hello.encode(), [&header.encode()[..], &[9; 20]].concat()]
}

fn check(bytes: &[u8]) -> bool {
    let frame = Header::split(bytes).map(|(header, head, body)| {
        assert!(bytes.len() <= FRAME_MAX);
        [&header.encode()[..], head, body].concat()
    });
    let address = Address::decode(0, bytes).ok().map(|address| address.encode());
    let again = [frame, address, Hello::decode(bytes).map(|hello| hello.encode())];
    again.iter().flatten().for_each(|again| assert_eq!(again, bytes));
    again.iter().any(Option::is_some)
}
