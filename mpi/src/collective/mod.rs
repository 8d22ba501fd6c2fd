//! Collectives, blocking and persistent. Both forms of a call check their arguments in one place.
//! No hint changes a plan, so an info argument is only checked.

mod arguments;
mod persistent;

pub use persistent::Persistent;

use crate::argument::Out;
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::error::Result;
use crate::handle::Handle;
use crate::info::Info;
use crate::op::Operation;
use crate::request::Request;
use arguments::{Allgather, Allreduce, Broadcast, Exchange};
use farside_collectives::Collective;
use std::ffi::{c_int, c_void};

export!(
    fn MPI_Barrier(comm: &Comm) -> Result<()> {
        Ok(comm.team().barrier()?)
    }

    fn MPI_Barrier_init(
        comm: &Comm,
        info: Handle<Info>,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        Info::hints(info)?;
        request.give(Persistent::plan(comm, Collective::Barrier, Vec::new(), Vec::new())?)
    }

    fn MPI_Bcast<N>(
        buffer: *mut c_void,
        count: N,
        datatype: &Datatype,
        root: c_int,
        comm: &Comm,
    ) -> Result<()> {
        Broadcast::new(Buffer::new(buffer, count, datatype)?, root, comm)?.run(comm)
    }

    fn MPI_Bcast_init<N>(
        buffer: *mut c_void,
        count: N,
        datatype: &Datatype,
        root: c_int,
        comm: &Comm,
        info: Handle<Info>,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        Info::hints(info)?;
        request.give(Broadcast::new(Buffer::new(buffer, count, datatype)?, root, comm)?.plan(comm)?)
    }

    fn MPI_Allgather<N>(
        sendbuf: *const c_void,
        sendcount: N,
        sendtype: Handle<Datatype>,
        recvbuf: *mut c_void,
        recvcount: N,
        recvtype: &Datatype,
        comm: &Comm,
    ) -> Result<()> {
        let recv = Buffer::new(recvbuf, recvcount, recvtype)?;
        Allgather::new((sendbuf, sendcount, sendtype), recv, comm)?.run(comm)
    }

    fn MPI_Allgather_init<N>(
        sendbuf: *const c_void,
        sendcount: N,
        sendtype: Handle<Datatype>,
        recvbuf: *mut c_void,
        recvcount: N,
        recvtype: &Datatype,
        comm: &Comm,
        info: Handle<Info>,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        Info::hints(info)?;
        let recv = Buffer::new(recvbuf, recvcount, recvtype)?;
        request.give(Allgather::new((sendbuf, sendcount, sendtype), recv, comm)?.plan(comm)?)
    }

    fn MPI_Allreduce<N>(
        sendbuf: *const c_void,
        recvbuf: *mut c_void,
        count: N,
        datatype: &Datatype,
        op: &Operation,
        comm: &Comm,
    ) -> Result<()> {
        Allreduce::new(sendbuf, Buffer::new(recvbuf, count, datatype)?, op)?.run(comm)
    }

    fn MPI_Allreduce_init<N>(
        sendbuf: *const c_void,
        recvbuf: *mut c_void,
        count: N,
        datatype: &Datatype,
        op: &Operation,
        comm: &Comm,
        info: Handle<Info>,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        Info::hints(info)?;
        request
            .give(Allreduce::new(sendbuf, Buffer::new(recvbuf, count, datatype)?, op)?.plan(comm)?)
    }

    fn MPI_Neighbor_alltoall<N>(
        sendbuf: *const c_void,
        sendcount: N,
        sendtype: &Datatype,
        recvbuf: *mut c_void,
        recvcount: N,
        recvtype: &Datatype,
        comm: &Comm,
    ) -> Result<()> {
        Exchange::new((sendbuf, sendcount, sendtype), (recvbuf, recvcount, recvtype), comm)?
            .run(comm)
    }

    fn MPI_Neighbor_alltoall_init<N>(
        sendbuf: *const c_void,
        sendcount: N,
        sendtype: &Datatype,
        recvbuf: *mut c_void,
        recvcount: N,
        recvtype: &Datatype,
        comm: &Comm,
        info: Handle<Info>,
        request: Out<Handle<Request>>,
    ) -> Result<()> {
        Info::hints(info)?;
        let exchange =
            Exchange::new((sendbuf, sendcount, sendtype), (recvbuf, recvcount, recvtype), comm)?;
        request.give(exchange.plan(comm)?)
    }
);
