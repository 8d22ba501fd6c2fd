//! Which CPUs each rank may run on.
//!
//! Invariant: ranks get only CPUs that the launcher may use, and a core's hardware threads are
//! never split between ranks.

use crate::failure::{Failure, Result};
use rustix::thread::{CpuSet, sched_getaffinity};
use std::collections::BTreeSet;

/// The hardware threads of one core.
type Core = Vec<usize>;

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
        let allowed = sched_getaffinity(None).map_err(|cause| {
            Failure::new(format!("cannot learn which CPUs to use: {cause}. Try `--bind none`"))
        })?;
        let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
        let cores = cores(allowed, |cpu, list| {
            let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/{list}");
            std::fs::read_to_string(path).unwrap_or_default()
        });
        Ok((0..size).map(|rank| self.pick(&cores, rank, size).map(cpu_set)).collect())
    }

    fn pick(self, cores: &[Core], rank: usize, size: usize) -> Option<&[Core]> {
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

/// Groups CPUs into cores, package by package. `read` gives a file of a CPU's topology in sysfs.
/// Where that is empty, as in some containers, each CPU counts as a core.
fn cores(mut cpus: BTreeSet<usize>, read: impl Fn(usize, &str) -> String) -> Vec<Core> {
    let take_group = |from: &mut BTreeSet<usize>, list| {
        let first = from.pop_first()?;
        let siblings = parse_list(&read(first, list)).into_iter().filter(|cpu| from.remove(cpu));
        Some(siblings.chain([first]).collect::<BTreeSet<_>>())
    };
    let mut cores = Vec::new();
    while let Some(mut package) = take_group(&mut cpus, "core_siblings_list") {
        while let Some(core) = take_group(&mut package, "thread_siblings_list") {
            cores.push(Vec::from_iter(core));
        }
    }
    cores
}

/// Expands a list such as `0-3,8`.
fn parse_list(text: &str) -> Vec<usize> {
    let ranges = text.trim().split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse::<usize>().ok()?..=last.parse().ok()?)
    });
    ranges.flatten().collect()
}

fn cpu_set(cores: &[Core]) -> CpuSet {
    let mut set = CpuSet::new();
    cores.iter().flatten().for_each(|&cpu| set.set(cpu));
    set
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two packages whose CPUs alternate, each with three cores whose threads are six apart.
    fn interleaved(cpu: usize, list: &str) -> String {
        match list {
            "core_siblings_list" => ["0,2,4,6,8,10\n", "1,3,5,7,9,11\n"][cpu % 2].into(),
            _ => format!("{},{}\n", cpu % 6, cpu % 6 + 6),
        }
    }

    fn assigned(bind: Bind, cores: &[Core], size: usize) -> Vec<Vec<usize>> {
        (0..size).map(|rank| bind.pick(cores, rank, size).unwrap_or_default().concat()).collect()
    }

    #[test]
    fn shares_are_equal_and_keep_cores_and_packages_together() {
        let cores = cores((0..12).collect(), interleaved);
        assert_eq!(assigned(Bind::Share, &cores, 2), [[0, 6, 2, 8, 4, 10], [1, 7, 3, 9, 5, 11]]);
        assert_eq!(assigned(Bind::Share, &cores, 4), [[0, 6], [2, 8], [1, 7], [3, 9]]);
        assert_eq!(assigned(Bind::Share, &cores, 7), [[0; 0]; 7]);
    }

    #[test]
    fn cores_go_round_within_the_allowed_set() {
        let cores = cores([1, 2, 7].into(), interleaved);
        assert_eq!(assigned(Bind::Core, &cores, 3), [&[1, 7][..], &[2], &[1, 7]]);
    }

    #[test]
    fn lists_may_be_ranges_or_missing() {
        assert_eq!(cores((0..4).collect(), |_, _| "0-1,3\n".into()), [&[0, 1, 3][..], &[2]]);
        assert_eq!(cores((0..2).collect(), |_, _| String::new()), [[0], [1]]);
    }
}
