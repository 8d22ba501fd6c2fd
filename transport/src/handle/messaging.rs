//! Messages for callers that may wait: safe calls on borrowed bytes, and the end of any request.
//!
//! With a layout, a call uses one instance of it, placed at the start of the bytes.

use crate::{
    Claimed, Data, Envelope, Fit, Raw, Request, Result, Selector, Status, Transport, Worker,
};
use farside_datatype::Layout;

type Find<R> = fn(&mut Worker, Selector) -> Result<Option<R>>;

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
        let request = self.with(|worker| unsafe { worker.start_send(to, data, synchronous) })?;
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
        self.with(|worker| {
            // SAFETY: the request is given the vector, whose elements do not move.
            let request = unsafe { worker.start_send(to, Raw::of(&bytes).into(), false) }?;
            worker.abandon(request, Box::new(bytes));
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
        // SAFETY: `bytes` outlives the wait, which ends the request.
        self.finish(self.with(|worker| unsafe { worker.start_recv(from, data, fit) })?)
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
        self.await_message(from, |worker, from| worker.probe(from))
    }

    /// Makes one round of progress, and looks for a message.
    pub fn try_probe(&self, from: Selector) -> Result<Option<Status>> {
        self.look_for_message(from, |worker, from| worker.probe(from))
    }

    /// Waits for a message, and keeps it from every other receive.
    pub fn claim_message(&self, from: Selector) -> Result<Claimed> {
        self.await_message(from, |worker, from| worker.claim_message(from))
    }

    /// Makes one round of progress, and claims a message if there is one.
    pub fn try_claim_message(&self, from: Selector) -> Result<Option<Claimed>> {
        self.look_for_message(from, |worker, from| worker.claim_message(from))
    }

    fn await_message<R>(&self, from: Selector, find: Find<R>) -> Result<R> {
        let what = |_: &mut Worker| from.describe();
        self.wait_for(what, |worker| match find(worker, from)? {
            None => worker.check_senders(from).map(|()| None),
            found => Ok(found),
        })
    }

    fn look_for_message<R>(&self, from: Selector, find: Find<R>) -> Result<Option<R>> {
        let mut found = None;
        self.test(|worker| find(worker, from).map(|it| found = it).map(|()| found.is_some()))?;
        Ok(found)
    }

    /// Waits for a request and ends it. After an error too, it uses no memory any more.
    #[inline(always)]
    pub fn finish(&self, request: Request) -> Result<Status> {
        if request.was_instant() {
            return Ok(Status::default());
        }
        // Of many requests, most are complete by the time that their turn comes.
        self.with(
            #[inline(always)]
            |worker| match worker.is_complete(&request) {
                true => Ok(worker.collect(request)),
                false => Err(request),
            },
        )
        .or_else(|request| self.finish_later(request))
    }

    #[inline(never)]
    fn finish_later(&self, request: Request) -> Result<Status> {
        let (what, mut request) = (request.describer(), Some(request));
        let end = |worker: &mut Worker| {
            if let Some(complete) = request.take_if(|request| worker.is_complete(request)) {
                return Ok(Some(worker.collect(complete)));
            }
            let pending = request.as_ref().expect("it ends only once");
            let hope = worker.check().and_then(|()| worker.check_hope(pending));
            if let Some(hopeless) = request.take_if(|_| hope.is_err()) {
                worker.withdraw(hopeless);
            }
            hope.map(|()| None)
        };
        self.wait_for(what, end)
    }
}
