//! What RDMA hardware this node has, and what a rank would do with it. For `farside info`.

use crate::Result;
use crate::job::fabric::Fabric;
use crate::job::settings::Settings;
use crate::job::topology::Cpus;
use crate::lane::choice::native_to;
use crate::lane::ofi::preferred_provider;
use crate::lane::verbs;

/// An RDMA device.
#[derive(Clone, Debug)]
pub struct Device {
    /// Its name, as `FARSIDE_DEVICE` takes it.
    pub name: String,
    /// Its ports, or why they cannot be seen.
    pub ports: Result<Vec<Port>, String>,
    /// Its limits, each with its name.
    pub limits: Vec<(&'static str, u64)>,
}

/// A port of a [`Device`].
#[derive(Clone, Debug)]
pub struct Port {
    /// Its number, from 1.
    pub number: u8,
    /// Whether its link is up and configured.
    pub active: bool,
    /// Its kind of link, speed and MTU, in words.
    pub link: String,
    /// Each entry of its GID table: the index, and the entry in words.
    pub gids: Vec<(u8, String)>,
}

/// Where a rank would attach to the network.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The device's name.
    pub device: String,
    /// The port's number.
    pub port: u8,
    /// The index of the GID.
    pub gid: u8,
}

/// The findings.
#[derive(Clone, Debug)]
pub struct Survey {
    /// Every device that libibverbs lists.
    pub devices: Vec<Device>,
    /// What a node's first rank would use if it ran on this thread's CPUs, or else its error. There
    /// is one for each rail.
    pub rails: Result<Vec<Choice>>,
}

/// The provider and domain by which a job would reach this node's fastest fabric, if that is one
/// for libfabric and not for verbs.
pub fn provider_of_fastest_fabric(settings: &Settings) -> Option<(String, String)> {
    let fabric = Fabric::fastest(settings.device.as_deref());
    native_to(fabric, settings, |settings| preferred_provider(settings, true))
}

impl Survey {
    /// Looks at every device. It sends nothing.
    pub fn take(settings: &Settings) -> Self {
        verbs::survey(settings, Cpus::allowed().ok().as_slice())
    }
}
