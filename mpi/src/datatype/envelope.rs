//! Giving a constructor's arguments back (MPI 5.0, section 5.1.13).

use super::Datatype;
use super::recipe::Call;
use crate::abi::*;
use crate::argument::{Count, Out, OutArray};
use crate::error::Result;
use crate::handle::Handle;
use std::ffi::c_int;

/// The output array of `MPI_Type_get_contents` that a constructor's argument goes to.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Integer,
    Address,
    Count,
}

impl Call {
    /// The numeric arguments of one class. The call must be a recipe's, so that its counts are
    /// checked.
    pub fn of_class(&self, class: Class) -> impl Iterator<Item = i64> {
        let (numbers, len) = (&self.numbers, self.numbers.len());
        let count = |index: usize| numbers[index] as usize;
        // The arguments that are wider than `int` are always consecutive.
        let wide = match (self.combiner, self.is_large) {
            (MPI_COMBINER_SUBARRAY, true) => 1..len - 1,
            (MPI_COMBINER_DARRAY, true) => 3..3 + count(2),
            (_, true) | (MPI_COMBINER_RESIZED, _) => 0..len,
            (MPI_COMBINER_HVECTOR | MPI_COMBINER_HINDEXED_BLOCK, _) => 2..len,
            (MPI_COMBINER_HINDEXED | MPI_COMBINER_STRUCT, _) => 1 + count(0)..len,
            _ => 0..0,
        };
        let of_wide = if self.is_large { Class::Count } else { Class::Address };
        let of = move |index| if wide.contains(&index) { of_wide } else { Class::Integer };
        let shown = if self.combiner == MPI_COMBINER_NAMED { 0 } else { len };
        (0..shown).filter(move |&index| of(index) == class).map(|index| numbers[index])
    }

    /// How many integers, addresses, large counts and types it has.
    fn envelope(&self) -> [usize; 4] {
        let len = |class| self.of_class(class).count();
        [len(Class::Integer), len(Class::Address), len(Class::Count), self.types.len()]
    }
}

/// The constructor call of `datatype`, for the queries without `_c`, which cannot return large counts.
fn small(datatype: &Datatype) -> Result<&Call> {
    let call = &datatype.recipe.call;
    if call.is_large {
        return Err(error!(MPI_ERR_TYPE, "a `_c` call made the type. Use the `_c` form here too"));
    }
    Ok(call)
}

fn give_contents(
    call: &Call,
    room: [i64; 4],
    (mut integers, mut addresses): (OutArray<c_int>, OutArray<Aint>),
    types: OutArray<Handle<Datatype>>,
) -> Result<()> {
    if call.combiner == MPI_COMBINER_NAMED {
        return Err(error!(MPI_ERR_TYPE, "a predefined type has no contents. Check its envelope"));
    }
    let needed = call.envelope();
    if needed.iter().zip(room).any(|(&needed, room)| needed as i64 > room) {
        return Err(error!(
            MPI_ERR_ARG,
            "the arrays for integers, addresses, large counts and types hold {room:?}, and need \
             {needed:?}. Size them by the envelope"
        ));
    }
    integers.fill(call.of_class(Class::Integer).map(|it| it as c_int));
    addresses.fill(call.of_class(Class::Address));
    let handles = call.types.iter().map(|part| Datatype::create(part.clone(), true));
    types.give(handles.collect::<Result<Vec<_>>>()?)
}

export!(
    fn MPI_Type_get_envelope(
        datatype: &Datatype,
        num_integers: Out<c_int>,
        num_addresses: Out<c_int>,
        num_datatypes: Out<c_int>,
        combiner: Out<c_int>,
    ) -> Result<()> {
        let call = small(datatype)?;
        let [integers, addresses, _, types] = call.envelope().map(c_int::or_undefined);
        num_integers.set(integers);
        num_addresses.set(addresses);
        num_datatypes.set(types);
        combiner.give(call.combiner)
    }

    fn MPI_Type_get_envelope_c(
        datatype: &Datatype,
        num_integers: Out<i64>,
        num_addresses: Out<i64>,
        num_large_counts: Out<i64>,
        num_datatypes: Out<i64>,
        combiner: Out<c_int>,
    ) -> Result<()> {
        let (call, places) =
            (&datatype.recipe.call, [num_integers, num_addresses, num_large_counts, num_datatypes]);
        places.into_iter().zip(call.envelope()).for_each(|(place, len)| place.set(len as i64));
        combiner.give(call.combiner)
    }

    fn MPI_Type_get_contents(
        datatype: &Datatype,
        max_integers: c_int,
        max_addresses: c_int,
        max_datatypes: c_int,
        #[len(max_integers)] integers: OutArray<c_int>,
        #[len(max_addresses)] addresses: OutArray<Aint>,
        #[len(max_datatypes)] datatypes: OutArray<Handle<Datatype>>,
    ) -> Result<()> {
        let room = [max_integers, max_addresses, 0, max_datatypes].map(i64::from);
        give_contents(small(datatype)?, room, (integers, addresses), datatypes)
    }

    fn MPI_Type_get_contents_c(
        datatype: &Datatype,
        max_integers: i64,
        max_addresses: i64,
        max_large_counts: i64,
        max_datatypes: i64,
        #[len(max_integers)] integers: OutArray<c_int>,
        #[len(max_addresses)] addresses: OutArray<Aint>,
        #[len(max_large_counts)] large_counts: OutArray<i64>,
        #[len(max_datatypes)] datatypes: OutArray<Handle<Datatype>>,
    ) -> Result<()> {
        let room = [max_integers, max_addresses, max_large_counts, max_datatypes];
        give_contents(&datatype.recipe.call, room, (integers, addresses), datatypes)?;
        large_counts.give(datatype.recipe.call.of_class(Class::Count))
    }
);
