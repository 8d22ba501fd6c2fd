//! The safe handle on a window.

use super::home::Memories;
use super::{Backing, RawWindow, Reach, WindowOptions};
use crate::shape::{self, bytes_in};
use crate::{Flow, Lock, Model, Remote, Storage, WindowMemory, only};
use bytemuck::{Pod, cast_slice_mut};
use farside_collectives::{Group, Team};
use farside_datatype::Element;
use farside_transport::{Completion, Key, Rank, Result, Transport, error};
use std::marker::PhantomData;
use std::ops::RangeBounds;

#[doc(hidden)]
impl<T: Pod> Reach for Remote<T> {
    fn attach(transport: &Transport, key: Key) -> Result<Self> {
        Self::attach(transport, key)
    }

    #[inline]
    fn bytes(&self) -> &farside_transport::Remote {
        &self.bytes
    }
}

/// Elements of type `T` at each rank of a communicator, which the others access in *epochs*, as in
/// MPI. This rank's come from a container of type `S`.
///
/// | Epoch | The origin calls | The target calls |
/// |---|---|---|
/// | Passive | [`lock`](Self::lock) and [`unlock`](Self::unlock), or their `_all` forms | nothing |
/// | Fence | [`fence`](Self::fence), before and after | the same |
/// | General | [`start`](Self::start) and [`complete`](Self::complete) | [`post`](Self::post) and [`wait`](Self::wait) |
///
/// A call that its epoch does not allow gives [`ErrorKind::Epoch`](farside_transport::ErrorKind)
/// and, unless it frees the window, changes nothing. Threads share their rank's epochs.
///
/// Dropping a window involves no other rank, and those that still access it get errors.
pub struct Window<T, S = Vec<T>> {
    raw: RawWindow<Remote<T>>,
    storage: PhantomData<S>,
}

/// The storage marker of a [`DynamicWindow`], whose attached containers have type `S`.
pub struct Dynamic<S>(PhantomData<S>);

/// A window to which each rank attaches containers by itself, at any time.
pub type DynamicWindow<T, S = Vec<T>> = Window<T, Dynamic<S>>;

impl<T: Pod, S> Window<T, S> {
    fn make(team: &Team, backing: Backing, unit: usize, options: WindowOptions) -> Result<Self> {
        let refusal = (options.order.is_foreign() && Element::of::<T>().is_none())
            .then(|| error!(Argument, "only a window of numbers can have the other byte order"));
        // Pass the refusal through the collective call, so that the other ranks fail too.
        let (refusal, backing) = match refusal {
            Some(refusal) => (Some(backing.refused(refusal.clone())), Backing::Lacking(refusal)),
            None => (None, backing),
        };
        let raw = RawWindow::new(team, backing, (unit, shape::label::<T>()), options)
            .map_err(|error| refusal.unwrap_or(error))?;
        Ok(Self { raw, storage: PhantomData })
    }

    /// Its ranks.
    pub fn group(&self) -> &Group {
        self.raw.group()
    }

    /// Its memory model.
    pub fn model(&self) -> Model {
        self.raw.model()
    }

    /// Collective. Completes the accesses of all ranks, and allows new ones to any rank.
    pub fn fence(&self) -> Result<()> {
        self.raw.fence(true)
    }

    /// Lets `origins` access this rank, until they have all completed. It waits for none of them.
    pub fn post(&self, origins: &Group) -> Result<()> {
        self.raw.post(origins)
    }

    /// Allows accesses to `targets`. The first to each waits for that rank's post.
    pub fn start(&self, targets: &Group) -> Result<()> {
        self.raw.start(targets)
    }

    /// Ends the epoch that [`start`](Self::start) opened. Its accesses are then locally complete.
    pub fn complete(&self) -> Result<()> {
        self.raw.complete()
    }

