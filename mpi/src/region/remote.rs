//! `MPIX_Remote`, an origin's handle for a region: attaching, guarantees, flushes and locks.

use super::{bytes_in, refusal};
use crate::abi::*;
use crate::argument::Out;
use crate::error::Result;
use crate::group::Group;
use crate::handle::{Handle, Kind, Object};
use crate::job::running;
use crate::window::lock_kind;
use farside_ffi::origin::Origin;
use farside_transport::{Completion, Key};
use std::ffi::c_int;
use std::ops::Deref;

/// What an `MPIX_Remote` names.
pub struct Remote(Origin);

impl Object for Remote {
    const KIND: Kind = Kind::REMOTE;
    own_table!(Remote);
}

impl Deref for Remote {
    type Target = Origin;

    #[inline(always)]
    fn deref(&self) -> &Origin {
        &self.0
    }
}

export!(
    fn MPIX_Remote_attach(#[len(1)] key: &[Key], remote: Out<Handle<Remote>>) -> Result<()> {
        let origin = Origin::attach(&running()?.transport, key[0]).map_err(refusal)?;
        remote.give(Handle::create(|_| Remote(origin))?)
    }

    fn MPIX_Remote_detach(remote: &mut Handle<Remote>) -> Result<()> {
        let origin = remote.named("remote")?;
        origin.check_unlocked()?;
        let flushed = origin.inner.flush();
        // SAFETY: `origin`, the only borrow of the object, is not used again.
        drop(unsafe { remote.free() }?);
        Ok(flushed?)
    }

    fn MPIX_Remote_query(remote: &Remote, owner: Out<c_int>, size: Out<Aint>) -> Result<()> {
        owner.set(remote.inner.owner() as c_int);
        size.give(remote.inner.size() as Aint)
    }

    fn MPIX_Remote_set_guarantees(remote: &Remote, flags: c_int) -> Result<()> {
        remote.set_guarantees(flags).ok_or_else(|| {
            error!(
                MPI_ERR_ARG,
                "`flags` is {flags:#x}, not at most one each of MPIX_ORDER_, MPIX_ATOMIC_ and \
                 MPIX_COMPLETE_"
            )
        })
    }

    fn MPIX_Remote_flush(remote: &Remote) -> Result<()> {
        Ok(remote.inner.flush()?)
    }

    fn MPIX_Remote_flush_local(remote: &Remote) -> Result<()> {
        Ok(remote.inner.flush_local()?)
    }

    fn MPIX_Flush_group(group: &Group) -> Result<()> {
        Ok(running()?.transport.flush_ranks(Completion::Remote, |rank| group.contains(rank))?)
    }

    fn MPIX_Flush_all() -> Result<()> {
        Ok(running()?.transport.flush_all(Completion::Remote)?)
    }

    fn MPIX_Remote_lock(kind: c_int, offset: Aint, remote: &Remote) -> Result<()> {
        let lock = lock_kind(kind)?;
        remote.lock(bytes_in(offset)?, lock).map_err(refusal)
    }

    fn MPIX_Remote_unlock(kind: c_int, offset: Aint, remote: &Remote) -> Result<()> {
        let lock = lock_kind(kind)?;
        remote.unlock(bytes_in(offset)?, lock).map_err(refusal)
    }
);
