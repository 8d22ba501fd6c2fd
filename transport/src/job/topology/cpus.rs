//! A set of CPUs, in a form that ranks can exchange.

use bytemuck::{Pod, Zeroable};
use rustix::thread::sched_getaffinity;
use std::fmt;

const WORDS: usize = 16;

/// Some of the first 1024 CPUs, by the kernel's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Cpus([u64; WORDS]);

impl Cpus {
    /// Those that this thread may run on.
    pub fn allowed() -> std::io::Result<Self> {
        let allowed = sched_getaffinity(None)?;
        Ok(Self::all().iter().filter(|&cpu| allowed.is_set(cpu)).collect())
    }

    /// As many as a set can hold.
    pub fn all() -> Self {
        Self([u64::MAX; WORDS])
    }

    /// Whether `cpu` is one of them.
    pub fn contains(&self, cpu: usize) -> bool {
        self.0.get(cpu / 64).is_some_and(|word| word >> (cpu % 64) & 1 == 1)
    }

    /// How many they are.
    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Their numbers, ascending.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..64 * WORDS).filter(move |&cpu| self.contains(cpu))
    }

    /// Those in both sets.
    pub fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] & other.0[i]))
    }

    /// Those in either set.
    pub fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }
}

/// Leaves out the numbers that a set cannot hold.
impl FromIterator<usize> for Cpus {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> Self {
        let mut set = Self::default();
        for cpu in cpus.into_iter().filter(|&cpu| cpu < 64 * WORDS) {
            set.0[cpu / 64] |= 1 << (cpu % 64);
        }
        set
    }
}

/// As the kernel writes it: `0-3,8`.
impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus = Vec::from_iter(self.iter());
        let runs = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.write_str(&Vec::from_iter(runs).join(","))
    }
}
