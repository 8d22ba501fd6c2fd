//! A target that is computing.

use super::cases::End;
use super::timing::Workload;
use farside::{Access, Comm, Result};
use std::time::{Duration, Instant};

/// After this long a busy target enters the library, where it learns if the job has failed.
const BUSY_MAX: Duration = Duration::from_secs(5);

/// Some work, during which rank 1 spins outside the library until rank 0 tells it to stop.
pub struct Busy<W> {
    work: W,
    batches: End<u64, farside::Buffer<u64>>,
    batch: u64,
}

impl<W> Busy<W> {
    pub fn new(world: &Comm, work: W) -> Result<Self> {
        Ok(Self { work, batches: End::new(world, world.allocate(1)?, Access::Write)?, batch: 0 })
    }
}

impl<W: Workload> Workload for Busy<W> {
    fn prepare(&mut self, value: f64) -> Result<()> {
        self.work.prepare(value)
    }

    fn run(&mut self, count: usize) -> Result<()> {
        self.batch += 1;
        self.work.run(count)?;
        match &self.batches {
            End::Origin(batches) => batches.put(0, &[self.batch]).and_then(|()| batches.flush())?,
            End::Target(batches) => {
                let (mut ended, began) = ([0], Instant::now());
                while ended != [self.batch] && began.elapsed() < BUSY_MAX {
                    batches.read(0, &mut ended)?; // a plain load, which makes no progress
                }
                batches.wait_until(0, self.batch)?;
            }
            End::Bystander => {}
        }
        Ok(())
    }

    fn verify(&mut self, value: f64) -> Result<bool> {
        self.work.verify(value)
    }
}
