//! Derived datatypes.

use super::Datatype;
use crate::abi::*;
use crate::argument::{Count, Out};
use crate::error::Result;
use crate::handle::Handle;
use farside_datatype::{Element, Layout, Order};
use std::ffi::{c_int, c_void};

type New = Out<Handle<Datatype>>;

fn create(
    newtype: New,
    element: Option<Element>,
    layout: Result<Layout, farside_datatype::Error>,
) -> Result<()> {
    let layout = layout.map_err(|cause| error!(MPI_ERR_ARG, "{cause}"))?;
    newtype.give(Handle::create(|handle| Datatype::new(handle, layout, element))?)
}

fn signed(value: impl Into<i64>) -> isize {
    value.into() as isize
}

/// Pairs each displacement with its length.
fn blocks<N: Count>(
    lens: impl IntoIterator<Item = N>,
    displacements: &[impl Into<i64> + Copy],
) -> Result<Vec<(usize, isize)>> {
    let pairs = lens.into_iter().zip(displacements);
    pairs.map(|(len, &at)| Ok((len.count("a block length")?, signed(at)))).collect()
}

export!(
    fn MPI_Type_contiguous<N>(count: N, oldtype: &Datatype, newtype: New) -> Result<()> {
        create(newtype, oldtype.element, Layout::contiguous(count.count("count")?, &oldtype.layout))
    }

    fn MPI_Type_vector<N>(
        count: N,
        blocklength: N,
        stride: N,
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        let (count, block) = (count.count("count")?, blocklength.count("blocklength")?);
        create(
            newtype,
            oldtype.element,
            Layout::vector(count, block, signed(stride), &oldtype.layout),
        )
    }

    fn MPI_Type_create_hvector<N>(
        count: N,
        blocklength: N,
        stride: Aint,
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        let (count, block) = (count.count("count")?, blocklength.count("blocklength")?);
        create(
            newtype,
            oldtype.element,
            Layout::strided(count, block, signed(stride), &oldtype.layout),
        )
    }

    fn MPI_Type_indexed<N>(
        _count: N,
        #[len(_count)] blocklengths: &[N],
        #[len(_count)] displacements: &[N],
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        let blocks = blocks(blocklengths.iter().copied(), displacements)?;
        create(newtype, oldtype.element, Layout::indexed(&blocks, &oldtype.layout))
    }

    fn MPI_Type_create_hindexed<N>(
        _count: N,
        #[len(_count)] blocklengths: &[N],
        #[len(_count)] displacements: &[Aint],
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        let blocks = blocks(blocklengths.iter().copied(), displacements)?;
        create(newtype, oldtype.element, Layout::indexed_bytes(&blocks, &oldtype.layout))
    }

    fn MPI_Type_create_indexed_block<N>(
        _count: N,
        blocklength: N,
        #[len(_count)] displacements: &[N],
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        let blocks = blocks(std::iter::repeat(blocklength), displacements)?;
        create(newtype, oldtype.element, Layout::indexed(&blocks, &oldtype.layout))
    }

    fn MPI_Type_create_hindexed_block<N>(
        _count: N,
        blocklength: N,
        #[len(_count)] displacements: &[Aint],
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        let blocks = blocks(std::iter::repeat(blocklength), displacements)?;
        create(newtype, oldtype.element, Layout::indexed_bytes(&blocks, &oldtype.layout))
    }

    fn MPI_Type_create_struct<N>(
        _count: N,
        #[len(_count)] blocklengths: &[N],
        #[len(_count)] displacements: &[Aint],
        #[len(_count)] types: &[Handle<Datatype>],
        newtype: New,
    ) -> Result<()> {
        let types = types.iter().map(|it| it.named("types")).collect::<Result<Vec<_>>>()?;
        let blocks = blocks(blocklengths.iter().copied(), displacements)?.into_iter().zip(&types);
        let fields: Vec<_> = blocks.map(|((len, at), it)| (len, at, it.layout.clone())).collect();
        let element = types.iter().map(|it| it.element).reduce(|a, b| a.filter(|_| a == b));
        create(newtype, element.flatten(), Layout::structure(&fields))
    }

    fn MPI_Type_create_subarray<N>(
        _ndims: c_int,
        #[len(_ndims)] sizes: &[N],
        #[len(_ndims)] subsizes: &[N],
        #[len(_ndims)] starts: &[N],
        order: c_int,
        oldtype: &Datatype,
        newtype: New,
    ) -> Result<()> {
        let order = match order {
            MPI_ORDER_C => Order::C,
            MPI_ORDER_FORTRAN => Order::Fortran,
            _ => {
                return Err(error!(MPI_ERR_ARG, "`order` is {order}, not MPI_ORDER_C or _FORTRAN"));
            }
        };
        let counts =
            |list: &[N], name| list.iter().map(|it| it.count(name)).collect::<Result<Vec<_>>>();
        let (sizes, subsizes) = (counts(sizes, "a size")?, counts(subsizes, "a subsize")?);
        let layout = Layout::subarray(
            &sizes,
            &subsizes,
            &counts(starts, "a start")?,
            order,
            &oldtype.layout,
        );
        create(newtype, oldtype.element, layout)
    }

    fn MPI_Type_create_resized<N>(
        oldtype: &Datatype,
        lb: Aint,
        extent: Aint,
        newtype: New,
    ) -> Result<()> {
        create(newtype, oldtype.element, oldtype.layout.resized(signed(lb), signed(extent)))
    }

    fn MPI_Get_address(location: *const c_void, address: Out<Aint>) -> Result<()> {
        address.give(location.expose_provenance() as Aint)
    }
);
