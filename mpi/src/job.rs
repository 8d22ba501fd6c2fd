//! The process's one job, which the world model and all sessions share.
//!
//! It starts with the first `MPI_Init` or `MPI_Session_init`. A launcher can be joined only once, so
//! a process that has opened a session, and may open another, ends the job at exit. Any other ends
//! it in `MPI_Finalize`.
//!
//! Invariant: `MPI_COMM_WORLD` and `MPI_COMM_SELF` resolve only while the job runs, so a call that
//! has one of them needs no other check of that.

use crate::abi::*;
use crate::argument::Out;
use crate::buffered::Slot;
use crate::comm::Comm;
use crate::error::Result;
use crate::export::guard;
use crate::handle::{Handle, Object};
use crate::info::Info;
use farside_comm::Communicator;
use farside_transport::{Job, Rank, Threading, Transport};
use parking_lot::Mutex;
use std::any::Any;
use std::ffi::{c_char, c_int};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};

/// A level of thread support, and its name.
pub type Level = (c_int, &'static str);

pub const LEVELS: [Level; 4] = [
    (MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"),
    (MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"),
    (MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"),
    (MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"),
];

/// What start-up settled.
pub struct Started {
    /// The first worker.
    pub transport: Transport,
    /// All of them, by their numbers.
    pub workers: Box<[Transport]>,
    /// The parent of every communicator that is made from groups alone.
    pub root: Communicator,
    /// The child of a fork must not end the job when it exits.
    process: u32,
}

/// What `MPI_Init` settled.
pub struct World {
    pub thread_level: Level,
    main_thread: ThreadId,
}

static STARTED: OnceLock<Started> = OnceLock::new();
static ENDED: AtomicBool = AtomicBool::new(false);
static WORLD: OnceLock<World> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);
static HAS_HAD_SESSION: AtomicBool = AtomicBool::new(false);
static THREADS: AtomicBool = AtomicBool::new(false);
/// The open sessions, and the world model if it is open. It is locked while the job starts or ends.
static USERS: Mutex<usize> = Mutex::new(0);
/// Whoever ends the job takes it from here.
static JOB: Mutex<Option<Job>> = Mutex::new(None);

#[inline]
fn if_open<T>(state: &'static OnceLock<T>, closed: &AtomicBool) -> Result<&'static T> {
    if closed.load(Acquire) {
        return Err(error!(MPI_ERR_OTHER, "MPI_Finalize has been called. Call that last"));
    }
    state.get().ok_or_else(|| error!(MPI_ERR_OTHER, "MPI has not started. Call MPI_Init first"))
}

/// The job, if it has started and not ended.
#[inline]
pub fn running() -> Result<&'static Started> {
    if_open(&STARTED, &ENDED)
}

/// The world model, between `MPI_Init` and `MPI_Finalize`.
pub fn world() -> Result<&'static World> {
    if_open(&WORLD, &FINALIZED)
}

/// Whether threads of the program may be in the library at the same time.
#[inline]
pub fn has_threads() -> bool {
    THREADS.load(Relaxed)
}

/// Adds a user of the job, and starts that if it is the first.
fn join(level: Level) -> Result<&'static Started> {
    let mut users = USERS.lock();
    if STARTED.get().is_none() {
        let is_multiple = level.0 == MPI_THREAD_MULTIPLE;
        let job =
            Job::start_for(if is_multiple { Threading::Multiple } else { Threading::Single })?;
        let workers = Box::<[_]>::from(job.workers());
        let (transport, process) = (job.transport().clone(), std::process::id());
        // No program can pass this tag, so the root is no relative of the program's communicators.
        let world = Communicator::world(transport.clone());
        let root = world.create_group(world.group(), u32::MAX)?.expect("it has every rank");
        *JOB.lock() = Some(job);
        STARTED.get_or_init(|| Started { transport, workers, root, process });
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(end_at_exit) };
    }
    let started = running()?;
    THREADS.fetch_or(level.0 == MPI_THREAD_MULTIPLE, Relaxed);
    started.workers.iter().for_each(|it| it.with(|worker| worker.set_threaded(has_threads())));
    *users += 1;
    Ok(started)
}

/// Adds a session to the users of the job.
pub fn open_session(level: Level) -> Result<()> {
    if ENDED.load(Acquire) {
        return Err(error!(
            MPI_ERR_OTHER,
            "MPI_Finalize has ended the job. To use sessions after it, open one before it"
        ));
    }
    join(level).map(|_| HAS_HAD_SESSION.store(true, Relaxed))
}

/// A user of the job: a session, by the address of its slot, or else the world model.
#[derive(Clone, Copy, PartialEq)]
pub struct User(usize);

impl User {
    /// The user of a communicator that is gone, which may be any.
    pub const UNKNOWN: Self = Self(usize::MAX);

    pub fn of(session: Option<&Arc<Slot>>) -> Self {
        Self(session.map_or(0, |slot| Arc::as_ptr(slot).addr()))
    }

    /// The keeper of a message whose request it has freed. `kept` is dropped when that is over.
    pub fn keeping(self, kept: impl Any + Send) -> Freed {
        Freed { user: self, _kept: Box::new(kept) }
    }
}

pub struct Freed {
    user: User,
    _kept: Box<dyn Any + Send>,
}

/// Takes a user away. Its program may then reuse the buffers of the requests that it has freed.
pub fn leave(user: User) -> Result<()> {
    let mut users = USERS.lock();
    *users -= 1;
    if *users == 0 && !HAS_HAD_SESSION.load(Relaxed) {
        return end();
    }
    drop(users);
    let is_its = |keeper: &dyn Any| {
        keeper.downcast_ref().is_some_and(|it: &Freed| [user, User::UNKNOWN].contains(&it.user))
    };
    let Started { workers, process, .. } = running()?;
    let mut workers = workers.iter().filter(|_| *process == std::process::id());
    Ok(workers.try_for_each(|transport| transport.finish_abandoned(is_its))?)
}

fn end() -> Result<()> {
    ENDED.store(true, Release);
    let job = JOB.lock().take();
    Ok(job.map_or(Ok(()), Job::finish)?)
}

extern "C" fn end_at_exit() {
    let is_ours = running().is_ok_and(|started| started.process == std::process::id());
    if is_ours && USERS.try_lock().is_some_and(|users| *users == 0) {
        let _fatal = guard(end).map_err(|error| error.raise("exit", None));
    }
}

fn start(thread_level: Level) -> Result<()> {
    static TRIED: AtomicBool = AtomicBool::new(false);
    if TRIED.swap(true, Relaxed) {
        return Err(error!(MPI_ERR_OTHER, "MPI starts only once. Ask MPI_Initialized first"));
    }
    let transport = &join(thread_level)?.transport;
    Comm::predefine(MPI_COMM_WORLD, "MPI_COMM_WORLD", Communicator::world(transport.clone()));
    Comm::predefine(MPI_COMM_SELF, "MPI_COMM_SELF", Communicator::alone(transport.clone()));
    WORLD.get_or_init(|| World { thread_level, main_thread: thread::current().id() });
    let environment = Handle::<Info>::from_raw(MPI_INFO_ENV).get()?;
    environment.set("maxprocs", transport.size().to_string());
    environment.set("thread_level", thread_level.1);
    Ok(())
}

/// Tells the launcher and the peers, unless the job is starting or ending at this moment.
pub fn fail(code: c_int) {
    JOB.try_lock().iter().flat_map(|job| job.as_ref()).for_each(|job| job.abort(code));
}

/// This process's rank, once the job has started.
pub fn rank() -> Option<Rank> {
    STARTED.get().map(|started| started.transport.rank())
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
        flag.give(WORLD.get().is_some().into())
    }

    fn MPI_Query_thread(provided: Out<c_int>) -> Result<()> {
        provided.give(world()?.thread_level.0)
    }

    fn MPI_Is_thread_main(flag: Out<c_int>) -> Result<()> {
        flag.give((world()?.main_thread == thread::current().id()).into())
    }

    fn MPI_Finalize() -> Result<()> {
        world()?;
        if running()?.process != std::process::id() {
            FINALIZED.store(true, Release); // the child of a fork leaves all else to its parent
            return Ok(());
        }
        let predefined = [MPI_COMM_SELF, MPI_COMM_WORLD];
        for handle in predefined.map(Handle::<Comm>::from_raw) {
            handle.get()?.attributes.clear(handle)?;
        }
        FINALIZED.store(true, Release);
        leave(User::of(None))?;
        for handle in predefined {
            // SAFETY: this call borrows neither, and the standard lets no other be under way.
            drop(unsafe { Comm::table().remove(handle) });
        }
        Ok(())
    }

    fn MPI_Finalized(flag: Out<c_int>) -> Result<()> {
        flag.give(FINALIZED.load(Acquire).into())
    }
);
