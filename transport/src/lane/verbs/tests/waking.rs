use super::rig::Rig;
use crate::Rank;
use crate::lane::network::{Network, Rdma};

on_both! {
    a_hello_wakes_the_agent: 2,
    a_frame_wakes_the_agent_only_if_asked_to_or_rung: 2,
    a_starved_ring_wakes_whoever_holds_the_buffers: 18,
}

fn fall_asleep(rig: &mut Rig, rank: Rank, everything: bool) {
    rig.ends[rank].stopped = true;
    rig.lane(rank).arm(everything).unwrap();
    assert!(!rig.has_event(rank));
}

fn wake(rig: &mut Rig, from: Rank, to: Rank) {
    let (lane, channel) = rig.channel(from, to);
    lane.wake(channel).unwrap();
}

fn a_hello_wakes_the_agent(rig: &mut Rig) {
    fall_asleep(rig, 1, false);
    rig.channel(0, 1);
    rig.until(|rig| rig.has_event(1));
}

fn a_frame_wakes_the_agent_only_if_asked_to_or_rung(rig: &mut Rig) {
    rig.flush((0, 1));
    rig.flush((1, 0));
    rig.settle();

    fall_asleep(rig, 1, true);
    rig.send((0, 1), 0, &[]);
    rig.until(|rig| rig.has_event(1));

    fall_asleep(rig, 1, false);
    rig.send((0, 1), 1, &[]);
    rig.settle();
    assert!(!rig.has_event(1));
    rig.until(|rig| {
        wake(rig, 0, 1);
        rig.has_event(1)
    });
}

fn a_starved_ring_wakes_whoever_holds_the_buffers(rig: &mut Rig) {
    let peers = 1..rig.ends.len();
    let local = rig.memory(0, 8).keyed(false);
    let targets: Vec<_> = peers.clone().map(|rank| (rank, rig.memory(rank, 8))).collect();
    peers.clone().for_each(|to| rig.flush((0, to)));
    peers.clone().for_each(|from| rig.flush((from, 0)));
    rig.settle();
    peers.clone().for_each(|rank| fall_asleep(rig, rank, false));
    rig.until(|rig| {
        for &(to, target) in &targets {
            while rig.try_transfer((0, to), Rdma::Read, (local, target), 0) > 0 {}
        }
        wake(rig, 0, peers.end - 1);
        rig.has_event(1)
    });
}
