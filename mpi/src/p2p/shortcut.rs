//! The shortcuts for arrays of a predefined type. Receives have them only on one node.
//!
//! Each is unsafe as its call is: the program vouches for its pointers.

use crate::abi::{MPI_ANY_SOURCE, MPI_ANY_TAG};
use crate::argument::Count;
use crate::buffer::{Array, plain};
use crate::comm::Comm;
use crate::handle::Handle;
use crate::message::Started;
use crate::request::Request;
use crate::status::Status;
use farside_transport::{Envelope, Fit, Rank, Selector};
use std::ffi::c_int;
use std::ptr::NonNull;

/// A rank, a tag and a communicator.
type Address = (c_int, c_int, Handle<Comm>);

#[inline(always)]
fn selector((source, tag, comm): Address) -> Option<(&'static Comm, Selector)> {
    let comm = comm.find()?;
    let peer = match source {
        MPI_ANY_SOURCE => None,
        _ => Some(comm.inner.job_rank_of_peer(source as Rank)?),
    };
    let tag = if tag == MPI_ANY_TAG { None } else { Some(tag.try_into().ok()?) };
    Some((comm, Selector { peer, context: comm.team().context(), tag }))
}

#[inline(always)]
pub unsafe fn send(array: Array<impl Count>, (dest, tag, comm): Address) -> Option<()> {
    let (bytes, comm) = (plain(array)?, comm.find()?);
    let to = Envelope {
        peer: comm.inner.job_rank_of_peer(dest as Rank)?,
        context: comm.team().context(),
        source: comm.rank() as u32,
        tag: tag.try_into().ok()?,
    };
    // SAFETY: by the module's contract.
    unsafe { comm.team().transport().send_at_once(to, bytes) }.then_some(())
}

#[inline(always)]
pub unsafe fn start_send(
    array: Array<impl Count>,
    to: Address,
    request: *mut Handle<Request>,
) -> Option<()> {
    let request = NonNull::new(request)?;
    // SAFETY: by the module's contract.
    unsafe { send(array, to).map(|()| request.write(Request::DONE)) }
}

/// A message that is too long is left to the general way, which raises the error.
#[inline(always)]
pub unsafe fn recv(array: Array<impl Count>, from: Address, status: *mut Status) -> Option<()> {
    let (bytes, (comm, from)) = (plain(array)?, selector(from)?);
    // SAFETY: by the module's contract.
    unsafe {
        let found = comm.team().transport().recv_at_once(from, bytes, Fit::Elements(1))?;
        Status::of(&found).store(status);
    }
    Some(())
}

#[inline(always)]
pub unsafe fn start_recv(
    array: Array<impl Count>,
    from: Address,
    request: *mut Handle<Request>,
) -> Option<()> {
    let (request, bytes, (comm, from)) = (NonNull::new(request)?, plain(array)?, selector(from)?);
    // SAFETY: by the module's contract.
    let handle = Request::at_once(
        comm.handle,
        #[inline(always)]
        || unsafe {
            comm.team().transport().post_at_once(from, bytes, Fit::Cut).map(Started::Receiving)
        },
    )?;
    // SAFETY: by the module's contract.
    unsafe { request.write(handle) };
    Some(())
}
