//! The process's one job, from `MPI_Init` to `MPI_Finalize` or `MPI_Abort`.
//!
//! Invariant: `MPI_COMM_WORLD` and `MPI_COMM_SELF` resolve exactly while the job runs, so a call
//! that has a communicator needs no other check of that.

use crate::abi::*;
use crate::argument::Out;
use crate::comm::Comm;
use crate::error::Result;
use crate::export::guard;
use crate::handle::{Handle, Object};
use crate::info::Info;
use farside_comm::Communicator;
use farside_transport::{Job, Transport};
use parking_lot::Mutex;
use std::ffi::{c_char, c_int};
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::{self, ThreadId};

/// A level of thread support, and its name.
type Level = (c_int, &'static str);

const LEVELS: [Level; 4] = [
    (MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"),
    (MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"),
    (MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"),
    (MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"),
];

/// What `MPI_Init` settled.
pub struct Started {
    pub transport: Transport,
    pub thread_level: Level,
    main_thread: ThreadId,
}

static STARTED: OnceLock<Started> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);
/// Whoever ends the job takes it from here.
static JOB: Mutex<Option<Job>> = Mutex::new(None);

/// The job, if it has started and not ended.
#[inline]
pub fn running() -> Result<&'static Started> {
    if FINALIZED.load(Acquire) {
        return Err(error!(MPI_ERR_OTHER, "MPI_Finalize has been called. Call that last"));
    }
    STARTED.get().ok_or_else(|| error!(MPI_ERR_OTHER, "MPI has not started. Call MPI_Init first"))
}

/// Whether threads of the program may be in the library at the same time.
#[inline]
pub fn has_threads() -> bool {
    STARTED.get().is_some_and(|started| started.thread_level.0 == MPI_THREAD_MULTIPLE)
}

fn start(thread_level: Level) -> Result<()> {
    static TRIED: AtomicBool = AtomicBool::new(false);
    if TRIED.swap(true, Relaxed) {
        return Err(error!(MPI_ERR_OTHER, "MPI starts only once. Ask MPI_Initialized first"));
    }
    let job = Job::start(&[])?;
    let transport = job.transport().clone();
    transport.with(|endpoint| endpoint.set_threaded(thread_level.0 == MPI_THREAD_MULTIPLE));
    let world = Communicator::world(transport.clone());
    *JOB.lock() = Some(job);
    Comm::predefine(MPI_COMM_WORLD, "MPI_COMM_WORLD", world);
    Comm::predefine(MPI_COMM_SELF, "MPI_COMM_SELF", Communicator::alone(transport.clone()));
    STARTED.get_or_init(|| Started {
        transport,
        thread_level,
        main_thread: thread::current().id(),
    });
    Handle::<Info>::from_raw(MPI_INFO_ENV).get().map(Info::describe_process)
}

/// Prints `cause`, fails the job, and exits with `code`.
pub fn abort(code: c_int, cause: &str) -> ! {
    let rank = STARTED.get().map(|started| format!("rank {}: ", started.transport.rank()));
    let line = format!("farside: {}{cause}\n", rank.unwrap_or_default());
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: it is the C library's stream. Flushing all would wait for a thread that reads one.
    unsafe { libc::fflush(stdout) };
    let _ = std::io::stderr().write_all(line.as_bytes()); // there is nowhere else to complain
    // Only the low byte reaches the shell, where a failure must not read as success.
    let code = if code as u8 == 0 { 1 } else { code };
    // Inside one of the transport's callbacks this fails, and the exit alone fails the job.
    let _ = guard(|| Ok(JOB.lock().as_ref().map(|job| job.abort(code))));
    // SAFETY: it has no preconditions. Exit handlers must not run, for they may call MPI.
    unsafe { libc::_exit(code) }
}

export!(
    fn MPI_Init(_argc: *mut c_int, _argv: *mut *mut *mut c_char) -> Result<()> {
        start(LEVELS[0])
    }

    /// Every level is granted: the transport pays for threads only once a second one enters.
    fn MPI_Init_thread(
        _argc: *mut c_int,
        _argv: *mut *mut *mut c_char,
        required: c_int,
        provided: Out<c_int>,
    ) -> Result<()> {
        let level = LEVELS.into_iter().find(|level| level.0 >= required).unwrap_or(LEVELS[3]);
        start(level)?;
        provided.give(level.0)
    }

    fn MPI_Initialized(flag: Out<c_int>) -> Result<()> {
        flag.give(STARTED.get().is_some().into())
    }

    fn MPI_Query_thread(provided: Out<c_int>) -> Result<()> {
        provided.give(running()?.thread_level.0)
    }

    fn MPI_Is_thread_main(flag: Out<c_int>) -> Result<()> {
        flag.give((running()?.main_thread == thread::current().id()).into())
    }

    fn MPI_Finalize() -> Result<()> {
        running()?;
        let predefined = [MPI_COMM_SELF, MPI_COMM_WORLD];
        for handle in predefined.map(Handle::<Comm>::from_raw) {
            handle.get()?.attributes.clear(handle)?;
        }
        let job = JOB.lock().take();
        job.map_or(Ok(()), Job::finish)?;
        FINALIZED.store(true, Release);
        for handle in predefined {
            // SAFETY: this call borrows neither, and the standard lets no other be under way.
            drop(unsafe { Comm::table().remove(handle) });
        }
        Ok(())
    }

    fn MPI_Finalized(flag: Out<c_int>) -> Result<()> {
        flag.give(FINALIZED.load(Acquire).into())
    }

    /// The whole job ends, whatever the communicator.
    fn MPI_Abort(_comm: Handle<Comm>, errorcode: c_int) -> Result<()> {
        abort(errorcode, &format!("the program called MPI_Abort with code {errorcode}"))
    }
);
