//! An origin's handle on a region: attaching, its guarantees, flushes and locks.

use crate::argument::{Arg, In, Out};
use crate::frameless::flush;
use crate::handle::Handle;
use crate::team::Team;
use farside_ffi::origin::Origin;
use farside_rma::Lock;
use farside_transport::{Completion, ErrorKind, Key, Result, error};
use std::ffi::c_int;

const SHARED: c_int = 1;
const EXCLUSIVE: c_int = 2;

/// What a `farside_remote` names.
pub struct Remote {
    pub origin: Origin,
    pub job_number: u64,
}

object!(Remote, 4, "farside_remote");

fn lock_of(kind: Arg<c_int>) -> Result<Lock> {
    match kind.raw {
        SHARED => Ok(Lock::Shared),
        EXCLUSIVE => Ok(Lock::Exclusive),
        kind => Err(error!(Argument, "`kind` is {kind}, not FARSIDE_SHARED or FARSIDE_EXCLUSIVE")),
    }
}

export!(
    fn farside_attach(team: Handle<Team>, key: In<Key>, remote: Out<Handle<Remote>>) {
        let (team, key) = (team.get()?, key.slice(1)?[0]);
        remote.create(|| {
            Ok(Remote {
                origin: Origin::attach(team.transport(), key)?,
                job_number: team.job_number,
            })
        })
    }

    fn farside_detach(remote: Out<Handle<Remote>>) {
        let is_unlocked = |remote: &Remote| remote.origin.check_unlocked();
        remote.free(is_unlocked, |remote| match remote.origin.inner.flush() {
            Err(error) if error.kind() == ErrorKind::Ended => Ok(()), // ending has completed all
            flushed => flushed,
        })
    }

    fn farside_remote_query(remote: Handle<Remote>, owner: Out<c_int>, size: Out<i64>) {
        let remote = &remote.get()?.origin.inner;
        owner.offer(remote.owner() as c_int)?;
        size.offer(remote.size() as i64)
    }

    fn farside_set_guarantees(remote: Handle<Remote>, flags: c_int) {
        remote.get()?.origin.set_guarantees(flags.raw).ok_or_else(|| {
            error!(
                Argument,
                "`flags` is {:#x}, not at most one each of FARSIDE_ORDER_, FARSIDE_ATOMIC_ and \
                 FARSIDE_COMPLETE_",
                flags.raw
            )
        })
    }

    #[frameless(flush(remote))]
    fn farside_flush(remote: Handle<Remote>) {
        remote.get()?.origin.inner.flush()
    }

    fn farside_flush_local(remote: Handle<Remote>) {
        remote.get()?.origin.inner.flush_local()
    }

    fn farside_flush_team(team: Handle<Team>) {
        let team = &team.get()?.inner;
        team.transport().flush_ranks(Completion::Remote, |rank| team.group().contains(rank))
    }

    fn farside_lock(remote: Handle<Remote>, offset: i64, kind: c_int) {
        remote.get()?.origin.lock(offset.natural()?, lock_of(kind)?)
    }

    fn farside_unlock(remote: Handle<Remote>, offset: i64, kind: c_int) {
        remote.get()?.origin.unlock(offset.natural()?, lock_of(kind)?)
    }
);
