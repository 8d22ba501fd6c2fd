//! The operations of a scope that may still use its buffers, and how each of them ends.
//!
//! Invariant: an operation leaves the table only to be ended at once, and has no more use for its
//! buffers when that returns. A panic while it ends has closed the worker, which has the same effect.

use crate::check_fit;
use farside_collectives::{Phase, Plan, Started};
use farside_transport::{Error, Flight, Request, Result, Status, Transport, Watch, abort, error};
use smallvec::SmallVec;
use std::cell::{RefCell, RefMut};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// A table with fewer entries than this grows without looking for those that are over.
const SWEPT_MIN: usize = 64;

pub(crate) enum Operation {
    Send(Request),
    /// With the name of its buffer's type.
    Recv(Request, &'static str),
    Access(Flight),
    Collective(Started),
    Plan(Closing),
}

/// A plan that is closed however it ends, since its partners can reach its buffers until then.
pub(crate) struct Closing(Option<Box<Plan>>);

impl Closing {
    pub fn new(plan: Plan) -> Self {
        Self(Some(Box::new(plan)))
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        if self.0.take().is_some_and(|plan| plan.close().is_err()) {
            // Only a part of a `Buffer` can fail to come back, as other ranks map it.
            abort("the job failed while other ranks could write borrowed memory");
        }
    }
}

impl Operation {
    #[inline]
    fn watch<'a>(&self, transport: &'a Transport) -> Watch<'a> {
        match self {
            Self::Send(request) | Self::Recv(request, _) => Watch::message(transport, request),
            Self::Access(flight) => Watch::flight(transport, *flight),
            Self::Collective(started) => Watch::task(transport, || started.is_over()),
            Self::Plan(Closing(plan)) => Watch::task(transport, || {
                plan.as_ref().and_then(|it| it.watch()).is_none_or(Watch::is_over)
            }),
        }
    }

    /// Waits for it. Whatever the outcome, it uses its buffers no more.
    #[inline(always)]
    fn finish(self, transport: &Transport) -> Result<Status> {
        match self {
            Self::Send(request) => return finish_message(transport, request, ""),
            Self::Recv(request, room) => return finish_message(transport, request, room),
            Self::Access(flight) => flight.finish(transport)?,
            Self::Collective(started) => drop(started.wait()?),
            Self::Plan(mut closing) => {
                let plan = closing.0.as_mut().filter(|plan| plan.phase() != Phase::Receiving);
                plan.map_or(Ok(()), |plan| plan.wait())?;
            }
        }
        Ok(Status::default())
    }

    /// Ends it with no help from any other rank's program.
    #[cold]
    fn cancel(self, transport: &Transport) {
        match self {
            Self::Send(ref request) => transport.with(|worker| worker.cancel_send(request)),
            Self::Recv(ref request, _) => _ = transport.with(|worker| worker.cancel(request)),
            Self::Collective(ref started) if !started.is_over() => {
                let rank = transport.rank();
                transport.fail(&error!(
                    PeerFailed(rank),
                    "rank {rank} left a scope by an error or a panic while a collective was under \
                     way, which cannot be cancelled"
                ));
            }
            Self::Plan(_) => return,
            Self::Access(_) | Self::Collective(_) => {}
        }
        let _ = self.finish(transport); // the scope already has its error
    }
}

#[inline(always)]
fn finish_message(transport: &Transport, request: Request, room: &str) -> Result<Status> {
    check_fit(transport.finish(request)?, room)
}

/// Ending a collective drops the program's reduction, which may panic. Other operations could then
/// outlive their buffers, or go on unknown to their handles.
struct NoUnwinding;

impl Drop for NoUnwinding {
    fn drop(&mut self) {
        abort(
            "a panic interrupted the end of a scope's operation, and its buffers may still be in use",
        );
    }
}

struct Entry {
    operation: Operation,
    transport: NonNull<Transport>,
    /// Whether a handle may still ask for it.
    is_held: bool,
}

impl Entry {
    /// The reference must not outlive the table. Nor must a watch.
    #[inline]
    fn transport<'a>(&self) -> &'a Transport {
        // SAFETY: whoever added the entry has borrowed the transport for longer than the table lives.
        unsafe { self.transport.as_ref() }
    }

    #[inline]
    fn watch<'a>(&self) -> Watch<'a> {
        self.operation.watch(self.transport())
    }

    #[inline]
    fn receive(&self) -> Option<&Request> {
        if let Operation::Recv(request, _) = &self.operation { Some(request) } else { None }
    }

    #[inline(always)]
    fn finish(self) -> Result<Status> {
        let transport = self.transport();
        self.operation.finish(transport)
    }
}

/// Entries that keep their places. The first few need no allocation.
#[derive(Default)]
struct Places {
    all: SmallVec<[Option<Entry>; 8]>,
    /// Those that are vacant and have not been dropped from the end.
    vacant: Vec<usize>,
    /// The first error of an operation that had no handle, and was ended to make room.
    failure: Option<Error>,
}

impl Places {
    #[inline]
    fn at(&mut self, place: usize) -> &mut Entry {
        self.all[place].as_mut().expect("an operation keeps its place while it has a handle")
    }

    /// Whether it has nothing to end, report or free.
    #[inline(always)]
    fn is_bare(&self) -> bool {
        let has_memory = self.all.spilled() || self.vacant.capacity() > 0;
        self.all.is_empty() && self.failure.is_none() && !has_memory
    }

