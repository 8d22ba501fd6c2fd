//! Progress for a list of requests, which may belong to several workers.

use super::Request;
use crate::handle::Handle;
use crate::job::Started;
use farside_transport::{StallTimer, Transport, WORKERS_MAX, Worker};

/// Some of a rank's workers, with a bit for each number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Workers(u32);

impl Workers {
    pub const FIRST: Self = Self(1);

    #[inline(always)]
    pub fn only(transport: &Transport) -> Self {
        Self(1 << transport.number())
    }

    pub fn all(job: &Started) -> Self {
        Self((1 << job.workers.len()) - 1)
    }

    /// Those of `requests`, or else the first. A bad handle is left for others to refuse.
    #[inline]
    fn of(requests: &[Handle<Request>], job: &Started) -> Self {
        if job.workers.len() == 1 {
            return Self::FIRST;
        }
        let created = requests.iter().filter(|handle| !handle.is_predefined());
        match created.filter_map(|it| it.get().ok()).fold(0, |bits, it| bits | it.workers.0) {
            0 => Self::FIRST,
            bits => Self(bits),
        }
    }

    #[inline(always)]
    pub fn has(self, worker: &Worker) -> bool {
        self.0 >> worker.number() & 1 != 0
    }

    /// The one with the lowest number.
    #[inline(always)]
    pub fn lowest(self, job: &Started) -> &Transport {
        &job.workers[self.0.trailing_zeros() as usize]
    }

    /// In order of their numbers.
    #[inline(always)]
    fn iter(self, job: &Started) -> impl Iterator<Item = &Transport> + Clone {
        let rest = |it: &Self| Some(Self(it.0 & (it.0 - 1))).filter(|rest| rest.0 != 0);
        std::iter::successors(Some(self), rest).map(|it| it.lowest(job))
    }
}

/// Makes one round of progress for `requests`. A failure of the job shows when one is finished.
#[inline]
pub fn progress(requests: &[Handle<Request>], job: &Started, is_idle: bool) {
    for transport in Workers::of(requests, job).iter(job) {
        let _ = transport.test(|_| Ok(!is_idle));
    }
}

/// A wait that looks at its requests again whenever something has happened on one of their workers.
pub struct Watch<'a> {
    job: &'a Started,
    workers: Workers,
    /// For each worker, its count of events before the last look.
    seen: [u64; WORKERS_MAX],
    stall: StallTimer,
}

impl<'a> Watch<'a> {
    #[inline]
    pub fn new(requests: &[Handle<Request>], job: &'a Started) -> Self {
        let workers = Workers::of(requests, job);
        Self { job, workers, seen: [0; WORKERS_MAX], stall: StallTimer::default() }
    }

    /// Call it before each look at the requests.
    #[inline]
    pub fn mark(&mut self) {
        for transport in self.workers.iter(self.job) {
            self.seen[transport.number()] = transport.with(|worker| worker.events());
        }
    }

    /// Makes one round of progress. Returns whether anything has happened since the mark, or the job
    /// has failed.
    #[inline]
    pub fn poll(&self, is_idle: bool) -> bool {
        let poll = |transport: &Transport| {
            let has_news =
                |worker: &mut Worker| Ok(!is_idle || worker.events() != self.seen[worker.number()]);
            transport.test(has_news).unwrap_or(true)
        };
        self.workers.iter(self.job).map(poll).fold(false, |any, it| any | it)
    }

    /// Returns true once something has happened since the mark, or the job has failed. Returns false
    /// once `has_hope` has been false of every worker.
    #[inline]
    pub fn wait(&mut self, mut has_hope: impl FnMut(&mut Worker) -> bool) -> bool {
        let mut hopeful = self.workers.0;
        let is_over = |worker: &mut Worker| {
            if worker.events() != self.seen[worker.number()] {
                return true;
            }
            let bit = 1 << worker.number();
            hopeful = if has_hope(worker) { hopeful | bit } else { hopeful & !bit };
            hopeful == 0
        };
        let (lowest, others) = (self.workers.lowest(self.job), self.workers.iter(self.job).skip(1));
        let _ = lowest.wait_among(others, &mut self.stall, is_over);
        hopeful != 0
    }
}
