//! Blocking sends, receives and probes on borrowed bytes, and waiting for any request.
//!
//! With a layout, a call uses one instance of it, placed at the start of the bytes.

use crate::protocol::tag::Accept;
use crate::worker::Tripwire;
use crate::{
    Claimed, Data, Envelope, Fit, Raw, Request, Result, Selector, Status, Transport, Worker,
};
use farside_datatype::Layout;

/// A probe of either kind.
trait Find<R>: Fn(&mut Worker, Selector) -> Result<Option<R>> {}

impl<R, F: Fn(&mut Worker, Selector) -> Result<Option<R>>> Find<R> for F {}

/// The source and tag of a message that was stored, and its length.
type Stored = ((u32, u32), usize);

/// Stores a message that suits `fit`, if `room` has space for all of it.
///
/// # Safety
/// `room` must be valid for writes whenever the result is called.
#[inline(always)]
unsafe fn store(room: Raw, fit: Fit) -> impl Accept<Stored> {
    #[inline(always)]
    move |label, bytes: &[u8]| {
        let len = bytes.len();
        (len <= room.len() && !fit.refuses(len, room.len())).then_some(())?;
        // SAFETY: the caller vouches for the room, which is long enough.
        unsafe { room.copy_from(Raw::of(bytes)) };
        Some((label, len))
    }
}

#[inline(always)]
fn stored(((source, tag), sent): Stored) -> Status {
    Status { source, tag, sent, received: sent, refused: false, cancelled: false }
}

impl Transport {
    /// Returns once `bytes` may be reused. For a long or `synchronous` message, that is only after a
    /// receive has matched it.
    #[inline]
    pub fn send(
        &self,
        to: Envelope,
        bytes: &[u8],
        layout: Option<&Layout>,
        synchronous: bool,
    ) -> Result<()> {
        let data = Data::within(Raw::of(bytes), layout)?;
        if to.peer == self.rank() && !synchronous {
            return self.send_copy(to, &data);
        }
        // SAFETY: `bytes` outlives the wait, which ends the request.
        let request = self.attempt(|worker| unsafe { worker.start_send(to, data, synchronous) })?;
        self.finish(request).map(drop)
    }

    /// A rank that sends to itself cannot be receiving meanwhile, so it must not wait.
    #[cold]
    fn send_copy(&self, to: Envelope, data: &Data) -> Result<()> {
        // SAFETY: `send` has the bytes borrowed.
        self.send_detached(to, unsafe { data.packed() }?)
    }

    /// Sends without ever waiting. The library keeps `bytes` until they have gone.
    pub fn send_detached(&self, to: Envelope, bytes: Vec<u8>) -> Result<()> {
        self.attempt(|worker| {
            // SAFETY: the request is given the vector, whose elements do not move.
            let request = unsafe { worker.start_send(to, Raw::of(&bytes).into(), false) }?;
            if !request.was_instant() {
                worker.abandon(request, Box::new(bytes));
            }
            Ok(())
        })
    }

    /// Waits for a message, and stores it if it fits.
    #[inline]
    pub fn recv(
        &self,
        from: Selector,
        bytes: &mut [u8],
        layout: Option<&Layout>,
        fit: Fit,
    ) -> Result<Status> {
        let data = Data::within(Raw::of_mut(bytes), layout)?;
        // SAFETY: `bytes` outlives the call.
        unsafe { self.recv_data(from, data, fit) }
    }

    /// Like [`Transport::recv`], into any memory.
    ///
    /// # Safety
    /// `data` must be valid for writes during the call.
    #[inline(always)]
    pub unsafe fn recv_data(
        &self,
        from: Selector,
        data: impl Into<Data>,
        fit: Fit,
    ) -> Result<Status> {
        // SAFETY: the caller keeps the data valid during the call.
        unsafe {
            let room = match data.into().into_contiguous() {
                Ok(room) => room,
                Err(data) => return self.post_and_wait(Selector { ..from }, data, fit),
            };
            let found = self.with_own_lock(
                #[inline(always)]
                |worker| {
                    if self.0.crowded {
                        None
                    } else {
                        worker.try_recv_first(from, store(room, fit))
                    }
                },
            );
            match found {
                Some(found) => Ok(stored(found)),
                None => self.recv_among_others(Selector { ..from }, room, fit),
            }
        }
    }

    /// A receive with no request holds the lock while it polls, so it is only for a thread that has
    /// the lock to itself.
    #[inline(always)]
    fn with_own_lock<R>(&self, work: impl FnOnce(&mut Worker) -> Option<R>) -> Option<R> {
        let tripwire = Tripwire(&self.0);
        let found = match self.0.lock.try_enter() {
            Some(mut core) => work(&mut core.worker),
            None => None,
        };
        tripwire.disarm();
        found
    }

