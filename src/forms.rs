//! The three ways to run a collective, and short names for the most common.

use crate::plan::both;
use crate::running::Operation;
use crate::{Collective, Comm, InPlace, Plan, Pod, Rank, Reduction, Result, Running, Storage};
use bytemuck::{cast_slice, cast_slice_mut};
use farside_collectives::{Call, Collective as Pattern, Operands, Room, Team};
use farside_datatype::Element;
use farside_rma::only;
use farside_transport::Memory;

/// Blocking collectives, on slices of any length. All are collective.
///
/// A buffer with a block for each rank has them back to back, in order of rank. For blocks that differ
/// in size, see [`Comm::alltoallv`] and the calls beside it.
///
/// ```
/// # farside::run(|world| {
/// let mut extremes = [world.rank() as i64, -(world.rank() as i64)];
/// world.allreduce(&mut extremes, farside::Op::Max)?;
/// assert_eq!(extremes, [world.size() as i64 - 1, 0]);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
impl Comm {
    /// The team, which is told that its next collective is on values of `T`.
    #[inline(always)]
    fn team_for<T: Pod>(&self) -> &Team {
        self.team().declare(Element::of::<T>);
        self.team()
    }

    /// Runs a collective that reduces nothing on whole slices.
    #[inline(always)]
    fn exchange_whole<T: Pod>(
        &self,
        pattern: Pattern<'_>,
        send: &[T],
        recv: &mut [T],
    ) -> Result<()> {
        self.team_for::<T>().run_whole(&pattern.into(), cast_slice(send), cast_slice_mut(recv))
    }

    /// Runs a reduction on whole slices. With nothing to `send`, it is in place.
    #[inline(always)]
    fn reduce_whole<T: Pod>(
        &self,
        op: Reduction<T>,
        pattern: impl FnOnce(Operands) -> Pattern<'static>,
        (send, recv): (Option<&[T]>, &mut [T]),
    ) -> Result<()> {
        let collective = pattern(op.0.operands());
        let call = Call { collective, in_place: send.is_none(), reducer: Some(op.0) };
        self.team_for::<T>().run_whole(
            &call,
            cast_slice(send.unwrap_or_default()),
            cast_slice_mut(recv),
        )
    }

    /// Runs any collective.
    #[inline]
    pub fn run<T: Pod>(
        &self,
        collective: &Collective<T>,
        send: &[T],
        recv: &mut [T],
    ) -> Result<()> {
        let room = Room::Apart(cast_slice(send), cast_slice_mut(recv));
        self.team_for::<T>().run(collective.call(), collective.placement(), room)
    }

    /// Runs any collective on one buffer.
    #[inline]
    pub fn run_in_place<T: Pod>(&self, collective: &Collective<T>, values: &mut [T]) -> Result<()> {
        let room = Room::Together(cast_slice_mut(values));
        self.team_for::<T>().run(collective.call(), collective.placement(), room)
    }

    /// Returns once every rank has called it. It does not flush puts.
    pub fn barrier(&self) -> Result<()> {
        self.team().barrier()
    }

    /// Copies the `values` of `root` over those of every other rank.
    #[inline]
    pub fn broadcast<T: Pod>(&self, values: &mut [T], root: Rank) -> Result<()> {
        let broadcast = Pattern::Broadcast { root, bytes: size_of_val(values) };
        let (send, recv) =
            if self.rank() == root { (&*values, &mut [][..]) } else { (&[][..], values) };
        self.exchange_whole(broadcast, send, recv)
    }

    /// Fills `all` with every rank's `own`, in order of rank.
    #[inline]
    pub fn allgather<T: Pod>(&self, own: &[T], all: &mut [T]) -> Result<()> {
        self.exchange_whole(Pattern::Allgather { bytes: size_of_val(own) }, own, all)
    }

    /// Replaces `values` with the ranks' values combined, one by one. Every rank gets the same bits,
    /// in every call with the same length and job layout.
    #[inline]
    pub fn allreduce<T: Pod>(&self, values: &mut [T], op: impl Into<Reduction<T>>) -> Result<()> {
        let count = values.len();
        self.reduce_whole(op.into(), |of| Pattern::Allreduce { count, of }, (None, values))
    }

