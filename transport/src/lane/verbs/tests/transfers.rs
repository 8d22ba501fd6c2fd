use super::rig::{Rig, for_seeds, pattern};
use crate::job::settings::Settings;
use crate::lane::BODY_MAX;
use crate::lane::network::{Network, Rdma};
use crate::lane::sim::Sim;
use crate::lane::verbs::VerbsLane;

on_both! {
    a_flush_makes_writes_visible: 2,
    a_frame_makes_writes_visible: 2,
    reads_fetch_every_byte_and_no_more: 2,
    atomics_keep_their_order: 2,
    a_frame_with_a_serial_waits_for_reads: 2,
    an_operation_costs_one_request: 2,
}

/// Around the limits of inline data, of a bounce buffer and of the simulator's messages.
const LENS: [usize; 9] = [1, 8, 63, 221, 513, BODY_MAX, BODY_MAX + 1, 16 << 10, 70_001];
const LONGEST: usize = LENS[8];

fn cases() -> impl Iterator<Item = (usize, bool)> {
    LENS.into_iter().flat_map(|len| [(len, true), (len, false)])
}

fn check_writes(rig: &mut Rig, to: usize, make_visible: impl Fn(&mut Rig)) {
    let (source, target) = (rig.memory(0, LONGEST), rig.memory(to, LONGEST + 2));
    for (case, (len, keyed)) in cases().enumerate() {
        let (source, bytes) = (source.part(0, len).keyed(keyed), pattern(case, len));
        source.write(&bytes);
        let serial = rig.transfer((0, to), Rdma::Write, source, target.part(1, len));
        if keyed {
            rig.wait((0, to), serial);
        }
        source.write(&vec![0xff; len]);
        make_visible(rig);
        assert!(target.part(0, len + 2).read() == [&[0], &bytes[..], &[0]].concat(), "{len} bytes");
        assert_eq!(
            rig.ends[0].completed[&to].iter().filter(|it| **it == serial).count(),
            usize::from(keyed)
        );
    }
}

fn a_flush_makes_writes_visible(rig: &mut Rig) {
    for to in [1, 0] {
        check_writes(rig, to, |rig| rig.flush((0, to)));
    }
}

fn a_frame_makes_writes_visible(rig: &mut Rig) {
    check_writes(rig, 1, |rig| {
        rig.send((0, 1), 0, &[]);
        rig.receive(1);
    });
}

fn reads_fetch_every_byte_and_no_more(rig: &mut Rig) {
    let (target, source) = (rig.memory(0, LONGEST + 2), rig.memory(1, LONGEST));
    for (case, (len, keyed)) in cases().enumerate() {
        let bytes = pattern(case, len);
        source.write(&bytes);
        let serial = rig.transfer((0, 1), Rdma::Read, target.part(1, len).keyed(keyed), source);
        rig.wait((0, 1), serial);
        assert!(target.part(0, len + 2).read() == [&[0], &bytes[..], &[0]].concat(), "{len} bytes");
    }
}

fn atomics_keep_their_order(rig: &mut Rig) {
    const ROUNDS: u64 = 20;
    assert!(rig.lane(0).has_atomics());
    let (results, word) = (rig.memory(0, 32 * ROUNDS as usize), rig.memory(1, 8));
    // Each operation, with what it must fetch.
    let round = |start: u64| {
        [
            (Rdma::Read, start),
            (Rdma::FetchAdd(1 << 32), start),
            (Rdma::CompareSwap { expected: start, new: 0 }, start + (1 << 32)),
            (Rdma::CompareSwap { expected: start + (1 << 32), new: start + 1 }, start + (1 << 32)),
        ]
    };
    let steps = || (0..ROUNDS).flat_map(round).enumerate();
    let serials: Vec<_> = steps()
        .map(|(at, (op, _))| {
            rig.transfer((0, 1), op, results.part(8 * at, 8).keyed(at % 3 > 0), word)
        })
        .collect();
    rig.wait((0, 1), *serials.last().unwrap());
    assert_eq!(rig.ends[0].completed[&1], serials);
    steps().for_each(|(at, (_, fetched))| assert_eq!(results.part(8 * at, 8).word(), fetched));
    assert_eq!(word.word(), ROUNDS);
}

