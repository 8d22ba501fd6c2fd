//! Sessions. They all share the process's one job, and each has the same two process sets.

use crate::argument::{Out, OutArray};
use crate::buffered::Slot;
use crate::errhandler::{Handler, Initial, Reporter};
use crate::error::Result;
use crate::group::{self, Group};
use crate::handle::{Handle, Kind, Object};
use crate::info::Info;
use crate::job::{self, LEVELS, Level};
use farside_comm::Group as Ranks;
use parking_lot::Mutex;
use std::ffi::{CStr, c_char, c_int};
use std::sync::Arc;

const PROCESS_SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];

/// What an `MPI_Session` names.
pub struct Session {
    handle: Handle<Self>,
    handler: Mutex<Arc<Handler>>,
    pub slot: Arc<Slot>,
    thread_level: Level,
}

impl Object for Session {
    const KIND: Kind = Kind::SESSION;
    const HAS_HANDLER: bool = true;
    own_table!(Session);

    fn reporter(&self) -> Option<Reporter> {
        Some(Reporter::of(self.handle, &self.handler))
    }
}

fn thread_level(hints: &Info) -> Result<Level> {
    let Some(name) = hints.hint("thread_level") else {
        return Ok(LEVELS[0]);
    };
    LEVELS.into_iter().find(|level| level.1.eq_ignore_ascii_case(&name)).ok_or_else(|| {
        let names = LEVELS.map(|level| level.1).join(", ");
        error!(MPI_ERR_INFO_VALUE, "thread_level is {name:?}, but must be one of {names}")
    })
}

fn process_set(name: &CStr) -> Result<Ranks> {
    let transport = &job::running()?.transport;
    let world = Ranks::world(transport.size());
    let is_named = |set: &&str| set.as_bytes().eq_ignore_ascii_case(name.to_bytes().trim_ascii());
    match PROCESS_SETS.iter().position(is_named) {
        Some(0) => Ok(world),
        Some(_) => Ok(world.include([transport.rank()])?),
        None => Err(error!(MPI_ERR_ARG, "{name:?} is none of the process sets {PROCESS_SETS:?}")),
    }
}

export!(
    fn MPI_Session_init(
        info: Handle<Info>,
        errhandler: Initial<Session>,
        session: Out<Handle<Session>>,
    ) -> Result<()> {
        let (thread_level, handler) = (thread_level(Info::hints(info)?)?, Mutex::new(errhandler.0));
        job::open_session(thread_level)?;
        let slot = Arc::default();
        session.give(Handle::create(|handle| Session { handle, handler, slot, thread_level })?)
    }

    fn MPI_Session_finalize(session: &mut Handle<Session>) -> Result<()> {
        session.named("session")?;
        // SAFETY: this call does not borrow the object.
        let ended = unsafe { session.free() }?;
        ended.slot.clear();
        job::leave(job::User::of(Some(&ended.slot))).map_err(|error| error.on(&ended))
    }

    fn MPI_Session_get_info(session: &Session, info_used: Out<Handle<Info>>) -> Result<()> {
        let used = Info::default();
        used.set("thread_level", session.thread_level.1);
        used.describe_memory();
        used.give(info_used)
    }

    fn MPI_Session_get_num_psets(
        _session: &Session,
        info: Handle<Info>,
        npset_names: Out<c_int>,
    ) -> Result<()> {
        Info::hints(info)?;
        npset_names.give(PROCESS_SETS.len() as c_int)
    }

    fn MPI_Session_get_nth_pset(
        _session: &Session,
        info: Handle<Info>,
        n: c_int,
        pset_len: &mut c_int,
        #[len(*pset_len)] pset_name: OutArray<c_char>,
    ) -> Result<()> {
        Info::hints(info)?;
        let Some(name) = usize::try_from(n).ok().and_then(|n| PROCESS_SETS.get(n)) else {
            return Err(error!(MPI_ERR_ARG, "`n` is {n}, but there are 2 process sets"));
        };
        pset_name.text(name);
        *pset_len = name.len() as c_int + 1;
        Ok(())
    }

    fn MPI_Session_get_pset_info(
        _session: &Session,
        pset_name: &CStr,
        info: Out<Handle<Info>>,
    ) -> Result<()> {
        let facts = Info::default();
        facts.set("mpi_size", process_set(pset_name)?.size().to_string());
        facts.give(info)
    }

    fn MPI_Group_from_session_pset(
        session: &Session,
        pset_name: &CStr,
        newgroup: Out<Handle<Group>>,
    ) -> Result<()> {
        group::give_in(newgroup, process_set(pset_name)?, &Some(session.slot.clone()))
    }
);

errhandler_calls! {
    session: Session => MPI_Session_create_errhandler, MPI_Session_set_errhandler,
    MPI_Session_get_errhandler, MPI_Session_call_errhandler
}

integer_forms!(Session: MPI_Session_toint, MPI_Session_fromint; MPI_Session_c2f, MPI_Session_f2c);
