//! The reductions.

use super::blocks::{array, is_in_place};
use super::prelude::*;
use crate::error::Error;
use crate::op::Operation;
use farside_collectives::{Operands, Reducer};

/// A datatype and an operation that suit each other.
pub(super) struct Reduction<'a> {
    datatype: &'a Datatype,
    pub reducer: Reducer,
    pub of: Operands,
}

impl<'a> Reduction<'a> {
    #[inline(always)]
    pub fn new(datatype: &'a Datatype, op: &Operation) -> Result<Self> {
        let reducer = op.reducer(datatype)?;
        Ok(Self { datatype, of: reducer.operands(), reducer })
    }

    /// How many operands there are in `count` instances of the datatype.
    #[inline(always)]
    pub fn count(&self, count: impl Count) -> Result<usize> {
        let (count, size) = (count.count("count")?, self.datatype.layout.size());
        Ok(if size == self.of.size { count } else { count.saturating_mul(size / self.of.size) })
    }

    /// The same for each of `counts`, and the instances in all of them.
    pub fn counts(&self, counts: &[impl Count]) -> Result<(Vec<usize>, i64)> {
        let total = counts.iter().map(|&count| count.into()).fold(0, i64::saturating_add);
        Ok((counts.iter().map(|&count| self.count(count)).collect::<Result<_>>()?, total))
    }

    /// The program's `count` instances, for each of `blocks`.
    #[inline(always)]
    pub fn view(&self, base: In, count: impl Count, blocks: usize) -> Result<View> {
        Ok(Buffer::new(base, count, self.datatype)?.row(blocks)?.into())
    }

    /// Runs, starts or plans it. `input` and `result` each give that buffer at an address.
    #[inline(always)]
    fn take(
        &self,
        (form, comm, collective): (Form, &Comm, Collective<'_>),
        [sendbuf, recvbuf]: [In; 2],
        input: impl FnOnce(In) -> Result<View>,
        result: impl FnOnce(In) -> Result<View>,
    ) -> Result<()> {
        let in_place = is_in_place(sendbuf);
        let views = if in_place {
            [View::empty(), input(recvbuf)?]
        } else {
            [input(sendbuf)?, result(recvbuf)?]
        };
        let call = Call { collective, in_place, reducer: Some(self.reducer.clone()) };
        form.call(comm, &call, views).map_err(|error| self.blame_operation(error))
    }

    /// The same where both have `count` instances.
    #[inline(always)]
    fn take_equal(
        &self,
        how: (Form, &Comm, Collective<'_>),
        buffers: [In; 2],
        count: impl Count,
    ) -> Result<()> {
        let view = |base| self.view(base, count, 1);
        self.take(how, buffers, view, view)
    }

    /// A call that has run before need not check its operation, so only a failure looks.
    #[cold]
    pub fn blame_operation(&self, error: Error) -> Error {
        self.reducer.check().map_or_else(|cause| error!(MPI_ERR_OP, "{cause}"), |()| error)
    }
}

collective! {
    fn [MPI_Reduce, MPI_Ireduce, MPI_Reduce_init](
        sendbuf: In, recvbuf: InOut, count: N, datatype: Type, op: Handle<Operation>,
        root: c_int, comm: &Comm,
    ) |form| {
        if let Some(inter) = Inter::of(comm) {
            return inter.reduce(form, root, [sendbuf, recvbuf], (count, datatype, op));
        }
        let (datatype, op) = (datatype.named("datatype")?, op.named("op")?);
        let (it, root) = (Reduction::new(datatype, op)?, root_of(root, comm)?);
        let how = (form, comm, Collective::Reduce { root, count: it.count(count)?, of: it.of });
        if comm.rank() == root {
            return it.take_equal(how, [sendbuf, recvbuf], count);
        }
        // Only the root has a result, or may be in place.
        it.take(how, [sendbuf, sendbuf], |base| it.view(base, count, 1), |_| Ok(View::empty()))
    }

    fn [MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init](
        sendbuf: In, recvbuf: InOut, count: N, datatype: &Datatype, op: &Operation, comm: &Comm,
    ) |form| {
        let it = Reduction::new(datatype, op)?;
        if let Some(inter) = Inter::of(comm) {
            return inter.allreduce(form, it, [sendbuf, recvbuf], count);
        }
        let collective = Collective::Allreduce { count: it.count(count)?, of: it.of };
        it.take_equal((form, comm, collective), [sendbuf, recvbuf], count)
    }

    fn [MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init](
        sendbuf: In, recvbuf: InOut, recvcount: N, datatype: &Datatype, op: &Operation, comm: &Comm,
    ) |form| {
        let it = Reduction::new(datatype, op)?;
        if let Some(inter) = Inter::of(comm) {
            return inter.reduce_scatter_block(form, it, [sendbuf, recvbuf], recvcount);
        }
        let collective = Collective::ReduceScatterBlock { count: it.count(recvcount)?, of: it.of };
        let input = |base| it.view(base, recvcount, comm.size());
        it.take((form, comm, collective), [sendbuf, recvbuf], input, |base| it.view(base, recvcount, 1))
    }

    fn [MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init](
        sendbuf: In, recvbuf: InOut, recvcounts: *const N, datatype: &Datatype, op: &Operation,
        comm: &Comm,
    ) |form| {
        let it = Reduction::new(datatype, op)?;
        if let Some(inter) = Inter::of(comm) {
            return inter.reduce_scatter(form, it, [sendbuf, recvbuf], recvcounts);
        }
        let given = array(recvcounts, "recvcounts", comm.size())?;
        let (ref counts, total) = it.counts(given)?;
        let how = (form, comm, Collective::ReduceScatter { counts, of: it.of });
        let result = |base| it.view(base, given[comm.rank()], 1);
        it.take(how, [sendbuf, recvbuf], |base| it.view(base, total, 1), result)
    }

    fn [MPI_Scan, MPI_Iscan, MPI_Scan_init](
        sendbuf: In, recvbuf: InOut, count: N, datatype: &Datatype, op: &Operation, comm: &Comm,
    ) |form| {
        comm.intra()?;
        let it = Reduction::new(datatype, op)?;
        let collective = Collective::Scan { count: it.count(count)?, of: it.of };
        it.take_equal((form, comm, collective), [sendbuf, recvbuf], count)
    }

    fn [MPI_Exscan, MPI_Iexscan, MPI_Exscan_init](
        sendbuf: In, recvbuf: InOut, count: N, datatype: &Datatype, op: &Operation, comm: &Comm,
    ) |form| {
        comm.intra()?;
        let it = Reduction::new(datatype, op)?;
        let collective = Collective::Exscan { count: it.count(count)?, of: it.of };
        // Rank 0 gets no result and need not have a receive buffer, so it always goes in place.
        let is_absent = comm.rank() == 0 && !is_in_place(sendbuf);
        let buffers = if is_absent { [MPI_IN_PLACE as In, sendbuf] } else { [sendbuf, recvbuf] };
        it.take_equal((form, comm, collective), buffers, count)
    }
}

export!(
    fn MPI_Reduce_local<N>(
        inbuf: In,
        inoutbuf: InOut,
        count: N,
        datatype: &Datatype,
        op: &Operation,
    ) -> Result<()> {
        let it = Reduction::new(datatype, op)?;
        let (left, total) = (it.view(inbuf, count, 1)?, it.view(inoutbuf, count, 1)?);
        // SAFETY: the program vouches for its buffers until the call returns.
        unsafe { it.reducer.reduce_locally(left, total) }
            .map_err(|error| it.blame_operation(error.into()))
    }
);
