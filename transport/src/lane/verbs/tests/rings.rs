use super::rig::{Rig, for_some_seeds, pattern};
use crate::Rank;
use crate::lane::network::{Network, Rdma};
use crate::lane::verbs::ring::VACANT;

on_both! {
    |sim| sim.inline(220);
    frequent_partners_take_no_receive: 2,
    written_and_sent_frames_keep_their_order: 2,
    a_written_frame_never_passes_earlier_data: 2,
    a_partner_that_sleeps_is_sent_to_again: 2,
}

/// Trades frames until each of the two writes to the other.
fn befriend(rig: &mut Rig, (one, other): (Rank, Rank)) {
    let writes = |rig: &mut Rig, from, to| {
        let (lane, channel) = rig.channel(from, to);
        lane.connections[channel].partner.polled_outbox().is_some()
    };
    let mut rounds = 0..20_000;
    while !(writes(rig, one, other) && writes(rig, other, one)) {
        trade(rig, (one, other), rounds.next().expect("they get rings"));
    }
}

fn trade(rig: &mut Rig, (one, other): (Rank, Rank), number: u64) {
    for (from, to) in [(one, other), (other, one)] {
        rig.send((from, to), number, &number.to_le_bytes());
        assert_eq!(rig.receive(to), (from, number));
    }
}

fn frequent_partners_take_no_receive(rig: &mut Rig) {
    befriend(rig, (0, 1));
    let before = [0, 1].map(|rank| rig.stats(rank).receives);
    (0..200).for_each(|number| trade(rig, (0, 1), number));
    assert_eq!([0, 1].map(|rank| rig.stats(rank).receives), before);
}

/// Long frames, and short ones that look like an empty slot, are sent among those that are written.
fn written_and_sent_frames_keep_their_order(rig: &mut Rig) {
    befriend(rig, (0, 1));
    let mut random = fastrand::Rng::with_seed(rig.now().as_nanos() as u64 % 64);
    let bodies = Vec::from_iter((0..400).map(|number| match random.u8(..10) {
        0 => VACANT.to_le_bytes().repeat(3),
        _ => pattern(number, random.usize(..280)),
    }));
    let before = rig.stats(1).receives;
    (0..).zip(&bodies).for_each(|(number, body)| rig.send((0, 1), number, body));
    rig.until(|rig| rig.ends[1].frames.len() == bodies.len());
    assert!(rig.ends[1].frames.iter().map(|frame| &frame.2).eq(&bodies));
    let longest = rig.lane(0).inline_max().min(256) / 8 * 8 - 24;
    let is_sent = |body: &&Vec<u8>| body.len() > longest || body.starts_with(&VACANT.to_le_bytes());
    assert_eq!(rig.stats(1).receives - before, bodies.iter().filter(is_sent).count() as u64);
}

fn a_written_frame_never_passes_earlier_data(rig: &mut Rig) {
    befriend(rig, (0, 1));
    let (local, remote) = (rig.memory(0, 600), rig.memory(1, 600));
    for number in 0..40 {
        local.write(&pattern(number, 600));
        rig.transfer((0, 1), Rdma::Write, local.keyed(false), remote);
        let (is_flushed, before) = (number % 4 == 0, rig.stats(1).receives);
        if is_flushed {
            rig.flush((0, 1));
        }
        for _ in 0..2 {
            rig.send((0, 1), 0, &[]);
        }
        for _ in 0..2 {
            rig.receive(1);
            assert_eq!(remote.read(), pattern(number, 600));
        }
        assert_eq!(rig.stats(1).receives - before, u64::from(!is_flushed));
    }
}

fn a_partner_that_sleeps_is_sent_to_again(rig: &mut Rig) {
    befriend(rig, (0, 1));
    for _ in 0..2 {
        rig.lane(1).arm(true).unwrap();
        rig.settle();
    }
    rig.ends[1].stopped = true;
    rig.lane(1).arm(true).unwrap();
    assert!(!rig.has_event(1));
    rig.send((0, 1), 7, &[]);
    rig.until(|rig| rig.has_event(1));
    rig.ends[1].stopped = false;
    assert_eq!(rig.receive(1), (0, 7));
    befriend(rig, (0, 1));
}

#[test]
fn rings_pass_from_silent_partners_to_busy_ones() {
    const RANKS: usize = 19;
    let test = |rig: &mut Rig| {
        for peer in (1..RANKS).chain([1]) {
            befriend(rig, (0, peer));
            assert!(rig.lane(0).nic.rings.polled.len() <= 16);
        }
        (1..RANKS).for_each(|peer| trade(rig, (peer, 0), 0));
    };
    for_some_seeds(2..4, RANKS, |sim| sim.inline(220), test);
}

#[test]
fn a_partner_that_loses_its_ring_while_it_computes_sends_again() {
    let test = |rig: &mut Rig| {
        (1..=16).for_each(|peer| befriend(rig, (0, peer)));
        (1..=16).for_each(|peer| rig.ends[peer].stopped = true);
        let mut numbers = 0..20_000;
        while rig.lane(0).connections[0].partner.outbox.is_some() {
            trade(rig, (0, 17), numbers.next().expect("rank 1 loses its ring"));
        }
        rig.settle();
        assert_eq!(rig.lane(1).connections[0].partner.polled_outbox(), None);
    };
    for_some_seeds(3..4, 18, |sim| sim, test);
}

/// The sends to a peer that has stopped never complete, once its receives have run out.
#[test]
fn stopped_peers_leave_room_for_a_live_one() {
    let test = |rig: &mut Rig| {
        let stopped = 2..rig.ends.len();
        (1..stopped.end).for_each(|peer| rig.flush((0, peer)));
        for peer in stopped.clone() {
            rig.ends[peer].stopped = true;
            // As if other ranks had used up its receives.
            let (lane, channel) = rig.channel(0, peer);
            lane.connections[channel].peer.window = u16::MAX;
            for _ in 0..200 {
                rig.try_send((0, peer), &[0; 8], &[0; 600], None);
                rig.step();
            }
        }
        for number in 0..20 {
            rig.send((0, 1), number, &[0; 600]);
            assert_eq!(rig.receive(1), (0, number));
            rig.flush((0, 1));
        }
    };
    for_some_seeds(0..3, 12, |sim| sim, test);
}
