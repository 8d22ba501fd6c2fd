//! The neighbourhood collectives. Arrays are as long as the rank's own lists of neighbours.

use super::prelude::*;

collective! {
    fn [MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcount: N, recvtype: Type, comm: &Comm,
    ) |form| {
        let send = |len| Blocks::repeated(sendbuf, sendcount, sendtype, len);
        exchange(form, comm, send, |len| Blocks::equal(recvbuf, recvcount, recvtype, len))
    }

    fn [MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcounts: *const N, displs: *const N, recvtype: Type, comm: &Comm,
    ) |form| {
        let send = |len| Blocks::repeated(sendbuf, sendcount, sendtype, len);
        exchange(form, comm, send, |len| Blocks::varied(recvbuf, recvcounts, displs, recvtype, len))
    }

    fn [MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcount: N, recvtype: Type, comm: &Comm,
    ) |form| {
        let send = |len| Blocks::equal(sendbuf, sendcount, sendtype, len);
        exchange(form, comm, send, |len| Blocks::equal(recvbuf, recvcount, recvtype, len))
    }

    fn [MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init](
        sendbuf: In, sendcounts: *const N, sdispls: *const N, sendtype: Type,
        recvbuf: InOut, recvcounts: *const N, rdispls: *const N, recvtype: Type, comm: &Comm,
    ) |form| {
        let send = |len| Blocks::varied(sendbuf, sendcounts, sdispls, sendtype, len);
        exchange(form, comm, send, |len| Blocks::varied(recvbuf, recvcounts, rdispls, recvtype, len))
    }

    fn [MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init](
        sendbuf: In, sendcounts: *const N, sdispls: *const Aint, sendtypes: *const Type,
        recvbuf: InOut, recvcounts: *const N, rdispls: *const Aint, recvtypes: *const Type,
        comm: &Comm,
    ) |form| {
        let send = |len| Blocks::typed(sendbuf, sendcounts, sdispls, sendtypes, len);
        exchange(form, comm, send, |len| Blocks::typed(recvbuf, recvcounts, rdispls, recvtypes, len))
    }
}

/// `send` and `recv` give the blocks for so many neighbours.
fn exchange(
    form: Form,
    comm: &Comm,
    send: impl FnOnce(usize) -> Result<Blocks>,
    recv: impl FnOnce(usize) -> Result<Blocks>,
) -> Result<()> {
    let neighbours =
        comm.inner.neighbours().map_err(|cause| error!(MPI_ERR_TOPOLOGY, "{cause}"))?;
    let (send, recv) = (send(neighbours.targets.len())?, recv(neighbours.sources.len())?);
    let sides = neighbours.sides(&send.lens, &recv.lens)?;
    form.take(comm, Collective::Exchange(&sides), Some(send.view), recv.view)
}
