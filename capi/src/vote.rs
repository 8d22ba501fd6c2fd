//! The vote by which ranks learn that all of them make the same plan, or why not.

use crate::team::Team;
use farside_collectives::{Call, Collective};
use farside_datatype::{Element, Op};
use farside_transport::{Error, ErrorKind, Rank, Result, error};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Adds up to 0 over the team if every block has both its ends, or all reduce alike. The ranks
/// must have one build of the library, as the hash may change with its compiler.
pub fn balance(call: &Call<'_>, own: Rank, size: usize) -> u64 {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    let hash = |edge: [usize; 3]| hasher.hash_one(edge);
    let sent = |to, label| hash([own, to, label]);
    let received = |from, label| hash([from, own, label]).wrapping_neg();
    let terms = match call.collective {
        Collective::Exchange(sides) => Vec::from_iter(sides.iter().flat_map(|side| {
            let to = side.to.map(|to| sent(to, side.send_tag as usize));
            to.into_iter().chain(side.from.map(|from| received(from, side.recv_tag as usize)))
        })),
        Collective::Alltoallv { send_lens, recv_lens } => (0..send_lens.len())
            .flat_map(|peer| [sent(peer, send_lens[peer]), received(peer, recv_lens[peer])])
            .collect(),
        _ => {
            let call = hasher.hash_one(call.to_string());
            let (next, last) = ((own + 1) % size, (own + size - 1) % size);
            vec![sent(next, call as usize), received(last, call as usize)]
        }
    };
    terms.into_iter().fold(0, u64::wrapping_add)
}

/// The three calls, as each rank counts itself in a vote.
#[derive(Clone, Copy)]
pub enum Kind {
    Allreduce,
    Alltoallv,
    Exchange,
}

/// Fails on all ranks unless each has a `balance`, those add up to 0, and `kind` is the same.
pub fn vote(team: &Team, kind: Kind, balance: Result<u64>) -> Result<()> {
    // A rank that has run out of memory may have left partners waiting, which then cannot vote.
    let fail_if_short = |error: Error| match error.kind() {
        ErrorKind::Resource => team.transport().with(|worker| worker.fail(error)),
        _ => error,
    };
    let balance = balance.map_err(fail_if_short);
    let mut sums = [0u64; 5];
    sums[kind as usize] = 1;
    (sums[3], sums[4]) = balance.as_ref().map_or((1, 0), |&balance| (0, balance));
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut sums);
    let voted = team.inner.allreduce(Element::U64, Op::Sum, bytes);
    balance.and(voted.map_err(fail_if_short))?;
    let (size, [.., refusals, balance]) = (team.inner.size(), sums);
    match kind {
        _ if refusals > 0 => {
            Err(error!(Mismatch, "{refusals} of the {size} ranks could not plan. See their errors"))
        }
        _ if sums[kind as usize] != size as u64 => Err(error!(
            Mismatch,
            "the ranks make different kinds of plan. Plan in one order on all"
        )),
        _ if balance == 0 => Ok(()),
        Kind::Exchange => {
            Err(error!(Mismatch, "an edge has only one end. Give each send a receive with its tag"))
        }
        Kind::Alltoallv => {
            Err(error!(Mismatch, "two ranks give a block different sizes. Make them agree"))
        }
        Kind::Allreduce => Err(error!(
            Mismatch,
            "the ranks differ in the count, type or operation of an allreduce. Make them agree"
        )),
    }
}