    /// Waits until all origins of the [`post`](Self::post) have completed. Their accesses have then
    /// taken effect.
    pub fn wait(&self) -> Result<()> {
        self.raw.wait()
    }

    /// Like [`wait`](Self::wait), but returns false instead of waiting.
    pub fn test(&self) -> Result<bool> {
        self.raw.test()
    }

    /// Takes the lock of `rank`, waiting behind any queued requests, and allows accesses to that
    /// rank.
    pub fn lock(&self, rank: Rank, lock: Lock) -> Result<()> {
        self.raw.lock(rank, Some(lock))
    }

    /// Completes the accesses to `rank` there, and gives up its lock.
    pub fn unlock(&self, rank: Rank) -> Result<()> {
        self.raw.unlock(rank)
    }

    /// Allows accesses to all ranks, under shared locks. It takes this rank's own lock at once, and
    /// any other at the first access. These requests overtake waiting writers, because ranks that
    /// access targets in different orders could otherwise deadlock.
    pub fn lock_all(&self) -> Result<()> {
        self.raw.lock_all(true)
    }

    /// Completes all accesses at their targets, and gives up the locks.
    pub fn unlock_all(&self) -> Result<()> {
        self.raw.unlock_all()
    }

    /// Completes this rank's accesses to `rank` there, in a passive epoch.
    #[inline]
    pub fn flush(&self, rank: Rank) -> Result<()> {
        self.raw.flush(rank, Completion::Remote)
    }

    /// As [`flush`](Self::flush), for all ranks. Its cost depends only on those that were accessed.
    pub fn flush_all(&self) -> Result<()> {
        self.raw.flush_all(Completion::Remote)
    }

    /// Publishes and refreshes all of this rank's elements, in or out of any epoch.
    pub fn sync(&self) -> Result<()> {
        self.raw.sync()
    }
}

impl<T: Pod, S: Storage<T>> Window<T, S> {
    /// Collective over `team`. The ranks' containers may differ in length and kind.
    #[doc(hidden)]
    pub fn new(team: &Team, storage: S, options: WindowOptions) -> Result<Self> {
        Self::make(team, Backing::Given(storage.into_memory()), size_of::<T>(), options)
            .map_err(|refusal| refusal.restoring(only::<T, S>))
    }

    /// Collective. Gives the container back, with all that peers wrote. If an epoch is open,
    /// it fails: the window is gone, and [the error](farside_transport::Error::take_buffers) has the
    /// container.
    pub fn free(self) -> Result<S> {
        self.raw.free().map(only).map_err(|refusal| refusal.restoring(only::<T, S>))
    }

    /// The number of elements at `rank`.
    pub fn len_at(&self, rank: Rank) -> Result<usize> {
        self.raw.shape_of(rank).map(|(size, _)| size / size_of::<T>())
    }

    /// Runs `work` with the elements of `rank`, for any operation that a [`Remote`] has. An epoch
    /// must allow access to that rank, and completes what `work` started. A clone of the handle
    /// is no part of any epoch.
    #[inline]
    pub fn with<R>(&self, rank: Rank, work: impl FnOnce(&Remote<T>) -> Result<R>) -> Result<R> {
        work(self.raw.region(rank, 0, 0)?)
    }

    /// [`Remote::put`] to `rank`.
    #[inline]
    pub fn put(&self, rank: Rank, index: usize, values: &[T]) -> Result<()> {
        self.raw.region(rank, index, size_of_val(values))?.put(index, values)
    }

    /// [`Remote::get`] from `rank`.
    #[inline]
    pub fn get(&self, rank: Rank, index: usize, values: &mut [T]) -> Result<()> {
        self.raw.region(rank, index, size_of_val(values))?.get(index, values)
    }

    fn exposed(&self) -> &WindowMemory {
        self.raw.home.fixed().expect("it is not dynamic")
    }

    fn own_len(&self) -> usize {
        self.exposed().own().len() / size_of::<T>()
    }

