//! The `farside` command.

mod bench;
mod failure;
mod info;
mod mpiexec;
mod run;
mod tune;

use clap::Parser;
use std::process::ExitCode;

const DETAILS: &str = "\
Settings are FARSIDE_* variables in the environment: `farside info --env` lists
them. `farside COMMAND --help` says more about each command.

Example:
  farside run -n 4 ./solver --steps 100";

/// Starts, inspects and measures farside jobs
#[derive(Parser)]
#[command(name = "farside", version, after_help = DETAILS)]
enum Command {
    Run(run::Args),
    Mpiexec(mpiexec::Args),
    #[command(hide = true)]
    MpiexecRank(mpiexec::rank::Args),
    Info(info::Args),
    Bench(bench::Args),
    Tune(tune::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(args) => run::main(&args),
        Command::Mpiexec(args) => mpiexec::main(&args),
        Command::MpiexecRank(args) => mpiexec::rank::main(&args),
        Command::Info(args) => info::main(&args),
        Command::Bench(args) => bench::main(&args),
        Command::Tune(args) => tune::main(&args),
    };
    result.unwrap_or_else(failure::Failure::report)
}
