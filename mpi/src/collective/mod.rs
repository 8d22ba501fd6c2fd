//! Collectives. Each is written once, as the checks of its arguments, and then takes a [`Form`].

/// Exports a collective's blocking, nonblocking and persistent call, each with its `_c` form.
macro_rules! collective {
    ($(fn [$blocking:ident, $nonblocking:ident, $persistent:ident]($($arg:ident: $type:ty),* $(,)?)
        |$form:ident| $body:block)*) => {$(
        const _: () = {
            #[allow(clippy::too_many_arguments)]
            #[inline(always)]
            fn call<N: Count>($($arg: $type,)* $form: Form) -> Result<()> $body

            /// The forms that give a request share one copy of the checks.
            #[allow(clippy::too_many_arguments)]
            #[inline(never)]
            fn request_of<N: Count>($($arg: $type,)* form: Form) -> Result<()> {
                call::<N>($($arg,)* form)
            }

            export!(
                fn $blocking<N>($($arg: $type),*) -> Result<()> {
                    call::<N>($($arg,)* Form::Blocking)
                }

                fn $nonblocking<N>($($arg: $type,)* request: NewRequest) -> Result<()> {
                    request_of::<N>($($arg,)* Form::Nonblocking(request))
                }

                fn $persistent<N>($($arg: $type,)* info: Handle<Info>, request: NewRequest) -> Result<()> {
                    request_of::<N>($($arg,)* Form::persistent(info, request)?)
                }
            );
        };
    )*};
}

mod blocks;
mod everyone;
mod inter;
mod lend;
mod neighbour;
mod reduction;
mod requests;
mod rooted;
mod split_phase;

/// What the files of the calls use.
mod prelude {
    pub(super) use super::blocks::{Blocks, root_of};
    pub(super) use super::inter::{Inter, Way};
    pub(super) use super::lend::{Lend, NOTHING, lending};
    pub(super) use super::{Form, In, InOut, NewRequest, Type, declare};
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
use blocks::same_buffer;
use prelude::*;
pub use requests::{Nonblocking, Persistent};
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
        send: Option<impl Lend>,
        recv: impl Lend,
    ) -> Result<()> {
        let call = Call { collective, in_place: send.is_none(), reducer: None };
        self.call(comm, &call, (send, recv))
    }

    fn barrier(self, comm: &Comm) -> Result<()> {
        self.take(comm, Collective::Barrier, Some(NOTHING), NOTHING)
    }

    #[inline(always)]
    fn call(self, comm: &Comm, call: &Call<'_>, buffers: (impl Lend, impl Lend)) -> Result<()> {
        lending(
            buffers,
            #[inline(always)]
            |views| match self {
                _ if is_aliased(&call.collective, views) => Err(same_buffer()),
                // SAFETY: the program keeps its buffers apart and valid until the call returns.
                Self::Blocking => Ok(unsafe { comm.team().run_lent(call, views) }?),
                Self::Nonblocking(new) => new.give(start(comm, call, views)?),
                Self::Persistent(new) => new.give(plan(comm, call, views.clone())?),
            },
        )
    }
}

/// Whether the program has passed the same memory to send and to receive, in place of `MPI_IN_PLACE`.
#[inline(always)]
fn is_aliased(collective: &Collective<'_>, [send, recv]: &[View; 2]) -> bool {
    // A block for `MPI_PROC_NULL` is never touched, so it may lie anywhere.
    let uses_all = || match collective {
        Collective::Exchange(sides) => sides.iter().all(|side| {
            (side.to.is_some() || side.send_len == 0) && (side.from.is_some() || side.recv_len == 0)
        }),
        _ => true,
    };
    send.is_seen_to_overlap(recv) && uses_all()
}

/// What `FARSIDE_CHECK` needs to see that the send buffer stays as it is.
#[inline(always)]
fn seal(comm: &Comm, call: &Call<'_>, send: &View, form: &str) -> Option<(View, String)> {
    comm.team().transport().is_checking().then(|| (send.clone(), format!("{call} ({form})")))
}

#[inline(never)]
fn start(comm: &Comm, call: &Call<'_>, views: &[View; 2]) -> Result<Handle<Request>> {
    let seal = seal(comm, call, &views[0], "nonblocking");
    // SAFETY: the program keeps its buffers apart and valid, and leaves them alone, until the request
    // completes.
    unsafe {
        Request::sealed(comm, Nonblocking::new(comm.team().start_lent(call, views)?, call), seal)
    }
}

#[inline(never)]
fn plan(comm: &Comm, call: &Call<'_>, views: [View; 2]) -> Result<Handle<Request>> {
    let seal = seal(comm, call, &views[0], "persistent");
    // SAFETY: the program keeps its buffers apart and valid until it frees the request, which closes
    // the plan, and leaves them alone during each run.
    unsafe {
        Request::sealed(comm, Persistent::new(comm.team().plan_lent(call, views)?, call), seal)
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
