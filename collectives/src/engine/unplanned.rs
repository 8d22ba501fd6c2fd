//! From a schedule to an engine that runs it once, by messages. It involves no other rank.

use super::holdings::Holdings;
use super::message::{Flight, MessageReceiver, MessageSender};
use super::parts::{Part, carve, resolve, window};
use super::spot::Spot;
use super::{Engine, Mover};
use crate::buffers::Buffers;
use crate::schedule::{Peer, Step};
use crate::{Call, Team};
use farside_transport::{Envelope, Result, Selector};
use std::collections::BTreeMap;

pub(crate) fn improvise(team: &Team, call: &Call<'_>, buffers: Buffers) -> Result<Engine> {
    let schedule = call.schedule(team.shape())?;
    let mut holdings = Holdings { kept: buffers.owned, fails_job: true, ..Holdings::default() };
    let mut allocate = |len| holdings.add_scratch(len);
    let parts = resolve(&schedule, &buffers.views, call.reducer.as_ref(), &mut allocate)?;

    let needs_room = |step: &Step, part: &Part| match part {
        Part::Local(_) => false,
        Part::Send(_, from) => !from.is_one_piece(),
        // A short send must finish whatever step its receiver is at, so its receive is posted at once.
        Part::Receive(_, sink) => {
            sink.fold.is_some()
                || !sink.into.is_one_piece()
                || schedule.is_short(step.len) && !step.after.is_empty()
        }
    };
    let needy = schedule.steps.iter().zip(&parts).filter(|(step, part)| needs_room(step, part));
    let mut rooms =
        carve(needy.map(|(step, _)| window(&schedule, step.len)), allocate)?.into_iter();

    let (number, mut earlier) = (team.next_unplanned(), BTreeMap::new());
    let mut address = |Peer { rank, tag }, sends: bool| {
        let turn = *earlier.entry((rank, tag, sends)).and_modify(|turn| *turn += 1).or_insert(0);
        let peer = team.group().job_rank(rank).expect("a schedule keeps to its team");
        Envelope { peer, context: team.edge_context(number, turn), source: 0, tag }
    };
    let movers = schedule.steps.iter().zip(parts).map(|(step, part)| {
        let room = needs_room(step, &part).then(|| rooms.next()).flatten();
        let (room, flight) = (room.map(|room| Spot::within(room, step.len)), Flight::default());
        match part {
            Part::Local(mover) => mover,
            Part::Send(to, from) => Mover::MessageSender(MessageSender {
                to: address(to, true),
                from,
                staging: room,
                flight,
            }),
            Part::Receive(from, sink) => {
                let Envelope { peer, context, tag, .. } = address(from, false);
                let from = Selector { peer: Some(peer), context, tag: Some(tag) };
                Mover::MessageReceiver(MessageReceiver { from, sink, landing: room, flight })
            }
        }
    });
    let movers = movers.collect();
    Ok(Engine::new(String::new(), call, team.shape(), schedule, movers, holdings))
}
