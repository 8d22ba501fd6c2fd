//! A plan on one node that runs on other buffers each time, for blocking calls.
//!
//! Invariant: all its sends are staged, and it lets no peer write. So its edges know nothing of the
//! caller's memory, and pointing them elsewhere, or running in place, needs no word to any peer.

use super::parts::{Part, peer_of, resolve};
use super::spot::Spot;
use super::{Engine, Mover, step};
use crate::algorithms::Shape;
use crate::schedule::Schedule;
use crate::{Call, View};
use farside_transport::Result;

pub(super) struct Roving {
    schedule: Schedule,
    in_place: bool,
    /// The addresses of the buffers that it was last fitted to, if they had no gaps.
    fitted: Option<[u64; 2]>,
}

impl Roving {
    pub fn new(schedule: Schedule, in_place: bool) -> Self {
        Self { schedule, in_place, fitted: None }
    }
}

impl Engine {
    /// Prepares an idle roving plan for a checked call of the collective that it was made for.
    pub fn refit(&mut self, call: &Call<'_>, shape: Shape, views: &[View; 2]) -> Result<()> {
        let roving = self.roving.as_deref_mut().expect("it was planned to rove");
        call.reducer.iter().for_each(|reducer| self.workshop.equip(reducer));
        let addresses = views[0].as_run().zip(views[1].as_run());
        let addresses = addresses.map(|(send, recv)| [send.address(), recv.address()]);
        if roving.in_place == call.in_place && addresses.is_some() && roving.fitted == addresses {
            return Ok(());
        }
        roving.fitted = None;
        if roving.in_place != call.in_place {
            // The other schedule has the same edges, perhaps in another order.
            let schedule = call.schedule(shape)?;
            let movers = std::mem::take(&mut self.steps).into_iter().map(|step| step.mover);
            let mut old: Vec<_> = roving.schedule.steps.iter().map(peer_of).zip(movers).collect();
            let movers = schedule.steps.iter().map(peer_of).map(|end| {
                match old.iter().position(|(other, _)| end.is_some() && *other == end) {
                    Some(index) => old.remove(index).1,
                    None => Mover::Copy(Spot::of(View::empty()), Spot::of(View::empty())),
                }
            });
            let movers = movers.collect();
            (self.steps, self.early) = step::link(schedule.clone(), movers, 0..0);
            self.is_segmented = self.steps.iter().any(|step| step.segments > 1);
            (roving.schedule, roving.in_place) = (schedule, call.in_place);
        }
        let parts = resolve(&roving.schedule, views, call.reducer.as_ref(), |len| {
            match self.holdings.scratch.last() {
                Some(scratch) if scratch.bytes().len() >= len => Ok(scratch.bytes().into()),
                _ => self.holdings.add_scratch(len),
            }
        })?;
        for (step, part) in self.steps.iter_mut().zip(parts) {
            match (&mut step.mover, part) {
                (mover, Part::Local(local)) => *mover = local,
                (Mover::SlotSender(edge), Part::Send(_, from)) => edge.from = from,
                (Mover::DirectSender(edge), Part::Send(_, from)) => edge.from = from,
                (Mover::SlotReceiver(edge), Part::Receive(_, sink)) => edge.sink = sink,
                (Mover::DirectReceiver(edge), Part::Receive(_, sink)) => edge.sink = sink,
                _ => unreachable!("being in place changes no edge"),
            }
        }
        roving.fitted = addresses;
        Ok(())
    }
}
