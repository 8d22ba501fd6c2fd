//! Operations: the predefined ones, and the program's own.

pub mod progress;
mod user;

use crate::abi::*;
use crate::argument::{Callback, Out};
use crate::datatype::Datatype;
use crate::error::{Error, Result};
use crate::handle::{Handle, Kind, Object};
use farside_collectives::{Operands, Reducer};
use farside_datatype::Element;
use farside_datatype::Op::{self, *};
use std::ffi::c_int;
use std::sync::Arc;
use user::{Applied, Function, Plain, Typed};

/// What an `MPI_Op` names.
pub enum Operation {
    Builtin(Op),
    /// This and the next are for one-sided calls only.
    Replace,
    NoOp,
    User {
        function: Function,
        commutes: bool,
    },
}

impl Object for Operation {
    const KIND: Kind = Kind::OP;
    own_table!(Operation);

    fn predefined(handle: usize) -> Option<Self> {
        Some(Self::Builtin(match handle {
            MPI_SUM => Sum,
            MPI_PROD => Prod,
            MPI_MIN => Min,
            MPI_MAX => Max,
            MPI_MINLOC => MinLoc,
            MPI_MAXLOC => MaxLoc,
            MPI_BAND => BitAnd,
            MPI_BOR => BitOr,
            MPI_BXOR => BitXor,
            MPI_LAND => And,
            MPI_LOR => Or,
            MPI_LXOR => Xor,
            MPI_REPLACE => return Some(Self::Replace),
            MPI_NO_OP => return Some(Self::NoOp),
            _ => return None,
        }))
    }
}

impl Operation {
    /// What algorithms may know of its [reducer](Self::reducer), if it can reduce `datatype`.
    #[inline(always)]
    pub fn operands(&self, datatype: &Datatype) -> Result<Operands> {
        match *self {
            Self::Builtin(_) => {
                Ok(Operands { size: element_of(datatype)?.packed_size(), commutes: true })
            }
            // A datatype that is empty has no elements to reduce, of any size.
            Self::User { commutes, .. } => {
                Ok(Operands { size: datatype.layout.size().max(1), commutes })
            }
            Self::Replace | Self::NoOp => Err(only_one_sided()),
        }
    }

    /// How a collective reduces `datatype`. Whether an element has a built-in operation is checked later.
    pub fn reducer(&self, datatype: &Datatype) -> Result<Reducer> {
        match *self {
            Self::Builtin(op) => Reducer::packed(element_of(datatype)?, op).map_err(unsuited),
            Self::User { function, commutes } => {
                Ok(Reducer::Custom(Arc::new(Applied::new(function, commutes, datatype)?)))
            }
            Self::Replace | Self::NoOp => Err(only_one_sided()),
        }
    }

    /// The reason why it cannot reduce `datatype`, if there is one, and else `error`.
    #[cold]
    pub fn blame(&self, datatype: &Datatype, error: Error) -> Error {
        self.reducer(datatype).and_then(|it| it.check().map_err(unsuited)).err().unwrap_or(error)
    }
}

#[inline(always)]
fn element_of(datatype: &Datatype) -> Result<Element> {
    datatype.element.ok_or_else(|| {
        error!(
            MPI_ERR_OP,
            "no predefined operation applies to this datatype. Reduce one type of number"
        )
    })
}

fn unsuited(cause: farside_transport::Error) -> Error {
    error!(MPI_ERR_OP, "{cause}")
}

#[cold]
fn only_one_sided() -> Error {
    error!(MPI_ERR_OP, "that operation is for one-sided calls only")
}

fn create(function: Option<Function>, commute: c_int, op: Out<Handle<Operation>>) -> Result<()> {
    let function = function
        .ok_or_else(|| error!(MPI_ERR_ARG, "`user_fn` is a null pointer. Pass a function"))?;
    op.give(Handle::create(|_| Operation::User { function, commutes: commute != 0 })?)
}

export!(
    fn MPI_Op_create(
        user_fn: Callback<Plain<c_int>>,
        commute: c_int,
        op: Out<Handle<Operation>>,
    ) -> Result<()> {
        create(user_fn.0.map(Function::Small), commute, op)
    }

    fn MPI_Op_create_c(
        user_fn: Callback<Plain<i64>>,
        commute: c_int,
        op: Out<Handle<Operation>>,
    ) -> Result<()> {
        create(user_fn.0.map(Function::Large), commute, op)
    }

    fn MPIX_Op_create_typed(
        user_fn: Callback<Typed>,
        commute: c_int,
        op: Out<Handle<Operation>>,
    ) -> Result<()> {
        create(user_fn.0.map(Function::Typed), commute, op)
    }

    fn MPI_Op_free(op: &mut Handle<Operation>) -> Result<()> {
        // SAFETY: nothing here borrows it, and requests have their own copies of its function.
        unsafe { op.free() }.map(drop)
    }

    fn MPI_Op_commutative(op: &Operation, commute: Out<c_int>) -> Result<()> {
        commute.give(
            matches!(op, Operation::Builtin(_) | Operation::User { commutes: true, .. }).into(),
        )
    }
);

integer_forms!(Operation: MPI_Op_toint, MPI_Op_fromint; MPI_Op_c2f, MPI_Op_f2c);
