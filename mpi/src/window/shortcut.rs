//! The shortcuts for arrays of a predefined type, to a target that loads and stores reach.
//!
//! Each is unsafe as its call is: the program vouches for its pointers.

use super::Win;
use super::access::action_of;
use crate::abi::*;
use crate::argument::Count;
use crate::buffer::{Array, is_address, plain};
use crate::datatype::{Datatype, plain_element};
use crate::handle::Handle;
use crate::op::Operation;
use farside_datatype::Element::{self, F64, I64, U64};
use farside_datatype::Op::Sum;
use farside_rma::Lock;
use farside_transport::{Action, Change, Raw, Remote, Update};
use std::ffi::{c_int, c_void};

/// A window, a rank and a displacement.
type Spot = (Handle<Win>, c_int, Aint);
type Type = Handle<Datatype>;

#[inline(always)]
fn run((win, rank, displacement): Spot, len: usize) -> Option<(&'static Remote, usize)> {
    win.find()?.inner.open_run(rank as usize, displacement as usize, len)
}

/// The origin's bytes, if the target has the same count and datatype.
#[inline(always)]
fn alike<N: Count>(origin: Array<N>, (count, datatype): (N, Type)) -> Option<Raw> {
    if origin.1.into() == count.into() && origin.2 == datatype { plain(origin) } else { None }
}

#[inline(always)]
pub unsafe fn put<N: Count>(origin: Array<N>, target: (N, Type), spot: Spot) -> Option<()> {
    let from = alike(origin, target)?;
    let (remote, offset) = run(spot, from.len())?;
    // SAFETY: by the module's contract.
    unsafe { remote.put_at_once(offset, from) }.then_some(())
}

#[inline(always)]
pub unsafe fn get<N: Count>(origin: Array<N>, target: (N, Type), spot: Spot) -> Option<()> {
    let into = alike(origin, target)?;
    let (remote, offset) = run(spot, into.len())?;
    // SAFETY: by the module's contract.
    unsafe { remote.get_at_once(offset, into) }.then_some(())
}

#[inline(always)]
pub unsafe fn accumulate<N: Count>(
    origin: Array<N>,
    op: Handle<Operation>,
    target: (N, Type),
    spot: Spot,
) -> Option<()> {
    let operand = alike(origin, target).filter(|bytes| !bytes.is_empty())?;
    // SAFETY: by the module's contract.
    unsafe {
        if origin.1.into() == 1
            && op.raw() != MPI_NO_OP
            && operate(op, origin.0, origin.2, spot).is_some()
        {
            return Some(());
        }
        let action = action_of(op.find()?).filter(|action| !matches!(action, Action::Keep))?;
        let (remote, offset) = run(spot, operand.len())?;
        let update = Update::new(origin.2.find()?.element?, action).ok()?;
        remote.accumulate_at_once(update, offset, operand).then_some(())
    }
}

#[inline(always)]
pub unsafe fn fetch(
    op: Handle<Operation>,
    operand: *const c_void,
    (result, datatype): (*mut c_void, Type),
    spot: Spot,
) -> Option<()> {
    (is_address(result) && (is_address(operand) || op.raw() == MPI_NO_OP)).then_some(())?;
    // SAFETY: by the module's contract, and a value has 8 bytes.
    unsafe { result.cast::<u64>().write_unaligned(operate(op, operand, datatype, spot)?) };
    Some(())
}

/// `operands` are the new value and the expected one.
#[inline(always)]
pub unsafe fn compare_swap(
    operands: [*const c_void; 2],
    (result, datatype): (*mut c_void, Type),
    spot: Spot,
) -> Option<()> {
    let (_, I64 | U64) = plain_element(datatype)? else { return None };
    (is_address(result) && operands.into_iter().all(is_address)).then_some(())?;
    // SAFETY: by the module's contract, and a value has 8 bytes.
    unsafe {
        result.cast::<u64>().write_unaligned(change(U64, Action::CompareSwap, operands, spot)?)
    };
    Some(())
}

/// Applies `op` to one word, if that is a [`Change`]. Each kind is compiled by itself.
#[inline(always)]
unsafe fn operate(
    op: Handle<Operation>,
    operand: *const c_void,
    datatype: Type,
    spot: Spot,
) -> Option<u64> {
    let operands = [operand; 2];
    // SAFETY: by the module's contract.
    unsafe {
        match (op.raw(), plain_element(datatype)?.1) {
            (MPI_SUM, I64 | U64) => change(U64, Sum.into(), operands, spot),
            (MPI_SUM, F64) => change(F64, Sum.into(), operands, spot),
            (MPI_REPLACE, I64 | U64) => change(U64, Action::Replace, operands, spot),
            (MPI_NO_OP, I64 | U64) => change(U64, Action::Keep, operands, spot),
            _ => None,
        }
    }
}

#[inline(always)]
unsafe fn change(
    element: Element,
    action: Action,
    operands: [*const c_void; 2],
    spot: Spot,
) -> Option<u64> {
    let (remote, offset) = run(spot, 8)?;
    // SAFETY: by the module's contract. Only words are read, and only those that the action takes.
    let operand = |at: usize| unsafe { operands[at].cast::<u64>().read_unaligned() };
    remote.change_at_once(offset, Change::new(element, action, operand)?)
}

#[inline(always)]
pub fn lock(kind: c_int, assert: c_int, rank: c_int, win: Handle<Win>) -> Option<()> {
    let lock = match (kind, assert) {
        (MPI_LOCK_EXCLUSIVE, 0) => Lock::Exclusive,
        (MPI_LOCK_SHARED, 0) => Lock::Shared,
        _ => return None,
    };
    win.find()?.inner.lock_at_once(rank as usize, lock)
}
