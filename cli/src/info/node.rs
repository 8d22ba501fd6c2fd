//! The report on this node. Choices come from the code that a rank runs.

use crate::failure::Result;
use farside_transport::settings::syntax::show_size;
use farside_transport::settings::{LaneChoice, Settings};
use farside_transport::survey::{self, Choice, Device, Survey};
use farside_transport::topology::{Cpus, Topology};
use farside_transport::{Caching, Provider, preferred_provider, providers};
use rustix::process::{Resource, Rlimit, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};

/// Less locked memory than this soon limits the buffers that a rank can register.
const MEMLOCK_ADVISED: u64 = 1 << 30;

/// A rank keeps three descriptors for each rank of its node. One more is to spare.
const DESCRIPTORS_PER_RANK: u64 = 4;

pub struct Node {
    settings: Settings,
    survey: Survey,
    providers: farside_transport::Result<Vec<Provider>>,
    topology: Topology,
    allowed: Cpus,
    memlock: Rlimit,
    /// Whether `CAP_IPC_LOCK` lifts that limit.
    exempt: bool,
    descriptors: Rlimit,
    caching: Caching,
}

impl Node {
    pub fn examine(settings: Settings) -> Result<Self> {
        Ok(Self {
            survey: Survey::take(&settings),
            providers: providers(),
            caching: Caching::start(&settings),
            settings,
            topology: Topology::with_devices(),
            allowed: Cpus::allowed()?,
            memlock: getrlimit(Resource::Memlock),
            exempt: capabilities(None)?.effective.contains(CapabilitySet::IPC_LOCK),
            descriptors: getrlimit(Resource::Nofile),
        })
    }

    pub fn describe(&self) -> String {
        let devices = self.survey.devices.iter().flat_map(|device| self.device(device));
        let sections = [
            ("Devices", devices.collect()),
            ("Providers of libfabric", self.providers()),
            ("Limits", self.limits()),
            ("Topology", self.topology()),
            ("Routes", self.routes()),
            ("To fix", self.advice()),
        ];
        let section = |(title, lines): (_, Vec<String>)| match lines.is_empty() {
            true => format!("{title}\n  none\n"),
            false => format!("{title}\n  {}\n", lines.join("\n  ")),
        };
        sections.map(section).join("\n")
    }

    fn device(&self, Device { name, ports, limits }: &Device) -> Vec<String> {
        let ports = match ports {
            Ok(ports) => ports,
            Err(cause) => return vec![format!("{name}: cannot be used: {cause}")],
        };
        let near = self.topology.cpus_near(name).map(|cpus| format!(", near CPUs {cpus}"));
        let limits = Vec::from_iter(limits.iter().map(|(what, most)| format!("{what} {most}")));
        let mut lines = vec![
            format!("{name}{}", near.unwrap_or_default()),
            format!("  at most: {}", limits.join(", ")),
        ];
        for port in ports {
            let state = if port.active { "active" } else { "not active" };
            lines.push(format!("  port {}: {state}, {}", port.number, port.link));
            lines.extend(port.gids.iter().map(|(index, words)| {
                let is_it =
                    |it: &Choice| (&it.device, it.port, it.gid) == (name, port.number, *index);
                let mark =
                    if self.survey.rails.iter().flatten().any(is_it) { "  <- chosen" } else { "" };
                format!("    GID {words}{mark}")
            }));
        }
        lines
    }

    fn providers(&self) -> Vec<String> {
        let line = |Provider { name, domain, crosses_nodes, .. }: &Provider| {
            format!("{name} on {domain}{}", if *crosses_nodes { "" } else { ", within a node" })
        };
        match &self.providers {
            Ok(providers) => providers.iter().map(line).collect(),
            Err(cause) => vec![cause.to_string()],
        }
    }

    fn limits(&self) -> Vec<String> {
        let both = |limit: Rlimit, show: fn(u64) -> String| {
            let [soft, hard] =
                [limit.current, limit.maximum].map(|n| n.map_or("unlimited".into(), show));
            format!("{soft} (hard limit {hard})")
        };
        let exempt = if self.exempt { ", lifted by CAP_IPC_LOCK" } else { "" };
        vec![
            format!("locked memory: {}{exempt}", both(self.memlock, |n| show_size(n as usize))),
            format!("open descriptors: {}", both(self.descriptors, |n| n.to_string())),
            format!("registration cache: {}", self.caching),
        ]
    }

    fn topology(&self) -> Vec<String> {
        let Topology { packages, numa_nodes, .. } = &self.topology;
        let cores = self.topology.cores(self.allowed).len();
        let mut lines = vec![format!("allowed: CPUs {}, cores: {cores}", self.allowed)];
        for (kind, parts) in [("package", packages), ("NUMA node", numa_nodes)] {
            lines.extend(
                parts.iter().enumerate().map(|(i, cpus)| format!("{kind} {i}: CPUs {cpus}")),
            );
        }
        if packages.is_empty() {
            lines.push("no more is known: hwloc is not built in, or found nothing".into());
        }
        lines
    }

