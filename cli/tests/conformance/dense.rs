//! Jobs in which every rank talks to every other, and has too few queue pairs for that.

use crate::campaign::culprit;
use crate::data::{assert_same, pattern};
use crate::lab::Lab;
use crate::runner::{Test, assert_seed_passes};
use farside::{Access, Collective, Comm, Key, Rank, Result};
use farside_transport::Job;
use farside_transport::settings::Overrides;
use farside_transport::sim::{Fault, Sim};
use fastrand::Rng;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::sync::OnceLock;
use std::time::Duration;

/// The runner gives the jobs of this file so many queue pairs.
pub const CONNECTIONS: usize = 2;

cases! {
    device: [5],
    all_exchange_and_access_all: [5],
    long_messages_go_to_all: [5],
    a_lock_outlasts_its_connections: [5],
    a_rank_that_computes_answers_more_callers_than_it_has_room_for: [5],
}

fn all_exchange_and_access_all(world: &Comm, _: &Lab) -> Result<()> {
    exchange(world).and_then(|()| access(world))
}

fn exchange(world: &Comm) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let block = |from: Rank, to: Rank| vec![from * size + to; 1 + (from + 2 * to) % 5];
    let sent = Vec::from_iter((0..size).map(|to| block(rank, to)));
    let expected = Vec::from_iter((0..size).map(|from| block(from, rank)));
    let [sends, receives] = [&sent, &expected].map(|it| Vec::from_iter(it.iter().map(Vec::len)));
    let (alltoallv, room) = (Collective::alltoallv(&sends, &receives), receives.iter().sum());
    let (_, received) = world.start(&alltoallv, sent.concat(), vec![0; room])?.wait()?;
    assert_eq!(received, expected.concat());
    Ok(())
}

/// Puts to every rank.
fn access(world: &Comm) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let window = world.window(vec![0u64; size])?;
    window.fence()?;
    for to in (0..size).map(|round| (round + size - rank) % size) {
        window.put(to, rank, &[(rank * size + to) as u64])?;
    }
    window.fence()?;
    let expected = (0..size).map(|from| from * size + rank);
    assert!(window.free()?.into_iter().eq(expected.map(|it| it as u64)));
    Ok(())
}

/// These are read by RDMA, over all the rails that there are.
fn long_messages_go_to_all(world: &Comm, lab: &Lab) -> Result<()> {
    const LEN: usize = 140_000;
    for distance in (1..lab.size).flat_map(|it| [it; 2]) {
        let (to, from) = (lab.above(distance), lab.above(lab.size - distance));
        let mut send = world.plan_send(to, 0, pattern((lab.rank, to), LEN))?;
        send.start()?;
        assert_same(&world.recv_vec(from, 0)?.0, &pattern((from, lab.rank), LEN), from);
        send.wait()?;
    }
    Ok(())
}

/// While it holds the lock, a rank talks to all others, and so loses its connection to the lock.
fn a_lock_outlasts_its_connections(world: &Comm, lab: &Lab) -> Result<()> {
    let (window, mut count) = (world.window(vec![0u64])?, [0]);
    let region = world.expose(vec![0u64], Access::Counter);
    let keys = Collective::allgather(1);
    let (_, keys) = world.start(&keys, vec![region.key()], vec![region.key(); lab.size])?.wait()?;
    let counters = Result::<Vec<_>>::from_iter(keys.into_iter().map(|it| world.attach::<u64>(it)))?;
    window.lock(0, farside::Lock::Exclusive)?;
    window.get(0, 0, &mut count)?;
    window.flush(0)?;
    for counter in &counters {
        assert_eq!(counter.fetch_add(0, 1)?, count[0]);
    }
    window.put(0, 0, &[count[0] + 1])?;
    window.unlock(0)?;
    assert_eq!(window.free()?, [if lab.rank == 0 { lab.size as u64 } else { 0 }]);
    world.barrier()
}

fn a_rank_that_computes_answers_more_callers_than_it_has_room_for(
    world: &Comm,
    lab: &Lab,
) -> Result<()> {
    if lab.rank == 0 {
        let region = world.expose(vec![0u64], Access::Counter);
        lab.others().try_for_each(|rank| world.send(rank, 0, &[region.key()]))?;
        lab.meet();
        assert_eq!(region.revoke()?, [10 * (lab.size as u64 - 1)]);
    } else {
        let counter = world.attach::<u64>(world.recv::<Key>(0, 0)?)?;
        (0..10).try_for_each(|_| counter.fetch_add(0, 1).map(|_| lab.dawdle()))?;
        lab.meet();
    }
    Ok(())
}

// Its name keeps it from the model NIC, of which the kernel knows nothing.
tests!(
    @test #[ignore = "needs an RDMA device: run under soft-roce-ci/run"] the_kernel_confirms_the_bound,
    Rxe, [5], Script::Cases(&[cases!(@one count_queue_pairs, [5])])
);

