//! What the device may do to a careless caller, and cannot do to a careful one.

use super::*;

const ONES: [u8; 1000] = [1; 1000];

/// Writes [`ONES`], lets `then` act on both ends, and returns what the target holds.
fn write_then(seed: u64, then: impl Fn(&Switch, &mut End, &mut End)) -> Vec<u8> {
    let (switch, mut a, mut b) = connected(Sim::new(seed).atomics(true));
    a.store(0, &ONES);
    a.post_rdma(Rdma::Write, 0, ONES.len());
    a.complete(1);
    then(&switch, &mut a, &mut b);
    b.load(0, ONES.len())
}

fn follow_with(op: Rdma, len: usize) -> impl Fn(&Switch, &mut End, &mut End) {
    move |_, a, _| {
        a.post_rdma(op, 2000, len);
        a.complete(1);
    }
}

#[test]
fn a_completed_write_lands_late_and_out_of_order() {
    sometimes(|seed| write_then(seed, |_, _, _| {}) != ONES);
    sometimes(|seed| matches!(write_then(seed, |_, _, _| {})[..], [0, .., 1]));
    sometimes(|seed| write_then(seed, follow_with(Rdma::Read, 0)) != ONES);
    sometimes(|seed| write_then(seed, follow_with(Rdma::Write, 8)) != ONES);
}

#[test]
fn a_read_an_atomic_a_received_send_or_time_makes_a_write_visible() {
    never(|seed| write_then(seed, follow_with(Rdma::Read, 1)) != ONES);
    never(|seed| write_then(seed, follow_with(Rdma::FetchAdd(1), 8)) != ONES);
    never(|seed| write_then(seed, |switch, _, _| settle(switch)) != ONES);
    let send = |_: &Switch, a: &mut End, b: &mut End| {
        b.receive(Receives::Shared, 2000, 8);
        a.post(a.send(0, 8));
        assert_eq!((b.next().len, b.load(2000, 8)), (8, vec![1; 8]));
    };
    never(|seed| write_then(seed, send) != ONES);
}

#[test]
fn nothing_lands_after_memory_or_its_way_in_has_gone() {
    let endings: [fn(&Switch, &mut End); 3] = [
        |_, b| b.device.deregister(b.keys.local),
        |_, b| b.device.destroy_queue_pair(b.pair.number),
        |switch, _| switch.kill(1),
    ];
    for end in endings {
        let reuse = |switch: &Switch, a: &mut End, b: &mut End| {
            a.post_rdma(Rdma::FetchAdd(1), 0, 8);
            a.post_rdma(Rdma::Write, 8, 500);
            end(switch, b);
            b.store(0, &[2; 1000]);
            settle(switch);
        };
        never(|seed| write_then(seed, reuse) != [2; 1000]);
    }
}

#[test]
fn overlapping_writes_keep_their_order() {
    never(|seed| {
        let overwrite = |switch: &Switch, a: &mut End, _: &mut End| {
            a.store(0, &[2; 1000]);
            a.post_rdma(Rdma::Write, 3, 500);
            settle(switch);
        };
        write_then(seed, overwrite) != [&[1; 3][..], &[2; 500], &[1; 497]].concat()
    });
}

#[test]
fn a_source_is_read_late_unless_inline() {
    let sends_later_value = |seed, inline: bool| {
        let (switch, mut a, b) = connected(Sim::new(seed).gentle());
        let mut request = a.rdma(Rdma::Write, 0, 8);
        request.buffer.key.take_if(|_| inline);
        a.set_word(0, 1);
        a.post(request);
        a.set_word(0, 2);
        settle(&switch);
        b.word(0) != 1
    };
    sometimes(|seed| sends_later_value(seed, false));
    never(|seed| sends_later_value(seed, true));
}

#[test]
fn only_a_fence_or_being_a_read_prevents_overtaking() {
    let overtakes = |seed, first: Rdma, second: Rdma, fenced| {
        let (_, mut a, b) = connected(Sim::new(seed).gentle());
        b.set_word(0, 5);
        a.set_word(8, 9);
        a.post_rdma(first, 0, 8);
        a.post(Request { buffer: a.buffer(8, 8), fenced, ..a.rdma(second, 0, 8) });
        a.complete(2);
        a.word(0) != 5 || second == Rdma::Read && a.word(8) != b.word(0)
    };
    let swap = Rdma::CompareSwap { expected: 5, new: 6 };
    for first in [Rdma::Read, Rdma::FetchAdd(1)] {
        for second in [Rdma::Write, swap] {
            sometimes(|seed| overtakes(seed, first, second, false));
            never(|seed| overtakes(seed, first, second, true));
        }
        never(|seed| overtakes(seed, first, Rdma::Read, false));
    }
}

