//! How a case is timed.

use crate::failure::{Failure, Result};
use farside::{Comm, Op::Max, Plan};
use std::time::{Duration, Instant};

/// Operations on more bytes than this are timed one at a time, on freshly written input.
const BATCHED_BYTES_MAX: usize = 1024;
/// A batch of smaller ones lasts about this long, so that the cost of reading the clock is negligible.
const BATCH_NANOSECONDS: f64 = 2e5;
const BATCHES_MIN: usize = 5;
const BATCHES_MAX: usize = 41;

/// What one rank does in a case. `value` differs from batch to batch.
pub trait Workload {
    /// Writes the input. This is not timed.
    fn prepare(&mut self, value: f64) -> farside::Result<()>;

    /// Does the operation `count` times.
    fn run(&mut self, count: usize) -> farside::Result<()>;

    /// Returns whether the result is right. This is not timed.
    fn verify(&mut self, value: f64) -> farside::Result<bool>;
}

pub struct Timer<'a> {
    pub world: &'a Comm,
    slowest: Plan<f64>,
    /// The time to spend on the batches of one case.
    budget: Duration,
    batches: u32,
}

impl<'a> Timer<'a> {
    pub fn new(world: &'a Comm, budget: Duration) -> Result<Self> {
        Ok(Self { world, slowest: world.plan_allreduce(1, Max)?, budget, batches: 0 })
    }

    /// The median nanoseconds of one operation. Every rank gets the same.
    pub fn time(&mut self, bytes: usize, mut work: impl Workload) -> Result<f64> {
        self.batch(&mut work, 2)?; // connects, and faults the pages in
        let count = match bytes {
            ..=BATCHED_BYTES_MAX => {
                1 + (BATCH_NANOSECONDS / self.batch(&mut work, 16)?.max(1.0)) as usize
            }
            _ => 1,
        };
        let (mut times, mut left) = (Vec::new(), self.budget.as_nanos() as f64);
        while times.len() < BATCHES_MIN || times.len() < BATCHES_MAX && left > 0.0 {
            let each = self.batch(&mut work, count)?;
            left -= each * count as f64;
            times.push(each);
        }
        times.sort_by(f64::total_cmp);
        let median = times[times.len() / 2];
        self.world.barrier()?;
        Ok(median)
    }

    fn batch(&mut self, work: &mut impl Workload, count: usize) -> Result<f64> {
        self.batches += 1;
        let value = f64::from(self.batches);
        work.prepare(value)?;
        self.world.barrier()?;
        let began = Instant::now();
        work.run(count)?;
        self.slowest.send_buf()?[0] = began.elapsed().as_nanos() as f64;
        self.slowest.start()?;
        let slowest = self.slowest.wait()?[0];
        if !work.verify(value)? {
            return Err(Failure::new(format!("rank {} got a wrong result", self.world.rank())));
        }
        self.world.barrier()?;
        Ok(slowest / count as f64)
    }
}
