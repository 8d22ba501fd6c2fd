//! Put, get and the accumulates. Each has a form that a flush or the epoch's end completes, and one
//! that gives a request.
//!
//! Where all sides are the same array of a predefined type, the bytes need no layout, and are named
//! at once. Any other call has its datatypes followed by a [`Target`]. Both start the same operations.

use super::Win;
use super::target::Target;
use crate::abi::*;
use crate::argument::{Count, Out};
use crate::buffer::{Array, Buffer, is_address};
use crate::datatype::{Datatype, plain_element};
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::message::Outcome;
use crate::op::Operation;
use crate::request::{self, Request};
use crate::status::Status;
use farside_datatype::Element::{self, *};
use farside_transport::{Accumulate, Action, Data, Flight, Part, Raw, Remote, Ticket, Transport};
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

/// The target's arguments, as the program passed them.
#[derive(Clone, Copy)]
struct Place<'a, N> {
    win: &'a Win,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: Handle<Datatype>,
}

/// The length in bytes and the element of an array.
type Shape = (usize, Element);

#[inline(never)]
fn buffer(
    base: *const c_void,
    count: i64,
    datatype: Handle<Datatype>,
    name: &str,
) -> Result<Buffer<'static>> {
    Buffer::of((base, count, datatype), name)
}

#[inline(never)]
fn target(
    win: &Win,
    place: (c_int, Aint),
    count: i64,
    datatype: Handle<Datatype>,
) -> Result<Target<'_>> {
    Target::new(win, place, count, datatype.for_count(count, "target_datatype")?)
}

#[inline(always)]
fn bytes(base: *const c_void, (len, _): Shape) -> Raw {
    Raw::new(base.cast_mut().cast(), len)
}

#[inline(always)]
fn swaps(element: Element) -> bool {
    matches!(element, I8 | I16 | I32 | I64 | I128 | U8 | U16 | U32 | U64 | Bool)
}

impl<'a, N: Count> Place<'a, N> {
    /// Its shape, if it is an array of a predefined type that is not empty.
    #[inline(always)]
    fn shape(self) -> Option<Shape> {
        let (size, element) = plain_element(self.datatype)?;
        let count = u32::try_from(self.count.into()).ok().filter(|&count| count > 0)?;
        Some((count as usize * size, element))
    }

    /// Whether a buffer has an address, and the target's count and datatype.
    #[inline(always)]
    fn is_like(self, (base, count, datatype): Array<N>) -> bool {
        datatype == self.datatype && count.into() == self.count.into() && is_address(base)
    }

    /// The region and the part that hold its array, if the target rank has one region and that does.
    #[inline(always)]
    fn locate(self, (len, element): Shape) -> Result<Option<(&'a Remote, Part<'static>)>> {
        let found = self.win.inner.locate(self.rank as usize, self.displacement as usize, len)?;
        Ok(found.map(|(remote, offset)| (remote, Part::array(offset, len, element))))
    }

    /// `action` on the values of its array.
    #[inline(always)]
    fn operation(self, action: Action, (_, element): Shape) -> Result<Accumulate> {
        let accumulate = super::target::accumulate_on(self.datatype.get()?, element, action)?;
        Ok(accumulate.ordering(self.win.hints.ordering()))
    }

