//! A persistent collective on the program's buffers. Its plan has buffers of its own, in library
//! memory: a start packs the input into them, and completion unpacks the result.

use crate::comm::Comm;
use crate::error::Result;
use crate::handle::Handle;
use crate::request::Request;
use farside_collectives::{Collective, Plan};
use farside_transport::{Data, Raw};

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
        let plan = comm.team().plan(collective)?;
        Request::collective(comm, Self { plan, inputs, outputs, is_active: false, is_due: false })
    }

    pub fn is_active(&self) -> bool {
        self.is_active
    }

    #[inline]
    pub fn start(&mut self) -> Result<()> {
        let packed = Raw::of_mut(self.plan.send_buf()?);
        for (offset, data) in &self.inputs {
            // SAFETY: the program's buffers stay valid for as long as it starts the request.
            unsafe { data.pack(0, packed.slice(*offset, data.size())) };
        }
        self.plan.start()?;
        (self.is_active, self.is_due) = (true, true);
        Ok(())
    }

    /// Whether [`Persistent::wait`] would return at once.
    pub fn is_over(&self) -> bool {
        self.plan.is_over()
    }

    /// Waits for the run, and gives the program its result. The request stays active.
    #[inline]
    pub fn deliver(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_due) {
            let packed = Raw::of(self.plan.wait()?);
            for (offset, data) in &self.outputs {
                // SAFETY: the program's buffers stay valid while the request is active.
                unsafe { data.unpack(0, packed.slice(*offset, data.size())) };
            }
        }
        Ok(())
    }

    #[inline]
    pub fn wait(&mut self) -> Result<()> {
        self.is_active = false;
        self.deliver()
    }
}
