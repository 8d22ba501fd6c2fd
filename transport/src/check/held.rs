//! One-sided operations that wait at their origin, under `FARSIDE_CHAOS` or `FARSIDE_CHECK`.
//!
//! An operation's source is read only when its local completion is asked for. It starts only when
//! its result or its remote completion is, or when an update that must follow it starts.
//!
//! Invariant: an operation is `waiting` until it has started, and then `flying` until its memory is
//! free. So one that is neither is complete.

use crate::check::footprint::Footprint;
use crate::endpoint::{EndpointId, Endpoints, Ticket};
use crate::job::settings::Settings;
use crate::lane::network::Rdma;
use crate::protocol::am::Am;
use crate::protocol::rma::key::Usage;
use crate::protocol::rma::part::KeptPart;
use crate::protocol::rma::update::operand::Operand;
use crate::{
    Attachment, Completion, Data, ErrorKind, Ordering, Part, Rank, Raw, Result, Update, Worker,
};
use fastrand::Rng;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// Past any of these, all that is waiting starts. The last keeps a program that polls for an
/// unflushed put from hanging.
const WAITING_MAX: usize = 1024;
const WAITING_BYTES_MAX: usize = 64 << 20;
const WAITING_TIME_MAX: Duration = Duration::from_secs(2);

/// What an operation does to its target.
#[derive(Clone, Copy)]
pub(crate) enum Deed {
    Put,
    Get,
    Update(Update),
}

impl Deed {
    fn usage(self) -> Usage {
        match self {
            Self::Put => Usage::Put,
            Self::Get => Usage::Get,
            Self::Update(update) => update.usage(),
        }
    }

    fn is_ordered(self) -> bool {
        matches!(self, Self::Update(update) if update.ordering == Ordering::Program)
    }
}

pub(crate) struct Held {
    pub to: Arc<Attachment>,
    part: KeptPart,
    deed: Deed,
    source: Operand,
    result: Option<Data>,
    /// What `source` points to, once the program's buffer has been read.
    copy: Option<Vec<u8>>,
    /// Under `FARSIDE_CHECK`: what that buffer held at the call, and where the operation goes.
    original: Option<Vec<u8>>,
    footprint: Option<Footprint>,
    /// Whether anyone has looked for its local completion.
    is_asked_for: Cell<bool>,
}

struct Flying {
    ticket: Ticket,
    fetches: bool,
    _copy: Option<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct HeldBack {
    /// By their numbers, which count from 1.
    waiting: BTreeMap<u64, Held>,
    flying: BTreeMap<u64, Flying>,
    count: u64,
    /// The size of those that wait, and when there last was none.
    bytes: usize,
    since: Duration,
    any_asked_for: Cell<bool>,
    /// Grants that their owners want back, and that operations still wait for.
    revoked: Vec<(EndpointId, u64)>,
    /// Present under `FARSIDE_CHAOS`.
    chance: Option<Rng>,
}

impl Held {
    pub fn region(&self) -> (Rank, u64) {
        self.to.region()
    }

    fn has_grant(&self, owner: Rank, grant: u64) -> bool {
        self.to.owner() == owner && self.to.grant.id == grant
    }
}

impl HeldBack {
    /// `order` in any sequence that keeps ordered updates in theirs.
    fn shuffle(&mut self, order: &mut [u64]) {
        let Some(chance) = &mut self.chance else { return };
        let is_ordered = |number: &u64| self.waiting[number].deed.is_ordered();
        let ordered = Vec::from_iter(order.iter().copied().filter(is_ordered));
        chance.shuffle(order);
        let places = order.iter_mut().filter(|number| is_ordered(number));
        places.zip(ordered).for_each(|(place, number)| *place = number);
    }
}

impl Endpoints {
    /// Whether an operation that was held is locally complete. If not, progress will see to that.
    #[cold]
    pub(crate) fn is_held_done(&self, number: u64) -> bool {
        let Some(held) = self.held.waiting.get(&number) else {
            let flying = self.held.flying.get(&number);
            return flying.is_none_or(|it| !it.fetches || self.is_done(it.ticket));
        };
        let is_done = held.copy.is_some() && held.result.is_none();
        if !is_done {
            held.is_asked_for.set(true);
            self.held.any_asked_for.set(true);
        }
        is_done
    }

