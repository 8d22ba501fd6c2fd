//! Epochs and flushes.
//!
//! Only two assertions are used: `MPI_MODE_NOCHECK` on a lock, and `MPI_MODE_NOSUCCEED`. What the
//! others would save is skipped in any case, or costs a single store.

use super::Win;
use super::frameless::{flush_region, lock_free, unlock_only};
use super::making::classed;
use crate::abi::*;
use crate::argument::Out;
use crate::error::Result;
use crate::group::Group;
use crate::memory::bytes;
use farside_rma::{Flow, Lock};
use farside_transport::{Completion, ErrorKind, Raw};
use std::ffi::{c_int, c_void};

#[inline(always)]
fn check(assert: c_int, allowed: c_int) -> Result<()> {
    match assert & !allowed {
        0 => Ok(()),
        stray => {
            Err(error!(MPI_ERR_ASSERT, "`assert` has {stray:#x}, which this call does not take"))
        }
    }
}

#[inline(always)]
pub fn lock_kind(lock_type: c_int) -> Result<Lock> {
    match lock_type {
        MPI_LOCK_SHARED => Ok(Lock::Shared),
        MPI_LOCK_EXCLUSIVE => Ok(Lock::Exclusive),
        _ => Err(error!(
            MPI_ERR_LOCKTYPE,
            "`lock_type` is {lock_type}. Pass MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE"
        )),
    }
}

impl Win {
    #[inline(always)]
    fn flush(&self, rank: c_int, completion: Completion) -> Result<()> {
        let Some(rank) = self.target(rank)? else { return Ok(()) };
        Ok(self.inner.flush(rank, completion)?)
    }

    fn sync_part(&self, flow: Flow, base: *const c_void, size: Aint) -> Result<()> {
        Ok(self.inner.sync_part(flow, Raw::new(base.cast_mut().cast(), bytes(size)?))?)
    }
}

export!(
    fn MPI_Win_fence(assert: c_int, win: &Win) -> Result<()> {
        check(assert, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED)?;
        Ok(win.inner.fence(assert & MPI_MODE_NOSUCCEED == 0)?)
    }

    fn MPI_Win_post(group: &Group, assert: c_int, win: &Win) -> Result<()> {
        check(assert, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT)?;
        win.inner.post(group).map_err(classed(ErrorKind::Argument, MPI_ERR_GROUP))
    }

    fn MPI_Win_start(group: &Group, assert: c_int, win: &Win) -> Result<()> {
        check(assert, MPI_MODE_NOCHECK)?;
        win.inner.start(group).map_err(classed(ErrorKind::Argument, MPI_ERR_GROUP))
    }

    fn MPI_Win_complete(win: &Win) -> Result<()> {
        Ok(win.inner.complete()?)
    }

    fn MPI_Win_wait(win: &Win) -> Result<()> {
        Ok(win.inner.wait()?)
    }

    fn MPI_Win_test(win: &Win, flag: Out<c_int>) -> Result<()> {
        flag.give(win.inner.test()?.into())
    }

    #[frameless(lock_free(lock_type, assert, rank, win))]
    fn MPI_Win_lock(lock_type: c_int, rank: c_int, assert: c_int, win: &Win) -> Result<()> {
        check(assert, MPI_MODE_NOCHECK)?;
        let lock = Some(lock_kind(lock_type)?).filter(|_| assert == 0);
        let Some(rank) = win.target(rank)? else { return Ok(()) };
        Ok(win.inner.lock(rank, lock)?)
    }

    #[frameless(unlock_only(rank, win))]
    fn MPI_Win_unlock(rank: c_int, win: &Win) -> Result<()> {
        let Some(rank) = win.target(rank)? else { return Ok(()) };
        Ok(win.inner.unlock(rank)?)
    }

    fn MPI_Win_lock_all(assert: c_int, win: &Win) -> Result<()> {
        check(assert, MPI_MODE_NOCHECK)?;
        Ok(win.inner.lock_all(assert == 0)?)
    }

    fn MPI_Win_unlock_all(win: &Win) -> Result<()> {
        Ok(win.inner.unlock_all()?)
    }

    #[frameless(flush_region(Completion::Remote, rank, win))]
    fn MPI_Win_flush(rank: c_int, win: &Win) -> Result<()> {
        win.flush(rank, Completion::Remote)
    }

    #[frameless(flush_region(Completion::Local, rank, win))]
    fn MPI_Win_flush_local(rank: c_int, win: &Win) -> Result<()> {
        win.flush(rank, Completion::Local)
    }

    fn MPI_Win_flush_all(win: &Win) -> Result<()> {
        Ok(win.inner.flush_all(Completion::Remote)?)
    }

    fn MPI_Win_flush_local_all(win: &Win) -> Result<()> {
        Ok(win.inner.flush_all(Completion::Local)?)
    }

    fn MPI_Win_sync(win: &Win) -> Result<()> {
        Ok(win.inner.sync()?)
    }

    fn MPIX_Win_publish(win: &Win, base: *const c_void, size: Aint) -> Result<()> {
        win.sync_part(Flow::Publish, base, size)
    }

    fn MPIX_Win_refresh(win: &Win, base: *mut c_void, size: Aint) -> Result<()> {
        win.sync_part(Flow::Refresh, base, size)
    }
);