    #[inline(always)]
    fn typed(self) -> Result<Target<'a>> {
        target(self.win, (self.rank, self.displacement), self.count.into(), self.datatype)
    }

    #[inline(always)]
    fn put(self, origin @ (base, count, datatype): Array<N>) -> Result<Ticket> {
        if let Some(shape) = self.shape().filter(|_| self.is_like(origin))
            && let Some((remote, part)) = self.locate(shape)?
        {
            // SAFETY: the standard has the program keep the buffer until the operation is complete.
            return Ok(unsafe { remote.start_put(&part, &bytes(base, shape).into()) }?);
        }
        self.typed()?.put(buffer(base, count.into(), datatype, "origin_datatype")?)
    }

    #[inline(always)]
    fn get(self, origin @ (base, count, datatype): Array<N>) -> Result<Ticket> {
        if let Some(shape) = self.shape().filter(|_| self.is_like(origin))
            && let Some((remote, part)) = self.locate(shape)?
        {
            // SAFETY: the standard has the program keep the buffer until the operation is complete.
            return Ok(unsafe { remote.start_get(&part, &bytes(base, shape).into()) }?);
        }
        self.typed()?.get(buffer(base, count.into(), datatype, "origin_datatype")?)
    }

    /// With `MPI_NO_OP`, which needs a result, the origin's arguments may be anything. A call that
    /// `is_single` takes only a predefined datatype.
    #[inline(always)]
    fn accumulate(
        self,
        op: Handle<Operation>,
        origin: Array<N>,
        result: Option<Array<N>>,
        is_single: bool,
    ) -> Result<Ticket> {
        let action = action(op)?;
        let has_operand = !matches!(action, Action::Keep);
        if !has_operand && result.is_none() {
            return Err(error!(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch"));
        }
        if let Some(shape) = self.shape()
            && (!has_operand || self.is_like(origin))
            && result.is_none_or(|result| self.is_like(result))
            && let accumulate = self.operation(action, shape)?
            && let Some((remote, part)) = self.locate(shape)?
        {
            let operand = bytes(origin.0, shape).into();
            let result = result.map(|result| Data::from(bytes(result.0, shape)));
            // SAFETY: the standard has the program keep the buffers until the operation is complete.
            // Without an operand, the origin's address is not used.
            return Ok(unsafe {
                remote.start_accumulate(accumulate, &part, &operand, result.as_ref())
            }?);
        }
        let typed =
            |(base, count, datatype): Array<N>, name| buffer(base, count.into(), datatype, name);
        let target = if is_single { self.typed()?.single()? } else { self.typed()? };
        let operand = has_operand.then(|| typed(origin, "origin_datatype")).transpose()?;
        target.accumulate(
            action,
            operand,
            result.map(|it| typed(it, "result_datatype")).transpose()?,
        )
    }

    /// The addresses are those of the new value, the expected one and the result.
    #[inline(always)]
    fn compare_swap(self, [new, expected, result]: [*const c_void; 3]) -> Result<Ticket> {
        if let Some(shape) = self.shape().filter(|&(_, element)| swaps(element))
            && is_address(new)
            && is_address(expected)
            && is_address(result)
            && self.datatype.get()?.element.is_some()
            && let swap = self.operation(Action::CompareSwap, shape)?
            && let Some((remote, part)) = self.locate(shape)?
        {
            let values = [bytes(new, shape), bytes(expected, shape), bytes(result, shape)];
            // SAFETY: each has one value, and the standard has the program keep the result.
            return Ok(unsafe { remote.start_compare_swap(swap, part.span().start, values) }?);
        }
        let target = self.typed()?.single()?;
        if !self.datatype.get()?.element.is_some_and(swaps) {
            return Err(error!(MPI_ERR_TYPE, "this call takes an integer, logical or byte type"));
        }
        let value = |base| buffer(base, 1, self.datatype, "datatype");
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
    fn release(&mut self, _: &Transport) -> Result<()> {
        Ok(())
    }
}

/// Exports a call, and its form with a request. Both evaluate `$start` on the target's `$place`.
macro_rules! with_request {
    ($(
        fn $plain:ident, $requested:ident<$N:ident>($($origin:ident: $type:ty),*; $($op:ident)?)
        |$place:ident| $start:expr;
    )*) => {$(
        export!(
            fn $plain<$N>(
                $($origin: $type,)*
                rank: c_int,
                displacement: Aint,
                count: $N,
                datatype: Handle<Datatype>,
                $($op: Handle<Operation>,)?
                win: &Win,
            ) -> Result<()> {
                let $place = Place { win, rank, displacement, count, datatype };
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
                let $place = Place { win, rank, displacement, count, datatype };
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
    fn MPI_Put, MPI_Rput<N>(
        origin_addr: *const c_void, origin_count: N, origin_datatype: Handle<Datatype>;
    )
    |place| place.put((origin_addr, origin_count, origin_datatype));

    fn MPI_Get, MPI_Rget<N>(
        origin_addr: *mut c_void, origin_count: N, origin_datatype: Handle<Datatype>;
    )
    |place| place.get((origin_addr, origin_count, origin_datatype));

    fn MPI_Accumulate, MPI_Raccumulate<N>(
        origin_addr: *const c_void, origin_count: N, origin_datatype: Handle<Datatype>; op
    )
    |place| place.accumulate(op, (origin_addr, origin_count, origin_datatype), None, false);

    fn MPI_Get_accumulate, MPI_Rget_accumulate<N>(
        origin_addr: *const c_void, origin_count: N, origin_datatype: Handle<Datatype>,
        result_addr: *mut c_void, result_count: N, result_datatype: Handle<Datatype>; op
    )
    |place| {
        let result = (result_addr.cast_const(), result_count, result_datatype);
        place.accumulate(op, (origin_addr, origin_count, origin_datatype), Some(result), false)
    };
}

export!(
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
        let result = (result_addr.cast_const(), 1, datatype);
        place.accumulate(op, (origin_addr, 1, datatype), Some(result), true).map(drop)
    }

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
        place.compare_swap([origin_addr, compare_addr, result_addr]).map(drop)
    }
);
