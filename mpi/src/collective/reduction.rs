//! The reductions.

use super::blocks::{array, is_in_place};
use super::prelude::*;
use crate::error::Error;
use crate::message::apart;
use crate::op::Operation;
use farside_collectives::{Operands, Reducer};

/// A datatype and an operation that suit each other.
#[derive(Clone, Copy)]
pub(super) struct Reduction<'a> {
    datatype: &'a Datatype,
    op: &'a Operation,
    pub of: Operands,
}

impl<'a> Reduction<'a> {
    #[inline(always)]
    pub fn new(datatype: &'a Datatype, op: &'a Operation) -> Result<Self> {
        Ok(Self { datatype, op, of: op.operands(datatype)? })
    }

    pub fn reducer(&self) -> Result<Reducer> {
        self.op.reducer(self.datatype)
    }

    /// Runs `work` on that. It is compiled apart for a built-in operation on a type with no padding,
    /// which owns nothing and stays in registers.
    #[inline(always)]
    fn with_reducer(self, work: impl FnOnce(Reducer) -> Result<()>) -> Result<()> {
        let Self { datatype, op, of } = self;
        let outcome = match (op, datatype.element) {
            (&Operation::Builtin(op), Some(element)) if of.size == element.size() => {
                work(Reducer::Builtin(element, op))
            }
            _ => apart(move || work(op.reducer(datatype)?)),
        };
        outcome.map_err(|error| self.blame_operation(error))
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
    fn buffer(&self, base: In, count: impl Count, blocks: usize) -> Result<Buffer<'a>> {
        Ok(Buffer::new(base, count, self.datatype)?.times(blocks))
    }

    /// The same of one block, as a view.
    pub fn view(&self, base: In, count: impl Count) -> Result<View> {
        Ok(self.buffer(base, count, 1)?.data()?.into())
    }

    /// Runs, starts or plans it. `input` and `result` each give that buffer at an address.
    #[inline(always)]
    fn take(
        &self,
        (form, comm, collective): (Form, &Comm, Collective<'_>),
        [sendbuf, recvbuf]: [In; 2],
        input: impl FnOnce(In) -> Result<Buffer<'a>>,
        result: impl FnOnce(In) -> Result<Option<Buffer<'a>>>,
    ) -> Result<()> {
        let in_place = is_in_place(sendbuf);
        let input = Some(input(if in_place { recvbuf } else { sendbuf })?);
        let buffers = if in_place { (None, input) } else { (input, result(recvbuf)?) };
        self.with_reducer(
            #[inline(always)]
            move |it| form.call(comm, &Call { collective, in_place, reducer: Some(it) }, buffers),
        )
    }

    /// The same where both have `count` instances.
    #[inline(always)]
    fn take_equal(
        &self,
        how: (Form, &Comm, Collective<'_>),
        buffers: [In; 2],
        count: impl Count,
    ) -> Result<()> {
        self.take(
            how,
            buffers,
            #[inline(always)]
            |base| self.buffer(base, count, 1),
            #[inline(always)]
            |base| self.buffer(base, count, 1).map(Some),
        )
    }

    /// A call that has run before need not check its operation, so only a failure looks.
    #[inline(always)]
    pub fn blame_operation(&self, error: Error) -> Error {
        self.op.blame(self.datatype, error)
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
        it.take(how, [sendbuf, sendbuf], |base| it.buffer(base, count, 1), |_| Ok(None))
    }

    fn [MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init](
        sendbuf: In, recvbuf: InOut, count: N, datatype: &Datatype, op: &Operation, comm: &Comm,
    ) |form| {
        if let Some(inter) = Inter::of(comm) {
            return inter.allreduce(form, Reduction::new(datatype, op)?, [sendbuf, recvbuf], count);
        }
        let it = Reduction::new(datatype, op)?;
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
        let input = |base| it.buffer(base, recvcount, comm.size());
        it.take((form, comm, collective), [sendbuf, recvbuf], input, |base| it.buffer(base, recvcount, 1).map(Some))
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
        let result = |base| it.buffer(base, given[comm.rank()], 1).map(Some);
        it.take(how, [sendbuf, recvbuf], |base| it.buffer(base, total, 1), result)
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
        let buffers = (it.buffer(inbuf, count, 1)?, it.buffer(inoutbuf, count, 1)?);
        it.with_reducer(
            #[inline(always)]
            // SAFETY: the program vouches for its buffers until the call returns.
            move |reducer| lending(buffers, |views| Ok(unsafe { reducer.reduce_locally(views) }?)),
        )
    }
);
