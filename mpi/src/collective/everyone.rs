//! Collectives in which every rank sends to every other.

use super::blocks::{agree, in_a_row, is_in_place, own};
use super::prelude::*;

collective! {
    fn [MPI_Allgather, MPI_Iallgather, MPI_Allgather_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcount: N, recvtype: Type, comm: &Comm,
    ) |form| {
        let (all, bytes) = in_a_row(recvbuf, recvcount, recvtype, comm.size())?;
        let send = own(sendbuf, sendcount, sendtype, bytes)?;
        form.take(comm, Collective::Allgather { bytes }, send, all)
    }

    fn [MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcounts: *const N, displs: *const N, recvtype: Type, comm: &Comm,
    ) |form| {
        let all = Blocks::varied(recvbuf, recvcounts, displs, recvtype, comm.size())?;
        let lens = &all.lens();
        let send = own(sendbuf, sendcount, sendtype, lens[comm.rank()])?;
        form.take(comm, Collective::Allgatherv { lens }, send, all.view())
    }

    fn [MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcount: N, recvtype: Type, comm: &Comm,
    ) |form| {
        let (recv, bytes) = in_a_row(recvbuf, recvcount, recvtype, comm.size())?;
        let send = (!is_in_place(sendbuf)).then(|| {
            let (send, sent) = in_a_row(sendbuf, sendcount, sendtype, comm.size())?;
            agree(sent, bytes).map(|()| send)
        });
        form.take(comm, Collective::Alltoall { bytes }, send.transpose()?, recv)
    }

    fn [MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init](
        sendbuf: In, sendcounts: *const N, sdispls: *const N, sendtype: Type,
        recvbuf: InOut, recvcounts: *const N, rdispls: *const N, recvtype: Type, comm: &Comm,
    ) |form| {
        let send = || Blocks::varied(sendbuf, sendcounts, sdispls, sendtype, comm.size());
        let recv = Blocks::varied(recvbuf, recvcounts, rdispls, recvtype, comm.size())?;
        alltoallv(form, comm, (!is_in_place(sendbuf)).then(send).transpose()?, recv)
    }

    fn [MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init](
        sendbuf: In, sendcounts: *const N, sdispls: *const N, sendtypes: *const Type,
        recvbuf: InOut, recvcounts: *const N, rdispls: *const N, recvtypes: *const Type,
        comm: &Comm,
    ) |form| {
        let send = || Blocks::typed(sendbuf, sendcounts, sdispls, sendtypes, comm.size());
        let recv = Blocks::typed(recvbuf, recvcounts, rdispls, recvtypes, comm.size())?;
        alltoallv(form, comm, (!is_in_place(sendbuf)).then(send).transpose()?, recv)
    }
}

fn alltoallv(form: Form, comm: &Comm, send: Option<Blocks>, recv: Blocks) -> Result<()> {
    let (send_lens, recv_lens) = (&send.as_ref().unwrap_or(&recv).lens(), &recv.lens());
    agree(send_lens[comm.rank()], recv_lens[comm.rank()])?;
    form.take(
        comm,
        Collective::Alltoallv { send_lens, recv_lens },
        send.map(Blocks::view),
        recv.view(),
    )
}
