//! Jobs, and the teams of their ranks.

use crate::argument::{Arg, In, Out};
use crate::handle::Handle;
use farside_transport::{Job, Rank, Result, Transport, error};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What a `farside_team` names.
pub struct Team {
    pub inner: farside_collectives::Team,
    /// Tells the jobs of this process apart.
    pub job_number: u64,
    /// Only the world team, from `farside_init`, owns the job.
    job: Option<Job>,
}

object!(Team, 1, "farside_team");

impl Team {
    pub fn transport(&self) -> &Transport {
        self.inner.transport()
    }

    /// Creates a subteam of `ranks`. Only those ranks call this.
    fn part(&self, ranks: impl IntoIterator<Item = Rank>) -> Result<Self> {
        let group = self.inner.group().include(ranks)?;
        let inner = self.inner.derive_apart(&group, 0)?.ok_or_else(|| {
            let own = self.inner.rank();
            error!(Argument, "the team would not have this rank, {own}. Only members make a team")
        })?;
        Ok(Self { inner, job_number: self.job_number, job: None })
    }
}

type Allgather = Option<unsafe extern "C" fn(*const u8, *mut u8, i64, *mut c_void) -> c_int>;
type Gathered = Result<(), String>;

/// Wraps the program's allgather callback in a closure. Its `all` must have room for each rank's
/// `mine`.
fn gatherer(
    allgather: Arg<Allgather>,
    context: Arg<*mut c_void>,
) -> Result<impl Fn(&[u8], &mut [u8]) -> Gathered> {
    let missing = || error!(Argument, "`allgather` is a null pointer. Pass a function");
    let allgather = allgather.raw.ok_or_else(missing)?;
    Ok(move |mine: &[u8], all: &mut [u8]| {
        // SAFETY: `farside.h` requires the callback to read only `mine`, and to write `mine.len()`
        // bytes for each rank. Both callers size `all` by the number of ranks that the program gave.
        match unsafe { allgather(mine.as_ptr(), all.as_mut_ptr(), mine.len() as i64, context.raw) }
        {
            0 => Ok(()),
            code => Err(format!("it returned {code}")),
        }
    })
}

export!(
    fn farside_init(
        rank: c_int,
        size: c_int,
        allgather: Allgather,
        context: *mut c_void,
        world: Out<Handle<Team>>,
    ) {
        static JOBS: AtomicU64 = AtomicU64::new(0);
        let allgather = gatherer(allgather, context)?;
        world.create(|| {
            let job = Job::start_with(rank.natural()?, size.natural()?, allgather)?;
            let inner = farside_collectives::Team::world(job.transport().clone());
            Ok(Team { inner, job_number: JOBS.fetch_add(1, Relaxed), job: Some(job) })
        })
    }

    fn farside_finalize(world: Out<Handle<Team>>) {
        let is_world = |team: &Team| match team.job {
            Some(_) => Ok(()),
            None => {
                Err(error!(Argument, "`world` is not from farside_init. Use farside_team_free"))
            }
        };
        world.free(is_world, |mut team| team.job.take().map_or(Ok(()), Job::finish))
    }

    fn farside_team_create(
        parent: Handle<Team>,
        size: c_int,
        ranks: In<c_int>,
        team: Out<Handle<Team>>,
    ) {
        team.create(|| parent.get()?.part(ranks.naturals(size.natural()?)?))
    }

    fn farside_team_gather(
        parent: Handle<Team>,
        size: c_int,
        allgather: Allgather,
        context: *mut c_void,
        team: Out<Handle<Team>>,
    ) {
        let (parent, size) = (parent.get()?, size.natural()?);
        let (allgather, most) = (gatherer(allgather, context)?, parent.inner.size());
        if !(1..=most).contains(&size) {
            return Err(error!(Argument, "a part of `parent` has 1 to {most} ranks, not {size}"));
        }
        team.create(|| {
            let mut ranks = vec![[0xff; 8]; size];
            allgather(&parent.inner.rank().to_le_bytes(), ranks.as_flattened_mut())
                .map_err(|cause| error!(Launcher, "the program's allgather failed: {cause}"))?;
            parent.part(ranks.into_iter().map(Rank::from_le_bytes))
        })
    }

    fn farside_team_query(team: Handle<Team>, rank: Out<c_int>, size: Out<c_int>) {
        let team = &team.get()?.inner;
        rank.offer(team.rank() as c_int)?;
        size.offer(team.size() as c_int)
    }

    fn farside_team_free(team: Out<Handle<Team>>) {
        let is_part = |team: &Team| match team.job {
            Some(_) => Err(error!(Argument, "`team` is from farside_init. Use farside_finalize")),
            None => Ok(()),
        };
        team.free(is_part, |_| Ok(()))
    }
);
