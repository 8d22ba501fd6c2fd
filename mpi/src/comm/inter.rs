//! Intercommunicators, and communicators that are made from groups alone.

use super::Comm;
use super::making::NewComm;
use crate::abi::*;
use crate::argument::Out;
use crate::errhandler::Initial;
use crate::error::Result;
use crate::group::{self, Group, member};
use crate::handle::Handle;
use crate::info::Info;
use crate::job::running;
use crate::message;
use farside_comm::{Bridge, Communicator, Group as Ranks};
use std::ffi::{CStr, c_int};

impl Comm {
    fn remote(&self) -> Result<&Ranks> {
        let remote = self.inner.remote_group();
        remote.ok_or_else(|| error!(MPI_ERR_COMM, "`comm` is not an intercommunicator"))
    }
}

/// Creates an intercommunicator from `local` and a remote group. Only the leader calls `other`, which
/// returns that group.
fn connect(
    local: &Communicator,
    leader: c_int,
    other: impl FnOnce() -> Result<(Ranks, u32)>,
) -> Result<Option<Communicator>> {
    let leader = member(leader, local.group().size())?;
    // The other ranks wait for the leader, so it goes on after an error too.
    let (other, fault) = match (local.rank() == leader).then(other).transpose() {
        Ok(other) => (other, Ok(())),
        Err(error) => (None, Err(error)),
    };
    let connected = local.connect(&running()?.root, leader, other);
    fault.and(connected.map_err(Into::into))
}

/// The FNV-1a hash of a string tag. A collision matters only to threads that use both tags at once.
fn hash(stringtag: &CStr) -> Result<u32> {
    let (len, limit) = (stringtag.count_bytes(), MPI_MAX_STRINGTAG_LEN as usize - 1);
    if len > limit {
        return Err(error!(MPI_ERR_ARG, "`stringtag` has {len} characters, over {limit}"));
    }
    let step = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    Ok(stringtag.to_bytes().iter().fold(0x811c_9dc5, step))
}

/// Creates a communicator of `group`, passes it to `make`, and stores a handle for the result in
/// `out`.
fn from_group(
    (group, stringtag): (&Group, &CStr),
    (info, errhandler): (Handle<Info>, Initial<Comm>),
    out: NewComm,
    make: impl FnOnce(Communicator, u32) -> Result<Option<Communicator>>,
) -> Result<()> {
    let (hints, tag) = (Info::hints(info)?, hash(stringtag)?);
    let inner = match running()?.root.create_group(group, tag)? {
        Some(own) => make(own, tag)?,
        None if group.is_empty() => None,
        None => return Err(error!(MPI_ERR_GROUP, "the group lacks the rank that calls")),
    };
    out.give(Comm::create(inner, hints, errhandler.0, &group.session)?)
}

export!(
    fn MPI_Comm_remote_size(comm: &Comm, size: Out<c_int>) -> Result<()> {
        size.give(comm.remote()?.size() as c_int)
    }

    fn MPI_Comm_remote_group(comm: &Comm, group: Out<Handle<Group>>) -> Result<()> {
        group::give_in(group, comm.remote()?.clone(), &comm.slots.session)
    }

    fn MPI_Intercomm_create(
        local_comm: &Comm,
        local_leader: c_int,
        peer_comm: Handle<Comm>,
        remote_leader: c_int,
        tag: c_int,
        newintercomm: NewComm,
    ) -> Result<()> {
        let local = local_comm.intra()?;
        let inner = connect(local, local_leader, || {
            let over = &peer_comm.named("peer_comm")?.inner;
            let (to, tag) = (member(remote_leader, over.peers())?, message::tag(tag)?);
            Ok(Bridge { over, to, tag }.cross(local.group())?)
        })?;
        newintercomm.give(local_comm.child(inner, &Info::default())?)
    }

    fn MPI_Intercomm_merge(intercomm: &Comm, high: c_int, newintracomm: NewComm) -> Result<()> {
        intercomm.remote()?;
        let merged = intercomm.inner.merge(high != 0)?;
        newintracomm.give(intercomm.child(Some(merged), &Info::default())?)
    }

    fn MPI_Comm_create_from_group(
        group: &Group,
        stringtag: &CStr,
        info: Handle<Info>,
        errhandler: Initial<Comm>,
        newcomm: NewComm,
    ) -> Result<()> {
        from_group((group, stringtag), (info, errhandler), newcomm, |own, _| Ok(Some(own)))
    }

    /// The leaders need not talk, since each knows both groups.
    fn MPI_Intercomm_create_from_groups(
        local_group: &Group,
        local_leader: c_int,
        remote_group: Handle<Group>,
        _remote_leader: c_int,
        stringtag: &CStr,
        info: Handle<Info>,
        errhandler: Initial<Comm>,
        newintercomm: NewComm,
    ) -> Result<()> {
        from_group((local_group, stringtag), (info, errhandler), newintercomm, |own, tag| {
            let remote = || Ok((Ranks::clone(remote_group.named("remote_group")?), tag));
            connect(&own, local_leader, remote)
        })
    }
);
