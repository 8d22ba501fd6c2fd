//! The cases that settings are judged by, as a rank of a job runs them.

use crate::bench::cases::{self, Messages, WINDOW, all_are};
use crate::bench::timing::{Timer, Workload};
use crate::failure::{Failure, Result};
use farside::{Collective, Comm, Op::Max, Pod};
use farside_transport::settings::syntax::{show_size, size};
use rustix::time::{ClockId, clock_gettime};
use std::fmt;
use std::io::Write;
use std::str::FromStr;
use std::time::Duration;

/// A collective that has a choice of algorithms, and a size to choose by.
pub struct Pattern {
    pub name: &'static str,
    /// Whether a buffer holds a block for each rank.
    pub has_blocks: bool,
    /// Builds the collective for a number of elements. `None` for the barrier.
    describe: Option<fn(usize) -> Collective<f64>>,
}

#[rustfmt::skip]
pub static COLLECTIVES: [Pattern; 11] = [
    Pattern { name: "barrier", has_blocks: false, describe: None },
    Pattern { name: "broadcast", has_blocks: false, describe: Some(|len| Collective::broadcast(len, 0)) },
    Pattern { name: "gather", has_blocks: true, describe: Some(|len| Collective::gather(len, 0)) },
    Pattern { name: "scatter", has_blocks: true, describe: Some(|len| Collective::scatter(len, 0)) },
    Pattern { name: "allgather", has_blocks: true, describe: Some(Collective::allgather) },
    Pattern { name: "alltoall", has_blocks: true, describe: Some(Collective::alltoall) },
    Pattern { name: "reduce", has_blocks: false, describe: Some(|len| Collective::reduce(len, Max, 0)) },
    Pattern { name: "allreduce", has_blocks: false, describe: Some(|len| Collective::allreduce(len, Max)) },
    Pattern { name: "reduce_scatter", has_blocks: true, describe: Some(|len| Collective::reduce_scatter_block(len, Max)) },
    Pattern { name: "scan", has_blocks: false, describe: Some(|len| Collective::scan(len, Max)) },
    Pattern { name: "exscan", has_blocks: false, describe: Some(|len| Collective::exscan(len, Max)) },
];

#[derive(Clone, Copy)]
pub enum Kind {
    /// A message and its answer.
    Ping,
    /// Many messages and one answer.
    Stream,
    /// A barrier that rank 0 comes late to.
    Late,
    Planned(&'static Pattern),
    Blocking(&'static Pattern),
}

/// A kind of work and its size: in bytes, or for [`Kind::Late`] in microseconds.
#[derive(Clone, Copy)]
pub struct Case(pub Kind, pub usize);

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = show_size(self.1);
        match self.0 {
            Kind::Ping => write!(f, "ping:{size}"),
            Kind::Stream => write!(f, "stream:{size}"),
            Kind::Late => write!(f, "late_us:{}", self.1),
            Kind::Planned(pattern) => write!(f, "{}:{size}", pattern.name),
            Kind::Blocking(pattern) => write!(f, "blocking_{}:{size}", pattern.name),
        }
    }
}

impl FromStr for Case {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let number = text.split_once(':').and_then(|(_, number)| size(number, ..=1 << 30));
        let collectives = COLLECTIVES.iter().flat_map(|it| [Kind::Planned(it), Kind::Blocking(it)]);
        let kinds = [Kind::Ping, Kind::Stream, Kind::Late].into_iter().chain(collectives);
        let mut cases = kinds.filter_map(|kind| Some(Self(kind, number?)));
        cases.find(|case| case.to_string() == text).ok_or("there is no such case")
    }
}

/// Rank 0 prints the nanoseconds of each case, one to a line.
pub fn measure(cases: &[Case], quick: bool) -> Result<()> {
    farside::run::<_, Failure>(|world| {
        let mut timer = Timer::new(world, Duration::from_millis(if quick { 0 } else { 10 }))?;
        for case in cases {
            let nanoseconds = case.time(&mut timer)?;
            if world.rank() == 0 {
                writeln!(std::io::stdout(), "{nanoseconds}")?;
            }
        }
        Ok(())
    })
}

impl Case {
    fn time(self, timer: &mut Timer<'_>) -> Result<f64> {
        let (Self(kind, size), world) = (self, timer.world);
        match kind {
            Kind::Ping => timer.time(size, Messages::new(world, size, 1)),
            Kind::Stream => timer.time(size, Messages::new(world, size, WINDOW)),
            // A huge size makes the timer measure one operation per batch.
            Kind::Late => timer.time(usize::MAX, Late(world, Duration::from_micros(size as u64))),
            Kind::Planned(pattern) | Kind::Blocking(pattern) => {
                // Every rank gives the same value, and gets it back. An exscan leaves rank 0 its zeros.
                let factor = if pattern.name == "exscan" && world.rank() == 0 { 0.0 } else { 1.0 };
                match pattern.describe {
                    Some(describe) => self.time_collective(timer, describe(size / 8), factor),
                    None => self.time_collective(timer, Collective::barrier(), factor),
                }
            }
        }
    }

    fn time_collective<T: Pod>(
        self,
        timer: &mut Timer<'_>,
        collective: Collective<T>,
        factor: f64,
    ) -> Result<f64> {
        let world = timer.world;
        let mut plan = world.plan(&collective)?;
        if let Kind::Planned(_) = self.0 {
            return timer.time(self.1, cases::Collective { plan, factor });
        }
        let (send, recv) = plan.buffers()?;
        let [send, recv] = [send, recv].map(|buffer| vec![0.0; size_of_val(buffer) / 8]);
        timer.time(self.1, Blocking { world, collective, send, recv, factor })
    }
}

struct Blocking<'a, T> {
    world: &'a Comm,
    collective: Collective<T>,
    send: Vec<f64>,
    recv: Vec<f64>,
    factor: f64,
}

impl<T: Pod> Workload for Blocking<'_, T> {
    fn prepare(&mut self, value: f64) -> farside::Result<()> {
        self.send.fill(value);
        Ok(())
    }

    fn run(&mut self, count: usize) -> farside::Result<()> {
        let (send, recv) =
            (bytemuck::cast_slice(&self.send), bytemuck::cast_slice_mut(&mut self.recv));
        (0..count).try_for_each(|_| self.world.run(&self.collective, send, recv))
    }

    fn verify(&mut self, value: f64) -> farside::Result<bool> {
        Ok(all_are(&self.recv, value * self.factor))
    }
}

/// A barrier before which rank 0 uses this much CPU time. The time thus grows both when waiters wake
/// slowly and when their spinning takes rank 0's core.
struct Late<'a>(&'a Comm, Duration);

impl Workload for Late<'_> {
    fn prepare(&mut self, _: f64) -> farside::Result<()> {
        Ok(())
    }

    fn run(&mut self, count: usize) -> farside::Result<()> {
        let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        (0..count).try_for_each(|_| {
            if self.0.rank() == 0 {
                let end = used() + self.1;
                while used() < end {}
            }
            self.0.barrier()
        })
    }

    fn verify(&mut self, _: f64) -> farside::Result<bool> {
        Ok(true)
    }
}