    /// Whether a grant must outlast this poll, because operations wait to use it.
    pub(crate) fn defers_revocation(&mut self, endpoint: EndpointId, grant: u64) -> bool {
        let owner = self[endpoint].rank;
        let is_used = self.held.waiting.values().any(|held| held.has_grant(owner, grant));
        self.held.revoked.extend(is_used.then_some((endpoint, grant)));
        is_used
    }
}

impl Worker<'_> {
    pub(crate) fn seed_chaos(&mut self, settings: &Settings) {
        let rank = self.state.me.rank as u64;
        self.state.endpoints.held.chance =
            settings.chaos.map(|seed| Rng::with_seed(seed ^ rank << 40));
    }

    /// How long to sleep before a send, so that ranks' messages arrive in varied orders.
    pub(crate) fn draw_delay(&mut self) -> Option<Duration> {
        let chance = self.state.endpoints.held.chance.as_mut()?;
        (chance.u8(..8) == 0).then(|| Duration::from_micros(chance.u64(..200)))
    }

    /// Queues a frame that means nothing. What is sent to `peer` next waits behind it, unread.
    pub(crate) fn hold_up(&mut self, peer: Rank) -> Result<()> {
        let endpoint = self.endpoint_to(peer)?;
        self.state.endpoints.tell(endpoint, Am::Credit(0));
        Ok(())
    }

    pub(crate) fn holds_enough(&self) -> bool {
        let held = &self.state.endpoints.held;
        held.waiting.len() >= WAITING_MAX || held.bytes >= WAITING_BYTES_MAX
    }

