//! The description of a collective, which a communicator can then run, start or plan.

use crate::{Comm, Layout, Op, Pod, Rank, Result, Scalar};
use farside_collectives::algorithms::Side;
use farside_collectives::{Call, Collective as Pattern, Operands, Placement, Reducer};
use std::marker::PhantomData;
use std::ops::Range;

/// How a reduction combines two elements: by an [`Op`], which converts to this, or by a closure.
///
/// A closure must be associative. It may run on the library's own thread, and must not call the
/// library. If it panics, the collective fails.
#[derive(Clone)]
pub struct Reduction<T>(pub(crate) Reducer, PhantomData<fn(T) -> T>);

impl<T: Scalar> From<Op> for Reduction<T> {
    #[inline]
    fn from(op: Op) -> Self {
        Self(Reducer::Builtin(T::ELEMENT, op), PhantomData)
    }
}

impl<T: Pod> Reduction<T> {
    /// `combine(left, right)`, where `left` always comes from lower ranks.
    pub fn ordered(combine: impl Fn(T, T) -> T + Send + Sync + 'static) -> Self {
        Self(Reducer::from_fn(false, combine), PhantomData)
    }

    /// `combine`, whose operands may be swapped. That allows more algorithms.
    pub fn commutative(combine: impl Fn(T, T) -> T + Send + Sync + 'static) -> Self {
        Self(Reducer::from_fn(true, combine), PhantomData)
    }
}

/// A part of a slice or vector: a range of its elements, or a [`Layout`] from its start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Block {
    /// These elements.
    Range(Range<usize>),
    /// The bytes that one instance of this covers.
    Layout(Layout),
}

impl From<Range<usize>> for Block {
    fn from(range: Range<usize>) -> Self {
        Self::Range(range)
    }
}

impl From<Layout> for Block {
    fn from(layout: Layout) -> Self {
        Self::Layout(layout)
    }
}

/// A collective on elements of `T`, and where they lie. It communicates nothing by itself:
///
/// | Form | On two buffers | In place |
/// |---|---|---|
/// | blocking | [`Comm::run`] | [`Comm::run_in_place`] |
/// | nonblocking | [`Comm::start`] | [`Comm::start_in_place`] |
/// | persistent | [`Comm::plan`], [`Comm::plan_on`] | [`Comm::plan_in_place`] |
///
/// Lengths count elements. A buffer with a block for each rank or neighbour has them back to back,
/// unless [`sending`](Self::sending) or [`receiving`](Self::receiving) says otherwise. A buffer that
/// a rank does not need, such as the result of a gather away from the root, is ignored.
///
/// In place, the input is this rank's own block of the result in a gather or an allgather, and
/// otherwise the whole buffer, at whose start the result ends up. A scatter leaves the root's alone.
///
/// ```
/// use farside::{Collective, Op};
/// # farside::run(|world| {
/// let mut before = [0];
/// world.run(&Collective::exscan(1, Op::Sum), &[10u64], &mut before)?;
/// assert_eq!(before, [10 * world.rank() as u64]);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Collective<T> {
    /// With empty lists, which [`Collective::call`] fills from the next two.
    pattern: Pattern<'static>,
    lists: [Vec<usize>; 2],
    sides: Vec<Side>,
    reducer: Option<Reducer>,
    placement: Placement,
    /// How often the send buffer is sent.
    copies: usize,
    element: PhantomData<fn(T) -> T>,
}

/// A length that overflows is refused by the call that uses it.
#[inline]
fn bytes<T>(len: usize) -> usize {
    len.saturating_mul(size_of::<T>())
}

pub(crate) fn byte_range<T>(elements: Range<usize>) -> Range<usize> {
    bytes::<T>(elements.start)..bytes::<T>(elements.end)
}

fn all_bytes<T>(lens: &[usize]) -> Vec<usize> {
    lens.iter().map(|&len| bytes::<T>(len)).collect()
}

impl Collective<()> {
    /// No rank finishes before all have started. It has no buffers.
    pub fn barrier() -> Self {
        Self::new(Pattern::Barrier)
    }
}

