//! Operations that outlive the call that starts them, and so own their buffers.

use super::Remote;
use crate::{Place, Storage};
use bytemuck::Pod;
use farside_datatype::Scalar;
use farside_transport::{Action, Completion, Flight, Memory, Raw, Result, Ticket, Transport};
use farside_transport::{Watch, Watched, already_concluded, future_by};

/// A started operation, which gives its buffers `B` back once it is complete.
///
/// Dropping it waits for the library of the region's owner, but never for its program. Forgetting
/// it leaks the buffers.
#[must_use = "dropping it waits for the operation"]
pub struct Pending<B> {
    cargo: Cargo,
    /// Present until the buffers have been given back.
    restore: Option<fn([Memory; 2]) -> B>,
}

/// Type-erased buffers, and the function that turns them back into their containers.
type Loan<B> = ([Memory; 2], fn([Memory; 2]) -> B);

/// An operation, and the buffers that it uses.
struct Cargo {
    transport: Transport,
    flight: Flight,
    buffers: [Memory; 2],
}

impl Drop for Cargo {
    fn drop(&mut self) {
        // Even after an error, the operation no longer uses the buffers.
        let _ = self.transport.complete(self.flight.ticket());
    }
}

impl<B> Pending<B> {
    /// Makes one round of progress, and returns whether [`Pending::wait`] would return at once.
    pub fn test(&self) -> Result<bool> {
        self.cargo.transport.test(|worker| Ok(self.cargo.flight.is_done(worker)))
    }

    /// Waits until it is complete, and gives the buffers back. After a flush it returns at once.
    pub fn wait(mut self) -> Result<B> {
        self.conclude()
    }
}

#[doc(hidden)]
impl<B> Watched for Pending<B> {
    fn watch(&self) -> Option<Watch<'_>> {
        self.restore.map(|_| Watch::flight(&self.cargo.transport, self.cargo.flight))
    }

    fn conclude(&mut self) -> Result<B> {
        let restore = self.restore.take().ok_or_else(already_concluded)?;
        self.cargo.flight.finish(&self.cargo.transport)?;
        Ok(restore(std::mem::replace(&mut self.cargo.buffers, [Memory::EMPTY; 2])))
    }
}

future_by! { impl [B] Pending<B> => B; }

/// Each of these takes a `Vec` or a [`Buffer`](crate::Buffer), and is otherwise like the call
/// without `start_`. If it is refused, [its error](farside_transport::Error::take_buffers) has the
/// buffers.
impl<T: Pod> Remote<T> {
    /// `start` may use the bytes of `buffers` until its ticket is done.
    fn launch<B: 'static>(
        &self,
        (buffers, restore): Loan<B>,
        completion: Completion,
        start: impl FnOnce([Raw; 2]) -> Result<Ticket>,
    ) -> Result<Pending<B>> {
        let ticket = match start(buffers.each_ref().map(Memory::bytes)) {
            Ok(ticket) => ticket,
            Err(refusal) => return Err(refusal.giving_back(move || restore(buffers))),
        };
        let transport = self.bytes.transport().clone();
        // This fails only if the job has failed, and then nothing uses the buffers any more.
        let flight = self.bytes.flight(ticket, completion)?;
        Ok(Pending { cargo: Cargo { transport, flight, buffers }, restore: Some(restore) })
    }

    /// Starts a [put](Remote::put).
    pub fn start_put<S: Storage<T>>(&self, to: impl Place, values: S) -> Result<Pending<S>> {
        // SAFETY: the `Pending` owns the buffer, and neither lends nor frees it until the ticket is
        // done. Leaking it leaks the buffer too.
        self.launch(one(values), self.completion, |[values, _]| unsafe {
            self.start_copy(false, (to, 0), values)
        })
    }

    /// Starts a [get](Remote::get).
    pub fn start_get<S: Storage<T>>(&self, from: impl Place, into: S) -> Result<Pending<S>> {
        // SAFETY: the `Pending` owns the buffers, and neither lends nor frees them until the ticket
        // is done. Leaking it leaks them too.
        self.launch(one(into), Completion::Local, |[into, _]| unsafe {
            self.start_copy(true, (from, 0), into)
        })
    }
}

impl<T: Scalar> Remote<T> {
    /// Starts an [accumulate](Remote::accumulate).
    pub fn start_accumulate<S: Storage<T>>(
        &self,
        to: impl Place,
        values: S,
        action: impl Into<Action>,
    ) -> Result<Pending<S>> {
        // SAFETY: the `Pending` owns the buffers, and neither lends nor frees them until the ticket
        // is done. Leaking it leaks them too.
        self.launch(one(values), self.completion, |[values, _]| unsafe {
            self.start_at(action.into(), (to, 0), values, None)
        })
    }

    /// Starts a [get-accumulate](Remote::get_accumulate), which gives back `values` and `before`.
    pub fn start_get_accumulate<S: Storage<T>>(
        &self,
        at: impl Place,
        values: S,
        before: S,
        action: impl Into<Action>,
    ) -> Result<Pending<[S; 2]>> {
        let buffers = [values, before].map(S::into_memory);
        let restore: fn([Memory; 2]) -> [S; 2] = |buffers| buffers.map(S::from_memory);
        // SAFETY: the `Pending` owns the buffers, and neither lends nor frees them until the ticket
        // is done. Leaking it leaks them too.
        self.launch((buffers, restore), Completion::Local, |[values, before]| unsafe {
            self.start_at(action.into(), (at, 0), values, Some(before))
        })
    }
}

fn one<T, S: Storage<T>>(buffer: S) -> Loan<S> {
    ([buffer.into_memory(), Memory::EMPTY], |[buffer, _]| S::from_memory(buffer))
}