    /// Holds an operation whose sizes and elements have been checked. With a `footprint`, it is
    /// compared with those that wait.
    ///
    /// # Safety
    /// See [`Worker::put`].
    pub(crate) unsafe fn hold(
        &mut self,
        deed: Deed,
        (to, part): (&Arc<Attachment>, &Part<'_>),
        (source, result): (Operand, Option<Data>),
        footprint: Option<Footprint>,
    ) -> Result<Ticket> {
        self.admit(to, deed.usage(), part.start, part.reach)?;
        let waiting = self.state.endpoints.held.waiting.values();
        let mut rivals = waiting.filter(|it| it.region() == to.region());
        let clash = |new| rivals.find_map(|it| it.footprint.as_ref()?.clash_with(new));
        if let Some(clash) = footprint.as_ref().and_then(clash) {
            let (me, owner) = (self.state.me.rank, to.owner());
            let finding = format!(
                "rank {me} starts {clash} of rank {owner}'s memory, before the first is complete. \
                 Flush between them, or use atomics"
            );
            return Err(self.report(ErrorKind::Epoch, &finding));
        }
        // SAFETY: the caller vouches for the source.
        let original = footprint.as_ref().map(|_| unsafe { source.data.packed() }).transpose()?;
        let all = &mut self.state.endpoints.held;
        if all.waiting.is_empty() {
            all.since = self.state.node.host().now();
        }
        (all.count, all.bytes) = (all.count + 1, all.bytes + part.size());
        let held = Held {
            to: to.clone(),
            part: part.keep(),
            deed,
            source,
            result,
            copy: None,
            original,
            footprint,
            is_asked_for: Cell::new(false),
        };
        all.waiting.insert(all.count, held);
        Ok(Ticket::held(to.endpoint, all.count))
    }

    /// Gives the program the source of an operation back, if that still waits.
    pub(crate) fn read_source(&mut self, number: u64) -> Result<()> {
        self.check()?;
        let waiting = self.state.endpoints.held.waiting.get_mut(&number);
        let Some(held) = waiting.filter(|held| held.copy.is_none()) else { return Ok(()) };
        // SAFETY: the operation is not locally complete, so its source is valid.
        let copy = match unsafe { held.source.data.packed() } {
            Ok(copy) => copy,
            Err(fault) => return Err(self.fail(fault)),
        };
        let has_changed = held.original.take().is_some_and(|original| original != copy);
        if let Some(footprint) = held.footprint.as_ref().filter(|_| has_changed) {
            let (me, owner, call) = (self.state.me.rank, held.to.owner(), footprint.call());
            let finding = format!(
                "rank {me} changed the buffer of {call} to rank {owner} while that was in flight. \
                 Flush it first, or end its epoch"
            );
            return Err(self.report(ErrorKind::Argument, &finding));
        }
        held.source.data = Raw::of(&copy).into();
        held.copy = Some(copy);
        Ok(())
    }

    /// Takes the waiting operations that are `wanted` far enough for a flush to cover them.
    #[inline]
    pub(crate) fn release_held(
        &mut self,
        completion: Completion,
        wanted: impl Fn(&Held) -> bool,
    ) -> Result<()> {
        if self.state.endpoints.held.waiting.is_empty() {
            return Ok(());
        }
        self.release_some(completion, &wanted)
    }

    #[cold]
    fn release_some(
        &mut self,
        completion: Completion,
        wanted: &dyn Fn(&Held) -> bool,
    ) -> Result<()> {
        let (mut read, mut due, mut followed) = (Vec::new(), Vec::new(), Vec::new());
        for (&number, held) in self.state.endpoints.held.waiting.iter().rev() {
            let is_followed = held.deed.is_ordered() && followed.contains(&held.region());
            if is_followed || wanted(held) {
                read.push(number);
                if is_followed || completion == Completion::Remote || held.result.is_some() {
                    due.push(number);
                    followed
                        .extend((held.deed.is_ordered() && !is_followed).then(|| held.region()));
                }
            }
        }
        read.into_iter().try_for_each(|number| self.read_source(number))?;
        due.reverse();
        self.state.endpoints.held.shuffle(&mut due);
        due.into_iter().try_for_each(|number| self.start_held(number))
    }

    /// Its source has been read.
    fn start_held(&mut self, number: u64) -> Result<()> {
        let held = self.state.endpoints.held.waiting.remove(&number).expect("it waits");
        let Held { to, part, source, result, .. } = &held;
        let part = part.get();
        // SAFETY: the source is a copy that outlasts the ticket, and the program keeps the result
        // until then. An attachment with operations that wait is neither detached nor revoked.
        let started = self.check().and_then(|()| unsafe {
            match (held.deed, result) {
                (Deed::Update(it), _) => {
                    self.update(it, (to, &part), source.clone(), result.as_ref())
                }
                (_, Some(into)) => self.copy(Rdma::Read, (to, &part), into),
                (_, None) => self.copy(Rdma::Write, (to, &part), &source.data),
            }
        });
        self.state.endpoints.held.bytes -= part.size();
        match started {
            Ok(ticket) => {
                self.track(ticket);
                let flying = Flying { ticket, fetches: result.is_some(), _copy: held.copy };
                self.state.endpoints.held.flying.insert(number, flying);
                Ok(())
            }
            Err(fault) => {
                self.state.endpoints.held.waiting.insert(number, held); // so that it is never done
                Err(self.fail(fault))
            }
        }
    }

    /// Does what tickets, owners and the clock have asked for. Returns whether that was anything.
    pub(crate) fn advance_held(&mut self) -> Result<bool> {
        self.check()?;
        let mut flying = std::mem::take(&mut self.state.endpoints.held.flying);
        flying.retain(|_, it| !self.is_done(it.ticket));
        let all = &mut self.state.endpoints.held;
        all.flying = flying;
        let (is_asked, revoked) = (all.any_asked_for.take(), std::mem::take(&mut all.revoked));
        let is_overdue =
            !all.waiting.is_empty() && self.state.node.host().now() >= all.since + WAITING_TIME_MAX;
        if is_overdue {
            self.release_held(Completion::Remote, |_| true)?;
        } else if is_asked {
            self.release_held(Completion::Local, |held| held.is_asked_for.take())?;
        }
        for &(endpoint, grant) in &revoked {
            let owner = self.state.endpoints[endpoint].rank;
            self.release_held(Completion::Remote, |held| held.has_grant(owner, grant))?;
            self.state.attachments.revoke(&mut self.state.endpoints, endpoint, grant);
            self.pump();
        }
        Ok(is_overdue || is_asked || !revoked.is_empty())
    }
}
