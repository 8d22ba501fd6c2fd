//! `farside bench`: times the library's operations, and checks what they deliver.

pub mod cases;
mod choices;
pub mod timing;

use crate::failure::{Failure, Result};
use cases::{CASES, Case};
use farside::Comm;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Duration;
use timing::Timer;

/// Measures latency, bandwidth, message rate and collectives.
///
/// On its own it starts two ranks on this node. For more ranks or other nodes, start it with a
/// launcher: `farside run -n 8 farside bench`, `srun farside bench`. Cases between two ranks use
/// ranks 0 and 1. Each figure is the median, over batches, of the slowest rank's time for one
/// operation. A case's name ends in its size in bytes; `heap` cases reach a `Vec`, and the others
/// library memory. In `busy` cases the target computes, outside the library.
#[derive(clap::Args)]
pub struct Args {
    /// Runs only the cases whose names start with one of these, such as `put` or `allreduce.8`
    #[arg(value_name = "PREFIX")]
    prefixes: Vec<String>,
    /// Prints one JSON document instead of a table
    #[arg(long)]
    json: bool,
    /// Leaves out sizes over 64 KiB and times few batches, for slow or emulated machines
    #[arg(long)]
    quick: bool,
}

const QUICK_BYTES_MAX: usize = 64 << 10;

pub fn main(args: &Args) -> Result<ExitCode> {
    let chosen = args.chosen()?;
    let alone = farside::run::<_, Failure>(|world| match world.size() {
        1 => Ok(true),
        _ => measure(world, args, &chosen).map(|()| false),
    })?;
    if alone {
        let me = std::env::current_exe()?;
        let mut launcher = Command::new(&me);
        launcher.args(["run", "-n", "2"]).arg(me).args(std::env::args_os().skip(1));
        return Err(launcher.exec().into());
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn chosen(&self) -> Result<Vec<(String, &'static Case, usize)>> {
        let all = CASES.iter().flat_map(|case| case.sizes.iter().map(move |&bytes| (case, bytes)));
        let all = all.filter(|&(_, bytes)| !self.quick || bytes <= QUICK_BYTES_MAX);
        let mut all: Vec<_> = all.map(|(case, bytes)| (case.label(bytes), case, bytes)).collect();
        let fits = |name: &str, prefix: &String| {
            name.to_lowercase().starts_with(&prefix.trim().to_lowercase())
        };
        if let Some(stray) = self.prefixes.iter().find(|p| !all.iter().any(|c| fits(&c.0, p))) {
            let names = all.iter().map(|case| &*case.0).collect::<Vec<_>>().join(" ");
            return Err(Failure::new(format!("no case starts with {stray:?}. They are: {names}")));
        }
        all.retain(|case| {
            self.prefixes.is_empty() || self.prefixes.iter().any(|p| fits(&case.0, p))
        });
        Ok(all)
    }
}

fn measure(world: &Comm, args: &Args, chosen: &[(String, &Case, usize)]) -> Result<()> {
    let mut timer = Timer::new(world, Duration::from_millis(if args.quick { 20 } else { 200 }))?;
    let (mut out, prints) = (std::io::stdout(), world.rank() == 0);
    if prints && !args.json {
        let title = format!("{} ranks", world.size());
        writeln!(out, "{title:<24}{:>14}{:>14}{:>12}", "ns each", "a second", "MB/s")?;
    }
    let mut rows = Vec::new();
    for (name, case, bytes) in chosen {
        let nanoseconds = (case.run)(&mut timer, *bytes)?;
        let (rate, megabytes) = (1e9 / nanoseconds, 1e3 * *bytes as f64 / nanoseconds);
        if prints && !args.json {
            writeln!(out, "{name:<24}{nanoseconds:>14.1}{rate:>14.0}{megabytes:>12.1}")?;
        }
        rows.push(serde_json::json!({
            "name": name, "bytes": bytes, "nanoseconds": nanoseconds,
            "per_second": rate, "megabytes_per_second": megabytes,
        }));
    }
    if prints && args.json {
        writeln!(out, "{:#}", serde_json::json!({ "ranks": world.size(), "cases": rows }))?;
    }
    Ok(())
}
