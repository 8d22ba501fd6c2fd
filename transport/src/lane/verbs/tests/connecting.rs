use super::rig::{JOB, Rig, assert_says, for_seeds, for_some_seeds};
use crate::ErrorKind;
use crate::lane::network::Network;
use crate::lane::sim::Link;
use crate::lane::verbs::handshake::PATIENCE;
use crate::lane::verbs::wire::Address;
use std::time::Duration;

on_both! {
    everyone_may_call_everyone_at_once: 5,
    the_called_end_may_send_first: 2,
    a_peer_that_is_stopped_for_minutes_still_connects: 2,
    another_job_is_ignored_and_given_up_on: 2,
}

fn everyone_may_call_everyone_at_once(rig: &mut Rig) {
    let size = rig.ends.len();
    let routes = || (0..size).flat_map(|from| (0..size).map(move |to| (from, to)));
    routes().for_each(|(from, to)| _ = rig.channel(from, to));
    routes().for_each(|(from, to)| rig.send((from, to), (10 * from + to) as u64, &[]));
    for to in 0..size {
        let mut got: Vec<_> = (0..size).map(|_| rig.receive(to)).collect();
        got.sort();
        assert!(got.into_iter().eq((0..size).map(|from| (from, (10 * from + to) as u64))));
    }
    // Late and repeated hellos change nothing.
    rig.settle();
    for rank in 0..size {
        let now = rig.now();
        assert!(!rig.lane(rank).tick(now).unwrap());
        assert_eq!(rig.stats(rank).connections, size as u64);
        assert!(rig.ends[rank].frames.is_empty() && rig.ends[rank].broken.is_empty());
    }
}

fn the_called_end_may_send_first(rig: &mut Rig) {
    assert!(!rig.try_send((0, 1), &[0; 8], &[], None));
    rig.until(|rig| rig.ends[1].channels.contains_key(&0));
    rig.send((1, 0), 7, &[]);
    assert_eq!(rig.receive(0), (1, 7));
}

fn a_peer_that_is_stopped_for_minutes_still_connects(rig: &mut Rig) {
    rig.ends[1].stopped = true;
    rig.channel(0, 1);
    // The first jump is time in which the caller was stopped too.
    for seconds in [3600].into_iter().chain([1; 240]) {
        rig.step();
        rig.skip(Duration::from_secs(seconds));
    }
    rig.ends[1].stopped = false;
    rig.flush((0, 1));
}

fn another_job_is_ignored_and_given_up_on(rig: &mut Rig) {
    rig.lane(1).job = JOB + 1;
    check_that_calling_fails(rig);
}

#[test]
fn another_worker_or_rail_is_ignored_and_given_up_on() {
    for (worker, rail) in [(1, 0), (0, 1)] {
        let test = |rig: &mut Rig| {
            rig.ends[1].lane = rig.ends[1].lane.take().map(|it| it.of_worker(worker).on_rail(rail));
            check_that_calling_fails(rig);
        };
        for_some_seeds(0..2, 2, |sim| sim, test);
    }
}

#[test]
fn a_peer_in_another_partition_is_given_up_on() {
    let test = |rig: &mut Rig| {
        rig.switch.as_ref().unwrap().set_pkey(1, 0x8005);
        check_that_calling_fails(rig);
    };
    for_seeds(2, |sim| sim.link(Link::InfiniBand), test);
}

fn check_that_calling_fails(rig: &mut Rig) {
    let began = rig.now();
    rig.channel(0, 1);
    while rig.ends[0].broken.is_empty() {
        assert!(rig.now() - began < 2 * PATIENCE);
        rig.skip(Duration::from_millis(250));
        rig.step();
    }
    assert!(rig.now() - began >= PATIENCE);
    assert!(rig.ends[1].channels.is_empty());
    let error = rig.failure((0, 1));
    assert_eq!(error.kind(), ErrorKind::PeerFailed(1));
    assert_says(&error, &["rank 1", "port 1", "GID index", "did not answer for 300 s", "PKEY"]);
    let now = rig.now();
    assert!(!rig.lane(0).tick(now).unwrap());
}

#[test]
fn connections_survive_the_loss_of_most_datagrams() {
    for_seeds(3, |sim| sim.datagram_loss(60), everyone_may_call_everyone_at_once);
}

#[test]
fn a_peer_that_the_device_finds_no_way_to_breaks_only_its_channel() {
    let test = |rig: &mut Rig| {
        let mut address = Address::decode(1, &rig.lane(1).address()).unwrap();
        address.port.global = false;
        let channel = rig.lane(0).connect(1, &address.encode()).unwrap();
        rig.ends[0].channels.insert(1, channel);
        let error = rig.failure((0, 1));
        assert_eq!(error.kind(), ErrorKind::PeerFailed(1));
        assert_says(&error, &["rank 1", "sim0", "port 1", "GID index 0", "did not answer"]);
        rig.flush((0, 2));
    };
    for_seeds(3, |sim| sim.link(Link::Roce), test);
}
