//! Handing a job that leaves this node to `srun`, Hydra or PRRTE. This process becomes that launcher.

use super::affinity::Level;
use super::options::Options;
use super::{find_program, rank};
use crate::failure::{Failure, Result, tell};
use crate::run::{self, Label, Part};
use rustix::fs::{MemfdFlags, memfd_create};
use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// PRRTE passes on only the variables that it is told to. It is told those whose names start so.
const FORWARDED: [&str; 6] = ["FARSIDE_", "FI_", "OMP_", "LD_", "PYTHON", "PATH"];

pub struct Handover<'a> {
    pub options: &'a Options,
    pub parts: &'a [Part],
    /// `None` leaves the number of ranks to Slurm's allocation.
    pub size: Option<usize>,
    /// Each rank's host. Empty leaves that to Slurm's allocation.
    pub hosts: &'a [&'a str],
    pub in_slurm: bool,
}

type Arguments<'a> = fn(&Handover<'a>, &mut Command) -> Result<()>;

impl<'a> Handover<'a> {
    /// `reason` says why the job cannot start here.
    pub fn start(&self, reason: &str) -> Result<Infallible> {
        let launchers: [(_, Arguments<'a>); 3] =
            [("srun", Self::srun), ("mpiexec.hydra", Self::hydra), ("prterun", Self::prrte)];
        let path =
            Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        // Outside an allocation, srun would queue for one.
        let mut launchers = launchers.iter().skip(usize::from(!self.in_slurm));
        let found =
            launchers.find_map(|(name, how)| Some((find_program(name.as_ref(), &path)?, how)));
        let Some((launcher, add_arguments)) = found else {
            return Err(Failure::new(format!(
                "{reason}, and farside starts ranks on other nodes only through another launcher. \
                 Put Hydra's mpiexec.hydra on the PATH (on Debian, it is in the package mpich), or \
                 PRRTE's prterun (in Open MPI 5), or in a Slurm allocation, srun"
            )));
        };
        if self.options.grace.is_some() {
            tell(format!("--grace has no effect, since {launcher:?} runs this job"));
        }
        let mut command = Command::new(&launcher);
        for name in run::traces_of_a_launcher() {
            command.env_remove(name);
        }
        add_arguments(self, &mut command)?;
        command.args(self.size.iter().flat_map(|size| ["-n".into(), size.to_string()]));
        let error = command.args(rank::command(self.parts)?).exec();
        Err(Failure::new(format!("cannot run {launcher:?}: {error}")))
    }

    fn srun(&self, srun: &mut Command) -> Result<()> {
        let Options { mapping, affinity, label, oversubscribe, .. } = *self.options;
        // Without the first, the ranks would wait for ever for one that fails before it has joined.
        srun.args(["--kill-on-bad-exit=1", "--export=ALL"]);
        srun.args(std::env::var_os("SLURM_MPI_TYPE").is_none().then_some("--mpi=pmi2"));
        srun.args((label != Label::None).then_some("--label"));
        srun.args(oversubscribe.then_some("--overcommit"));
        srun.args(affinity.cores.map(|cores| format!("--cpus-per-task={cores}")));
        srun.args(affinity.bind_to.map(|level| match level {
            Level::None => "--cpu-bind=none",
            Level::Thread => "--cpu-bind=threads",
            Level::Core => "--cpu-bind=cores",
            Level::Numa => "--cpu-bind=ldoms",
            Level::Package => "--cpu-bind=sockets",
        }));
        if self.hosts.is_empty() {
            srun.args(mapping.per_node.map(|count| format!("--ntasks-per-node={count}")));
            srun.args(mapping.round_robin.then_some("--distribution=cyclic"));
        } else {
            // The allocation's own counts would contradict the list.
            for name in ["SLURM_NNODES", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS_PER_NODE"] {
                srun.env_remove(name);
            }
            srun.arg("--distribution=arbitrary").env("SLURM_HOSTFILE", self.host_of_each_rank()?);
        }
        Ok(())
    }

    fn hydra(&self, hydra: &mut Command) -> Result<()> {
        let Options { mapping, affinity, label, .. } = *self.options;
        match label {
            Label::None => {}
            Label::Rank => _ = hydra.arg("-prepend-rank"),
            Label::Tag => _ = hydra.args(["-prepend-pattern", "[1,%r]:"]),
        }
        let cores = affinity.cores.map(|cores| format!("core:{cores}"));
        let bind_to = cores.as_deref().or(affinity.bind_to.map(|it| name_of(it, "socket")));
        hydra.args(bind_to.into_iter().flat_map(|it| ["-bind-to", it]));
        if let (Some(level), None) = (affinity.spread_over, affinity.cores) {
            hydra.args(["-map-by", name_of(level, "socket")]);
        }
        if self.hosts.is_empty() {
            let per_node = mapping.per_node.or(mapping.round_robin.then_some(1));
            hydra.args(per_node.iter().flat_map(|count| ["-ppn".into(), count.to_string()]));
        } else {
            let runs = shortest_cycle(self.hosts).chunk_by(|a, b| a == b);
            let lines = runs.map(|run| format!("{}:{}\n", run[0], run.len()));
            hydra.arg("-f").arg(inherited_file(&String::from_iter(lines))?);
        }
        Ok(())
    }

    fn prrte(&self, prterun: &mut Command) -> Result<()> {
        let Options { mapping, affinity, label, .. } = *self.options;
        prterun.arg("--allow-run-as-root");
        prterun.args((label != Label::None).then_some(["--output", "tag"]).into_iter().flatten());
        let unbound = if affinity.cores.is_some() { Level::Core } else { Level::None };
        prterun.args(["--bind-to", name_of(affinity.bind_to.unwrap_or(unbound), "package")]);
        let policy = match mapping.per_node {
            _ if !self.hosts.is_empty() => {
                prterun.arg("--hostfile").arg(self.host_of_each_rank()?);
                "seq".into()
            }
            Some(count) => format!("ppr:{count}:node"),
            None if mapping.round_robin => "node".into(),
            None => "slot".into(),
        };
        let cores = affinity.cores.map(|cores| format!(":PE={cores}")).unwrap_or_default();
        prterun.arg("--map-by").arg(format!("{policy}{cores}:OVERSUBSCRIBE"));
        let is_forwarded = |name: &OsString| {
            self.options.exported.contains(name)
                || FORWARDED.iter().any(|it| name.as_encoded_bytes().starts_with(it.as_bytes()))
        };
        for name in std::env::vars_os().map(|(name, _)| name).filter(is_forwarded) {
            prterun.arg("-x").arg(name);
        }
        Ok(())
    }

    /// The path of a file that has a line for each rank.
    fn host_of_each_rank(&self) -> Result<String> {
        inherited_file(&(self.hosts.join("\n") + "\n"))
    }
}

/// What Hydra and PRRTE call a level. They differ only on `package`.
fn name_of(level: Level, package: &'static str) -> &'static str {
    match level {
        Level::None => "none",
        Level::Thread => "hwthread",
        Level::Core => "core",
        Level::Numa => "numa",
        Level::Package => package,
    }
}

/// The first round of `hosts`, if the rest only repeats it, and else all. Hydra goes round its list
/// by itself, and starts a daemon for each entry.
fn shortest_cycle<'a>(hosts: &'a [&'a str]) -> &'a [&'a str] {
    let first_return = hosts.windows(2).position(|it| it[0] != hosts[0] && it[1] == hosts[0]);
    let round = first_return.map_or(hosts, |last| &hosts[..=last]);
    if round.iter().cycle().take(hosts.len()).eq(hosts) { round } else { hosts }
}

/// The path under which the launcher can read `text`. A list of hosts may be too long for an
/// argument, and nobody would be left to delete a temporary file.
fn inherited_file(text: &str) -> Result<String> {
    let mut file = File::from(memfd_create("hosts", MemfdFlags::empty())?);
    file.write_all(text.as_bytes())?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()))
}
