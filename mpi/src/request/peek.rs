//! Testing requests without ending them.

use super::complete::{for_many, list_ready, test_all, test_any};
use super::{Operation, Request, State};
use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::error::Result;
use crate::handle::Handle;
use crate::job::running;
use crate::status::{OutStatus, Status};
use std::ffi::c_int;

/// Stores the status of a request that is ready, inactive or null.
fn peek(handle: Handle<Request>, status: OutStatus) -> Result<()> {
    let mut found = Status::EMPTY;
    if handle != Handle::NULL {
        let (request, job) = (handle.named("request")?, running()?);
        let peeked = dispatch!(&mut *request.state.lock(), it => it.is_active().then(|| it.peek(request.transport(job))));
        found = peeked.unwrap_or(Ok(found)).map_err(|error| request.blame(error))?;
    }
    status.give(found)
}

export!(
    fn MPI_Request_get_status(
        request: Handle<Request>,
        flag: Out<c_int>,
        status: OutStatus,
    ) -> Result<()> {
        let over = test_all(&[request], running()?)?;
        flag.set(over.into());
        if over { peek(request, status) } else { Ok(()) }
    }

    fn MPI_Request_get_status_all(
        _count: c_int,
        #[len(_count)] requests: &[Handle<Request>],
        flag: Out<c_int>,
        statuses: OutStatus,
    ) -> Result<()> {
        let over = test_all(requests, running()?)?;
        flag.set(over.into());
        let count = if over { requests.len() } else { 0 };
        for_many(0..count, statuses, |index, status| peek(requests[index], status))
    }

    fn MPI_Request_get_status_any(
        _count: c_int,
        #[len(_count)] requests: &[Handle<Request>],
        index: Out<c_int>,
        flag: Out<c_int>,
        status: OutStatus,
    ) -> Result<()> {
        let found = test_any(requests, running()?)?;
        flag.set(found.is_some().into());
        index.set(found.flatten().map_or(MPI_UNDEFINED, |found| found as c_int));
        found.map_or(Ok(()), |found| peek(found.map_or(Handle::NULL, |it| requests[it]), status))
    }

    fn MPI_Request_get_status_some(
        _incount: c_int,
        #[len(_incount)] requests: &[Handle<Request>],
        outcount: Out<c_int>,
        #[len(_incount)] indices: OutArray<c_int>,
        statuses: OutStatus,
    ) -> Result<()> {
        let job = running()?;
        let Some(first) = test_any(requests, job)? else { return outcount.give(0) };
        let ready = list_ready(requests, first, job, outcount, indices)?;
        for_many(ready, statuses, |index, status| peek(requests[index], status))
    }
);
