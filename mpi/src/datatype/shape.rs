//! From the arguments of a constructor to its layout.

use super::recipe::Call;
use crate::abi::*;
use crate::argument::Count;
use crate::error::{Error, Result};
use farside_datatype::{Deal, Layout, Order};
use std::ffi::c_int;
use std::iter::repeat;

pub fn layout(call: &Call) -> Result<Layout> {
    let old = match &call.types[..] {
        types if call.combiner == MPI_COMBINER_STRUCT => {
            let (count, rest) = call.numbers.split_first().ok_or_else(misfit)?;
            let [lens, at] = arrays(*count, rest)?;
            if lens.len() != types.len() {
                return Err(misfit());
            }
            let fields = blocks(lens.iter().copied(), at)?.into_iter().zip(types);
            let fields: Vec<_> =
                fields.map(|((len, at), it)| (len, at, it.layout.clone())).collect();
            return Ok(Layout::structure(&fields)?);
        }
        [old] => &old.layout,
        _ => return Err(misfit()),
    };
    let layout = match (call.combiner, &call.numbers[..]) {
        (MPI_COMBINER_DUP, []) => Ok(old.clone()),
        (MPI_COMBINER_CONTIGUOUS, [count]) => Layout::contiguous(count.count("count")?, old),
        (MPI_COMBINER_VECTOR | MPI_COMBINER_HVECTOR, &[count, block, stride]) => {
            let make =
                if call.combiner == MPI_COMBINER_VECTOR { Layout::vector } else { Layout::strided };
            make(count.count("count")?, block.count("blocklength")?, stride as isize, old)
        }
        (MPI_COMBINER_INDEXED | MPI_COMBINER_HINDEXED, [count, rest @ ..]) => {
            let [lens, at] = arrays(*count, rest)?;
            indexed(call.combiner, &blocks(lens.iter().copied(), at)?, old)
        }
        (MPI_COMBINER_INDEXED_BLOCK | MPI_COMBINER_HINDEXED_BLOCK, [count, len, rest @ ..]) => {
            let [at] = arrays(*count, rest)?;
            indexed(call.combiner, &blocks(repeat(*len), at)?, old)
        }
        (MPI_COMBINER_SUBARRAY, [dimensions, rest @ .., last]) => {
            let [sizes, subsizes, starts] = arrays(*dimensions, rest)?;
            let counts = |list: &[i64], name| -> Result<Vec<_>> {
                list.iter().map(|it| it.count(name)).collect()
            };
            let (sizes, subsizes) = (counts(sizes, "a size")?, counts(subsizes, "a subsize")?);
            Layout::subarray(&sizes, &subsizes, &counts(starts, "a start")?, order(*last)?, old)
        }
        (MPI_COMBINER_DARRAY, [size, rank, dimensions, rest @ .., last]) => Layout::distributed(
            &deals(*size, *rank, arrays(*dimensions, rest)?)?,
            order(*last)?,
            old,
        ),
        (MPI_COMBINER_RESIZED, &[low, extent]) => old.resized(low as isize, extent as isize),
        _ => return Err(misfit()),
    };
    Ok(layout?)
}

/// Only a serialized type can have this fault.
fn misfit() -> Error {
    error!(
        MPI_ERR_ARG,
        "these bytes are not a serialized datatype: no constructor has such arguments"
    )
}

/// `numbers`, which are `N` arrays of `len`.
fn arrays<const N: usize>(len: i64, numbers: &[i64]) -> Result<[&[i64]; N]> {
    let each = numbers.len() / N;
    let fits = each as i64 == len && each * N == numbers.len();
    fits.then(|| std::array::from_fn(|index| &numbers[index * each..][..each])).ok_or_else(misfit)
}

/// Pairs each displacement with its length.
fn blocks(lens: impl Iterator<Item = i64>, displacements: &[i64]) -> Result<Vec<(usize, isize)>> {
    // Collecting results would not know how many come.
    let mut blocks = Vec::with_capacity(displacements.len());
    for (len, &at) in lens.zip(displacements) {
        blocks.push((len.count("a block length")?, at as isize));
    }
    Ok(blocks)
}

fn indexed(
    combiner: c_int,
    blocks: &[(usize, isize)],
    old: &Layout,
) -> Result<Layout, farside_datatype::Error> {
    match combiner {
        MPI_COMBINER_INDEXED | MPI_COMBINER_INDEXED_BLOCK => Layout::indexed(blocks, old),
        _ => Layout::indexed_bytes(blocks, old),
    }
}

fn order(order: i64) -> Result<Order> {
    match order.try_into() {
        Ok(MPI_ORDER_C) => Ok(Order::C),
        Ok(MPI_ORDER_FORTRAN) => Ok(Order::Fortran),
        _ => Err(error!(MPI_ERR_ARG, "`order` is {order}, not MPI_ORDER_C or _FORTRAN")),
    }
}

/// The share of `rank` in each dimension. The grid of processes is always in C's order.
fn deals(
    ranks: i64,
    rank: i64,
    [gsizes, distribs, dargs, psizes]: [&[i64]; 4],
) -> Result<Vec<Deal>> {
    let product = psizes.iter().try_fold(1, |all: i64, &it| all.checked_mul(it).filter(|_| it > 0));
    if psizes.is_empty() || product != Some(ranks) {
        return Err(error!(MPI_ERR_ARG, "a grid of {psizes:?} does not have {ranks} processes"));
    }
    let (rank, mut inner) = (crate::group::member(rank as c_int, ranks as usize)?, ranks as usize);
    let deal = |dimension: usize| {
        let (size, owners) = (gsizes[dimension].count("a size")?, psizes[dimension] as usize);
        let (darg, least) = (dargs[dimension], size.div_ceil(owners).max(1));
        // The constant is an ordinary number, so that it cannot be given as a block's size.
        let given = (darg != MPI_DISTRIBUTE_DFLT_DARG.into()).then_some(darg.max(0) as usize);
        let block = match (distribs[dimension] as c_int, given) {
            (MPI_DISTRIBUTE_NONE, _) | (MPI_DISTRIBUTE_BLOCK, None) => least,
            (MPI_DISTRIBUTE_BLOCK, Some(block)) if block >= least => block,
            (MPI_DISTRIBUTE_CYCLIC, None | Some(1..)) => given.unwrap_or(1),
            (MPI_DISTRIBUTE_BLOCK | MPI_DISTRIBUTE_CYCLIC, _) => {
                return Err(error!(
                    MPI_ERR_ARG,
                    "blocks of {darg} do not cover dimension {dimension}, of size {size}"
                ));
            }
            (other, _) => return Err(error!(MPI_ERR_ARG, "{other} is no MPI_DISTRIBUTE_*")),
        };
        inner /= owners;
        Ok(Deal { size, block, owners, owner: rank / inner % owners })
    };
    (0..psizes.len()).map(deal).collect()
}
