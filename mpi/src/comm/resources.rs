//! Splitting a communicator by the hardware or the process set that its ranks share.

use super::Comm;
use super::making::NewComm;
use crate::abi::*;
use crate::error::Result;
use crate::handle::Handle;
use crate::info::Info;
use farside_transport::topology::{Cpus, Topology};
use std::ffi::c_int;

/// A colour that only the ranks have which are bound within one `resource` of this node. There is
/// none if that kind is unknown, or if this rank may run on several of them.
fn hardware_colour(comm: &Comm, resource: &str) -> Option<usize> {
    let (resource, node) = (resource.trim().to_ascii_lowercase(), comm.inner.node_colour());
    let resource = resource.strip_prefix("hwloc://").unwrap_or(&resource);
    let parts = match resource {
        "mpi_shared_memory" | "machine" => return Some(node),
        "numanode" => Topology::of_cpus().numa_nodes,
        "package" => Topology::of_cpus().packages,
        "core" => Topology::of_cpus().cores(Cpus::all()),
        "pu" => Cpus::all().iter().map(|cpu| Cpus::from_iter([cpu])).collect(),
        _ => return None,
    };
    let mine = Cpus::allowed().ok()?;
    let part = parts.iter().position(|part| part.and(mine) == mine)?;
    Some(part * comm.team().transport().size() + node)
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
