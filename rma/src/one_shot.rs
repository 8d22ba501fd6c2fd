//! A send or receive that owns its container, and runs once.

use crate::Storage;
use farside_transport::{Direction, Error, Memory, Request, Result, Status, Transport};
use farside_transport::{Watch, already_concluded};

/// Its value `B` is the container, or for a receive a pair of that and a place for the status.
///
/// Dropping it never waits: a receive that nothing has matched is cancelled, and anything else finishes
/// unattended.
pub struct OneShot<B> {
    /// Present until it is taken.
    value: Option<B>,
    /// Present while the container's bytes may be in use.
    run: Option<(Transport, Request)>,
    into_memory: fn(B) -> Memory,
}

// SAFETY: both constructors take a `Storage`, which owns plain bytes and belongs to no thread. All
// else in a value is `Send`, by the bound of `paired`.
unsafe impl<B> Send for OneShot<B> {}
// SAFETY: through a shared reference, one can only see whether the value is there.
unsafe impl<B> Sync for OneShot<B> {}

/// The same error, from which the program can take `storage` back.
#[cold]
pub fn giving_back<T, S: Storage<T>>(error: Error, storage: S) -> Error {
    let memory = storage.into_memory();
    error.giving_back(|| S::from_memory(memory))
}

impl<S> OneShot<S> {
    /// Starts it on all of `storage`. An error has that.
    #[inline(always)]
    pub fn alone<T>(transport: &Transport, direction: Result<Direction>, storage: S) -> Result<Self>
    where
        S: Storage<T>,
    {
        // SAFETY: the value is the container itself, and `into_memory` keeps its bytes.
        unsafe { Self::start(transport, (direction, storage), |it| it, S::into_memory) }
    }
}

impl<S, X: Copy + Send> OneShot<(S, X)> {
    /// As [`OneShot::alone`], with `other` beside the container.
    #[inline(always)]
    pub fn paired<T>(
        transport: &Transport,
        direction: Result<Direction>,
        (storage, other): (S, X),
    ) -> Result<Self>
    where
        S: Storage<T>,
    {
        let into_memory = |(storage, _): (S, X)| storage.into_memory();
        // SAFETY: the pair holds the container, and `into_memory` keeps its bytes. `X` has no
        // destructor that could panic.
        unsafe { Self::start(transport, (direction, storage), |it| (it, other), into_memory) }
    }
}

impl<B> OneShot<B> {
    /// # Safety
    /// `wrap` and `into_memory` must keep the container's bytes alive and untouched, and not panic.
    #[inline(always)]
    unsafe fn start<T, S: Storage<T>>(
        transport: &Transport,
        (direction, mut storage): (Result<Direction>, S),
        wrap: impl FnOnce(S) -> B,
        into_memory: fn(B) -> Memory,
    ) -> Result<Self> {
        let started = match direction {
            // SAFETY: the bytes stay in place when their container moves, and nobody gets at it until
            // the request has ended. If this is dropped first, the abandoned request takes them over.
            Ok(direction) => unsafe { direction.start(transport, storage.bytes().into()) },
            Err(refusal) => Err(refusal),
        };
        let run = match started {
            Ok(request) if request.was_instant() => None,
            Ok(request) => Some((transport.clone(), request)),
            Err(refusal) => return Err(giving_back(refusal, storage)),
        };
        Ok(Self { value: Some(wrap(storage)), run, into_memory })
    }

    /// What a wait for it waits for, unless its value has been taken.
    #[inline]
    pub fn watch(&self) -> Option<Watch<'_>> {
        match &self.run {
            Some((transport, request)) => Some(Watch::message(transport, request)),
            None => self.value.is_some().then_some(Watch::OVER),
        }
    }

    /// Whether it was over as soon as it started, or has been waited for.
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.run.is_none()
    }

    /// Waits for it, and takes its value whatever the outcome. It fails if that has been taken.
    #[inline(always)]
    pub fn finish(&mut self) -> Result<(Result<Status>, B)> {
        let status = match self.run.take() {
            Some((transport, request)) => transport.finish(request),
            None => Ok(Status::default()),
        };
        Ok((status, self.value.take().ok_or_else(already_concluded)?))
    }
}

impl<B> Drop for OneShot<B> {
    #[inline]
    fn drop(&mut self) {
        if let Some((transport, request)) = self.run.take()
            && let Some(value) = self.value.take()
        {
            transport.give_up(request, (self.into_memory)(value));
        }
    }
}