    fn routes(&self) -> Vec<String> {
        let verbs = match &self.survey.rails {
            Ok(rails) => {
                let name =
                    |Choice { device, port, gid }: &_| format!("{device}, port {port}, GID {gid}");
                let names = Vec::from_iter(rails.iter().map(name)).join("; ");
                match rails.len() {
                    1 => format!("verbs on {names}"),
                    count => format!("verbs on {count} rails: {names}"),
                }
            }
            Err(_) => "none, since verbs cannot start".into(),
        };
        let native = survey::provider_of_fastest_fabric(&self.settings);
        let any = |across_hosts| preferred_provider(&self.settings, across_hosts);
        let ofi = |across_hosts| match native.clone().map_or_else(|| any(across_hosts), Ok) {
            Ok((name, domain)) => format!("ofi with {name} on {domain}"),
            Err(cause) => format!("none, since {cause}"),
        };
        let shm = match self.settings.node_size {
            Some(size) => format!("shm, in runs of {size} ranks that each count as a node"),
            None => "shm".into(),
        };
        let (within, between) = match self.settings.transport {
            LaneChoice::Shm => (shm, "none, since FARSIDE_TRANSPORT is shm".into()),
            LaneChoice::Verbs => (verbs.clone(), verbs),
            LaneChoice::Ofi => (ofi(false), ofi(true)),
            _ if self.survey.rails.is_ok() && native.is_none() => (shm, verbs),
            _ => (shm, ofi(true)),
        };
        vec![format!("within a node: {within}"), format!("between nodes: {between}")]
    }

    fn advice(&self) -> Vec<String> {
        let mut advice = Vec::new();
        match &self.survey.rails {
            _ if matches!(self.settings.transport, LaneChoice::Shm | LaneChoice::Ofi) => {}
            Err(error) => advice.push(error.to_string()),
            Ok(_) if !self.exempt && self.memlock.current.is_some_and(|n| n < MEMLOCK_ADVISED) => {
                advice.push(
                    "little memory can be locked, and verbs locks all that it registers. Use `ulimit \
                     -l unlimited` (Docker: `--ulimit memlock=-1`; Slurm: `srun --propagate=NONE`, \
                     with LimitMEMLOCK=infinity for slurmd)"
                        .into(),
                );
            }
            Ok(_) => {}
        }
        if let Caching::Impossible(cause) = self.caching {
            advice.push(format!("long transfers over a network are slower, since {cause}"));
        }
        let wanted = 64 + DESCRIPTORS_PER_RANK * self.allowed.count() as u64;
        if self.descriptors.current.is_some_and(|n| n < wanted) {
            advice.push(format!(
                "a rank on each CPU needs more descriptors. Use `ulimit -n {wanted}`"
            ));
        }
        advice
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use farside_transport::survey::Port;

    /// A node with two devices, of which `rails` are chosen.
    fn report(memlock: u64, rails: &[&str]) -> String {
        let gids = vec![(0, "0 (v1)".into()), (3, "3 (v2)".into())];
        let ports = Ok(vec![Port { number: 1, active: true, link: "Ethernet".into(), gids }]);
        let device =
            |name: &str| Device { name: name.into(), ports: ports.clone(), limits: vec![] };
        let rails =
            Ok(rails.iter().map(|&it| Choice { device: it.into(), port: 1, gid: 3 }).collect());
        let node = Node {
            settings: Settings::default(),
            survey: Survey { devices: vec![device("a"), device("b")], rails },
            providers: Ok(Vec::new()),
            topology: Topology::default(),
            allowed: (0..4).collect(),
            memlock: Rlimit { current: Some(memlock), maximum: None },
            exempt: false,
            caching: Caching::Hooks,
            descriptors: Rlimit { current: Some(1024), maximum: None },
        };
        node.describe()
    }

    #[test]
    fn only_the_chosen_gid_is_marked() {
        let report = report(MEMLOCK_ADVISED, &["b"]);
        assert_eq!(report.matches("<- chosen").count(), 1);
        assert!(report.contains("GID 3 (v2)  <- chosen\n\nProviders"), "{report}");
        assert!(report.ends_with("between nodes: verbs on b, port 1, GID 3\n\nTo fix\n  none\n"));
    }

    #[test]
    fn every_rail_is_named() {
        let report = report(MEMLOCK_ADVISED, &["b", "a"]);
        assert_eq!(report.matches("<- chosen").count(), 2);
        assert!(report.contains("verbs on 2 rails: b, port 1, GID 3; a, port 1, GID 3\n"));
    }

    #[test]
    fn little_locked_memory_is_something_to_fix() {
        let report = report(64 << 10, &["b"]);
        assert!(report.contains("locked memory: 64KiB") && report.contains("ulimit -l unlimited"));
    }
}
