//! Exposed memory, as another rank sees it: attaching, the choice of guarantees, put and get.

mod atomic;
mod lent;
mod pending;

pub use pending::Pending;

use crate::place::{Elements, Place, Sides};
use crate::shape::{self, Word};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use farside_datatype::Element;
use farside_transport::{
    Atomicity, ByteOrder, Completion, Key, Ordering, Rank, Raw, Result, Ticket, Transport, error,
};
use std::marker::PhantomData;
use std::sync::Arc;

/// A handle on a region of `T`, which may be another rank's or this rank's own. Clones share the
/// attachment. When the last is dropped, operations that were started still take effect, at the
/// latest by the time that the owner has revoked the region.
///
/// Operations complete while the owner computes or sleeps. Those on the same elements at the same
/// time leave unspecified values there, unless all of them are atomics. Puts are not ordered with
/// each other, or with gets and atomics, until a [flush](Remote::flush).
///
/// A handle carries three guarantees, whose defaults are those of MPI: [`Ordering::Program`],
/// [`Atomicity::Element`] and [`Completion::Local`].
#[derive(Clone)]
pub struct Remote<T> {
    pub(crate) bytes: Arc<farside_transport::Remote>,
    elements: Elements,
    ordering: Ordering,
    atomicity: Atomicity,
    completion: Completion,
    element: PhantomData<T>,
}

impl<T: Pod> Remote<T> {
    /// Checks `key` with its owner, and that the region holds `T`.
    #[doc(hidden)]
    pub fn attach(transport: &Transport, key: Key) -> Result<Self> {
        let bytes = transport.attach(key)?;
        if bytes.label() != shape::label::<T>() {
            let [held, wanted] = [bytes.label(), shape::label::<T>()].map(shape::describe);
            let owner = bytes.owner();
            return Err(error!(Mismatch, "rank {owner}'s region holds {held}, not {wanted}"));
        }
        Ok(Self {
            elements: Elements { element: Element::of::<T>(), len: bytes.size() / size_of::<T>() },
            bytes: Arc::new(bytes),
            ordering: Ordering::Program,
            atomicity: Atomicity::Element,
            completion: Completion::Local,
            element: PhantomData,
        })
    }

    /// A handle whose accumulates and other atomics have that ordering.
    pub fn with_ordering(&self, ordering: Ordering) -> Self {
        Self { ordering, ..self.clone() }
    }

    /// A handle whose accumulates and other atomics have that atomicity.
    pub fn with_atomicity(&self, atomicity: Atomicity) -> Self {
        Self { atomicity, ..self.clone() }
    }

    /// A handle whose puts and accumulates have that completion when they, or their
    /// [`wait`](Pending::wait), return. With [`Completion::Remote`] they need no flush.
    pub fn with_completion(&self, completion: Completion) -> Self {
        Self { completion, ..self.clone() }
    }

    /// The rank whose memory it is, in the world.
    pub fn owner(&self) -> Rank {
        self.bytes.owner()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.elements.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The byte order of its elements. Every call converts them. If that is not this machine's
    /// order, a put or anything that fetches goes through a copy, and is locally complete as soon
    /// as it has started.
    pub fn order(&self) -> ByteOrder {
        self.bytes.order()
    }

    #[inline]
    fn offset(&self, index: usize) -> Result<usize> {
        shape::offset::<T>(index, 1, self.len())
    }

    /// Starts a put, or a get if `gets` is true.
    ///
    /// # Safety
    /// `local` must be the bytes of a slice of `T`, and must stay valid until the operation is
    /// locally complete. Until then a source must not change, and a result must not be used.
    #[inline(always)]
    unsafe fn start_copy(
        &self,
        gets: bool,
        places: (impl Place, impl Place),
        local: Raw,
    ) -> Result<Ticket> {
        let sides = Sides::new::<T>(self.elements, places, true)?;
        let data = sides.data::<T>(local)?;
        let part = sides.part::<T>(self.elements, &data)?;
        // SAFETY: `data` lies inside `local`, as `Sides::data` has checked, and the caller keeps
        // `local` valid until the operation is locally complete.
        unsafe {
            if gets {
                self.bytes.start_get(&part, &data)
            } else {
                self.bytes.start_put(&part, &data)
            }
        }
    }

    /// Waits until a put or an accumulate has the completion that this handle promises.
    #[inline(always)]
    fn settle(&self, ticket: Ticket) -> Result<()> {
        self.bytes.settle(ticket, self.completion)
    }

    /// Copies `values` to a place, such as an index. On return `values` may be reused; they are
    /// certain to have arrived only after a [flush](Remote::flush) or a signal, or
    /// [with](Remote::with_completion) remote completion.
    #[inline(always)]
    pub fn put(&self, to: impl Place, values: &[T]) -> Result<()> {
        self.put_from(to, values, 0)
    }

    /// As [`Remote::put`], for those of `values` that `from` selects.
    #[inline(always)]
    pub fn put_from(&self, to: impl Place, values: &[T], from: impl Place) -> Result<()> {
        // SAFETY: `values` is borrowed until this call returns, and it first waits for local
        // completion.
        self.settle(unsafe { self.start_copy(false, (to, from), Raw::of(cast_slice(values))) }?)
    }

    /// Puts `values`, and then adds 1 to element `counter` of `counters`, a region of the same
    /// owner with [`Access::Write`](farside_transport::Access::Write). An owner that sees the new
    /// count, by [`wait_until`](crate::Region::wait_until), also sees this rank's earlier puts and
    /// accumulates to both regions.
    #[inline]
    pub fn put_signal<W: Word>(
        &self,
        to: impl Place,
        values: &[T],
        counters: &Remote<W>,
        counter: usize,
    ) -> Result<()> {
        let word = (&*counters.bytes, counters.offset(counter)?);
        let sides = Sides::new::<T>(self.elements, (to, 0), true)?;
        let data = sides.data::<T>(Raw::of(cast_slice(values)))?;
        let part = sides.part::<T>(self.elements, &data)?;
        // SAFETY: `values` is borrowed until this call returns, and it first waits for local
        // completion.
        self.settle(unsafe { self.bytes.start_put_signal(&part, &data, word, 1) }?)
    }

    /// Fills `values` from a place, such as an index. It is complete on return.
    #[inline(always)]
    pub fn get(&self, from: impl Place, values: &mut [T]) -> Result<()> {
        self.get_into(from, values, 0)
    }

    /// As [`Remote::get`], for those of `values` that `into` selects.
    #[inline(always)]
    pub fn get_into(&self, from: impl Place, values: &mut [T], into: impl Place) -> Result<()> {
        let values = Raw::of_mut(cast_slice_mut(values));
        // SAFETY: `values` is borrowed until this call returns, and it first waits for local
        // completion.
        self.bytes.transport().complete(unsafe { self.start_copy(true, (from, into), values) }?)
    }

    /// Waits until every operation that this rank has started on the region has taken effect there,
    /// and has delivered its result.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        self.bytes.flush()
    }
}
