//! Waiting for requests and testing them: one, any, some or all.

use super::{Operation, Request, State};
use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::error::Result;
use crate::handle::Handle;
use crate::job::{has_threads, running};
use crate::status::{OutStatus, Status};
use farside_transport::{StallTimer, Transport, Worker};
use std::ffi::c_int;

type Requests<'a> = &'a mut [Handle<Request>];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Look {
    /// Null, or persistent and not started.
    Inactive,
    Pending,
    /// Finishing it will not wait, though it may fail.
    Ready,
}

/// Where a request stands, with no progress made.
#[inline]
fn look(handle: Handle<Request>, transport: &Transport) -> Result<Look> {
    if handle == Handle::NULL {
        return Ok(Look::Inactive);
    }
    if handle == Request::DONE {
        return Ok(Look::Ready);
    }
    Ok(dispatch!(&mut *handle.named("request")?.state.lock(), operation => match () {
        () if !operation.is_active() => Look::Inactive,
        () if operation.is_over(transport) => Look::Ready,
        () => Look::Pending,
    }))
}

/// The first request that is ready, or else whether any is pending.
fn first_ready(requests: &[Handle<Request>], transport: &Transport) -> Result<Result<usize, bool>> {
    let mut any_pending = false;
    for (index, &handle) in requests.iter().enumerate() {
        match look(handle, transport)? {
            Look::Ready => return Ok(Ok(index)),
            found => any_pending |= found == Look::Pending,
        }
    }
    Ok(Err(any_pending))
}

/// Asks `done`, makes one round of progress, and asks again if anything has happened since. A failure
/// of the job shows when a request is finished.
#[inline]
fn test<R>(
    transport: &Transport,
    mut done: impl FnMut() -> Result<Option<R>>,
) -> Result<Option<R>> {
    let seen = transport.with(|worker| worker.events());
    let first = done()?;
    let is_idle = transport
        .test(|worker| Ok(first.is_some() || worker.events() != seen))
        .is_ok_and(|has_news| !has_news);
    if first.is_some() || is_idle { Ok(first) } else { done() }
}

/// The index of a request that is ready, or for which no wait can end. None if all are inactive.
fn await_any(requests: &[Handle<Request>], transport: &Transport) -> Result<Option<usize>> {
    let mut stall = StallTimer::default();
    loop {
        let seen = transport.with(|worker| worker.events());
        match first_ready(requests, transport)? {
            Ok(index) => return Ok(Some(index)),
            Err(false) => return Ok(None),
            Err(true) => {}
        }
        let changed = |worker: &mut Worker| {
            if worker.events() != seen {
                return Ok(Some(None));
            }
            Ok(first_of_the_hopeless(requests, worker).map(Some))
        };
        if let Ok(Some(index)) = transport.wait_on(&mut stall, changed) {
            return Ok(Some(index));
        }
    }
}

/// The first active request, if all of them are messages whose peers have finished without them.
/// Looking also asks for the help of those peers' libraries.
fn first_of_the_hopeless(requests: &[Handle<Request>], worker: &mut Worker) -> Option<usize> {
    let (mut first, mut hope) = (None, false);
    for (index, request) in requests.iter().enumerate().filter(|(_, it)| **it != Handle::NULL) {
        // The usual order is this lock and then the worker, so this must not wait for it.
        dispatch!(&mut *request.get().ok()?.state.try_lock()?, it => if it.is_active() {
            first = first.or(Some(index));
            hope |= it.has_hope(worker);
        });
    }
    first.filter(|_| !hope)
}

/// Finishes one request.
#[inline(always)]
fn finish(request: &mut Handle<Request>, transport: &Transport, status: OutStatus) -> Result<()> {
    if *request == Handle::NULL || *request == Request::DONE {
        *request = Handle::NULL;
        return status.give(Status::EMPTY);
    }
    finish_created(request, transport, status)
}

#[inline(never)]
fn finish_created(
    request: &mut Handle<Request>,
    transport: &Transport,
    status: OutStatus,
) -> Result<()> {
    // A wait that leaves the request unlocked lets another thread cancel it. A bad handle is
    // refused below.
    if has_threads() && matches!(look(*request, transport), Ok(Look::Pending)) {
        let _ = await_any(&[*request], transport);
    }
    status.report(Request::finish(request, transport))
}

/// Finishes the requests at `indices`, with one status for each.
fn finish_many(
    requests: Requests<'_>,
    indices: impl Iterator<Item = usize>,
    transport: &Transport,
    statuses: OutStatus,
) -> Result<()> {
    for_many(
        indices,
        statuses,
        #[inline(always)]
        |index, status| finish(&mut requests[index], transport, status),
    )
}

/// Gives `work` each index with the next of `statuses`. If any fails, the statuses say which.
#[inline]
pub(super) fn for_many(
    indices: impl Iterator<Item = usize>,
    statuses: OutStatus,
    mut work: impl FnMut(usize, OutStatus) -> Result<()>,
) -> Result<()> {
    // SAFETY: the program passes a status for each request, and no index comes twice.
    let status = |place| unsafe { statuses.nth(place) };
    let (mut failures, mut count) = (Vec::new(), 0);
    for index in indices {
        if let Err(error) = work(index, status(count)) {
            failures.push((count, index, error));
        }
        count += 1;
    }
    if !failures.is_empty() && !statuses.is_ignored() {
        (0..count).for_each(|place| status(place).set_error(MPI_SUCCESS));
        for (place, index, error) in &failures {
            status(*place).set_error(error.code(&format!("request {index}")));
        }
    }
    failures.into_iter().next().map_or(Ok(()), |(_, index, error)| Err(error.in_status(index)))
}

