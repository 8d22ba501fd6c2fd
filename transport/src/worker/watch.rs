//! One way to wait for operations of any kind: for one, for any of several, or as a future.

use crate::worker::wait::BURST;
use crate::{Flight, Host, Request, Result, StallTimer, Transport, Worker, error};
use smallvec::SmallVec;
use std::task::{Context, Poll};
use std::time::Duration;

/// How long a future's poll waits for a quiet worker. Waking the reactor would take longer.
const LINGER: Duration = Duration::from_micros(100);
/// How long it stays while the worker is moving data.
const LINGER_MAX: Duration = Duration::from_millis(1);

/// A handle on an operation that may be under way.
pub trait Watched: Future + Unpin {
    /// What to wait for, unless it is idle or its outcome has been taken.
    fn watch(&self) -> Option<Watch<'_>>;

    /// Waits for it, and takes its outcome.
    fn conclude(&mut self) -> Self::Output;
}

impl<W: Watched + ?Sized> Watched for &mut W {
    #[inline]
    fn watch(&self) -> Option<Watch<'_>> {
        W::watch(self)
    }

    #[inline]
    fn conclude(&mut self) -> Self::Output {
        W::conclude(self)
    }
}

impl<W: Watched + ?Sized> Watched for Box<W> {
    fn watch(&self) -> Option<Watch<'_>> {
        W::watch(self)
    }

    fn conclude(&mut self) -> Self::Output {
        W::conclude(self)
    }
}

/// What must happen in a worker before an operation can end. It holds no part of the operation, so
/// it stays harmless once that is gone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Condition {
    /// The send or receive with that id is over.
    Message(u64),
    /// The same for a future, whose rank may yet send to itself from another task.
    Awaited(u64),
    /// A one-sided operation is complete.
    Flight(Flight),
    /// The count of events is no longer this. The operation may or may not be over then.
    Event(u64),
}

impl Condition {
    #[inline(always)]
    pub fn holds(&self, worker: &mut Worker) -> bool {
        let holds = match *self {
            Self::Message(id) => worker.is_message_over(id, false),
            Self::Awaited(id) => worker.is_message_over(id, true),
            Self::Flight(flight) => flight.is_done(worker),
            Self::Event(seen) => worker.events() != seen,
        };
        holds || worker.is_closed()
    }
}

/// What an operation waits for, and in which worker. Safe programs can get hold of one, so it must
/// not lead them to the worker.
#[derive(Clone, Copy)]
pub struct Watch<'a>(Option<(&'a Transport, Condition)>);

impl<'a> Watch<'a> {
    /// That of an operation which is over.
    pub const OVER: Self = Self(None);

    /// That of a send or receive.
    #[inline]
    pub fn message(transport: &'a Transport, request: &Request) -> Self {
        Self((!request.was_instant()).then(|| (transport, Condition::Message(request.id()))))
    }

    /// That of a one-sided operation.
    #[inline]
    pub fn flight(transport: &'a Transport, flight: Flight) -> Self {
        Self((!flight.was_instant()).then_some((transport, Condition::Flight(flight))))
    }

    /// That of a [task](crate::Task), which only rounds of progress advance.
    #[inline]
    pub fn task(transport: &'a Transport, is_over: impl FnOnce() -> bool) -> Self {
        // The count comes first, so that no move between the two is missed.
        let seen = transport.with(|worker| worker.events());
        Self((!is_over()).then_some((transport, Condition::Event(seen))))
    }

    /// Whether a wait for the operation would return at once. It makes no progress.
    #[inline]
    pub fn is_over(self) -> bool {
        match self.0 {
            None => true,
            Some((_, Condition::Event(_))) => false,
            Some((transport, condition)) => transport.with(|worker| condition.holds(worker)),
        }
    }

    /// Makes one round of progress, and returns whether the operation may be over.
    #[inline]
    pub fn advance(self) -> bool {
        self.0.is_none_or(|(transport, condition)| {
            transport.test(|worker| Ok(condition.holds(worker))).unwrap_or(true)
        })
    }

    /// Polls an operation as a future.
    #[inline(always)]
    pub fn poll<T>(
        operation: &mut (impl Watched<Output = Result<T>> + ?Sized),
        context: &Context<'_>,
    ) -> Poll<Result<T>> {
        let mut patience = None;
        while let Some(Watch(Some((transport, mut condition)))) = operation.watch() {
            let holds = match condition {
                // Its own closure spares the wait a match in each round.
                Condition::Message(id) => {
                    condition = Condition::Awaited(id);
                    transport.linger(&mut patience, move |it| Condition::Awaited(id).holds(it))
                }
                Condition::Event(_) if !transport.may_go_on(&mut patience) => false,
                _ => transport.linger(&mut patience, move |it| condition.holds(it)),
            };
            if !holds {
                transport.wake_when(condition, context.waker())?;
                return Poll::Pending;
            }
            if !matches!(condition, Condition::Event(_)) {
                break;
            }
        }
        Poll::Ready(operation.conclude())
    }

