//! `farside run`: starts ranks on this node, serves them PMI-1, and sees the job to its end.
//!
//! The main thread starts the ranks and then waits for them, their requests and signals. Other
//! threads write the output, so a consumer that stalls holds up only the ranks that print.

mod binding;
mod job;
mod keeper;
mod output;
mod server;
mod signals;
mod spawn;
mod tree;
mod verdict;

use crate::failure::Result;
use binding::Bind;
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

const DETAILS: &str = "\
Each rank finds its number in PMI_RANK and the job's size in PMI_SIZE. Rank 0
reads standard input; the others read /dev/null. Output and errors are passed on
by whole lines, so a prompt needs a newline. A line over 1 MiB comes in pieces.

A rank fails if it exits non-zero, is killed, aborts, leaves without finalizing,
or leaves while others wait for it to start. The others then have the grace
to exit before they are killed, with all that they started. Ctrl-C, SIGTERM and
SIGHUP are passed to the ranks, which have the same grace; a second Ctrl-C kills
them at once. The job also ends when its output is closed, as by `| head`.

The exit status is 0 if no rank failed. Otherwise it is that of the first rank to
fail: 128 + the number for a signal, and 1 if it has no other. It is 127 if
PROGRAM is missing and 126 if it cannot be run.

To span nodes, use `srun --mpi=pmi2`, `srun --mpi=pmix`, `mpiexec.hydra` or
`prterun`.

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

    /// How long the ranks have to save their state and exit, once the job has failed
    #[arg(long, value_name = "SECONDS", value_parser = parse_grace, default_value = "5", allow_negative_numbers = true)]
    grace: Duration,

    /// The program, then its arguments, which are passed on untouched
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn parse_size(text: &str) -> std::result::Result<usize, String> {
    let size = text.trim().parse().ok().filter(|size| (1..=RANKS_MAX).contains(size));
    size.ok_or_else(|| format!("a job has 1 to {RANKS_MAX} ranks, as in `-n 4`"))
}

fn parse_grace(text: &str) -> std::result::Result<Duration, String> {
    syntax::seconds(text.trim()).ok_or_else(|| "it takes seconds, as in `--grace 60`".into())
}

/// The command for a job whose ranks are this program. It lacks only their arguments.
pub fn own_job(size: usize) -> Result<Command> {
    let me = std::env::current_exe()?;
    let mut job = Command::new(&me);
    job.args(["run", "-n", &size.to_string()]).arg(me);
    Ok(job)
}

pub fn main(args: &Args) -> Result<ExitCode> {
    Keeper::keep(Signals::catch()?, |keeper, signals| launch(args, keeper, signals))
}

fn launch(args: &Args, keeper: Keeper, signals: Signals) -> Result<ExitCode> {
    let cpus = args.bind.assign(args.size)?;
    let spawner = Spawner::new(&args.command, args.size, signals.inherited_mask())?;
    let (mut processes, mut sockets, mut pipes) = (Vec::new(), Vec::new(), Vec::new());
    for (rank, cpus) in cpus.into_iter().enumerate() {
        let (process, socket, output) = spawner.start(rank, cpus)?;
        processes.push(process);
        sockets.push(socket);
        pipes.push(output);
    }
    Job::new(processes, Server::new(sockets), Output::forward(pipes)?, signals, keeper, args.grace)
        .run()
}