impl<T: Pod> Collective<T> {
    #[inline]
    fn new(pattern: Pattern<'static>) -> Self {
        let (lists, sides, reducer, placement, element) = Default::default();
        Self { pattern, lists, sides, reducer, placement, copies: 1, element }
    }

    fn listing(pattern: Pattern<'static>, lens: &[usize]) -> Self {
        Self { lists: [all_bytes::<T>(lens), Vec::new()], ..Self::new(pattern) }
    }

    #[inline]
    fn reducing(
        op: impl Into<Reduction<T>>,
        pattern: impl FnOnce(Operands) -> Pattern<'static>,
    ) -> Self {
        let reducer = op.into().0;
        let pattern = pattern(reducer.operands());
        Self { reducer: Some(reducer), ..Self::new(pattern) }
    }

    /// `root` sends `len` elements to every other rank.
    #[inline]
    pub fn broadcast(len: usize, root: Rank) -> Self {
        Self::new(Pattern::Broadcast { root, bytes: bytes::<T>(len) })
    }

    /// `root` receives `len` elements from each rank.
    pub fn gather(len: usize, root: Rank) -> Self {
        Self::new(Pattern::Gather { root, bytes: bytes::<T>(len) })
    }

    /// This rank sends `own` elements, and `root` receives `lens[r]` from rank r. Only the root
    /// needs `lens`.
    pub fn gatherv(own: usize, lens: &[usize], root: Rank) -> Self {
        Self::listing(Pattern::Gatherv { root, own: bytes::<T>(own), lens: &[] }, lens)
    }

    /// `root` sends a block of `len` elements to each rank.
    pub fn scatter(len: usize, root: Rank) -> Self {
        Self::new(Pattern::Scatter { root, bytes: bytes::<T>(len) })
    }

    /// `root` sends `lens[r]` elements to rank r, and this rank receives `own`. Only the root needs
    /// `lens`.
    pub fn scatterv(lens: &[usize], own: usize, root: Rank) -> Self {
        Self::listing(Pattern::Scatterv { root, own: bytes::<T>(own), lens: &[] }, lens)
    }

    /// Every rank receives `len` elements from each.
    #[inline]
    pub fn allgather(len: usize) -> Self {
        Self::new(Pattern::Allgather { bytes: bytes::<T>(len) })
    }

    /// Every rank receives `lens[r]` elements from rank r.
    pub fn allgatherv(lens: &[usize]) -> Self {
        Self::listing(Pattern::Allgatherv { lens: &[] }, lens)
    }

    /// Every rank sends a block of `len` elements to each. All ranks are in place, or none.
    pub fn alltoall(len: usize) -> Self {
        Self::new(Pattern::Alltoall { bytes: bytes::<T>(len) })
    }

    /// This rank sends `send_lens[r]` elements to rank r, and receives `recv_lens[r]` from it. All
    /// ranks are in place, which goes by `recv_lens`, or none.
    pub fn alltoallv(send_lens: &[usize], recv_lens: &[usize]) -> Self {
        let pattern = Pattern::Alltoallv { send_lens: &[], recv_lens: &[] };
        Self { lists: [send_lens, recv_lens].map(all_bytes::<T>), ..Self::new(pattern) }
    }

    /// `root` receives the ranks' `len` elements, combined one by one.
    pub fn reduce(len: usize, op: impl Into<Reduction<T>>, root: Rank) -> Self {
        Self::reducing(op, |of| Pattern::Reduce { root, count: len, of })
    }

    /// Every rank receives the ranks' `len` elements, combined one by one, with the same bits.
    #[inline]
    pub fn allreduce(len: usize, op: impl Into<Reduction<T>>) -> Self {
        Self::reducing(op, |of| Pattern::Allreduce { count: len, of })
    }

    /// The inputs have a block of `len` elements for each rank, which receives those combined.
    pub fn reduce_scatter_block(len: usize, op: impl Into<Reduction<T>>) -> Self {
        Self::reducing(op, |of| Pattern::ReduceScatterBlock { count: len, of })
    }

