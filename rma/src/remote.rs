//! Exposed memory, as another rank sees it.

use crate::shape::{self, Word};
use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};
use farside_transport::{Key, Rank, Result, Transport, error};
use std::marker::PhantomData;

/// Another rank's region of `T`, or this rank's own.
///
/// Operations complete while the owner computes or sleeps. Those on the same elements at the same
/// time leave unspecified values there, unless all of them are atomics. Puts are not ordered with
/// each other, or with gets and atomics, until a [flush](Remote::flush).
pub struct Remote<T> {
    bytes: farside_transport::Remote,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Remote<T> {
    /// Checks `key` with its owner, and that the region holds `T`.
    pub fn attach(transport: &Transport, key: Key) -> Result<Self> {
        let bytes = transport.attach(key)?;
        if bytes.label() != shape::label::<T>() {
            let [held, wanted] = [bytes.label(), shape::label::<T>()].map(shape::describe);
            let owner = bytes.owner();
            return Err(error!(Mismatch, "rank {owner}'s region holds {held}, not {wanted}"));
        }
        Ok(Self { len: bytes.size() / size_of::<T>(), bytes, element: PhantomData })
    }

    /// The rank whose memory it is.
    pub fn owner(&self) -> Rank {
        self.bytes.owner()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    fn offset(&self, index: usize, count: usize) -> Result<usize> {
        shape::offset::<T>(index, count, self.len)
    }

    /// Copies `values` to the elements from `index` on. On return `values` may be reused; they are
    /// certain to have arrived only after a [flush](Remote::flush) or a signal.
    #[inline]
    pub fn put(&self, index: usize, values: &[T]) -> Result<()> {
        self.bytes.put(self.offset(index, values.len())?, cast_slice(values))
    }

    /// Puts `values`, and then adds 1 to element `counter` of `counters`, a region of the same
    /// owner with [`Access::Write`](farside_transport::Access::Write). An owner that sees the new
    /// count, by [`wait_until`](crate::Region::wait_until), also sees this rank's earlier puts.
    #[inline]
    pub fn put_signal<W: Word>(
        &self,
        index: usize,
        values: &[T],
        counters: &Remote<W>,
        counter: usize,
    ) -> Result<()> {
        let word = (&counters.bytes, counters.offset(counter, 1)?);
        self.bytes.put_signal(self.offset(index, values.len())?, cast_slice(values), word, 1)
    }

    /// Fills `values` from the elements from `index` on. It is complete on return.
    #[inline]
    pub fn get(&self, index: usize, values: &mut [T]) -> Result<()> {
        self.bytes.get(self.offset(index, values.len())?, cast_slice_mut(values))
    }

    /// Waits until all that this rank has put to the region is in its owner's memory.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        self.bytes.flush()
    }
}

impl<T: Word> Remote<T> {
    /// Atomically adds to the element at `index`, wrapping, and returns what it held.
    #[inline]
    pub fn fetch_add(&self, index: usize, value: T) -> Result<T> {
        self.bytes.fetch_add(self.offset(index, 1)?, cast(value)).map(cast)
    }

    /// Atomically stores `new` if the element at `index` is `expected`. Returns what it held.
    #[inline]
    pub fn compare_swap(&self, index: usize, expected: T, new: T) -> Result<T> {
        self.bytes.compare_swap(self.offset(index, 1)?, cast(expected), cast(new)).map(cast)
    }
}
