//! Turns, time, agents and the ways in which a run ends.

use super::*;
use crate::Host;
use crate::job::bootstrap::Bootstrap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const SECOND: Duration = Duration::from_secs(1);

/// Connects ranks 0 and 1, 2 and 3, and so on.
fn pair_up(bootstrap: &mut dyn Bootstrap, device: Box<dyn Device>, cards: &Cards) -> End {
    let (rank, mut end) = (bootstrap.rank(), End::new(device));
    lock(cards).insert(rank, end.card);
    bootstrap.publish("card", &[1]).unwrap();
    let peer = lock(cards)[&(rank ^ 1)];
    end.connect(peer, |_| {}).unwrap();
    bootstrap.publish("ready", &[1]).unwrap();
    end
}

type Cards = Mutex<std::collections::BTreeMap<usize, Card>>;

fn await_completion(end: &mut End, host: &dyn Host) -> Completion {
    loop {
        match end.poll() {
            Some(completion) => return completion,
            None => host.yield_now(),
        }
    }
}

/// The message with which a run of three ranks fails.
fn failure(sim: Sim, body: impl Fn(Node) + Sync) -> String {
    let payload = catch_unwind(AssertUnwindSafe(|| sim.run(3, body))).unwrap_err();
    let message = *payload.downcast::<String>().unwrap();
    assert!(message.contains("seed 42 and 3 ranks"), "{message}");
    message
}

/// Has every rank add to its partner's word, and returns who finished what when.
fn trace(seed: u64, ranks: usize) -> Vec<(usize, u64, Duration)> {
    let (cards, log) = (Cards::default(), Mutex::new(Vec::new()));
    Sim::new(seed).atomics(true).run(ranks, |mut node| {
        let mut end = pair_up(&mut *node.bootstrap, node.device, &cards);
        for _ in 0..3 {
            end.post_rdma(Rdma::Write, 64, 1000);
            end.post(Request { buffer: end.buffer(8, 8), ..end.rdma(Rdma::FetchAdd(1), 0, 8) });
            (0..2).for_each(|_| assert_eq!(await_completion(&mut end, &*node.host).status, 0));
            lock(&log).push((node.bootstrap.rank(), end.word(8), node.host.now()));
        }
        node.bootstrap.publish("done", &[1]).unwrap();
        assert_eq!(end.word(0), 3);
    });
    log.into_inner().unwrap()
}

#[test]
fn the_seed_alone_decides_a_run() {
    for seed in 0..20 {
        assert_eq!(trace(seed, 4), trace(seed, 4));
        assert_ne!(trace(seed, 4), trace(seed + 1, 4));
    }
}

#[test]
fn a_thousand_ranks_run() {
    assert_eq!(trace(1, 1024).len(), 3 * 1024);
}

#[test]
fn publishing_is_a_barrier() {
    let seen = Sim::new(1).run(3, |Node { mut bootstrap, control, .. }| {
        let rank = bootstrap.rank();
        assert_eq!(bootstrap.node_ranks().unwrap(), Some(vec![rank]));
        control.compute(SECOND * rank as u32);
        assert!(bootstrap.lookup("name", 0).is_err());
        bootstrap.publish("name", &[rank as u8]).unwrap();
        assert!(bootstrap.publish("name", &[9]).is_err());
        (control.now().as_secs(), bootstrap.lookup("name", (rank + 1) % 3).unwrap()[0])
    });
    assert_eq!(seen, [(2, 1), (2, 2), (2, 0)]);
}

#[test]
fn an_agent_keeps_time_while_its_rank_computes_until_it_ends() {
    for ending in ["return", "join", "kill"] {
        let rounds = Arc::new(AtomicU32::new(0));
        Sim::new(1).run(1, |node| {
            let rounds = rounds.clone();
            let goes_on = move |round| ending != "return" || round < 3;
            let round = move || goes_on(rounds.fetch_add(1, Relaxed)).then_some(SECOND);
            node.host.start_agent(Vec::new(), Box::new(round)).unwrap();
            node.control.compute(SECOND * 7 / 2);
            match ending {
                "join" => node.host.join_agent(),
                "kill" => node.control.kill(),
                _ => {}
            }
            node.control.compute(SECOND * 10);
        });
        assert_eq!(rounds.load(Relaxed), 4, "{ending}");
    }
}