    /// Replaces the `values` of `root` with the ranks' values combined. The others' stay as they are.
    #[inline]
    pub fn reduce<T: Pod>(
        &self,
        values: &mut [T],
        op: impl Into<Reduction<T>>,
        root: Rank,
    ) -> Result<()> {
        let count = values.len();
        let buffers =
            if self.rank() == root { (None, values) } else { (Some(&*values), &mut [][..]) };
        self.reduce_whole(op.into(), |of| Pattern::Reduce { root, count, of }, buffers)
    }

    /// Fills `own` with this rank's block of the ranks' `all` combined.
    #[inline]
    pub fn reduce_scatter<T: Pod>(
        &self,
        all: &[T],
        own: &mut [T],
        op: impl Into<Reduction<T>>,
    ) -> Result<()> {
        let count = own.len();
        self.reduce_whole(
            op.into(),
            |of| Pattern::ReduceScatterBlock { count, of },
            (Some(all), own),
        )
    }

    /// Replaces `values` with those of ranks 0 to this one, combined.
    #[inline]
    pub fn scan<T: Pod>(&self, values: &mut [T], op: impl Into<Reduction<T>>) -> Result<()> {
        let count = values.len();
        self.reduce_whole(op.into(), |of| Pattern::Scan { count, of }, (None, values))
    }

    /// Fills `before` with the `own` of all lower ranks, combined. Rank 0's stays as it is.
    ///
    /// ```
    /// # farside::run(|world| {
    /// let mut offset = [0];
    /// world.exscan(&[10], &mut offset, farside::Op::Sum)?;
    /// assert_eq!(offset, [10 * world.rank()]);
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    #[inline]
    pub fn exscan<T: Pod>(
        &self,
        own: &[T],
        before: &mut [T],
        op: impl Into<Reduction<T>>,
    ) -> Result<()> {
        self.reduce_whole(
            op.into(),
            |of| Pattern::Exscan { count: own.len(), of },
            (Some(own), before),
        )
    }

    /// Fills the `all` of `root` with every rank's `own`. The other ranks' `all` is ignored.
    #[inline]
    pub fn gather<T: Pod>(&self, own: &[T], all: &mut [T], root: Rank) -> Result<()> {
        let all = if self.rank() == root { all } else { &mut [] };
        self.exchange_whole(Pattern::Gather { root, bytes: size_of_val(own) }, own, all)
    }

    /// Fills `own` with this rank's block of the `all` of `root`. The other ranks' `all` is ignored.
    #[inline]
    pub fn scatter<T: Pod>(&self, all: &[T], own: &mut [T], root: Rank) -> Result<()> {
        let all = if self.rank() == root { all } else { &[] };
        self.exchange_whole(Pattern::Scatter { root, bytes: size_of_val(own) }, all, own)
    }

    /// Sends block r of `send` to rank r, and receives block r of `recv` from it. All blocks have one
    /// length.
    #[inline]
    pub fn alltoall<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        let bytes = send.len() / self.size() * size_of::<T>();
        self.exchange_whole(Pattern::Alltoall { bytes }, send, recv)
    }
}

/// An outcome, with the memory that is in it or in its error turned back into the program's containers.
#[inline]
fn restored<B: 'static>(outcome: Result<Vec<Memory>>, restore: fn(Vec<Memory>) -> B) -> Result<B> {
    outcome.map(restore).map_err(|error| error.restoring(restore))
}

/// Nonblocking collectives. They take their buffers, and never wait. All are collective. If one is
/// refused, [its error](crate::Error::take_buffers) has the buffers. For borrowed buffers, see
/// [`Comm::scope`].
///
/// ```
/// # farside::run(|world| {
/// let refused = world.start_in_place(&farside::Collective::broadcast(2, 0), vec![1, 2, 3]);
/// assert_eq!(refused.unwrap_err().take_buffers(), Some(vec![1, 2, 3]));
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
impl Comm {
    #[inline]
    fn start_in<T: Pod, B>(
        &self,
        collective: &Collective<T>,
        room: Room<Memory>,
        restore: fn(Result<Vec<Memory>>) -> Result<B>,
    ) -> Result<Running<B>> {
        match self.team_for::<T>().start_in(collective.call(), collective.placement(), room) {
            Ok(started) => Ok(Running::new(Operation::Collective(started, restore))),
            Err(refusal) => restore(Err(refusal)).map(|_| unreachable!("an error stays one")),
        }
    }

