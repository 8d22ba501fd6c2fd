//! The way into a put, a get or an atomic on a word whose arguments are arrays, and whose target the
//! epoch has accessed before; and into the flush, lock and unlock of such a target.
//!
//! On mapped memory such a call is shorter than the stack frame that catches errors and panics. So
//! this finds its region first, and takes the operation's own first step, which cannot fail. What is
//! left, on whichever path the region has, runs in a frame. A call that gets `None` is unchanged.
//!
//! Each function is unsafe as its call is: the program vouches for its pointers, and keeps its
//! buffers until the operation is complete.

use super::Win;
use super::access::{Place, Side};
use crate::abi::*;
use crate::buffer::is_address;
use crate::datatype::{Datatype, plain_element};
use crate::export::{Name, finish};
use crate::handle::Handle;
use crate::op::Operation;
use farside_datatype::Element::{I64, U64};
use farside_datatype::Op::Sum;
use farside_ffi::word::if_atomic;
use farside_rma::Lock;
use farside_transport::{Accumulate, Action, Completion, Raw};
use std::ffi::{c_int, c_void};

/// A window, a rank and a displacement.
type At = (Handle<Win>, c_int, Aint);
/// The target's count and datatype.
type Type = (i64, Handle<Datatype>);

#[inline(always)]
unsafe fn copy<const READS: bool>(name: Name, at: At, target: Type, origin: Side) -> Option<c_int> {
    let (win, rank, displacement, (count, datatype)) = (at.0.find()?, at.1, at.2, target);
    let place = Place { win, rank, displacement, count, datatype };
    let (len, element) = place.shape().filter(|_| place.is_like(origin))?;
    let (remote, offset) = win.inner.locate_open(rank as usize, displacement as usize, len)?;
    let local = origin.bytes(len);
    // SAFETY: the program vouches for the buffer, and keeps it until the operation is complete.
    Some(unsafe {
        match remote.try_array::<READS>(offset, local) {
            true => MPI_SUCCESS,
            false => finish(name, win, move || remote.start_array::<READS>(offset, element, local)),
        }
    })
}

#[inline(always)]
pub(super) unsafe fn put(name: Name, at: At, target: Type, origin: Side) -> Option<c_int> {
    // SAFETY: the program vouches for the buffer.
    unsafe { copy::<false>(name, at, target, origin) }
}

#[inline(always)]
pub(super) unsafe fn get(name: Name, at: At, target: Type, origin: Side) -> Option<c_int> {
    // SAFETY: the program vouches for the buffer.
    unsafe { copy::<true>(name, at, target, origin) }
}

#[inline(always)]
pub(super) unsafe fn accumulate(
    name: Name,
    at: At,
    (count, datatype): Type,
    op: Handle<Operation>,
    origin: Side,
) -> Option<c_int> {
    let is_one = count == 1 && origin.1 == 1 && origin.2 == datatype && is_address(origin.0);
    (is_one && op.raw() != MPI_NO_OP).then_some(())?;
    // SAFETY: the program vouches for its one value.
    unsafe { operate(name, at, (datatype, op), origin.0, Raw::EMPTY) }
}

#[inline(always)]
pub(super) unsafe fn fetch_and_op(
    name: Name,
    at: At,
    datatype: Handle<Datatype>,
    op: Handle<Operation>,
    [operand, result]: [*const c_void; 2],
) -> Option<c_int> {
    (is_address(result) && (is_address(operand) || op.raw() == MPI_NO_OP)).then_some(())?;
    // SAFETY: the program vouches for one value at each, and only words are operated on.
    unsafe { operate(name, at, (datatype, op), operand, word(result)) }
}

#[inline(always)]
pub(super) unsafe fn compare_swap(
    name: Name,
    at: At,
    datatype: Handle<Datatype>,
    [new, expected, result]: [*const c_void; 3],
) -> Option<c_int> {
    let (_, I64 | U64) = plain_element(datatype)? else { return None };
    (is_address(new) && is_address(expected) && is_address(result)).then_some(())?;
    // SAFETY: the program vouches for one word at each.
    unsafe { atomic(name, at, Accumulate::SWAP_WORD, [new, expected], word(result)) }
}

#[inline(always)]
fn word(base: *const c_void) -> Raw {
    Raw::new(base.cast_mut().cast(), 8)
}

/// Starts `op` if it is an atomic on a word.
#[inline(always)]
unsafe fn operate(
    name: Name,
    at: At,
    (datatype, op): (Handle<Datatype>, Handle<Operation>),
    operand: *const c_void,
    result: Raw,
) -> Option<c_int> {
    let action = match op.raw() {
        MPI_SUM => Sum.into(),
        MPI_REPLACE => Action::Replace,
        MPI_NO_OP => Action::Keep,
        _ => return None,
    };
    if_atomic(
        plain_element(datatype)?.1,
        action,
        #[inline(always)]
        // SAFETY: the caller vouches for one value at each address, which here is a word.
        |accumulate| unsafe { atomic(name, at, accumulate, [operand; 2], result) },
    )
}

#[inline(always)]
unsafe fn atomic(
    name: Name,
    (win, rank, displacement): At,
    accumulate: Accumulate,
    [first, second]: [*const c_void; 2],
    result: Raw,
) -> Option<c_int> {
    let win = win.find()?;
    let (remote, offset) = win.inner.locate_open(rank as usize, displacement as usize, 8)?;
    // SAFETY: the caller vouches for the words that the action takes, and for the result.
    unsafe {
        let atomic = remote.word_atomic(accumulate, [first.cast(), second.cast()])?;
        if remote.try_word(atomic, offset, result) {
            return Some(MPI_SUCCESS);
        }
        let ordering = win.hints.ordering();
        Some(finish(name, win, move || remote.start_word((atomic, ordering), offset, result)))
    }
}

/// Flushes the one region of a target that a passive epoch has accessed.
#[inline(always)]
pub(super) unsafe fn flush_region(
    name: Name,
    completion: Completion,
    rank: c_int,
    win: Handle<Win>,
) -> Option<c_int> {
    let win = win.find()?;
    let region = win.inner.passive_region(rank as usize)?;
    Some(match completion {
        Completion::Remote if region.try_flush() => MPI_SUCCESS,
        Completion::Remote => finish(name, win, move || region.flush()),
        Completion::Local if region.is_stored_to() => MPI_SUCCESS,
        Completion::Local => finish(name, win, move || region.flush_local()),
    })
}

#[inline(always)]
pub(super) unsafe fn lock_free(
    _: Name,
    kind: c_int,
    assert: c_int,
    rank: c_int,
    win: Handle<Win>,
) -> Option<c_int> {
    let lock = match (kind, assert) {
        (MPI_LOCK_EXCLUSIVE, 0) => Lock::Exclusive,
        (MPI_LOCK_SHARED, 0) => Lock::Shared,
        _ => return None,
    };
    win.find()?.inner.try_lock(rank as usize, lock).map(|()| MPI_SUCCESS)
}

#[inline(always)]
pub(super) unsafe fn unlock_only(_: Name, rank: c_int, win: Handle<Win>) -> Option<c_int> {
    win.find()?.inner.try_unlock(rank as usize).map(|()| MPI_SUCCESS)
}
