//! Blocking collectives whose receivers do not know the sizes. Each swaps the sizes first, and then
//! receives into a vector. Blocks are sent from where they lie.

use crate::{Call, Collective, Team, View, ViewBuilder};
use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use farside_datatype::Element;
use farside_transport::{Rank, Raw, Result, error};
use smallvec::SmallVec;

/// The bytes in each rank's block. It is filled in place: reading it to move it would wait for all
/// earlier stores, among them those to a peer's cache line.
pub type Sizes = SmallVec<[usize; 8]>;

fn raw<T: Pod>(values: &[T]) -> Raw {
    Raw::of(cast_slice(values))
}

/// The longest block that travels with its size. A [`Head`] then takes one cache line of a slot.
const EAGER_MAX: usize = 24;

/// Marks a size whose block comes in a second collective. No size has this bit.
const FOLLOWS: usize = 1 << (usize::BITS - 1);

/// What the root of a broadcast or a scatter first sends to a rank.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    /// The bytes in that rank's block, and perhaps [`FOLLOWS`].
    word: usize,
    values: [u8; EAGER_MAX],
}

impl Head {
    /// Becomes that of `block`.
    #[inline(always)]
    fn fill(&mut self, block: &[u8]) {
        self.word = block.len();
        match self.values.get_mut(..block.len()) {
            Some(values) => values.copy_from_slice(block),
            None => self.word |= FOLLOWS,
        }
    }

    #[inline]
    fn size(&self) -> usize {
        self.word & !FOLLOWS
    }

    /// The block, unless a second collective brings all of them.
    #[inline]
    fn block(&self) -> Option<&[u8]> {
        self.values.get(..self.word)
    }
}

/// The blocks that a rank sends. They are filled in place, as [`Sizes`] are.
#[derive(Default)]
struct Blocks {
    view: ViewBuilder,
    sizes: Sizes,
}

impl Blocks {
    /// Takes a block for each of so many `ranks`, and shows its bytes to `each`. It asks for each once,
    /// since the program's `as_ref` need not give the same slice twice.
    #[inline(always)]
    fn fill<T: Pod>(
        &mut self,
        blocks: &[impl AsRef<[T]>],
        ranks: usize,
        mut each: impl FnMut(&[u8]),
    ) -> Result<()> {
        if blocks.len() != ranks {
            let given = blocks.len();
            return Err(error!(Argument, "{ranks} ranks need a block each, but there are {given}"));
        }
        for block in blocks {
            let bytes = cast_slice(block.as_ref());
            each(bytes);
            self.view.push_apart(Raw::of(bytes).into());
            self.sizes.push(bytes.len());
        }
        Ok(())
    }
}

/// Fails unless blocks of `sizes` are whole elements.
#[inline]
fn check_whole<T>(call: &Call<'_>, sizes: &[usize]) -> Result<()> {
    match sizes.iter().find(|size| !size.is_multiple_of(size_of::<T>())) {
        None => Ok(()),
        Some(odd) => Err(error!(
            Mismatch,
            "{call} brought a block of {odd} bytes, which are no whole number of `{}`. All ranks \
             must use one type",
            std::any::type_name::<T>()
        )),
    }
}

impl Team {
    /// Runs a collective on sizes, of which this rank receives `count`.
    #[inline]
    fn swap_sizes(
        &self,
        call: &Call<'_>,
        send: &[usize],
        sizes: &mut Sizes,
        count: usize,
    ) -> Result<()> {
        sizes.resize(count, 0);
        self.declare(|| None);
        self.run_whole(call, cast_slice(send), cast_slice_mut(sizes))
    }

    /// Runs `call`, which must receive blocks of `sizes`, back to back.
    ///
    /// # Safety
    /// `send` must be valid for reads during the call.
    #[inline(always)]
    unsafe fn collect<T: Pod>(
        &self,
        call: &Call<'_>,
        send: impl Into<View>,
        sizes: &[usize],
    ) -> Result<Vec<T>> {
        let mut values = Vec::new();
        // SAFETY: the caller keeps `send` valid for reads, and a new vector has no memory yet.
        unsafe { self.collect_into(call, send, sizes, &mut values) }.map(|()| values)
    }

    /// The same, in place of what `values` has. It keeps its memory, and is empty after an error.
    ///
    /// # Safety
    /// `send` must be valid for reads during the call, and apart from the memory of `values`.
    #[inline(always)]
    unsafe fn collect_into<T: Pod>(
        &self,
        call: &Call<'_>,
        send: impl Into<View>,
        sizes: &[usize],
        values: &mut Vec<T>,
    ) -> Result<()> {
        const { assert!(size_of::<T>() > 0, "an element has at least one byte") };
        let bytes = crate::collective::sum(sizes);
        values.clear();
        values
            .try_reserve_exact(bytes.div_ceil(size_of::<T>()))
            .map_err(|_| error!(Resource, "there is no memory for the {bytes} bytes of {call}"))?;
        self.declare(Element::of::<T>);
        let recv = Raw::new(values.as_mut_ptr().cast(), bytes);
        // SAFETY: the caller keeps `send` readable and apart from the vector, which has room for `recv`.
        unsafe { self.run_lent(call, &[send.into(), recv.into()]) }?;
        // Only now, so that the other ranks do not wait for this one in vain.
        check_whole::<T>(call, sizes)?;
        // SAFETY: a collective that succeeds has filled its receive buffer, as these have no block
        // that they leave alone. Any bytes are valid in a `Pod`.
        unsafe { values.set_len(bytes / size_of::<T>()) };
        Ok(())
    }

