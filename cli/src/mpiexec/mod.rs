//! `farside mpiexec`, which the installed `mpiexec` and `mpirun` are.
//!
//! It reads the options that job scripts already have. A job on this node is then `farside run`'s,
//! and any other is handed to a launcher that can reach other nodes.

mod affinity;
mod handover;
mod hosts;
mod options;
mod placement;
pub mod rank;
mod slurm;

use crate::failure::{Failure, Result, tell};
use crate::run::{self, Part, Plan, RANKS_MAX};
use handover::Handover;
use hosts::Host;
use options::{Options, PartOptions};
use slurm::Allocation;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const HELP: &str = "\
Starts an MPI job

Usage: mpiexec [OPTIONS] PROGRAM [ARGS]... [: [OPTIONS] PROGRAM [ARGS]...]...

For one part of the job:
  -n, -np N             The number of ranks. By default one for each slot, or 1
  -host, -hosts LIST    The hosts, as a,b or with their slots, as a:4,b:4
  -hostfile, -f FILE    The same from a file, each line as a, a:4 or a slots=4
  -env NAME VALUE       Sets a variable
  -wdir FOLDER          Starts the ranks in that folder
  -path FOLDERS         Looks for the program there first

For the whole job:
  -ppn, -N N            The number of ranks on each host
  -genv NAME VALUE      Sets a variable
  -x NAME[=VALUE]       Sets a variable, or passes it on. After a `:`, for that part
  --bind-to WHAT        none, hwthread, core, core:N, numa or socket
  --map-by HOW          slot, core, numa, socket, node or ppr:N:node, and :PE=N
  -l, --tag-output      Starts each line of output with its rank
  -configfile FILE      Reads the parts from a file, one on each line
  --grace SECONDS       As for `farside run`
  --oversubscribe, --allow-run-as-root
                        Are accepted, and never needed on this node
  --mca NAME VALUE      Is ignored, with a warning

The hosts and the folder of the first part serve all parts that name none.

A job on this node runs as under `farside run`. Any other is handed to srun in a
Slurm allocation, and else to mpiexec.hydra or prterun, whichever is on the PATH.

Example:
  mpiexec -n 1 ./leader : -n 7 ./worker --steps 100";

/// The longest host file or file of parts that is read, in bytes.
const FILE_MAX: u64 = 64 << 20;

/// Starts a job, with the options of other MPIs' mpiexec
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn main(args: &Args) -> Result<ExitCode> {
    let options = Options::parse(&args.words)?;
    if let Some(answer) = options.answer {
        writeln!(std::io::stdout(), "{answer}")?;
        return Ok(ExitCode::SUCCESS);
    }
    warn(&options);
    let allocation = Allocation::find();
    let sizes = Vec::from_iter(
        options.parts.iter().map(|it| size_of_part(&options, it, allocation.as_ref())),
    );
    let parts =
        options.parts.iter().zip(&sizes).map(|(it, size)| part(&options, it, size.unwrap_or(1)));
    let parts = Vec::from_iter(parts);
    let size = parts.iter().map(|part| part.size).sum();
    if size > RANKS_MAX {
        return Err(Failure::usage(format!("a job has at most {RANKS_MAX} ranks, not {size}")));
    }

    let hosts = place(&options, &parts);
    let is_elsewhere = |run: &&[&str]| !hosts::is_this_node(run[0]);
    let reason = match (hosts.chunk_by(|a, b| a == b).find(is_elsewhere), &allocation) {
        (Some(run), _) => format!("{} is not this node", run[0]),
        (None, Some(allocation)) if hosts.is_empty() && !allocation.is_here => {
            "the Slurm allocation has other nodes than this one".into()
        }
        (None, _) => {
            let (bind, label) = (options.affinity.on_this_node(), options.label);
            let grace = options.grace.unwrap_or(run::GRACE);
            return run::start(&Plan { parts, bind, grace, label });
        }
    };
    let (size, in_slurm) = (sizes[0].map(|_| size), allocation.is_some());
    let handover = Handover { options: &options, parts: &parts, size, hosts: &hosts, in_slurm };
    match handover.start(&reason)? {}
}

fn warn(options: &Options) {
    if !options.ignored.is_empty() {
        tell(format!(
            "ignoring {}, which tunes Open MPI. `farside info --env` lists farside's settings",
            options.ignored.join(", ")
        ));
    }
    for name in options.exported.iter().filter(|name| std::env::var_os(name).is_none()) {
        tell(format!("-x cannot pass {name:?} on, because it is not set"));
    }
}

/// How many ranks a part has. `None` leaves it to Slurm.
fn size_of_part(
    options: &Options,
    part: &PartOptions,
    allocation: Option<&Allocation>,
) -> Option<usize> {
    let is_only = options.parts.len() == 1;
    match (part.size, options.mapping.per_node, allocation) {
        (Some(size), ..) => Some(size),
        _ if !part.hosts.is_empty() => Some(options.mapping.capacity(&part.hosts)),
        _ if !is_only => Some(1),
        (_, Some(per_node), _) => Some(per_node * allocation.map_or(1, |it| it.nodes)),
        (_, None, Some(allocation)) => allocation.tasks.or(allocation.is_here.then_some(1)),
        (_, None, None) => Some(1),
    }
}

fn part(options: &Options, given: &PartOptions, size: usize) -> Part {
    let folder = given.folder.clone().or_else(|| options.parts[0].folder.clone());
    // Job scripts name a program relative to the ranks' folder, or to their own.
    let program = Path::new(&given.words[0]);
    let mut search = given.search.clone();
    if let (Some(folder), true) = (&folder, program.components().count() > 1) {
        search.extend([folder.clone(), ".".into()]);
    }
    let mut words = given.words.clone();
    if let Some(found) = find_program(program, &search) {
        words[0] = found.into();
    }
    Part { size, words, variables: [&*options.variables, &given.variables].concat(), folder }
}

/// Each rank's host, or nothing if no part names any. A part without hosts takes the next slots of
/// the part before it.
fn place<'a>(options: &'a Options, parts: &[Part]) -> Vec<&'a str> {
    let mut lists: Vec<(&[Host], usize)> = Vec::new();
    let mut unplaced = 0;
    for (given, part) in options.parts.iter().zip(parts) {
        if !given.hosts.is_empty() {
            lists.push((&given.hosts, std::mem::take(&mut unplaced)));
        }
        *lists.last_mut().map_or(&mut unplaced, |(_, size)| size) += part.size;
    }
    lists.into_iter().flat_map(|(hosts, size)| options.mapping.place(hosts, size)).collect()
}

/// The absolute path of `program` in the first of `folders` where it can be run.
fn find_program(program: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
    let mut paths = folders.iter().filter_map(|it| std::path::absolute(it.join(program)).ok());
    paths.find(|path| {
        path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
    })
}

/// The lines of a text file, whichever system saved it.
fn read_lines(path: &Path) -> Result<Vec<String>> {
    let unreadable = |why: String| Failure::usage(format!("cannot read {path:?}: {why}"));
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|it| it.take(FILE_MAX).read_to_end(&mut bytes));
    if read.map_err(|cause| unreadable(cause.to_string()))? as u64 == FILE_MAX {
        return Err(unreadable(format!("it is longer than {} MiB", FILE_MAX >> 20)));
    }
    // A byte order mark, if there is one, chooses the encoding.
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    Ok(text.lines().flat_map(|line| line.split('\r')).map(String::from).collect())
}
