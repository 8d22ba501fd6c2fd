//! The receive phase of persistent collectives. Null requests are skipped.
//!
//! Invariant: a call on several requests checks all their phases before it changes any.

use super::requests::{Persistent, is_started};
use crate::abi::*;
use crate::argument::Out;
use crate::error::Result;
use crate::handle::Handle;
use crate::job::running;
use crate::request::Request;
use crate::status::{OutStatus, Status};
use farside_collectives::{Phase, Plan};
use std::ffi::c_int;

type Requests<'a> = &'a mut [Handle<Request>];

/// Runs `work` on the plan of a request.
#[inline(always)]
fn with_plan<R>(request: Handle<Request>, work: impl FnOnce(&mut Plan) -> Result<R>) -> Result<R> {
    let work = |persistent: &mut Persistent| work(persistent.plan());
    request.named("request")?.with("a persistent collective", work)
}

/// The same, unless the request is null.
#[inline(always)]
fn on_plan<R>(
    request: Handle<Request>,
    work: impl FnOnce(&mut Plan) -> Result<R>,
) -> Result<Option<R>> {
    if request == Handle::NULL { Ok(None) } else { with_plan(request, work).map(Some) }
}

/// Fails unless all `requests` are in one of `phases`.
fn check_all(requests: &[Handle<Request>], phases: &[Phase], remedy: &str) -> Result<()> {
    requests.iter().enumerate().try_for_each(|(index, &request)| {
        let check = |plan: &mut Plan| match phases.contains(&plan.phase()) {
            true => Ok(()),
            false => {
                Err(error!(MPI_ERR_REQUEST, "request {index} is in the wrong phase. {remedy}"))
            }
        };
        on_plan(request, check).map(drop)
    })
}

/// The first request that has received and not yet said so, or else whether any has yet to.
fn first_received(requests: &[Handle<Request>]) -> Result<Result<usize, bool>> {
    let mut any_due = false;
    for (index, &request) in requests.iter().enumerate() {
        match on_plan(request, |plan| {
            Ok((plan.phase() == Phase::Started).then(|| plan.has_received()))
        })? {
            Some(Some(true)) => return Ok(Ok(index)),
            found => any_due |= found.flatten().is_some(),
        }
    }
    Ok(Err(any_due))
}

export!(
    fn MPIX_Start_recv(request: &mut Handle<Request>) -> Result<()> {
        with_plan(*request, |plan| Ok(plan.start_recv()?))
    }

    fn MPIX_Startall_recv(_count: c_int, #[len(_count)] requests: Requests<'_>) -> Result<()> {
        requests.iter().try_for_each(|request| request.named("requests").map(drop))?;
        check_all(requests, &[Phase::Idle], "Complete it with MPI_Wait first")?;
        requests.iter_mut().try_for_each(MPIX_Start_recv)
    }

    fn MPIX_Wait_recv(request: &mut Handle<Request>, status: OutStatus) -> Result<()> {
        on_plan(*request, |plan| Ok(plan.wait_recv()?)).map(|_| status.set(Status::EMPTY))
    }

    fn MPIX_Waitall_recv(
        _count: c_int,
        #[len(_count)] requests: Requests<'_>,
        statuses: OutStatus,
    ) -> Result<()> {
        check_all(requests, &[Phase::Started, Phase::Received], "Call MPI_Start first")?;
        requests.iter_mut().try_for_each(|request| MPIX_Wait_recv(request, OutStatus::IGNORE))?;
        // SAFETY: the program passes a status for each request.
        (0..requests.len()).for_each(|index| unsafe { statuses.nth(index) }.set(Status::EMPTY));
        Ok(())
    }

    /// Gives each started request once in a run. Those that are between runs are skipped.
    fn MPIX_Waitany_recv(
        _count: c_int,
        #[len(_count)] requests: Requests<'_>,
        index: Out<c_int>,
        status: OutStatus,
    ) -> Result<()> {
        check_all(
            requests,
            &[Phase::Idle, Phase::Started, Phase::Received],
            "Call MPI_Start first",
        )?;
        let mut watch = crate::request::Watch::new(requests, running()?);
        loop {
            watch.mark();
            match first_received(requests)? {
                Ok(found) => {
                    index.set(found as c_int);
                    return MPIX_Wait_recv(&mut requests[found], status);
                }
                Err(false) => {
                    status.set(Status::EMPTY);
                    return index.give(MPI_UNDEFINED);
                }
                // After a failure of the job, the next look finds a request that gives the error.
                Err(true) => _ = watch.wait(|_| true),
            }
        }
    }

    fn MPIX_Test_recv(
        request: &mut Handle<Request>,
        flag: Out<c_int>,
        status: OutStatus,
    ) -> Result<()> {
        MPIX_Testall_recv(1, std::slice::from_mut(request), flag, status)
    }

    fn MPIX_Testall_recv(
        count: c_int,
        #[len(count)] requests: Requests<'_>,
        flag: Out<c_int>,
        statuses: OutStatus,
    ) -> Result<()> {
        crate::request::progress(requests, running()?, true);
        let mut all = true;
        for &request in requests.iter() {
            all &= on_plan(request, |plan| Ok(is_started(plan) && plan.has_received()))?
                .unwrap_or(true);
        }
        flag.set(all.into());
        if all { MPIX_Waitall_recv(count, requests, statuses) } else { Ok(()) }
    }
);
