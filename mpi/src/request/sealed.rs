//! A request under `FARSIDE_CHECK`, whose send buffer must end a run as it began it.

use super::Operation;
use crate::error::Result;
use crate::job::User;
use crate::message::Outcome;
use crate::status::Status;
use farside_collectives::View;
use farside_transport::{ErrorKind, Raw, Transport, Worker};
use std::any::Any;
use std::hash::{DefaultHasher, Hasher};

/// The bytes that are hashed at a time.
const PIECE: usize = 64 << 10;

pub struct Sealed<O> {
    inner: O,
    buffer: View,
    /// The call, in words.
    call: String,
    /// The buffer's hash, while that is the library's.
    seal: Option<u64>,
}

impl<O: Operation> Sealed<O> {
    /// # Safety
    /// `buffer` must be valid for reads from each start of `inner` until that run is reported complete.
    pub unsafe fn new(inner: O, buffer: View, call: String) -> Self {
        let mut sealed = Self { inner, buffer, call, seal: None };
        sealed.seal = sealed.inner.is_active().then(|| sealed.hash());
        sealed
    }

    fn hash(&self) -> u64 {
        let (size, mut hasher) = (self.buffer.size(), DefaultHasher::new());
        let mut room = vec![0; size.min(PIECE)];
        for offset in (0..size).step_by(PIECE) {
            let piece = &mut room[..PIECE.min(size - offset)];
            // SAFETY: it hashes only as a run starts and before that is reported complete, and the
            // caller of `new` keeps the buffer readable for that long.
            unsafe { self.buffer.pack(offset, Raw::of_mut(piece)) };
            hasher.write(piece);
        }
        hasher.finish()
    }

    fn unseal(&mut self, transport: &Transport) -> Result<()> {
        if self.seal.take().is_none_or(|seal| seal == self.hash()) {
            return Ok(());
        }
        let finding = format!(
            "rank {} changed the send buffer of {} while that was in flight. Complete its request \
             first",
            transport.rank(),
            self.call
        );
        Err(transport.with(|worker| worker.report(ErrorKind::Argument, &finding)).into())
    }
}

impl<O: Operation> Operation for Sealed<O> {
    fn is_active(&self) -> bool {
        self.inner.is_active()
    }

    fn is_over(&mut self, transport: &Transport) -> bool {
        self.inner.is_over(transport)
    }

    fn finish(&mut self, transport: &Transport) -> Outcome {
        let (status, outcome) = self.inner.finish(transport);
        (status, outcome.and(self.unseal(transport)))
    }

    fn peek(&mut self, transport: &Transport) -> Result<Status> {
        self.unseal(transport).and_then(|()| self.inner.peek(transport))
    }

    fn has_hope(&mut self, worker: &mut Worker) -> bool {
        self.inner.has_hope(worker)
    }

    fn is_persistent(&self) -> bool {
        self.inner.is_persistent()
    }

    fn start(&mut self, transport: &Transport) -> Result<()> {
        self.inner.start(transport).map(|()| self.seal = Some(self.hash()))
    }

    fn cancel(&mut self, transport: &Transport) -> Result<()> {
        self.inner.cancel(transport)
    }

    fn release(&mut self, transport: &Transport, user: User) -> Result<()> {
        self.inner.release(transport, user)
    }

    fn wrapped(&mut self) -> Option<&mut dyn Any> {
        Some(&mut self.inner)
    }
}
