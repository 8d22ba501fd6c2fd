//! Blocking collectives whose receivers do not know the sizes. Each swaps the sizes first, and then
//! receives into a new vector. Long blocks are sent from where they lie.

use crate::{Call, Collective, Team, View};
use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use bytemuck::{cast_slice, cast_slice_mut, pod_collect_to_vec};
use farside_datatype::Element;
use farside_transport::{Data, Rank, Raw, Result, error};
use smallvec::SmallVec;

/// The bytes in each rank's block. It is filled in place: reading it to move it would wait for all
/// earlier stores, among them those to a peer's cache line.
pub type Sizes = SmallVec<[usize; 8]>;

fn raw<T: Pod>(values: &[T]) -> Raw {
    Raw::of(cast_slice(values))
}

/// Blocks that have up to this many bytes in all are quicker to copy together than to send apart.
const JOINED_MAX: usize = 1024;

/// The longest block that travels with its size.
const EAGER_MAX: usize = 40;

/// What the root of a broadcast or a scatter first sends to a rank.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    /// The bytes in that rank's block, and in the longest of any rank.
    size: usize,
    longest: usize,
    values: [u8; EAGER_MAX],
}

impl Head {
    #[inline]
    fn of<T: Pod>(block: &[T], longest: usize) -> Self {
        let mut head = Self { size: size_of_val(block), longest, values: [0; _] };
        if longest <= EAGER_MAX {
            head.values[..head.size].copy_from_slice(cast_slice(block));
        }
        head
    }

    /// The block, unless a second collective brings all of them.
    #[inline]
    fn block<T: Pod>(&self, call: &Call<'_>) -> Option<Result<Vec<T>>> {
        let bytes = self.values.get(..self.size).filter(|_| self.longest <= EAGER_MAX)?;
        Some(check_whole::<T>(call, &[self.size]).map(|()| pod_collect_to_vec(bytes)))
    }
}

/// Runs `send` with the `blocks` as one stream, which is valid for reads until that returns.
#[inline]
fn joined<T: Pod, R>(blocks: &[&[T]], sizes: &[usize], send: impl FnOnce(View) -> R) -> R {
    let mut copy = SmallVec::<[u8; JOINED_MAX]>::new();
    if crate::collective::sum(sizes) > JOINED_MAX {
        return send(blocks.iter().map(|block| Data::from(raw(block))).collect());
    }
    blocks.iter().for_each(|block| copy.extend_from_slice(cast_slice(block)));
    send(raw(&copy).into())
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
        const { assert!(size_of::<T>() > 0, "an element has at least one byte") };
        let (mut values, bytes) = (Vec::<T>::new(), crate::collective::sum(sizes));
        values
            .try_reserve_exact(bytes.div_ceil(size_of::<T>()))
            .map_err(|_| error!(Resource, "there is no memory for the {bytes} bytes of {call}"))?;
        self.declare(Element::of::<T>);
        let recv = Raw::new(values.as_mut_ptr().cast(), bytes);
        // SAFETY: the caller vouches for `send`, and the new vector has room for `recv`.
        unsafe { self.run_lent(call, &[send.into(), recv.into()]) }?;
        // Only now, so that the other ranks do not wait for this one in vain.
        check_whole::<T>(call, sizes)?;
        // SAFETY: a collective that succeeds has filled its receive buffer, as these have no block
        // that they leave alone. Any bytes are valid in a `Pod`.
        unsafe { values.set_len(bytes / size_of::<T>()) };
        Ok(values)
    }

    fn sizes_of<T>(&self, blocks: &[&[T]]) -> Result<Sizes> {
        if blocks.len() != self.size() {
            let (ranks, given) = (self.size(), blocks.len());
            return Err(error!(Argument, "{ranks} ranks need a block each, but there are {given}"));
        }
        Ok(blocks.iter().map(|block| size_of_val(*block)).collect())
    }

    /// The root's `values`, on every other rank. The root gets an empty vector.
    pub fn broadcast_vec<T: Pod>(&self, values: &[T], root: Rank) -> Result<Vec<T>> {
        let is_root = self.rank() == root;
        let send = if is_root { values } else { &[] };
        let mut head = Head::of(send, size_of_val(send));
        let first = Collective::Broadcast { root, bytes: size_of::<Head>() }.into();
        self.declare(Element::of::<T>);
        if is_root {
            self.run_whole(&first, bytes_of(&head), &mut [])?;
            head.size = 0;
        } else {
            self.run_whole(&first, &[], bytes_of_mut(&mut head))?;
        }
        let rest = &Collective::Broadcast { root, bytes: head.longest }.into();
        // SAFETY: `values` is borrowed until this returns.
        let collect = || unsafe { self.collect(rest, raw(send), &[head.size]) };
        head.block(rest).unwrap_or_else(collect)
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
        let is_root = self.rank() == root;
        let blocks = slices(if is_root { blocks } else { &[] });
        let lens = if is_root { self.sizes_of(&blocks)? } else { Sizes::new() };
        let longest = lens.iter().copied().max().unwrap_or(0);
        let heads = SmallVec::<[_; 8]>::from_iter(blocks.iter().map(|it| Head::of(it, longest)));
        let mut head = Head::zeroed();
        let first = Collective::Scatter { root, bytes: size_of::<Head>() }.into();
        self.declare(Element::of::<T>);
        self.run_whole(&first, cast_slice(&heads), bytes_of_mut(&mut head))?;
        let rest = &Collective::Scatterv { root, own: head.size, lens: &lens }.into();
        head.block(rest).unwrap_or_else(|| {
            // SAFETY: the view is valid until this closure returns.
            joined(&blocks, &lens, |send| unsafe { self.collect(rest, send, &[head.size]) })
        })
    }

    /// Each rank's block for this one, and their `sizes`.
    pub fn alltoall_vec<T: Pod>(
        &self,
        blocks: &[impl AsRef<[T]>],
        sizes: &mut Sizes,
    ) -> Result<Vec<T>> {
        let blocks = slices(blocks);
        let sent = self.sizes_of(&blocks)?;
        let first = Collective::Alltoall { bytes: size_of::<usize>() }.into();
        self.swap_sizes(&first, &sent, sizes, self.size())?;
        let alltoall = &Collective::Alltoallv { send_lens: &sent, recv_lens: sizes }.into();
        // SAFETY: the view is valid until this closure returns.
        joined(&blocks, &sent, |send| unsafe { self.collect(alltoall, send, sizes) })
    }
}

/// It asks each block once, since the program's `as_ref` need not give the same slice twice.
fn slices<T>(blocks: &[impl AsRef<[T]>]) -> SmallVec<[&[T]; 8]> {
    blocks.iter().map(AsRef::as_ref).collect()
}
