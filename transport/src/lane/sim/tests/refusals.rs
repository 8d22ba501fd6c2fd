//! What the device refuses, and how.

use super::*;
use crate::ErrorKind;

fn sim() -> Sim {
    Sim::new(3).gentle().link(Link::InfiniBandGlobal)
}

fn status_of(mut end: End, request: Request) -> u32 {
    end.post(request);
    end.next().status
}

#[track_caller]
fn refused<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("the call is refused").to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn every_seed_allows_what_the_lane_needs() {
    never(|seed| {
        let limits = Sim::new(seed).devices(1).1[0].limits();
        limits.message < 16 << 10 || limits.send_depth < 4 || limits.completions < 64
    });
    sometimes(|seed| Sim::new(seed).devices(1).1[0].limits().atomics);
    sometimes(|seed| Sim::new(seed).devices(1).1[0].port().lid == 0);
    sometimes(|seed| {
        let (_, devices) = Sim::new(seed).devices(2);
        devices[0].port().mtu != devices[1].port().mtu
    });
}

#[test]
fn bad_requests_complete_in_error() {
    type Case = fn(&End, &mut End) -> Request;
    fn with_key(a: &End, op: Rdma, key: u32) -> Request {
        Request { verb: Verb::Rdma { op, address: a.peer.address, key }, ..a.send(0, 8) }
    }
    let cases: [(u32, Case); 8] = [
        (10, |a, b| with_key(a, Rdma::Write, b.keys.local)),
        (10, |a, _| with_key(a, Rdma::Read, a.keys.remote)),
        (10, |a, _| Request { buffer: a.buffer(0, 9), ..a.rdma(Rdma::Write, MEMORY - 8, 8) }),
        (10, |a, b| {
            let rights = Rights { remote_atomic: false, ..ALL_RIGHTS };
            // SAFETY: the memory outlives the device.
            let keys = unsafe { b.device.register(b.memory, rights) }.unwrap();
            with_key(a, Rdma::FetchAdd(1), keys.remote)
        }),
        (9, |a, _| a.rdma(Rdma::FetchAdd(1), 4, 8)),
        (9, |a, b| {
            b.receive(Receives::Shared, 0, 8);
            a.send(0, 9)
        }),
        (4, |a, b| Request { buffer: b.buffer(0, 8), ..a.rdma(Rdma::Write, 0, 8) }),
        (4, |a, b| Request { buffer: b.buffer(0, 8), ..a.rdma(Rdma::Read, 0, 8) }),
    ];
    for (index, (status, case)) in cases.into_iter().enumerate() {
        let (_, a, mut b) = connected(sim());
        let request = case(&a, &mut b);
        assert_eq!(status_of(a, request), status, "case {index}");
    }
}

#[test]
fn a_message_over_the_limit_fails() {
    never(|seed| {
        let (_, a, _b) = connected(Sim::new(seed));
        let expected = u32::from(a.device.limits().message < MEMORY);
        let request = a.rdma(Rdma::Write, 0, MEMORY);
        status_of(a, request) != expected
    });
}

#[test]
fn a_failure_flushes_both_ends_even_of_unsignalled_requests() {
    for seed in 0..SEEDS {
        let (_, mut a, mut b) = connected(Sim::new(seed));
        b.post(b.send(0, 8));
        a.post_rdma(Rdma::Read, 0, 8);
        a.post(Request { buffer: a.buffer(0, 8), ..a.rdma(Rdma::Write, MEMORY, 0) });
        a.post(Request { signalled: false, ..a.rdma(Rdma::Write, 0, 8) });
        assert_eq!([(); 3].map(|()| a.next().status), [0, 10, 5]);
        a.post(Request { signalled: false, ..a.rdma(Rdma::Write, 0, 8) });
        assert_eq!((a.next().status, b.next().status), (5, 5));
    }
}

#[test]
fn the_ends_must_agree_about_the_path() {
    type Spoil = fn(&mut Path);
    let cases: [(u32, Spoil); 7] = [
        (0, |_| {}),
        (9, |path| path.mtu = 512),
        (12, |path| path.send_psn = 8),
        (12, |path| path.port.lid += 1),
        (12, |path| path.port.gid[0] ^= 1),
        (12, |path| path.queue_pair += 1),
        (9, |path| path.initiator_reads = 5),
    ];
    for (index, (status, spoil)) in cases.into_iter().enumerate() {
        let (_, mut a, mut b) = unconnected(sim());
        a.connect(b.card, spoil).unwrap();
        b.connect(a.card, |path| path.responder_reads = 4).unwrap();
        let request = a.rdma(Rdma::Read, 0, 8);
        assert_eq!(status_of(a, request), status, "case {index}");
    }
    let (_, mut a, b) = unconnected(sim());
    refused(a.connect(b.card, |path| path.port.global = false), "routing header");
    refused(a.connect(b.card, |path| path.mtu = 8192), "MTU");
    refused(a.connect(b.card, |path| path.initiator_reads = 17), "read depths");
    refused(a.try_post(a.send(0, 8)), "not connected");
}

