//! The operations of a scope that may still use its buffers, and how each of them ends.
//!
//! Invariant: an operation leaves the table only to be ended at once, and has no more use for its
//! buffers when that returns. A panic while it ends has closed the worker, which has the same effect.

use crate::check_fit;
use farside_collectives::{Phase, Plan, Started};
use farside_transport::{Error, Flight, Request, Result, Status, Transport, Watch, abort, error};
use slab::Slab;
use std::cell::{RefCell, RefMut};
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
    #[inline]
    fn finish(self, transport: &Transport) -> Result<Status> {
        match self {
            Self::Send(request) => return transport.finish(request),
            Self::Recv(request, room) => return check_fit(transport.finish(request)?, room),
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

struct Entry {
    operation: Operation,
    transport: NonNull<Transport>,
    /// Whether a handle may still ask for it.
    is_held: bool,
}

impl Entry {
    /// The reference must not outlive the table.
    #[inline]
    fn transport<'a>(&self) -> &'a Transport {
        // SAFETY: whoever added the entry has borrowed the transport for longer than the table lives.
        unsafe { self.transport.as_ref() }
    }

    #[inline]
    fn finish(self) -> Result<Status> {
        let transport = self.transport();
        self.operation.finish(transport)
    }
}

/// Dropping it cancels what is left.
#[derive(Default)]
pub(crate) struct Table {
    entries: RefCell<Slab<Entry>>,
    /// The first error of an operation that had no handle, and was ended to make room.
    failure: RefCell<Option<Error>>,
}

impl Table {
    /// Takes over an operation that has started, and returns its place.
    ///
    /// # Safety
    /// `transport` must outlive the table.
    #[inline]
    pub unsafe fn add(&self, transport: &Transport, operation: Operation) -> usize {
        let mut entries = self.entries.borrow_mut();
        let place = entries.insert(Entry { operation, transport: transport.into(), is_held: true });
        let is_full = entries.len() == entries.capacity() && entries.len() >= SWEPT_MIN;
        drop(entries);
        if is_full {
            self.sweep();
        }
        place
    }

    /// Ends the operations that are over and have no handle, so that a long scope stays small.
    #[cold]
    fn sweep(&self) {
        let unheld = |(place, entry): (usize, &Entry)| (!entry.is_held).then_some(place);
        let places = Vec::from_iter(self.entries.borrow().iter().filter_map(unheld));
        places.first().into_iter().for_each(|&first| _ = self.watch(first).advance());
        for place in places.into_iter().filter(|&place| self.watch(place).is_over()) {
            if let Err(error) = self.finish(place) {
                self.failure.borrow_mut().get_or_insert(error);
            }
        }
        let mut entries = self.entries.borrow_mut();
        let len = entries.len();
        entries.reserve(len);
    }

    /// Leaves an operation to the scope.
    #[inline]
    pub fn release(&self, place: usize) {
        self.entries.borrow_mut()[place].is_held = false;
    }

    #[inline]
    pub fn watch(&self, place: usize) -> Watch<'_> {
        let entry = &self.entries.borrow()[place];
        entry.operation.watch(entry.transport())
    }

    #[inline]
    pub fn plan(&self, place: usize) -> RefMut<'_, Plan> {
        RefMut::map(self.entries.borrow_mut(), |entries| match &mut entries[place].operation {
            Operation::Plan(Closing(Some(plan))) => &mut **plan,
            _ => unreachable!("a plan keeps its place while it has a handle"),
        })
    }

    /// Waits for an operation, and removes it.
    #[inline]
    pub fn finish(&self, place: usize) -> Result<Status> {
        let entry = self.entries.borrow_mut().remove(place);
        entry.finish()
    }

    /// Waits for all operations, as far as the first error.
    #[inline]
    pub fn finish_all(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        let mut entries = self.entries.borrow_mut();
        // Receives come first. If two ranks refuse each other's message, neither send ever ends.
        for receives_only in [true, false] {
            for place in 0..entries.capacity() {
                let is_due =
                    |it: &Entry| !receives_only || matches!(it.operation, Operation::Recv(..));
                if entries.get(place).is_some_and(is_due) {
                    entries.remove(place).finish()?;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Table {
    #[inline]
    fn drop(&mut self) {
        /// Ending a collective drops the program's reduction, which may panic. The other operations
        /// could then outlive their buffers.
        struct NoUnwinding;

        impl Drop for NoUnwinding {
            fn drop(&mut self) {
                abort("a panic interrupted the end of a scope, whose buffers may still be in use");
            }
        }

        if self.entries.get_mut().is_empty() {
            return;
        }
        let guard = NoUnwinding;
        for entry in self.entries.get_mut().drain() {
            let transport = entry.transport();
            entry.operation.cancel(transport);
        }
        std::mem::forget(guard);
    }
}
