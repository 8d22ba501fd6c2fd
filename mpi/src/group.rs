//! Groups.

use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::buffered::SessionSlot;
use crate::comm::Comm;
use crate::error::Result;
use crate::handle::{Handle, Kind, Object};
use farside_comm::{Group as Ranks, Likeness, Span};
use farside_transport::Rank;
use std::ffi::c_int;

/// What an `MPI_Group` names.
pub struct Group {
    ranks: Ranks,
    pub session: SessionSlot,
}

impl std::ops::Deref for Group {
    type Target = Ranks;

    fn deref(&self) -> &Ranks {
        &self.ranks
    }
}

impl Object for Group {
    const KIND: Kind = Kind::GROUP;
    own_table!(Group);

    fn predefined(handle: usize) -> Option<Self> {
        (handle == MPI_GROUP_EMPTY).then(|| Self { ranks: Ranks::world(0), session: None })
    }
}

/// `rank`, if it is one of `size`.
pub fn member(rank: c_int, size: usize) -> Result<Rank> {
    let valid = Rank::try_from(rank).ok().filter(|&rank| rank < size);
    valid.ok_or_else(|| error!(MPI_ERR_RANK, "there is no rank {rank} among {size} ranks"))
}

pub fn members(ranks: &[c_int], size: usize) -> Result<Vec<Rank>> {
    ranks.iter().map(|&rank| member(rank, size)).collect()
}

/// The constant for a comparison, in which `identical` stands for the same ranks in the same order.
pub fn likeness(one: &Ranks, other: &Ranks, identical: c_int) -> c_int {
    match one.compare(other) {
        Likeness::Identical => identical,
        Likeness::Similar => MPI_SIMILAR,
        Likeness::Unequal => MPI_UNEQUAL,
    }
}

fn or_undefined(rank: Option<Rank>) -> c_int {
    rank.map_or(MPI_UNDEFINED, |rank| rank as c_int)
}

fn spans(ranges: &[[c_int; 3]], size: usize) -> Result<Vec<Span>> {
    let span = |&[first, last, step]: &[c_int; 3]| {
        let (distance, step) = (last as isize - first as isize, step as isize);
        if step == 0 || distance.signum() == -step.signum() {
            return Err(error!(MPI_ERR_ARG, "steps of {step} do not lead from {first} to {last}"));
        }
        // The bound itself need not be a rank, if no step lands on it.
        let reached = last - (distance % step) as c_int;
        Ok(Span { first: member(first, size)?, last: member(reached, size)?, step })
    };
    ranges.iter().map(span).collect()
}

/// Hands the program a group that belongs to no session.
pub fn give(out: Out<Handle<Group>>, ranks: Ranks) -> Result<()> {
    give_in(out, ranks, &None)
}

pub fn give_in(out: Out<Handle<Group>>, ranks: Ranks, session: &SessionSlot) -> Result<()> {
    if ranks.is_empty() {
        return out.give(Handle::from_raw(MPI_GROUP_EMPTY));
    }
    out.give(Handle::create(|_| Group { ranks, session: session.clone() })?)
}

impl Group {
    /// Hands over a choice of its ranks, which fails if one comes twice.
    fn give_part(
        &self,
        out: Out<Handle<Self>>,
        part: farside_transport::Result<Ranks>,
    ) -> Result<()> {
        give_in(out, part.map_err(|cause| error!(MPI_ERR_RANK, "{cause}"))?, &self.session)
    }
}

export!(
    fn MPI_Comm_group(comm: &Comm, group: Out<Handle<Group>>) -> Result<()> {
        give_in(group, comm.inner.group().clone(), &comm.slots.session)
    }

    fn MPI_Group_size(group: &Group, size: Out<c_int>) -> Result<()> {
        size.give(group.size() as c_int)
    }

    fn MPI_Group_rank(group: &Group, rank: Out<c_int>) -> Result<()> {
        rank.give(or_undefined(group.rank_of(crate::job::running()?.transport.rank())))
    }

    fn MPI_Group_compare(group1: &Group, group2: &Group, result: Out<c_int>) -> Result<()> {
        result.give(likeness(group1, group2, MPI_IDENT))
    }

    fn MPI_Group_translate_ranks(
        group1: &Group,
        _n: c_int,
        #[len(_n)] ranks1: &[c_int],
        group2: &Group,
        #[len(_n)] ranks2: OutArray<c_int>,
    ) -> Result<()> {
        let translate = |&rank| match rank {
            MPI_PROC_NULL => Ok(rank),
            _ => Ok(or_undefined(group1.translate(member(rank, group1.size())?, group2)?)),
        };
        ranks2.give(ranks1.iter().map(translate).collect::<Result<Vec<_>>>()?)
    }

    fn MPI_Group_union(group1: &Group, group2: &Group, new: Out<Handle<Group>>) -> Result<()> {
        give_in(new, group1.union(group2), &group1.session.clone().or(group2.session.clone()))
    }

    fn MPI_Group_intersection(
        group1: &Group,
        group2: &Group,
        new: Out<Handle<Group>>,
    ) -> Result<()> {
        give_in(new, group1.intersection(group2), &group1.session)
    }

    fn MPI_Group_difference(group1: &Group, group2: &Group, new: Out<Handle<Group>>) -> Result<()> {
        give_in(new, group1.difference(group2), &group1.session)
    }

    fn MPI_Group_incl(
        group: &Group,
        _n: c_int,
        #[len(_n)] ranks: &[c_int],
        new: Out<Handle<Group>>,
    ) -> Result<()> {
        group.give_part(new, group.include(members(ranks, group.size())?))
    }

    fn MPI_Group_excl(
        group: &Group,
        _n: c_int,
        #[len(_n)] ranks: &[c_int],
        new: Out<Handle<Group>>,
    ) -> Result<()> {
        group.give_part(new, group.exclude(members(ranks, group.size())?))
    }

    fn MPI_Group_range_incl(
        group: &Group,
        _n: c_int,
        #[len(_n)] ranges: &[[c_int; 3]],
        new: Out<Handle<Group>>,
    ) -> Result<()> {
        group.give_part(new, group.include_spans(&spans(ranges, group.size())?))
    }

    fn MPI_Group_range_excl(
        group: &Group,
        _n: c_int,
        #[len(_n)] ranges: &[[c_int; 3]],
        new: Out<Handle<Group>>,
    ) -> Result<()> {
        group.give_part(new, group.exclude_spans(&spans(ranges, group.size())?))
    }

    /// Any call may give `MPI_GROUP_EMPTY`, so a program must be able to free it.
    fn MPI_Group_free(group: &mut Handle<Group>) -> Result<()> {
        if group.raw() == MPI_GROUP_EMPTY {
            *group = Handle::NULL;
            return Ok(());
        }
        // SAFETY: this call does not borrow the object.
        unsafe { group.free() }.map(drop)
    }
);

integer_forms!(Group: MPI_Group_toint, MPI_Group_fromint; MPI_Group_c2f, MPI_Group_f2c);
