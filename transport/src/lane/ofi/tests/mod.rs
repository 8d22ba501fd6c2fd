//! The lane on a hostile provider, in every mode. The conformance suite runs it on real ones.

mod layout;
mod mock;
mod model;

use super::OfiLane;
use super::sys::*;
use super::wire::WINDOW;
use crate::job::bootstrap::Identity;
use crate::job::settings::Settings;
use crate::lane::network::{Event, Network, Rdma, Registration, RemoteAddress, Rights, Transfer};
use crate::{Error, ErrorKind, Raw, Result};
use mock::MODEL;
use model::Profile;
use std::time::Duration;

const ALL: Rights =
    Rights { local_write: true, remote_read: true, remote_write: true, ..Rights::NONE };
const LEN: usize = 50_000;
const FI_MR_RAW: i32 = 1 << 3;

fn open(profile: Profile, across_hosts: bool) -> Result<[OfiLane; 2]> {
    let (library, settings) = (mock::library(profile), Settings::default());
    let me = |rank| Identity { job: 9, rank, size: 2 };
    let open = |rank| OfiLane::open_in(library, me(rank), &settings, across_hosts, &[]);
    Ok([open(0)?, open(1)?])
}

/// Two ranks, of which the first acts on the second's memory.
struct Pair {
    lanes: [OfiLane; 2],
    memory: [Vec<u8>; 2],
    registered: [Registration; 2],
    serial: u64,
    completed: u64,
    /// The frames that rank 1 got, each with its memory as it was then.
    frames: Vec<(u64, Vec<u8>)>,
    broken: Option<Error>,
    now: Duration,
}

impl Pair {
    fn new(profile: Profile) -> Self {
        let (mut lanes, mut memory) = (open(profile, false).unwrap(), [vec![0; LEN], vec![0; LEN]]);
        // SAFETY: the memory is dropped after the lanes.
        let registered = [0, 1]
            .map(|at| unsafe { lanes[at].register(Raw::of_mut(&mut memory[at]), ALL) }.unwrap());
        for rank in 0..1 + profile.seed as usize % 2 {
            let address = lanes[1 - rank].address();
            assert_eq!(lanes[rank].connect(1 - rank, &address).unwrap(), 0);
        }
        let (frames, now) = (vec![], Duration::ZERO);
        Self { lanes, memory, registered, serial: 0, completed: 0, frames, broken: None, now }
    }

    fn poll(&mut self) {
        let Self { lanes, memory, completed, frames, broken, .. } = self;
        let mut sink = |event: Event<'_>| match event {
            Event::Opened { channel, rank } => assert_eq!((channel, rank), (0, 0)),
            Event::Frame { head, .. } => {
                frames.push((bytemuck::pod_read_unaligned(head), memory[1].clone()));
            }
            Event::Completed { serial, .. } => {
                assert!(serial > std::mem::replace(completed, serial), "serials are in order");
            }
            Event::Warned { .. } | Event::Finished { .. } => unreachable!("this lane tells nobody"),
            Event::Broken { error, .. } => assert!(broken.replace(error).is_none()),
        };
        for lane in lanes {
            lane.poll(&mut sink).unwrap();
        }
    }

    #[track_caller]
    fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        assert!((0..100_000).any(|_| done(self) || (self.poll(), false).1), "it is stuck");
    }

    /// Lets all that is under way arrive, and then some time pass for one rank.
    fn tick(&mut self, rank: usize) {
        (0..100).for_each(|_| self.poll());
        self.now += Duration::from_millis(100);
        self.lanes[rank].tick(self.now).unwrap();
    }

    /// The next message to `rank` ends in a failed receive.
    fn lose_next(&mut self, rank: usize) {
        MODEL.with_borrow_mut(|model| model.nodes[rank].loses_next = true);
    }

    fn transfer(&mut self, op: Rdma, len: usize, keyed: bool) {
        self.serial += 1;
        let local = Raw::of_mut(&mut self.memory[0]).take(len);
        let (local_key, remote) = (self.registered[0].local_key, self.registered[1].start);
        let mut rest =
            Transfer { op, local, local_key: keyed.then_some(local_key), remote, fenced: false };
        self.until(|it| {
            // SAFETY: the memory is dropped after the lanes.
            let taken = unsafe { it.lanes[0].transfer(0, &rest, it.serial) }.unwrap();
            rest.local = rest.local.skip(taken);
            rest.remote.address += taken as u64;
            rest.local.is_empty()
        });
    }

    fn try_send(&mut self, value: u64, serial: Option<u64>) -> bool {
        // SAFETY: there is no body.
        unsafe { self.lanes[0].send(0, &value.to_ne_bytes(), Raw::EMPTY, serial) }.unwrap()
    }

    fn flush(&mut self) {
        self.serial += 1;
        self.until(|it| it.lanes[0].flush(0, it.serial).unwrap());
        self.until(|it| it.completed == it.serial);
    }
}

