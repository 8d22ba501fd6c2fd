//! Turns tables of cases into tests, and runs those as jobs.

use crate::dense::CONNECTIONS;
use crate::exposed::{STYLE, STYLE_MATTERS, STYLES};
use crate::lab::{Lab, Lane, NODE_SIZE, PASSED};
use farside::{Comm, Result};
use farside_transport::settings::Overrides;
use farside_transport::sim::{Adapters, Sim};
use std::env;
use std::fmt::Debug;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, Stdio};
use tempfile::NamedTempFile;

/// Makes tests of cases that run inside a job, each for the listed numbers of ranks. On a device
/// there is one job for each number in `device`, with all the cases that list it.
macro_rules! cases {
    (device: $device:expr, $($case:ident: $ranks:expr,)+) => {
        cases!(@lanes [shm simulated] $device, $($case: $ranks,)+);
    };
    (also rxm, device: $device:expr, $($case:ident: $ranks:expr,)+) => {
        cases!(device: $device, $($case: $ranks,)+);
        tests!([rxm], $device, Script::Cases(&[$(cases!(@one $case, $ranks)),+]));
    };
    (processes only, device: $device:expr, $($case:ident: $ranks:expr,)+) => {
        cases!(@lanes [shm] $device, $($case: $ranks,)+);
    };
    (@lanes $lanes:tt $device:expr, $($case:ident: $ranks:expr,)+) => {
        $(mod $case {
            use super::$case;
            tests!($lanes, $ranks, Script::Cases(&[cases!(@one $case, $ranks)]));
        })+
        tests!([rxe mixed ofi], $device, Script::Cases(&[$(cases!(@one $case, $ranks)),+]));
    };
    (@one $case:path, $ranks:expr) => {
        Case { name: stringify!($case), ranks: &$ranks, body: $case }
    };
}

/// Makes tests of cases that start and end their job themselves, by [`Lab::run`]. Each is a
/// job of its own on a device too, on the lanes and with the ranks that come first.
macro_rules! whole_jobs {
    ($lanes:tt: $device:expr, $($case:ident: $ranks:expr,)+) => {
        $(mod $case {
            tests!([shm simulated], $ranks, Script::WholeJob(super::$case));
            tests!($lanes, $device, Script::WholeJob(super::$case));
            tests!([ofi], $device, Script::WholeJob(super::$case));
        })+
    };
}