    /// # Safety
    /// `room` must be valid for writes during the call.
    #[inline(never)]
    unsafe fn recv_among_others(&self, from: Selector, room: Raw, fit: Fit) -> Result<Status> {
        // SAFETY: the caller of `recv_data` keeps the room valid during the call.
        unsafe {
            let found = self.with_own_lock(|worker| {
                let spins = !self.0.crowded && !worker.has_empty_queues();
                worker.try_recv(from, spins, store(room, fit))
            });
            found.map_or_else(|| self.post_and_wait(from, room.into(), fit), |it| Ok(stored(it)))
        }
    }

    /// # Safety
    /// `data` must be valid for writes during the call.
    #[inline(never)]
    unsafe fn post_and_wait(&self, from: Selector, data: Data, fit: Fit) -> Result<Status> {
        // SAFETY: the request ends before this call does.
        self.finish(self.attempt(|worker| unsafe { worker.start_recv(from, data, fit) })?)
    }

    /// Waits for a message of any length, and stores it if it is whole elements.
    pub fn recv_vec<T: bytemuck::Pod>(&self, from: Selector) -> Result<(Vec<T>, Status)> {
        let size = size_of::<T>().max(1);
        loop {
            let mut values = vec![T::zeroed(); self.probe(from)?.sent / size];
            let bytes = bytemuck::cast_slice_mut(&mut values);
            let status = self.recv(from, bytes, None, Fit::Exact)?;
            // Otherwise another thread took the message that was probed.
            if !status.refused || status.sent / size == values.len() {
                return Ok((values, status));
            }
        }
    }

    /// Waits for a message, and leaves it to be received.
    pub fn probe(&self, from: Selector) -> Result<Status> {
        self.await_message(from, |worker: &mut Worker, from| worker.probe(from))
    }

    /// Makes one round of progress, and looks for a message.
    pub fn try_probe(&self, from: Selector) -> Result<Option<Status>> {
        self.look_for_message(from, |worker: &mut Worker, from| worker.probe(from))
    }

    /// Waits for a message, and keeps it from every other receive.
    pub fn claim_message(&self, from: Selector) -> Result<Claimed> {
        self.await_message(from, |worker: &mut Worker, from| worker.claim_message(from))
    }

    /// Makes one round of progress, and claims a message if there is one.
    pub fn try_claim_message(&self, from: Selector) -> Result<Option<Claimed>> {
        self.look_for_message(from, |worker: &mut Worker, from| worker.claim_message(from))
    }

    fn await_message<R>(&self, from: Selector, find: impl Find<R>) -> Result<R> {
        if let Some(found) = self.attempt(|worker| find(worker, from))? {
            return Ok(found);
        }
        let what = |_: &mut Worker| from.describe();
        self.wait_for(what, |worker| match find(worker, from)? {
            None => worker.check_senders(from).map(|()| None),
            found => Ok(found),
        })
    }

    fn look_for_message<R>(&self, from: Selector, find: impl Find<R>) -> Result<Option<R>> {
        let mut found = None;
        self.test(|worker| find(worker, from).map(|it| found = it).map(|()| found.is_some()))?;
        Ok(found)
    }

    /// Waits until the abandoned sends and matched receives whose keepers are `chosen` are done with
    /// their memory.
    pub fn finish_abandoned(&self, chosen: impl Fn(&dyn std::any::Any) -> bool) -> Result<()> {
        let what = |_: &mut Worker| "a message whose request was freed".to_owned();
        let mut first = 0;
        self.wait_for(what, |worker| {
            let next = worker.next_abandoned(first, &chosen);
            first = next.unwrap_or(first);
            Ok(next.is_none().then_some(()))
        })
    }

    /// Waits for a request and ends it. Even after an error, the request no longer uses its buffer.
    #[inline(always)]
    pub fn finish(&self, request: Request) -> Result<Status> {
        if request.was_instant() {
            return Ok(Status::default());
        }
        // When a program waits for many requests, most are already complete by their turn, so try
        // that first.
        loop {
            if let Some(status) = self.with(
                #[inline(always)]
                |worker| worker.try_collect(&request),
            ) {
                return Ok(status);
            }
            self.await_request(&request)?;
        }
    }

    /// Waits until [`Transport::finish`] would not, and returns true. Returns false instead if any
    /// receive has refused a message since the count of those was `seen`, which it updates.
    pub fn await_unless_refused(&self, request: &Request, seen: &mut u64) -> bool {
        let outcome = self.wait_for(request.describer(), |worker| {
            if worker.is_message_over(request.id(), false) {
                return Ok(Some(true));
            }
            let refusals = worker.refusals();
            Ok((std::mem::replace(seen, refusals) != refusals).then_some(false))
        });
        outcome.unwrap_or(true)
    }

    #[inline(never)]
    fn await_request(&self, request: &Request) -> Result<()> {
        self.wait_for(
            request.describer(),
            #[inline(always)]
            |worker| Ok(worker.is_complete_or_withdrawn(request)?.then_some(())),
        )
    }
}