    /// Starts any collective.
    pub fn start<T: Pod, S: Storage<T>>(
        &self,
        collective: &Collective<T>,
        send: S,
        recv: S,
    ) -> Result<Running<(S, S)>> {
        let room = Room::Apart(send.into_memory(), recv.into_memory());
        self.start_in(collective, room, |outcome| restored(outcome, both))
    }

    /// Starts any collective on one buffer.
    pub fn start_in_place<T: Pod, S: Storage<T>>(
        &self,
        collective: &Collective<T>,
        values: S,
    ) -> Result<Running<S>> {
        let room = Room::Together(values.into_memory());
        self.start_in(collective, room, |outcome| restored(outcome, only))
    }

    /// Starts a barrier.
    pub fn start_barrier(&self) -> Result<Running<()>> {
        let room = Room::Together(Memory::EMPTY);
        self.start_in(&Collective::barrier(), room, |outcome| restored(outcome, drop))
    }
}

/// Persistent collectives. Planning is collective, and waits for the ranks that this one will
/// exchange data with. If it is refused, [its error](crate::Error::take_buffers) has the buffers
/// that it was given.
impl Comm {
    /// Plans any collective on two zeroed buffers in library memory, which is the fastest.
    pub fn plan<T: Pod>(&self, collective: &Collective<T>) -> Result<Plan<T>> {
        const { assert!(align_of::<T>() <= 4096, "an element is aligned to a page at most") };
        self.team_for::<T>()
            .plan(collective.call(), collective.placement(), size_of::<T>())
            .map(Plan::new)
    }

    /// Plans any collective on your own buffers, which [`Plan::into_buffers`] gives back.
    pub fn plan_on<T: Pod, S: Storage<T>>(
        &self,
        collective: &Collective<T>,
        send: S,
        recv: S,
    ) -> Result<Plan<T, S>> {
        let room = Room::Apart(send.into_memory(), recv.into_memory());
        self.team_for::<T>()
            .plan_in(collective.call(), collective.placement(), room)
            .map(Plan::new)
            .map_err(|refusal| refusal.restoring(both::<T, S>))
    }

    /// Plans any collective on one buffer of your own.
    pub fn plan_in_place<T: Pod, S: Storage<T>>(
        &self,
        collective: &Collective<T>,
        values: S,
    ) -> Result<InPlace<T, S>> {
        let room = Room::Together(values.into_memory());
        self.team_for::<T>()
            .plan_in(collective.call(), collective.placement(), room)
            .map(InPlace::new)
            .map_err(|refusal| refusal.restoring(only::<T, S>))
    }

    /// Plans [`Collective::barrier`].
    pub fn plan_barrier(&self) -> Result<Plan<()>> {
        self.plan(&Collective::barrier())
    }

    /// Plans [`Collective::broadcast`]. The root has only a send buffer, and the others only a
    /// receive buffer.
    pub fn plan_broadcast<T: Pod>(&self, len: usize, root: Rank) -> Result<Plan<T>> {
        self.plan(&Collective::broadcast(len, root))
    }

    /// Plans [`Collective::allgather`].
    pub fn plan_allgather<T: Pod>(&self, len: usize) -> Result<Plan<T>> {
        self.plan(&Collective::allgather(len))
    }

    /// Plans [`Collective::allreduce`]. Its result has the same bits in every run of one job layout.
    pub fn plan_allreduce<T: Pod>(
        &self,
        len: usize,
        op: impl Into<Reduction<T>>,
    ) -> Result<Plan<T>> {
        self.plan(&Collective::allreduce(len, op))
    }
}
