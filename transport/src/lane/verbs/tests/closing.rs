//! Lanes that have fewer queue pairs than peers.

use super::rig::{Rig, for_some_seeds, pattern};
use crate::Rank;
use crate::job::settings::Settings;
use crate::lane::network::{Network, Rdma};
use crate::lane::sim::Sim;
use crate::lane::verbs::Budget;
use crate::lane::verbs::budget::Permit;
use std::time::Duration;

on_both! {
    all_talk_to_all_with_two_queue_pairs: 5,
    both_ends_may_close_at_once: 2,
    a_caller_gets_in_while_two_others_never_pause: 4,
    a_call_to_a_stopped_peer_holds_up_no_other: 4,
    a_stopped_peer_keeps_only_its_own_connection: 5,
    a_flush_after_a_close_needs_no_connection: 2,
    a_peer_that_has_finished_frees_its_queue_pair: 2,
}

/// Gives each of these groups of lanes two queue pairs between them.
fn share_two(rig: &mut Rig, group_size: usize) {
    for group in rig.ends.chunks_mut(group_size) {
        let budget = Budget::new(&Settings { connections: Some(2), ..Settings::default() }, 1);
        group.iter_mut().for_each(|end| end.lane = end.lane.take().map(|it| it.sharing(&budget)));
    }
}

fn held(rig: &mut Rig, rank: Rank) -> usize {
    rig.lane(rank).share.held(Permit::QueuePair)
}

/// Each route carries rounds of a write, a frame that must find it in place, and an atomic.
fn converse(rig: &mut Rig, routes: &[(Rank, Rank)], mut check: impl FnMut(&mut Rig)) {
    const ROUNDS: usize = 3;
    const LEN: usize = 304;
    let ends = |&(from, to): &(Rank, Rank)| {
        let source = rig.memory(from, ROUNDS * LEN + 8);
        source.write(&pattern(from + to, ROUNDS * LEN + 8));
        (source, rig.memory(to, ROUNDS * LEN + 8))
    };
    let memory = Vec::from_iter(routes.iter().map(ends));
    let (mut steps, mut received) = (vec![0; routes.len()], vec![0; routes.len()]);
    rig.until(|rig| {
        for ((&route, (source, target)), step) in routes.iter().zip(&memory).zip(&mut steps) {
            let round = *step / 3;
            let part = |start, len| (source.part(start, len), target.part(start, len));
            *step += usize::from(match *step % 3 {
                _ if round == ROUNDS => false,
                0 => rig.try_transfer(route, Rdma::Write, part(round * LEN, LEN), 0) > 0,
                1 => rig.try_send(route, &round.to_le_bytes(), &[], None),
                _ => {
                    rig.try_transfer(
                        route,
                        Rdma::FetchAdd(1),
                        part(ROUNDS * LEN, 8),
                        1 + round as u64,
                    ) > 0
                }
            });
        }
        for to in 0..rig.ends.len() {
            for (from, head, _) in rig.ends[to].frames.drain(..) {
                let at = routes.iter().position(|&it| it == (from, to)).unwrap();
                assert_eq!(head, usize::to_le_bytes(received[at]));
                received[at] += 1;
                let len = received[at] * LEN;
                assert_eq!(memory[at].1.part(0, len).read(), pattern(from + to, len));
            }
            assert!(rig.ends[to].broken.is_empty(), "{:?}", rig.ends[to].broken);
        }
        check(rig);
        let is_complete = |&(from, to): &(Rank, Rank)| {
            rig.ends[from].completed.get(&to).is_some_and(|it| it.contains(&(ROUNDS as u64)))
        };
        routes.iter().all(is_complete) && received.iter().all(|&count| count == ROUNDS)
    });
    for (source, target) in memory {
        let words = [source, target].map(|it| it.part(ROUNDS * LEN, 8).word() as usize);
        assert_eq!(words, [ROUNDS - 1, ROUNDS]);
    }
}

fn all_routes(size: usize) -> Vec<(Rank, Rank)> {
    (0..size).flat_map(|from| (0..size).map(move |to| (from, to))).collect()
}

fn all_talk_to_all_with_two_queue_pairs(rig: &mut Rig) {
    let size = rig.ends.len();
    share_two(rig, 1);
    converse(rig, &all_routes(size), |_| {});
    if let Some(switch) = &rig.switch {
        assert!((0..size).all(|rank| switch.most_queue_pairs(rank) == 2));
    }
}

/// As the three workers of two ranks.
#[test]
fn lanes_that_outnumber_their_queue_pairs_take_turns() {
    let test = |rig: &mut Rig| {
        share_two(rig, 3);
        let routes = Vec::from_iter((0..6).map(|from| (from, (from + 3) % 6)));
        converse(rig, &routes, |rig| assert!((0..3).map(|it| held(rig, it)).sum::<usize>() <= 2));
    };
    for_some_seeds(0..16, 6, |sim| sim, test);
}

#[test]
fn a_device_may_refuse_all_but_one_queue_pair() {
    for most in 1..=3 {
        let test = |rig: &mut Rig| converse(rig, &all_routes(4), |_| {});
        for_some_seeds(0..8, 4, |sim| sim.queue_pairs(most, 1 << 17), test);
    }
}

#[test]
fn the_default_bound_leaves_a_quarter_of_the_device() {
    let test = |rig: &mut Rig| {
        converse(rig, &all_routes(6), |_| {});
        assert_eq!(rig.switch.as_ref().unwrap().most_queue_pairs(0), 3);
    };
    for_some_seeds(0..4, 6, |sim| sim.queue_pairs(4, 4), test);
}

