//! Giving all ranks of a collective call the same outcome.
//!
//! Invariant: a step that can fail on one rank alone is followed by one of these calls before any
//! rank returns. So nobody waits for a rank that has given up, and nobody takes a failure for success.

use crate::error::error;
use crate::{Class, Error, Result};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use farside_collectives::Team;
use farside_datatype::{Element, Op};

/// The most bytes of a message that other ranks are told.
const MESSAGE_MAX: usize = 508;

/// The greatest of each of the ranks' numbers, or else the error of the first rank that has one.
/// No rank returns before all have called it.
pub fn greatest<const N: usize>(team: &Team, mine: Result<[u64; N]>) -> Result<[u64; N]> {
    if team.size() == 1 {
        return mine;
    }
    // The first word is greatest for the lowest rank that has failed, and 0 if none has.
    let mut words = vec![0; 1 + N];
    match &mine {
        Ok(numbers) => words[1..].copy_from_slice(numbers),
        Err(_) => words[0] = (team.size() - team.rank()) as u64,
    }
    team.allreduce(Element::U64, Op::Max, cast_slice_mut::<u64, u8>(&mut words))?;
    match words[0] {
        0 => Ok(std::array::from_fn(|index| words[1 + index])),
        first => Err(spread(team, team.size() - first as usize, mine.err())?),
    }
}

/// This rank's value, unless any rank has an error.
pub fn all_succeed<T>(team: &Team, mine: Result<T>) -> Result<T> {
    greatest(team, mine.as_ref().map(|_| []).map_err(Error::clone))?;
    mine
}

/// Fails unless all ranks have the same number, which is `what` they passed.
pub fn same(team: &Team, what: &str, mine: Result<u64>) -> Result<u64> {
    match greatest(team, mine.map(|it| [it, !it]))? {
        [most, least] if most == !least => Ok(most),
        _ => Err(error!(NotSame, "the ranks differ in {what}. All must pass the same")),
    }
}

/// The outcome of `work`, which only rank 0 does. `N` is the number of 8-byte words in a `T`.
pub fn on_first<T: Pod, const N: usize>(
    team: &Team,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut words = [0; N];
    let store = |value| cast_slice_mut(&mut words).copy_from_slice(bytemuck::bytes_of(&value));
    let outcome = if team.rank() == 0 { work().map(store) } else { Ok(()) };
    Ok(bytemuck::pod_read_unaligned(cast_slice(&greatest(team, outcome.map(|()| words))?)))
}

/// Gives every rank the error that `root` has.
#[cold]
fn spread(team: &Team, root: usize, mine: Option<Error>) -> Result<Error> {
    let mut bytes = Vec::new();
    if let Some(error) = &mine {
        let class = if let Error::File(class, _) = error { *class } else { Class::Io };
        bytes.extend(class.number().to_le_bytes());
        bytes.extend(error.to_string().into_bytes());
    }
    bytes.resize(4 + MESSAGE_MAX, b' ');
    team.broadcast(root, bytes.len(), &mut bytes[..])?;
    let (number, text) = bytes.split_first_chunk().expect("it has been padded");
    let message = format!("on rank {root}: {}", String::from_utf8_lossy(text.trim_ascii_end()));
    Ok(Error::File(Class::from_number(u32::from_le_bytes(*number)), message))
}
