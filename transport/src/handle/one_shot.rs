//! A send or receive that owns its memory, and runs once.

use crate::{Direction, Memory, Request, Result, Status, Transport, Watch};

/// Dropping it never waits: a receive that nothing has matched is cancelled, and anything else finishes
/// unattended.
pub struct OneShot {
    /// Present while it may use the memory.
    request: Option<(Transport, Request)>,
    memory: Memory,
}

impl OneShot {
    /// Starts it on all of `memory`. An error has that.
    #[inline(always)]
    pub fn start(
        transport: &Transport,
        direction: Result<Direction>,
        memory: Memory,
    ) -> Result<Self> {
        let data = memory.bytes().into();
        // SAFETY: the memory is lent to nobody until the request has ended. If this is dropped first,
        // the memory is handed to the abandoned request.
        match direction.and_then(|direction| unsafe { direction.start(transport, data) }) {
            Ok(request) if request.was_instant() => Ok(Self { request: None, memory }),
            Ok(request) => Ok(Self { request: Some((transport.clone(), request)), memory }),
            Err(refusal) => Err(refusal.with_memory(vec![memory])),
        }
    }

    /// What a wait for it waits for.
    #[inline]
    pub fn watch(&self) -> Watch<'_> {
        self.request.as_ref().map_or(Watch::OVER, |(transport, it)| Watch::message(transport, it))
    }

    /// Waits for it, and takes its memory whatever the outcome.
    #[inline(always)]
    pub fn finish(&mut self) -> (Result<Status>, Memory) {
        let status = match self.request.take() {
            Some((transport, request)) => transport.finish(request),
            None => Ok(Status::default()),
        };
        (status, std::mem::replace(&mut self.memory, Memory::EMPTY))
    }
}

impl Drop for OneShot {
    #[inline]
    fn drop(&mut self) {
        if let Some((transport, request)) = self.request.take() {
            transport.give_up(request, std::mem::replace(&mut self.memory, Memory::EMPTY));
        }
    }
}

impl Transport {
    /// Cancels a receive that nothing has matched, and lets any other request finish with its `memory`.
    #[cold]
    pub(super) fn give_up(&self, request: Request, memory: Memory) {
        self.with(|worker| {
            worker.cancel(&request);
            worker.abandon(request, Box::new(memory));
        });
    }
}
