//! Nonblocking and persistent operations on borrowed buffers.
//!
//! Invariant: an operation belongs to its scope's table, and a handle only names it. The
//! table lives in the frame of [`scope`], where no program can forget it, and it ends every operation
//! before that frame returns or unwinds. The buffers are borrowed for longer than that.
//!
//! Programs use this through the `farside` crate.

mod buf;
mod exchange;
mod loan;
mod persistent;
#[cfg(feature = "ndarray")]
mod strided;
mod table;

pub use buf::{Buf, BufMut};
pub use exchange::{check_fit, send_and_recv};
pub use loan::Loan;
pub use persistent::{LentPlan, LentTransfer};

use farside_collectives::Team;
use farside_transport::Result;
use std::marker::PhantomData;
use table::Table;

/// The operations of one scope, whose buffers are borrowed for `'env`.
pub struct Loans<'env> {
    team: &'env Team,
    table: Table,
    /// It must not convert to a scope of shorter borrows.
    invariant: PhantomData<fn(&'env ()) -> &'env ()>,
}

impl<'env> Loans<'env> {
    /// The team of its messages and collectives.
    #[inline]
    pub fn team(&self) -> &'env Team {
        self.team
    }
}

/// Runs `work`, and waits for all that it has started. After an error or a panic, it cancels what is
/// left.
#[inline]
pub fn scope<'env, R>(team: &'env Team, work: impl FnOnce(&Loans<'env>) -> Result<R>) -> Result<R> {
    let mut loans = Loans { team, table: Table::default(), invariant: PhantomData };
    let value = work(&loans)?;
    loans.table.finish_all().map(|()| value)
}
