//! Collectives whose blocks have any sizes, which the receivers need not know.

use crate::{Comm, Pod, Rank, Result};
use farside_collectives::Sizes;

/// What a collective has received, with the length of each block.
fn with_lens<T>(run: impl FnOnce(&mut Sizes) -> Result<Vec<T>>) -> Result<(Vec<T>, Vec<usize>)> {
    let mut sizes = Sizes::new();
    Ok((run(&mut sizes)?, sizes.iter().map(|size| size / size_of::<T>()).collect()))
}

/// Blocking collectives on blocks of any sizes. All are collective.
///
/// Each swaps the sizes itself, and returns the blocks back to back in order of rank. The forms
/// `…_with_lens` also say how many elements each rank sent. If the sizes are known, a
/// [`Collective`](crate::Collective) saves that swap and the new vector.
///
/// ```
/// # farside::run(|world| {
/// let mut buckets = vec![Vec::new(); world.size()];
/// for key in 0..100usize {
///     buckets[key % world.size()].push(key);
/// }
/// let mine = world.alltoallv(&buckets)?;
/// assert!(mine.iter().all(|key| key % world.size() == world.rank()));
/// if let Some(all) = world.gatherv(&mine, 0)? {
///     assert_eq!(all.len(), 100 * world.size());
/// }
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
impl Comm {
    /// Replaces every other rank's `values` with those of `root`, in the memory that the vector has if
    /// that is enough. If the call fails, a vector is as it was, or empty.
    pub fn broadcast_vec<T: Pod>(&self, values: &mut Vec<T>, root: Rank) -> Result<()> {
        self.team().broadcast_vec(values, root)
    }

    /// Every rank's `own` at `root`, and `None` at the others.
    pub fn gatherv<T: Pod>(&self, own: &[T], root: Rank) -> Result<Option<Vec<T>>> {
        let all = self.team().gather_vec(own, root, &mut Sizes::new())?;
        Ok((self.rank() == root).then_some(all))
    }

    /// As [`gatherv`](Self::gatherv), with the length of each rank's block.
    pub fn gatherv_with_lens<T: Pod>(
        &self,
        own: &[T],
        root: Rank,
    ) -> Result<Option<(Vec<T>, Vec<usize>)>> {
        let all = with_lens(|sizes| self.team().gather_vec(own, root, sizes))?;
        Ok((self.rank() == root).then_some(all))
    }

    /// Every rank's `own`.
    pub fn allgatherv<T: Pod>(&self, own: &[T]) -> Result<Vec<T>> {
        self.team().allgather_vec(own, &mut Sizes::new())
    }

    /// As [`allgatherv`](Self::allgatherv), with the length of each rank's block.
    pub fn allgatherv_with_lens<T: Pod>(&self, own: &[T]) -> Result<(Vec<T>, Vec<usize>)> {
        with_lens(|sizes| self.team().allgather_vec(own, sizes))
    }

    /// Gives rank r the block `blocks[r]` of `root`. The other ranks' `blocks` are ignored.
    pub fn scatterv<T: Pod>(&self, blocks: &[impl AsRef<[T]>], root: Rank) -> Result<Vec<T>> {
        self.team().scatter_vec(blocks, root)
    }

    /// Sends `blocks[r]` to rank r, and returns what all ranks sent to this one. The blocks may be
    /// vectors or slices, and are sent from where they lie.
    pub fn alltoallv<T: Pod>(&self, blocks: &[impl AsRef<[T]>]) -> Result<Vec<T>> {
        self.team().alltoall_vec(blocks, &mut Sizes::new())
    }

    /// As [`alltoallv`](Self::alltoallv), with the length of each rank's block.
    pub fn alltoallv_with_lens<T: Pod>(
        &self,
        blocks: &[impl AsRef<[T]>],
    ) -> Result<(Vec<T>, Vec<usize>)> {
        with_lens(|sizes| self.team().alltoall_vec(blocks, sizes))
    }
}
