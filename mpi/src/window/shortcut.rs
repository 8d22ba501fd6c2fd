//! The shortcuts for arrays of a predefined type, to a target that loads and stores reach.
//!
//! Each is unsafe as its call is: the program vouches for its pointers.

use super::Win;
use super::access::action_of;
use crate::abi::{Aint, MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED};
use crate::argument::Count;
use crate::buffer::{Array, is_address, plain};
use crate::datatype::Datatype;
use crate::handle::Handle;
use crate::op::Operation;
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
    let action = action_of(op.find()?).filter(|action| !matches!(action, Action::Keep))?;
    // SAFETY: by the module's contract.
    unsafe {
        if operand.len() == 8 && change(action, [origin.0; 2], origin.2, spot).is_some() {
            return Some(());
        }
        let (remote, offset) = run(spot, operand.len())?;
        let update = Update::new(origin.2.find()?.element?, action).ok()?;
        remote.accumulate_at_once(update, offset, operand).then_some(())
    }
}

/// `operands` are the origin's, and for a compare-and-swap also the expected value.
#[inline(always)]
pub unsafe fn fetch(
    action: Action,
    operands: [*const c_void; 2],
    (result, datatype): (*mut c_void, Type),
    spot: Spot,
) -> Option<()> {
    let has_operands = matches!(action, Action::Keep) || operands.into_iter().all(is_address);
    plain((result.cast_const(), 1, datatype)).filter(|bytes| bytes.len() == 8 && has_operands)?;
    // SAFETY: by the module's contract, and a value has 8 bytes.
    unsafe { result.cast::<u64>().write_unaligned(change(action, operands, datatype, spot)?) };
    Some(())
}

#[inline(always)]
unsafe fn change(
    action: Action,
    operands: [*const c_void; 2],
    datatype: Type,
    spot: Spot,
) -> Option<u64> {
    let (remote, offset) = run(spot, 8)?;
    // SAFETY: by the module's contract. Only words are read, and only those that the action takes.
    let operand = |at: usize| unsafe { operands[at].cast::<u64>().read_unaligned() };
    remote.change_at_once(offset, Change::new(datatype.find()?.element?, action, operand)?)
}

#[inline(always)]
pub fn lock(kind: c_int, assert: c_int, rank: c_int, win: Handle<Win>) -> Option<()> {
    let lock = match (kind, assert) {
        (MPI_LOCK_EXCLUSIVE, 0) => Lock::Exclusive,
        (MPI_LOCK_SHARED, 0) => Lock::Shared,
        _ => return None,
    };
    win.find()?.inner.lock_at_once(rank as usize, lock).then_some(())
}
