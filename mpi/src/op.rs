//! The predefined operations.

use crate::abi::*;
use crate::argument::Out;
use crate::error::Result;
use crate::handle::{Handle, Kind, Object};
use crate::table::Table;
use farside_datatype::Op::{self, *};
use std::ffi::c_int;

/// What an `MPI_Op` names. `MPI_REPLACE` and `MPI_NO_OP` reduce nothing.
pub struct Operation(pub Option<Op>);

impl Object for Operation {
    const KIND: Kind = Kind::OP;

    #[inline(always)]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Operation> = Table::new();
        &TABLE
    }

    fn predefined(handle: usize) -> Option<Self> {
        Some(Self(Some(match handle {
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
            MPI_REPLACE | MPI_NO_OP => return Some(Self(None)),
            _ => return None,
        })))
    }
}

export!(
    fn MPI_Op_commutative(op: &Operation, commute: Out<c_int>) -> Result<()> {
        commute.give(op.0.is_some().into())
    }

    fn MPI_Op_toint(op: Handle<Operation>) -> c_int {
        op.to_int()
    }

    fn MPI_Op_fromint(op: c_int) -> Handle<Operation> {
        Handle::from_int(op)
    }
);
