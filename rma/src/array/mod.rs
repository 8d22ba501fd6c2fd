//! One array whose parts lie on all ranks of a team, addressed by global index.
//!
//! Each rank exposes its part, and gives all others the key. A part is attached at its first use.

mod batch;
mod distribution;

use crate::{Buffer, Region, Remote, shape};
use bytemuck::{Pod, Zeroable};
use distribution::Distribution;
use farside_collectives::Team;
use farside_datatype::Scalar;
use farside_transport::{Access, Action, Completion, Error, ErrorKind, Key, Rank, Result, error};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::OnceLock;

/// An array of `T` that is dealt out to the ranks of a communicator in equal blocks, in order of rank.
/// Any rank reaches any element by its global index, with no help from the owner's program.
///
/// Operations complete and are ordered as those of a [`Remote`]: gets and atomics are complete on
/// return, and puts and accumulates after a [`flush`](Self::flush) or a [`sync`](Self::sync).
///
/// Dropping it involves no other rank, and those that still use this rank's part get errors. So call
/// `sync` after the last access.
pub struct DistributedArray<T> {
    team: Team,
    distribution: Distribution,
    /// Absent only while it is lent, and after a failure then.
    own: Option<Region<T, Buffer<T>>>,
    parts: Vec<(Key, OnceLock<Remote<T>>)>,
    buckets: Mutex<batch::Buckets>,
}

/// What each rank says as the array is made.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Offer {
    len: usize,
    label: u32,
    has_part: u32,
    key: Key,
}

/// An error of a part, in the array's terms.
#[cold]
fn explain(cause: Error) -> Error {
    match cause.kind() {
        ErrorKind::Key => error!(
            Key,
            "a rank has dropped its part of the array ({cause}). Call `sync` on all ranks after the \
             last access"
        ),
        _ => cause,
    }
}

impl<T: Pod> DistributedArray<T> {
    /// Collective over `team`.
    #[doc(hidden)]
    pub fn new(team: &Team, len: usize) -> Result<Self> {
        let (team, distribution) = (team.derive_beside(), Distribution::new(len, team.size()));
        let own = Buffer::new(team.transport(), distribution.range_of(team.rank()).len());
        let mut array =
            Self { team, distribution, own: None, parts: Vec::new(), buckets: Mutex::default() };
        array.expose(own).map(|()| array)
    }

    /// Exposes this rank's part, and swaps the keys. If any rank has none, all get an error.
    fn expose(&mut self, own: Result<Buffer<T>>) -> Result<()> {
        let own = own.map(|own| Region::expose(self.team.transport(), own, Access::Write));
        let key = own.as_ref().map_or(Key::zeroed(), Region::key);
        let (len, label) = (self.len(), shape::label::<T>());
        let offers =
            self.team.gather_values(Offer { len, label, has_part: own.is_ok().into(), key })?;
        for (rank, theirs) in offers.iter().enumerate() {
            if (theirs.len, theirs.label) != (len, label) {
                let [mine, other] = [label, theirs.label].map(shape::describe);
                return Err(error!(
                    Mismatch,
                    "this rank asks for an array of {len} elements of {mine}, and rank {rank} for {} \
                     of {other}",
                    theirs.len
                ));
            }
        }
        let own = own?;
        if let Some(rank) = offers.iter().position(|offer| offer.has_part == 0) {
            return Err(error!(Resource, "rank {rank} has no memory for its part of the array"));
        }
        self.own = Some(own);
        self.parts = offers.iter().map(|offer| (offer.key, OnceLock::new())).collect();
        Ok(())
    }

    #[inline(always)]
    fn part(&self, owner: Rank) -> Result<&Remote<T>> {
        self.parts.get(owner).and_then(|part| part.1.get()).map_or_else(|| self.attach(owner), Ok)
    }

    #[cold]
    fn attach(&self, owner: Rank) -> Result<&Remote<T>> {
        let (key, part) = self.parts.get(owner).ok_or_else(lost)?;
        let remote = Remote::attach(self.team.transport(), *key).map_err(explain)?;
        Ok(part.get_or_init(|| remote))
    }

