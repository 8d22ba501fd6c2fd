//! Several ports a rank. On a device, these cases use as many rails as `farside info` shows, and
//! `CONFORMANCE_RAILS` says how many that must be. Other files meet rails in every other simulation.

use crate::costs::ALLOCATIONS;
use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::{Exposed, attach_all, attach_one, hear, tell};
use crate::lab::{Lab, Lane};
use crate::runner::{Test, assert_seed_passes};
use farside::{Access, Comm, ErrorKind, Op, Result};
use farside_transport::Job;
use farside_transport::settings::Settings;
use farside_transport::sim::{Adapters, Control, Sim};
use farside_transport::survey::{Choice, Survey};
use nix::libc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

tests!(
    [rxe],
    [2],
    Script::Cases(&[
        cases!(@one every_device_carries_its_share, [2]),
        cases!(@one striping_allocates_nothing, [2]),
        cases!(@one a_flush_covers_every_rail, [2]),
        cases!(@one a_frame_follows_every_rail, [2]),
        cases!(@one revoking_waits_for_every_rail, [2]),
        cases!(@one a_flag_never_goes_back, [2]),
    ])
);

/// Long enough to be registered with no cache, and no multiple of anything.
const LEN: usize = (256 << 10) + 77;
const ROUNDS: u64 = 4;

/// Has the two ranks meet on their further rails. That takes a long transfer and some round trips.
fn warm_up(world: &Comm, lab: &Lab) -> Result<()> {
    let region = world.expose(vec![0u8; LEN], Access::Write);
    let remote = attach_all::<u8>(world, &region)?.swap_remove(lab.above(1));
    for _ in 0..if lab.is_simulated() { 8 } else { 3 } {
        remote.put(0, &pattern(0, LEN))?;
        world.barrier()?;
        lab.compute(Duration::from_millis(if lab.is_simulated() { 600 } else { 20 }));
    }
    world.barrier()
}

/// Checks that the rails which `carried` has counts for share each kind of long transfer about evenly.
/// Both ranks' counts are added, since either may be the one that moves the bytes.
fn check_shares(world: &Comm, lab: &Lab, carried: impl Fn() -> Vec<u64>) -> Result<()> {
    warm_up(world, lab)?;
    let check = |name: &str, operation: &mut dyn FnMut() -> Result<()>| -> Result<()> {
        lab.meet();
        let before = carried();
        lab.meet();
        (0..ROUNDS).try_for_each(|_| operation())?;
        world.barrier()?;
        let mut shares = Vec::from_iter(carried().iter().zip(before).map(|(now, then)| now - then));
        world.allreduce(&mut shares, Op::Sum)?;
        let even = shares.iter().sum::<u64>() / shares.len() as u64;
        assert!(shares.iter().all(|&share| 2 * share > even), "{name} are shared as {shares:?}");
        Ok(())
    };
    let (next, mut bytes) = (lab.above(1), pattern(lab.rank, LEN));
    let region = world.expose(bytes.clone(), Access::Write);
    let remote = attach_all::<u8>(world, &region)?.swap_remove(next);
    check("gets", &mut || remote.get(0, &mut bytes))?;
    assert_same(&bytes, &pattern(next, LEN), "a get");
    check("puts", &mut || remote.put(0, &pattern("put", LEN)))?;
    assert_same(&region.contents(), &pattern("put", LEN), "a put");
    check("messages", &mut || match lab.rank {
        0 => world.send(1, 0, &pattern("message", LEN)),
        _ => world.recv_into(0, 0, &mut bytes).map(|_| {
            assert_same(&bytes, &pattern("message", LEN), "a message");
        }),
    })?;
    let mut plan = world.plan_broadcast::<u8>(4 * LEN, 0)?;
    check("edges", &mut || plan.start().and_then(|()| plan.wait().map(drop)))?;
    let mut sums = vec![1u64; LEN];
    check("blocking edges", &mut || world.allreduce(&mut sums, Op::Sum))?;
    assert!(sums.iter().all(|&sum| sum == 1 << ROUNDS));
    Ok(())
}

