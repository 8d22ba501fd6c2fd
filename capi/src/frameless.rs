//! The first step of a put, a get, an atomic on a word and a flush.
//!
//! On mapped memory such a call is shorter than the stack frame that catches errors and panics. So its
//! own first step, which cannot fail, comes before that frame. Each function does the whole call, or
//! else nothing, and then gives `None`.
//!
//! Each is unsafe as its call is: the program vouches for its buffers.

use crate::argument::{Address, is_address};
use crate::datatype::{KEEP, REPLACE, Type};
use crate::handle::{Handle, Object};
use crate::remote::Remote;
use crate::request::{BLOCKING, BY_FLUSH, Request};
use farside_datatype::Element::{self, I64, U64};
use farside_datatype::Op::Sum;
use farside_ffi::word::if_atomic;
use farside_transport::{Accumulate, Action, Raw};
use std::ffi::c_int;

/// A remote, an offset in it, and how the operation completes.
type At = (Handle<Remote>, i64, Handle<Request>);
/// A buffer, its count and its type.
type Local = (Address, i64, Handle<Type>);

/// The region and the offset, if an operation that has been done there needs nothing more.
#[inline(always)]
fn locate((remote, offset, request): At) -> Option<(&'static farside_transport::Remote, usize)> {
    let origin = &Remote::table().get_near(remote.number())?.origin;
    (matches!(request.number(), BLOCKING | BY_FLUSH) && origin.asks_no_more_than_mpi())
        .then_some((&origin.inner, offset.try_into().ok()?))
}

/// The element of a predefined type.
#[inline(always)]
fn element(datatype: Handle<Type>) -> Option<Element> {
    Element::try_from(u8::try_from(datatype.number()).ok()?).ok()
}

#[inline(always)]
pub unsafe fn copy<const READS: bool>(
    at: At,
    remote_type: Handle<Type>,
    (buffer, count, datatype): Local,
) -> Option<()> {
    let size = element(datatype).filter(|it| it.size() == it.packed_size())?.size();
    (remote_type.number() == datatype.number() && count > 0 && is_address(buffer)).then_some(())?;
    let ((remote, offset), len) = (locate(at)?, count.checked_mul(size as i64)? as usize);
    // SAFETY: the program vouches for the buffer.
    unsafe { remote.try_array::<READS>(offset, Raw::new(buffer, len)) }.then_some(())
}

#[inline(always)]
pub unsafe fn accumulate(
    at: At,
    remote_type: Handle<Type>,
    (source, count, datatype): Local,
    op: c_int,
) -> Option<()> {
    let is_one = count == 1 && remote_type.number() == datatype.number();
    (is_one && op != KEEP && is_address(source)).then_some(())?;
    // SAFETY: the program vouches for its one value.
    unsafe { operate(at, (datatype, op), source, Raw::EMPTY) }
}

#[inline(always)]
pub unsafe fn fetch_and_op(
    at: At,
    [source, result]: [Address; 2],
    datatype: Handle<Type>,
    op: c_int,
) -> Option<()> {
    (is_address(result) && (is_address(source) || op == KEEP)).then_some(())?;
    // SAFETY: the program vouches for one value at each, and only words are operated on.
    unsafe { operate(at, (datatype, op), source, Raw::new(result, 8)) }
}

#[inline(always)]
pub unsafe fn compare_and_swap(
    at: At,
    buffers @ [new, expected, result]: [Address; 3],
    datatype: Handle<Type>,
) -> Option<()> {
    (matches!(element(datatype)?, I64 | U64) && buffers.into_iter().all(is_address))
        .then_some(())?;
    // SAFETY: the program vouches for one word at each.
    unsafe { atomic(at, Accumulate::SWAP_WORD, [new, expected], Raw::new(result, 8)) }
}

/// Does `op` if it is an atomic on a word.
#[inline(always)]
unsafe fn operate(
    at: At,
    (datatype, op): (Handle<Type>, c_int),
    source: Address,
    result: Raw,
) -> Option<()> {
    let action = match op {
        REPLACE => Action::Replace,
        KEEP => Action::Keep,
        _ => (op == Sum as c_int).then_some(Sum.into())?,
    };
    if_atomic(
        element(datatype)?,
        action,
        #[inline(always)]
        // SAFETY: the caller vouches for one value at each address, which here is a word.
        |accumulate| unsafe { atomic(at, accumulate, [source; 2], result) },
    )
}

#[inline(always)]
unsafe fn atomic(
    at: At,
    accumulate: Accumulate,
    operands: [Address; 2],
    result: Raw,
) -> Option<()> {
    let (remote, offset) = locate(at)?;
    // SAFETY: the caller vouches for the words that the action takes, and for the result.
    unsafe {
        let atomic = remote.word_atomic(accumulate, operands.map(Address::cast_const))?;
        remote.try_word(atomic, offset, result).then_some(())
    }
}

#[inline(always)]
pub unsafe fn flush(remote: Handle<Remote>) -> Option<()> {
    Remote::table().get_near(remote.number())?.origin.inner.try_flush().then_some(())
}
