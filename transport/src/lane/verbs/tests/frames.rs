use super::rig::{Rig, pattern};
use crate::lane::network::Rdma;
use crate::lane::{BODY_MAX, HEAD_MAX};

on_both! {
    frames_of_every_size_arrive_in_order: 2,
    a_sender_stops_at_the_window: 2,
    credits_return_through_a_send_queue_that_is_kept_full: 2,
    many_senders_may_overfill_one_receive_queue: 6,
    answers_carry_the_credits: 2,
}

fn frames_of_every_size_arrive_in_order(rig: &mut Rig) {
    let lens = (0..300).step_by(7).chain([511, 4096, BODY_MAX - 1]);
    let mut frames: Vec<_> =
        lens.map(|len| (pattern(len + 1, 8 + len / 7 % 7 * 8), pattern(len, len))).collect();
    frames.push((pattern(1, HEAD_MAX), pattern(2, BODY_MAX)));
    for (head, body) in &frames {
        for route in [(0, 1), (1, 0), (1, 1)] {
            rig.until(|rig| rig.try_send(route, head, body, None));
        }
    }
    rig.until(|rig| rig.ends[0].frames.len() + rig.ends[1].frames.len() == 3 * frames.len());
    for (from, to) in [(0, 1), (1, 0), (1, 1)] {
        let got = rig.ends[to].frames.iter().filter(|frame| frame.0 == from);
        assert!(got.map(|(_, head, body)| (head, body)).eq(frames.iter().map(|(a, b)| (a, b))));
    }
    assert!(rig.ends[0].completed.is_empty());
}

fn a_sender_stops_at_the_window(rig: &mut Rig) {
    rig.flush((0, 1));
    rig.ends[1].stopped = true;
    let window = rig.lane(1).nic.sizes.window.into();
    (0..window).for_each(|number| rig.send((0, 1), number, &[]));
    // A flush needs neither a credit nor the peer's CPU.
    rig.flush((0, 1));
    assert!(!rig.try_send((0, 1), &[0; 8], &[], None));

    rig.ends[1].stopped = false;
    (window..5 * window).for_each(|number| rig.send((0, 1), number, &[]));
    (0..5 * window).for_each(|number| assert_eq!(rig.receive(1), (0, number)));
    assert!(rig.stats(1).work_requests - rig.stats(1).probes <= 10, "at most two returns a window");
}

fn credits_return_through_a_send_queue_that_is_kept_full(rig: &mut Rig) {
    let words = (rig.memory(1, 8), rig.memory(0, 8));
    let mut left = 3 * rig.lane(1).nic.sizes.window;
    rig.flush((1, 0));
    rig.until(|rig| {
        while rig.try_transfer((1, 0), Rdma::Write, words, 0) > 0 {}
        while left > 0 && rig.try_send((0, 1), &[0; 8], &[], None) {
            left -= 1;
        }
        left == 0
    });
}

fn many_senders_may_overfill_one_receive_queue(rig: &mut Rig) {
    const EACH: u64 = 40;
    let senders = 1..rig.ends.len();
    senders.clone().for_each(|from| rig.flush((from, 0)));
    let mut sent = vec![0_u64; rig.ends.len()];
    let mut send_more = |rig: &mut Rig| {
        for from in senders.clone() {
            let next = &mut sent[from];
            while *next < EACH && rig.try_send((from, 0), &next.to_le_bytes(), &[0; 600], None) {
                *next += 1;
            }
        }
    };
    rig.ends[0].stopped = true;
    for _ in 0..40 {
        send_more(rig);
        rig.step();
    }
    rig.ends[0].stopped = false;
    rig.until(|rig| {
        send_more(rig);
        rig.ends[0].frames.len() == senders.len() * EACH as usize
    });

    let mut expected = vec![0; rig.ends.len()];
    while !rig.ends[0].frames.is_empty() {
        let (from, number) = rig.receive(0);
        assert_eq!(number, expected[from]);
        expected[from] += 1;
    }
}

fn answers_carry_the_credits(rig: &mut Rig) {
    for number in 0..100 {
        rig.send((0, 1), number, &[1; 5]);
        assert_eq!(rig.receive(1), (0, number));
        rig.send((1, 0), number, &[]);
        assert_eq!(rig.receive(0), (1, number));
    }
    // In a window of two, each frame is half, and its credit does not wait for the answer.
    let requests = if rig.lane(0).nic.sizes.window > 2 { 100..=100 } else { 100..=200 };
    let stats = rig.stats(0);
    assert!(requests.contains(&(stats.work_requests - stats.probes)));
    assert_eq!(rig.stats(0).staged_bytes, 500);
}