#[test]
fn an_event_wakes_the_agent_which_wakes_its_rank() {
    for seed in 0..20 {
        let cards = Cards::default();
        let ends = Sim::new(seed).gentle().run(2, |mut node| {
            let mut end = pair_up(&mut *node.bootstrap, node.device, &cards);
            if node.bootstrap.rank() == 0 {
                node.control.compute(SECOND * 5);
                end.post_datagram(0, 8);
                await_completion(&mut end, &*node.host);
            } else {
                end.receive(Receives::Datagram, 0, 64);
                let word = Arc::new(AtomicU32::new(0));
                let (host, bell) = (node.host.clone(), word.clone());
                let round = move || {
                    end.device.arm(false).unwrap();
                    if end.poll().is_some() {
                        bell.store(1, Relaxed);
                        host.wake(&bell);
                    }
                    Some(Duration::MAX)
                };
                node.host.start_agent(Vec::new(), Box::new(round)).unwrap();
                node.host.sleep(&word, 0, SECOND * 2);
                assert_eq!(node.control.now().as_secs(), 2);
                (0..2).for_each(|_| node.host.sleep(&word, 0, SECOND * 60));
            }
            node.control.now().as_secs()
        });
        assert_eq!(ends, [5, 5]);
    }
}

#[test]
fn a_computing_rank_answers_and_a_killed_one_does_not() {
    let cards = Cards::default();
    Sim::new(1).run(2, |mut node| {
        let mut end = pair_up(&mut *node.bootstrap, node.device, &cards);
        if node.bootstrap.rank() == 0 {
            for status in [0, 12] {
                end.post_rdma(Rdma::Read, 0, 8);
                assert_eq!(await_completion(&mut end, &*node.host).status, status);
                node.control.compute(SECOND * 2);
            }
        } else {
            node.control.compute(SECOND);
            node.control.kill();
            assert!(end.device.poll(&mut []).is_err());
            node.control.compute(SECOND * 10);
        }
    });
}

/// Waits in its destructor for as long as its device works.
struct Drainer(End, Arc<dyn Host>);

impl Drop for Drainer {
    fn drop(&mut self) {
        while self.0.device.poll(&mut []).is_ok() {
            self.1.sleep(&AtomicU32::new(0), 0, SECOND);
        }
        self.1.yield_now();
    }
}

#[test]
fn a_panic_unwinds_every_rank() {
    let message = failure(Sim::new(42), |mut node| {
        node.control.compute(SECOND * node.bootstrap.rank() as u32);
        assert!(node.bootstrap.rank() != 2, "out of luck");
        let _drainer = Drainer(End::new(node.device), node.host);
        node.bootstrap.publish("never", &[1]).unwrap();
    });
    assert!(message.contains("rank 2 panicked: out of luck"), "{message}");
}

#[test]
fn a_panic_is_reported_though_its_destructor_waits() {
    let message = failure(Sim::new(42), |node| {
        let _drainer = Drainer(End::new(node.device), node.host);
        panic!("out of luck");
    });
    assert!(message.contains("panicked: out of luck"), "{message}");
}

#[test]
fn an_agent_may_not_wait() {
    let message = failure(Sim::new(42), |Node { host, control, .. }| {
        let inner = host.clone();
        let round = move || {
            inner.yield_now();
            None
        };
        host.start_agent(Vec::new(), Box::new(round)).unwrap();
        control.compute(SECOND);
    });
    assert!(message.contains("the agent of rank") && message.contains("may wait"), "{message}");
}

#[test]
fn every_kind_of_hang_ends() {
    let hangs = |sim, symptom: &str, turn: fn(&mut Node)| {
        let message = failure(sim, |mut node| {
            while node.bootstrap.rank() == 1 {
                turn(&mut node);
            }
        });
        assert!(message.contains("hang") && message.contains(symptom), "{message}");
    };
    let sim = || Sim::new(42);
    hangs(sim(), "600s", |node| node.host.sleep(&AtomicU32::new(0), 0, Duration::MAX));
    hangs(sim(), "rank 1 yields", |node| node.host.yield_now());
    hangs(sim().turn_limit(1000), "1000 turns", |node| node.control.compute(Duration::ZERO));
    hangs(sim(), "publish", |node| node.bootstrap.publish("alone", &[1]).unwrap());
    hangs(sim(), "without a yield", |node| _ = node.host.now());
}