impl Drop for Pair {
    /// One thread plays both ranks, so neither could answer while the other closes.
    fn drop(&mut self) {
        (0..1000).any(|_| self.lanes.each_mut().map(OfiLane::part) == [true; 2]);
    }
}

/// Every combination of registration rules, with and without order.
fn profiles() -> impl Iterator<Item = Profile> {
    let rules = [FI_MR_LOCAL, FI_MR_VIRT_ADDR, FI_MR_ALLOCATED, FI_MR_PROV_KEY, FI_MR_ENDPOINT];
    (0..128).map(move |seed: u64| Profile {
        mr_mode: (0..5).filter(|bit| seed >> 2 >> bit & 1 != 0).map(|bit| rules[bit]).sum(),
        is_ordered: seed & 2 != 0,
        seed,
        ..Profile::default()
    })
}

fn shapes() -> impl Iterator<Item = (u8, (usize, bool))> {
    (1..).zip([1, 32, 33, 8193, LEN].into_iter().flat_map(|len| [(len, false), (len, true)]))
}

#[test]
fn frames_and_flushes_follow_writes() {
    for profile in profiles() {
        let mut pair = Pair::new(profile);
        for (byte, (len, keyed)) in shapes() {
            pair.memory[0].fill(byte);
            pair.transfer(Rdma::Write, len, keyed);
            if !keyed {
                pair.memory[0].fill(0);
            }
            pair.until(|it| it.try_send(0, None));
            pair.until(|it| !it.frames.is_empty());
            assert!(pair.frames.remove(0).1[..len] == vec![byte; len], "{profile:?} {len}");
            pair.until(|it| !keyed || it.completed == it.serial);

            pair.memory[0].fill(!byte);
            pair.transfer(Rdma::Write, len, keyed);
            pair.flush();
            assert!(pair.memory[1][..len] == vec![!byte; len], "{profile:?} {len}");
        }
    }
}

#[test]
fn a_frame_with_a_serial_follows_reads_and_completes_once_taken() {
    for profile in profiles() {
        let mut pair = Pair::new(profile);
        for (byte, (len, keyed)) in shapes() {
            pair.memory[1].fill(byte);
            pair.transfer(Rdma::Read, len, keyed);
            pair.serial += 1;
            pair.until(|it| it.try_send(0, Some(it.serial)));
            pair.until(|it| {
                assert!(it.completed < it.serial, "{profile:?}");
                it.frames.pop().is_some()
            });
            pair.memory[1].fill(0);
            pair.until(|it| it.completed == it.serial);
            assert!(pair.memory[0][..len] == vec![byte; len], "{profile:?} {len}");
        }
    }
}

#[test]
fn frames_arrive_in_order_and_wait_for_credit() {
    for profile in profiles().take(16) {
        let mut pair = Pair::new(profile);
        (0..200).for_each(|value| pair.until(|it| it.try_send(value, None)));
        pair.until(|it| it.frames.len() == 200);
        assert!(pair.frames.iter().map(|frame| frame.0).eq(0..200), "{profile:?}");

        let mut unanswered = 0;
        for _ in 0..5000 {
            unanswered += u32::from(pair.try_send(0, None));
            pair.lanes[0].poll(&mut |_| {}).unwrap();
        }
        assert!((1..=WINDOW).contains(&unanswered), "{unanswered}");
    }
}

