//! A persistent collective on one typed buffer.

use crate::collective::byte_range;
use crate::{Pod, Result, Storage};
use bytemuck::{cast_slice, cast_slice_mut};
use farside_rma::only;
use farside_transport::{Watch, Watched, future_by};
use std::marker::PhantomData;
use std::ops::Range;

/// A [`Plan`](crate::Plan) whose two buffers lie in one vector. It has the same phases. During a run
/// it lends those parts of the vector that the library is not using.
///
/// ```
/// # use farside::{Boundary::Periodic, Collective};
/// # farside::run(|world| {
/// let ring = world.cartesian([0], [Periodic])?;
/// // Eight cells, and a ghost cell at each end.
/// let swap = Collective::neighbour_alltoall(&ring, &[1, 1], &[1, 1])?
///     .sending([1..2, 8..9])
///     .receiving([0..1, 9..10]);
/// let mut halo = ring.plan_in_place(&swap, Vec::from_iter(0..10))?;
/// halo.start()?;
/// let interior: i32 = halo.part(1..9)?.iter().sum(); // it may be read while it is sent
/// assert!(halo.part(0..9).is_err() && halo.part_mut(1..9).is_err());
/// assert_eq!((interior, halo.wait()?[0]), (36, 8));
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
pub struct InPlace<T, S = Vec<T>> {
    bytes: farside_collectives::Plan,
    storage: PhantomData<(T, S)>,
}

impl<T: Pod, S: Storage<T>> InPlace<T, S> {
    pub(crate) fn new(bytes: farside_collectives::Plan) -> Self {
        Self { bytes, storage: PhantomData }
    }

    /// All elements, between runs.
    #[inline]
    pub fn values(&mut self) -> Result<&mut [T]> {
        self.bytes.recv_buf().map(cast_slice_mut)
    }

    /// Some elements to read, in any phase, unless they may be receiving now.
    #[inline]
    pub fn part(&self, range: Range<usize>) -> Result<&[T]> {
        self.bytes.part(byte_range::<T>(range)).map(cast_slice)
    }

    /// Some elements to change, in any phase, unless they may be receiving or being sent now. Input
    /// can be changed until `start`.
    #[inline]
    pub fn part_mut(&mut self, range: Range<usize>) -> Result<&mut [T]> {
        self.bytes.part_mut(byte_range::<T>(range)).map(cast_slice_mut)
    }

    /// See [`Plan::start_recv`](crate::Plan::start_recv).
    #[inline]
    pub fn start_recv(&mut self) -> Result<()> {
        self.bytes.start_recv()
    }

    /// See [`Plan::start`](crate::Plan::start).
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        self.bytes.start()
    }

    /// See [`Plan::test_recv`](crate::Plan::test_recv).
    #[inline]
    pub fn test_recv(&mut self) -> Result<bool> {
        self.bytes.test_recv()
    }

    /// Waits until all that is received can be [read](Self::part). Sends may still be in flight.
    #[inline]
    pub fn wait_recv(&mut self) -> Result<()> {
        self.bytes.wait_recv()
    }

    /// See [`Plan::test`](crate::Plan::test).
    #[inline]
    pub fn test(&mut self) -> Result<bool> {
        self.bytes.test()
    }

    /// Waits for the end of the run, if one is under way, and returns all elements.
    #[inline]
    pub fn wait(&mut self) -> Result<&mut [T]> {
        self.bytes.wait()?;
        self.values()
    }

    /// Ends the plan and returns its elements, as [`into_buffers`](crate::Plan::into_buffers) does.
    pub fn into_values(self) -> Result<S> {
        self.bytes.close().map(only)
    }
}

#[doc(hidden)]
impl<T: Pod, S: Storage<T>> Watched for InPlace<T, S> {
    #[inline]
    fn watch(&self) -> Option<Watch<'_>> {
        self.bytes.watch()
    }

    #[inline]
    fn conclude(&mut self) -> Result<()> {
        self.bytes.wait()
    }
}

future_by! { impl [T: Pod, S: Storage<T>] InPlace<T, S> => (); }
