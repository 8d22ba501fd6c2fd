//! Which CPUs each rank may run on.
//!
//! Invariant: ranks get only CPUs that the launcher may use, and the hardware threads of a core
//! that the topology knows are never split between ranks.

use crate::failure::{Failure, Result};
use farside_transport::topology::{Cpus, Topology};
use rustix::thread::CpuSet;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Bind {
    /// An equal run of neighbouring cores for each rank; unbound if ranks outnumber cores
    Share,
    /// One core for each rank; round-robin if ranks outnumber cores
    Core,
    /// Every rank may use them all
    None,
}

impl Bind {
    /// The CPUs of each of `size` ranks. `None` leaves a rank with the launcher's.
    pub fn assign(self, size: usize) -> Result<Vec<Option<CpuSet>>> {
        if self == Self::None {
            return Ok(vec![None; size]);
        }
        let allowed = Cpus::allowed().map_err(|cause| {
            Failure::new(format!("cannot learn which CPUs to use: {cause}. Try `--bind none`"))
        })?;
        let cores = Topology::of_cpus().cores(allowed);
        Ok((0..size).map(|rank| self.pick(&cores, rank, size).map(cpu_set)).collect())
    }

    fn pick(self, cores: &[Cpus], rank: usize, size: usize) -> Option<&[Cpus]> {
        match self {
            // Spare cores fall between the shares. So when the packages divide the ranks evenly,
            // no share crosses from one to the next.
            Self::Share if size <= cores.len() => {
                Some(&cores[rank * cores.len() / size..][..cores.len() / size])
            }
            Self::Core => Some(&cores[rank % cores.len()..][..1]),
            Self::Share | Self::None => None,
        }
    }
}

fn cpu_set(cores: &[Cpus]) -> CpuSet {
    let mut set = CpuSet::new();
    cores.iter().flat_map(|core| core.iter()).for_each(|cpu| set.set(cpu));
    set
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two packages whose CPUs alternate, each with three cores whose threads are six apart.
    fn assigned(bind: Bind, size: usize) -> Vec<Vec<usize>> {
        let cores = [0, 2, 4, 1, 3, 5].map(|cpu| Cpus::from_iter([cpu, cpu + 6]));
        let share = |rank| bind.pick(&cores, rank, size).unwrap_or_default();
        (0..size).map(|rank| share(rank).iter().flat_map(|core| core.iter()).collect()).collect()
    }

    #[test]
    fn shares_are_equal_and_keep_cores_and_packages_together() {
        assert_eq!(assigned(Bind::Share, 2), [[0, 6, 2, 8, 4, 10], [1, 7, 3, 9, 5, 11]]);
        assert_eq!(assigned(Bind::Share, 4), [[0, 6], [2, 8], [1, 7], [3, 9]]);
        assert_eq!(assigned(Bind::Share, 7), [[0; 0]; 7]);
    }

    #[test]
    fn cores_go_round() {
        assert_eq!(assigned(Bind::Core, 8)[5..], [[5, 11], [0, 6], [2, 8]]);
    }
}
