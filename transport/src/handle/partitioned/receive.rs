//! The receiving end of a partitioned message. The sender's shape may arrive after a run has
//! started, so a task posts the receives.
//!
//! Invariant: the [`Intake`]'s mutex is taken only while the worker's lock is held.

use super::Shape;
use crate::{
    Aside, Data, Fit, Raw, Request, Result, Selector, Status, Task, TaskHandle, Transport, Worker,
    context_beside, error,
};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;

/// A partitioned receive. Its own partitions need not be the sender's.
pub struct PartitionedRecv {
    transport: Transport,
    intake: Arc<Mutex<Intake>>,
    poster: TaskHandle<Poster>,
    is_active: bool,
}

struct Intake {
    from: Selector,
    data: Data,
    /// Where the bytes land first, if `data` has gaps.
    staging: Vec<u8>,
    /// The receive request for the shape, until that has arrived, and the buffer that it arrives
    /// in.
    greeting: Option<Request>,
    shape: Vec<u64>,
    /// The status that every run reports. It is known once the shape has arrived.
    status: Status,
    /// The receives of the sender's partitions, once posted. One that has been stored is `None`.
    parts: Option<Vec<Option<Request>>>,
    /// How many of the first parts have been stored.
    settled: usize,
}

/// The task that posts a run's receives. It is active from the start of the run until they are
/// posted.
struct Poster(Arc<Mutex<Intake>>, bool);

impl Task for Poster {
    fn advance(&mut self, worker: &mut Worker) -> bool {
        self.1 = !self.0.lock().post(worker);
        !self.1
    }

    fn is_active(&self) -> bool {
        self.1
    }

    fn name_peers(&self, worker: &mut Worker) {
        self.0.lock().greeting.iter().for_each(|request| _ = worker.is_complete(request));
    }

    /// Leaves the receive of the shape posted, so that a later partitioned receive does not match
    /// this one's sender.
    fn end(&mut self, worker: &mut Worker) {
        let intake = &mut *self.0.lock();
        if let Some(request) = intake.greeting.take() {
            worker.abandon(request, Box::new(std::mem::take(&mut intake.shape)));
        }
    }
}

impl Intake {
    fn shape(&self) -> [usize; 3] {
        Shape::try_from(&self.shape[..]).expect("it is one").map(|it| u64::from_le(it) as usize)
    }

    /// The packed bytes that the sender's partition `index` fills, truncated to the receive buffer.
    fn place(&self, index: usize) -> Range<usize> {
        let [start, end] = [index, index + 1].map(|it| it.saturating_mul(self.shape()[2]));
        start.min(self.data.size())..end.min(self.data.size())
    }

    /// Posts the run's receives and returns true, if the shape has come.
    fn post(&mut self, worker: &mut Worker) -> bool {
        if let Some(request) = self.greeting.take_if(|it| worker.is_complete(it)) {
            self.status = worker.collect(request);
            let [_, count, len] = self.shape();
            self.status.sent = count.saturating_mul(len);
            self.status.received = self.status.sent.min(self.data.size());
        }
        if self.greeting.is_some() {
            return false;
        }
        let [number, count, _] = self.shape();
        let context = context_beside(self.from.context, Aside::Partitions(number as u64));
        let all = self.data.contiguous().unwrap_or(Raw::of_mut(&mut self.staging));
        let receive = |index| {
            let from = Selector { context, tag: Some(index as u32), ..self.from };
            let place = self.place(index);
            // SAFETY: the target is part of `data` or of the staging buffer. The caller of
            // `PartitionedRecv::new` keeps `data` writable during each run and waits for the run,
            // and the staging buffer is not freed before that. An error is ignored, because it
            // means that the worker has closed, which every later call reports.
            unsafe { worker.start_recv(from, all.slice(place.start, place.len()).into(), Fit::Cut) }
                .ok()
        };
        (self.parts, self.settled) = (Some((0..count.min(1 << 31)).map(receive).collect()), 0);
        true
    }

    /// Moves a partition that has arrived to its place, if it was staged.
    fn store(&mut self, index: usize) {
        if !self.staging.is_empty() {
            let place = self.place(index);
            let staged = Raw::new(self.staging.as_mut_ptr(), self.staging.len());
            // SAFETY: the caller of `PartitionedRecv::new` keeps `data` writable during the run.
            // This partition's receive is complete, so nothing writes its part of the staging
            // buffer.
            unsafe { self.data.unpack(place.start, staged.slice(place.start, place.len())) };
        }
    }

