//! Starting one rank.
//!
//! Ranks stay in the launcher's process group, so the terminal treats the job as one command: rank
//! 0 can read it, and Ctrl-C and Ctrl-Z reach every rank. No rank outlives the launcher.

use super::part::Part;
use crate::failure::{Failure, Result};
use nix::sys::signal::SigSet;
use rustix::io::{Errno, FdFlags};
use rustix::process::{self, Resource, Rlimit, Signal};
use rustix::thread::{CpuSet, sched_setaffinity};
use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// The launcher holds a socket and two pipes for each rank.
const DESCRIPTORS_PER_RANK: u64 = 3;
const DESCRIPTORS_BESIDES: u64 = 16;

const UNBUFFERED: &str = "PYTHONUNBUFFERED";

/// The variables that an outer launcher has left in the environment, which would mislead ranks.
pub fn traces_of_a_launcher() -> impl Iterator<Item = OsString> {
    std::env::vars_os().map(|(name, _)| name).filter(|name| {
        [&b"PMI_"[..], b"PMIX_"].iter().any(|start| name.as_encoded_bytes().starts_with(start))
    })
}

pub struct Spawner {
    size: usize,
    stale: Vec<OsString>,
    signal_mask: SigSet,
    descriptor_limit: Rlimit,
}

impl Spawner {
    /// Also raises the launcher's own limit on descriptors. Ranks get the original.
    pub fn new(size: usize, signal_mask: SigSet) -> Result<Self> {
        let limit = process::getrlimit(Resource::Nofile);
        if limit.maximum.is_some_and(|most| most < descriptors(size)) {
            return Err(too_few_descriptors(size));
        }
        process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
        let stale = traces_of_a_launcher().collect();
        Ok(Self { size, stale, signal_mask, descriptor_limit: limit })
    }

    /// Returns the rank's process id, the server's end of its PMI socket, and its standard output
    /// and error. The caller must wait for the process.
    /// Only the main thread may call it, because a rank is killed when its parent thread ends.
    pub fn start(
        &self,
        rank: usize,
        part: &Part,
        cpus: Option<CpuSet>,
    ) -> Result<(u32, UnixStream, [OwnedFd; 2])> {
        let start = || {
            let (socket, ranks_end) = UnixStream::pair()?;
            socket.set_nonblocking(true)?;
            let mut child = self.command(rank, part, ranks_end, cpus).spawn()?;
            let pipes = [child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)];
            Ok((child.id(), socket, pipes.map(|pipe| pipe.expect("it is piped"))))
        };
        start().map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::MFILE) => too_few_descriptors(self.size),
            _ => part.explain(rank, &error),
        })
    }

    fn command(
        &self,
        rank: usize,
        part: &Part,
        socket: UnixStream,
        cpus: Option<CpuSet>,
    ) -> Command {
        let mut command = part.command();
        for name in &self.stale {
            command.env_remove(name);
        }
        // Python would hold its lines back from a pipe. The library sees to those of C.
        if part.variables.iter().all(|(name, _)| name != UNBUFFERED) {
            command.env(UNBUFFERED, std::env::var_os(UNBUFFERED).unwrap_or("1".into()));
        }
        command
            .env("PMI_FD", socket.as_raw_fd().to_string())
            .env("PMI_RANK", rank.to_string())
            .env("PMI_SIZE", self.size.to_string())
            .stdin(if rank == 0 { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());

        let (launcher, mask, limit) = (process::getpid(), self.signal_mask, self.descriptor_limit);
        let prepare = move || {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if process::getppid() != Some(launcher) {
                return Err(Errno::SRCH.into());
            }
            rustix::io::fcntl_setfd(&socket, FdFlags::empty())?;
            process::setrlimit(Resource::Nofile, limit)?;
            if let Some(cpus) = &cpus {
                sched_setaffinity(None, cpus)?;
            }
            Ok(mask.thread_set_mask()?)
        };
        // SAFETY: `prepare` only makes system calls; it neither allocates nor takes a lock.
        unsafe { command.pre_exec(prepare) };
        command
    }
}

fn descriptors(size: usize) -> u64 {
    size as u64 * DESCRIPTORS_PER_RANK + DESCRIPTORS_BESIDES
}

fn too_few_descriptors(size: usize) -> Failure {
    Failure::new(format!(
        "too few file descriptors: {size} ranks need {} free, and the hard limit on open files is \
         {}. Raise `ulimit -Hn`, or lower -n",
        descriptors(size),
        process::getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX)
    ))
}
