//! A persistent collective on the program's buffers. Its plan has buffers of its own, in library
//! memory: a start packs the input into them, and completion unpacks the result.

use crate::comm::Comm;
use crate::error::Result;
use crate::handle::Handle;
use crate::message::Outcome;
use crate::request::{Operation, Request};
use crate::status::Status;
use farside_collectives::{Collective, Plan};
use farside_transport::{Data, Raw, Transport};

/// The program's data, each with its offset in a buffer of the plan.
pub type Blocks = Vec<(usize, Data)>;

pub struct Persistent {
    plan: Plan,
    inputs: Blocks,
    outputs: Blocks,
    is_active: bool,
    /// Whether the run's result has yet to reach the program.
    is_due: bool,
}

impl Persistent {
    pub fn plan(
        comm: &Comm,
        collective: Collective<'_>,
        inputs: Blocks,
        outputs: Blocks,
    ) -> Result<Handle<Request>> {
        Self::of(comm, comm.team().plan(collective)?, inputs, outputs)
    }

    pub fn of(comm: &Comm, plan: Plan, inputs: Blocks, outputs: Blocks) -> Result<Handle<Request>> {
        Request::boxed(comm, Self { plan, inputs, outputs, is_active: false, is_due: false })
    }

    /// Waits for the run, and gives the program its result. The request stays active.
    #[inline]
    fn deliver(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_due) {
            let packed = Raw::of(self.plan.wait()?);
            for (offset, data) in &self.outputs {
                // SAFETY: the program's buffers stay valid while the request is active.
                unsafe { data.unpack(0, packed.slice(*offset, data.size())) };
            }
        }
        Ok(())
    }
}

impl Operation for Persistent {
    fn is_persistent(&self) -> bool {
        true
    }

    fn is_active(&self) -> bool {
        self.is_active
    }

    #[inline]
    fn start(&mut self, _: &Transport) -> Result<()> {
        let packed = Raw::of_mut(self.plan.send_buf()?);
        for (offset, data) in &self.inputs {
            // SAFETY: the program's buffers stay valid for as long as it starts the request.
            unsafe { data.pack(0, packed.slice(*offset, data.size())) };
        }
        self.plan.start()?;
        (self.is_active, self.is_due) = (true, true);
        Ok(())
    }

    fn is_over(&mut self, _: &Transport) -> bool {
        self.plan.is_over()
    }

    fn peek(&mut self, _: &Transport) -> Result<Status> {
        self.deliver().map(|()| Status::EMPTY)
    }

    fn finish(&mut self, _: &Transport) -> Outcome {
        self.is_active = false;
        (Status::EMPTY, self.deliver())
    }
}
