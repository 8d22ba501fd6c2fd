//! A send or receive that owns its memory, so it can outlive a call and be started again.

use crate::{Data, Envelope, Fit, Memory, Request, Result, Selector, Status, Transport};
use crate::{Watch, error};
use farside_datatype::Layout;
use std::mem::ManuallyDrop;

/// What a [`Transfer`] does each time that it is started.
#[derive(Clone, Copy, Debug)]
pub enum Direction {
    /// Sends, and if synchronous completes only once a receive has matched it.
    Send {
        /// Where to.
        to: Envelope,
        /// Whether the send is synchronous.
        synchronous: bool,
    },
    /// Receives.
    Recv(Selector, Fit),
}

impl Direction {
    /// Starts a send or receive of `data`. It never waits.
    ///
    /// # Safety
    /// Until the request has ended, `data` must be valid for reads, and if it is received for writes.
    #[inline(always)]
    pub unsafe fn start(self, transport: &Transport, data: Data) -> Result<Request> {
        // With no drop to run on a panic, what the closure holds can stay in registers.
        let data = ManuallyDrop::new(data);
        // SAFETY: the caller keeps the data valid for as long as the request lasts.
        transport.attempt(
            #[inline(always)]
            move |worker| unsafe {
                let data = ManuallyDrop::into_inner(data);
                match self {
                    Self::Send { to, synchronous } => worker.start_send(to, data, synchronous),
                    Self::Recv(from, fit) => worker.start_recv(from, data, fit),
                }
            },
        )
    }
}

/// A persistent send or receive. Dropping it never waits: a receive that nothing has matched is
/// cancelled, and anything else finishes unattended.
pub struct Transfer {
    transport: Transport,
    direction: Direction,
    memory: Memory,
    data: Data,
    request: Option<Request>,
    last: Status,
}

impl Transfer {
    /// An idle transfer of all of `memory`.
    pub fn new(transport: Transport, direction: Direction, memory: Memory) -> Self {
        let data = memory.bytes().into();
        Self { transport, direction, memory, data, request: None, last: Status::default() }
    }

    fn check_idle(&self, call: &str) -> Result<()> {
        match self.request {
            Some(_) => Err(error!(Phase, "{call} is not allowed after start: call wait first")),
            None => Ok(()),
        }
    }

    /// From now on, transfers one instance of `layout` at the start of the memory.
    pub fn set_layout(&mut self, layout: &Layout) -> Result<()> {
        self.check_idle("set_layout")?;
        self.data = Data::within(self.memory.bytes(), Some(layout))?;
        Ok(())
    }

    /// The memory, while it is idle.
    #[inline]
    pub fn buf(&mut self) -> Result<&mut [u8]> {
        self.check_idle("buf")?;
        Ok(self.memory.as_mut_slice())
    }

    /// Starts it. It never waits.
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        self.check_idle("start")?;
        let data = self.data.clone();
        // SAFETY: `data` lies in `self.memory`, which `buf` does not lend while a request is
        // active. If the transfer is dropped first, the memory is handed to the abandoned request.
        self.request = Some(unsafe { self.direction.start(&self.transport, data) }?);
        Ok(())
    }

    /// Makes one round of progress, and returns whether [`Transfer::wait`] would return at once.
    pub fn test(&mut self) -> Result<bool> {
        self.request.as_ref().map_or(Ok(true), |request| {
            self.transport.test(|e| Ok(e.is_complete(request) || e.check_hope(request).is_err()))
        })
    }

    /// What a wait for it waits for, unless it is idle.
    #[inline]
    pub fn watch(&self) -> Option<Watch<'_>> {
        self.request.as_ref().map(|request| Watch::message(&self.transport, request))
    }

    /// Waits until it is idle, and returns the last status. It is idle after an error too.
    #[inline]
    pub fn wait(&mut self) -> Result<Status> {
        if let Some(request) = self.request.take() {
            self.last = self.transport.finish(request)?;
        }
        Ok(self.last)
    }

    /// Waits until it is idle, and gives the memory back whatever the outcome.
    #[inline]
    pub fn into_memory(mut self) -> (Result<Status>, Memory) {
        (self.wait(), std::mem::replace(&mut self.memory, Memory::EMPTY))
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if let Some(request) = self.request.take() {
            let memory = std::mem::replace(&mut self.memory, Memory::EMPTY);
            self.transport.give_up(request, memory);
        }
    }
}

impl Transport {
    /// Cancels a receive that nothing has matched, and lets any other request finish with its `memory`.
    #[cold]
    pub fn give_up(&self, request: Request, memory: Memory) {
        self.with(|worker| {
            worker.cancel(&request);
            worker.abandon(request, Box::new(memory));
        });
    }
}
