//! Collectives in which every rank sends to every other.

use super::blocks::{agree, in_a_row, is_in_place, own};
use super::prelude::*;
use crate::buffer::not_in_place;

collective! {
    fn [MPI_Allgather, MPI_Iallgather, MPI_Allgather_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcount: N, recvtype: Type, comm: &Comm,
    ) |form| {
        if let Some(inter) = Inter::of(comm) {
            let send = |len| Blocks::repeated(sendbuf, sendcount, sendtype, len);
            return inter.everyone(form, send, |len| Blocks::equal(recvbuf, recvcount, recvtype, len));
        }
        let (all, bytes) = in_a_row(recvbuf, recvcount, recvtype, comm.size())?;
        let send = own(sendbuf, sendcount, sendtype, bytes)?;
        declare(comm, recvtype);
        form.take(comm, Collective::Allgather { bytes }, send, all)
    }

    fn [MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcounts: *const N, displs: *const N, recvtype: Type, comm: &Comm,
    ) |form| {
        if let Some(inter) = Inter::of(comm) {
            let send = |len| Blocks::repeated(sendbuf, sendcount, sendtype, len);
            let recv = |len| Blocks::varied(recvbuf, recvcounts, displs, recvtype, len);
            return inter.everyone(form, send, recv);
        }
        let all = Blocks::varied(recvbuf, recvcounts, displs, recvtype, comm.size())?;
        let lens = &all.lens;
        let send = own(sendbuf, sendcount, sendtype, lens[comm.rank()])?;
        form.take(comm, Collective::Allgatherv { lens }, send, all.view)
    }

    fn [MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcount: N, recvtype: Type, comm: &Comm,
    ) |form| {
        if let Some(inter) = Inter::of(comm) {
            let send = |len| Blocks::equal(sendbuf, sendcount, sendtype, len);
            return inter.everyone(form, send, |len| Blocks::equal(recvbuf, recvcount, recvtype, len));
        }
        let (recv, bytes) = in_a_row(recvbuf, recvcount, recvtype, comm.size())?;
        let send = (!is_in_place(sendbuf)).then(|| {
            let (send, sent) = in_a_row(sendbuf, sendcount, sendtype, comm.size())?;
            agree(sent, bytes).map(|()| send)
        });
        declare(comm, recvtype);
        form.take(comm, Collective::Alltoall { bytes }, send.transpose()?, recv)
    }

    fn [MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init](
        sendbuf: In, sendcounts: *const N, sdispls: *const N, sendtype: Type,
        recvbuf: InOut, recvcounts: *const N, rdispls: *const N, recvtype: Type, comm: &Comm,
    ) |form| {
        let send = |len| Blocks::varied(sendbuf, sendcounts, sdispls, sendtype, len);
        let recv = |len| Blocks::varied(recvbuf, recvcounts, rdispls, recvtype, len);
        alltoallv(form, comm, is_in_place(sendbuf), send, recv)
    }

    fn [MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init](
        sendbuf: In, sendcounts: *const N, sdispls: *const N, sendtypes: *const Type,
        recvbuf: InOut, recvcounts: *const N, rdispls: *const N, recvtypes: *const Type,
        comm: &Comm,
    ) |form| {
        let send = |len| Blocks::typed(sendbuf, sendcounts, sdispls, sendtypes, len);
        let recv = |len| Blocks::typed(recvbuf, recvcounts, rdispls, recvtypes, len);
        alltoallv(form, comm, is_in_place(sendbuf), send, recv)
    }
}

/// `send` and `recv` give the blocks for so many ranks.
fn alltoallv(
    form: Form,
    comm: &Comm,
    in_place: bool,
    send: impl FnOnce(usize) -> Result<Blocks>,
    recv: impl FnOnce(usize) -> Result<Blocks>,
) -> Result<()> {
    if let Some(inter) = Inter::of(comm) {
        return match in_place {
            true => Err(not_in_place()),
            false => inter.everyone(form, send, recv),
        };
    }
    let recv = recv(comm.size())?;
    let recv_lens = &recv.lens;
    if in_place {
        let collective = Collective::Alltoallv { send_lens: recv_lens, recv_lens };
        return form.take(comm, collective, NOTHING, recv.view);
    }
    let send = send(comm.size())?;
    let send_lens = &send.lens;
    agree(send_lens[comm.rank()], recv_lens[comm.rank()])?;
    form.take(comm, Collective::Alltoallv { send_lens, recv_lens }, Some(send.view), recv.view)
}
