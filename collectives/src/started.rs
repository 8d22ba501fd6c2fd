//! A collective that was started without a plan, and runs once.

use crate::agreement::Form;
use crate::buffers::Buffers;
use crate::engine::{self, Engine};
use crate::{Call, Team};
use farside_transport::{Memory, Result, TaskHandle};

/// A nonblocking collective. If it is dropped, it still does its part for the other ranks.
///
/// Apart from a block of the wrong length, its errors fail the job.
pub struct Started(Option<TaskHandle<Engine>>);

impl Started {
    pub(crate) fn new(team: &Team, call: &Call<'_>, buffers: Buffers) -> Result<Self> {
        team.agree_on(Form::Nonblocking, call)?;
        let engine = engine::improvise(team, call, buffers)?;
        let started = Self(Some(TaskHandle::new(team.transport().clone(), engine)));
        started.engine().with(Engine::start)?;
        Ok(started)
    }

    fn engine(&self) -> &TaskHandle<Engine> {
        self.0.as_ref().expect("only dropping takes it")
    }

    /// Whether [`Started::wait`] would return at once. It makes no progress.
    pub fn is_over(&self) -> bool {
        self.engine().with(|engine, worker| engine.is_over(worker))
    }

    /// Makes one round of progress, and says whether it has finished.
    pub fn test(&self) -> Result<bool> {
        self.engine().test(Engine::has_finished)
    }

    /// Waits for it, and returns the memory that it was given. Memory that was lent to it is free
    /// afterwards, whatever the outcome.
    pub fn wait(self) -> Result<Vec<Memory>> {
        self.engine().wait(Engine::has_finished)?;
        self.engine().with(|engine, _| engine.outcome())
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(TaskHandle::detach);
    }
}
