//! Waiting for requests and testing them: one, any, some or all.

use super::{Operation, Request, State, Watch, progress};
use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::error::Result;
use crate::handle::Handle;
use crate::job::{Started, has_threads, running};
use crate::status::{OutStatus, Status};
use farside_transport::Worker;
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
#[inline(always)]
fn look(handle: Handle<Request>, job: &Started) -> Result<Look> {
    if handle == Handle::NULL {
        return Ok(Look::Inactive);
    }
    if handle == Request::DONE {
        return Ok(Look::Ready);
    }
    let request = handle.named("request")?;
    Ok(dispatch!(&mut *request.state.lock(), operation => match () {
        () if !operation.is_active() => Look::Inactive,
        () if operation.is_over(request.transport(job)) => Look::Ready,
        () => Look::Pending,
    }))
}

/// The first request that is ready, or else the first that is pending, if any.
fn first_ready(
    requests: &[Handle<Request>],
    job: &Started,
) -> Result<Result<usize, Option<usize>>> {
    let mut pending = None;
    for (index, &handle) in requests.iter().enumerate() {
        match look(handle, job)? {
            Look::Ready => return Ok(Ok(index)),
            Look::Pending => pending = pending.or(Some(index)),
            Look::Inactive => {}
        }
    }
    Ok(Err(pending))
}

/// Asks `done`, makes one round of progress, and asks again if anything has happened since.
#[inline]
fn test<R>(
    requests: &[Handle<Request>],
    job: &Started,
    mut done: impl FnMut() -> Result<Option<R>>,
) -> Result<Option<R>> {
    let mut watch = Watch::new(requests, job);
    watch.mark();
    let first = done()?;
    let has_news = watch.poll(first.is_none());
    if first.is_none() && has_news { done() } else { Ok(first) }
}

/// The index of a request that is ready, or for which no wait can end. None if all are inactive.
fn await_any(requests: &[Handle<Request>], job: &Started) -> Result<Option<usize>> {
    /// Most waits are shorter than this many polls, and need not ask each request for its hope.
    const TRUSTING: u32 = 32;
    let (mut watch, mut polls) = (Watch::new(requests, job), 0..TRUSTING);
    let mut has_hope = |worker: &mut Worker| polls.next().is_some() || has_hope(requests, worker);
    loop {
        watch.mark();
        match first_ready(requests, job)? {
            Ok(index) => return Ok(Some(index)),
            Err(Some(_)) if watch.wait(&mut has_hope) => {}
            Err(hopeless) => return Ok(hopeless),
        }
    }
}

/// Whether any active request of `worker` is not a message whose peer has finished without it.
/// Looking also asks for the help of those peers' libraries.
fn has_hope(requests: &[Handle<Request>], worker: &mut Worker) -> bool {
    let mut hope = false;
    for request in requests.iter().filter(|it| **it != Handle::NULL) {
        let Ok(request) = request.get() else { return true };
        if request.workers.has(worker) {
            // The usual order is this lock and then the worker, so this must not wait for it.
            let Some(mut state) = request.state.try_lock() else { return true };
            hope |= dispatch!(&mut *state, it => it.is_active() && it.has_hope(worker));
        }
    }
    hope
}

/// Finishes one request.
#[inline(always)]
fn finish(request: &mut Handle<Request>, job: &Started, status: OutStatus) -> Result<()> {
    if *request == Handle::NULL || *request == Request::DONE {
        *request = Handle::NULL;
        return status.give(Status::EMPTY);
    }
    finish_created(request, job, status)
}

#[inline(never)]
fn finish_created(request: &mut Handle<Request>, job: &Started, status: OutStatus) -> Result<()> {
    // A wait that leaves the request unlocked lets another thread cancel it. A bad handle is
    // refused below.
    if has_threads() && matches!(look(*request, job), Ok(Look::Pending)) {
        let _ = await_any(&[*request], job);
    }
    status.report(Request::finish(request, job))
}

