//! The constructors of derived datatypes. Each only writes down its arguments.

use super::recipe::{Call, Recipe};
use super::{Datatype, New};
use crate::abi::*;
use crate::argument::{Count, Out};
use crate::error::Result;
use crate::handle::Handle;
use std::ffi::{c_int, c_void};

/// Makes the type of a call whose counts are `N`, from its integers and arrays in order.
macro_rules! create {
    ($combiner:ident::<$N:ty>($($numbers:expr),*), $types:expr, $newtype:expr) => {{
        let mut numbers = Vec::with_capacity(0 $(+ $numbers.len())*);
        $(numbers.extend($numbers.iter().map(|&it| Into::<i64>::into(it)));)*
        create::<$N>($combiner, numbers, &$types, $newtype)
    }};
}

fn create<N: Count>(
    combiner: c_int,
    numbers: Vec<i64>,
    types: &[&Datatype],
    new: New,
) -> Result<()> {
    let types = types.iter().map(|it| it.recipe.clone()).collect();
    let call = Call { combiner, is_large: size_of::<N>() > size_of::<c_int>(), numbers, types };
    new.give(Datatype::create(Recipe::new(call)?, false)?)
}

export!(
    fn MPI_Type_contiguous<N>(count: N, oldtype: &Datatype, newtype: New) -> Result<()> {
        create!(MPI_COMBINER_CONTIGUOUS::<N>([count]), [oldtype], newtype)
    }

    fn MPI_Type_vector<N>(
        count: N,
        blocklength: N,
        stride: N,
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        create!(MPI_COMBINER_VECTOR::<N>([count, blocklength, stride]), [oldtype], newtype)
    }

    fn MPI_Type_create_hvector<N>(
        count: N,
        blocklength: N,
        stride: Aint,
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        create!(MPI_COMBINER_HVECTOR::<N>([count, blocklength], [stride]), [oldtype], newtype)
    }

    fn MPI_Type_indexed<N>(
        count: N,
        #[len(count)] blocklengths: &[N],
        #[len(count)] displacements: &[N],
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        create!(MPI_COMBINER_INDEXED::<N>([count], blocklengths, displacements), [oldtype], newtype)
    }

    fn MPI_Type_create_hindexed<N>(
        count: N,
        #[len(count)] blocklengths: &[N],
        #[len(count)] displacements: &[Aint],
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        create!(
            MPI_COMBINER_HINDEXED::<N>([count], blocklengths, displacements),
            [oldtype],
            newtype
        )
    }

    fn MPI_Type_create_indexed_block<N>(
        count: N,
        length: N,
        #[len(count)] displacements: &[N],
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        create!(MPI_COMBINER_INDEXED_BLOCK::<N>([count, length], displacements), [oldtype], newtype)
    }

    fn MPI_Type_create_hindexed_block<N>(
        count: N,
        length: N,
        #[len(count)] displacements: &[Aint],
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        create!(
            MPI_COMBINER_HINDEXED_BLOCK::<N>([count, length], displacements),
            [oldtype],
            newtype
        )
    }

    fn MPI_Type_create_struct<N>(
        count: N,
        #[len(count)] blocklengths: &[N],
        #[len(count)] displacements: &[Aint],
        #[len(count)] types: &[Handle<Datatype>],
        newtype: New,
    ) -> Result<()> {
        let types = types.iter().map(|it| it.named("types")).collect::<Result<Vec<_>>>()?;
        create!(MPI_COMBINER_STRUCT::<N>([count], blocklengths, displacements), types, newtype)
    }

    fn MPI_Type_create_subarray<N>(
        ndims: c_int,
        #[len(ndims)] sizes: &[N],
        #[len(ndims)] subsizes: &[N],
        #[len(ndims)] starts: &[N],
        order: c_int,
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        create!(
            MPI_COMBINER_SUBARRAY::<N>([ndims], sizes, subsizes, starts, [order]),
            [oldtype],
            newtype
        )
    }

    fn MPI_Type_create_darray<N>(
        size: c_int,
        rank: c_int,
        ndims: c_int,
        #[len(ndims)] gsizes: &[N],
        #[len(ndims)] distribs: &[c_int],
        #[len(ndims)] dargs: &[c_int],
        #[len(ndims)] psizes: &[c_int],
        order: c_int,
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        create!(
            MPI_COMBINER_DARRAY::<N>([size, rank, ndims], gsizes, distribs, dargs, psizes, [order]),
            [oldtype],
            newtype
        )
    }

    fn MPI_Type_create_resized<N>(
        oldtype: &Datatype,
        lb: Aint,
        extent: Aint,
        newtype: New,
    ) -> Result<()> {
        create!(MPI_COMBINER_RESIZED::<N>([lb, extent]), [oldtype], newtype)
    }

    fn MPI_Type_create_f90_integer(r: c_int, newtype: New) -> Result<()> {
        create!(MPI_COMBINER_F90_INTEGER::<c_int>([r]), [], newtype)
    }

    fn MPI_Type_create_f90_real(p: c_int, r: c_int, newtype: New) -> Result<()> {
        create!(MPI_COMBINER_F90_REAL::<c_int>([p, r]), [], newtype)
    }

    fn MPI_Type_create_f90_complex(p: c_int, r: c_int, newtype: New) -> Result<()> {
        create!(MPI_COMBINER_F90_COMPLEX::<c_int>([p, r]), [], newtype)
    }

    fn MPI_Get_address(location: *const c_void, address: Out<Aint>) -> Result<()> {
        address.give(location.expose_provenance() as Aint)
    }
);