#[test]
fn a_failed_request_breaks_its_channel() {
    let mut pair = Pair::new(Profile::default());
    pair.registered[1].start = RemoteAddress { address: 0, key: 200 };
    pair.transfer(Rdma::Read, LEN, true);
    pair.until(|it| it.broken.is_some());
    assert_eq!((pair.completed, pair.lanes[0].peers[0].in_flight), (0, 0));
    assert!(pair.try_send(0, None), "what follows is discarded");
    let error = pair.broken.take().unwrap();
    assert_eq!(error.kind(), ErrorKind::PeerFailed(1));
    assert!(error.to_string().ends_with("model on model: the model said no"), "{error}");
}

#[test]
fn a_peer_for_which_everything_is_refused_is_dead() {
    let mut pair = Pair::new(Profile::default());
    pair.flush();
    MODEL.with_borrow_mut(|model| model.nodes[1].is_dead = true);
    assert!(!pair.lanes[0].flush(0, pair.completed).unwrap());
    pair.until(|it| (it.tick(0), it.broken.is_some()).1);
    assert!((2..4).contains(&pair.now.as_secs()), "{:?}", pair.now);
}

#[test]
fn a_peer_that_dies_before_it_answers_the_hello_is_found_by_a_probe() {
    let mut pair = Pair::new(Profile::default());
    pair.lose_next(1);
    (0..50).for_each(|_| pair.tick(0));
    MODEL.with_borrow_mut(|model| model.nodes[1].is_dead = true);
    (0..50).for_each(|_| pair.tick(0));
    assert!(pair.broken.is_none() && !pair.lanes[0].peers[0].is_heard);

    assert!(!pair.lanes[0].flush(0, 0).unwrap());
    pair.until(|it| (it.tick(0), it.broken.is_some()).1);
    assert_eq!(pair.broken.take().unwrap().kind(), ErrorKind::PeerFailed(1));
}

#[test]
fn a_lost_hello_or_receipt_is_made_up_for() {
    for (profile, rank) in profiles().take(8).flat_map(|profile| [(profile, 0), (profile, 1)]) {
        let mut pair = Pair::new(profile);
        pair.lose_next(rank);
        pair.tick(0);
        if !pair.lanes[0].peers[0].is_heard {
            pair.lanes[0].flush(0, 0).unwrap();
        }
        pair.flush();
        pair.tick(0);
        pair.lose_next(0);
        pair.serial += 1;
        pair.until(|it| it.try_send(0, Some(it.serial)));
        pair.until(|it| it.completed == it.serial);
        (0..50).for_each(|_| pair.tick(rank));
        assert!(pair.broken.is_none(), "{profile:?}");
    }
}

#[test]
fn a_lost_frame_breaks_its_channel() {
    for (profile, frames) in profiles().take(8).flat_map(|profile| [(profile, 1), (profile, 3)]) {
        let mut pair = Pair::new(profile);
        pair.flush();
        pair.tick(1);
        pair.lose_next(1);
        (0..frames).for_each(|value| pair.until(|it| it.try_send(value, None)));
        pair.until(|it| (it.tick(1), it.broken.is_some()).1);
        let error = pair.broken.take().unwrap();
        assert_eq!(error.kind(), ErrorKind::PeerFailed(0));
        assert!(error.to_string().ends_with("from it was lost: the model said no"), "{error}");
    }
}

#[test]
fn nothing_is_sent_to_a_lane_that_has_parted() {
    for profile in profiles().take(16) {
        let mut pair = Pair::new(profile);
        pair.flush();
        let sent = (0..WINDOW).filter(|&value| pair.try_send(value.into(), None)).count();
        let ([closing, other], mut frames, mut broken) = (&mut pair.lanes, 0, None);
        let mut step = |other: &mut OfiLane| {
            // SAFETY: there is no body.
            unsafe { other.send(0, &[0], Raw::EMPTY, None) }.unwrap();
            let mut sink = |event: Event<'_>| match event {
                Event::Frame { .. } => frames += 1,
                Event::Broken { error, .. } => broken = Some(error),
                _ => {}
            };
            other.poll(&mut sink).unwrap();
        };
        assert!((0..100_000).any(|_| (step(other), closing.part()).1), "{profile:?}");
        let posted = other.stats.work_requests;
        (0..1000).for_each(|_| step(other));
        assert_eq!((frames, other.stats.work_requests), (sent, posted), "{profile:?}");
        assert_eq!(closing.peers[0].taken, other.peers[0].sent);
        assert!(broken.unwrap().to_string().contains("it has closed the connection"));
    }
}

