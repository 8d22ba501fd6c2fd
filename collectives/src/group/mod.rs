//! Ordered sets of a job's ranks.
//!
//! Invariant: a group has one form, whichever way it was made. Evenly spaced ranks are three
//! numbers, and any others are a shared table. So equal groups compare and hash alike.

mod operations;
mod serial;
#[cfg(test)]
mod tests;

pub use operations::{Likeness, Span};

use farside_transport::{Rank, Result, error};
use std::fmt;
use std::sync::Arc;

/// An ordered set of a job's ranks. A member's *rank* is its place in the group, from 0, and its
/// *job rank* is its place in the world.
///
/// A group is a local value that never changes, and cloning it copies no table. If its job ranks are
/// evenly spaced it takes constant memory, and otherwise 8 bytes a member.
#[derive(Clone, PartialEq, Eq)]
pub struct Group(Form);

#[derive(Clone, PartialEq, Eq)]
enum Form {
    /// With under two members the step is 1, and with none the first is 0.
    Even {
        first: Rank,
        step: isize,
        size: usize,
    },
    Table(Arc<Table>),
}

#[derive(PartialEq, Eq)]
struct Table {
    job_ranks: Box<[u32]>,
    /// The ranks, in rising order of their job ranks.
    sorted: Box<[u32]>,
}

impl Group {
    /// The group with no members.
    pub const EMPTY: Self = Self::even(0, 1, 0);

    /// The job ranks below `size`, in order.
    ///
    /// # Panics
    /// If `size` does not fit 32 bits, which that of a job does.
    pub fn world(size: usize) -> Self {
        assert!(u32::try_from(size).is_ok(), "a group has under 2^32 members, not {size}");
        Self::even(0, 1, size)
    }

    pub(crate) const fn even(first: Rank, step: isize, size: usize) -> Self {
        let (first, step) = (if size == 0 { 0 } else { first }, if size < 2 { 1 } else { step });
        Self(Form::Even { first, step, size })
    }

    /// The group of `job_ranks`, in that order. The error is a job rank that occurs twice.
    fn collect(job_ranks: impl IntoIterator<Item = Rank>) -> Result<Self, Rank> {
        let job_ranks: Box<[u32]> = job_ranks.into_iter().map(|rank| rank as u32).collect();
        let mut steps = job_ranks.windows(2).map(|pair| pair[1] as isize - pair[0] as isize);
        let step = steps.next().unwrap_or(1);
        if step != 0 && steps.all(|next| next == step) {
            let first = job_ranks.first().map_or(0, |&first| first as Rank);
            return Ok(Self::even(first, step, job_ranks.len()));
        }
        let job_rank = |rank: u32| job_ranks[rank as usize];
        let mut sorted: Box<[u32]> = (0..job_ranks.len()).map(|rank| rank as u32).collect();
        sorted.sort_unstable_by_key(|&rank| job_rank(rank));
        match sorted.windows(2).find(|pair| job_rank(pair[0]) == job_rank(pair[1])) {
            Some(twice) => Err(job_rank(twice[0]) as Rank),
            None => Ok(Self(Form::Table(Arc::new(Table { job_ranks, sorted })))),
        }
    }

    /// The number of members.
    #[inline]
    pub fn size(&self) -> usize {
        match &self.0 {
            Form::Even { size, .. } => *size,
            Form::Table(table) => table.job_ranks.len(),
        }
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.size() == 0
    }

    /// The job rank of the member that has `rank`, in constant time.
    #[inline]
    pub fn job_rank(&self, rank: Rank) -> Result<Rank> {
        self.check(rank).map(|()| self.at(rank))
    }

    /// As [`job_rank`](Self::job_rank), but returns `None` instead of building an error.
    #[doc(hidden)]
    #[inline(always)]
    pub fn get(&self, rank: Rank) -> Option<Rank> {
        (rank < self.size()).then(|| self.at(rank))
    }

    /// The rank of `job_rank`, if it is a member. In a table this is a binary search.
    #[inline]
    pub fn rank_of(&self, job_rank: Rank) -> Option<Rank> {
        let job_rank = u32::try_from(job_rank).ok()?;
        match &self.0 {
            &Form::Even { first, step, size } => {
                let distance = job_rank as isize - first as isize;
                let rank = Rank::try_from(distance / step).ok()?;
                (distance % step == 0 && rank < size).then_some(rank)
            }
            Form::Table(table) => {
                let Table { job_ranks, sorted } = &**table;
                let at = sorted.binary_search_by_key(&job_rank, |&rank| job_ranks[rank as usize]);
                at.ok().map(|at| sorted[at] as Rank)
            }
        }
    }

    /// Whether `job_rank` is a member.
    pub fn contains(&self, job_rank: Rank) -> bool {
        self.rank_of(job_rank).is_some()
    }

    /// The members' job ranks, in order of rank.
    pub fn job_ranks(&self) -> impl ExactSizeIterator<Item = Rank> + Clone {
        (0..self.size()).map(|rank| self.at(rank))
    }

    /// A sequence of words that identifies the group: no other group has the same.
    pub(crate) fn words(&self) -> impl Iterator<Item = u64> {
        let telling = if let Form::Even { .. } = self.0 { 2 } else { self.size() };
        [self.size()].into_iter().chain(self.job_ranks().take(telling)).map(|word| word as u64)
    }

    /// The job rank of a rank that the group has.
    #[inline]
    fn at(&self, rank: Rank) -> Rank {
        match &self.0 {
            Form::Even { first, step, .. } => first.wrapping_add_signed(step * rank as isize),
            Form::Table(table) => table.job_ranks[rank] as Rank,
        }
    }

    #[inline]
    fn check(&self, rank: Rank) -> Result<()> {
        #[cold]
        fn absent(rank: Rank, size: usize) -> farside_transport::Error {
            error!(Argument, "there is no rank {rank} among {size} ranks, which count from 0")
        }
        if rank < self.size() { Ok(()) } else { Err(absent(rank, self.size())) }
    }
}

/// The job ranks.
impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.job_ranks()).finish()
    }
}
