//! Thousands of simulated jobs, each with a fault at a moment that its seed chooses.
//!
//! Whatever a call returns without an error must be right, and no job may hang.

use crate::data::{assert_same, pattern};
use crate::runner::{Test, assert_seed_passes};
use farside::{Comm, Error, ErrorKind, Lock, Op, Plan, Rank, Result, Window};
use farside_transport::Job;
use farside_transport::sim::{Adapters, Control, Fault, Sim};
use fastrand::Rng;
use std::time::Duration;

/// How soon every rank knows of a death, once all have talked: on devices that give up within a
/// second, and on those that wait for as long as they are told to by default.
const PROMISED: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(30)];

/// What all ranks of a job agree on.
#[derive(Clone, Copy, Debug)]
struct Scenario {
    seed: u64,
    size: usize,
    victim: Rank,
    /// From the barrier before the rounds.
    delay: Duration,
    has_default_timeout: bool,
}

impl Scenario {
    fn draw(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let (size, longest) = (rng.usize(2..=5), 1000 << rng.u32(..12));
        Self {
            seed,
            size,
            victim: rng.usize(..size),
            delay: Duration::from_nanos(rng.u64(..longest)),
            has_default_timeout: false,
        }
    }

    /// Runs `main` on each rank. Returns how each job ended, and when.
    fn run(
        self,
        main: impl Fn(&Comm, &Control) -> Result<()> + Sync,
    ) -> Vec<(Result<()>, Duration)> {
        let sim = Sim::new(self.seed)
            .short_reads(self.seed.is_multiple_of(5))
            .time_limit(Duration::from_secs(2000));
        let sim = if self.has_default_timeout { sim.gentle() } else { sim };
        sim.run(self.size, |mut node| {
            if self.seed % 2 == 1 {
                node.adapters = Adapters::draw(self.seed, node.bootstrap.rank());
            }
            let control = node.control.clone();
            let job = Job::start_simulated(node).expect("the job starts");
            (farside::run_in(job, |world| main(world, &control)), control.now())
        })
    }

    /// Plays until a call fails, with `fault` at the victim. Checks that all ranks blame one of the
    /// `guilty` in time, and go on doing so.
    fn play_to_the_end(self, fault: Fault, guilty: &[Rank]) {
        let struck = std::sync::OnceLock::new();
        let endings = self.run(|world, control| {
            let mut game = Game::new(world, self.seed)?;
            let error = world.barrier().err().unwrap_or_else(|| {
                if world.rank() == self.victim {
                    control.strike(self.delay, fault);
                    struck.get_or_init(|| control.now() + self.delay);
                }
                (0..).find_map(|round| game.play(round).err()).unwrap()
            });
            assert_eq!(world.barrier().unwrap_err().to_string(), error.to_string());
            Err(error)
        });
        for (rank, (ending, at)) in endings.into_iter().enumerate() {
            let error = ending.unwrap_err();
            if fault != Fault::Kill || rank != self.victim {
                assert!(guilty.contains(&culprit(&error)), "rank {rank}: {error}");
                let promised = PROMISED[usize::from(self.has_default_timeout)];
                assert!(at < *struck.get().unwrap() + promised, "rank {rank} knew at {at:?}");
            }
        }
    }

    /// Plays a few rounds and ends the job, with `fault` at any moment from its start.
    fn play_briefly(self, fault: Fault) -> impl Iterator<Item = Result<()>> {
        let endings = self.run(|world, control| {
            if world.rank() == self.victim {
                control.strike(8 * self.delay, fault);
            }
            let mut game = Game::new(world, self.seed)?;
            (0..3).try_for_each(|round| game.play(round))?;
            world.barrier() // the window must last until all have finished with it
        });
        endings.into_iter().map(|(ending, _)| ending)
    }
}

#[track_caller]
pub fn culprit(error: &Error) -> Rank {
    let ErrorKind::PeerFailed(rank) = error.kind() else { panic!("{:?}: {error}", error.kind()) };
    assert!(error.to_string().contains(&format!("rank {rank}")), "{error}");
    rank
}