/// Whether a datagram and a read get through, once `spoil` has changed the peer's address.
fn reaches(link: Link, pkeys: [u16; 2], spoil: fn(&mut Port)) -> bool {
    let (switch, mut a, mut b) = unconnected(sim().link(link));
    (0..2).for_each(|device| switch.set_pkey(device, pkeys[device]));
    let mut card = b.card;
    spoil(&mut card.port);
    a.connect(card, |_| {}).unwrap();
    b.connect(a.card, |_| {}).unwrap();
    b.receive(Receives::Datagram, 0, 256);
    a.post_datagram(0, 8);
    a.complete(1);
    settle(&switch);
    let (arrived, request) = (b.poll().is_some(), a.rdma(Rdma::Read, 0, 8));
    assert_eq!(status_of(a, request), if arrived { 0 } else { 12 });
    arrived
}

#[test]
fn a_wrong_address_or_partition_reaches_nobody() {
    for link in [Link::InfiniBand, Link::InfiniBandGlobal, Link::Roce] {
        let by = |spoil| reaches(link, [0xffff; 2], spoil);
        assert!(by(|_| {}) && by(|port| port.global = true));
        assert!(!by(|port| port.lid += 1));
        assert!(!by(|port| (port.global, port.gid[0]) = (true, 1)));
        // Without a routing header, the GID is not sent.
        assert_eq!(by(|port| port.gid[0] = 1), link == Link::InfiniBand);

        let pkeys = [[0x8005, 0x0005], [0x0005, 0x8005], [0x0005, 0x0005], [0x8005, 0x8006]];
        assert_eq!(pkeys.map(|pkeys| reaches(link, pkeys, |_| {})), [true, true, false, false]);
    }
}

#[test]
fn a_request_takes_only_so_many_pieces() {
    let (_, mut a, _b) = connected(sim());
    let (limits, more) = (a.device.limits(), [a.buffer(8, 8); PIECES_MAX]);
    for (op, most) in
        [(Rdma::Write, limits.pieces), (Rdma::Read, limits.read_pieces), (Rdma::FetchAdd(1), 1)]
    {
        refused(a.try_post_with(a.rdma(op, 0, 8), &more[..most]), "pieces");
        a.try_post_with(a.rdma(op, 0, 8), &more[..most - 1]).unwrap();
        a.complete(1);
    }
    a.try_post_with(a.rdma(Rdma::Write, 0, 8), &[Buffer { key: None, ..more[0] }]).unwrap();
    assert_eq!(a.next().status, 4);
}

#[test]
fn an_absent_peer_is_retried_for_a_while() {
    let (switch, mut a, mut b) = unconnected(sim());
    a.connect(b.card, |_| {}).unwrap();
    a.post_rdma(Rdma::Read, 0, 8);
    switch.advance(Duration::from_millis(100));
    b.connect(a.card, |_| {}).unwrap();
    a.complete(1);
    drop(b);
    let request = a.rdma(Rdma::Read, 0, 8);
    assert_eq!(status_of(a, request), 12);
    assert!(switch.now() > Duration::from_millis(500));
}

#[test]
fn only_polling_frees_send_slots() {
    let (switch, mut a, _b) = connected(sim());
    for signalled in [false, true, false, false] {
        a.post(Request { signalled, ..a.rdma(Rdma::Write, 0, 8) });
    }
    settle(&switch);
    refused(a.try_post(a.send(0, 8)), "send slots");
    a.complete(1);
    (0..2).for_each(|_| a.post_rdma(Rdma::Write, 0, 8));
    refused(a.try_post(a.send(0, 8)), "send slots");
}

#[test]
fn an_overrun_kills_the_completion_queue() {
    let (switch, mut a, mut b) = connected(sim());
    for _ in 0..4 {
        a.post_rdma(Rdma::Write, 0, 8);
        a.post_datagram(0, 8);
    }
    a.receive(Receives::Shared, 0, 8);
    b.post(b.send(0, 8));
    settle(&switch);
    refused(a.device.poll(&mut []), "overran");
    refused(a.device.arm(true), "overran");
}

#[test]
fn limits_are_enforced() {
    let (_, mut a, _b) = connected(sim().atomics(false).locked_memory(MEMORY + 8));
    let inline = Buffer { key: None, ..a.buffer(0, a.pair.inline + 1) };
    refused(a.try_post(Request { buffer: inline, ..a.send(0, 8) }), "inline");
    refused(a.try_post(a.rdma(Rdma::FetchAdd(1), 0, 8)), "no atomics");
    refused(a.device.create_queue_pair(u32::MAX), "send queue");
    // SAFETY: the memory outlives the device.
    let pinned = unsafe { a.device.register(a.memory.take(9), ALL_RIGHTS) };
    assert_eq!(pinned.unwrap_err().kind(), ErrorKind::Resource);
}

#[test]
#[should_panic = "no registration"]
fn deregistering_twice_panics() {
    let (_, mut a, _b) = connected(sim());
    (0..2).for_each(|_| a.device.deregister(a.keys.local));
}
