//! Short blocking collectives on arrays of a predefined type, when they have run before.
//!
//! Invariant: each does just what the general way would have done, or returns `None` having done
//! nothing. The earlier call has checked all but the buffers.

use super::blocks::is_in_place;
use super::prelude::*;
use crate::buffer::plain;
use crate::op::Operation;
use farside_collectives::Reducer;
use farside_transport::{Rank, Raw};

#[inline(always)]
pub fn broadcast(
    (buffer, count, datatype): (InOut, impl Count, Type),
    root: c_int,
    comm: &Comm,
) -> Option<Result<()>> {
    let (team, bytes) = (
        Inter::of(comm).is_none().then(|| comm.team())?,
        plain((buffer.cast_const(), count, datatype))?,
    );
    let collective = Collective::Broadcast { root: root as Rank, bytes: bytes.len() };
    let (input, result) =
        if team.rank() == root as Rank { (bytes, Raw::EMPTY) } else { (Raw::EMPTY, bytes) };
    // SAFETY: the program vouches for its buffer until the call returns.
    Some(unsafe { team.run_again(collective, None, input, result) }?.map_err(Into::into))
}

/// An allreduce, or with a `root` a reduce.
#[inline(always)]
pub fn reduce(
    [sendbuf, recvbuf]: [In; 2],
    count: impl Count,
    (datatype, op): (Option<&Datatype>, Option<&Operation>),
    root: Option<c_int>,
    comm: &Comm,
) -> Option<Result<()>> {
    let (datatype, &Operation::Builtin(op), None) = (datatype?, op?, Inter::of(comm)) else {
        return None;
    };
    let (team, element) = (comm.team(), datatype.element?);
    let array = |base| plain((base, count, datatype.handle));
    let (input, result) = match root {
        Some(root) if root as Rank != team.rank() => (array(sendbuf)?, Raw::EMPTY),
        _ if sendbuf == recvbuf => return None,
        _ if is_in_place(sendbuf) => (array(recvbuf)?, array(recvbuf)?),
        _ => (array(sendbuf)?, array(recvbuf)?),
    };
    let of = Reducer::Builtin(element, op).operands();
    let count = count.into() as usize;
    let collective = match root {
        Some(root) => Collective::Reduce { root: root as Rank, count, of },
        None => Collective::Allreduce { count, of },
    };
    // SAFETY: the program vouches for its buffers until the call returns.
    let outcome = unsafe { team.run_again(collective, Some((element, op)), input, result) }?;
    Some(outcome.map_err(Into::into))
}
