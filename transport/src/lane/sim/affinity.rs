//! Keeps a simulation's threads on one CPU.
//!
//! Only one of them runs at a time, and waking a thread on another CPU costs more than most turns do.

use super::lock;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use std::sync::Mutex;

/// The simulations of this process that are on each CPU.
static LOAD: Mutex<[usize; CpuSet::MAX_CPU]> = Mutex::new([0; CpuSet::MAX_CPU]);

/// Until this is dropped, its thread and the threads that it spawns run on one CPU.
pub(super) struct OneCpu {
    cpu: usize,
    allowed: CpuSet,
}

impl OneCpu {
    /// Takes the CPU with the fewest simulations, and among those prefers the current one.
    pub fn take() -> Option<Self> {
        let (allowed, current) = (sched_getaffinity(None).ok()?, sched_getcpu());
        let mut load = lock(&LOAD);
        let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
        let cpu = cpus.min_by_key(|&cpu| (load[cpu], cpu != current))?;
        let mut only = CpuSet::new();
        only.set(cpu);
        sched_setaffinity(None, &only).ok()?;
        load[cpu] += 1;
        Some(Self { cpu, allowed })
    }
}

impl Drop for OneCpu {
    fn drop(&mut self) {
        lock(&LOAD)[self.cpu] -= 1;
        let _ = sched_setaffinity(None, &self.allowed);
    }
}
