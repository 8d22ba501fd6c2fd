//! The command line of `mpiexec`: the MPI standard's, with the common options of Hydra and Open MPI.
//!
//! They take one dash or two before a long name, and some take two values, so clap cannot read them.
//! Invariant: an option is obeyed, or draws a warning, or is an error that names it.

use super::affinity::{Affinity, Level};
use super::hosts::{self, Host};
use super::placement::Mapping;
use crate::failure::{Failure, Result};
use crate::run::{self, Bind, Label, parse_size};
use clap::ValueEnum;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A variable's name and value.
pub type Variable = (OsString, OsString);

/// What stands between two `:`.
#[derive(Default)]
pub struct PartOptions {
    pub size: Option<usize>,
    pub hosts: Vec<Host>,
    pub variables: Vec<Variable>,
    pub folder: Option<PathBuf>,
    /// Where to look for the program, before the `PATH`.
    pub search: Vec<PathBuf>,
    pub words: Vec<OsString>,
}

#[derive(Default)]
pub struct Options {
    pub parts: Vec<PartOptions>,
    /// The variables that are set for all parts.
    pub variables: Vec<Variable>,
    /// The names of the launcher's own variables that must reach other nodes.
    pub exported: Vec<OsString>,
    pub mapping: Mapping,
    pub affinity: Affinity,
    pub label: Label,
    pub oversubscribe: bool,
    pub grace: Option<Duration>,
    /// The options that tune another MPI, as they were given.
    pub ignored: Vec<String>,
    /// The answer to `--help` or `--version`, which is then all that is wanted.
    pub answer: Option<&'static str>,
}

/// The words that are still to be read, with the next one last.
type Words = Vec<OsString>;

impl Options {
    pub fn parse(words: &[OsString]) -> Result<Self> {
        let (mut options, mut words) =
            (Self::default(), Words::from_iter(words.iter().rev().cloned()));
        loop {
            let mut part = PartOptions::default();
            while let Some(option) = words.pop_if(|word| word.as_bytes().starts_with(b"-")) {
                if option == "--" {
                    break;
                }
                options.take(&mut Given::new(option, &mut words), &mut part)?;
                if options.answer.is_some() {
                    return Ok(options);
                }
            }
            part.words.extend(std::iter::from_fn(|| words.pop_if(|word| word != ":")));
            if part.words.is_empty() {
                let place = if options.parts.is_empty() { "" } else { " after `:`" };
                let example = "as in `mpiexec -n 4 ./solver`";
                return Err(Failure::usage(format!("mpiexec needs a program{place}, {example}")));
            }
            options.parts.push(part);
            if words.pop().is_none() {
                return Ok(options);
            }
        }
    }

    fn take(&mut self, given: &mut Given, part: &mut PartOptions) -> Result<()> {
        match &*given.name.clone() {
            "h" | "help" => self.answer = Some(super::HELP),
            "V" | "version" => self.answer = Some(concat!("farside ", env!("CARGO_PKG_VERSION"))),
            "n" | "np" | "c" => part.size = Some(given.parse(parse_size)?),
            "ppn" | "N" | "npernode" | "perhost" => {
                self.mapping.per_node = Some(given.parse(parse_size)?);
            }
            "pernode" => self.mapping.per_node = Some(1),
            "host" | "hosts" | "H" => part.hosts.extend(given.parse(hosts::parse_list)?),
            "hostfile" | "machinefile" | "f" => {
                part.hosts.extend(hosts::read_file(given.value()?.as_ref())?);
            }
            "env" => part.variables.push(given.variable()?),
            "genv" => self.variables.push(given.variable()?),
            "x" => match split_variable(given.value()?) {
                (name, _) if name.is_empty() => return Err(given.fault("it takes NAME[=VALUE]")),
                (name, None) => self.exported.push(name),
                (name, Some(value)) if self.parts.is_empty() => self.variables.push((name, value)),
                (name, Some(value)) => part.variables.push((name, value)),
            },
            "wdir" | "wd" => part.folder = Some(given.path()?),
            "path" => part.search.extend(std::env::split_paths(&given.value()?)),
            "configfile" | "app" => {
                let parts = read_parts(given.value()?.as_ref())?;
                given.rest.extend(parts.into_iter().rev());
            }
            "bind-to" => given.parse(|value| self.affinity.parse_bind_to(value))?,
            "map-by" => {
                self.oversubscribe |= given.parse(|value| {
                    self.affinity.parse_map_by(value, &mut self.mapping)?;
                    Ok(value.split([':', ',']).any(|it| it.eq_ignore_ascii_case("oversubscribe")))
                })?;
            }
            "bind" => {
                let bind = given.parse(|value| {
                    Bind::from_str(value, true).map_err(|_| "it takes share, core or none".into())
                })?;
                self.affinity.bind_to = match bind {
                    Bind::Share => None,
                    Bind::Core => Some(Level::Core),
                    Bind::None => Some(Level::None),
                };
            }
            "grace" => self.grace = Some(given.parse(run::parse_grace)?),
            "l" | "prepend-rank" => self.label = Label::Rank,
            "tag-output" => self.label = Label::Tag,
            "oversubscribe" => self.oversubscribe = true,
            // These ask for what is so in any case.
            "allow-run-as-root" | "genvall" | "envall" => {}
            "mca" | "gmca" | "omca" | "prtemca" | "pmixmca" => {
                let parameter = given.value()?;
                given.value()?;
                self.ignored.push(format!("{} {}", given.spelling, parameter.display()));
            }
            _ => {
                let (option, help) = (&given.spelling, "`mpiexec --help` lists those that it has");
                return Err(Failure::usage(format!("mpiexec has no option {option}. {help}")));
            }
        }
        given.attached.as_ref().map_or(Ok(()), |_| Err(given.fault("it takes no value")))
    }
}

