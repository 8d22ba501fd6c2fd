//! Reading a [`Topology`] from hwloc.

use super::{Cpus, Topology, pci_name};
use hwlocality::object::TopologyObject;
use hwlocality::object::attributes::ObjectAttributes::PCIDevice;
use hwlocality::object::types::ObjectType;
use hwlocality::topology::builder::{BuildFlags, TopologyBuilder, TypeFilter};

/// The first finds its facts by moving the thread to each CPU. The rest wake GPUs and displays.
const UNWANTED: [&str; 7] = ["x86", "cuda", "nvml", "rsmi", "levelzero", "opencl", "gl"];

pub(super) fn read(mut builder: TopologyBuilder, devices: bool) -> Option<Topology> {
    // Naming a component that this build of hwloc lacks is an error, which consumes the builder.
    let exists = |name: &&str| TopologyBuilder::new().without_component(name).is_ok();
    for name in UNWANTED.into_iter().filter(exists) {
        builder = builder.without_component(name).ok()?;
    }
    let filter = if devices { TypeFilter::KeepImportant } else { TypeFilter::KeepNone };
    // Distances must not depend on which CPUs the job was given.
    let builder = builder.with_flags(BuildFlags::INCLUDE_DISALLOWED).ok()?;
    let machine = builder.with_io_type_filter(filter).ok()?.build().ok()?;

    let all = |kind| machine.objects_with_type(kind).filter_map(cpus_of).collect();
    let place = |device: &TopologyObject| {
        let name = match device.attributes() {
            Some(PCIDevice(it)) => {
                pci_name(it.domain(), it.bus_id(), it.bus_device(), it.function())
            }
            _ => device.name()?.to_string_lossy().into_owned(),
        };
        Some((name, device.ancestors().filter_map(cpus_of).collect()))
    };
    Some(Topology {
        packages: all(ObjectType::Package),
        numa_nodes: all(ObjectType::NUMANode),
        cores: all(ObjectType::Core),
        devices: machine.os_devices().chain(machine.pci_devices()).filter_map(place).collect(),
    })
}

fn cpus_of(object: &TopologyObject) -> Option<Cpus> {
    Some(object.cpuset()?.iter_set().map(usize::from).collect())
}
