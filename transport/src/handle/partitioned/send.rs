//! The sending end of a partitioned message.

use super::Shape;
use crate::{Aside, Data, Envelope, Request, Result, Transport, Worker, context_beside, error};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

enum Part {
    Unready,
    Sending(Request),
}

/// A partitioned send.
pub struct PartitionedSend {
    transport: Transport,
    to: Option<Envelope>,
    data: Vec<Data>,
    /// One for each partition during a run, and otherwise absent.
    parts: Option<Vec<Part>>,
    /// How many of the first parts are known to be complete.
    settled: usize,
}

impl PartitionedSend {
    /// A send of up to 2³¹ partitions of one size. With no envelope, they go nowhere.
    ///
    /// # Safety
    /// Each partition in `data` must be valid for reads from when it is marked ready until the run
    /// has been waited for.
    pub unsafe fn new(transport: Transport, to: Option<Envelope>, data: Vec<Data>) -> Result<Self> {
        static SENDS: AtomicU64 = AtomicU64::new(0);
        let (number, len) = (SENDS.fetch_add(1, Relaxed), data.first().map_or(0, Data::size));
        assert!(i32::try_from(data.len()).is_ok() && data.iter().all(|it| it.size() == len));
        let beside =
            |aside| to.map(|to| Envelope { context: context_beside(to.context, aside), ..to });
        if let Some(to) = beside(Aside::PartitionShapes) {
            let shape: Shape = [number, data.len() as u64, len as u64].map(u64::to_le);
            transport.send_detached(to, bytemuck::bytes_of(&shape).into())?;
        }
        Ok(Self { transport, to: beside(Aside::Partitions(number)), data, parts: None, settled: 0 })
    }

    /// Whether a run has been started and not waited for.
    pub fn is_active(&self) -> bool {
        self.parts.is_some()
    }

    /// Starts a run, unless one is under way. No partition is ready yet.
    pub fn start(&mut self) {
        self.parts.get_or_insert_with(|| self.data.iter().map(|_| Part::Unready).collect());
    }

    /// Sends those partitions. If any is out of range or has been sent in this run, it sends none.
    pub fn mark_ready(&mut self, partitions: impl Iterator<Item = usize> + Clone) -> Result<()> {
        let Some(parts) = &mut self.parts else {
            return Err(error!(Phase, "the partitioned send is not active. Start it first"));
        };
        let count = parts.len();
        for (done, index) in partitions.clone().enumerate() {
            let fault = match parts.get_mut(index) {
                Some(part @ Part::Unready) => {
                    *part = Part::Sending(Request::SENT);
                    continue;
                }
                Some(_) => error!(Argument, "partition {index} has been marked ready already"),
                None => error!(Argument, "there is no partition {index} among {count}"),
            };
            partitions.take(done).for_each(|index| parts[index] = Part::Unready);
            return Err(fault);
        }
        let Some(to) = self.to else { return Ok(()) };
        self.transport.attempt(|worker| {
            for index in partitions {
                let (to, data) = (Envelope { tag: index as u32, ..to }, self.data[index].clone());
                // SAFETY: the caller of `new` keeps this partition readable from now until the run
                // has been waited for, and that wait ends this request.
                parts[index] = Part::Sending(unsafe { worker.start_send(to, data, false) }?);
            }
            Ok(())
        })
    }

    /// A partition that the run still needs to be marked ready.
    pub fn unready(&self) -> Option<usize> {
        let mut rest = self.parts.iter().flatten().enumerate().skip(self.settled);
        rest.find(|(_, part)| matches!(part, Part::Unready)).map(|(index, _)| index)
    }

    /// Whether the sends of all partitions are complete. Fails if one never will be.
    pub fn is_over(&mut self, worker: &mut Worker) -> Result<bool> {
        worker.check()?;
        for part in self.parts.as_ref().map_or(&[][..], |parts| &parts[self.settled..]) {
            match part {
                Part::Sending(request) if worker.is_complete(request) => self.settled += 1,
                Part::Sending(request) => return worker.check_hope(request).map(|()| false),
                Part::Unready => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Waits for the run, if there is one. While a partition is not ready, it fails and the run stays.
    pub fn wait(&mut self) -> Result<()> {
        if let Some(index) = self.unready() {
            self.transport.attempt(|worker| worker.check())?;
            return Err(error!(Phase, "partition {index} is not ready. Mark all before waiting"));
        }
        self.settled = 0;
        let finish = |part| match part {
            Part::Sending(request) => self.transport.finish(request).map(drop),
            Part::Unready => Ok(()),
        };
        self.parts.take().into_iter().flatten().map(finish).fold(Ok(()), Result::and)
    }
}