#[test]
fn a_send_overtakes_a_read_unless_fenced() {
    let overtakes = |seed, fenced| {
        let (_, mut a, mut b) = connected(Sim::new(seed));
        b.receive(Receives::Shared, 8, 8);
        a.post_rdma(Rdma::Read, 0, 8);
        a.post(Request { fenced, ..a.send(8, 8) });
        b.complete(1);
        b.set_word(0, 1);
        a.complete(2);
        a.word(0) == 1
    };
    sometimes(|seed| overtakes(seed, false));
    never(|seed| overtakes(seed, true));
}

#[test]
fn a_result_may_wait_for_the_poll() {
    sometimes(|seed| {
        let (switch, mut a, b) = connected(Sim::new(seed));
        b.set_word(0, 5);
        a.post_rdma(Rdma::Read, 0, 8);
        settle(&switch);
        let before = a.word(0);
        a.complete(1);
        assert_eq!(a.word(0), 5);
        before != 5
    });
}

#[test]
fn atomics_race_with_the_cpu_and_not_with_each_other() {
    let loses_updates = |seed, with_cpu| {
        let (_, mut a, b) = connected(Sim::new(seed).gentle());
        let mut total = 4;
        (0..4).for_each(|_| a.post_rdma(Rdma::FetchAdd(1), 0, 8));
        for _ in 0..4 {
            while a.poll().is_none() {
                b.set_word(0, b.word(0) + with_cpu);
                total += with_cpu;
            }
        }
        b.word(0) != total
    };
    assert!((0..SEEDS).any(|seed| loses_updates(seed, 1)));
    never(|seed| loses_updates(seed, 0));
}

/// Sends datagrams 1 and 2, and returns those that arrive.
fn datagrams(sim: Sim) -> Vec<u64> {
    let (switch, mut a, mut b) = connected(sim);
    (0..4).for_each(|slot| b.receive(Receives::Datagram, slot * 64, 64));
    for value in [1, 2] {
        a.set_word(value * 8, value as u64);
        a.post_datagram(value * 8, 8);
    }
    a.complete(2);
    settle(&switch);
    let arrived: Vec<_> = std::iter::from_fn(|| b.poll()).collect();
    assert!(arrived.iter().all(|completion| completion.len as usize == GRH_LEN + 8));
    arrived.iter().map(|completion| b.word(completion.id as usize + GRH_LEN)).collect()
}

#[test]
fn datagrams_are_lost_repeated_and_reordered() {
    sometimes(|seed| datagrams(Sim::new(seed)).len() < 2);
    sometimes(|seed| datagrams(Sim::new(seed)).len() > 2);
    sometimes(|seed| datagrams(Sim::new(seed)) == [2, 1]);
    never(|seed| datagrams(Sim::new(seed).gentle()).len() != 2);
    never(|seed| !datagrams(Sim::new(seed).datagram_loss(100)).is_empty());
}

#[test]
fn without_a_receive_a_send_waits_and_a_datagram_is_dropped() {
    let (switch, mut a, mut b) = connected(Sim::new(1).gentle());
    a.post_datagram(0, 8);
    a.complete(1);
    a.post(a.send(0, 8));
    a.post_rdma(Rdma::Write, 0, 8);
    switch.advance(Duration::from_secs(60));
    assert!(a.poll().is_none());
    b.receive(Receives::Datagram, 64, 64);
    b.receive(Receives::Shared, 128, 8);
    a.complete(2);
    settle(&switch);
    assert_eq!((b.next().id, b.poll().is_none()), (128, true));
}

#[test]
fn arming_asks_for_one_later_event() {
    let (switch, mut a, mut b) = connected(Sim::new(1).gentle());
    let raises = |end: &mut End, arm: Option<bool>, act: &dyn Fn(&mut End)| {
        arm.inspect(|&everything| end.device.arm(everything).unwrap());
        act(end);
        settle(&switch);
        switch.has_event(0)
    };
    let write = |a: &mut End| a.post_rdma(Rdma::Write, 0, 8);
    assert!(!raises(&mut a, None, &write));
    assert!(!raises(&mut a, Some(true), &|_| {}), "an old completion raises nothing");
    assert!(raises(&mut a, None, &write));
    assert!(!raises(&mut a, Some(false), &write));
    a.complete(3);
    a.receive(Receives::Datagram, 64, 64);
    b.post_datagram(0, 8);
    assert!(raises(&mut a, None, &|_| {}));
    switch.kill(1);
    assert!(raises(&mut a, Some(false), &write), "a failure raises an event");
}