#[test]
fn closing_survives_the_loss_of_most_datagrams() {
    for_some_seeds(0..8, 3, |sim| sim.datagram_loss(60), all_talk_to_all_with_two_queue_pairs);
}

fn close(rig: &mut Rig, (from, to): (Rank, Rank)) {
    let (lane, channel) = rig.channel(from, to);
    lane.begin_closing(channel, true);
}

/// Enough frames go first to have the two write to each other's rings.
fn both_ends_may_close_at_once(rig: &mut Rig) {
    for numbers in [0..40, 40..80, 80..120] {
        for number in numbers.clone() {
            [(0, 1), (1, 0)].into_iter().for_each(|route| rig.send(route, number, &[]));
        }
        [(0, 1), (1, 0)].into_iter().for_each(|route| close(rig, route));
        rig.until(|rig| held(rig, 0) + held(rig, 1) == 0);
        for rank in 0..2 {
            numbers.clone().for_each(|number| assert_eq!(rig.receive(rank), (1 - rank, number)));
            assert!(rig.lane(rank).nic.rings.polled.is_empty());
        }
    }
    rig.until(|rig| rig.lane(0).nic.outstanding == 0);
}

fn a_caller_gets_in_while_two_others_never_pause(rig: &mut Rig) {
    share_two(rig, 1);
    (1..3).for_each(|from| rig.flush((from, 0)));
    let mut is_sent = false;
    rig.until(|rig| {
        for route in [(0, 1), (0, 2), (1, 0), (2, 0)] {
            rig.try_send(route, &[0; 8], &[], Some(0));
        }
        rig.skip(Duration::from_micros(100));
        is_sent = is_sent || rig.try_send((3, 0), &[0; 8], &[], None);
        rig.ends[0].frames.drain(..).any(|frame| frame.0 == 3)
    });
}

fn a_call_to_a_stopped_peer_holds_up_no_other(rig: &mut Rig) {
    share_two(rig, 1);
    (1..3).for_each(|rank| rig.ends[rank].stopped = true);
    rig.until(|rig| {
        (1..3).for_each(|to| assert!(!rig.try_send((0, to), &[0; 8], &[], None)));
        rig.try_send((0, 3), &[0; 8], &[], None)
    });
    assert_eq!(rig.receive(3), (0, 0));
    (1..3).for_each(|rank| rig.ends[rank].stopped = false);
    (1..3).for_each(|to| rig.flush((0, to)));
}

fn a_stopped_peer_keeps_only_its_own_connection(rig: &mut Rig) {
    share_two(rig, 1);
    rig.send((1, 0), 1, &[]);
    assert_eq!(rig.receive(0), (1, 1));
    rig.ends[1].stopped = true;
    rig.send((0, 1), 2, &[]);
    converse(rig, &[(0, 2), (3, 0), (0, 4)], |_| {});
    // Time alone does not break it.
    for _ in 0..700 {
        rig.skip(Duration::from_secs(1));
        rig.step();
    }
    rig.ends[1].stopped = false;
    rig.send((0, 1), 3, &[]);
    assert_eq!([rig.receive(1), rig.receive(1)], [(0, 2), (0, 3)]);
}

fn a_flush_after_a_close_needs_no_connection(rig: &mut Rig) {
    let (local, remote) = (rig.memory(0, 3000), rig.memory(1, 3000));
    local.write(&pattern(1, 3000));
    rig.transfer((0, 1), Rdma::Write, local.keyed(false), remote);
    close(rig, (0, 1));
    rig.until(|rig| {
        let connection = &rig.lane(0).connections[0];
        connection.is_closed() || connection.is_broken()
    });
    rig.lane(0).wake(0).unwrap(); // in case the peer's last hello is lost
    rig.until(|rig| rig.lane(0).connections[0].has_peer_moved_on());
    rig.flush((0, 1));
    assert_eq!((remote.read(), rig.stats(0).connections), (pattern(1, 3000), 1));
}

fn a_peer_that_has_finished_frees_its_queue_pair(rig: &mut Rig) {
    rig.flush((0, 1));
    rig.until(|rig| {
        rig.lane(1).has_finished = false; // the news may be lost
        while !rig.lane(1).depart().unwrap() {}
        !rig.ends[0].finished.is_empty()
    });
    assert_eq!((held(rig, 0), &rig.ends[0].finished), (0, &vec![1]));
}

#[test]
fn a_peer_that_dies_is_found_while_its_connection_closes() {
    let test = |rig: &mut Rig| {
        rig.flush((0, 1));
        rig.ends[1].stopped = true;
        close(rig, (0, 1));
        rig.settle();
        rig.ends[1].lane = None;
        rig.lane(0).probe(0, 0).unwrap();
        assert!(rig.failure((0, 1)).to_string().contains("status 12"));
        assert_eq!(held(rig, 0), 0);
    };
    for_some_seeds(0..4, 2, |sim: Sim| sim, test);
}

/// Nothing probes a further rail but the lane itself.
#[test]
fn a_peer_that_has_lost_its_fin_is_found_unasked() {
    let test = |rig: &mut Rig| {
        rig.flush((0, 1));
        rig.ends[1].stopped = true;
        close(rig, (0, 1));
        rig.settle();
        rig.lane(1).release(0);
        assert!(rig.failure((0, 1)).to_string().contains("status 12"));
        assert_eq!(held(rig, 0), 0);
    };
    for_some_seeds(0..4, 2, |sim: Sim| sim, test);
}
