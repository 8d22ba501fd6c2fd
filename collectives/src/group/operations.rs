//! Making groups from groups, and comparing them, as in MPI 5.0 section 7.3.

use super::{Form, Group};
use farside_transport::{Rank, Result, error};

/// Ranks of a [`Group`]: `first`, `first + step` and so on, for as long as they do not pass `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first rank.
    pub first: Rank,
    /// The bound, which is included if a step lands on it.
    pub last: Rank,
    /// The distance to the next rank: not 0, and negative if `last` is below `first`.
    pub step: isize,
}

impl Span {
    /// How many ranks it names, if `group` has them all.
    fn size_in(self, group: &Group) -> Result<usize> {
        let Self { first, last, step } = self;
        if step == 0 || first != last && (first < last) != (step > 0) {
            return Err(error!(
                Argument,
                "steps of {step} do not lead from rank {first} to {last}"
            ));
        }
        let steps = first.abs_diff(last) / step.unsigned_abs();
        group.check(first)?;
        group.check(self.at(steps))?;
        Ok(steps + 1)
    }

    fn at(self, index: usize) -> Rank {
        self.first.wrapping_add_signed(self.step.wrapping_mul(index as isize))
    }
}

/// How alike two groups are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// The same members in the same order.
    Identical,
    /// The same members in another order.
    Similar,
    /// Different members.
    Unequal,
}

impl Group {
    /// The members that have `ranks`, in that order. No rank may come twice.
    pub fn include(&self, ranks: impl IntoIterator<Item = Rank>) -> Result<Self> {
        // A list that is longer than the group already has an error, so the rest is not read.
        let ranks = ranks.into_iter().take(self.size() + 1);
        let job_ranks = ranks.map(|rank| self.job_rank(rank)).collect::<Result<Vec<_>>>()?;
        Self::collect(job_ranks).map_err(|twice| {
            let rank = self.rank_of(twice).expect("it came from this group");
            error!(Argument, "rank {rank} is named twice: name each rank once at most")
        })
    }

    /// The members that do not have `ranks`, in their present order. No rank may come twice.
    pub fn exclude(&self, ranks: impl IntoIterator<Item = Rank>) -> Result<Self> {
        Ok(self.difference(&self.include(ranks)?))
    }

    /// As [`include`](Self::include), with the ranks of each span in turn. One span of an evenly
    /// spaced group takes constant time.
    pub fn include_spans(&self, spans: &[Span]) -> Result<Self> {
        let sizes = spans.iter().map(|span| span.size_in(self)).collect::<Result<Vec<_>>>()?;
        if let (Form::Even { step, .. }, [span]) = (&self.0, spans) {
            return Ok(Self::even(self.at(span.first), step.wrapping_mul(span.step), sizes[0]));
        }
        self.include(spans.iter().zip(sizes).flat_map(|(span, size)| (0..size).map(|i| span.at(i))))
    }

    /// As [`exclude`](Self::exclude), with the ranks of the spans.
    pub fn exclude_spans(&self, spans: &[Span]) -> Result<Self> {
        Ok(self.difference(&self.include_spans(spans)?))
    }

    /// Its members, and then those that only `other` has.
    pub fn union(&self, other: &Self) -> Self {
        let more = other.job_ranks().filter(|&member| !self.contains(member));
        Self::distinct(self.job_ranks().chain(more))
    }

    /// Its members that `other` has too, in their present order.
    pub fn intersection(&self, other: &Self) -> Self {
        Self::distinct(self.job_ranks().filter(|&member| other.contains(member)))
    }

    /// Its members that `other` lacks, in their present order.
    pub fn difference(&self, other: &Self) -> Self {
        Self::distinct(self.job_ranks().filter(|&member| !other.contains(member)))
    }

    /// The rank in `other` of the member that has `rank` here, if `other` has that member.
    pub fn translate(&self, rank: Rank, other: &Self) -> Result<Option<Rank>> {
        Ok(other.rank_of(self.job_rank(rank)?))
    }

    /// Whether `other` has the same members, and in the same order.
    pub fn compare(&self, other: &Self) -> Likeness {
        if self == other {
            Likeness::Identical
        } else if self.size() == other.size() && self.stranger_to(other).is_none() {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    /// The job rank of a member that `other` lacks, if there is one.
    pub(crate) fn stranger_to(&self, other: &Self) -> Option<Rank> {
        let telling = match (&self.0, &other.0) {
            // Both are evenly spaced, so if `other` has the first two members and the last, it has
            // all.
            (Form::Even { .. }, Form::Even { .. }) => 2,
            _ => self.size(),
        };
        let last = self.size().checked_sub(1).map(|rank| self.at(rank));
        self.job_ranks().take(telling).chain(last).find(|&member| !other.contains(member))
    }

    fn distinct(job_ranks: impl Iterator<Item = Rank>) -> Self {
        Self::collect(job_ranks).expect("no job rank comes twice")
    }
}
