//! How ranks learn who they are and find each other, before any lane is open.

mod allgather;
mod alone;
mod detect;
#[cfg(feature = "sim")]
pub(crate) mod fuzz;
mod ledger;
#[doc(hidden)]
pub mod line;
mod link;
mod mapping;
mod pmi;
mod pmix;
mod share;
mod stall;
mod stdout;
#[cfg(test)]
mod tests;

pub(crate) use allgather::Allgather;
#[cfg(test)]
pub(crate) use alone::Alone;
#[cfg(feature = "sim")]
pub(crate) use ledger::check_record;
pub(crate) use share::{Share, record_name};
pub(crate) use stall::watch;

use crate::{Error, Rank, Result, error};
use detect::Launcher;
use link::Link;
use pmi::Pmi;
use pmix::Pmix;
use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// The largest record that a rank may publish, in bytes.
pub const RECORD_MAX: usize = 256;

/// The names under which a rank publishes its address on the verbs lane, and on the ofi lane.
pub(crate) const ADDRESS_RECORDS: [&str; 2] = ["verbs", "ofi"];

/// Where `mpiexec` puts the number of a rank's part of the job, when another launcher starts it.
#[doc(hidden)]
pub const PART_VARIABLE: &str = "PMI_FARSIDE_APPNUM";

static PART: OnceLock<Option<i32>> = OnceLock::new();

/// Which of the programs on the launcher's command line this process runs, counted from 0: MPI's
/// `MPI_APPNUM`. `None` before [`from_env`], and if no launcher says so.
pub fn part_number() -> Option<&'static i32> {
    PART.get()?.as_ref()
}

/// Who a rank is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Identity {
    pub job: u64,
    pub rank: Rank,
    pub size: usize,
}

/// A job's out-of-band channel, usually its launcher.
pub trait Bootstrap {
    /// This process's rank.
    fn rank(&self) -> Rank;

    /// The number of ranks in the job.
    fn size(&self) -> usize;

    /// The ranks that the launcher placed on this node, ascending, if it says so.
    fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>>;

    /// Publishes this rank's `record` under `name`, and returns once every rank has done so.
    /// A name is lower-case letters and is used once. A record has 1 to [`RECORD_MAX`] bytes.
    fn publish(&mut self, name: &str, record: &[u8]) -> Result<()>;

    /// Takes part in [`publish`](Self::publish) without a record, so that the launcher has less to
    /// spread. Nobody may look this rank's record up.
    fn abstain(&mut self, name: &str) -> Result<()> {
        self.publish(name, ledger::ABSENT)
    }

    /// The record that `rank` published under `name`. Any thread may ask, until `finish`.
    fn lookup(&mut self, name: &str, rank: Rank) -> Result<Vec<u8>>;

    /// The launcher's answer to [`part_number`].
    fn part_number(&mut self) -> Result<Option<i32>> {
        Ok(None)
    }

    /// Fails if the launcher is known to have gone. It does not wait.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// Lets the launcher know now if this rank is panicking, before it hears of those that follow.
    fn own_up(&mut self) {}

    /// Tells the launcher that this rank ended in good order. Dropping without it means failure.
    fn finish(&mut self) -> Result<()>;

    /// The way to abort the job. It must not be used after `finish`.
    fn aborter(&self) -> Aborter {
        Box::new(|_code| {})
    }
}

/// Asks the launcher, if there is one, to end every rank and exit with a code. It needs none of the
/// library's locks, so it works while this thread or another is inside the library.
pub type Aborter = Box<dyn Fn(i32) + Send + Sync>;

/// Joins the job that this process was started in.
///
/// The launcher must speak PMI-1, as `farside run`, Hydra's `mpiexec` and `srun --mpi=pmi2` do, or
/// PMIx, as `prterun`, Open MPI's `mpirun` and `srun --mpi=pmix` do.
/// A process that has no launcher is a job of one rank. Under a launcher, C's `stdout` becomes
/// line-buffered, as it is on a terminal.
///
/// # Errors
///
/// [`ErrorKind::Launcher`](crate::ErrorKind::Launcher) if the process was started as one of several
/// by some other launcher, if the launcher cannot be reached, or if this process has joined it before.
pub fn from_env() -> Result<Box<dyn Bootstrap + Send>> {
    let var = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
    let launcher = Launcher::detect(var)?;
    if launcher != Launcher::None {
        stdout::buffer_by_lines();
    }
    let (settings, me) = (stall::own_settings(), std::process::id());
    let mut job = watch(&settings, format_args!("process {me}"), "its launcher to answer", || {
        join(launcher)
    })?;
    let stated = var(PART_VARIABLE).and_then(|number| number.parse().ok());
    let part = if stated.is_some() { stated } else { job.part_number()? };
    PART.get_or_init(|| part);
    Ok(job)
}

fn join(launcher: Launcher) -> Result<Box<dyn Bootstrap + Send>> {
    Ok(match launcher {
        Launcher::None => Box::new(alone::Alone::default()),
        Launcher::Descriptor { fd, rank, size } => {
            Box::new(Pmi::join(Link::inherit(fd)?, rank, size)?)
        }
        Launcher::Port { address, id } => Box::new(Pmi::introduce(Link::connect(&address)?, id)?),
        Launcher::Pmix { size } => Box::new(Pmix::join(size)?),
    })
}

fn lost(cause: impl Display) -> Error {
    error!(Launcher, "lost the connection to the launcher: {cause}")
}

fn claim() -> Result<()> {
    static CLAIMED: AtomicBool = AtomicBool::new(false);
    if CLAIMED.swap(true, Ordering::Relaxed) {
        return Err(error!(
            Launcher,
            "this process has already used its connection to the launcher, which allows one. \
             Initialize farside once, and share the result"
        ));
    }
    Ok(())
}