/// What a device says that it has sent: this process's bytes on the model NIC, and all packets on others.
fn sent_by(Choice { device, port, .. }: &Choice) -> u64 {
    if let Some(number) = device.strip_prefix("model") {
        // SAFETY: the model exports this function, with this signature.
        return unsafe {
            let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"model_nic_carried".as_ptr());
            let carried: Option<extern "C" fn(u32) -> u64> = std::mem::transmute(symbol);
            carried.unwrap()(number.parse().unwrap())
        };
    }
    // The kernel repeats a reading for about 10 ms, and a whole transfer may take less.
    std::thread::sleep(Duration::from_millis(30));
    let read = |counter| {
        std::fs::read_to_string(format!("/sys/class/infiniband/{device}/ports/{port}/{counter}"))
    };
    let count = read("hw_counters/sent_pkts").or_else(|_| read("counters/port_xmit_packets"));
    count.unwrap().trim().parse().unwrap()
}

fn every_device_carries_its_share(world: &Comm, lab: &Lab) -> Result<()> {
    let mut rails = Survey::take(&Settings::from_env()?.0).rails?;
    rails.sort_by_key(|rail| rail.device.clone());
    if let Ok(expected) = std::env::var("CONFORMANCE_RAILS") {
        assert_eq!(rails.len().to_string(), expected, "the rails are {rails:?}");
    }
    check_shares(world, lab, || rails.iter().map(sent_by).collect())
}

fn striping_allocates_nothing(world: &Comm, lab: &Lab) -> Result<()> {
    warm_up(world, lab)?;
    let region = world.expose(vec![0u8; LEN], Access::Write);
    let (remote, mut bytes) = (attach_one::<u8>(world, 1, &region)?, pattern(0, LEN));
    let mut round = || {
        let before = ALLOCATIONS.load(Relaxed);
        remote.put(0, &bytes).and_then(|()| remote.flush())?;
        remote.get(0, &mut bytes).map(|()| ALLOCATIONS.load(Relaxed) - before)
    };
    let counts = (0..ROUNDS).map(|_| round()).collect::<Result<Vec<_>>>()?;
    assert!(counts.contains(&0), "every round allocates: {counts:?}");
    world.barrier()
}

/// The owner learns of the flush by no frame, which would cover the put by itself.
fn a_flush_covers_every_rail(world: &Comm, lab: &Lab) -> Result<()> {
    warm_up(world, lab)?;
    let region = world.expose(vec![0u8; LEN], Access::Write);
    let remote = attach_one::<u8>(world, 1, &region)?;
    for round in 0..ROUNDS {
        if lab.rank == 0 {
            remote.put(0, &pattern(round, LEN)).and_then(|()| remote.flush())?;
        }
        lab.meet();
        if lab.rank == 1 {
            assert_same(&region.contents(), &pattern(round, LEN), round);
        }
        lab.meet();
    }
    Ok(())
}

fn a_frame_follows_every_rail(world: &Comm, lab: &Lab) -> Result<()> {
    warm_up(world, lab)?;
    let region = world.expose(vec![0u8; LEN], Access::Write);
    let count = world.expose(vec![0u64], Access::Write);
    let (data, word) = (attach_one::<u8>(world, 1, &region)?, attach_one::<u64>(world, 1, &count)?);
    for round in 1..=ROUNDS {
        if lab.rank == 0 {
            data.put_signal(0, &pattern(round, LEN), &word, 0)?;
        } else {
            count.wait_until(0, round)?;
            assert_same(&region.contents(), &pattern(round, LEN), round);
        }
        world.barrier()?;
    }
    Ok(())
}

/// A share that came late would find no key, and fail the job.
fn revoking_waits_for_every_rail(world: &Comm, lab: &Lab) -> Result<()> {
    warm_up(world, lab)?;
    for round in 0..ROUNDS {
        let region = world.expose(pattern(round, LEN), Access::Read);
        let remote = attach_one::<u8>(world, 1, &region)?;
        if lab.rank == 1 {
            hear(world, 0)?;
            region.revoke()?.fill(0);
        } else {
            let get = || {
                let mut bytes = vec![0; LEN];
                remote.get(0, &mut bytes).map(|()| assert_same(&bytes, &pattern(round, LEN), round))
            };
            get().and_then(|()| tell(world, 1))?;
            let refusal = std::iter::repeat_with(get).find(Result::is_err).unwrap();
            assert_fails(refusal, ErrorKind::Key, "revoked");
        }
    }
    world.barrier()
}

