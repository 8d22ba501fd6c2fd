//! Put, get and the accumulates. Each has a form that a flush or the epoch's end completes, and one
//! that gives a request.
//!
//! Where all sides are the same array of a predefined type, the bytes need no layout, and are named
//! at once. Any other call has its datatypes followed by a [`Target`]. Both start the same operations.
//! An array whose target the epoch has accessed before needs no stack frame either: see `frameless`.

use super::Win;
use super::frameless::{accumulate, compare_swap, fetch_and_op, get, put};
use super::target::Target;
use crate::abi::*;
use crate::argument::Out;
use crate::buffer::{Buffer, is_address};
use crate::datatype::{Datatype, is_number, plain_element};
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::job::User;
use crate::message::Outcome;
use crate::op::Operation;
use crate::request::{self, Request};
use crate::status::Status;
use farside_datatype::Element::{self, *};
use farside_transport::{Accumulate, Action, Flight, Raw, Remote, Ticket, Transport};
use std::ffi::{c_int, c_void};

/// What a predefined operation does.
#[inline(always)]
pub fn action(op: Handle<Operation>) -> Result<Action> {
    match *op.named("op")? {
        Operation::Builtin(op) => Ok(Action::Combine(op)),
        Operation::Replace => Ok(Action::Replace),
        Operation::NoOp => Ok(Action::Keep),
        Operation::User { .. } => {
            Err(error!(MPI_ERR_OP, "an accumulate takes only a predefined operation"))
        }
    }
}

/// A buffer's address, count and datatype, as the program passed them.
#[derive(Clone, Copy)]
pub(super) struct Side(pub *const c_void, pub i64, pub Handle<Datatype>);

impl Side {
    #[inline(always)]
    pub fn bytes(self, len: usize) -> Raw {
        Raw::new(self.0.cast_mut().cast(), len)
    }

    fn typed(self, name: &str) -> Result<Buffer<'static>> {
        Buffer::of((self.0, self.1, self.2), name)
    }
}

/// The target's arguments, as the program passed them.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub win: &'a Win,
    pub rank: c_int,
    pub displacement: Aint,
    pub count: i64,
    pub datatype: Handle<Datatype>,
}

/// The length in bytes and the element of an array.
type Shape = (usize, Element);

#[inline(always)]
fn swaps(element: Element) -> bool {
    matches!(element, I8 | I16 | I32 | I64 | I128 | U8 | U16 | U32 | U64 | Bool)
}

impl<'a> Place<'a> {
    /// Its shape, if it is an array of a predefined type that is not empty.
    #[inline(always)]
    pub fn shape(self) -> Option<Shape> {
        let (size, element) = plain_element(self.datatype)?;
        (1..=u32::MAX.into()).contains(&self.count).then(|| (self.count as usize * size, element))
    }

    /// Whether a buffer has an address, and the target's count and datatype.
    #[inline(always)]
    pub fn is_like(self, Side(base, count, datatype): Side) -> bool {
        datatype == self.datatype && count == self.count && is_address(base)
    }

    /// The region and the offset of its `len` bytes, if the target rank has one region that holds them.
    #[inline(always)]
    fn locate(self, len: usize) -> Result<Option<(&'a Remote, usize)>> {
        Ok(self.win.inner.locate(self.rank as usize, self.displacement as usize, len)?)
    }