/// Rounds of messages, collectives and one-sided access, in an order that follows from the seed.
struct Game<'a> {
    world: &'a Comm,
    rng: Rng,
    window: Option<Window<u8>>,
    plan: Option<Plan<u8>>,
    len: usize,
}

impl<'a> Game<'a> {
    /// A seed leaves out what takes long to make, unless it is to use it.
    fn new(world: &'a Comm, seed: u64) -> Result<Self> {
        let mut rng = Rng::with_seed(seed);
        let len = [1, 8, 300, 9000][rng.usize(..4)];
        let window = (rng.u8(..3) == 0).then(|| world.window(vec![0; len])).transpose()?;
        let plan = (rng.u8(..3) == 0).then(|| world.plan_allgather(len)).transpose()?;
        Ok(Self { world, rng, window, plan, len })
    }

    fn play(&mut self, round: usize) -> Result<()> {
        let Self { world, len, .. } = *self;
        let (rank, size) = (world.rank(), world.size());
        let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
        let data = |rank: Rank| pattern((round, rank), len);
        match (self.rng.u8(..3), &self.window, &mut self.plan) {
            (0, Some(window), _) => {
                let (owner, mut found) = (self.rng.usize(..size), vec![0; len]);
                window.lock(owner, Lock::Exclusive)?;
                window.put(owner, 0, &data(rank))?;
                window.flush(owner)?;
                window.get(owner, 0, &mut found)?;
                window.unlock(owner)?;
                assert_same(&found, &data(rank), "under the lock");
            }
            (1, _, Some(plan)) => {
                plan.send_buf()?.copy_from_slice(&data(rank));
                plan.start()?;
                assert_same(plan.wait()?, &Vec::from_iter((0..size).flat_map(data)), "the plan");
            }
            (2, ..) => {
                let sum = farside::Collective::allreduce(2, Op::Sum);
                let sums = world.start_in_place(&sum, vec![1, round])?.wait()?;
                assert_eq!(sums, [size, size * round]);
            }
            _ => {}
        }
        let mut send = world.plan_send(next, 0, data(rank))?;
        send.start()?;
        assert_same(&world.recv_vec(previous, 0)?.0, &data(previous), "the message");
        send.wait().map(drop)
    }
}

/// Makes a test that tries so many seeds.
macro_rules! campaigns {
    ($($name:ident: $seeds:expr => $check:expr;)+) => {$(
        #[test]
        fn $name() {
            let (name, check): (_, fn(Scenario)) = (concat!("campaign::", stringify!($name)), $check);
            for seed in Test::seeds_of(name, $seeds, $seeds / 10) {
                let scenario = Scenario::draw(seed);
                assert_seed_passes(name, seed, scenario, || check(scenario));
            }
        }
    )+};
}

campaigns! {
    all_ranks_name_one_that_is_killed: 1100 => |it| it.play_to_the_end(Fault::Kill, &[it.victim]);
    all_ranks_name_an_end_of_a_link_that_breaks: 600 => |it| {
        let other = (it.victim + 1) % it.size;
        it.play_to_the_end(Fault::Cut(other), &[it.victim, other]);
    };
    a_stop_at_any_moment_changes_nothing: 280 => |it| {
        let pause = Duration::from_millis(1 << (it.seed % 13));
        it.play_briefly(Fault::Stop(pause)).for_each(Result::unwrap);
    };
    an_outage_of_8_s_changes_nothing: 20 => |it| {
        let it = Scenario { has_default_timeout: true, ..it };
        it.play_briefly(Fault::Outage(Duration::from_secs(8))).for_each(Result::unwrap);
    };
    a_death_is_named_in_30_s_by_default: 20 => |it| {
        Scenario { has_default_timeout: true, ..it }.play_to_the_end(Fault::Kill, &[it.victim]);
    };
    // Most of these wait out a first contact, which takes far longer to simulate.
    a_kill_while_the_job_connects_or_ends_hangs_nobody: 20 => |it| {
        let others = it.play_briefly(Fault::Kill).enumerate().filter(|(rank, _)| *rank != it.victim);
        others.filter_map(|(_, ending)| ending.err()).for_each(|error| _ = culprit(&error));
    };
}
