//! A job that lasts as long as a guard, and ending a job at once.

use crate::{Comm, Result};
use farside_transport::{Job, abort_status, warn};
use std::io::Write;
use std::ops::Deref;

/// Joins the job, and returns the communicator of all its ranks. The job ends when that is dropped.
///
/// ```
/// fn main() -> farside::Result<()> {
///     let world = farside::init()?;
///     println!("rank {} of {}", world.rank(), world.size());
///     world.finish()
/// }
/// ```
///
/// A guard cannot tell a return by `?` from success, so it waits for the other ranks either way, and
/// only those that wait for this one get an error. [`run`](crate::run) sees the error, and stops them
/// all at once. A process joins its launcher's job only once.
pub fn init() -> Result<World> {
    Job::start().map(World::of)
}

/// This process's part in a job, and the [`Comm`] of all ranks. See [`init`].
///
/// Dropping it does what [`finish`](World::finish) does, and prints any error. If a panic drops it, it
/// fails the job instead.
#[must_use = "dropping it ends the job"]
pub struct World {
    /// Present until it is finished. It is dropped first, so that peers learn the cause of a failure.
    job: Option<Job>,
    comm: Comm,
}

impl World {
    /// The guard of a job that the caller has joined, such as a simulated one.
    #[doc(hidden)]
    pub fn of(job: Job) -> Self {
        Self { comm: Comm::world(job.transport().clone()), job: Some(job) }
    }

    /// Ends the job. It waits until every rank has got this far, and serves them meanwhile.
    pub fn finish(mut self) -> Result<()> {
        self.job.take().map_or(Ok(()), Job::finish)
    }
}

impl Deref for World {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.comm
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.job.take_if(|_| !std::thread::panicking()).map(Job::finish) {
            warn(format_args!("rank {}: the job did not end well: {error}", self.rank()));
        }
    }
}

impl Comm {
    /// Ends all ranks of the job at once, whatever the communicator. The launcher exits with `code`,
    /// or with 1 if the shell would read that as success. No destructor runs.
    pub fn abort(&self, code: i32) -> ! {
        let (code, rank) = (abort_status(code), self.transport().rank());
        let _ = std::io::stdout().flush(); // the launcher may end this process at any moment
        warn(format_args!("rank {rank}: the program aborted the job with code {code}"));
        self.transport().abort(code);
        std::process::exit(code)
    }
}
