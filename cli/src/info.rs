//! `farside info`.

use crate::failure::{Result, tell};
use farside_transport::settings::{Settings, VARIABLES};
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

/// Shows how farside is set up here
#[derive(clap::Args)]
pub struct Args {
    /// List the FARSIDE_* variables with their current values (the default)
    #[arg(long)]
    env: bool,
}

pub fn main(_: &Args) -> Result<ExitCode> {
    let (settings, warnings) = Settings::from_env()?;
    warnings.iter().for_each(tell);
    let entries = VARIABLES.iter().map(|variable| {
        format!(
            "{}={}\n    {}\n    Accepts {}. The default is {}.{}\n",
            variable.name,
            variable.value(&settings),
            variable.help,
            variable.accepts,
            variable.default_value(),
            if variable.must_match { " All ranks must agree on it." } else { "" }
        )
    });
    match std::io::stdout().write_all(entries.collect::<Vec<_>>().join("\n").as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
