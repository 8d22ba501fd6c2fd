//! A message that a matched probe has found, and that only this handle can receive.

use crate::{Claimed, Data, Raw, Result, Selector, Status, Transport, error};
use bytemuck::Pod;

/// Dropping it discards the message, and so lets its sender go on.
pub struct Matched {
    transport: Transport,
    status: Status,
    /// Present until it is received.
    message: Option<Claimed>,
}

impl Matched {
    fn new(transport: &Transport, message: Claimed) -> Self {
        Self { transport: transport.clone(), status: message.status(), message: Some(message) }
    }

    /// Waits for a message.
    pub fn probe(transport: &Transport, from: Selector) -> Result<Self> {
        transport.claim_message(from).map(|message| Self::new(transport, message))
    }

    /// Makes one round of progress, and looks for a message.
    pub fn try_probe(transport: &Transport, from: Selector) -> Result<Option<Self>> {
        Ok(transport.try_claim_message(from)?.map(|message| Self::new(transport, message)))
    }

    /// Who sent it, and how long it is.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Stores as much of it as `bytes` has room for.
    pub fn recv(mut self, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the bytes are borrowed for the call.
        unsafe { self.recv_raw(Raw::of_mut(bytes)) }
    }

    /// Its whole elements, in a new vector.
    pub fn recv_vec<T: Pod>(mut self) -> Result<Vec<T>> {
        let (mut values, len) = (Vec::<T>::new(), self.status.sent / size_of::<T>().max(1));
        values.try_reserve_exact(len).map_err(|_| {
            error!(Resource, "there is no memory for a message of {} bytes", self.status.sent)
        })?;
        // SAFETY: the vector has room for `len` elements. The message is at least that long, so a
        // receive that succeeds fills them all, and any bytes are valid in a `Pod`.
        unsafe {
            self.recv_raw(Raw::new(values.as_mut_ptr().cast(), len * size_of::<T>()))?;
            values.set_len(len);
        }
        Ok(values)
    }

    /// # Safety
    /// `room` must be valid for writes during the call.
    unsafe fn recv_raw(&mut self, room: Raw) -> Result<()> {
        let message = self.message.take().expect("receiving takes the handle");
        // SAFETY: the message is this worker's, and the request ends before this call does.
        let request =
            self.transport.attempt(|it| unsafe { it.start_recv_claimed(message, room.into()) })?;
        self.transport.finish(request).map(drop)
    }
}

impl Drop for Matched {
    fn drop(&mut self) {
        let Some(message) = self.message.take() else { return };
        self.transport.with(|worker| {
            // SAFETY: the message is this worker's, and the receive has no memory.
            let discard = unsafe { worker.start_recv_claimed(message, Data::from(Raw::EMPTY)) };
            // It fails only once the job has, and then no sender waits.
            discard.into_iter().for_each(|request| worker.abandon(request, Box::new(())));
        });
    }
}
