//! Sends that never wait, because they are copied, up to a limit on the bytes that are kept.
//!
//! Invariant: the copies are locked only inside the lock, and are in the order of their numbers.

use crate::{Data, Envelope, Raw, Request, Result, Transport, Worker, error};
use parking_lot::Mutex;
use std::collections::VecDeque;

/// Room for messages that have yet to leave. Dropping it lets them finish unattended.
pub struct SendBuffer {
    transport: Transport,
    capacity: usize,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    copies: VecDeque<Copy>,
    bytes: usize,
    /// How many messages have been sent.
    count: u64,
}

struct Copy {
    number: u64,
    request: Request,
    bytes: Vec<u8>,
}

impl Held {
    /// Frees the oldest copies, up to the first that has not gone; or, if `thorough`, all that have.
    fn reap(&mut self, worker: &mut Worker, thorough: bool) {
        for _ in 0..self.copies.len() {
            let is_gone = worker.is_complete(&self.copies[0].request);
            if !is_gone && !thorough {
                return;
            }
            let copy = self.copies.pop_front().expect("it was just looked at");
            if is_gone {
                worker.collect(copy.request);
                self.bytes -= copy.bytes.len();
            } else {
                self.copies.push_back(copy);
            }
        }
    }
}

impl SendBuffer {
    /// Room for `capacity` bytes, which are allocated as they are needed.
    pub fn new(transport: Transport, capacity: usize) -> Self {
        Self { transport, capacity, held: Mutex::default() }
    }

    /// Sends a copy of `data`, or fails with [`ErrorKind::Resource`](crate::ErrorKind) for want of room.
    ///
    /// # Safety
    /// `data` must be valid for reads during the call.
    pub unsafe fn send(&self, to: Envelope, data: &Data) -> Result<()> {
        let (size, capacity) = (data.size(), self.capacity);
        let full = |taken| {
            error!(
                Resource,
                "the message has {size} bytes, and the buffer {capacity}, of which {taken} are \
                 taken. Attach a larger one, or flush it first"
            )
        };
        let spare = capacity.checked_sub(size).ok_or_else(|| full(0))?;
        // SAFETY: the same contract.
        let bytes = unsafe { data.packed() }?;
        let send = |worker: &mut Worker| {
            let held = &mut *self.held.lock();
            held.reap(worker, held.bytes > spare);
            if held.bytes > spare {
                return Err(full(held.bytes));
            }
            // SAFETY: the vector, whose elements do not move, is kept for as long as the request.
            let request = unsafe { worker.start_send(to, Raw::of(&bytes).into(), false) }?;
            if !request.was_instant() {
                held.copies.push_back(Copy { number: held.count, request, bytes });
                (held.bytes, held.count) = (held.bytes + size, held.count + 1);
            }
            Ok(true)
        };
        self.transport.test(send).map(drop)
    }

    /// A mark that comes after every message so far.
    pub fn mark(&self) -> u64 {
        self.transport.with(|_| self.held.lock().count)
    }

    /// Whether the messages before `mark` have gone. Fails if one of them never will.
    pub fn is_flushed(&self, worker: &mut Worker, mark: u64) -> Result<bool> {
        let held = &mut *self.held.lock();
        held.reap(worker, false);
        let Some(oldest) = held.copies.front().filter(|copy| copy.number < mark) else {
            return Ok(true);
        };
        worker.check().and_then(|()| worker.check_hope(&oldest.request)).map(|()| false)
    }

    /// Waits until the messages before `mark` have gone.
    pub fn flush(&self, mark: u64) -> Result<()> {
        self.transport.wait(|worker| Ok(self.is_flushed(worker, mark)?.then_some(())))
    }
}

impl Drop for SendBuffer {
    fn drop(&mut self) {
        for Copy { request, bytes, .. } in self.held.get_mut().copies.drain(..) {
            self.transport.with(|worker| worker.abandon(request, Box::new(bytes)));
        }
    }
}