fn count_queue_pairs(world: &Comm, lab: &Lab) -> Result<()> {
    all_exchange_and_access_all(world, lab)?;
    lab.settle(world)?;
    let shown =
        std::process::Command::new("rdma").args(["resource", "show", "qp"]).output().unwrap();
    let shown = String::from_utf8(shown.stdout).unwrap();
    // The kernel names the thread that made it.
    let is_ours = |line: &&str| {
        let thread = line.split_whitespace().skip_while(|&word| word != "pid").nth(1);
        thread.is_some_and(|it| std::fs::exists(format!("/proc/self/task/{it}")).unwrap())
    };
    let count = |kind| shown.lines().filter(is_ours).filter(|line| line.contains(kind)).count();
    assert!(count("type UD") == 1 && count("type RC") <= CONNECTIONS, "{shown}");
    assert!(shown.contains("type RC") && world.stats().connections >= lab.size as u64, "{shown}");
    world.barrier()
}

const STOP: Fault = Fault::Stop(Duration::from_secs(4));
const OUTAGE: Fault = Fault::Outage(Duration::from_secs(8));

/// The promised times to find a death across an open connection, and to give up opening one.
const DETECTION: Duration = Duration::from_secs(30);
const OPENING: Duration = Duration::from_secs(300);

/// Runs a simulated job whose devices have `queue_pairs` each. Each of the `faults` befalls some rank
/// early in the exchange. After a kill all must name the victim in time, and otherwise all must pass.
/// Returns whether that took the timeout for opening a connection, since none to the victim was left.
fn simulate(name: &str, seed: u64, (size, queue_pairs): (usize, usize), faults: &[Fault]) -> bool {
    // Each rank has several descriptors.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let mut rng = Rng::with_seed(seed);
    let victims = Vec::from_iter(faults.iter().map(|_| rng.usize(1..size)));
    let delay = Duration::from_micros(rng.u64(..300));
    // Every other device claims far more than it has.
    let claimed = if seed.is_multiple_of(2) { queue_pairs } else { 1 << 17 };
    let turns = 2000 * (size * size) as u64;
    let sim = Sim::new(seed).queue_pairs(queue_pairs, claimed).turn_limit(turns);
    // Only such devices wait for as long as they are told to.
    let sim = if faults.is_empty() { sim } else { sim.gentle().flight(Duration::from_micros(1)) };
    // Then receive queues do not grow, which would cost a large job many gigabytes.
    let sim = sim.locked_memory(32 << 20);
    let struck = OnceLock::new();
    let job = |mut node: farside_transport::sim::Node| {
        node.coll = Overrides::parse("alltoallv:direct").unwrap();
        let (control, rank) = (node.control.clone(), node.bootstrap.rank());
        let ending = farside::run_in(Job::start_simulated(node).unwrap(), |world| {
            world.barrier()?;
            for (&fault, _) in faults.iter().zip(&victims).filter(|it| *it.1 == world.rank()) {
                control.strike(delay, fault);
                struck.get_or_init(|| control.now() + delay);
            }
            exchange(world).and_then(|()| access(world))?;
            assert!(world.stats().connections >= size as u64 - 1);
            // A quick job would otherwise be over before its fault.
            control.compute(delay);
            Ok(())
        });
        assert!(control.most_queue_pairs() <= claimed - claimed / 4);
        let ended = control.now();
        // A FIN that crosses the victim's own fails only after all retries, and proves no death.
        let is_hidden = faults == [Fault::Kill] && rank == victims[0] && {
            control.compute(DETECTION);
            !control.is_connected()
        };
        (ending, ended, is_hidden)
    };
    let check = || {
        let endings = sim.run(size, job);
        let is_hidden = endings.iter().any(|&(.., is_hidden)| is_hidden);
        let promised = DETECTION + if is_hidden { OPENING } else { Duration::ZERO };
        let mut is_late = false;
        for (rank, (ending, at, _)) in endings.into_iter().enumerate() {
            match faults {
                [Fault::Kill] if rank == victims[0] => assert!(ending.is_err()),
                [Fault::Kill] => {
                    assert_eq!(culprit(&ending.unwrap_err()), victims[0]);
                    assert!(at < *struck.get().unwrap() + promised, "{at:?}");
                    is_late |= at >= *struck.get().unwrap() + DETECTION;
                }
                _ => ending.unwrap(),
            }
        }
        is_late
    };
    assert_seed_passes(name, seed, (size, queue_pairs, faults), check)
}

/// Makes tests that try so many seeds, with so many ranks and queue pairs for each.
macro_rules! simulations {
    ($($name:ident: $seeds:expr, $job:expr, $faults:expr;)+) => {$(
        #[test]
        fn $name() {
            let name = concat!("dense::", stringify!($name));
            // `SIM_SEEDS` is far too many for the large jobs.
            let seeds = Test::seeds_of(name, $seeds, 1).take(if $seeds > 1 { usize::MAX } else { 1 });
            let late = Vec::from_iter(seeds.clone().filter(|&seed| simulate(name, seed, $job, &$faults)));
            assert!(20 * late.len() <= seeds.count(), "no connection found the victim of {late:?}");
        }
    )+};
}

simulations! {
    a_small_job_passes: 4, (16, 6), [];
    a_small_job_outlasts_a_stop_and_an_outage: 2, (16, 8), [STOP, OUTAGE];
    a_small_job_names_a_killed_rank: 2, (16, 8), [Fault::Kill];
    a_job_of_128_outlasts_a_stop_and_an_outage_full_only: 1, (128, 64), [STOP, OUTAGE];
    a_job_of_1024_outlasts_a_stop_and_an_outage_full_only: 1, (1024, 256), [STOP, OUTAGE];
    a_job_of_1024_names_a_killed_rank_full_only: 1, (1024, 256), [Fault::Kill];
}
