//! One-sided operations that wait at their origin, under `FARSIDE_CHAOS` or `FARSIDE_CHECK`.
//!
//! Each step is put off for as long as the rules allow. An operation's source is read only when the
//! program asks for its local completion. It starts only when the program asks for its result or
//! its remote completion, or when an accumulate that is ordered after it starts. It then runs the
//! same code as it would without these settings.
//!
//! Invariant: an operation is `waiting` until it has started, and then `flying` until its memory is
//! free. So one that is neither is complete.

use crate::check::footprint::Footprint;
use crate::endpoint::Ticket;
use crate::job::settings::Settings;
use crate::lane::network::Rdma;
use crate::protocol::am::Am;
use crate::protocol::rma::accumulate::operand::Operand;
use crate::protocol::rma::key::Usage;
use crate::protocol::rma::part::KeptPart;
use crate::{
    Accumulate, Attachment, Completion, Data, ErrorKind, Ordering, Part, Rank, Raw, Result, Worker,
};
use fastrand::Rng;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// When any of these limits is reached, all waiting operations start. The time limit keeps a
/// program that polls for an unflushed put from hanging.
const WAITING_MAX: usize = 1024;
const WAITING_BYTES_MAX: usize = 64 << 20;
const WAITING_TIME_MAX: Duration = Duration::from_secs(2);

/// What an operation does to its target.
#[derive(Clone, Copy)]
pub(crate) enum RmaOp {
    Put,
    Get,
    Accumulate(Accumulate),
}

impl RmaOp {
    fn usage(self) -> Usage {
        match self {
            Self::Put => Usage::Put,
            Self::Get => Usage::Get,
            Self::Accumulate(accumulate) => accumulate.usage(),
        }
    }

    fn is_ordered(self) -> bool {
        matches!(self, Self::Accumulate(accumulate) if accumulate.ordering == Ordering::Program)
    }
}

struct DeferredOp {
    to: Arc<Attachment>,
    part: KeptPart,
    op: RmaOp,
    source: Operand,
    result: Option<Data>,
    /// What `source` points to, once the program's buffer has been read.
    copy: Option<Vec<u8>>,
    /// Under `FARSIDE_CHECK`, what the program's buffer held at the call, and the target bytes that
    /// the operation touches.
    original: Option<Vec<u8>>,
    footprint: Option<Footprint>,
}

/// A worker's deferred operations, by the numbers of their proxy tickets.
#[derive(Default)]
pub(crate) struct Deferred {
    waiting: BTreeMap<u64, DeferredOp>,
    /// The started operations, each with its real ticket and the copy of its source.
    flying: BTreeMap<u64, (Ticket, Option<Vec<u8>>)>,
    /// The total size of the waiting operations, and the time since which there have been any.
    bytes: usize,
    since: Duration,
    /// The seeded generator, under `FARSIDE_CHAOS`.
    chance: Option<Rng>,
}

impl Worker<'_> {
    pub(crate) fn begin_deferring(&mut self, settings: &Settings) {
        self.state.outstanding.set(true); // for good, so that every flush releases what waits
        let rank = self.state.me.rank as u64;
        let chance = settings.chaos.map(|seed| Rng::with_seed(seed ^ rank << 40));
        self.checks = Some(Arc::new(Mutex::new(Deferred { chance, ..Deferred::default() })));
    }

    /// Runs `work` on the deferred operations, if this worker defers any.
    pub(crate) fn with_deferred<R>(
        &mut self,
        work: impl FnOnce(&mut Deferred, &mut Self) -> R,
    ) -> Option<R> {
        let deferred = self.checks.clone()?.downcast::<Mutex<Deferred>>().ok()?;
        Some(work(&mut deferred.lock(), self))
    }

    /// Releases the deferred operations on the `wanted` regions, as far as a flush with this
    /// `completion` needs.
    #[inline]
    pub(crate) fn release_deferred(
        &mut self,
        completion: Completion,
        wanted: impl Fn(&Attachment) -> bool,
    ) -> Result<()> {
        #[cold]
        fn release(
            worker: &mut Worker,
            completion: Completion,
            wanted: &dyn Fn(&Attachment) -> bool,
        ) -> Result<()> {
            let wanted = |_, to: &Attachment| wanted(to);
            worker
                .with_deferred(|it, worker| it.release(worker, completion, &wanted))
                .transpose()?;
            Ok(())
        }
        if self.checks.is_none() { Ok(()) } else { release(self, completion, &wanted) }
    }

    /// How long to sleep before a send, so that ranks' messages arrive in varied orders.
    pub(crate) fn draw_delay(&mut self) -> Option<Duration> {
        self.with_deferred(|deferred, _| {
            let chance = deferred.chance.as_mut()?;
            (chance.u8(..8) == 0).then(|| Duration::from_micros(chance.u64(..200)))
        })?
    }

    /// Queues a no-op frame for `peer`. The next send to it waits behind that frame, so its buffer
    /// is not read until the next round of progress.
    pub(crate) fn hold_up(&mut self, peer: Rank) -> Result<()> {
        let endpoint = self.endpoint_to(peer)?;
        self.state.endpoints.tell(endpoint, Am::Credit(0));
        Ok(())
    }
}