    /// Fills the empty `values` with the block of `head`. If that follows, `call` brings it.
    ///
    /// # Safety
    /// What `send` returns must be valid for reads during the call, and apart from the memory of
    /// `values`.
    #[inline(always)]
    unsafe fn collect_after<T: Pod>(
        &self,
        head: &Head,
        call: &Call<'_>,
        send: impl FnOnce() -> View,
        values: &mut Vec<T>,
    ) -> Result<()> {
        let Some(block) = head.block() else {
            // SAFETY: the caller keeps the view valid for reads, and apart from `values`.
            return unsafe { self.collect_into(call, send(), &[head.size()], values) };
        };
        check_whole::<T>(call, &[block.len()])?;
        values.extend(block.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>));
        Ok(())
    }

    /// Replaces every other rank's `values` with the root's. An error leaves those as they were, or empty.
    pub fn broadcast_vec<T: Pod>(&self, values: &mut Vec<T>, root: Rank) -> Result<()> {
        let (mut head, of) = (Head::zeroed(), |bytes| Collective::Broadcast { root, bytes }.into());
        self.declare(Element::of::<T>);
        if self.rank() == root {
            head.fill(cast_slice(values));
            self.run_whole(&of(size_of::<Head>()), bytes_of(&head), &mut [])?;
            if head.block().is_some() {
                return Ok(());
            }
            self.declare(Element::of::<T>);
            return self.run_whole(&of(head.size()), cast_slice(values), &mut []);
        }
        self.run_whole(&of(size_of::<Head>()), &[], bytes_of_mut(&mut head))?;
        values.clear();
        // SAFETY: there is nothing to send.
        unsafe { self.collect_after(&head, &of(head.size()), View::empty, values) }
    }

    /// Every rank's `own` and their `sizes`, at the root. The others get none.
    pub fn gather_vec<T: Pod>(&self, own: &[T], root: Rank, sizes: &mut Sizes) -> Result<Vec<T>> {
        let (size, count) = (size_of_val(own), if self.rank() == root { self.size() } else { 0 });
        let first = Collective::Gather { root, bytes: size_of::<usize>() }.into();
        self.swap_sizes(&first, &[size], sizes, count)?;
        let gather = &Collective::Gatherv { root, own: size, lens: sizes }.into();
        // SAFETY: `own` is borrowed.
        unsafe { self.collect(gather, raw(own), sizes) }
    }

    /// Every rank's `own`, and their `sizes`.
    pub fn allgather_vec<T: Pod>(&self, own: &[T], sizes: &mut Sizes) -> Result<Vec<T>> {
        let first = Collective::Allgather { bytes: size_of::<usize>() }.into();
        self.swap_sizes(&first, &[size_of_val(own)], sizes, self.size())?;
        let gather = &Collective::Allgatherv { lens: sizes }.into();
        // SAFETY: `own` is borrowed.
        unsafe { self.collect(gather, raw(own), sizes) }
    }

    /// This rank's one of the root's `blocks`. The others' are ignored.
    pub fn scatter_vec<T: Pod>(&self, blocks: &[impl AsRef<[T]>], root: Rank) -> Result<Vec<T>> {
        let (mut sent, mut heads) = (Blocks::default(), SmallVec::<[Head; 8]>::new());
        if self.rank() == root {
            let mut follows = 0;
            sent.fill(blocks, self.size(), |block| {
                heads.push(Head::zeroed());
                let head = heads.last_mut().expect("it has just been pushed");
                head.fill(block);
                follows |= head.word & FOLLOWS;
            })?;
            heads.iter_mut().for_each(|head| head.word |= follows);
        }
        let mut head = Head::zeroed();
        let first = Collective::Scatter { root, bytes: size_of::<Head>() }.into();
        self.declare(Element::of::<T>);
        self.run_whole(&first, cast_slice(&heads), bytes_of_mut(&mut head))?;
        let rest = &Collective::Scatterv { root, own: head.size(), lens: &sent.sizes }.into();
        let mut values = Vec::new();
        // SAFETY: the blocks are borrowed until this returns, and the vector is new. `sent` stays in
        // place and unchanged until the call has dropped its view.
        unsafe { self.collect_after(&head, rest, || sent.view.lend(), &mut values) }?;
        Ok(values)
    }

    /// Each rank's block for this one, and their `sizes`.
    pub fn alltoall_vec<T: Pod>(
        &self,
        blocks: &[impl AsRef<[T]>],
        sizes: &mut Sizes,
    ) -> Result<Vec<T>> {
        let mut sent = Blocks::default();
        sent.fill(blocks, self.size(), |_| ())?;
        let first = Collective::Alltoall { bytes: size_of::<usize>() }.into();
        self.swap_sizes(&first, &sent.sizes, sizes, self.size())?;
        let alltoall = &Collective::Alltoallv { send_lens: &sent.sizes, recv_lens: sizes }.into();
        // SAFETY: the blocks are borrowed until this returns, and the vector is new. `sent` stays in
        // place and unchanged until the call has dropped its view.
        unsafe { self.collect(alltoall, sent.view.lend(), sizes) }
    }
}
