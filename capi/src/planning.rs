//! Making a persistent collective on the program's buffers.
//!
//! Invariant: the team's ranks vote on success before any of them plans, and again afterwards. So if
//! one rejects its arguments, or lists a neighbour that does not list it, all get an error and none
//! waits for ever.

use crate::argument::{Address, Arg, In, Out};
use crate::datatype::Type;
use crate::handle::Handle;
use crate::memory::Hold;
use crate::plan::Plan;
use crate::team::Team;
use crate::vote::{Kind, balance, vote};
use farside_collectives::algorithms::Side;
use farside_collectives::{Call, Collective, Reducer, View};
use farside_transport::{Action, Data, Rank, Raw, Result, error};
use std::ffi::c_int;

/// The overlap check covers at most this many contiguous runs of each buffer.
const RUNS_MAX: usize = 1 << 20;

/// `farside_block`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Block {
    data: Address,
    count: i64,
    datatype: Handle<Type>,
}

/// `farside_edge`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Edge {
    rank: c_int,
    tag: c_int,
    block: Block,
}

impl Block {
    /// Its bytes. An empty one needs no type, so it may be all zeros.
    fn data(self) -> Result<Data> {
        let count = Arg { raw: self.count, name: "count" }.natural()?;
        if count == 0 {
            return Ok(Raw::EMPTY.into());
        }
        let layout = Arg { raw: self.datatype, name: "datatype" }.layout()?;
        Arg { raw: self.data, name: "data" }.data(count, layout)
    }
}

/// Applies `check` to each element of an array, and collects the results. An error names the element.
fn each<T: Copy, R>(
    array: &Arg<In<T>>,
    len: usize,
    check: impl Fn(T) -> Result<R>,
) -> Result<Vec<R>> {
    let check = |(index, &element)| {
        check(element).map_err(|cause| error!(Argument, "in `{}[{index}]`, {cause}", array.name))
    };
    array.slice(len)?.iter().enumerate().map(check).collect()
}

/// A rank's call, and the blocks of its send and its receive buffer.
struct Proposal<'a> {
    call: Call<'a>,
    blocks: [Vec<Data>; 2],
}

impl Proposal<'_> {
    fn check(&self, team: &Team) -> Result<()> {
        self.call.reducer.iter().try_for_each(Reducer::check)?;
        self.call.buffer_lens(team.inner.shape())?;
        let mut runs = Vec::new();
        for (blocks, is_written) in self.blocks.iter().zip([false, true]) {
            let all = blocks.iter().flat_map(Data::runs).take(RUNS_MAX);
            runs.extend(all.map(|run| (run.ptr().addr(), run.len(), is_written)));
        }
        runs.sort_unstable();
        let (mut end, mut written_end) = (0, 0);
        for (start, len, is_written) in runs {
            if start < if is_written { end } else { written_end } {
                return Err(error!(
                    Argument,
                    "a block to receive overlaps another block at {start:#x}. Keep them apart"
                ));
            }
            end = end.max(start.saturating_add(len));
            written_end = if is_written { end } else { written_end };
        }
        Ok(())
    }
}

/// Creates the plan if every rank's arguments are valid, and stores its handle in `plan`.
fn vote_and_plan(
    team: &Team,
    kind: Kind,
    proposal: Result<Proposal<'_>>,
    plan: Arg<Out<Handle<Plan>>>,
) -> Result<()> {
    let checked = proposal.and_then(|it| it.check(team).and(plan.place()).map(|place| (it, place)));
    let (own, size) = (team.inner.rank(), team.inner.size());
    vote(
        team,
        kind,
        checked.as_ref().map(|(it, _)| balance(&it.call, own, size)).map_err(Clone::clone),
    )?;

    let (Proposal { call, blocks }, place) = checked?;
    let hold = Hold::on(blocks.iter().flatten().filter_map(|it| Some(it.runs().next()?.ptr())));
    // SAFETY: `Proposal::check` looked for overlap with the receive blocks, which `farside.h` forbids.
    // The header also requires the program to keep its buffers valid until it frees the plan, and not
    // to touch one while the library owns it.
    let inner = unsafe { team.inner.plan_lent(&call, blocks.map(View::from_iter)) };
    if let Err(error) = vote(team, kind, inner.as_ref().map(|_| 0).map_err(Clone::clone)) {
        drop(inner.map(|inner| inner.close())); // the buffers are the program's again
        return Err(error);
    }
    place.give(Handle::new(Plan::new(inner?, team.transport().clone(), hold))?)
}

