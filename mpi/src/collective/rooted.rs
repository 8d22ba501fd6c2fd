//! Collectives that move data from or to one rank. Arguments that only it needs are read only there.

use super::blocks::{in_a_row, own};
use super::prelude::*;

collective! {
    fn [MPI_Bcast, MPI_Ibcast, MPI_Bcast_init](
        buffer: InOut, count: N, datatype: Type, root: c_int, comm: &Comm,
    ) |form| {
        if let Some(inter) = Inter::of(comm) {
            return inter.broadcast(form, root, (buffer, count, datatype));
        }
        let ((data, bytes), root) = (in_a_row(buffer, count, datatype, 1)?, root_of(root, comm)?);
        let (send, recv) = if comm.rank() == root { (Some(data), None) } else { (None, Some(data)) };
        declare(comm, datatype);
        form.take(comm, Collective::Broadcast { root, bytes }, Some(send), recv)
    }

    fn [MPI_Gather, MPI_Igather, MPI_Gather_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcount: N, recvtype: Type, root: c_int, comm: &Comm,
    ) |form| {
        if let Some(inter) = Inter::of(comm) {
            let all = |len| Blocks::equal(recvbuf, recvcount, recvtype, len);
            return inter.rooted(form, (Way::ToRoot, root), (sendbuf, sendcount, sendtype), all);
        }
        let root = root_of(root, comm)?;
        let (send, recv, bytes) = if comm.rank() == root {
            let (all, bytes) = in_a_row(recvbuf, recvcount, recvtype, comm.size())?;
            (own(sendbuf, sendcount, sendtype, bytes)?, Some(all), bytes)
        } else {
            let (send, bytes) = in_a_row(sendbuf, sendcount, sendtype, 1)?;
            (Some(send), None, bytes)
        };
        declare(comm, if comm.rank() == root { recvtype } else { sendtype });
        form.take(comm, Collective::Gather { root, bytes }, send, recv)
    }

    fn [MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcounts: *const N, displs: *const N, recvtype: Type,
        root: c_int, comm: &Comm,
    ) |form| {
        if let Some(inter) = Inter::of(comm) {
            let all = |len| Blocks::varied(recvbuf, recvcounts, displs, recvtype, len);
            return inter.rooted(form, (Way::ToRoot, root), (sendbuf, sendcount, sendtype), all);
        }
        let root = root_of(root, comm)?;
        if comm.rank() != root {
            let (send, own) = in_a_row(sendbuf, sendcount, sendtype, 1)?;
            let collective = Collective::Gatherv { root, own, lens: &[] };
            return form.take(comm, collective, Some(send), NOTHING);
        }
        let all = Blocks::varied(recvbuf, recvcounts, displs, recvtype, comm.size())?;
        let lens = &all.lens;
        let send = own(sendbuf, sendcount, sendtype, lens[root])?;
        form.take(comm, Collective::Gatherv { root, own: lens[root], lens }, send, all.view)
    }

    fn [MPI_Scatter, MPI_Iscatter, MPI_Scatter_init](
        sendbuf: In, sendcount: N, sendtype: Type,
        recvbuf: InOut, recvcount: N, recvtype: Type, root: c_int, comm: &Comm,
    ) |form| {
        if let Some(inter) = Inter::of(comm) {
            let all = |len| Blocks::equal(sendbuf, sendcount, sendtype, len);
            return inter.rooted(form, (Way::FromRoot, root), (recvbuf, recvcount, recvtype), all);
        }
        let root = root_of(root, comm)?;
        let (send, recv, bytes) = if comm.rank() == root {
            let (all, bytes) = in_a_row(sendbuf, sendcount, sendtype, comm.size())?;
            (Some(all), own(recvbuf, recvcount, recvtype, bytes)?, bytes)
        } else {
            let (recv, bytes) = in_a_row(recvbuf, recvcount, recvtype, 1)?;
            (None, Some(recv), bytes)
        };
        declare(comm, if comm.rank() == root { sendtype } else { recvtype });
        scatter(form, comm, Collective::Scatter { root, bytes }, send, recv)
    }

    fn [MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init](
        sendbuf: In, sendcounts: *const N, displs: *const N, sendtype: Type,
        recvbuf: InOut, recvcount: N, recvtype: Type, root: c_int, comm: &Comm,
    ) |form| {
        if let Some(inter) = Inter::of(comm) {
            let all = |len| Blocks::varied(sendbuf, sendcounts, displs, sendtype, len);
            return inter.rooted(form, (Way::FromRoot, root), (recvbuf, recvcount, recvtype), all);
        }
        let root = root_of(root, comm)?;
        if comm.rank() != root {
            let (recv, own) = in_a_row(recvbuf, recvcount, recvtype, 1)?;
            let collective = Collective::Scatterv { root, own, lens: &[] };
            return scatter(form, comm, collective, NOTHING, Some(recv));
        }
        let all = Blocks::varied(sendbuf, sendcounts, displs, sendtype, comm.size())?;
        let lens = &all.lens;
        let recv = own(recvbuf, recvcount, recvtype, lens[root])?;
        scatter(form, comm, Collective::Scatterv { root, own: lens[root], lens }, all.view, recv)
    }
}

/// In a scatter, it is the receive buffer that may be in place.
#[inline(always)]
fn scatter(
    form: Form,
    comm: &Comm,
    collective: Collective<'_>,
    send: impl Lend,
    recv: Option<Buffer<'_>>,
) -> Result<()> {
    let call = Call { collective, in_place: recv.is_none(), reducer: None };
    form.call(comm, &call, (send, recv))
}
