//! One program of a job, and the ranks that run it.

use crate::failure::Failure;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A job has one part, or several that `mpiexec` has joined by `:`. Ranks are numbered part by part.
#[derive(Default)]
pub struct Part {
    pub size: usize,
    /// The program, and then its arguments.
    pub words: Vec<OsString>,
    /// Set in this order, on top of the launcher's environment.
    pub variables: Vec<(OsString, OsString)>,
    /// Where the ranks start, as an absolute path, if not in the launcher's own folder.
    pub folder: Option<PathBuf>,
}

/// The number of each rank's part, in the order of ranks.
pub fn part_numbers(parts: &[Part]) -> impl Iterator<Item = usize> {
    parts.iter().enumerate().flat_map(|(number, part)| std::iter::repeat_n(number, part.size))
}

impl Part {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(self.variables.iter().cloned());
        if let Some(folder) = &self.folder {
            command.current_dir(folder).env("PWD", folder);
        }
        command
    }

    /// Says why [`Self::command`] could not be started as `rank`.
    pub fn explain(&self, rank: usize, error: &io::Error) -> Failure {
        let folder = self.folder.as_deref().unwrap_or(Path::new("."));
        if !folder.is_dir() {
            return Failure::new(format!("rank {rank} cannot start in {folder:?}: no such folder"));
        }
        let program = Path::new(&self.words[0]);
        let file = folder.join(program);
        let bare_name = !program.as_os_str().as_encoded_bytes().contains(&b'/');
        let (status, cause) = match error.kind() {
            ErrorKind::NotFound => match (bare_name, file.is_file()) {
                (true, true) => (127, "it is not in PATH. For the file here, put ./ before it"),
                (true, false) => (127, "it is not in PATH"),
                (false, true) => (126, "the interpreter or loader that it names is missing"),
                (false, false) => (127, "there is no such file"),
            },
            ErrorKind::PermissionDenied if file.is_dir() => (126, "it is a directory"),
            ErrorKind::PermissionDenied => (126, "it is not executable. Check its permissions"),
            ErrorKind::WouldBlock => (1, "too many processes. Raise `ulimit -u`, or lower -n"),
            _ => (126, &*format!("{error}, at rank {rank}")),
        };
        Failure { message: format!("cannot run {program:?}: {cause}"), status }
    }
}