    /// The first of the sender's partitions in `range` that has not arrived. Fails if it never will.
    fn first_missing(&mut self, worker: &mut Worker, range: Range<usize>) -> Result<Option<usize>> {
        for index in range {
            let part = &mut self.parts.as_mut().expect("they are posted")[index];
            if let Some(request) = part.take_if(|it| worker.is_complete(it)) {
                worker.collect(request);
                self.store(index);
            } else if let Some(request) = part {
                return worker.check_hope(request).map(|()| Some(index));
            }
        }
        Ok(None)
    }

    /// How many receives the run has, once they are posted. Fails if they never will be.
    fn posted(&self, worker: &mut Worker) -> Result<Option<usize>> {
        worker.check()?;
        self.greeting.iter().try_for_each(|request| worker.check_hope(request))?;
        Ok(self.parts.as_ref().map(Vec::len))
    }
}

impl PartitionedRecv {
    /// Makes a partitioned receive. `from` must name both a rank and a tag.
    ///
    /// # Safety
    /// `data` must be valid for writes during each run, and a run must be waited for.
    pub unsafe fn new(transport: Transport, from: Selector, data: Data) -> Result<Self> {
        if from.peer.is_none() || from.tag.is_none() {
            return Err(error!(Argument, "a partitioned receive must name its source and its tag"));
        }
        let staged = if data.contiguous().is_some() { 0 } else { data.size() };
        let staging = bytemuck::try_zeroed_vec(staged)
            .map_err(|()| error!(Resource, "there is no memory to stage {staged} bytes in"))?;
        let mut shape = Shape::default().to_vec();
        let place = Raw::of_mut(bytemuck::cast_slice_mut(&mut shape)).into();
        let first =
            Selector { context: context_beside(from.context, Aside::PartitionShapes), ..from };
        // SAFETY: the target is the heap buffer of `shape`, which does not move with the vector.
        // The intake keeps it until the request ends, or hands it over with the abandoned request.
        let greeting =
            Some(transport.attempt(|it| unsafe { it.start_recv(first, place, Fit::Cut) })?);
        let (status, parts) = (Status::default(), None);
        let intake = Intake { from, data, staging, greeting, shape, status, parts, settled: 0 };
        let intake = Arc::new(Mutex::new(intake));
        let poster = TaskHandle::new(transport.clone(), Poster(intake.clone(), false));
        Ok(Self { transport, intake, poster, is_active: false })
    }

    /// Whether a run has been started and not waited for.
    pub fn is_active(&self) -> bool {
        self.is_active
    }

    /// Starts a run, unless one is under way.
    pub fn start(&mut self) {
        if !std::mem::replace(&mut self.is_active, true) {
            self.poster.with(Poster::advance);
        }
    }

    /// Makes one round of progress, and returns whether those packed bytes have been stored.
    pub fn has_arrived(&mut self, bytes: Range<usize>) -> Result<bool> {
        let look = |worker: &mut Worker| {
            let intake = &mut *self.intake.lock();
            let Some(count) = intake.posted(worker)? else { return Ok(false) };
            let range = match intake.shape()[2] {
                // Empty partitions cannot be told apart, so each stands for all.
                0 => 0..count,
                len => bytes.start / len..bytes.end.div_ceil(len).min(count),
            };
            Ok(intake.first_missing(worker, range)?.is_none())
        };
        if self.is_active { self.transport.test(look) } else { Ok(true) }
    }

    /// The status of the run, once all of it has been stored. Fails if it never will be.
    pub fn outcome(&mut self, worker: &mut Worker) -> Result<Option<Status>> {
        let intake = &mut *self.intake.lock();
        let Some(count) = intake.posted(worker)? else { return Ok(None) };
        intake.settled = intake.first_missing(worker, intake.settled..count)?.unwrap_or(count);
        Ok((intake.settled == count).then_some(intake.status))
    }

    /// Waits for the run, which must have been started. After an error too, it has ended.
    pub fn wait(&mut self) -> Result<Status> {
        assert!(std::mem::take(&mut self.is_active), "it has been started");
        let transport = self.transport.clone();
        let outcome = transport.wait(|worker| self.outcome(worker));
        let rest = self.poster.with(|poster, _| {
            poster.1 = false;
            poster.0.lock().parts.take()
        });
        // Receives are left over only after an error. Their own errors are ignored in favour of
        // that one.
        rest.into_iter().flatten().flatten().for_each(|request| _ = transport.finish(request));
        outcome
    }
}