/// The neighbour, tag and bytes of each edge that has a neighbour.
fn edges(array: &Arg<In<Edge>>, len: Arg<c_int>) -> Result<Vec<(Rank, u32, Data)>> {
    let check = |Edge { rank, tag, block }| {
        let Ok(rank) = rank.try_into() else { return Ok(None) };
        Ok(Some((rank, Arg { raw: tag, name: "tag" }.natural()? as u32, block.data()?)))
    };
    Ok(each(array, len.natural()?, check)?.into_iter().flatten().collect())
}

export!(
    fn farside_plan_allreduce(
        team: Handle<Team>,
        source: Address,
        result: Address,
        count: i64,
        datatype: Handle<Type>,
        op: c_int,
        plan: Out<Handle<Plan>>,
    ) {
        let propose = || {
            let Action::Combine(op) = op.action()? else {
                return Err(error!(
                    Argument,
                    "FARSIDE_REPLACE and FARSIDE_KEEP are only for atomics"
                ));
            };
            let reducer = Reducer::packed(datatype.element()?, op)?;
            let (count, layout) = (count.natural()?, datatype.layout()?);
            let (sent, received) = (source.data(count, layout)?, result.data(count, layout)?);
            let (of, in_place) = (reducer.operands(), source.raw == result.raw);
            let collective = Collective::Allreduce { count: received.size() / of.size, of };
            let blocks = [Vec::from_iter((!in_place).then_some(sent)), vec![received]];
            Ok(Proposal { call: Call { collective, in_place, reducer: Some(reducer) }, blocks })
        };
        vote_and_plan(team.get()?, Kind::Allreduce, propose(), plan)
    }

    fn farside_plan_alltoallv(
        team: Handle<Team>,
        sends: In<Block>,
        recvs: In<Block>,
        plan: Out<Handle<Plan>>,
    ) {
        let team = team.get()?;
        let [sent, received] = [sends, recvs].map(|it| each(&it, team.inner.size(), Block::data));
        let [send_lens, recv_lens] =
            &[&sent, &received].map(|it| Vec::from_iter(it.iter().flatten().map(Data::size)));
        let call = Collective::Alltoallv { send_lens, recv_lens }.into();
        let proposal = sent.and_then(|sent| Ok(Proposal { call, blocks: [sent, received?] }));
        vote_and_plan(team, Kind::Alltoallv, proposal, plan)
    }

    fn farside_plan_exchange(
        team: Handle<Team>,
        send_count: c_int,
        sends: In<Edge>,
        recv_count: c_int,
        recvs: In<Edge>,
        plan: Out<Handle<Plan>>,
    ) {
        const IDLE: Side =
            Side { to: None, from: None, send_len: 0, recv_len: 0, send_tag: 0, recv_tag: 0 };
        let lists = edges(&sends, send_count).and_then(|it| Ok([it, edges(&recvs, recv_count)?]));
        let mut sides = Vec::new();
        if let Ok([sends, recvs]) = &lists {
            sides.extend(sends.iter().map(|&(to, send_tag, ref data)| Side {
                to: Some(to),
                send_tag,
                send_len: data.size(),
                ..IDLE
            }));
            sides.extend(recvs.iter().map(|&(from, recv_tag, ref data)| Side {
                from: Some(from),
                recv_tag,
                recv_len: data.size(),
                ..IDLE
            }));
        }
        let proposal = lists.map(|lists| Proposal {
            call: Collective::Exchange(&sides).into(),
            blocks: lists.map(|list| list.into_iter().map(|(_, _, data)| data).collect()),
        });
        vote_and_plan(team.get()?, Kind::Exchange, proposal, plan)
    }
);
