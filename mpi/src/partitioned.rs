//! Partitioned sends and receives.

use crate::argument::Out;
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::error::Result;
use crate::handle::Handle;
use crate::info::Info;
use crate::job::{has_threads, running};
use crate::message::{Outcome, envelope, received, selector};
use crate::request::{Operation, Request};
use crate::status::Status;
use farside_transport::{PartitionedRecv, PartitionedSend, Transport, Worker};
use std::ffi::{c_int, c_void};

/// The library keeps a record of each partition of a send.
const SEND_PARTITIONS_MAX: usize = 1 << 24;

impl Operation for PartitionedSend {
    fn is_active(&self) -> bool {
        self.is_active()
    }

    fn is_over(&mut self, transport: &Transport) -> bool {
        transport.with(|worker| self.is_over(worker)).unwrap_or(true)
    }

    fn finish(&mut self, _: &Transport) -> Outcome {
        (Status::EMPTY, self.wait().map_err(Into::into))
    }

    fn has_hope(&mut self, worker: &mut Worker) -> bool {
        self.is_over(worker).is_ok() && (has_threads() || self.unready().is_none())
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&mut self, _: &Transport) -> Result<()> {
        self.start();
        Ok(())
    }
}

struct Receive {
    /// Absent for `MPI_PROC_NULL`.
    inner: Option<PartitionedRecv>,
    partitions: usize,
    /// The bytes in each.
    len: usize,
    is_active: bool,
}

impl Receive {
    /// Its status, once the run is over.
    fn look(&mut self, worker: &mut Worker) -> farside_transport::Result<Option<Status>> {
        let Some(inner) = &mut self.inner else { return Ok(Some(Status::FROM_NOBODY)) };
        Ok(inner.outcome(worker)?.as_ref().map(Status::of))
    }
}

impl Operation for Receive {
    fn is_active(&self) -> bool {
        self.is_active
    }

    fn is_over(&mut self, transport: &Transport) -> bool {
        !matches!(transport.with(|worker| self.look(worker)), Ok(None))
    }

    fn finish(&mut self, _: &Transport) -> Outcome {
        match (std::mem::take(&mut self.is_active), &mut self.inner) {
            (true, Some(inner)) => received(inner.wait()),
            (true, None) => (Status::FROM_NOBODY, Ok(())),
            (false, _) => (Status::EMPTY, Ok(())),
        }
    }

    fn peek(&mut self, transport: &Transport) -> Result<Status> {
        Ok(transport.attempt(|worker| self.look(worker))?.unwrap_or(Status::EMPTY))
    }

    fn has_hope(&mut self, worker: &mut Worker) -> bool {
        self.look(worker).is_ok()
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&mut self, _: &Transport) -> Result<()> {
        self.inner.iter_mut().for_each(PartitionedRecv::start);
        self.is_active = true;
        Ok(())
    }
}

fn natural(number: c_int, name: &str) -> Result<usize> {
    number.try_into().map_err(|_| error!(MPI_ERR_ARG, "`{name}` cannot be {number}"))
}

fn mark_ready(
    request: &Request,
    lowest: c_int,
    partitions: impl Iterator<Item = c_int> + Clone,
) -> Result<()> {
    request.with("a partitioned send", |send: &mut PartitionedSend| {
        natural(lowest, "partition")?;
        Ok(send.mark_ready(partitions.map(|partition| partition as usize))?)
    })?;
    if has_threads() {
        request.transport(running()?).wake();
    }
    Ok(())
}

export!(
    fn MPI_Psend_init(
        buf: *const c_void,
        partitions: c_int,
        count: i64,
        datatype: &Datatype,
        dest: c_int,
        tag: c_int,
        comm: &Comm,
        info: Handle<Info>,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        Info::hints(info)?;
        let (partitions, to) = (natural(partitions, "partitions")?, envelope(comm, dest, tag)?);
        if partitions > SEND_PARTITIONS_MAX {
            return Err(error!(
                MPI_ERR_ARG,
                "`partitions` is {partitions}, over {SEND_PARTITIONS_MAX}. Make them larger"
            ));
        }
        let first = Buffer::new(buf, if partitions == 0 { 0 } else { count }, datatype)?;
        first.times(partitions).data()?;
        let data = (0..partitions).map(|index| first.block(index)).collect::<Result<_>>()?;
        // SAFETY: the standard has the program leave a ready partition alone until the run completes.
        let send = unsafe { PartitionedSend::new(comm.team().transport().clone(), to, data) }?;
        request.give(Request::of(comm, send)?)
    }

    fn MPI_Precv_init(
        buf: *mut c_void,
        partitions: c_int,
        count: i64,
        datatype: &Datatype,
        source: c_int,
        tag: c_int,
        comm: &Comm,
        info: Handle<Info>,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        Info::hints(info)?;
        let (partitions, from) = (natural(partitions, "partitions")?, selector(comm, source, tag)?);
        let first = Buffer::new(buf, if partitions == 0 { 0 } else { count }, datatype)?;
        let (data, len) = (first.times(partitions).data()?, first.data()?.size());
        let transport = comm.team().transport().clone();
        // SAFETY: the standard has the program leave its buffer alone during a run, and a request
        // that is active cannot be freed.
        let inner =
            from.map(|from| unsafe { PartitionedRecv::new(transport, from, data) }).transpose()?;
        request.give(Request::of(comm, Receive { inner, partitions, len, is_active: false })?)
    }

    fn MPI_Pready(partition: c_int, request: &Request) -> Result<()> {
        MPI_Pready_list(1, &[partition], request)
    }

    fn MPI_Pready_range(
        partition_low: c_int,
        partition_high: c_int,
        request: &Request,
    ) -> Result<()> {
        mark_ready(request, partition_low, partition_low..=partition_high)
    }

    fn MPI_Pready_list(
        _length: c_int,
        #[len(_length)] partitions: &[c_int],
        request: &Request,
    ) -> Result<()> {
        mark_ready(
            request,
            partitions.iter().copied().min().unwrap_or(0),
            partitions.iter().copied(),
        )
    }

    fn MPI_Parrived(request: Handle<Request>, partition: c_int, flag: Out<c_int>) -> Result<()> {
        if request == Handle::NULL {
            return flag.give(true.into());
        }
        request.named("request")?.with("a partitioned receive", |receive: &mut Receive| {
            let Receive { inner, partitions, len, .. } = receive;
            let index = natural(partition, "partition")?;
            if index >= *partitions {
                return Err(error!(
                    MPI_ERR_ARG,
                    "there is no partition {index} among {partitions}"
                ));
            }
            let bytes = index * *len..(index + 1) * *len;
            flag.give(inner.as_mut().map_or(Ok(true), |it| it.has_arrived(bytes))?.into())
        })
    }
);