    #[inline]
    fn finish_all(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        // Receives come first. If two ranks refuse each other's message, neither send ever ends.
        self.finish_receives()?;
        let all = &mut self.all;
        all.iter_mut().filter_map(Option::take).try_for_each(|entry| entry.finish().map(drop))?;
        // SAFETY: shortening only forgets the places, all of which are vacant.
        unsafe { all.set_len(0) };
        Ok(())
    }

    /// Ends all receives, as far as the first error. One that refuses its message ends out of turn,
    /// since the earlier ones may wait for what that message's sender does next.
    #[inline]
    fn finish_receives(&mut self) -> Result<()> {
        let is_receive = |it: &Option<Entry>| it.as_ref().is_some_and(|it| it.receive().is_some());
        let Some(last) = self.all.iter().rposition(is_receive) else { return Ok(()) };
        let mut refusals = 0;
        for place in 0..=last {
            while let Some(entry) = &self.all[place]
                && let Some(request) = entry.receive()
            {
                if place == last || entry.transport().await_unless_refused(request, &mut refusals) {
                    self.all[place].take().map(Entry::finish).transpose()?;
                } else {
                    self.finish_receives_that_are_over()?;
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn finish_receives_that_are_over(&mut self) -> Result<()> {
        let is_due = |it: &mut Entry| it.receive().is_some() && it.watch().is_over();
        let mut due = self.all.iter_mut().filter_map(|entry| entry.take_if(is_due));
        due.try_for_each(|entry| entry.finish().map(drop))
    }

    /// Ends the operations that are over and have no handle, so that a long scope stays small.
    #[cold]
    fn sweep(&mut self) {
        let guard = NoUnwinding;
        self.all.iter().flatten().take(1).for_each(|entry| _ = entry.watch().advance());
        for (place, entry) in self.all.iter_mut().enumerate() {
            if let Some(entry) = entry.take_if(|it| !it.is_held && it.watch().is_over()) {
                self.vacant.push(place);
                self.failure = self.failure.take().or(entry.finish().err());
            }
        }
        std::mem::forget(guard);
        // So many more come before the next sweep that sweeping takes constant time for each.
        if self.vacant.len() < self.all.len() / 2 {
            self.all.reserve(self.all.len());
        }
    }
}

/// Dropping it cancels what is left. It drops the places itself, so that bare ones cost no call.
#[derive(Default)]
pub(crate) struct Table(RefCell<ManuallyDrop<Places>>);

impl Table {
    /// Takes over an operation that has started, and returns its place.
    ///
    /// # Safety
    /// `transport` must outlive the table.
    #[inline(always)]
    pub unsafe fn add(&self, transport: &Transport, operation: Operation) -> usize {
        // With no drop to run on a panic, it can stay in registers until it has its place.
        let operation = ManuallyDrop::new(operation);
        let places = &mut **self.0.borrow_mut();
        let all = &mut places.all;
        let place = places.vacant.pop().unwrap_or(all.len());
        if place == all.capacity() {
            all.reserve(1);
        }
        let (operation, len) = (ManuallyDrop::into_inner(operation), all.len().max(place + 1));
        let entry = Entry { operation, transport: transport.into(), is_held: true };
        // SAFETY: the place is within the capacity. It is either vacant, or the first after the end,
        // so nothing is overwritten and all `len` places are initialized. `push` would copy it twice.
        unsafe {
            all.as_mut_ptr().add(place).write(Some(entry));
            all.set_len(len);
        }
        if len >= SWEPT_MIN && len == places.all.capacity() && places.vacant.is_empty() {
            places.sweep();
        }
        place
    }

    /// Leaves an operation to the scope.
    #[inline]
    pub fn release(&self, place: usize) {
        self.0.borrow_mut().at(place).is_held = false;
    }

    #[inline]
    pub fn watch(&self, place: usize) -> Watch<'_> {
        self.0.borrow_mut().at(place).watch()
    }

    #[inline]
    pub fn plan(&self, place: usize) -> RefMut<'_, Plan> {
        RefMut::map(self.0.borrow_mut(), |places| match &mut places.at(place).operation {
            Operation::Plan(Closing(Some(plan))) => &mut **plan,
            _ => unreachable!("a plan keeps its place while it has a handle"),
        })
    }

    /// Waits for an operation, and removes it.
    #[inline(always)]
    pub fn finish(&self, place: usize) -> Result<Status> {
        let places = &mut **self.0.borrow_mut();
        let entry = places.all[place].take().expect("an operation ends once");
        if place + 1 == places.all.len() {
            std::mem::forget(places.all.pop()); // it is vacant
        } else {
            places.vacant.push(place);
        }
        entry.finish()
    }

    /// Waits for all operations, as far as the first error.
    #[inline(always)]
    pub fn finish_all(&mut self) -> Result<()> {
        let places = self.0.get_mut();
        if places.is_bare() { Ok(()) } else { places.finish_all() }
    }

    /// Cancels what is left, and frees the memory.
    #[cold]
    fn clear(&mut self) {
        let guard = NoUnwinding;
        for entry in std::mem::take(&mut **self.0.get_mut()).all.into_iter().flatten() {
            let transport = entry.transport();
            entry.operation.cancel(transport);
        }
        std::mem::forget(guard);
    }
}

impl Drop for Table {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.0.get_mut().is_bare() {
            self.clear();
        }
    }
}