/// A program may poll any word that it lets peers write, so none has relaxed ordering.
fn a_flag_never_goes_back(world: &Comm, lab: &Lab) -> Result<()> {
    const LAST: u64 = 40;
    let region = world.expose(vec![0u64; LEN / 8], Access::Write);
    let remote = attach_all::<u64>(world, &region)?.swap_remove(lab.above(1));
    (1..=LAST).try_for_each(|value| remote.put(0, &[value]))?;
    lab.compute(Duration::from_millis(10));
    remote.flush()?;
    world.barrier()?;
    assert_eq!(region.revoke()?[0], LAST);
    Ok(())
}

/// Runs `main` on two ranks, whose nodes' ports are on those `networks`. Each rank's turn is another port.
fn simulate<R: Send>(
    sim: &Sim,
    seed: u64,
    networks: [&[u8]; 2],
    main: impl Fn(&Comm, &Lab, &Control) -> Result<R> + Sync,
) -> Vec<Result<R>> {
    let register = tempfile::tempfile().unwrap();
    sim.run(2, |mut node| {
        let (rank, control) = (node.bootstrap.rank(), node.control.clone());
        let nearest = rank % networks[rank].len();
        node.adapters = Adapters { networks: networks[rank].into(), nearest, ..node.adapters };
        let lab = Lab::new(Lane::Sim, (rank, 2), seed, register.try_clone().unwrap(), Some(node));
        lab.run(|world| main(world, &lab, &control))
    })
}

/// Tries a case on hostile devices, with two to four rails.
fn on_hostile_rails(name: &str, case: fn(&Comm, &Lab) -> Result<()>) {
    let name = format!("rails::{name}");
    for seed in Test::seeds_of(&name, 24, 1) {
        let networks = &[0, 1, 2, 3][..2 + seed as usize % 3];
        assert_seed_passes(&name, seed, networks, || {
            let main = |world: &Comm, lab: &Lab, _: &Control| case(world, lab);
            simulate(&Sim::new(seed), seed, [networks; 2], main)
                .into_iter()
                .for_each(Result::unwrap);
        });
    }
}

macro_rules! on_hostile_rails {
    ($($case:ident),+) => {$(
        mod $case {
            #[test]
            fn sim() {
                super::on_hostile_rails(concat!(stringify!($case), "::sim"), super::$case);
            }
        }
    )+};
}

on_hostile_rails!(
    a_flush_covers_every_rail,
    a_frame_follows_every_rail,
    revoking_waits_for_every_rail,
    a_flag_never_goes_back
);

