//! Collectives on an intercommunicator, in which each group gets the other's data.
//!
//! A rank that passes `MPI_PROC_NULL` for the root has no other argument that means anything. It
//! still takes its turn, with nothing to do, since the team numbers its collectives.

use super::blocks::{array, in_a_row};
use super::prelude::*;
use super::reduction::Reduction;
use crate::op::Operation;
use farside_collectives::Reducer;
use farside_collectives::algorithms::{Across, Crossing, Root, Side};
use farside_transport::Rank;

/// An intercommunicator.
#[derive(Clone, Copy)]
pub(super) struct Inter<'a> {
    comm: &'a Comm,
    low_size: usize,
}

/// Which way the blocks of a rooted collective go.
pub(super) enum Way {
    ToRoot,
    FromRoot,
}

impl<'a> Inter<'a> {
    #[inline(always)]
    pub(super) fn of(comm: &'a Comm) -> Option<Self> {
        comm.low_size().map(|low_size| Self { comm, low_size })
    }

    /// `None` is `MPI_PROC_NULL`.
    fn root(self, root: c_int) -> Result<Option<Root>> {
        let last = self.comm.inner.peers() - 1;
        match (root, Rank::try_from(root)) {
            (MPI_PROC_NULL, _) => Ok(None),
            (MPI_ROOT, _) => Ok(Some(Root::Here)),
            (_, Ok(rank)) if rank <= last => Ok(Some(Root::There(rank))),
            _ => Err(error!(
                MPI_ERR_ROOT,
                "`root` is {root}, and the other group has ranks 0 to {last}. In its own group, the \
                 root passes MPI_ROOT and the others MPI_PROC_NULL"
            )),
        }
    }

    fn take(
        self,
        form: Form,
        crossing: Crossing<'_>,
        reducer: Option<Reducer>,
        [send, recv]: [View; 2],
    ) -> Result<()> {
        let collective = Collective::Across(&Across { low_size: self.low_size, crossing });
        form.call(self.comm, &Call { collective, in_place: false, reducer }, (send, recv))
    }

    fn take_reduction(
        self,
        form: Form,
        it: &Reduction<'_>,
        crossing: Crossing<'_>,
        views: [View; 2],
    ) -> Result<()> {
        self.take(form, crossing, Some(it.reducer()?), views)
            .map_err(|error| it.blame_operation(error))
    }

    fn stand_by(self, form: Form) -> Result<()> {
        self.swap(form, 0, Blocks::none(), Blocks::none())
    }

    /// Each buffer has a block for each rank of the other group from `first` on, as far as it goes.
    fn swap(self, form: Form, first: Rank, send: Blocks, recv: Blocks) -> Result<()> {
        let ranks =
            self.comm.inner.remote_ranks().skip(first).take(send.lens.len().max(recv.lens.len()));
        let side = |(index, rank)| {
            let [(to, send_len), (from, recv_len)] = [&send, &recv].map(|blocks| {
                let len = blocks.lens.get(index).copied();
                (len.and(Some(rank)), len.unwrap_or(0))
            });
            Side { to, from, send_len, recv_len, send_tag: 0, recv_tag: 0 }
        };
        let sides = Vec::from_iter(ranks.enumerate().map(side));
        self.take(form, Crossing::Exchange(&sides), None, [send.view, recv.view])
    }

    /// An allgather or an alltoall. `send` and `recv` give the blocks for so many ranks.
    #[cold]
    pub(super) fn everyone(
        self,
        form: Form,
        send: impl FnOnce(usize) -> Result<Blocks>,
        recv: impl FnOnce(usize) -> Result<Blocks>,
    ) -> Result<()> {
        let size = self.comm.inner.peers();
        self.swap(form, 0, send(size)?, recv(size)?)
    }

    /// A gather or a scatter. `all` gives the root's blocks for so many ranks.
    #[cold]
    pub(super) fn rooted(
        self,
        form: Form,
        (way, root): (Way, c_int),
        (base, count, datatype): (In, impl Count, Type),
        all: impl FnOnce(usize) -> Result<Blocks>,
    ) -> Result<()> {
        let (first, blocks, sends) = match self.root(root)? {
            None => return self.stand_by(form),
            Some(Root::Here) => (0, all(self.comm.inner.peers())?, matches!(way, Way::FromRoot)),
            Some(Root::There(root)) => {
                (root, Blocks::equal(base, count, datatype, 1)?, matches!(way, Way::ToRoot))
            }
        };
        let (send, recv) = if sends { (blocks, Blocks::none()) } else { (Blocks::none(), blocks) };
        self.swap(form, first, send, recv)
    }

    #[cold]
    pub(super) fn broadcast(
        self,
        form: Form,
        root: c_int,
        (base, count, datatype): (In, impl Count, Type),
    ) -> Result<()> {
        let Some(root) = self.root(root)? else { return self.stand_by(form) };
        let (data, bytes) = in_a_row(base, count, datatype, 1)?;
        let data = data.data()?.into();
        let views = if root == Root::Here { [data, View::empty()] } else { [View::empty(), data] };
        self.take(form, Crossing::Broadcast { root, bytes }, None, views)
    }

    #[cold]
    pub(super) fn reduce(
        self,
        form: Form,
        root: c_int,
        [sendbuf, recvbuf]: [In; 2],
        (count, datatype, op): (impl Count, Type, Handle<Operation>),
    ) -> Result<()> {
        let Some(root) = self.root(root)? else { return self.stand_by(form) };
        let it = Reduction::new(datatype.named("datatype")?, op.named("op")?)?;
        let views = match root {
            Root::Here => [View::empty(), it.view(recvbuf, count)?],
            Root::There(_) => [it.view(sendbuf, count)?, View::empty()],
        };
        let crossing = Crossing::Reduce { root, count: it.count(count)?, of: it.of };
        self.take_reduction(form, &it, crossing, views)
    }

    #[cold]
    pub(super) fn allreduce(
        self,
        form: Form,
        it: Reduction<'_>,
        buffers: [In; 2],
        count: impl Count,
    ) -> Result<()> {
        let crossing = Crossing::Allreduce { count: it.count(count)?, of: it.of };
        self.take_reduction(form, &it, crossing, apart(&it, buffers, [count; 2])?)
    }

    #[cold]
    pub(super) fn reduce_scatter_block(
        self,
        form: Form,
        it: Reduction<'_>,
        buffers: [In; 2],
        count: impl Count,
    ) -> Result<()> {
        let crossing = Crossing::ReduceScatterBlock { count: it.count(count)?, of: it.of };
        let counts = [count.into().saturating_mul(self.comm.size() as i64), count.into()];
        self.take_reduction(form, &it, crossing, apart(&it, buffers, counts)?)
    }

    #[cold]
    pub(super) fn reduce_scatter<N: Count>(
        self,
        form: Form,
        it: Reduction<'_>,
        buffers: [In; 2],
        recvcounts: *const N,
    ) -> Result<()> {
        let given = array(recvcounts, "recvcounts", self.comm.size())?;
        let (counts, total) = it.counts(given)?;
        let views = apart(&it, buffers, [total, given[self.comm.rank()].into()])?;
        self.take_reduction(
            form,
            &it,
            Crossing::ReduceScatter { counts: &counts, of: it.of },
            views,
        )
    }
}

/// A reduction's two buffers, with so many instances.
fn apart(it: &Reduction<'_>, bases: [In; 2], counts: [impl Count; 2]) -> Result<[View; 2]> {
    Ok([it.view(bases[0], counts[0])?, it.view(bases[1], counts[1])?])
}