fn a_frame_with_a_serial_waits_for_reads(rig: &mut Rig) {
    let (target, source) = (rig.memory(0, 100), rig.memory(1, 100));
    for round in 0..30 {
        source.write(&pattern(round, 100));
        rig.transfer((0, 1), Rdma::Read, target.keyed(round % 2 == 0), source);
        let serial = rig.serial();
        rig.until(|rig| rig.try_send((0, 1), &[0; 8], &[], Some(serial)));
        rig.receive(1);
        source.write(&[0xff; 100]);
        rig.wait((0, 1), serial);
        assert_eq!(target.read(), pattern(round, 100));
    }
}

fn an_operation_costs_one_request(rig: &mut Rig) {
    let (local, remote) = (rig.memory(0, 4096), rig.memory(1, 4096));
    rig.transfer((0, 1), Rdma::FetchAdd(0), local.part(0, 8), remote); // the first has a self-test
    rig.flush((0, 1));
    let registrations = rig.stats(0).registrations;
    for (op, len) in [(Rdma::Write, 4096), (Rdma::Read, 4096), (Rdma::FetchAdd(1), 8)] {
        for keyed in [true, false] {
            let before = rig.stats(0);
            rig.transfer((0, 1), op, local.part(0, len).keyed(keyed), remote);
            rig.flush((0, 1));
            let after = rig.stats(0);
            assert_eq!(after.work_requests - before.work_requests, 2);
            assert_eq!(after.rdma_bytes - before.rdma_bytes, len as u64);
            assert_eq!(
                after.staged_bytes - before.staged_bytes,
                if keyed && !op.is_atomic() { 0 } else { len as u64 }
            );
        }
    }
    assert_eq!(rig.stats(0).registrations, registrations);
}

/// Each peer is left with unsignalled writes, more in all than the completion queue has room for.
#[test]
fn idle_channels_cannot_strand_the_shared_room() {
    let test = |rig: &mut Rig| {
        let source = rig.memory(0, 8).keyed(false);
        source.write(&[7; 8]);
        let targets: Vec<_> = (0..rig.ends.len()).map(|rank| rig.memory(rank, 8)).collect();
        rig.lane(0).nic.sizes.requests = 6;
        for (to, &target) in targets.iter().enumerate() {
            (0..=to).for_each(|_| _ = rig.transfer((0, to), Rdma::Write, source, target));
        }
        rig.until(|_| targets.iter().all(|target| target.read() == [7; 8]));
        rig.settle();
        let nic = &rig.lane(0).nic;
        assert!(nic.outstanding == nic.unsignalled && nic.outstanding <= 3);
    };
    for_seeds(10, |sim| sim, test);
}

#[test]
fn a_device_that_retries_badly_has_atomics_only_on_one_host() {
    for (retries_badly, spans_hosts) in [(false, true), (true, false), (true, true)] {
        Sim::new(0).atomics(true).short_reads(retries_badly).run(1, |node| {
            let lane = VerbsLane::open(node.device, 0, 1, 0, &Settings::default()).unwrap();
            assert_eq!(
                lane.spanning_hosts(spans_hosts).has_atomics(),
                !(retries_badly && spans_hosts)
            );
        });
    }
}

/// The simulator refuses a fence there, as Soft-RoCE would hang if it had to repeat the request.
#[test]
fn a_device_that_retries_badly_is_not_fenced_even_within_a_port() {
    let test = |rig: &mut Rig| {
        let (local, remote) = (rig.memory(0, 8), rig.memory(0, 8));
        for _ in 0..8 {
            rig.transfer((0, 0), Rdma::FetchAdd(1), local, remote);
        }
        rig.flush((0, 0));
        assert!(rig.stats(0).work_requests >= 9);
    };
    for_seeds(2, |sim| sim.atomics(true).short_reads(true), test);
}

#[test]
fn a_device_that_asks_for_it_reads_a_packet_at_a_time() {
    let test = |rig: &mut Rig| {
        reads_fetch_every_byte_and_no_more(rig);
        let (local, remote) = (rig.memory(0, LONGEST), rig.memory(1, LONGEST));
        for keyed in [true, false] {
            let before = rig.stats(0).work_requests;
            rig.transfer((0, 1), Rdma::Read, local.keyed(keyed), remote);
            assert_eq!(rig.stats(0).work_requests - before, LONGEST.div_ceil(4096) as u64);
            rig.flush((0, 1));
        }
    };
    for_seeds(2, |sim| sim.gentle().short_reads(true), test);
}
