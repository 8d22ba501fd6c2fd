//! Ending the job at once, from anywhere: a callback, a signal handler or any thread.
//!
//! Invariant: the launcher is told before anything is allocated, and the process exits within
//! [`PATIENCE`] even if what it has interrupted holds a lock that a step needs.

use crate::comm::Comm;
use crate::error::Result;
use crate::handle::Handle;
use crate::job;
use std::ffi::{c_int, c_uint};
use std::fmt::Arguments;
use std::io::{Cursor, Write};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

/// The seconds that an abort may take.
const PATIENCE: c_uint = 3;

/// The exit status, for the alarm.
static STATUS: AtomicI32 = AtomicI32::new(1);

/// Prints `cause`, fails the job, and exits with `code`.
pub fn abort(code: c_int, cause: Arguments<'_>) -> ! {
    let code = farside_transport::abort_status(code);
    STATUS.store(code, SeqCst);
    set_alarm();
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
        fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
    }
    // SAFETY: it is the C library's stream, which stays locked since the process is ending.
    // Flushing all streams would wait for a thread that reads one.
    unsafe {
        if ftrylockfile(stdout) == 0 {
            libc::fflush(stdout);
        }
    }
    say(cause);
    let _ = farside_ffi::catch(|| job::fail(code)); // the exit alone fails the job too
    exit(0)
}

/// Writes one line to standard error, cut short if it is very long.
fn say(cause: Arguments<'_>) {
    let mut room = [b'\n'; 4096];
    let mut line = Cursor::new(&mut room[..4095]);
    let _ = match job::rank() {
        Some(rank) => write!(line, "farside: rank {rank}: {cause}"),
        None => write!(line, "farside: {cause}"),
    };
    let len = line.position() as usize + 1;
    let _ = rustix::io::write(rustix::stdio::stderr(), &room[..len]); // nowhere else to complain
}

/// Has the process exit after [`PATIENCE`], even if this runs in the program's own alarm handler.
fn set_alarm() {
    // SAFETY: all are safe in a signal handler, and zeroes are an empty set of signals.
    unsafe {
        libc::alarm(PATIENCE);
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&mut signals, libc::SIGALRM);
        // Ignoring it first discards an alarm of the program's that is pending.
        libc::signal(libc::SIGALRM, libc::SIG_IGN);
        libc::signal(libc::SIGALRM, exit as extern "C" fn(c_int) -> ! as libc::sighandler_t);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, std::ptr::null_mut());
    }
}

extern "C" fn exit(_signal: c_int) -> ! {
    // SAFETY: it has no preconditions. Exit handlers must not run, for they may call MPI.
    unsafe { libc::_exit(STATUS.load(SeqCst)) }
}

export!(
    /// The whole job ends, whatever the communicator.
    fn MPI_Abort(_comm: Handle<Comm>, errorcode: c_int) -> Result<()> {
        abort(errorcode, format_args!("the program called MPI_Abort with code {errorcode}"))
    }
);