#[test]
fn all_rails_that_meet_carry_their_share() {
    type OfEachRank<T> = [&'static [T]; 2];
    // The networks of each node's ports, and the ports that are to be used.
    let clusters: [(OfEachRank<u8>, OfEachRank<usize>); _] = [
        ([&[0, 0], &[0, 0]], [&[0, 1], &[1, 0]]),
        ([&[0, 1], &[0, 1]], [&[0, 1], &[0, 1]]),
        ([&[0; 4], &[0; 4]], [&[0, 1, 2, 3], &[1, 2, 3, 0]]),
        ([&[0, 1, 2], &[0, 1]], [&[0, 1], &[0, 1]]),
        ([&[0], &[0, 0]], [&[0], &[1]]),
        // The second ports are cabled to different networks.
        ([&[0, 1, 2], &[0, 3, 2]], [&[0, 2], &[0, 2]]),
    ];
    for ((networks, used), seed) in clusters.into_iter().zip(0..) {
        let main = |world: &Comm, lab: &Lab, control: &Control| {
            let used = used[lab.rank];
            check_shares(world, lab, || used.iter().map(|&port| control.carried(port)).collect())?;
            let mut idle = (0..networks[lab.rank].len()).filter(|port| !used.contains(port));
            assert!(idle.all(|port| control.carried(port) == 0), "{networks:?}");
            Ok(())
        };
        simulate(&Sim::new(seed).gentle(), seed, networks, main)
            .into_iter()
            .for_each(Result::unwrap);
    }
}

#[test]
fn short_transfers_and_atomics_stay_on_the_first_rail() {
    let main = |world: &Comm, lab: &Lab, control: &Control| {
        warm_up(world, lab)?;
        let before = control.carried(1);
        let region = world.expose(vec![0u64; LEN / 8], Access::Counter);
        let remote = attach_one::<u64>(world, 1, &region)?;
        for _ in 0..ROUNDS {
            remote.fetch_add(0, 1)?;
            world.allreduce(&mut [1u64; 100], Op::Sum)?;
        }
        assert!(before > 0 && control.carried(1) == before);
        assert_eq!(region.revoke()?[0], 2 * ROUNDS * lab.rank as u64);
        Ok(())
    };
    simulate(&Sim::new(0).gentle(), 0, [&[0, 1]; 2], main).into_iter().for_each(Result::unwrap);
}

#[test]
fn a_rail_that_fails_with_a_share_fails_the_job() {
    let main = |world: &Comm, lab: &Lab, control: &Control| {
        warm_up(world, lab)?;
        let region = world.expose(vec![0u8; LEN], Access::Write);
        let remote = attach_one::<u8>(world, 1, &region)?;
        if lab.rank == 0 {
            control.recable(1, 9);
            remote.put(0, &pattern(0, LEN))?;
        }
        world.barrier()
    };
    let origin = simulate(&Sim::new(0).gentle(), 0, [&[0, 1]; 2], main).remove(0);
    assert_fails(origin, ErrorKind::PeerFailed(1), "cannot reach rank 1");
}

/// Long puts to all ranks, on two rails, where a rank may have `bound` queue pairs. Returns the bytes
/// that second rails have carried, and the connections that were made.
fn put_to_all(sim: Sim, size: usize, bound: usize) -> (u64, u64) {
    // A rank leaves a quarter of what its device has to others.
    let claimed = (bound..).find(|claimed| claimed - claimed / 4 == bound).unwrap();
    let counts = sim.queue_pairs(claimed, claimed).run(size, |mut node| {
        node.adapters.networks = vec![0, 1];
        let control = node.control.clone();
        let job = Job::start_simulated(node).unwrap();
        let connections: Result<_> = farside::run_in(job, |world| {
            let (rank, window) = (world.rank(), world.window(vec![0u8; size * LEN])?);
            for round in 0..ROUNDS {
                window.fence()?;
                for to in (1..size).map(|distance| (rank + distance) % size) {
                    window.put(to, rank * LEN, &pattern((round, rank), LEN))?;
                }
                window.fence()?;
                control.compute(Duration::from_millis(600));
            }
            for (from, block) in window.free()?.chunks(LEN).enumerate().filter(|it| it.0 != rank) {
                assert_same(block, &pattern((ROUNDS - 1, from), LEN), (from, rank));
            }
            Ok(world.stats().connections)
        });
        assert!(control.most_queue_pairs() <= bound);
        (control.carried(1), connections.unwrap())
    });
    counts.into_iter().fold((0, 0), |sums, it| (sums.0 + it.0, sums.1 + it.1))
}

#[test]
fn a_further_rail_takes_only_queue_pairs_that_are_to_spare() {
    let gentle = || Sim::new(0).gentle();
    assert_eq!(put_to_all(gentle(), 2, 2), (0, 2));
    assert_eq!(put_to_all(gentle(), 4, 3), (0, 12));
    let (striped, connections) = put_to_all(gentle(), 4, 16);
    assert!(striped > 12 * LEN as u64 / 2 && connections == 24, "{striped}, {connections}");
}

/// Further rails connect while there is room, and must then make way for first ones.
#[test]
fn rails_share_a_bound_that_is_too_low_for_all() {
    let name = "rails::rails_share_a_bound_that_is_too_low_for_all";
    for seed in Test::seeds_of(name, 4, 1) {
        let bound = [2, 4, 6, 8][seed as usize % 4];
        assert_seed_passes(name, seed, bound, || put_to_all(Sim::new(seed), 7, bound));
    }
}
