//! The lengths of arrays that follow from a communicator. Each is 0 if that is not valid.

use crate::pointers;
use crate::prelude::*;

/// The size of `comm`, or of its remote group if it has one.
pub fn peers(comm: Mpich<Comm>) -> i64 {
    let (comm, mut is_inter, mut size) = (Comm::to_standard(comm), 0, 0);
    // SAFETY: the library checks the handle, and each pointer is to a local.
    unsafe {
        if library::MPI_Comm_test_inter(comm, &mut is_inter) == standard::MPI_SUCCESS {
            match is_inter {
                0 => library::MPI_Comm_size(comm, &mut size),
                _ => library::MPI_Comm_remote_size(comm, &mut size),
            };
        }
    }
    size.into()
}

/// In place, a call's arguments for sending may be anything.
pub fn peers_to_send_to(buffer: Pointer, comm: Mpich<Comm>) -> i64 {
    if pointers::buffer(buffer).addr() == standard::MPI_IN_PLACE { 0 } else { peers(comm) }
}

pub fn indegree(comm: Mpich<Comm>) -> i64 {
    degrees(comm)[0].into()
}

pub fn outdegree(comm: Mpich<Comm>) -> i64 {
    degrees(comm)[1].into()
}

/// How many neighbours this rank receives from, and sends to.
fn degrees(comm: Mpich<Comm>) -> [c_int; 2] {
    let (comm, mut topology, mut first, mut second) = (Comm::to_standard(comm), 0, 0, 0);
    // SAFETY: the library checks the handle, and each pointer is to a local.
    unsafe {
        library::MPI_Topo_test(comm, &mut topology);
        match topology {
            standard::MPI_CART => {
                library::MPI_Cartdim_get(comm, &mut first);
                [2 * first; 2]
            }
            standard::MPI_GRAPH => {
                library::MPI_Comm_rank(comm, &mut first);
                library::MPI_Graph_neighbors_count(comm, first, &mut second);
                [second; 2]
            }
            standard::MPI_DIST_GRAPH => {
                library::MPI_Dist_graph_neighbors_count(comm, &mut first, &mut second, &mut 0);
                [first, second]
            }
            _ => [0; 2],
        }
    }
}
