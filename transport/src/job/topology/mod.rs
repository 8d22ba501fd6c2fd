//! How a node's CPUs and RDMA devices lie to one another.
//!
//! Invariant: nothing here changes any thread's affinity. The facts come from hwloc, where the cargo
//! feature `hwloc` is on. Without it each CPU counts as a core, and all devices as equally near.

mod cpus;
#[cfg(feature = "hwloc")]
mod hwloc;
#[cfg(test)]
mod tests;

pub use cpus::Cpus;

use crate::job::settings::RAILS_MAX;
use std::collections::BTreeMap;

/// How a [`Topology`] knows a device by its place on the PCI bus, besides by its name.
pub(crate) fn pci_name(domain: impl Into<u32>, bus: u8, device: u8, function: u8) -> String {
    format!("{:04x}:{bus:02x}:{device:02x}.{function:x}", domain.into())
}

/// What is known of a node. Each list is in the machine's order, so neighbours in it are close.
#[derive(Clone, Debug, Default)]
pub struct Topology {
    /// The CPUs of each package.
    pub packages: Vec<Cpus>,
    /// The CPUs of each NUMA node.
    pub numa_nodes: Vec<Cpus>,
    cores: Vec<Cpus>,
    /// For each device, the CPUs of each part of the machine that holds it, from the smallest part.
    devices: BTreeMap<String, Vec<Cpus>>,
}

impl Topology {
    /// This node's CPUs. Empty if hwloc is left out or fails, which only costs speed.
    pub fn of_cpus() -> Self {
        Self::discover(false)
    }

    /// The same with the RDMA devices, which takes longer.
    pub fn with_devices() -> Self {
        Self::discover(true)
    }

    #[cfg(feature = "hwloc")]
    fn discover(devices: bool) -> Self {
        hwloc::read(hwlocality::Topology::builder(), devices).unwrap_or_default()
    }

    #[cfg(not(feature = "hwloc"))]
    fn discover(_: bool) -> Self {
        Self::default()
    }

    /// Groups `cpus` into cores. Those of no known core come last, each as a core.
    pub fn cores(&self, cpus: Cpus) -> Vec<Cpus> {
        let known = self.cores.iter().map(|core| core.and(cpus)).filter(|core| core.count() > 0);
        let unknown = cpus.iter().filter(|&cpu| !self.cores.iter().any(|core| core.contains(cpu)));
        known.chain(unknown.map(|cpu| Cpus::from_iter([cpu]))).collect()
    }

    /// The CPUs closest to `device`, if its place is known.
    pub fn cpus_near(&self, device: &str) -> Option<Cpus> {
        self.devices.get(device)?.first().copied()
    }

    /// Which of `devices` a rank should use. `ranks` holds the CPUs of the node's ranks, up to that
    /// one. Ranks that have the same nearest devices take them in turn.
    pub fn choose(&self, devices: &[&str], ranks: &[Cpus]) -> usize {
        let Some((mine, earlier)) = ranks.split_last() else { return 0 };
        let nearest = self.nearest(devices, *mine);
        let turn = earlier.iter().filter(|&&cpus| self.nearest(devices, cpus) == nearest).count();
        nearest.into_iter().cycle().nth(turn).unwrap_or(0)
    }

    /// The devices for that rank's rails, beginning with the one that it would [choose](Self::choose):
    /// the `count` nearest, or else all that are equally near.
    pub fn rails(&self, devices: &[&str], ranks: &[Cpus], count: Option<usize>) -> Vec<usize> {
        let mine = ranks.last().copied().unwrap_or_else(Cpus::all);
        let mut order = Vec::from_iter(0..devices.len());
        order.rotate_left(self.choose(devices, ranks));
        order.sort_by_key(|&device| self.distance(devices[device], mine));
        order.truncate(count.unwrap_or(self.nearest(devices, mine).len().min(RAILS_MAX)));
        order
    }

    fn nearest(&self, devices: &[&str], cpus: Cpus) -> Vec<usize> {
        let distances = Vec::from_iter(devices.iter().map(|device| self.distance(device, cpus)));
        let least = distances.iter().min();
        (0..devices.len()).filter(|&i| Some(&distances[i]) == least).collect()
    }

    /// The sum over `cpus` of the size of the smallest part that holds both the CPU and `device`.
    fn distance(&self, device: &str, cpus: Cpus) -> usize {
        let parts = self.devices.get(device).map_or(&[][..], Vec::as_slice);
        let shared = |cpu| parts.iter().find(|part| part.contains(cpu)).copied();
        cpus.iter().map(|cpu| shared(cpu).unwrap_or_else(Cpus::all).count()).sum()
    }
}
