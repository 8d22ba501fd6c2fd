//! Making communicators from others, comparing them and freeing them.

use super::Comm;
use crate::abi::*;
use crate::argument::Out;
use crate::buffered::SessionSlot;
use crate::errhandler::Handler;
use crate::error::{Error, Result};
use crate::group::{self, Group};
use crate::handle::Handle;
use crate::info::Info;
use crate::request::Request;
use farside_comm::Communicator;
use farside_transport::ErrorKind;
use std::ffi::c_int;
use std::sync::Arc;

/// Where a call puts the communicator that it makes.
pub type NewComm = Out<Handle<Comm>>;

/// The promises that a program can make about a communicator. They are kept, but change nothing.
const ASSERTIONS: [&str; 4] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
];

impl Comm {
    /// A handle for a communicator that was made from this one, and so inherits its handler.
    pub fn child(&self, inner: Option<Communicator>, hints: &Info) -> Result<Handle<Self>> {
        let handler = self.handler.lock().clone();
        Self::create(inner, hints, handler, &self.slots.session)
    }

    /// A handle for a communicator, or the null handle for none.
    pub fn create(
        inner: Option<Communicator>,
        hints: &Info,
        handler: Arc<Handler>,
        session: &SessionSlot,
    ) -> Result<Handle<Self>> {
        let Some(inner) = inner else { return Ok(Handle::NULL) };
        let child = Handle::create(|handle| Self::new(handle, inner, handler, session.clone()))?;
        child.get().map(|child: &Self| child.take_hints(hints))?;
        Ok(child)
    }

    fn take_hints(&self, hints: &Info) {
        for key in ASSERTIONS {
            if let Some(value) = hints.hint(key).filter(|it| it == "true" || it == "false") {
                self.hints.set(key, value);
            }
        }
    }

    fn duplicate(&self, hints: &Info, out: NewComm) -> Result<()> {
        let mut child = self.child(Some(self.inner.dup()), hints)?;
        let attributes = &child.get()?.attributes;
        let copied = self.attributes.copy_to(self.handle, attributes);
        if copied.is_err() {
            let _ = attributes.clear(child); // the first error is the one to report
            // SAFETY: `attributes` is not used again.
            unsafe { child.free() }?;
        }
        out.set(child);
        copied
    }
}

/// An error of a call whose only argument that can be wrong is a group.
fn outside(cause: farside_transport::Error) -> Error {
    match cause.kind() {
        ErrorKind::Argument => error!(MPI_ERR_GROUP, "{cause}"),
        _ => cause.into(),
    }
}

export!(
    fn MPI_Comm_dup(comm: &Comm, newcomm: NewComm) -> Result<()> {
        comm.duplicate(&Info::default(), newcomm)
    }

    fn MPI_Comm_dup_with_info(comm: &Comm, info: Handle<Info>, newcomm: NewComm) -> Result<()> {
        comm.duplicate(Info::hints(info)?, newcomm)
    }

    /// A duplicate needs no communication, so the request is complete at once.
    fn MPI_Comm_idup(comm: &Comm, newcomm: NewComm, request: Out<Handle<Request>>) -> Result<()> {
        MPI_Comm_idup_with_info(comm, Handle::NULL, newcomm, request)
    }

    fn MPI_Comm_idup_with_info(
        comm: &Comm,
        info: Handle<Info>,
        newcomm: NewComm,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        MPI_Comm_dup_with_info(comm, info, newcomm)?;
        request.give(Request::done(comm)?)
    }

    fn MPI_Comm_create(comm: &Comm, group: &Group, newcomm: NewComm) -> Result<()> {
        newcomm.give(comm.child(comm.inner.create(group).map_err(outside)?, &Info::default())?)
    }

    fn MPI_Comm_create_group(
        comm: &Comm,
        group: &Group,
        tag: c_int,
        newcomm: NewComm,
    ) -> Result<()> {
        let inner =
            comm.intra()?.create_group(group, crate::message::tag(tag)?).map_err(outside)?;
        newcomm.give(comm.child(inner, &Info::default())?)
    }

    fn MPI_Comm_split(comm: &Comm, color: c_int, key: c_int, newcomm: NewComm) -> Result<()> {
        if color < 0 && color != MPI_UNDEFINED {
            return Err(error!(
                MPI_ERR_ARG,
                "`color` is {color}. Pass 0 or more, or MPI_UNDEFINED"
            ));
        }
        let inner = comm.inner.split(color.try_into().ok(), key.into())?;
        newcomm.give(comm.child(inner, &Info::default())?)
    }

    fn MPI_Comm_compare(comm1: &Comm, comm2: &Comm, result: Out<c_int>) -> Result<()> {
        let identical = if comm1.handle == comm2.handle { MPI_IDENT } else { MPI_CONGRUENT };
        let remote = match (comm1.inner.remote_group(), comm2.inner.remote_group()) {
            (Some(one), Some(other)) => group::likeness(one, other, identical),
            (None, None) => identical,
            _ => MPI_UNEQUAL,
        };
        // The constants rise from the most alike to the least.
        result
            .give(group::likeness(comm1.inner.group(), comm2.inner.group(), identical).max(remote))
    }

    fn MPI_Comm_free(comm: &mut Handle<Comm>) -> Result<()> {
        let object = comm.named("comm")?;
        let cleared = comm.check_created().and_then(|()| object.attributes.clear(*comm));
        cleared.map_err(|error| error.on(object))?;
        // SAFETY: `object` is not used again.
        unsafe { comm.free() }.map(drop)
    }

    /// All ranks are of one job, so there is no connection to end.
    fn MPI_Comm_disconnect(comm: &mut Handle<Comm>) -> Result<()> {
        MPI_Comm_free(comm)
    }

    fn MPI_Comm_set_info(comm: &Comm, info: Handle<Info>) -> Result<()> {
        Info::hints(info).map(|hints| comm.take_hints(hints))
    }

    fn MPI_Comm_get_info(comm: &Comm, info_used: Out<Handle<Info>>) -> Result<()> {
        let used = Info::default();
        for key in ASSERTIONS {
            used.set(key, comm.hints.hint(key).unwrap_or_else(|| "false".into()));
        }
        used.describe_memory();
        used.give(info_used)
    }
);