/// Finishes the request at `found`, if there is one, and tells the program which that was.
fn finish_any(
    requests: Requests<'_>,
    found: Option<usize>,
    transport: &Transport,
    index: Out<c_int>,
    status: OutStatus,
) -> Result<()> {
    index.set(found.map_or(MPI_UNDEFINED, |found| found as c_int));
    let mut nothing = Handle::NULL;
    finish(found.map_or(&mut nothing, |found| &mut requests[found]), transport, status)
}

/// Finishes the request at `first`, if there is one, and all later ones that are ready.
fn finish_some(
    requests: Requests<'_>,
    first: Option<usize>,
    transport: &Transport,
    (outcount, indices, statuses): (Out<c_int>, OutArray<c_int>, OutStatus),
) -> Result<()> {
    let ready = list_ready(requests, first, transport, outcount, indices)?;
    finish_many(requests, ready, transport, statuses)
}

/// Tells the program of the request at `first`, if there is one, and all later ones that are ready.
/// Returns their indices.
pub(super) fn list_ready(
    requests: &[Handle<Request>],
    first: Option<usize>,
    transport: &Transport,
    outcount: Out<c_int>,
    indices: OutArray<c_int>,
) -> Result<impl Iterator<Item = usize> + use<>> {
    let mut failure = None;
    let later = (first.map_or(requests.len(), |first| first + 1)..requests.len())
        .map_while(|index| {
            let found = look(requests[index], transport).map_err(|error| failure = Some(error));
            Some((index, found.ok()?))
        })
        .filter_map(|(index, found)| (found == Look::Ready).then_some(index));
    let ready = indices.keep(first.into_iter().chain(later).map(|index| index as c_int));
    failure.map_or(Ok(()), Err)?;
    outcount.set(if first.is_some() { ready.len() as c_int } else { MPI_UNDEFINED });
    Ok(ready.iter().map(|&index| index as usize))
}

/// Whether none is pending, after one round of progress.
pub(super) fn test_all(requests: &[Handle<Request>], transport: &Transport) -> Result<bool> {
    let mut settled = 0;
    let over = test(transport, || {
        while settled < requests.len() && look(requests[settled], transport)? != Look::Pending {
            settled += 1;
        }
        Ok((settled == requests.len()).then_some(()))
    });
    Ok(over?.is_some())
}

/// As [`await_any`] after one round of progress, unless all the active ones are still pending.
pub(super) fn test_any(
    requests: &[Handle<Request>],
    transport: &Transport,
) -> Result<Option<Option<usize>>> {
    test(transport, || {
        let found = first_ready(requests, transport)?;
        Ok((found != Err(true)).then(|| found.ok()))
    })
}

export!(
    fn MPI_Wait(request: &mut Handle<Request>, status: OutStatus) -> Result<()> {
        finish(request, &running()?.transport, status)
    }

    fn MPI_Test(request: &mut Handle<Request>, flag: Out<c_int>, status: OutStatus) -> Result<()> {
        let transport = &running()?.transport;
        let over = test_any(&[*request], transport)?.is_some();
        flag.set(over.into());
        if over { finish(request, transport, status) } else { Ok(()) }
    }

    fn MPI_Waitall(
        _count: c_int,
        #[len(_count)] requests: Requests<'_>,
        statuses: OutStatus,
    ) -> Result<()> {
        finish_many(requests, 0..requests.len(), &running()?.transport, statuses)
    }

    fn MPI_Testall(
        count: c_int,
        #[len(count)] requests: Requests<'_>,
        flag: Out<c_int>,
        statuses: OutStatus,
    ) -> Result<()> {
        let over = test_all(requests, &running()?.transport)?;
        flag.set(over.into());
        if over { MPI_Waitall(count, requests, statuses) } else { Ok(()) }
    }

    fn MPI_Waitany(
        _count: c_int,
        #[len(_count)] requests: Requests<'_>,
        index: Out<c_int>,
        status: OutStatus,
    ) -> Result<()> {
        let transport = &running()?.transport;
        let found = await_any(requests, transport)?;
        finish_any(requests, found, transport, index, status)
    }

    fn MPI_Testany(
        _count: c_int,
        #[len(_count)] requests: Requests<'_>,
        index: Out<c_int>,
        flag: Out<c_int>,
        status: OutStatus,
    ) -> Result<()> {
        let transport = &running()?.transport;
        let found = test_any(requests, transport)?;
        flag.set(found.is_some().into());
        match found {
            Some(found) => finish_any(requests, found, transport, index, status),
            None => index.give(MPI_UNDEFINED),
        }
    }

    fn MPI_Waitsome(
        _incount: c_int,
        #[len(_incount)] requests: Requests<'_>,
        outcount: Out<c_int>,
        #[len(_incount)] indices: OutArray<c_int>,
        statuses: OutStatus,
    ) -> Result<()> {
        let transport = &running()?.transport;
        // Without this, one that is ready would hide those whose data have arrived since.
        let _ = transport.test(|_| Ok(true));
        let first = await_any(requests, transport)?;
        finish_some(requests, first, transport, (outcount, indices, statuses))
    }

    fn MPI_Testsome(
        _incount: c_int,
        #[len(_incount)] requests: Requests<'_>,
        outcount: Out<c_int>,
        #[len(_incount)] indices: OutArray<c_int>,
        statuses: OutStatus,
    ) -> Result<()> {
        let transport = &running()?.transport;
        match test_any(requests, transport)? {
            Some(first) => finish_some(requests, first, transport, (outcount, indices, statuses)),
            None => outcount.give(0),
        }
    }
);