    /// Waits until one of `operations` is over, and returns the lowest such index. Returns `None` if
    /// none is under way.
    pub fn first_over(operations: &[impl Watched]) -> Result<Option<usize>> {
        let mut stall = StallTimer::default();
        loop {
            let mut pending = SmallVec::<[_; 16]>::new();
            for (index, operation) in operations.iter().enumerate() {
                match operation.watch() {
                    Some(watch) if watch.is_over() => return Ok(Some(index)),
                    watch => pending.extend(watch.and_then(|watch| watch.0)),
                }
            }
            let mut workers = SmallVec::<[&Transport; 4]>::new();
            for &(transport, _) in &pending {
                if !workers.first().is_none_or(|first| first.is_sibling_of(transport)) {
                    return Err(error!(Argument, "the requests of one wait must be of one job"));
                }
                if let Err(at) = workers.binary_search_by_key(&transport.number(), |it| it.number())
                {
                    workers.insert(at, transport);
                }
            }
            let Some((lowest, others)) = workers.split_first() else { return Ok(None) };
            // If the job has failed, every operation is over, and its own wait gives the error.
            let _ = lowest.wait_among(others.iter().copied(), &mut stall, |worker| {
                pending.iter().any(|(transport, condition)| {
                    transport.number() == worker.number() && condition.holds(worker)
                })
            });
        }
    }
}

/// How long one poll of a future may go on.
struct Patience {
    /// The count of events at the last look, and the time until which that keeps the poll going.
    events: u64,
    until: Duration,
    limit: Duration,
}

impl Patience {
    /// Whether there is any left. The first call sets it.
    fn lasts(patience: &mut Option<Self>, host: &dyn Host, worker: &Worker) -> bool {
        let (now, events) = (host.now(), worker.events());
        let until = now + LINGER;
        let patience = patience.get_or_insert(Self { events, until, limit: now + LINGER_MAX });
        if std::mem::replace(&mut patience.events, events) != events {
            patience.until = until.min(patience.limit);
        }
        now < patience.until
    }
}

impl Transport {
    /// Whether a poll makes only one round of progress. It must not sleep, and of polls in a row only
    /// the first holds up the executor.
    #[inline]
    fn polls_briefly(&self) -> bool {
        self.0.crowded || self.0.patience < LINGER_MAX || self.0.reactor.is_busy()
    }

    /// Whether a poll may wait for one more event. It must not do so for ever.
    fn may_go_on(&self, patience: &mut Option<Patience>) -> bool {
        (patience.is_none() || !self.polls_briefly())
            && self.with(|worker| Patience::lasts(patience, self.0.node.host(), worker))
    }

    /// Waits for as long as `patience` lasts, and returns whether `condition` holds.
    #[inline(never)]
    fn linger(
        &self,
        patience: &mut Option<Patience>,
        condition: impl Fn(&mut Worker) -> bool + Copy,
    ) -> bool {
        if self.polls_briefly() {
            return self.test(|worker| Ok(condition(worker))).unwrap_or(true);
        }
        // Further progress could take in the next message before its receive is posted.
        if self.with(condition) {
            return true;
        }
        let mut lasts = |worker: &mut Worker| Patience::lasts(patience, self.0.node.host(), worker);
        let (mut polls, mut holds) = (0, false);
        let outcome = self.wait(
            #[inline(always)]
            |worker| {
                (polls, holds) = (polls + 1, condition(worker));
                Ok((holds || polls > BURST && !lasts(worker)).then_some(()))
            },
        );
        holds || outcome.is_err()
    }
}

/// Implements `Future` for handles that are [`Watched`], given what each yields.
#[macro_export]
#[doc(hidden)]
macro_rules! future_by {
    ($(impl [$($generics:tt)*] $handle:ty => $output:ty;)+) => {$(
        impl<$($generics)*> Unpin for $handle {}

        impl<$($generics)*> Future for $handle {
            type Output = $crate::Result<$output>;

            #[inline(always)]
            fn poll(
                self: std::pin::Pin<&mut Self>,
                context: &mut std::task::Context<'_>,
            ) -> std::task::Poll<Self::Output> {
                $crate::Watch::poll(self.get_mut(), context)
            }
        }
    )+};
}

/// The error of a second wait for an operation that runs once.
#[cold]
pub fn already_concluded() -> crate::Error {
    error!(Phase, "this request has already been waited for, and has given its outcome")
}