/// Finishes the requests at `indices`, with one status for each.
fn finish_many(
    requests: Requests<'_>,
    indices: impl Iterator<Item = usize>,
    job: &Started,
    statuses: OutStatus,
) -> Result<()> {
    for_many(
        indices,
        statuses,
        #[inline(always)]
        |index, status| finish(&mut requests[index], job, status),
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
    job: &Started,
    index: Out<c_int>,
    status: OutStatus,
) -> Result<()> {
    index.set(found.map_or(MPI_UNDEFINED, |found| found as c_int));
    let mut nothing = Handle::NULL;
    finish(found.map_or(&mut nothing, |found| &mut requests[found]), job, status)
}

/// Finishes the request at `first`, if there is one, and all later ones that are ready.
fn finish_some(
    requests: Requests<'_>,
    first: Option<usize>,
    job: &Started,
    (outcount, indices, statuses): (Out<c_int>, OutArray<c_int>, OutStatus),
) -> Result<()> {
    let ready = list_ready(requests, first, job, outcount, indices)?;
    finish_many(requests, ready, job, statuses)
}

/// Tells the program of the request at `first`, if there is one, and all later ones that are ready.
/// Returns their indices.
pub(super) fn list_ready(
    requests: &[Handle<Request>],
    first: Option<usize>,
    job: &Started,
    outcount: Out<c_int>,
    indices: OutArray<c_int>,
) -> Result<impl Iterator<Item = usize> + use<>> {
    let mut failure = None;
    let later = (first.map_or(requests.len(), |first| first + 1)..requests.len())
        .map_while(|index| {
            let found = look(requests[index], job).map_err(|error| failure = Some(error));
            Some((index, found.ok()?))
        })
        .filter_map(|(index, found)| (found == Look::Ready).then_some(index));
    let ready = indices.keep(first.into_iter().chain(later).map(|index| index as c_int));
    failure.map_or(Ok(()), Err)?;
    outcount.set(if first.is_some() { ready.len() as c_int } else { MPI_UNDEFINED });
    Ok(ready.iter().map(|&index| index as usize))
}

/// Whether none is pending, after one round of progress.
pub(super) fn test_all(requests: &[Handle<Request>], job: &Started) -> Result<bool> {
    let mut settled = 0;
    let over = test(requests, job, || {
        while settled < requests.len() && look(requests[settled], job)? != Look::Pending {
            settled += 1;
        }
        Ok((settled == requests.len()).then_some(()))
    });
    Ok(over?.is_some())
}

/// As [`await_any`] after one round of progress, unless all the active ones are still pending.
pub(super) fn test_any(
    requests: &[Handle<Request>],
    job: &Started,
) -> Result<Option<Option<usize>>> {
    test(requests, job, || {
        let found = first_ready(requests, job)?;
        Ok((!matches!(found, Err(Some(_)))).then(|| found.ok()))
    })
}

export!(
    fn MPI_Wait(request: &mut Handle<Request>, status: OutStatus) -> Result<()> {
        finish(request, running()?, status)
    }

    fn MPI_Test(request: &mut Handle<Request>, flag: Out<c_int>, status: OutStatus) -> Result<()> {
        let job = running()?;
        let over = test_any(&[*request], job)?.is_some();
        flag.set(over.into());
        if over { finish(request, job, status) } else { Ok(()) }
    }

    fn MPI_Waitall(
        _count: c_int,
        #[len(_count)] requests: Requests<'_>,
        statuses: OutStatus,
    ) -> Result<()> {
        finish_many(requests, 0..requests.len(), running()?, statuses)
    }

    fn MPI_Testall(
        count: c_int,
        #[len(count)] requests: Requests<'_>,
        flag: Out<c_int>,
        statuses: OutStatus,
    ) -> Result<()> {
        let over = test_all(requests, running()?)?;
        flag.set(over.into());
        if over { MPI_Waitall(count, requests, statuses) } else { Ok(()) }
    }

    fn MPI_Waitany(
        _count: c_int,
        #[len(_count)] requests: Requests<'_>,
        index: Out<c_int>,
        status: OutStatus,
    ) -> Result<()> {
        let job = running()?;
        let found = await_any(requests, job)?;
        finish_any(requests, found, job, index, status)
    }

    fn MPI_Testany(
        _count: c_int,
        #[len(_count)] requests: Requests<'_>,
        index: Out<c_int>,
        flag: Out<c_int>,
        status: OutStatus,
    ) -> Result<()> {
        let job = running()?;
        let found = test_any(requests, job)?;
        flag.set(found.is_some().into());
        match found {
            Some(found) => finish_any(requests, found, job, index, status),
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
        let job = running()?;
        // Without this, one that is ready would hide those whose data have arrived since.
        progress(requests, job, false);
        let first = await_any(requests, job)?;
        finish_some(requests, first, job, (outcount, indices, statuses))
    }

    fn MPI_Testsome(
        _incount: c_int,
        #[len(_incount)] requests: Requests<'_>,
        outcount: Out<c_int>,
        #[len(_incount)] indices: OutArray<c_int>,
        statuses: OutStatus,
    ) -> Result<()> {
        let job = running()?;
        match test_any(requests, job)? {
            Some(first) => finish_some(requests, first, job, (outcount, indices, statuses)),
            None => outcount.give(0),
        }
    }
);
