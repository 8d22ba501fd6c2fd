//! A [relayed](Relayed) alltoallv, whose schedule is known only once its node has exchanged lengths.
//!
//! With no plan, it runs as that exchange, which carries the alltoallv as its *sequel*. Whoever sees the
//! exchange finish starts the sequel in its place, so nobody sees a finished run in between. By then the
//! team may have started other collectives, so the sequel has a team of its own.

use super::Unplanned;
use crate::agreement::Form;
use crate::algorithms::{Relayed, Side};
use crate::cache::Cache;
use crate::pattern::Gist;
use crate::{Call, Collective, Placement, Room, Team, View};
use bytemuck::{cast_slice, cast_slice_mut};
use farside_transport::{Account, Raw, Result, Worker};

/// An alltoallv's lengths, with the arguments of the exchange that comes before it.
pub(crate) struct Lengths {
    /// Of the blocks that this rank sends and receives.
    own: [Vec<usize>; 2],
    in_place: bool,
    sides: Vec<Side>,
    told: Vec<usize>,
    heard: Vec<usize>,
}

impl Lengths {
    /// Those of `call`, if it is to be relayed on `team`. Its arguments must have been checked.
    pub fn of(team: &Team, call: &Call<'_>) -> Option<Self> {
        let (Collective::Alltoallv { send_lens, recv_lens }, true) = (call.collective, team.relays)
        else {
            return None;
        };
        let (sides, told) = Relayed::exchange(team.shape(), recv_lens);
        let heard = vec![0; sides.iter().map(|it| it.recv_len / size_of::<usize>()).sum()];
        let own = [if call.in_place { recv_lens } else { send_lens }, recv_lens].map(Vec::from);
        Some(Self { own, in_place: call.in_place, sides, told, heard })
    }

    /// Makes the exchange, and waits for it.
    pub fn exchange(&mut self, team: &Team) -> Result<()> {
        let room = Room::Apart(cast_slice(&self.told), cast_slice_mut(&mut self.heard));
        team.run(Collective::Exchange(&self.sides).into(), &Placement::default(), room)
    }

    /// Does something with the call that follows the exchange.
    pub fn relayed<T>(&self, work: impl FnOnce(&Call<'_>) -> T) -> T {
        let ([send_lens, recv_lens], in_place) = (&self.own, self.in_place);
        let relayed = Relayed { send_lens, recv_lens, expected: &self.heard };
        work(&Call { in_place, ..Collective::Relayed(&relayed).into() })
    }

    /// What one run amounts to.
    pub fn account(&self, team: &Team) -> Account {
        let bytes = self.own[0].iter().sum::<usize>() - self.own[0][team.rank()];
        Account { collective: "alltoallv", algorithm: Relayed::NAME, runs: 1, bytes: bytes as u64 }
    }
}

pub(crate) struct Sequel {
    team: Team,
    lengths: Lengths,
    views: [View; 2],
}

impl Unplanned {
    /// Starts a relayed alltoallv as the team's next collective.
    ///
    /// # Safety
    /// The buffers must be apart, valid and left alone until it is over.
    pub unsafe fn start_relayed(
        worker: &mut Worker,
        (team, form): (&Team, Form),
        mut lengths: Lengths,
        views: &[View; 2],
    ) -> Result<Box<Self>> {
        // These bytes stay where they are, and the run keeps them in its sequel until it has finished.
        let buffers =
            [Raw::of(cast_slice(&lengths.told)), Raw::of_mut(cast_slice_mut(&mut lengths.heard))];
        let call = Collective::Exchange(&lengths.sides).into();
        let aside = team.aside(team.keys.next(form));
        let mut run = Self::started(worker, (team, form), &call, &buffers.map(View::from))?;
        run.sequel = Some(Box::new(Sequel { team: aside, lengths, views: views.clone() }));
        run.go_on(worker);
        Ok(run)
    }

    fn started(
        worker: &mut Worker,
        (team, form): (&Team, Form),
        call: &Call<'_>,
        views: &[View; 2],
    ) -> Result<Box<Self>> {
        let gist = Gist::of(call);
        let mut run = worker.companion::<Cache>().take((call, &gist), team)?;
        run.prepare(worker, team, (call, gist.count), views)?;
        run.start(worker, team.keys.next(form), (call, views), 0).map(|_| run)
    }

    /// Gives way to its sequel, if it has one and has finished. A fault fails the job.
    #[cold]
    pub fn go_on(self: &mut Box<Self>, worker: &mut Worker) {
        let has_finished = self.executor.has_finished().unwrap_or(false);
        let Some(sequel) = self.sequel.take_if(|_| has_finished) else { return };
        let Sequel { team, lengths, views } = *sequel;
        let started = self.end().0.and_then(|()| {
            let team = (&team, Form::Nonblocking);
            let next = lengths.relayed(|call| Self::started(worker, team, call, &views))?;
            worker.companion::<Cache>().put(std::mem::replace(self, next));
            Ok(())
        });
        if let Err(fault) = started {
            self.executor.fail(worker, fault);
        }
    }
}

#[cfg(test)]
mod tests;
