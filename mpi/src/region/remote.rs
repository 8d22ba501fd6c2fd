//! An origin's handle: attaching, its guarantees, completion and locks.

use super::{bytes_in, digit, refusal};
use crate::abi::*;
use crate::argument::Out;
use crate::error::Result;
use crate::group::Group;
use crate::handle::{Handle, Kind, Object};
use crate::job::running;
use crate::table::Table;
use crate::window::lock_kind;
use farside_rma::{Lock, LockWord};
use farside_transport::{Atomicity, Completion, Guarded, Key, Ordering};
use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

/// What an `MPIX_Remote` names.
pub struct Remote {
    pub inner: farside_transport::Remote,
    /// Valid flags of `MPIX_Remote_set_guarantees`.
    guarantees: AtomicI32,
    /// The locks that are held through it, by their offsets.
    held: Guarded<Vec<(Aint, Lock)>>,
}

impl Object for Remote {
    const KIND: Kind = Kind::REMOTE;

    #[inline(always)]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Remote> = Table::new();
        &TABLE
    }
}

#[derive(Clone, Copy)]
pub struct Guarantees {
    pub ordering: Ordering,
    pub atomicity: Atomicity,
    pub completion: Completion,
}

impl Guarantees {
    #[inline(always)]
    fn of(flags: c_int) -> Option<Self> {
        (flags & !0xfff00 == 0).then_some(Self {
            ordering: digit(flags, 2, &[Ordering::Program, Ordering::None])?,
            atomicity: digit(flags, 3, &[Atomicity::Element, Atomicity::None, Atomicity::Whole])?,
            completion: digit(flags, 4, &[Completion::Local, Completion::Remote])?,
        })
    }
}

impl Remote {
    #[inline(always)]
    pub fn guarantees(&self) -> Guarantees {
        Guarantees::of(self.guarantees.load(Relaxed)).expect("they were checked")
    }

    fn lock_at(&self, offset: Aint) -> Result<LockWord<'_>> {
        Ok(LockWord::new(&self.inner, bytes_in(offset)?))
    }
}

export!(
    fn MPIX_Remote_attach(#[len(1)] key: &[Key], remote: Out<Handle<Remote>>) -> Result<()> {
        let inner = running()?.transport.attach(key[0]).map_err(refusal)?;
        let held = Guarded::new(inner.transport().clone(), Vec::new());
        remote.give(Handle::create(|_| Remote { inner, guarantees: 0.into(), held })?)
    }

    fn MPIX_Remote_detach(remote: &mut Handle<Remote>) -> Result<()> {
        let Remote { inner, held, .. } = remote.named("remote")?;
        if let Some((offset, _)) = held.with(|held| held.first().copied()) {
            return Err(error!(MPI_ERR_RMA_SYNC, "the lock at {offset} is held. Unlock it first"));
        }
        let flushed = inner.flush();
        // SAFETY: the borrow above is over.
        drop(unsafe { remote.free() }?);
        Ok(flushed?)
    }

    fn MPIX_Remote_query(remote: &Remote, owner: Out<c_int>, size: Out<Aint>) -> Result<()> {
        owner.set(remote.inner.owner() as c_int);
        size.give(remote.inner.size() as Aint)
    }

    fn MPIX_Remote_set_guarantees(remote: &Remote, flags: c_int) -> Result<()> {
        Guarantees::of(flags).ok_or_else(|| {
            error!(
                MPI_ERR_ARG,
                "`flags` is {flags:#x}, not at most one each of MPIX_ORDER_, MPIX_ATOMIC_ and \
                 MPIX_COMPLETE_"
            )
        })?;
        remote.guarantees.store(flags, Relaxed);
        Ok(())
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
        remote.lock_at(offset)?.acquire(lock).map_err(refusal)?;
        remote.held.with(|held| held.push((offset, lock)));
        Ok(())
    }

    fn MPIX_Remote_unlock(kind: c_int, offset: Aint, remote: &Remote) -> Result<()> {
        let hold = (offset, lock_kind(kind)?);
        let forget =
            |held: &mut Vec<_>| Some(held.swap_remove(held.iter().rposition(|it| *it == hold)?));
        let (_, lock) = remote.held.with(forget).ok_or_else(|| {
            error!(MPI_ERR_RMA_SYNC, "no lock of that kind at {offset} is held through this handle")
        })?;
        remote.lock_at(offset)?.flush_and_release(lock).map_err(refusal)
    }
);