    /// As [`reduce_scatter_block`](Self::reduce_scatter_block), with `lens[r]` elements in the
    /// block for rank r.
    pub fn reduce_scatter(lens: &[usize], op: impl Into<Reduction<T>>) -> Self {
        let reducing = Self::reducing(op, |of| Pattern::ReduceScatter { counts: &[], of });
        Self { lists: [lens.into(), Vec::new()], ..reducing }
    }

    /// Rank r receives the inputs of ranks 0 to r, combined.
    pub fn scan(len: usize, op: impl Into<Reduction<T>>) -> Self {
        Self::reducing(op, |of| Pattern::Scan { count: len, of })
    }

    /// Rank r receives the inputs of the ranks below it, combined. Rank 0's receive buffer stays as
    /// it is.
    pub fn exscan(len: usize, op: impl Into<Reduction<T>>) -> Self {
        Self::reducing(op, |of| Pattern::Exscan { count: len, of })
    }

    /// This rank sends `send_lens[n]` elements to its n-th target in a [`Cart`](crate::Cart) or a
    /// [`Graph`](crate::Graph), and receives `recv_lens[n]` from its n-th source. It waits for them
    /// alone. A side with no neighbour has its blocks too, which are not touched.
    pub fn neighbour_alltoall(
        topology: &Comm,
        send_lens: &[usize],
        recv_lens: &[usize],
    ) -> Result<Self> {
        let [sent, received] = [send_lens, recv_lens].map(all_bytes::<T>);
        let sides = topology.0.neighbours()?.sides(&sent, &received)?;
        Ok(Self { sides: sides.into_vec(), ..Self::new(Pattern::Exchange(&[])) })
    }

    /// As [`neighbour_alltoall`](Self::neighbour_alltoall), but every target gets the same `own`
    /// elements.
    pub fn neighbour_allgather(topology: &Comm, own: usize, recv_lens: &[usize]) -> Result<Self> {
        let copies = topology.0.neighbours()?.targets.len();
        let exchange = Self::neighbour_alltoall(topology, &vec![own; copies], recv_lens)?;
        Ok(Self { copies, ..exchange }.sending(std::iter::once(0..own)))
    }

    fn blocks(blocks: impl IntoIterator<Item: Into<Block>>) -> Vec<farside_collectives::Block> {
        let block = |block| match block {
            Block::Range(range) => farside_collectives::Block::Bytes(byte_range::<T>(range)),
            Block::Layout(layout) => farside_collectives::Block::Layout(layout),
        };
        blocks.into_iter().map(Into::into).map(block).collect()
    }

    /// Sends these blocks of the send buffer, one after another, in place of all of it. A reduction
    /// takes one block.
    pub fn sending(mut self, blocks: impl IntoIterator<Item: Into<Block>>) -> Self {
        self.placement.send = Some(vec![Self::blocks(blocks); self.copies].concat());
        self
    }

    /// Receives into these blocks of the receive buffer, one after another, in place of all of it.
    ///
    /// With both `sending` and `receiving`, the calls that take one buffer find both in it. That is
    /// how a solver swaps the halo of its own grid.
    pub fn receiving(mut self, blocks: impl IntoIterator<Item: Into<Block>>) -> Self {
        self.placement.recv = Some(Self::blocks(blocks));
        self
    }

    #[inline]
    pub(crate) fn placement(&self) -> &Placement {
        &self.placement
    }

    #[inline]
    pub(crate) fn call(&self) -> Call<'_> {
        let [lens, others] = self.lists.each_ref().map(Vec::as_slice);
        let collective = match self.pattern {
            Pattern::Gatherv { root, own, .. } => Pattern::Gatherv { root, own, lens },
            Pattern::Scatterv { root, own, .. } => Pattern::Scatterv { root, own, lens },
            Pattern::Allgatherv { .. } => Pattern::Allgatherv { lens },
            Pattern::Alltoallv { .. } => Pattern::Alltoallv { send_lens: lens, recv_lens: others },
            Pattern::ReduceScatter { of, .. } => Pattern::ReduceScatter { counts: lens, of },
            Pattern::Exchange(_) => Pattern::Exchange(&self.sides),
            complete => complete,
        };
        Call { collective, in_place: false, reducer: self.reducer.clone() }
    }
}
