//! `farside run`: starts ranks on this node, serves them PMI-1, and sees the job to its end.
//!
//! The main thread starts the ranks and then waits for them, their requests and signals. Other
//! threads write the output, so a consumer that stalls holds up only the ranks that print.

mod binding;
mod job;
mod keeper;
mod lines;
mod output;
mod part;
mod server;
mod signals;
mod spawn;
mod tree;
mod verdict;

pub use binding::Bind;
pub use output::Label;
pub use part::{Part, part_numbers};
pub use spawn::traces_of_a_launcher;

use crate::failure::Result;
use farside_transport::settings::syntax;
use job::Job;
use keeper::Keeper;
use output::Output;
use server::Server;
use signals::Signals;
use spawn::Spawner;
use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::time::Duration;

pub const RANKS_MAX: usize = 65536;

/// How long the ranks of a failed job have, unless `--grace` says otherwise.
pub const GRACE: Duration = Duration::from_secs(5);

const DETAILS: &str = "\
Each rank finds its number in PMI_RANK and the job's size in PMI_SIZE. Rank 0
reads standard input; the others read /dev/null. Output and errors are passed on
at once, and no line mixes two ranks' text. A prompt or a progress bar shows
without its newline. A line over 1 MiB may come in pieces.

A rank fails if it exits non-zero, is killed, aborts, leaves without finalizing,
or leaves while others wait for it to start. The others then have the grace
to exit before they are killed, with all that they started. Ctrl-C, SIGTERM and
SIGHUP are passed to the ranks, which have the same grace; a second Ctrl-C kills
them at once. The job also ends when its output is closed, as by `| head`.

The exit status is 0 if no rank failed. Otherwise it is that of the first rank to
fail: 128 + the number for a signal, and 1 if it has no other. It is 127 if
PROGRAM is missing and 126 if it cannot be run.

To span nodes, use `farside mpiexec`, `srun --mpi=pmi2`, `srun --mpi=pmix`,
`mpiexec.hydra` or `prterun`.

Example:
  farside run -n 4 ./solver --steps 100";

/// Starts the ranks of a job on this node
#[derive(clap::Args)]
#[command(after_help = DETAILS, override_usage = "farside run -n <N> [OPTIONS] <PROGRAM> [ARGS]...")]
pub struct Args {
    /// The number of ranks
    #[arg(short = 'n', value_name = "N", value_parser = parse_size, allow_negative_numbers = true)]
    size: usize,

    /// How to divide the CPUs that this command may use
    #[arg(long, value_name = "HOW", value_enum, ignore_case = true, default_value_t = Bind::Share)]
    bind: Bind,

    /// How long the ranks have to save their state and exit, once the job has failed [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = parse_grace, allow_negative_numbers = true)]
    grace: Option<Duration>,

    /// The program, then its arguments, which are passed on untouched
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn parse_size(text: &str) -> std::result::Result<usize, String> {
    let size = text.trim().parse().ok().filter(|size| (1..=RANKS_MAX).contains(size));
    size.ok_or_else(|| format!("a job has 1 to {RANKS_MAX} ranks, as in `-n 4`"))
}

pub fn parse_grace(text: &str) -> std::result::Result<Duration, String> {
    syntax::seconds(text.trim()).ok_or_else(|| "it takes seconds, as in `--grace 60`".into())
}

/// The command for a job whose ranks are this program. It lacks only their arguments.
pub fn own_job(size: usize) -> Result<Command> {
    let me = std::env::current_exe()?;
    let mut job = Command::new(&me);
    job.args(["run", "-n", &size.to_string()]).arg(me);
    Ok(job)
}

/// A job on this node.
pub struct Plan {
    pub parts: Vec<Part>,
    pub bind: Bind,
    pub grace: Duration,
    pub label: Label,
}

pub fn main(args: &Args) -> Result<ExitCode> {
    let parts = vec![Part { size: args.size, words: args.command.clone(), ..Part::default() }];
    start(&Plan { parts, bind: args.bind, grace: args.grace.unwrap_or(GRACE), label: Label::None })
}

/// Runs the job to its end. It must come before any other thread starts.
pub fn start(plan: &Plan) -> Result<ExitCode> {
    Keeper::keep(Signals::catch()?, |keeper, signals| launch(plan, keeper, signals))
}

fn launch(plan: &Plan, keeper: Keeper, signals: Signals) -> Result<ExitCode> {
    let part_of = Vec::from_iter(part_numbers(&plan.parts));
    let cpus = plan.bind.assign(part_of.len())?;
    let spawner = Spawner::new(part_of.len(), signals.inherited_mask())?;
    let (mut ids, mut sockets, mut pipes) = (Vec::new(), Vec::new(), Vec::new());
    for (rank, cpus) in cpus.into_iter().enumerate() {
        let (id, socket, output) = spawner.start(rank, &plan.parts[part_of[rank]], cpus)?;
        ids.push(id);
        sockets.push(socket);
        pipes.push(output);
    }
    let (server, output) = (Server::new(sockets, part_of), Output::forward(pipes, plan.label)?);
    Job::new(ids, server, output, signals, keeper, plan.grace).run()
}
