//! `farside mpiexec-rank`: what another launcher starts on each node, and that becomes the rank.
//!
//! Launchers differ in how they take several programs, variables and folders, and in which of a
//! program's arguments they read as their own. So each is given this one command, whose words all
//! have the form `KEY=VALUE`. It picks the part by its rank.

use super::options::split_variable;
use crate::failure::{Failure, Result};
use crate::run::{Part, part_numbers};
use farside_transport::bootstrap::PART_VARIABLE;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

/// Where launchers put a process's rank. A launcher that is started by another comes before it.
const RANK_VARIABLES: [&str; 4] = ["PMI_RANK", "PMI_ID", "PMIX_RANK", "SLURM_PROCID"];

#[derive(clap::Args)]
pub struct Args {
    words: Vec<OsString>,
}

/// The command that makes a process a rank of `parts`.
pub fn command(parts: &[Part]) -> Result<Vec<OsString>> {
    let pair = |key: &OsStr, value: &OsStr| OsString::from_iter([key, "=".as_ref(), value]);
    let word = |key: &str, value: &OsStr| pair(key.as_ref(), value);
    let mut words = vec![std::env::current_exe()?.into(), "mpiexec-rank".into()];
    for part in parts {
        words.push(word("ranks", part.size.to_string().as_ref()));
        words.extend(part.folder.iter().map(|folder| word("wdir", folder.as_ref())));
        words.extend(part.variables.iter().map(|(name, value)| word("env", &pair(name, value))));
        words.extend(part.words.iter().map(|it| word("arg", it)));
    }
    Ok(words)
}

fn parse(words: &[OsString]) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    for word in words {
        let (key, value) = split_variable(word.clone());
        match (key.to_str()?, value?) {
            ("ranks", size) => {
                parts.push(Part { size: size.to_str()?.parse().ok()?, ..Part::default() })
            }
            ("wdir", folder) => parts.last_mut()?.folder = Some(folder.into()),
            ("env", variable) => {
                let (name, value) = split_variable(variable);
                parts.last_mut()?.variables.push((name, value?));
            }
            ("arg", word) => parts.last_mut()?.words.push(word),
            _ => return None,
        }
    }
    (!parts.is_empty() && parts.iter().all(|part| !part.words.is_empty())).then_some(parts)
}

pub fn main(args: &Args) -> Result<ExitCode> {
    let rank = RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
    let (Some(parts), Some(rank)) = (parse(&args.words), rank) else {
        return Err(Failure::usage("only the launcher that mpiexec has started can run this"));
    };
    // A job whose size was left to the launcher has one part.
    let number = part_numbers(&parts).nth(rank).unwrap_or(0);
    let error = parts[number].command().env(PART_VARIABLE, number.to_string()).exec();
    Err(parts[number].explain(rank, &error))
}
