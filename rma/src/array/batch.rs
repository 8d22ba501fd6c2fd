//! Operations on listed elements. They are sorted by owner, and each owner's travel together.

use super::DistributedArray;
use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use farside_datatype::Scalar;
use farside_transport::{Accumulate, Action, Batch, Rank, Result, error};
use smallvec::SmallVec;
use std::slice;

/// How many elements are sorted at a time: few enough to stay in the cache in a small job, and in a
/// large one enough to fill each owner's frames.
fn round_of(ranks: usize) -> usize {
    ranks.saturating_mul(1024).clamp(1 << 14, 1 << 20)
}

/// On one node, sorting fewer elements than this takes longer than it saves.
const SORTED_MIN: usize = 32;
/// The same for operations that take no lock one by one: puts, gets and atomics on words.
const SORTED_MIN_LOCK_FREE: usize = 256;

/// An entry of a [`Batch`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Entry<V> {
    offset: u64,
    operand: V,
}

#[derive(Default)]
struct Bucket {
    entries: Vec<u8>,
    results: Vec<u8>,
    /// The bytes of the results that have been handed out.
    taken: usize,
}

/// A bucket for each rank. All are empty between rounds, and keep their memory.
#[derive(Default)]
pub(super) struct Buckets {
    all: Vec<Bucket>,
    used: Vec<Rank>,
}

#[inline]
fn check_lens(indices: usize, values: usize) -> Result<()> {
    if indices == values {
        return Ok(());
    }
    Err(error!(Argument, "{indices} indices need as many values, but there are {values}"))
}

impl<T: Pod> DistributedArray<T> {
    /// Checks a batch with so many values, and returns whether it is worth sorting. On one node, that
    /// takes `least`.
    #[inline]
    fn check_batch(&self, indices: &[usize], values: usize, least: usize) -> Result<bool> {
        check_lens(indices.len(), values)?;
        // Comparing is quicker than finding the highest, which only the error needs.
        if indices.iter().any(|&index| index >= self.len()) {
            self.distribution.check(indices.iter().copied().fold(0, usize::max), 1)?;
        }
        Ok(values >= if self.team.shape().one_node { least } else { 2 })
    }

    /// Runs `accumulate` on each element of `indices`, with its operand. Unless `results` is empty, it
    /// gets what they held.
    #[inline(never)]
    fn each<V: Pod>(
        &self,
        accumulate: Accumulate,
        (indices, operands): (&[usize], &[V]),
        results: &mut [T],
    ) -> Result<()> {
        // Threads that run batches at once each make buckets of their own.
        let mut buckets = std::mem::take(&mut *self.buckets.lock());
        buckets.all.resize_with(self.team.size(), Bucket::default);
        let round = round_of(self.team.size());
        let mut results = results.chunks_mut(round);
        for (indices, operands) in indices.chunks(round).zip(operands.chunks(round)) {
            let results = results.next().unwrap_or_default();
            self.sort(&mut buckets, indices, operands);
            self.send::<V>(&mut buckets, accumulate, !results.is_empty())?;
            for (result, &index) in results.iter_mut().zip(indices) {
                let bucket = &mut buckets.all[self.distribution.locate(index).0];
                *result = pod_read_unaligned(&bucket.results[bucket.taken..][..size_of::<T>()]);
                bucket.taken += size_of::<T>();
            }
            buckets.used.drain(..).for_each(|owner| buckets.all[owner].entries.clear());
        }
        *self.buckets.lock() = buckets;
        Ok(())
    }

    fn sort<V: Pod>(&self, Buckets { all, used }: &mut Buckets, indices: &[usize], operands: &[V]) {
        let (distribution, all) = (self.distribution, &mut all[..]);
        for (&index, &operand) in indices.iter().zip(operands) {
            let (owner, at) = distribution.locate(index);
            let entries = &mut all[owner].entries;
            if entries.is_empty() {
                used.push(owner);
            }
            let offset = ((at * size_of::<T>()) as u64).to_le();
            entries.extend_from_slice(bytes_of(&Entry { offset, operand }));
        }
    }

