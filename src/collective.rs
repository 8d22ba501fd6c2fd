//! Collectives of all ranks: blocking ones on slices, and the planning of persistent ones.

use crate::comm::bytes_of;
use crate::{Comm, Op, Plan, Pod, Rank, Result, Scalar};
use bytemuck::{cast_slice, cast_slice_mut};
use farside_collectives::{Collective, payload};
use farside_transport::error;

/// Blocking collectives, on slices of any length.
///
/// They copy through a few plans that the communicator keeps, so only the first call of each kind
/// and rough size pays for planning. That call alone can tell that ranks disagree on the arguments.
///
/// ```
/// # farside::run(|world| {
/// let mut extremes = [world.rank() as i64, -(world.rank() as i64)];
/// world.allreduce(&mut extremes, farside::Op::Max)?;
/// assert_eq!(extremes, [world.size() as i64 - 1, 0]);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
impl Comm {
    /// Returns once every rank has called it. It does not flush puts. Collective.
    pub fn barrier(&self) -> Result<()> {
        self.team().barrier()
    }

    /// Copies the `values` of `root` over those of every other rank. Collective.
    #[inline]
    pub fn broadcast<T: Pod>(&self, values: &mut [T], root: Rank) -> Result<()> {
        let bytes: &mut [u8] = cast_slice_mut(values);
        self.team().broadcast(root, bytes.len(), bytes)
    }

    /// Fills `all` with every rank's `own`, in order of rank. Collective.
    #[inline]
    pub fn allgather<T: Pod>(&self, own: &[T], all: &mut [T]) -> Result<()> {
        let (each, ranks, room) = (own.len(), self.size(), all.len());
        if each.checked_mul(ranks) != Some(room) {
            return Err(error!(
                Argument,
                "an allgather needs room for {each} elements from each of {ranks} ranks, not {room}"
            ));
        }
        let (own, all): (&[u8], &mut [u8]) = (cast_slice(own), cast_slice_mut(all));
        let mut data = payload(
            |_, at, bytes| bytes.copy_from_slice(&own[at..][..bytes.len()]),
            |rank, at, bytes| all[rank * own.len() + at..][..bytes.len()].copy_from_slice(bytes),
        );
        self.team().allgather(own.len(), &mut data)
    }

    /// Replaces `values` with the ranks' values combined, one by one. Every rank gets the same bits,
    /// in every call with the same length and job layout. Collective.
    #[inline]
    pub fn allreduce<T: Scalar>(&self, values: &mut [T], op: Op) -> Result<()> {
        self.team().allreduce(values.len(), T::ELEMENT, op, cast_slice_mut::<T, u8>(values))
    }
}

/// Persistent collectives. Planning waits for the ranks that this one will exchange data with.
impl Comm {
    /// Plans a barrier: no rank finishes a run before all have started it. Collective.
    pub fn plan_barrier(&self) -> Result<Plan<()>> {
        Plan::new(self.team(), Collective::Barrier)
    }

    /// Plans to copy `len` elements from `root`, which has only a send buffer, to the other ranks,
    /// which have only a receive buffer. Collective.
    pub fn plan_broadcast<T: Pod>(&self, len: usize, root: Rank) -> Result<Plan<T>> {
        Plan::new(self.team(), Collective::Broadcast { root, bytes: bytes_of::<T>(len)? })
    }

    /// Plans to give every rank `len` elements from each, in order of rank. Collective.
    pub fn plan_allgather<T: Pod>(&self, len: usize) -> Result<Plan<T>> {
        Plan::new(self.team(), Collective::Allgather { bytes: bytes_of::<T>(len)? })
    }

    /// Plans to combine the ranks' `len` elements, one by one. Every rank gets the same bits, in
    /// every run of the same job layout. Collective.
    pub fn plan_allreduce<T: Scalar>(&self, len: usize, op: Op) -> Result<Plan<T>> {
        Plan::of(self.team().plan_allreduce(len, T::ELEMENT, op))
    }
}