#[test]
fn peers_that_have_stopped_leave_room_for_one_that_has_not() {
    const RANKS: usize = 6;
    for profile in profiles().take(8) {
        let (library, settings) = (mock::library(profile), Settings::default());
        let open = |rank| {
            OfiLane::open_in(library, Identity { job: 9, rank, size: RANKS }, &settings, false, &[])
        };
        let mut lanes: [_; RANKS] = std::array::from_fn(|rank| open(rank).unwrap());
        for rank in 1..RANKS {
            let address = lanes[rank].address();
            lanes[0].connect(rank, &address).unwrap();
        }
        (0..1000).for_each(|_| lanes.iter_mut().for_each(|lane| _ = lane.poll(&mut |_| {})));

        // A frame with a serial keeps its slot until its peer polls, and only the last one does.
        let ([first, .., live], mut completed) = (&mut lanes, 0);
        for channel in 0..RANKS - 1 {
            for serial in 1..5000 {
                // SAFETY: there is no body.
                unsafe { first.send(channel, &[0; 8], Raw::EMPTY, Some(serial)) }.unwrap();
                first
                    .poll(&mut |event| {
                        completed += usize::from(matches!(event, Event::Completed { .. }))
                    })
                    .unwrap();
                live.poll(&mut |_| {}).unwrap();
            }
        }
        assert!(completed > 100, "{completed} with {profile:?}");
        (0..5000).any(|_| lanes.each_mut().map(OfiLane::part) == [true; RANKS]);
    }
}

#[test]
fn cxi_pins_nothing_for_a_request() {
    let mut pair = Pair::new(Profile { is_cxi: true, ..Profile::default() });
    for (_, (len, keyed)) in shapes() {
        pair.transfer(Rdma::Write, len, keyed);
        pair.transfer(Rdma::Read, len, keyed);
    }
    pair.flush();
    assert_eq!(MODEL.with_borrow(|model| model.pins), 0);
}

#[test]
fn short_keys_are_used_again_and_all_are_closed() {
    let mut pair = Pair::new(Profile::default());
    for _ in 0..600 {
        // SAFETY: it is deregistered at once.
        let made = unsafe { pair.lanes[0].register(Raw::of_mut(&mut pair.memory[0]), ALL) };
        pair.lanes[0].deregister(made.unwrap());
    }
    drop(pair);
    assert_eq!(MODEL.with_borrow(|model| model.regions.iter().flatten().count()), 0);
}

#[test]
fn unfit_providers_are_not_chosen() {
    let refusal = |profile, across_hosts| open(profile, across_hosts).err().unwrap().to_string();
    assert!(refusal(Profile::default(), true).contains("RMA between machines. It has none"));
    assert!(refusal(Profile { mr_mode: FI_MR_RAW, ..Profile::default() }, false).contains("none"));
    assert!(refusal(Profile { has_a_phantom: true, ..Profile::default() }, true).contains("none"));
    let mr_mode = FI_MR_MMU_NOTIFY | FI_MR_RMA_EVENT;
    assert!(open(Profile { mr_mode, ..Profile::default() }, false).is_ok());
    assert!(open(Profile { crosses_nodes: true, ..Profile::default() }, true).is_ok());
}

#[test]
fn loopback_is_listed_but_does_not_cross_nodes() {
    let mut providers = super::providers().unwrap();
    providers.retain(|it| it.name.starts_with("tcp") && it.domain == "lo");
    assert!(!providers.is_empty() && providers.iter().all(|it| !it.crosses_nodes), "{providers:?}");
}
