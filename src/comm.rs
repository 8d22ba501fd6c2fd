//! The communicator, from which everything else is made.

use crate::{Access, Buffer, ByteOrder, Completion, Group, Key, Pod, Rank, Region, Remote};
use crate::{Result, Scalar, Stats, Storage};
use farside_collectives::Team;
use farside_comm::Communicator;
use farside_transport::Transport;

/// A set of ranks, with a context that keeps their messages and collectives apart from others'.
///
/// Calls that say *collective* must be made by all its ranks, in the same order and with the same
/// arguments. A blocking call matches only a blocking one, and likewise for the other forms. Planning
/// compares the arguments with those of the ranks that it exchanges data with.
///
/// Dropping a communicator involves no other rank, and its plans and regions stay usable. Errors
/// about a peer name its rank in the world.
pub struct Comm(pub(crate) Communicator);

impl Comm {
    pub(crate) fn world(transport: Transport) -> Self {
        Self(Communicator::world(transport))
    }

    /// The layer below, for the tests of that layer.
    #[cfg(feature = "unsound-internals")]
    #[doc(hidden)]
    #[inline]
    pub fn team(&self) -> &Team {
        self.0.team()
    }

    /// It leads to `&mut Worker`, which a program with two jobs must not be able to swap.
    #[cfg(not(feature = "unsound-internals"))]
    #[inline]
    pub(crate) fn team(&self) -> &Team {
        self.0.team()
    }

    #[inline]
    pub(crate) fn transport(&self) -> &Transport {
        self.team().transport()
    }

    /// This process's number, from 0.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.team().rank()
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> usize {
        self.team().size()
    }

    /// Counts of what this rank has done, in all communicators.
    pub fn stats(&self) -> Stats {
        self.transport().stats()
    }
}

/// One-sided access. None of these calls is collective.
impl Comm {
    /// `len` zeroed elements that, once exposed, this node's ranks reach by loads and stores.
    pub fn allocate<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(self.transport(), len)
    }

    /// Lets every rank that has the [key](Region::key) use a `Vec` or [`Buffer`], in place.
    ///
    /// ```
    /// # farside::run(|world| {
    /// let counter = world.expose(vec![0u64], farside::Access::Counter);
    /// let remote = world.attach::<u64>(counter.key())?; // usually on another rank
    /// assert_eq!(remote.fetch_add(0, 5)?, 0);
    /// assert_eq!(counter.revoke()?, [5]);
    /// assert!(remote.fetch_add(0, 1).is_err());
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    pub fn expose<T: Pod, S: Storage<T>>(&self, storage: S, access: Access) -> Region<T, S> {
        Region::expose(self.transport(), storage, access)
    }

    /// As [`Comm::expose`], for elements that are stored in `order`, such as those of a file from
    /// another machine. The container's bytes stay in that order, and every access converts.
    pub fn expose_in_order<T: Scalar, S: Storage<T>>(
        &self,
        storage: S,
        access: Access,
        order: ByteOrder,
    ) -> Region<T, S> {
        Region::expose_in_order(self.transport(), storage, access, order)
    }

    /// Exposes borrowed elements while `work` runs, and revokes them when it returns or panics.
    ///
    /// The region cannot leave the closure:
    ///
    /// ```compile_fail
    /// # farside::run(|world| {
    /// let mut tile = [0.0; 4];
    /// let escaped = world.with_exposed(&mut tile, farside::Access::Write, |region| region);
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    pub fn with_exposed<T: Pod, R>(
        &self,
        elements: &mut [T],
        access: Access,
        work: impl FnOnce(&Region<T, ()>) -> R,
    ) -> R {
        farside_rma::with_exposed(self.transport(), elements, access, work)
    }

    /// Gains access to the region that `key` names, which must hold `T`. Its owner's library checks
    /// the key; its owner's program need not take part.
    ///
    /// A peer can put any bytes, so types with invalid values are ruled out:
    ///
    /// ```compile_fail,E0277
    /// # fn attach(world: &farside::Comm, key: farside::Key) {
    /// let flags = world.attach::<bool>(key);
    /// # }
    /// ```
    pub fn attach<T: Pod>(&self, key: Key) -> Result<Remote<T>> {
        Remote::attach(self.transport(), key)
    }

    /// Waits until all one-sided operations that this rank has started have taken effect, in one
    /// round trip. It costs by the number of ranks that they went to, not by the size of the job.
    pub fn flush_all(&self) -> Result<()> {
        self.flush_where(|_| true)
    }

    /// As [`Comm::flush_all`], for the operations on all regions of this communicator's `rank`.
    /// [`Remote::owner`](crate::Remote::owner) counts in the world, which may differ.
    pub fn flush(&self, rank: Rank) -> Result<()> {
        let owner = self.group().job_rank(rank)?;
        self.flush_where(|rank| rank == owner)
    }

    /// As [`Comm::flush_all`], for the operations on all regions of the members of `owners`.
    pub fn flush_group(&self, owners: &Group) -> Result<()> {
        self.flush_where(|rank| owners.contains(rank))
    }

    #[inline]
    fn flush_where(&self, wanted: impl Fn(Rank) -> bool) -> Result<()> {
        self.transport().flush_others(&wanted)?;
        self.transport().flush_ranks(Completion::Remote, wanted)
    }
}
