//! Collectives. Each is written once, as the checks of its arguments, and then takes a [`Form`].

/// Exports a collective's blocking, nonblocking and persistent call, each with its `_c` form. The
/// first tries the `$shortcut`, if there is one.
macro_rules! collective {
    ($(fn [$blocking:ident, $nonblocking:ident, $persistent:ident]($($arg:ident: $type:ty),* $(,)?)
        $(try $shortcut:block else)? |$form:ident| $body:block)*) => {$(
        const _: () = {
            #[allow(clippy::too_many_arguments)]
            #[inline(never)]
            fn call<N: Count>($($arg: $type,)* $form: Form) -> Result<()> $body

            export!(
                fn $blocking<N>($($arg: $type),*) -> Result<()> {
                    $(if let Some(outcome) = $shortcut {
                        return outcome;
                    })?
                    call::<N>($($arg,)* Form::Blocking)
                }

                fn $nonblocking<N>($($arg: $type,)* request: NewRequest) -> Result<()> {
                    call::<N>($($arg,)* Form::Nonblocking(request))
                }

                fn $persistent<N>($($arg: $type,)* info: Handle<Info>, request: NewRequest) -> Result<()> {
                    call::<N>($($arg,)* Form::persistent(info, request)?)
                }
            );
        };
    )*};
}

mod blocks;
mod everyone;
mod inter;
mod neighbour;
mod reduction;
mod requests;
mod rooted;
mod shortcut;
mod split_phase;

/// What the files of the calls use.
mod prelude {
    pub(super) use super::blocks::{Blocks, root_of};
    pub(super) use super::inter::{Inter, Way};
    pub(super) use super::{Form, In, InOut, NewRequest, Type, declare, shortcut};
    pub use crate::abi::*;
    pub use crate::argument::Count;
    pub use crate::buffer::Buffer;
    pub use crate::comm::Comm;
    pub use crate::datatype::Datatype;
    pub use crate::error::Result;
    pub use crate::handle::Handle;
    pub use crate::info::Info;
    pub use farside_collectives::{Call, Collective, View};
    pub use std::ffi::c_int;
}

use crate::argument::Out;
use crate::request::Request;
use prelude::*;
use requests::{Nonblocking, Persistent};
use std::ffi::c_void;

type In = *const c_void;
type InOut = *mut c_void;
/// A datatype that may mean nothing on this rank, or in place.
type Type = Handle<Datatype>;
type NewRequest = Out<Handle<Request>>;

/// Tells `FARSIDE_CHECK` the type of the values in the collective that is called next.
#[inline(always)]
fn declare(comm: &Comm, datatype: Type) {
    comm.team().declare(|| datatype.find()?.layout.element());
}

enum Form {
    Blocking,
    Nonblocking(NewRequest),
    Persistent(NewRequest),
}

impl Form {
    /// No hint changes a plan, so they are only checked.
    fn persistent(info: Handle<Info>, request: NewRequest) -> Result<Self> {
        Info::hints(info).map(|_| Self::Persistent(request))
    }

    /// Runs, starts or plans a collective. A send buffer that is `None` is in place.
    #[inline(always)]
    fn take(
        self,
        comm: &Comm,
        collective: Collective<'_>,
        send: Option<View>,
        recv: View,
    ) -> Result<()> {
        let call = Call { collective, in_place: send.is_none(), reducer: None };
        self.call(comm, &call, [send.unwrap_or_else(View::empty), recv])
    }

    fn barrier(self, comm: &Comm) -> Result<()> {
        self.take(comm, Collective::Barrier, Some(View::empty()), View::empty())
    }

    fn call(self, comm: &Comm, call: &Call<'_>, views: [View; 2]) -> Result<()> {
        let team = comm.team();
        let seal = |form| {
            team.transport().is_checking().then(|| (views[0].clone(), format!("{call} ({form})")))
        };
        // SAFETY: the program keeps its buffers apart and valid, and leaves them alone, until the
        // call returns or its request completes. Freeing a persistent one closes its plan.
        unsafe {
            match self {
                Self::Blocking => Ok(team.run_lent(call, views)?),
                Self::Nonblocking(new) => {
                    let (seal, started) = (seal("nonblocking"), team.start_lent(call, views)?);
                    new.give(Request::sealed(comm, Nonblocking::new(started), seal)?)
                }
                Self::Persistent(new) => {
                    let (seal, plan) = (seal("persistent"), team.plan_lent(call, views)?);
                    new.give(Request::sealed(comm, Persistent::new(plan), seal)?)
                }
            }
        }
    }
}

export!(
    fn MPI_Barrier(comm: &Comm) -> Result<()> {
        Ok(comm.team().barrier()?)
    }

    fn MPI_Ibarrier(comm: &Comm, request: NewRequest) -> Result<()> {
        Form::Nonblocking(request).barrier(comm)
    }

    fn MPI_Barrier_init(comm: &Comm, info: Handle<Info>, request: NewRequest) -> Result<()> {
        Form::persistent(info, request)?.barrier(comm)
    }
);