macro_rules! tests {
    ([$($lanes:ident)+], $ranks:expr, $script:expr) => { $(tests!($lanes, $ranks, $script);)+ };
    (shm, $($job:tt)+) => { tests!(@test shm, Shm, $($job)+); };
    (simulated, $($job:tt)+) => {
        tests!(@test sim, Sim, $($job)+);
        tests!(@test sim_without_atomics, SimWithoutAtomics, $($job)+);
        tests!(@test sim_short_of_memory, SimShortOfMemory, $($job)+);
    };
    (rxe, $($job:tt)+) => {
        tests!(@test #[ignore = "needs an RDMA device: run under soft-roce-ci/run"] rxe, Rxe, $($job)+);
    };
    (mixed, $($job:tt)+) => {
        tests!(@test #[ignore = "needs an RDMA device: run under soft-roce-ci/run"] mixed, Mixed, $($job)+);
    };
    (ofi, $($job:tt)+) => {
        tests!(@test ofi, Ofi, $($job)+);
        tests!(@test ofi_mixed, OfiMixed, $($job)+);
        tests!(@test #[ignore = "needs an RDMA device: run under soft-roce-ci/run"] rxm_full_only, Rxm, $($job)+);
    };
    (rxm, $($job:tt)+) => {
        tests!(@test #[ignore = "needs an RDMA device: run under soft-roce-ci/run"] rxm, Rxm, $($job)+);
    };
    (@test $(#[$ignore:meta])? $name:ident, $lane:ident, $ranks:expr, $script:expr) => {
        #[test]
        $(#[$ignore])?
        fn $name() {
            use crate::runner::*;
            let path = concat!(module_path!(), "::", stringify!($name));
            Test { path, lane: crate::lab::Lane::$lane, ranks: &$ranks, script: $script }.run();
        }
    };
}

/// Set in the ranks, to the file by which they meet.
const REGISTER: &str = "CONFORMANCE_REGISTER";
/// The words of a PMI-1 launcher to use in place of `farside run`, a line each. Its ranks must all
/// see `TMPDIR`.
const LAUNCHER: &str = "CONFORMANCE_LAUNCHER";
/// The interface that libfabric's `tcp` provider uses in place of loopback.
const INTERFACE: &str = "CONFORMANCE_INTERFACE";
/// Set in the ranks, to what they add to their seed.
const SHIFT: &str = "CONFORMANCE_SHIFT";
/// What a rank prints if another seed would have given its memory another style.
const STYLED: &str = "the style mattered";

/// Whether a job on `lane` runs on this machine's processors, and not in emulated guests.
pub fn is_on_host(lane: Lane) -> bool {
    matches!(lane, Lane::Shm | Lane::Ofi | Lane::OfiMixed) && env::var_os(LAUNCHER).is_none()
}

pub const TCP_ON_LOOPBACK: [(&str, &str); 3] = tcp_on("lo");

const fn tcp_on(interface: &str) -> [(&str, &str); 3] {
    [("FARSIDE_OFI_PROVIDER", "tcp"), ("FARSIDE_DEVICE", interface), ("FI_TCP_IFACE", interface)]
}

const DEFAULT_SEEDS: u64 = 6;

/// What a device may register on [`Lane::SimShortOfMemory`]: its own buffers, and a little more.
const LOCKED_MEMORY: usize = 448 << 10;

pub struct Case {
    pub name: &'static str,
    pub ranks: &'static [usize],
    pub body: fn(&Comm, &Lab) -> Result<()>,
}

/// What each rank does.
pub enum Script {
    Cases(&'static [Case]),
    WholeJob(fn(&Lab)),
}

impl Script {
    fn play(&self, lab: &Lab) {
        match self {
            Self::WholeJob(body) => body(lab),
            Self::Cases(cases) => {
                let cases = cases.iter().filter(|case| case.ranks.contains(&lab.size));
                let outcome = lab.run(|world| {
                    for (index, case) in cases.enumerate() {
                        if index > 0 {
                            lab.meet(); // so that no case sees another's traffic
                        }
                        case.play(world, lab);
                    }
                    Ok(())
                });
                outcome.unwrap();
            }
        }
    }
}

impl Case {
    fn play(&self, world: &Comm, lab: &Lab) {
        let (name, before) = (self.name, world.stats().work_requests);
        if lab.rank == 0 && !lab.is_simulated() {
            println!("starting {name}");
        }
        STYLE.set(STYLES[lab.seed as usize % STYLES.len()]);
        (self.body)(world, lab).unwrap_or_else(|error| panic!("{name}: {error}"));
        let posted = world.stats().work_requests - before;
        if lab.lane == Lane::Shm {
            assert_eq!(posted, 0, "{name} used a device");
        } else if lab.rank == lab.size - 1 && lab.rank > 0 && lab.are_apart(lab.rank - 1, lab.rank)
        {
            // Only a rank that is alone on its node is sure to need the network.
            assert!(posted > 0, "{name} posted no work request");
        }
    }
}

pub struct Test {
    pub path: &'static str,
    pub lane: Lane,
    pub ranks: &'static [usize],
    pub script: Script,
}

impl Test {
    pub fn run(&self) {
        self.run_forcing(&["auto".into()]);
    }

    /// Runs it with each of these values of `FARSIDE_COLL`. Simulations take them in turn.
    pub fn run_forcing(&self, values: &[String]) {
        if let Script::Cases(cases) = self.script {
            for Case { name, ranks, .. } in cases {
                assert!(ranks.iter().any(|size| self.ranks.contains(size)), "no job runs {name}");
            }
        }
        match (self.lane, env::var_os(REGISTER)) {
            (_, Some(register)) => {
                self.be_a_rank(File::options().read(true).append(true).open(register).unwrap())
            }
            (
                Lane::Shm | Lane::Rxe | Lane::Mixed | Lane::Ofi | Lane::OfiMixed | Lane::Rxm,
                None,
            ) => {
                for coll in values {
                    self.ranks.iter().for_each(|&size| self.launch_in_each_style(size, coll));
                }
            }
            (_, None) => Self::seeds_of(self.name(), DEFAULT_SEEDS.max(values.len() as u64), 1)
                .for_each(|seed| self.simulate(seed, &values[seed as usize % values.len()])),
        }
    }

    /// As the test harness knows it: without the crate's.
    fn name(&self) -> &str {
        self.path.split_once("::").unwrap().1
    }

    /// Tests start from different seeds, so that together they meet many devices.
    fn first_seed(name: &str) -> u64 {
        name.bytes().fold(0, |hash, byte| (hash * 31 + u64::from(byte)) % 1_000_003)
    }

    /// The seeds of a test that tries `usual` of them, or else `weight` times `SIM_SEEDS`.
    pub fn seeds_of(name: &str, usual: u64, weight: u64) -> std::ops::Range<u64> {
        let (first, count) = match number("SIM_SEED") {
            Some(seed) => (seed, 1),
            None => (Self::first_seed(name), number("SIM_SEEDS").map_or(usual, |it| it * weight)),
        };
        assert!(count > 0, "SIM_SEEDS=0 would test nothing");
        first..first + count
    }

    fn launch_in_each_style(&self, size: usize, coll: &str) {
        let is_largest = self.ranks.iter().all(|&other| other <= size);
        if self.launch(size, coll, 0) && self.lane == Lane::Shm && is_largest {
            (1..STYLES.len()).for_each(|shift| _ = self.launch(size, coll, shift));
        }
    }

    /// Starts this same test as the ranks of a job, and says whether its style mattered.
    fn launch(&self, size: usize, coll: &str, shift: usize) -> bool {
        let register = NamedTempFile::new().unwrap();
        let seconds = match self.lane {
            _ if self.path.contains("full_only") => "3000",
            lane if is_on_host(lane) => "120",
            _ => "300",
        };
        let mut job = Command::new("timeout");
        job.args(["--foreground", "--verbose", "--kill-after=10", seconds]);
        match env::var(LAUNCHER) {
            Ok(words) => job.args(words.lines()),
            Err(_) => job.args([env!("CARGO_BIN_EXE_farside"), "run"]),
        };
        job.args(["-n", &size.to_string()]);
        let is_whole_job = matches!(self.script, Script::WholeJob(_));
        if is_whole_job {
            job.args(["--bind", "none", "--grace", seconds]);
        }
        job.arg(env::current_exe().unwrap());
        job.args(["--exact", self.name(), "--include-ignored", "--nocapture", "--quiet"]);
        let (transport, node_size) = match self.lane {
            Lane::Shm => ("shm", "auto".into()),
            Lane::Mixed | Lane::OfiMixed => ("auto", NODE_SIZE.to_string()),
            Lane::Ofi | Lane::Rxm => ("ofi", "1".into()),
            // With a node for each rank, only the network can tell of a death.
            _ => ("verbs", "1".into()),
        };
        job.env("FARSIDE_TRANSPORT", transport).env("FARSIDE_NODE_SIZE", node_size);
        if self.name().starts_with("workers::") {
            job.env("FARSIDE_WORKERS", crate::workers::COUNT.to_string());
        }
        // Their counts would depend on when the further rails connect.
        if self.name().starts_with("costs::") || self.name().starts_with("verbs_costs::") {
            job.env("FARSIDE_RAILS", "1");
        }
        if self.name().starts_with("dense::") {
            job.env("FARSIDE_CONNECTIONS", CONNECTIONS.to_string());
        }
        // Only the cases that time a death wait out the default, of 15 s.
        if !self.name().starts_with("faults::") && env::var_os("FARSIDE_ACK_TIMEOUT").is_none() {
            job.env("FARSIDE_ACK_TIMEOUT", "16");
        }
        job.env("FARSIDE_COLL", coll).env(SHIFT, shift.to_string());
        match self.lane {
            // No RDMA device has an interface's name, so `auto` passes over verbs on any machine.
            Lane::Ofi | Lane::OfiMixed => {
                job.envs(tcp_on(&env::var(INTERFACE).unwrap_or("lo".into())))
            }
            Lane::Rxm => job.env("FARSIDE_OFI_PROVIDER", "verbs;ofi_rxm"),
            _ => &mut job,
        };
        let ended = job.env(REGISTER, register.path()).stdin(Stdio::null()).output().unwrap();

        let [out, err] = [&ended.stdout, &ended.stderr].map(|text| String::from_utf8_lossy(text));
        let (passed, status) = (out.matches(PASSED).count(), ended.status);
        let may_fail = is_whole_job && status.code() != Some(124);
        assert!(
            passed == size && (status.success() || may_fail),
            "{passed} of {size} ranks passed, and the job ended with {status}\n{out}\n{err}"
        );
        out.contains(STYLED)
    }

    fn be_a_rank(&self, register: File) {
        let [rank, size] = ["PMI_RANK", "PMI_SIZE"].map(|name| number(name).unwrap() as usize);
        let seed = Self::first_seed(self.name()) + size as u64 + number(SHIFT).unwrap();
        let lab = Lab::new(self.lane, (rank, size), seed, register, None);
        self.script.play(&lab);
        println!("{PASSED} {}", if STYLE_MATTERS.get() { STYLED } else { "" });
    }

    fn simulate(&self, seed: u64, coll: &str) {
        let size = self.ranks[seed as usize % self.ranks.len()];
        let sim = match self.lane {
            Lane::SimWithoutAtomics => Sim::new(seed).atomics(false),
            Lane::SimShortOfMemory => Sim::new(seed).locked_memory(LOCKED_MEMORY),
            _ => Sim::new(seed).atomics(true).swaps_replies(seed.is_multiple_of(2)),
        };
        // With two connections, a rank may die with none open. That takes 300 s to find.
        let is_short = self.lane == Lane::SimShortOfMemory && !self.name().starts_with("faults::");
        let is_bounded = is_short || self.name().starts_with("dense::");
        let sim = if is_bounded { sim.queue_pairs(CONNECTIONS, CONNECTIONS) } else { sim };
        let register = tempfile::tempfile().unwrap();
        let run = || {
            sim.run(size, |mut node| {
                node.coll = Overrides::parse(coll).unwrap_or_default();
                let (rank, register) = (node.bootstrap.rank(), register.try_clone().unwrap());
                if seed % 2 == 1 && self.lane != Lane::SimShortOfMemory {
                    node.adapters = Adapters::draw(seed, rank);
                }
                self.script.play(&Lab::new(self.lane, (rank, size), seed, register, Some(node)));
            })
        };
        assert_seed_passes(self.name(), seed, format_args!("{size} ranks"), run);
    }
}

/// If `run` panics, this says how to replay it.
pub fn assert_seed_passes<R>(
    test: &str,
    seed: u64,
    setting: impl Debug,
    run: impl FnOnce() -> R,
) -> R {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
        panic!(
            "seed {seed} failed with {setting:?}. Replay it with\n\
             SIM_SEED={seed} cargo test -p farside-cli --test conformance -- --exact {test}"
        )
    })
}

/// The value of an environment variable, unless it is unset or empty.
fn number(name: &str) -> Option<u64> {
    let text = env::var(name).ok().filter(|text| !text.trim().is_empty())?;
    Some(text.trim().parse().unwrap_or_else(|_| panic!("{name}={text:?} is not a whole number")))
}
