//! Blocking collectives whose receivers do not know the sizes. Each swaps the sizes first, and then
//! receives into a new vector. Long blocks are sent from where they lie.

use crate::{Collective, Team, View};
use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
use farside_datatype::Element;
use farside_transport::{Data, Rank, Raw, Result, error};
use smallvec::{SmallVec, smallvec};

/// The bytes in each rank's block.
pub type Sizes = SmallVec<[usize; 8]>;

fn view_of<T: Pod>(values: &[T]) -> Data {
    Raw::of(cast_slice(values)).into()
}

/// Blocks that have up to this many bytes in all are quicker to copy together than to send apart.
const JOINED_MAX: usize = 1024;

/// The first message of a broadcast. It has the values too, if they fit.
#[derive(Clone, Copy, Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Head {
    size: usize,
    values: [u8; 48],
}

/// Runs `send` with the `blocks` as one stream, which is valid for reads until that returns.
#[inline]
fn joined<T: Pod, R>(blocks: &[&[T]], sizes: &[usize], send: impl FnOnce(View) -> R) -> R {
    let mut copy = SmallVec::<[u8; JOINED_MAX]>::new();
    if crate::collective::sum(sizes) > JOINED_MAX {
        return send(blocks.iter().copied().map(view_of).collect());
    }
    blocks.iter().for_each(|block| copy.extend_from_slice(cast_slice(block)));
    send(view_of(&copy).into())
}

/// Fails unless blocks of `sizes` are whole elements.
#[inline]
fn check_whole<T>(collective: Collective<'_>, sizes: &[usize]) -> Result<()> {
    match sizes.iter().find(|size| !size.is_multiple_of(size_of::<T>())) {
        None => Ok(()),
        Some(odd) => Err(error!(
            Mismatch,
            "{collective} brought a block of {odd} bytes, which are no whole number of `{}`. All ranks \
             must use one type",
            std::any::type_name::<T>()
        )),
    }
}

impl Team {
    /// Runs a collective on sizes, and returns the `count` that this rank receives.
    #[inline]
    fn swap_sizes(
        &self,
        collective: Collective<'_>,
        send: &[usize],
        count: usize,
    ) -> Result<Sizes> {
        let mut sizes: Sizes = smallvec![0; count];
        self.declare(|| None);
        self.run_whole(&collective.into(), cast_slice(send), cast_slice_mut(&mut sizes))?;
        Ok(sizes)
    }

    /// Runs `collective`, which must receive blocks of `sizes`, back to back.
    ///
    /// # Safety
    /// `send` must be valid for reads during the call.
    unsafe fn collect<T: Pod>(
        &self,
        collective: Collective<'_>,
        send: View,
        sizes: &[usize],
    ) -> Result<Vec<T>> {
        const { assert!(size_of::<T>() > 0, "an element has at least one byte") };
        let (mut values, bytes) = (Vec::<T>::new(), crate::collective::sum(sizes));
        values.try_reserve_exact(bytes.div_ceil(size_of::<T>())).map_err(|_| {
            error!(Resource, "there is no memory for the {bytes} bytes of {collective}")
        })?;
        self.declare(Element::of::<T>);
        let recv = Raw::new(values.as_mut_ptr().cast(), bytes).into();
        // SAFETY: the caller vouches for `send`, and the new vector has room for `recv`.
        unsafe { self.run_lent(&collective.into(), &[send, recv]) }?;
        // Only now, so that the other ranks do not wait for this one in vain.
        check_whole::<T>(collective, sizes)?;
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
        let mut head = Head { size: size_of_val(send), values: [0; 48] };
        let first = Collective::Broadcast { root, bytes: size_of::<Head>() }.into();
        self.declare(Element::of::<T>);
        if is_root {
            if let Some(room) = head.values.get_mut(..head.size) {
                room.copy_from_slice(cast_slice(send));
            }
            self.run_whole(&first, bytes_of(&head), &mut [])?;
        } else {
            self.run_whole(&first, &[], bytes_of_mut(&mut head))?;
        }
        let rest = Collective::Broadcast { root, bytes: head.size };
        let size = [if is_root { 0 } else { head.size }];
        match head.values.get(..head.size) {
            Some(bytes) => check_whole::<T>(rest, &size)
                .map(|()| bytemuck::pod_collect_to_vec(&bytes[..size[0]])),
            // SAFETY: `values` is borrowed.
            None => unsafe { self.collect(rest, view_of(send).into(), &size) },
        }
    }

    /// Every rank's `own` and their sizes, at the root. The others get none.
    pub fn gather_vec<T: Pod>(&self, own: &[T], root: Rank) -> Result<(Vec<T>, Sizes)> {
        let (size, count) = (size_of_val(own), if self.rank() == root { self.size() } else { 0 });
        let sizes = Collective::Gather { root, bytes: size_of::<usize>() };
        let sizes = self.swap_sizes(sizes, &[size], count)?;
        let gather = Collective::Gatherv { root, own: size, lens: &sizes };
        // SAFETY: `own` is borrowed.
        Ok((unsafe { self.collect(gather, view_of(own).into(), &sizes) }?, sizes))
    }

    /// Every rank's `own`, and their sizes.
    pub fn allgather_vec<T: Pod>(&self, own: &[T]) -> Result<(Vec<T>, Sizes)> {
        let sizes = Collective::Allgather { bytes: size_of::<usize>() };
        let sizes = self.swap_sizes(sizes, &[size_of_val(own)], self.size())?;
        let gather = Collective::Allgatherv { lens: &sizes };
        // SAFETY: `own` is borrowed.
        Ok((unsafe { self.collect(gather, view_of(own).into(), &sizes) }?, sizes))
    }

    /// This rank's one of the root's `blocks`. The others' are ignored.
    pub fn scatter_vec<T: Pod>(&self, blocks: &[impl AsRef<[T]>], root: Rank) -> Result<Vec<T>> {
        let is_root = self.rank() == root;
        let blocks = slices(if is_root { blocks } else { &[] });
        let lens = if is_root { self.sizes_of(&blocks)? } else { Sizes::new() };
        let own =
            self.swap_sizes(Collective::Scatter { root, bytes: size_of::<usize>() }, &lens, 1)?;
        let scatter = Collective::Scatterv { root, own: own[0], lens: &lens };
        // SAFETY: the view is valid until this closure returns.
        joined(&blocks, &lens, |send| unsafe { self.collect(scatter, send, &own) })
    }

    /// Each rank's block for this one, and their sizes.
    pub fn alltoall_vec<T: Pod>(&self, blocks: &[impl AsRef<[T]>]) -> Result<(Vec<T>, Sizes)> {
        let blocks = slices(blocks);
        let sent = self.sizes_of(&blocks)?;
        let sizes = Collective::Alltoall { bytes: size_of::<usize>() };
        let sizes = self.swap_sizes(sizes, &sent, self.size())?;
        let alltoall = Collective::Alltoallv { send_lens: &sent, recv_lens: &sizes };
        // SAFETY: the view is valid until this closure returns.
        let values =
            joined(&blocks, &sent, |send| unsafe { self.collect(alltoall, send, &sizes) })?;
        Ok((values, sizes))
    }
}

/// It asks each block once, since the program's `as_ref` need not give the same slice twice.
fn slices<T>(blocks: &[impl AsRef<[T]>]) -> SmallVec<[&[T]; 8]> {
    blocks.iter().map(AsRef::as_ref).collect()
}
