//! `farside info`.

mod node;
mod variables;

use crate::failure::{Result, tell};
use farside_transport::settings::Settings;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

/// Shows this node's devices, limits and topology, the routes that a job would take, and what to fix
#[derive(clap::Args)]
pub struct Args {
    /// List the FARSIDE_* variables with their current values instead
    #[arg(long)]
    env: bool,
}

pub fn main(args: &Args) -> Result<ExitCode> {
    let (settings, warnings) = Settings::from_env()?;
    warnings.iter().for_each(tell);
    let text = match args.env {
        true => variables::describe(&settings),
        false => node::Node::examine(settings)?.describe(),
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
