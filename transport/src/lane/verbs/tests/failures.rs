use super::rig::{Rig, assert_says, for_seeds};
use crate::ErrorKind;
use crate::job::settings::Settings;
use crate::lane::network::{Network, Rdma, RemoteAddress};
use crate::lane::sim::Sim;
use crate::lane::verbs::VerbsLane;
use crate::lane::verbs::credits::Credits;
use std::time::Duration;

on_both! {
    a_dead_peer_breaks_only_its_channel: 3,
    a_refused_access_is_put_in_words: 2,
    a_frame_for_another_channel_is_not_delivered: 3,
}

fn a_dead_peer_breaks_only_its_channel(rig: &mut Rig) {
    let (local, remote) = (rig.memory(0, 1000).keyed(false), rig.memory(1, 1000));
    rig.flush((0, 1));
    rig.ends[1].lane = None;
    rig.transfer((0, 1), Rdma::Read, local, remote);
    let error = rig.failure((0, 1));
    assert_eq!(error.kind(), ErrorKind::PeerFailed(1));
    assert_says(&error, &["rank 1", "port 1", "GID index", "the peer did not answer", "status 12"]);

    // What it is given now is discarded, and what it held is free again.
    assert!(rig.try_send((0, 1), &[0; 8], &[], Some(0)));
    assert_eq!(rig.try_transfer((0, 1), Rdma::Read, (local, remote), 0), 1000);
    rig.start_flush((0, 1));
    rig.flush((0, 2));
    rig.until(|rig| rig.lane(0).nic.outstanding == 0);
    let nic = &mut rig.lane(0).nic;
    assert_eq!(std::iter::from_fn(|| nic.bounces.take()).count(), nic.sizes.bounces as usize);
}

fn a_refused_access_is_put_in_words(rig: &mut Rig) {
    let (local, mut remote) = (rig.memory(0, 8), rig.memory(1, 8));
    remote.remote = RemoteAddress { address: remote.remote.address + 8, ..remote.remote };
    rig.transfer((0, 1), Rdma::Write, local.keyed(false), remote);
    assert_says(&rig.failure((0, 1)), &["refused access", "status 10"]);
}

fn a_frame_for_another_channel_is_not_delivered(rig: &mut Rig) {
    rig.flush((1, 0));
    rig.flush((2, 0));
    // The first is the number of the other peer's channel, and the second nobody's.
    for (from, wrong) in [(1, 1), (2, u32::MAX)] {
        rig.lane(from).connections[0].peer.channel = wrong;
        rig.send((from, 0), 0, &[]);
        assert_says(&rig.failure((0, from)), &["breaks the protocol"]);
        assert_eq!(rig.ends[0].broken.len(), from);
    }
    assert!(rig.ends[0].frames.is_empty());
}

#[test]
fn a_peer_can_neither_forge_nor_overspend_credits() {
    let (switch, devices) = Sim::new(0).devices(1);
    let mut rig = Rig::new(devices, Some(switch), &Settings::default());
    let (lane, channel) = rig.channel(0, 0);
    lane.connections[channel].credits = Credits::new(2);
    let mut book = |credits| lane.connections[channel].credits.book(credits, true);
    assert_eq!([book(1), book(0), book(0), book(0)], [false, true, true, false]);
}

/// Every request fails, signalled or not, and so completes.
#[test]
fn the_completion_queue_survives_the_death_of_every_peer() {
    let test = |rig: &mut Rig| {
        let peers = 1..rig.ends.len();
        let local = rig.memory(0, 8);
        let targets: Vec<_> = peers.clone().map(|rank| (rank, rig.memory(rank, 8))).collect();
        peers.clone().for_each(|to| _ = rig.channel(0, to));
        peers.clone().for_each(|to| rig.flush((0, to)));
        peers.clone().for_each(|rank| rig.ends[rank].lane = None);
        rig.until(|rig| {
            for &(to, target) in &targets {
                let is_broken = rig.ends[0].broken.contains_key(&to);
                let mut write = |keyed| {
                    rig.try_transfer((0, to), Rdma::Write, (local.keyed(keyed), target), 0) > 0
                };
                while !is_broken && (write(false) || write(true)) {}
            }
            rig.let_devices_work(Duration::from_secs(1));
            rig.ends[0].broken.len() == peers.len()
        });
    };
    for_seeds(28, |sim| sim, test);
}

#[test]
fn too_little_locked_memory_names_the_settings_that_use_less() {
    let open = |settings: &Settings| {
        let device = Sim::new(0).gentle().locked_memory(1 << 20).devices(1).1.remove(0);
        VerbsLane::open(device, 0, 1, 0, settings).err()
    };
    let error = open(&Settings::default()).unwrap();
    assert_eq!(error.kind(), ErrorKind::Resource);
    assert_says(&error, &["FARSIDE_RECV_DEPTH", "FARSIDE_SEND_DEPTH"]);
    assert!(open(&Settings { send_depth: 32, recv_depth: 64, ..Settings::default() }).is_none());
}

#[test]
fn a_warning_needs_no_connection_but_must_be_of_this_job() {
    let test = |rig: &mut Rig| {
        rig.lane(2).job += 1;
        for (from, culprit) in [(2, 0), (0, 3), (0, 2)] {
            let (lane, channel) = rig.channel(from, 1);
            lane.warn(channel, culprit);
        }
        rig.settle();
        assert_eq!(rig.ends[1].culprits, [2]);
    };
    for_seeds(3, Sim::gentle, test);
}