/// An option that is being read.
struct Given<'a> {
    /// With its dashes.
    spelling: String,
    name: String,
    /// The value in `--name=VALUE` or `-n4`, until it is taken.
    attached: Option<OsString>,
    rest: &'a mut Words,
}

impl<'a> Given<'a> {
    fn new(word: OsString, rest: &'a mut Words) -> Self {
        let (spelling, attached) = match word.as_bytes() {
            [b'-', b'n', digits @ ..] if digits.first().is_some_and(u8::is_ascii_digit) => {
                ("-n".into(), Some(OsStr::from_bytes(digits).into()))
            }
            _ => split_variable(word),
        };
        let spelling = spelling.display().to_string();
        Self { name: spelling.trim_start_matches('-').into(), spelling, attached, rest }
    }

    fn fault(&self, why: &str) -> Failure {
        Failure::usage(format!("mpiexec {}: {why}", self.spelling))
    }

    fn value(&mut self) -> Result<OsString> {
        let value = self.attached.take().or_else(|| self.rest.pop());
        value.ok_or_else(|| self.fault("its value is missing"))
    }

    fn parse<T>(
        &mut self,
        parse: impl FnOnce(&str) -> std::result::Result<T, String>,
    ) -> Result<T> {
        let value = self.value()?;
        parse(value.to_string_lossy().trim())
            .map_err(|why| self.fault(&format!("{value:?} will not do: {why}")))
    }

    fn path(&mut self) -> Result<PathBuf> {
        std::path::absolute(self.value()?).map_err(|cause| self.fault(&cause.to_string()))
    }

    /// Reads `NAME VALUE` or `NAME=VALUE`.
    fn variable(&mut self) -> Result<Variable> {
        match split_variable(self.value()?) {
            (name, _) if name.is_empty() => Err(self.fault("it takes NAME VALUE")),
            (name, Some(value)) => Ok((name, value)),
            (name, None) => Ok((name, self.value()?)),
        }
    }
}

/// Splits `word` at its first `=`.
pub fn split_variable(word: OsString) -> (OsString, Option<OsString>) {
    let mut name = word.into_vec();
    let value = name.iter().position(|&byte| byte == b'=').map(|at| name.split_off(at));
    (OsString::from_vec(name), value.map(|value| OsStr::from_bytes(&value[1..]).into()))
}

/// The words of a file that has a part on each line, with `:` between the parts. Quotes, `#` and a
/// backslash at the end of a line are as in a shell.
fn read_parts(path: &Path) -> Result<Vec<OsString>> {
    let mut parts = Vec::new();
    for line in super::read_lines(path)?.join("\n").replace("\\\n", " ").lines() {
        let fault = |why| Failure::usage(format!("{path:?}: {line:?} {why}"));
        let mut words = shlex::split(line).ok_or_else(|| fault("leaves a quote open"))?;
        let mut options = words.iter().filter(|word| word.starts_with('-'));
        if options.any(|word| word.contains("-configfile") || word.ends_with("-app")) {
            return Err(fault("names another such file"));
        }
        words.pop_if(|word| word == ":");
        parts.extend((!words.is_empty()).then_some(words));
    }
    Ok(parts.join(&String::from(":")).into_iter().map(OsString::from).collect())
}
