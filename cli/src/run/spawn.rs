//! Starting one rank.
//!
//! Ranks stay in the launcher's process group, so the terminal treats the job as one command: rank
//! 0 can read it, and Ctrl-C and Ctrl-Z reach every rank. No rank outlives the launcher.

use crate::failure::{Failure, Result};
use nix::sys::signal::SigSet;
use rustix::io::{Errno, FdFlags};
use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit, Signal};
use rustix::thread::{CpuSet, sched_setaffinity};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// The launcher holds a socket, two pipes and a pidfd for each rank.
const DESCRIPTORS_PER_RANK: u64 = 4;
const DESCRIPTORS_BESIDES: u64 = 16;

/// A rank that has not been waited for, so its id cannot be reused.
pub struct Process {
    pub child: Child,
    /// Readable once it has exited.
    pub exited: OwnedFd,
}

pub struct Spawner<'a> {
    command: &'a [OsString],
    size: usize,
    /// What an outer launcher left in the environment.
    stale: Vec<OsString>,
    signal_mask: SigSet,
    descriptor_limit: Rlimit,
}

impl<'a> Spawner<'a> {
    /// Also raises the launcher's own limit on descriptors. Ranks get the original.
    pub fn new(command: &'a [OsString], size: usize, signal_mask: SigSet) -> Result<Self> {
        let limit = process::getrlimit(Resource::Nofile);
        if limit.maximum.is_some_and(|most| most < descriptors(size)) {
            return Err(too_few_descriptors(size));
        }
        process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
        let stale = std::env::vars_os().map(|(name, _)| name).filter(|name| {
            [&b"PMI_"[..], b"PMIX_"].iter().any(|start| name.as_encoded_bytes().starts_with(start))
        });
        Ok(Self { command, size, stale: stale.collect(), signal_mask, descriptor_limit: limit })
    }

    /// Returns the rank, the server's end of its PMI socket, and its standard output and error.
    /// Only the main thread may call it, because a rank is killed when its parent thread ends.
    pub fn start(
        &self,
        rank: usize,
        cpus: Option<CpuSet>,
    ) -> Result<(Process, UnixStream, [OwnedFd; 2])> {
        let start = || {
            let (socket, ranks_end) = UnixStream::pair()?;
            socket.set_nonblocking(true)?;
            let mut child = self.command(rank, ranks_end, cpus).spawn()?;
            let exited = process::pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
            let pipes = [child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)];
            Ok((Process { child, exited }, socket, pipes.map(|pipe| pipe.expect("it is piped"))))
        };
        start().map_err(|error| self.explain(rank, &error))
    }

    fn command(&self, rank: usize, socket: UnixStream, cpus: Option<CpuSet>) -> Command {
        let mut command = Command::new(&self.command[0]);
        for name in &self.stale {
            command.env_remove(name);
        }
        command
            .args(&self.command[1..])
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

    fn explain(&self, rank: usize, error: &io::Error) -> Failure {
        let program = Path::new(&self.command[0]);
        let bare_name = !program.as_os_str().as_encoded_bytes().contains(&b'/');
        let (status, cause) = match error.kind() {
            ErrorKind::NotFound => match (bare_name, program.is_file()) {
                (true, true) => (127, "it is not in PATH. For the file here, put ./ before it"),
                (true, false) => (127, "it is not in PATH"),
                (false, true) => (126, "the interpreter or loader that it names is missing"),
                (false, false) => (127, "there is no such file"),
            },
            ErrorKind::PermissionDenied if program.is_dir() => (126, "it is a directory"),
            ErrorKind::PermissionDenied => (126, "it is not executable. Check its permissions"),
            ErrorKind::WouldBlock => (1, "too many processes. Raise `ulimit -u`, or lower -n"),
            _ if Errno::from_io_error(error) == Some(Errno::MFILE) => {
                return too_few_descriptors(self.size);
            }
            _ => (126, &*format!("{error}, at rank {rank}")),
        };
        Failure { message: format!("cannot run {program:?}: {cause}"), status }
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
