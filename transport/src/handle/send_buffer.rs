//! Buffered sends, as in `MPI_Bsend`. They copy their data and so never wait, up to a limit on the
//! bytes that are kept.
//!
//! Invariant: a worker's queue of copies is locked only while that worker's lock is held, and is
//! ordered by their numbers.

use crate::{Data, Envelope, Raw, Request, Result, Transport, WORKERS_MAX, Worker, error};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Room for messages that have yet to leave, by any of a rank's workers. Dropping it lets them
/// finish unattended.
pub struct SendBuffer {
    transport: Transport,
    capacity: usize,
    /// The total size of the copies that are kept.
    taken: AtomicUsize,
    /// How many copies have been made.
    count: AtomicU64,
    /// The copies that are being sent, in one queue for each worker.
    copies: [Mutex<VecDeque<Copy>>; WORKERS_MAX],
}

struct Copy {
    number: u64,
    request: Request,
    bytes: Vec<u8>,
}

impl SendBuffer {
    /// Room for `capacity` bytes, which are allocated as they are needed.
    pub fn new(transport: Transport, capacity: usize) -> Self {
        let (taken, count, copies) = Default::default();
        Self { transport, capacity, taken, count, copies }
    }

    /// Frees the copies whose sends are complete. Unless it is `thorough`, it stops at the first
    /// that is not.
    fn reap(&self, worker: &mut Worker, thorough: bool) {
        let copies = &mut *self.copies[worker.number()].lock();
        for _ in 0..copies.len() {
            let is_gone = worker.is_complete(&copies[0].request);
            if !is_gone && !thorough {
                return;
            }
            let copy = copies.pop_front().expect("it was just looked at");
            if is_gone {
                worker.collect(copy.request);
                self.taken.fetch_sub(copy.bytes.len(), Relaxed);
            } else {
                copies.push_back(copy);
            }
        }
    }

    /// Runs `work` on each worker that may have copies, until it fails.
    fn try_for_each(&self, mut work: impl FnMut(&Transport) -> Result<()>) -> Result<()> {
        work(&self.transport).and_then(|()| self.transport.try_for_others(work))
    }

    /// Reserves `size` bytes. If there is no room, it frees the completed sends and tries once
    /// more.
    fn reserve(&self, size: usize) -> Result<()> {
        let capacity = self.capacity;
        let add = |taken: usize| taken.checked_add(size).filter(|&sum| sum <= capacity);
        if self.taken.fetch_update(Relaxed, Relaxed, add).is_ok() {
            return Ok(());
        }
        let reap = |worker: &mut Worker| {
            self.reap(worker, true);
            Ok(true)
        };
        self.try_for_each(|transport| transport.test(reap).map(drop))?;
        self.taken.fetch_update(Relaxed, Relaxed, add).map(drop).map_err(|taken| {
            error!(
                Resource,
                "the message has {size} bytes, and the buffer {capacity}, of which {taken} are \
                 taken. Attach a larger one, or flush it first"
            )
        })
    }

    /// Sends a copy of `data` by `transport`, or fails with
    /// [`ErrorKind::Resource`](crate::ErrorKind) for want of room.
    ///
    /// # Safety
    /// `data` must be valid for reads during the call.
    ///
    /// # Panics
    /// If `transport` is another job's.
    pub unsafe fn send(&self, transport: &Transport, to: Envelope, data: &Data) -> Result<()> {
        assert!(transport.is_sibling_of(&self.transport), "a buffer serves one job");
        let (size, mut is_kept) = (data.size(), false);
        let has_room = size <= self.capacity.saturating_sub(self.taken.load(Relaxed));
        if let Some(bytes) = data.contiguous().filter(|_| has_room)
            // SAFETY: the caller vouches for reads of `data`.
            && transport.attempt(|worker| unsafe { worker.try_send(to, bytes) })?
        {
            return Ok(());
        }
        self.reserve(size)?;
        // SAFETY: the caller guarantees that `data` is readable during this call.
        let sent = unsafe { data.packed() }.and_then(|bytes| {
            transport.test(|worker| {
                self.reap(worker, false);
                // SAFETY: the vector, whose elements do not move, is kept for as long as the request.
                let request = unsafe { worker.start_send(to, Raw::of(&bytes).into(), false) }?;
                is_kept = !request.was_instant();
                if is_kept {
                    let number = self.count.fetch_add(1, Relaxed);
                    self.copies[worker.number()].lock().push_back(Copy { number, request, bytes });
                }
                Ok(true)
            })
        });
        if !is_kept {
            self.taken.fetch_sub(size, Relaxed);
        }
        sent.map(drop)
    }

    /// Returns a mark that comes after every message sent so far, for a later flush.
    pub fn mark(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// Whether the messages of `worker` before `mark` have gone. Fails if one of them never will.
    pub fn is_flushed_on(&self, worker: &mut Worker, mark: u64) -> Result<bool> {
        self.reap(worker, false);
        let copies = self.copies[worker.number()].lock();
        let Some(oldest) = copies.front().filter(|copy| copy.number < mark) else {
            return Ok(true);
        };
        worker.check().and_then(|()| worker.check_hope(&oldest.request)).map(|()| false)
    }

    /// Whether the messages of all workers before `mark` have gone.
    pub fn is_flushed(&self, mark: u64) -> Result<bool> {
        let mut all = true;
        self.try_for_each(|it| {
            it.attempt(|worker| self.is_flushed_on(worker, mark)).map(|it| all &= it)
        })?;
        Ok(all)
    }

    /// Waits until the messages before `mark` have gone.
    pub fn flush(&self, mark: u64) -> Result<()> {
        self.try_for_each(|it| {
            it.wait(|worker| Ok(self.is_flushed_on(worker, mark)?.then_some(())))
        })
    }
}

impl Drop for SendBuffer {
    fn drop(&mut self) {
        let _ = self.try_for_each(|transport| {
            transport.with(|worker| {
                for Copy { request, bytes, .. } in self.copies[worker.number()].lock().drain(..) {
                    worker.abandon(request, Box::new(bytes));
                }
            });
            Ok(())
        });
    }
}