    fn send<V>(&self, buckets: &mut Buckets, accumulate: Accumulate, fetches: bool) -> Result<()> {
        let Buckets { all, used } = buckets;
        used.sort_unstable();
        let (mut batches, mut rest) = (SmallVec::<[Batch<'_>; 8]>::new(), all.iter_mut());
        for &owner in &*used {
            let passed = self.team.size() - rest.len();
            let Bucket { entries, results, taken } =
                rest.nth(owner - passed).expect("it is a rank");
            let count = if fetches { entries.len() / size_of::<Entry<V>>() } else { 0 };
            results.resize(count * size_of::<T>(), 0);
            *taken = 0;
            batches.push(Batch { remote: &self.part(owner)?.bytes, entries, results });
        }
        // Each rank begins at its own part, so that they do not all queue at one owner.
        batches.rotate_left(used.partition_point(|&owner| owner < self.team.rank()));
        Batch::run_all(&mut batches, accumulate, size_of::<T>()).map_err(super::explain)
    }
}

/// Batches of operations on single elements, anywhere in the array. Those for one owner travel
/// together, which is many times as fast as a call for each. If an index is outside the array, none
/// takes effect.
impl<T: Pod> DistributedArray<T> {
    /// [Puts](Self::put) `values[i]` at `indices[i]`. An index that is listed twice gets either value.
    #[inline]
    pub fn put_each(&self, indices: &[usize], values: &[T]) -> Result<()> {
        if self.check_batch(indices, values.len(), SORTED_MIN_LOCK_FREE)? {
            return self.each(Batch::PUT, (indices, values), &mut []);
        }
        indices.iter().zip(values).try_for_each(|(&index, value)| {
            self.at(index, |part, at| part.put(at, slice::from_ref(value)))
        })
    }

    /// [Gets](Self::get) `values[i]` from `indices[i]`.
    #[inline]
    pub fn get_each(&self, indices: &[usize], values: &mut [T]) -> Result<()> {
        if self.check_batch(indices, values.len(), SORTED_MIN_LOCK_FREE)? {
            return self.each(Batch::GET, (indices, &vec![(); values.len()]), values);
        }
        indices.iter().zip(values).try_for_each(|(&index, value)| {
            self.at(index, |part, at| part.get(at, slice::from_mut(value)))
        })
    }

    /// [Accumulates](Self::accumulate) `values[i]` into `indices[i]`, in order. An index that is listed
    /// twice is updated twice.
    #[inline]
    pub fn accumulate_each(
        &self,
        indices: &[usize],
        values: &[T],
        action: impl Into<Action>,
    ) -> Result<()>
    where
        T: Scalar,
    {
        self.update_each((indices, values), &mut [], action.into())
    }

    /// As [`accumulate_each`](Self::accumulate_each), and `before[i]` gets what its element held just
    /// before that update. All have taken effect on return.
    #[inline]
    pub fn fetch_op_each(
        &self,
        indices: &[usize],
        values: &[T],
        before: &mut [T],
        action: impl Into<Action>,
    ) -> Result<()>
    where
        T: Scalar,
    {
        check_lens(indices.len(), before.len())?;
        self.update_each((indices, values), before, action.into())
    }

    #[inline]
    fn update_each(
        &self,
        (indices, values): (&[usize], &[T]),
        before: &mut [T],
        action: Action,
    ) -> Result<()>
    where
        T: Scalar,
    {
        // The padding of a pair must not travel, so those go one by one too. There a compare-and-swap is
        // refused, since it lacks its second operand.
        let is_listed = T::ELEMENT.packed_size() == size_of::<T>() && action != Action::CompareSwap;
        let accumulate = Accumulate::new(T::ELEMENT, action);
        let is_lock_free = accumulate.as_ref().is_ok_and(Accumulate::is_word_atomic);
        let least = if is_lock_free { SORTED_MIN_LOCK_FREE } else { SORTED_MIN };
        if self.check_batch(indices, values.len(), least)? && is_listed {
            let accumulate = accumulate?;
            return match action {
                Action::Keep => self.each(accumulate, (indices, &vec![(); values.len()]), before),
                _ => self.each(accumulate, (indices, values), before),
            };
        }
        let mut before = before.iter_mut();
        indices.iter().zip(values).try_for_each(|(&index, &value)| match before.next() {
            Some(before) => self.fetch_op(index, value, action).map(|held| *before = held),
            None => self.at(index, |part, at| part.accumulate(at, &[value], action)),
        })
    }
}
