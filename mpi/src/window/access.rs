//! Put, get and the accumulates. Each has a form that a flush or the epoch's end completes, and one
//! that gives a request.

use super::target::Target;
use super::{Win, shortcut};
use crate::abi::*;
use crate::argument::{Count, Out};
use crate::buffer::Buffer;
use crate::datatype::Datatype;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::message::Outcome;
use crate::op::Operation;
use crate::request::{self, Request};
use crate::status::Status;
use farside_datatype::Element::*;
use farside_transport::{Action, Ticket, Transport};
use std::ffi::{c_int, c_void};

/// What a predefined operation does.
#[inline(always)]
pub fn action_of(operation: &Operation) -> Option<Action> {
    match *operation {
        Operation::Builtin(op) => Some(Action::Combine(op)),
        Operation::Replace => Some(Action::Replace),
        Operation::NoOp => Some(Action::Keep),
        Operation::User { .. } => None,
    }
}

#[inline(always)]
pub fn action(op: Handle<Operation>) -> Result<Action> {
    action_of(op.named("op")?)
        .ok_or_else(|| error!(MPI_ERR_OP, "an accumulate takes only a predefined operation"))
}

/// With `MPI_NO_OP`, the origin's arguments may be anything.
#[inline(always)]
fn get_accumulate(
    target: Target<'_>,
    (base, count, datatype): (*const c_void, impl Count, Handle<Datatype>),
    result: Buffer<'_>,
    op: Handle<Operation>,
) -> Result<Ticket> {
    let action = action(op)?;
    let operand = match action {
        Action::Keep => None,
        _ => Some(Buffer::new(base, count, datatype.named("origin_datatype")?)?),
    };
    target.accumulate(action, operand, Some(result))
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

/// Exports a call, and its form with a request. Both evaluate `$start` on the `$target`.
/// The first may have a shortcut.
macro_rules! with_request {
    ($(
        $(#[shortcut($shortcut:ident($($argument:expr),+))])?
        fn $plain:ident, $requested:ident<$N:ident>($($origin:ident: $type:ty),*; $($op:ident)?)
        |$target:ident| $start:expr;
    )*) => {$(
        export!(
            $(#[shortcut(shortcut::$shortcut($($argument,)+ (count, target_datatype), (win, rank, disp)))])?
            fn $plain<$N>(
                $($origin: $type,)*
                rank: c_int,
                disp: Aint,
                count: $N,
                target_datatype: &Datatype,
                $($op: Handle<Operation>,)?
                win: &Win,
            ) -> Result<()> {
                let $target = Target::new(win, (rank, disp), count, target_datatype)?;
                $start.map(drop)
            }

            fn $requested<$N>(
                $($origin: $type,)*
                rank: c_int,
                disp: Aint,
                count: $N,
                target_datatype: &Datatype,
                $($op: Handle<Operation>,)?
                win: &Win,
                request: Out<Handle<Request>>,
            ) -> Result<()> {
                let $target = Target::new(win, (rank, disp), count, target_datatype)?;
                if let Some(rank) = $target.rank {
                    win.inner.check_passive("make a request", rank)?;
                }
                request.give(Request::unowned(Started { ticket: $start?, win: win.handle })?)
            }
        );
    )*};
}

with_request! {
    #[shortcut(put((origin_addr, origin_count, origin_datatype)))]
    fn MPI_Put, MPI_Rput<N>(origin_addr: *const c_void, origin_count: N, origin_datatype: &Datatype;)
    |target| target.put(Buffer::new(origin_addr, origin_count, origin_datatype)?);

    #[shortcut(get((origin_addr, origin_count, origin_datatype)))]
    fn MPI_Get, MPI_Rget<N>(origin_addr: *mut c_void, origin_count: N, origin_datatype: &Datatype;)
    |target| target.get(Buffer::new(origin_addr, origin_count, origin_datatype)?);

    #[shortcut(accumulate((origin_addr, origin_count, origin_datatype), op))]
    fn MPI_Accumulate, MPI_Raccumulate<N>(
        origin_addr: *const c_void, origin_count: N, origin_datatype: &Datatype; op
    )
    |target| match (action(op)?, Buffer::new(origin_addr, origin_count, origin_datatype)?) {
        (Action::Keep, _) => Err(error!(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch")),
        (action, operand) => target.accumulate(action, Some(operand), None),
    };

    fn MPI_Get_accumulate, MPI_Rget_accumulate<N>(
        origin_addr: *const c_void, origin_count: N, origin_datatype: Handle<Datatype>,
        result_addr: *mut c_void, result_count: N, result_datatype: &Datatype; op
    )
    |target| {
        let result = Buffer::new(result_addr, result_count, result_datatype)?;
        get_accumulate(target, (origin_addr, origin_count, origin_datatype), result, op)
    };
}

export!(
    #[shortcut(shortcut::fetch(op, origin_addr, (result_addr, datatype), (win, target_rank, target_disp)))]
    fn MPI_Fetch_and_op(
        origin_addr: *const c_void,
        result_addr: *mut c_void,
        datatype: &Datatype,
        target_rank: c_int,
        target_disp: Aint,
        op: Handle<Operation>,
        win: &Win,
    ) -> Result<()> {
        let target = Target::single(win, (target_rank, target_disp), datatype)?;
        let result = Buffer::new(result_addr, 1, datatype)?;
        get_accumulate(target, (origin_addr, 1, datatype.handle), result, op).map(drop)
    }

    #[shortcut(shortcut::compare_swap([origin_addr, compare_addr], (result_addr, datatype), (win, target_rank, target_disp)))]
    fn MPI_Compare_and_swap(
        origin_addr: *const c_void,
        compare_addr: *const c_void,
        result_addr: *mut c_void,
        datatype: &Datatype,
        target_rank: c_int,
        target_disp: Aint,
        win: &Win,
    ) -> Result<()> {
        let target = Target::single(win, (target_rank, target_disp), datatype)?;
        let Some(I8 | I16 | I32 | I64 | I128 | U8 | U16 | U32 | U64 | Bool) = datatype.element
        else {
            return Err(error!(MPI_ERR_TYPE, "this call takes an integer, logical or byte type"));
        };
        let value = |base| Buffer::new(base, 1, datatype);
        target
            .compare_swap([value(origin_addr)?, value(compare_addr)?, value(result_addr)?])
            .map(drop)
    }
);
