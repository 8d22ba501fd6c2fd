//! One rank, and very many that it talks to.

use super::rig::{JOB, Rig};
use crate::Raw;
use crate::job::settings::Settings;
use crate::lane::network::{Event, Network};
use crate::lane::sim::Sim;
use crate::lane::verbs::{Budget, VerbsLane};
use std::time::Duration;

/// A rank with the defaults, and `count` peers that have as little memory as can be.
fn crowd(count: usize, sim: Sim) -> Rig {
    let (switch, mut devices) = sim.gentle().flight(Duration::from_micros(1)).devices(1 + count);
    let small = Settings { send_depth: 32, recv_depth: 2, ..Settings::default() };
    let mut rig = Rig::new(Vec::new(), Some(switch), &small);
    let hub = VerbsLane::open(devices.remove(0), 0, 1 + count, JOB, &Settings::default()).unwrap();
    rig.add(hub.sharing(&Budget::new(&Settings::default(), 128)));
    for (device, rank) in devices.into_iter().zip(1..) {
        rig.add(VerbsLane::open(device, rank, 1, JOB, &small).unwrap());
    }
    rig
}

/// How long it takes until the hub has a frame from each of `callers` that all begin at once.
fn storm(callers: usize) -> Duration {
    /// What the hub is taken to spend on making and connecting a queue pair.
    const CONNECTING: Duration = Duration::from_micros(300);
    let mut rig = crowd(callers, Sim::new(0));
    (1..=callers).for_each(|rank| rig.lane(rank).arm(true).unwrap());
    let (began, mut frames) = (rig.now(), 0);
    let mut unsent = Vec::from_iter(1..=callers);
    while frames < callers && rig.now() - began < Duration::from_secs(10) {
        let now = rig.now();
        unsent.retain(|&from| {
            rig.ends[from].poll(now);
            !rig.try_send((from, 0), &[0; 8], &[], None)
        });
        // The others only answer, as their agents would.
        for from in 1..=callers {
            if rig.has_event(from) || rig.lane(from).admission.closing > 0 {
                rig.lane(from).arm(true).unwrap();
                rig.ends[from].poll(now);
            }
        }
        rig.let_devices_work(Duration::from_millis(1));
        let (before, hub) = (rig.stats(0).connections, rig.lane(0));
        hub.tick(now).unwrap();
        while hub.poll(&mut |it| frames += usize::from(matches!(it, Event::Frame { .. }))).unwrap()
        {
        }
        let made = hub.stats().connections - before;
        rig.let_devices_work(Duration::from_millis(1) + CONNECTING * made as u32);
    }
    assert!(rig.switch.as_ref().unwrap().most_queue_pairs(0) <= 576);
    rig.now() - began
}

#[test]
fn a_storm_of_1000_callers_is_over_in_a_second() {
    let time = storm(1000);
    assert!(time < Duration::from_secs(1), "{time:?}");
}

#[test]
fn a_storm_of_8000_callers_is_over_in_5_s_full_only() {
    let time = storm(8000);
    println!("8,000 callers take {time:?}");
    assert!(time < Duration::from_secs(5), "{time:?}");
}

/// Has each of `senders` send all that it may, and returns how many frames that was.
fn burst(rig: &mut Rig, senders: usize) -> usize {
    let send = |rig: &mut Rig, from| {
        // SAFETY: the body is borrowed.
        unsafe { rig.lane(from).send(0, &[0; 8], Raw::of(&[0u8; 300]), None) }.unwrap()
    };
    let count = (1..=senders).map(|from| (0..).take_while(|_| send(rig, from)).count()).sum();
    rig.let_devices_work(Duration::from_micros(100));
    count
}

fn take_all(rig: &mut Rig, count: usize) {
    rig.until(|rig| rig.ends[0].frames.len() == count);
    rig.ends[0].frames.clear();
    for _ in 0..3 {
        rig.let_devices_work(Duration::from_micros(20));
        rig.step();
    }
}

#[test]
fn many_senders_share_the_receive_queue_and_one_gets_its_window_back() {
    const SENDERS: usize = 100;
    let mut rig = crowd(SENDERS, Sim::new(0).inline(512));
    (1..=SENDERS).for_each(|from| _ = rig.channel(from, 0));
    rig.settle();
    let mut round = |senders| {
        let before = rig.switch.as_ref().unwrap().shortages();
        let count = burst(&mut rig, senders);
        take_all(&mut rig, count);
        (count, rig.switch.as_ref().unwrap().shortages() - before)
    };
    (0..2).for_each(|_| _ = round(SENDERS));
    for (count, shortages) in (0..4).map(|_| round(SENDERS)) {
        assert!(count >= 4 * SENDERS && shortages == 0, "{count} frames, {shortages} back-offs");
    }
    assert!((0..1000).any(|_| round(1).0 == 16));
}

#[test]
fn every_peer_is_woken_though_they_outnumber_the_datagram_buffers() {
    const PEERS: usize = 80;
    let mut rig = crowd(PEERS, Sim::new(0).locked_memory(8 << 20));
    assert!(PEERS > rig.lane(0).nic.sizes.shared.datagrams as usize);
    (1..=PEERS).for_each(|from| _ = rig.channel(from, 0));
    rig.settle();
    for rank in 1..=PEERS {
        rig.ends[rank].stopped = true;
        rig.lane(rank).arm(false).unwrap();
    }
    (0..PEERS).for_each(|channel| rig.lane(0).wake(channel).unwrap());
    rig.settle();
    assert!((1..=PEERS).all(|rank| rig.has_event(rank)));
}
