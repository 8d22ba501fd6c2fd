//! Running a persistent collective.

use crate::argument::Out;
use crate::exclusive::Exclusive;
use crate::handle::Handle;
use crate::memory::Hold;
use farside_collectives::{Phase, Plan as Inner};
use farside_transport::{Result, Transport, error};
use std::ffi::c_int;

/// What a `farside_plan` names.
pub struct Plan {
    inner: Exclusive<Inner>,
    transport: Transport,
    _hold: Hold,
}

object!(Plan, 6, "farside_plan");

impl Plan {
    pub fn new(inner: Inner, transport: Transport, hold: Hold) -> Self {
        Self { inner: Exclusive::new(inner), transport, _hold: hold }
    }

    /// Fails during a run. An error in one fails the job, and then nothing reaches the buffers.
    fn check_not_running(&self) -> Result<()> {
        let is_sound = self.transport.with(|worker| worker.check().is_ok());
        self.inner.with(|plan| match plan.phase() {
            Phase::Started | Phase::Received if is_sound => {
                Err(error!(Phase, "the plan has been started. Call farside_wait first"))
            }
            _ => Ok(()),
        })
    }
}

export!(
    fn farside_start_recv(plan: Handle<Plan>) {
        plan.get()?.inner.with(Inner::start_recv)
    }

    fn farside_start(plan: Handle<Plan>) {
        plan.get()?.inner.with(Inner::start)
    }

    fn farside_wait_recv(plan: Handle<Plan>) {
        plan.get()?.inner.with(Inner::wait_recv)
    }

    fn farside_test_recv(plan: Handle<Plan>, done: Out<c_int>) {
        done.place()?.give(plan.get()?.inner.with(Inner::test_recv)?.into())
    }

    fn farside_wait(plan: Handle<Plan>) {
        plan.get()?.inner.with(Inner::wait)
    }

    fn farside_test(plan: Handle<Plan>, done: Out<c_int>) {
        done.place()?.give(plan.get()?.inner.with(Inner::test)?.into())
    }

    fn farside_plan_free(plan: Out<Handle<Plan>>) {
        plan.free(Plan::check_not_running, |plan| plan.inner.into_inner().close().map(drop))
    }
);
