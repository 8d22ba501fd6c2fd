//! The connection to a PMI-1 launcher, with one request in flight.
//!
//! Invariant: a process opens at most one, and its socket is never closed. Hydra kills a rank the
//! moment it hangs up unfinished, which would be before `main` has printed the error that made it
//! give up. So the launcher learns of a failure when the process exits, or when it panics.

use super::line::{Line, Reader};
use super::{Aborter, claim, lost};
use crate::{Result, error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::FdFlags;
use rustix::net::{SendFlags, Shutdown, SocketType, sockopt};
use std::io::{Cursor, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};

/// Slurm takes a request in one read of 1024 bytes.
const REQUEST_MAX: usize = 1023;

pub(super) struct Link {
    socket: BorrowedFd<'static>,
    reader: Reader,
}

impl Link {
    /// Takes over the socket that `PMI_FD` names, and keeps it from this process's children.
    pub fn inherit(fd: RawFd) -> Result<Self> {
        claim()?;
        let stale = || {
            error!(
                Launcher,
                "PMI_FD={fd} is not a socket inherited from a launcher. A wrapper must leave that \
                 descriptor open. If a rank started this process, or no launcher did, unset the \
                 PMI_* variables"
            )
        };
        // SAFETY: F_GETFD touches no memory, and fails on a number that is not open.
        if unsafe { libc::fcntl(fd, libc::F_GETFD) } != 0 {
            return Err(stale());
        }
        // SAFETY: `fd` is open and lacks close-on-exec, which std sets on all that it opens. PMI
        // gives it to the process's one client, which `claim` made us, and we never close it.
        let socket = unsafe { BorrowedFd::borrow_raw(fd) };
        if sockopt::socket_type(socket) != Ok(SocketType::STREAM) {
            return Err(stale());
        }
        rustix::io::fcntl_setfd(socket, FdFlags::CLOEXEC).map_err(lost)?;
        rustix::io::ioctl_fionbio(socket, false).map_err(lost)?;
        Ok(Self { socket, reader: Reader::default() })
    }

    /// Connects to the `host:port` that `PMI_PORT` names.
    pub fn connect(address: &str) -> Result<Self> {
        claim()?;
        let socket = TcpStream::connect(address).map_err(|cause| {
            error!(
                Launcher,
                "cannot reach the launcher at PMI_PORT={address:?}: {cause}. If no launcher \
                 started this process, unset the PMI_* variables"
            )
        })?;
        Ok(Self::over(socket.into()))
    }

    pub fn over(socket: OwnedFd) -> Self {
        let socket: &'static OwnedFd = Box::leak(Box::new(socket));
        Self { socket: socket.as_fd(), reader: Reader::default() }
    }

    /// Sends `request` and returns its `reply`, which must be a success.
    pub fn call(&mut self, request: Line, reply: &str) -> Result<Line> {
        let reply = self.ask(&request, reply)?;
        match reply.refusal() {
            None => Ok(reply),
            Some(why) => {
                Err(error!(Launcher, "the launcher failed PMI's {}: {why}", request.command()))
            }
        }
    }

    /// Sends `request` and returns its `reply`, which may be a refusal.
    pub fn ask(&mut self, request: &Line, reply: &str) -> Result<Line> {
        if request.wire_len() > REQUEST_MAX {
            return Err(error!(Launcher, "PMI request {request} exceeds {REQUEST_MAX} bytes"));
        }
        self.tell(request)?;
        self.expect(reply)
    }

    /// Sends a request that has no reply.
    pub fn tell(&mut self, request: &Line) -> Result<()> {
        request.send(self.socket).map_err(lost)
    }

    /// It allocates nothing, because a signal may have interrupted the allocator.
    pub fn aborter(&self) -> Aborter {
        let socket = self.socket;
        Box::new(move |code| {
            let mut line = Cursor::new([0; 40]);
            writeln!(line, "cmd=abort exitcode={code}").expect("any code fits");
            let line = &line.get_ref()[..line.position() as usize];
            // This can fail only if the launcher has gone.
            let _ =
                rustix::io::retry_on_intr(|| rustix::net::send(socket, line, SendFlags::NOSIGNAL));
        })
    }

    /// Fails if the launcher has hung up.
    pub fn check(&self) -> Result<()> {
        let mut socket = [PollFd::new(&self.socket, PollFlags::RDHUP)];
        let _ = poll(&mut socket, Some(&Timespec::default()));
        let has_hung_up = socket[0].revents().intersects(PollFlags::RDHUP | PollFlags::HUP);
        if has_hung_up { Err(lost("it has died, or has ended the job")) } else { Ok(()) }
    }

    /// The next line, whose command must be `command`.
    pub fn expect(&mut self, command: &str) -> Result<Line> {
        match self.reader.receive(self.socket).map_err(lost)? {
            Some(line) if line.command() == command => Ok(line),
            Some(line) => Err(error!(Launcher, "the launcher sent {line}, not PMI's {command}")),
            None => Err(lost("it hung up")),
        }
    }

    pub fn hang_up_in_a_panic(&self) {
        if std::thread::panicking() {
            // The panic is already printed. This can fail only if the launcher has gone.
            let _ = rustix::net::shutdown(self.socket, Shutdown::Both);
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.hang_up_in_a_panic();
    }
}