    fn typed(self) -> Result<Target<'a>> {
        let datatype = self.datatype.for_count(self.count, "target_datatype")?;
        Target::new(self.win, (self.rank, self.displacement), self.count, datatype)
    }

    /// A put, or if it `READS` a get.
    #[inline(always)]
    fn copy<const READS: bool>(self, origin: Side) -> Result<Ticket> {
        if self.is_like(origin)
            && let Some((len, element)) = self.shape()
            && let Some((remote, offset)) = self.locate(len)?
        {
            // SAFETY: the standard has the program keep the buffer until the operation is complete.
            return Ok(unsafe { remote.start_array::<READS>(offset, element, origin.bytes(len)) }?);
        }
        let (target, origin) = (self.typed()?, origin.typed("origin_datatype")?);
        if READS { target.get(origin) } else { target.put(origin) }
    }

    /// With `MPI_NO_OP`, which needs a result, the origin's arguments may be anything. A call that
    /// `is_single` takes only a predefined datatype.
    #[inline(always)]
    fn accumulate(
        self,
        op: Handle<Operation>,
        (origin, result): (Side, Option<Side>),
        is_single: bool,
    ) -> Result<Ticket> {
        let action = action(op)?;
        if let Some((len, element)) = self.shape()
            && match action {
                Action::Keep => result.is_some(),
                _ => self.is_like(origin) && is_number(self.datatype.raw()),
            }
            && result.is_none_or(|result| self.is_like(result))
            && let Ok(accumulate) = Accumulate::new(element, action)
            && let Some((remote, offset)) = self.locate(len)?
        {
            let accumulate = accumulate.ordering(self.win.hints.ordering());
            let (operand, result) =
                (origin.bytes(len), result.map_or(Raw::EMPTY, |it| it.bytes(len)));
            // SAFETY: the standard has the program keep the buffers until the operation is complete.
            // An accumulate that only fetches ignores its operand.
            return Ok(unsafe {
                remote.start_on_array(accumulate, (offset, len), operand, result)
            }?);
        }
        let operand = match (action, result) {
            (Action::Keep, Some(_)) => None,
            (Action::Keep, None) => {
                return Err(error!(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch"));
            }
            _ => Some(origin.typed("origin_datatype")?),
        };
        let target = if is_single { self.typed()?.single()? } else { self.typed()? };
        target.accumulate(
            action,
            operand,
            result.map(|it| it.typed("result_datatype")).transpose()?,
        )
    }

    /// The sides are the new value, the expected one and the result.
    #[inline(always)]
    fn compare_swap(self, [new, expected, result]: [Side; 3]) -> Result<Ticket> {
        if let Some((len, element)) = self.shape()
            && (swaps(element) && is_number(self.datatype.raw()))
            && (self.is_like(new) && self.is_like(expected) && self.is_like(result))
            && let Some((remote, offset)) = self.locate(len)?
        {
            let swap =
                Accumulate::new(element, Action::CompareSwap)?.ordering(self.win.hints.ordering());
            let values = [new.bytes(len), expected.bytes(len), result.bytes(len)];
            // SAFETY: each has one value, and the standard has the program keep the result.
            return Ok(unsafe { remote.start_compare_swap(swap, offset, values) }?);
        }
        let target = self.typed()?.single()?;
        if !self.datatype.get()?.element.is_some_and(swaps) {
            return Err(error!(MPI_ERR_TYPE, "this call takes an integer, logical or byte type"));
        }
        let value = |side: Side| side.typed("datatype");
        target.compare_swap([value(new)?, value(expected)?, value(result)?])
    }
}

/// An operation behind a request, which stands for its local completion.
struct Started {
    ticket: Ticket,
    win: Handle<Win>,
}

impl request::Operation for Started {
    fn is_over(&mut self, transport: &Transport) -> bool {
        transport.with(|worker| worker.is_done(self.ticket) || worker.check().is_err())
    }

    fn finish(&mut self, transport: &Transport) -> Outcome {
        let blame = |error| Error::from(error).on_handle(self.win);
        (Status::EMPTY, transport.complete(self.ticket).map_err(blame))
    }

    /// A flush or the epoch's end still completes it.
    fn release(&mut self, _: &Transport, _: User) -> Result<()> {
        Ok(())
    }
}

/// Exports a call, and its form with a request. Both evaluate `$start` on the target's `$place`.
macro_rules! with_request {
    ($(
        $(#[frameless($first:ident($($given:expr),+))])?
        fn $plain:ident, $requested:ident<$N:ident>($($origin:ident: $type:ty),*; $($op:ident)?)
        |$place:ident| $start:expr;
    )*) => {$(
        export!(
            $(#[frameless($first((win, rank, displacement), (count.into(), datatype), $($given),+))])?
            fn $plain<$N>(
                $($origin: $type,)*
                rank: c_int,
                displacement: Aint,
                count: $N,
                datatype: Handle<Datatype>,
                $($op: Handle<Operation>,)?
                win: &Win,
            ) -> Result<()> {
                let $place = Place { win, rank, displacement, count: count.into(), datatype };
                $start.map(drop)
            }

            fn $requested<$N>(
                $($origin: $type,)*
                rank: c_int,
                displacement: Aint,
                count: $N,
                datatype: Handle<Datatype>,
                $($op: Handle<Operation>,)?
                win: &Win,
                request: Out<Handle<Request>>,
            ) -> Result<()> {
                if let Some(rank) = win.target(rank)? {
                    win.inner.check_passive("make a request", rank)?;
                }
                let $place = Place { win, rank, displacement, count: count.into(), datatype };
                request.give(match $start? {
                    ticket if Flight::of(ticket).was_instant() => Request::DONE,
                    ticket => {
                        let started = Started { ticket, win: win.handle };
                        Request::unowned(win.inner.transport(), started)?
                    }
                })
            }
        );
    )*};
}

with_request! {
    #[frameless(put(Side(origin_addr, origin_count.into(), origin_datatype)))]
    fn MPI_Put, MPI_Rput<N>(
        origin_addr: *const c_void, origin_count: N, origin_datatype: Handle<Datatype>;
    )
    |place| place.copy::<false>(Side(origin_addr, origin_count.into(), origin_datatype));

    #[frameless(get(Side(origin_addr, origin_count.into(), origin_datatype)))]
    fn MPI_Get, MPI_Rget<N>(
        origin_addr: *mut c_void, origin_count: N, origin_datatype: Handle<Datatype>;
    )
    |place| place.copy::<true>(Side(origin_addr, origin_count.into(), origin_datatype));

    #[frameless(accumulate(op, Side(origin_addr, origin_count.into(), origin_datatype)))]
    fn MPI_Accumulate, MPI_Raccumulate<N>(
        origin_addr: *const c_void, origin_count: N, origin_datatype: Handle<Datatype>; op
    )
    |place| {
        let origin = Side(origin_addr, origin_count.into(), origin_datatype);
        place.accumulate(op, (origin, None), false)
    };

    fn MPI_Get_accumulate, MPI_Rget_accumulate<N>(
        origin_addr: *const c_void, origin_count: N, origin_datatype: Handle<Datatype>,
        result_addr: *mut c_void, result_count: N, result_datatype: Handle<Datatype>; op
    )
    |place| {
        let origin = Side(origin_addr, origin_count.into(), origin_datatype);
        let result = Side(result_addr, result_count.into(), result_datatype);
        place.accumulate(op, (origin, Some(result)), false)
    };
}

export!(
    #[frameless(fetch_and_op((win, rank, displacement), datatype, op, [origin_addr, result_addr]))]
    fn MPI_Fetch_and_op(
        origin_addr: *const c_void,
        result_addr: *mut c_void,
        datatype: Handle<Datatype>,
        rank: c_int,
        displacement: Aint,
        op: Handle<Operation>,
        win: &Win,
    ) -> Result<()> {
        let place = Place { win, rank, displacement, count: 1, datatype };
        let sides = (Side(origin_addr, 1, datatype), Some(Side(result_addr, 1, datatype)));
        place.accumulate(op, sides, true).map(drop)
    }

    #[frameless(compare_swap((win, rank, displacement), datatype, [origin_addr, compare_addr, result_addr]))]
    fn MPI_Compare_and_swap(
        origin_addr: *const c_void,
        compare_addr: *const c_void,
        result_addr: *mut c_void,
        datatype: Handle<Datatype>,
        rank: c_int,
        displacement: Aint,
        win: &Win,
    ) -> Result<()> {
        let place = Place { win, rank, displacement, count: 1, datatype };
        let value = |base| Side(base, 1, datatype);
        place.compare_swap([value(origin_addr), value(compare_addr), value(result_addr)]).map(drop)
    }
);