    /// The number of elements, on all ranks together.
    pub fn len(&self) -> usize {
        self.distribution.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rank that holds the element at `index`, if there is such an element.
    pub fn owner(&self, index: usize) -> Option<Rank> {
        (index < self.len()).then(|| self.distribution.locate(index).0)
    }

    /// The indices that `rank` holds. The last ranks may have fewer, or none.
    pub fn range_of(&self, rank: Rank) -> Range<usize> {
        self.distribution.range_of(rank)
    }

    /// The indices that this rank holds.
    pub fn local_range(&self) -> Range<usize> {
        self.range_of(self.team.rank())
    }

    /// Runs `access` on each owner's piece of `count` elements from `index` on. It gets the owner's
    /// part, the index there, and a range of the `count`.
    #[inline(always)]
    fn across(
        &self,
        (index, count): (usize, usize),
        mut access: impl FnMut(&Remote<T>, usize, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        self.distribution.check(index, count)?;
        let ((mut owner, mut at), mut done) = (self.distribution.locate(index), 0);
        while done < count {
            let end = done + (count - done).min(self.distribution.block - at);
            access(self.part(owner)?, at, done..end).map_err(explain)?;
            (owner, at, done) = (owner + 1, 0, end);
        }
        Ok(())
    }

    /// Runs `access` on one element. It gets the owner's part, and the index there.
    #[inline(always)]
    fn at<R>(
        &self,
        index: usize,
        access: impl FnOnce(&Remote<T>, usize) -> Result<R>,
    ) -> Result<R> {
        self.distribution.check(index, 1)?;
        let (owner, at) = self.distribution.locate(index);
        access(self.part(owner)?, at).map_err(explain)
    }

    /// Copies `values` to the elements from `index` on, whoever holds them.
    #[inline(always)]
    pub fn put(&self, index: usize, values: &[T]) -> Result<()> {
        self.across(
            (index, values.len()),
            #[inline(always)]
            |part, at, piece| part.put(at, &values[piece]),
        )
    }

    /// Fills `values` with the elements from `index` on.
    #[inline(always)]
    pub fn get(&self, index: usize, values: &mut [T]) -> Result<()> {
        self.across(
            (index, values.len()),
            #[inline(always)]
            |part, at, piece| part.get(at, &mut values[piece]),
        )
    }

    /// Waits until this rank's puts and accumulates have taken effect.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        self.team.transport().flush_all(Completion::Remote)
    }

    /// Waits until those of all ranks have. Collective.
    pub fn sync(&self) -> Result<()> {
        self.flush()?;
        self.team.barrier()
    }

    /// Takes this rank's part out of all reach, once every rank has finished with it.
    fn withdraw(&mut self) -> Result<Buffer<T>> {
        self.sync()?;
        self.parts.clear();
        self.own.take().ok_or_else(lost)?.revoke()
    }

    /// Runs `work` on the elements of [`local_range`](Self::local_range), in place. They hold all that
    /// any rank wrote before this call, and every rank sees the changes after it. Collective.
    pub fn with_local<R>(&mut self, work: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let mut own = self.withdraw()?;
        let value = work(&mut own);
        self.expose(Ok(own)).map(|()| value)
    }

    /// Ends the array, and returns this rank's part with all that any rank wrote. Collective.
    pub fn into_local(mut self) -> Result<Buffer<T>> {
        self.withdraw()
    }
}

#[cold]
fn lost() -> Error {
    error!(Phase, "the array has lost its elements, because `with_local` failed or panicked")
}

/// All of these are atomic with each other and with the batched forms, element by element. Those of
/// one rank on one element take effect in order. An action is an [`Op`](farside_datatype::Op) or an
/// [`Action`].
impl<T: Scalar> DistributedArray<T> {
    /// Combines `values` into the elements from `index` on: `x = x op y`.
    #[inline(always)]
    pub fn accumulate(&self, index: usize, values: &[T], action: impl Into<Action>) -> Result<()> {
        let action = action.into();
        self.across(
            (index, values.len()),
            #[inline(always)]
            |part, at, piece| part.accumulate(at, &values[piece], action),
        )
    }

    /// Combines `value` into the element at `index`, and returns what it held.
    #[inline]
    pub fn fetch_op(&self, index: usize, value: T, action: impl Into<Action>) -> Result<T> {
        self.at(index, |part, at| part.fetch_op(at, value, action))
    }

    /// Adds to the element at `index`, and returns what it held. Integers wrap.
    #[inline]
    pub fn fetch_add(&self, index: usize, value: T) -> Result<T> {
        self.at(index, |part, at| part.fetch_add(at, value))
    }

    /// The element at `index`, read atomically.
    #[inline]
    pub fn load(&self, index: usize) -> Result<T> {
        self.at(index, |part, at| part.load(at))
    }

    /// Stores `value` in the element at `index`, and returns what it held.
    #[inline]
    pub fn swap(&self, index: usize, value: T) -> Result<T> {
        self.at(index, |part, at| part.swap(at, value))
    }

    /// Stores `new` if the element at `index` has the bits of `expected`. Returns what it held.
    #[inline]
    pub fn compare_swap(&self, index: usize, expected: T, new: T) -> Result<T> {
        self.at(index, |part, at| part.compare_swap(at, expected, new))
    }
}