    /// Copies out this rank's elements from `index` on: from the private copy, if there is one.
    pub fn read(&self, index: usize, into: &mut [T]) -> Result<()> {
        let bytes = bytes_in::<T>(index..index.saturating_add(into.len()), self.own_len())?;
        self.exposed().read(bytes.start, cast_slice_mut(into));
        shape::make_native(into, self.raw.home.exposure.order);
        Ok(())
    }

    /// Copies in this rank's elements from `index` on: to the private copy, if there is one.
    pub fn write(&self, index: usize, from: &[T]) -> Result<()> {
        let bytes = bytes_in::<T>(index..index.saturating_add(from.len()), self.own_len())?;
        self.exposed().write(bytes.start, &shape::stored(from, self.raw.home.exposure.order));
        Ok(())
    }

    /// The private copy, in the separate model. It has the window's byte order.
    pub fn private(&mut self) -> Result<&mut [T]> {
        let Memories::Fixed(exposed) = &mut self.raw.home.memories else {
            unreachable!("it is not dynamic")
        };
        exposed.private_mut().map(cast_slice_mut).ok_or_else(|| {
            error!(Access, "peers may be writing a unified window: use `read` and `write`")
        })
    }

    /// Lets peers see what this rank has stored in `range`. Its cost is proportional to the range.
    pub fn publish(&self, range: impl RangeBounds<usize>) -> Result<()> {
        self.exposed().sync(Flow::Publish, bytes_in::<T>(range, self.own_len())?)
    }

    /// Lets this rank see the writes to `range` that peers have completed. Its cost is proportional
    /// to the range.
    pub fn refresh(&self, range: impl RangeBounds<usize>) -> Result<()> {
        self.exposed().sync(Flow::Refresh, bytes_in::<T>(range, self.own_len())?)
    }
}

impl<T: Pod, S: Storage<T>> DynamicWindow<T, S> {
    /// Collective over `team`. It has no memory yet.
    #[doc(hidden)]
    pub fn dynamic(team: &Team, options: WindowOptions) -> Result<Self> {
        Self::make(team, Backing::Dynamic, 1, options)
    }

    /// Adds a container that is not empty, and returns the address by which peers name it. It
    /// involves no other rank.
    pub fn attach(&self, storage: S) -> Result<u64> {
        let memory = storage.into_memory();
        let bytes = memory.bytes();
        if bytes.is_empty() {
            let refusal =
                error!(Argument, "an empty container has no address, and cannot be attached");
            return Err(refusal.giving_back(|| S::from_memory(memory)));
        }
        self.raw.attach(memory).map_err(|refusal| refusal.restoring(only::<T, S>))?;
        Ok(bytes.ptr().addr() as u64)
    }

    /// Gives a container back, once no peer can reach it. Peers' programs need not take part.
    pub fn detach(&self, address: u64) -> Result<S> {
        self.raw.detach(address as usize).map(S::from_memory)
    }

    /// Runs `work` with the container that `rank` has attached at `address`. An epoch must allow
    /// access to that rank, and completes what `work` started.
    pub fn with_attached<R>(
        &self,
        rank: Rank,
        address: u64,
        work: impl FnOnce(&Remote<T>) -> Result<R>,
    ) -> Result<R> {
        match self.raw.attached_at(rank, address as usize)? {
            (remote, addresses) if addresses.start as u64 == address => {
                self.raw.enter(rank)?;
                work(&remote)
            }
            _ => Err(error!(Range, "rank {rank} has no container that starts at {address:#x}")),
        }
    }

    /// Collective. Gives back the containers that are still attached, in the order of their
    /// addresses. If an epoch is open, it fails, and its error has them.
    pub fn free_all(self) -> Result<Vec<S>> {
        let all = |memories: Vec<_>| memories.into_iter().map(S::from_memory).collect();
        self.raw.free().map(all).map_err(|refusal| refusal.restoring(all))
    }
}
