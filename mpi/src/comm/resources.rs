//! The hardware that a rank is bound to, and splitting a communicator by that or by a process set.

use super::Comm;
use super::making::NewComm;
use crate::abi::*;
use crate::argument::Out;
use crate::error::Result;
use crate::handle::Handle;
use crate::info::Info;
use farside_transport::topology::{Cpus, Topology};
use std::ffi::c_int;

/// The kinds of hardware that a split knows, as hwloc names them.
const RESOURCES: [&str; 5] = ["Machine", "NUMANode", "Package", "Core", "PU"];

/// The CPUs of each `resource` of this node. There are none if that kind is unknown.
fn instances(resource: &str) -> Vec<Cpus> {
    let resource = resource.trim().to_ascii_lowercase();
    match resource.strip_prefix("hwloc://").unwrap_or(&resource) {
        "mpi_shared_memory" | "machine" => vec![Cpus::all()],
        "numanode" => Topology::of_cpus().numa_nodes,
        "package" => Topology::of_cpus().packages,
        "core" => Topology::of_cpus().cores(Cpus::all()),
        "pu" => Cpus::all().iter().map(|cpu| Cpus::from_iter([cpu])).collect(),
        _ => Vec::new(),
    }
}

/// Which of the `instances` this rank is bound within, unless it may run on several.
fn binding(instances: &[Cpus]) -> Option<usize> {
    let mine = Cpus::allowed().unwrap_or_else(|_| Cpus::all());
    instances.iter().position(|instance| instance.and(mine) == mine)
}

/// A colour that only the ranks have which are bound within the same `resource`.
fn hardware_colour(comm: &Comm, resource: &str) -> Option<usize> {
    Some(binding(&instances(resource))? * comm.team().transport().size() + comm.inner.node_colour())
}

/// A colour that only the ranks of the process set with that name have.
fn set_colour(comm: &Comm, name: &str) -> Option<usize> {
    match &*name.trim().to_ascii_lowercase() {
        "mpi://world" => Some(0),
        "mpi://self" => Some(comm.team().transport().rank()),
        _ => None,
    }
}

export!(
    /// For each kind of resource that this node is known to have, whether this rank is bound within one.
    fn MPI_Get_hw_resource_info(hw_info: Out<Handle<Info>>) -> Result<()> {
        let info = Info::default();
        for resource in RESOURCES {
            let instances = instances(resource);
            if !instances.is_empty() {
                info.set(format!("hwloc://{resource}"), binding(&instances).is_some().to_string());
            }
        }
        info.give(hw_info)
    }

    /// An unguided split gives all ranks `MPI_COMM_NULL`, as the standard allows.
    fn MPI_Comm_split_type(
        comm: &Comm,
        split_type: c_int,
        key: c_int,
        info: Handle<Info>,
        newcomm: NewComm,
    ) -> Result<()> {
        let hints = Info::hints(info)?;
        let by_hardware = || hardware_colour(comm, &hints.hint("mpi_hw_resource_type")?);
        let by_set = || set_colour(comm, &hints.hint("mpi_pset_name")?);
        let colour = match split_type {
            MPI_COMM_TYPE_SHARED => Some(comm.inner.node_colour()),
            MPI_COMM_TYPE_HW_GUIDED => by_hardware(),
            MPI_COMM_TYPE_RESOURCE_GUIDED if hints.hint("mpi_pset_name").is_some() => by_set(),
            MPI_COMM_TYPE_RESOURCE_GUIDED => by_hardware(),
            MPI_COMM_TYPE_HW_UNGUIDED | MPI_UNDEFINED => None,
            _ => return Err(error!(MPI_ERR_ARG, "{split_type} is no MPI_COMM_TYPE_* constant")),
        };
        newcomm.give(comm.child(comm.inner.split(colour, key.into())?, hints)?)
    }
);