impl Deferred {
    pub fn is_full(&self) -> bool {
        self.waiting.len() >= WAITING_MAX || self.bytes >= WAITING_BYTES_MAX
    }

    /// Defers an operation whose sizes and elements have been checked. If it has a `footprint`, it
    /// is first checked for conflicts with the waiting operations.
    ///
    /// # Safety
    /// The source and the result must stay valid until the ticket is done or the worker has closed.
    pub unsafe fn defer(
        &mut self,
        worker: &mut Worker,
        op: RmaOp,
        (to, part): (&Arc<Attachment>, &Part<'_>),
        (source, result): (Operand, Option<Data>),
        footprint: Option<Footprint>,
    ) -> Result<Ticket> {
        worker.admit(to, op.usage(), part.start, part.reach)?;
        let mut rivals = self.waiting.values().filter(|it| it.to.region() == to.region());
        let clash = |new| rivals.find_map(|it| it.footprint.as_ref()?.clash_with(new));
        if let Some(clash) = footprint.as_ref().and_then(clash) {
            let (me, owner) = (worker.state.me.rank, to.owner());
            let finding = format!(
                "rank {me} starts {clash} of rank {owner}'s memory, before the first is complete. \
                 Flush between them, or use atomics"
            );
            return Err(worker.report(ErrorKind::Epoch, &finding));
        }
        // SAFETY: the caller guarantees that the source is readable until the ticket is done, and
        // the ticket has not been issued yet.
        let original = footprint.as_ref().map(|_| unsafe { source.data.packed() }).transpose()?;
        if self.waiting.is_empty() {
            self.since = worker.state.node.host().now();
        }
        self.bytes += part.size();
        to.hold();
        let ticket = worker.state.endpoints.proxies.open(to.endpoint);
        let (to, part) = (to.clone(), part.keep());
        let deferred = DeferredOp { to, part, op, source, result, copy: None, original, footprint };
        self.waiting.insert(ticket.number(), deferred);
        Ok(ticket)
    }

    /// Copies the source of a waiting operation, so that the program may reuse its buffer.
    pub fn read_source(&mut self, worker: &mut Worker, number: u64) -> Result<()> {
        worker.check()?;
        let Some(op) = self.waiting.get_mut(&number).filter(|op| op.copy.is_none()) else {
            return Ok(());
        };
        // SAFETY: the operation is not locally complete, so the program keeps its source valid.
        let copy = unsafe { op.source.data.packed() }.map_err(|fault| worker.fail(fault))?;
        let has_changed = op.original.take().is_some_and(|original| original != copy);
        if let Some(footprint) = op.footprint.as_ref().filter(|_| has_changed) {
            let (me, owner, call) = (worker.state.me.rank, op.to.owner(), footprint.call());
            let finding = format!(
                "rank {me} changed the buffer of {call} to rank {owner} while that was in flight. \
                 Flush it first, or end its epoch"
            );
            return Err(worker.report(ErrorKind::Argument, &finding));
        }
        op.source.data = Raw::of(&copy).into();
        op.copy = Some(copy);
        if op.result.is_none() {
            worker.state.endpoints.proxies.close(number);
        }
        Ok(())
    }

    fn release(
        &mut self,
        worker: &mut Worker,
        completion: Completion,
        wanted: &dyn Fn(u64, &Attachment) -> bool,
    ) -> Result<()> {
        let (mut read, mut due, mut followed) = (Vec::new(), Vec::new(), Vec::new());
        for (&number, DeferredOp { to, op, result, .. }) in self.waiting.iter().rev() {
            let is_followed = op.is_ordered() && followed.contains(&to.region());
            if is_followed || wanted(number, to) {
                read.push(number);
                if is_followed || completion == Completion::Remote || result.is_some() {
                    due.push(number);
                    followed.extend((op.is_ordered() && !is_followed).then(|| to.region()));
                }
            }
        }
        read.into_iter().try_for_each(|number| self.read_source(worker, number))?;
        due.reverse();
        self.shuffle(&mut due);
        due.into_iter().try_for_each(|number| self.start(worker, number))
    }

    /// Shuffles `order` under `FARSIDE_CHAOS`, but keeps ordered accumulates in their relative
    /// order.
    fn shuffle(&mut self, order: &mut [u64]) {
        let Some(chance) = &mut self.chance else { return };
        let is_ordered = |number: &u64| self.waiting[number].op.is_ordered();
        let ordered = Vec::from_iter(order.iter().copied().filter(is_ordered));
        chance.shuffle(order);
        let places = order.iter_mut().filter(|number| is_ordered(number));
        places.zip(ordered).for_each(|(place, number)| *place = number);
    }

    /// Starts an operation whose source has been read.
    fn start(&mut self, worker: &mut Worker, number: u64) -> Result<()> {
        let DeferredOp { to, part, op, source, result, .. } = &self.waiting[&number];
        let part = part.get();
        // SAFETY: the source is our own copy, which `flying` keeps until the real ticket is done.
        // The program keeps the result valid until the proxy ticket is done, which is no earlier.
        // `defer` put a hold on the attachment, so it has not been revoked.
        let started = worker.check().and_then(|()| unsafe {
            match (*op, result) {
                (RmaOp::Accumulate(it), _) => {
                    worker.accumulate(it, (to, &part), source.clone(), result.as_ref())
                }
                (_, Some(into)) => worker.copy(Rdma::Read, (to, &part), into),
                (_, None) => worker.copy(Rdma::Write, (to, &part), &source.data),
            }
        });
        let ticket = started.map_err(|fault| worker.fail(fault))?;
        worker.track(ticket);
        if result.is_some() {
            worker.state.endpoints.proxies.forward(number, ticket);
        }
        self.bytes -= part.size();
        to.let_go();
        let copy = self.waiting.remove(&number).and_then(|op| op.copy);
        self.flying.insert(number, (ticket, copy));
        Ok(())
    }

    /// Releases the operations whose tickets are being waited for, whose regions are being revoked,
    /// or whose time is up. Returns whether there were any.
    pub fn advance(&mut self, worker: &mut Worker) -> Result<bool> {
        worker.check()?;
        self.flying.retain(|&number, (ticket, _)| {
            let is_done = worker.is_done(*ticket);
            if is_done {
                worker.state.endpoints.proxies.close(number);
            }
            !is_done
        });
        let asked = worker.state.endpoints.proxies.take_asked_for();
        let recalled = worker.state.attachments.take_recalled();
        let is_overdue = !self.waiting.is_empty()
            && worker.state.node.host().now() >= self.since + WAITING_TIME_MAX;
        if is_overdue {
            self.release(worker, Completion::Remote, &|_, _| true)?;
        } else if !asked.is_empty() {
            self.release(worker, Completion::Local, &|it, _| asked.binary_search(&it).is_ok())?;
        }
        for attachment in &recalled {
            self.release(worker, Completion::Remote, &|_, to| std::ptr::eq(to, &**attachment))?;
            worker.detach(attachment);
        }
        Ok(is_overdue || !asked.is_empty() || !recalled.is_empty())
    }
}
